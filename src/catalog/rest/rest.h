/* The Iceberg REST catalog protocol. */
#pragma once

#include "catalog/remote/client.h"

typedef struct {
    tarn_catalog base;
    tarn_arena arena;
    tarn_service *service;
    const char *path, *warehouse; // as it was opened
    const char *root;             // the path that ends in "/v1" and the server's prefix
    const char *separator;        // of a namespace's levels, percent-encoded
    tarn_properties defaults, overrides;
    tarn_strings endpoints; // "GET /v1/{prefix}/namespaces"; empty if the server doesn't say
    bool purges, wants_credentials;
    tarn_vended_stores stores;
    tarn_store_pool own_stores; // for generic tables
} tarn_rest;

/* The catalog that `service` has at `path`. `warehouse` may be NULL. */
tarn_error *tarn_rest_open(tarn_service *service, const char *path, const char *warehouse, tarn_catalog **out);

/* paths.c */
/* Whether the server offers an endpoint that is not among the protocol's first. */
bool tarn_rest_offers(const tarn_rest *self, const char *endpoint);
#define TARN_REST_VIEWS "GET /v1/{prefix}/namespaces/{namespace}/views"

const char *tarn_rest_encode_namespace(const tarn_rest *self, tarn_arena *arena, tarn_strings namespace);
/* `rest` follows the namespace: "/tables". */
const char *tarn_rest_namespace_path(const tarn_rest *self, tarn_arena *arena, tarn_strings namespace,
                                     const char *rest);
const char *tarn_rest_entry_path(const tarn_rest *self, tarn_arena *arena, tarn_entry_kind kind, tarn_strings name);

/* tables.c */
tarn_error *tarn_rest_load_table(tarn_rest *self, tarn_arena *arena, tarn_entry *entry);
tarn_error *tarn_rest_stage(tarn_catalog *catalog, tarn_arena *arena, tarn_definition *definition, tarn_entry *entry);

/* credentials.c */
extern const tarn_property tarn_rest_delegation; // the header that asks for credentials
/* Of a list of StorageCredential, the one whose prefix fits the URL most closely, or NULL. */
json_t *tarn_rest_credentials_for(json_t *credentials, const char *url);

/* planning.c. Has the entry list its files through the catalog. `grant` is like that of its store. */
void tarn_rest_use_planning(const tarn_rest *catalog, tarn_arena *arena, tarn_vending_source grant, tarn_entry *entry);

/* views.c. The `origin` of a view that Tarn may change is its current version. */
tarn_error *tarn_rest_load_view(tarn_rest *self, tarn_arena *arena, tarn_entry *entry);
json_t *tarn_rest_create_view_body(tarn_arena *arena, const tarn_entry *entry);
json_t *tarn_rest_update_view_body(tarn_arena *arena, const tarn_entry *entry);

/* generic.c: Polaris's generic tables, of which Tarn takes those in Delta's format. */
bool tarn_rest_has_generic_tables(const tarn_rest *self);
/* `table` may be NULL, for all those of the namespace. */
const char *tarn_rest_generic_path(const tarn_rest *self, tarn_arena *arena, tarn_strings namespace, const char *table);
tarn_error *tarn_rest_load_generic(tarn_rest *self, tarn_arena *arena, tarn_entry *entry);
tarn_error *tarn_rest_stage_generic(tarn_rest *self, tarn_arena *arena, tarn_entry *entry);
tarn_error *tarn_rest_check_generic(const tarn_step *step);
tarn_error *tarn_rest_commit_generic(tarn_rest *self, tarn_arena *arena, const tarn_step *step);

/* read_only.c */
tarn_error *tarn_rest_permit(tarn_catalog *catalog, const tarn_entry *entry, tarn_access access);
/* Gives the refusals of a catalog that mirrors another their fix. */
tarn_error *tarn_rest_explain(tarn_error *err);

/* commit.c */
tarn_error *tarn_rest_check_atomic(tarn_catalog *catalog, tarn_steps steps);
tarn_error *tarn_rest_commit(tarn_catalog *catalog, tarn_steps steps);
