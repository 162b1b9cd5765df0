/* Unity Catalog: credentials for a table's files, what an outside writer may do, and the grants that end a refusal. */
#include "base/lock.h"
#include "base/time.h"
#include "catalog/unity/unity.h"
#include "delta/delta.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

const char *tarn_unity_sql_name(tarn_arena *arena, tarn_strings parts) {
    tarn_strings quoted = {0};
    EACH(at, parts) {
        const char *part = *at;
        if (part[strspn(part, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")] ||
            isdigit((unsigned char)*part))
            part = tarn_text_format(arena, "`%s`", tarn_text_join(arena, tarn_text_split(arena, part, '`'), "``"));
        PUSH(arena, &quoted, part);
    }
    return tarn_text_join(arena, quoted, ".");
}

static const char *quoted(tarn_arena *arena, tarn_strings full_name, size_t depth) {
    return tarn_unity_sql_name(arena, (tarn_strings){full_name.items, MIN(depth, full_name.count)});
}

tarn_error *tarn_unity_explain(const tarn_service *service, tarn_error *err, tarn_unity_need need,
                               tarn_strings full_name) {
    if (!err || err->code != TARN_DENIED || err->hint || !full_name.count || tarn_service_is_tarn(service)) return err;
    SCOPED(tarn_arena) arena = {0};
    const char *catalog = quoted(&arena, full_name, 1);
    const char *schema = quoted(&arena, full_name, 2);
    const char *table = quoted(&arena, full_name, 3);
    tarn_buf hint = {.arena = &arena};
    tarn_buf_format(&hint, "You need USE CATALOG on %s", catalog);
    if (need == UNITY_CREATE_SCHEMA)
        tarn_buf_text(&hint, ", and CREATE SCHEMA there");
    else if (full_name.count > 1)
        tarn_buf_format(&hint, ", USE SCHEMA on %s", schema);
    if (need == UNITY_CREATE_TABLE || need == UNITY_PATH_FILES)
        tarn_buf_text(&hint, ", and CREATE TABLE there");
    else if (full_name.count > 2)
        tarn_buf_format(&hint, ", and SELECT on %s (MODIFY too, to change it)", table);
    tarn_buf_char(&hint, '.');
    if (need == UNITY_PATH_FILES)
        tarn_buf_text(&hint, " The external location must grant you CREATE EXTERNAL TABLE and EXTERNAL USE LOCATION.");
    if (need >= UNITY_CREATE_TABLE)
        tarn_buf_format(
            &hint,
            " Its files also need EXTERNAL USE SCHEMA. On Databricks, the metastore must have external data access "
            "turned on, and the catalog's owner must run: GRANT EXTERNAL USE SCHEMA ON CATALOG %s TO `PRINCIPAL`. "
            "Neither ownership nor ALL "
            "PRIVILEGES includes it.",
            catalog);
    return tarn_error_hint(err, "%s", tarn_buf_finish(&hint));
}

static void read_credentials(tarn_arena *arena, json_t *answer, tarn_properties *settings) {
    static const struct {
        const char *group, *key, *setting;
    } fields[] = {
        {"aws_temp_credentials", "access_key_id", "s3.access-key-id"},
        {"aws_temp_credentials", "secret_access_key", "s3.secret-access-key"},
        {"aws_temp_credentials", "session_token", "s3.session-token"},
        {"azure_user_delegation_sas", "sas_token", "adls.sas-token"},
        {"azure_aad", "aad_token", "adls.token"},
        {"gcp_oauth_token", "oauth_token", "gcs.oauth2.token"},
        {"s3_compatible", "endpoint", "s3.endpoint"},
        {"s3_compatible", "region", "s3.region"},
        {"s3_compatible", "path_style_access", "s3.path-style-access"},
    };
    json_object_update_missing(answer, json_object_get(answer, "external_location_settings"));
    for (size_t i = 0; i < COUNT(fields); i++) {
        tarn_properties group = tarn_member_pairs(arena, answer, fields[i].group);
        const char *value = tarn_properties_get(&group, fields[i].key);
        if (value) tarn_properties_set(arena, settings, fields[i].setting, value);
    }
}

static tarn_error *ask(const tarn_vending_source *grant, tarn_arena *arena, const char *operation, json_t **out) {
    const char *id = tarn_member(grant->details, "table_id");
    tarn_request request = {
        tarn_text_format(arena, "get credentials for table \"%s\"", grant->table), .path = grant->path,
        .body = json_pack("{s:s, s:s}", id ? "table_id" : "url", id ?: grant->location, "operation", operation)};
    return tarn_service_send(grant->service, arena, request, out);
}

/* The metastore's switch is the one cause that can be told for sure, and no grant would help. */
static tarn_error *explain_refusal(const tarn_vending_source *grant, tarn_arena *arena, tarn_error *err) {
    if (!err || err->code == TARN_IO || err->code == TARN_INTERRUPTED) return err;
    err->code = TARN_DENIED; // a refusal must not pass for a missing file
    json_t *metastore = NULL;
    tarn_error_free(tarn_service_send(grant->service, arena,
                                      (tarn_request){"describe the metastore", .path = UNITY_API "/metastore_summary"},
                                      &metastore));
    if (json_is_false(json_object_get(metastore, "external_access_enabled")))
        return tarn_error_hint(err, "The metastore has external data access turned off. A metastore admin can turn it "
                                    "on in Catalog Explorer, on the metastore's Details tab.");
    return tarn_unity_explain(grant->service, err,
                              tarn_member(grant->details, "table_id") ? UNITY_TABLE_FILES : UNITY_PATH_FILES,
                              tarn_text_split(arena, tarn_member(grant->details, "full_name"), '.'));
}

/* One store serves reads and writes, so it asks for both, and settles for reading. */
static tarn_error *fetch_credentials(tarn_vending_source *grant, tarn_arena *arena, tarn_properties *settings,
                                     int64_t *expires_ms) {
    bool by_path = !tarn_member(grant->details, "table_id");
    json_t *answer = NULL;
    tarn_error *err = ask(grant, arena, by_path ? "PATH_CREATE_TABLE" : "READ_WRITE", &answer);
    if (!by_path && (tarn_error_catch(&err, TARN_DENIED) || tarn_error_catch(&err, TARN_INVALID)))
        err = ask(grant, arena, "READ", &answer);
    TRY(explain_refusal(grant, arena, err));
    read_credentials(arena, answer, settings);
    *expires_ms = json_integer_value(json_object_get(answer, "expiration_time"));
    return NULL;
}

static tarn_vending_source grant_for(const tarn_unity *self, tarn_arena *arena, const tarn_entry *entry, bool by_path) {
    return (tarn_vending_source){
        .service = self->service,
        .fetch = fetch_credentials,
        .table = entry->ref.name,
        .location = entry->ref.location,
        .path =
            tarn_text_format(arena, "%s/temporary-%s-credentials",
                             self->is_databricks ? "/api/2.0/unity-catalog" : UNITY_API, by_path ? "path" : "table"),
        .details = json_pack("{s:s*, s:s}", "table_id", by_path ? NULL : entry->id, "full_name",
                             tarn_name_text(arena, tarn_unity_full_name(self, arena, entry->name))),
    };
}

tarn_error *tarn_unity_open_store(tarn_unity *self, tarn_arena *arena, tarn_entry *entry, bool by_path) {
    const char *key = by_path ? NULL : tarn_text_format(arena, "%s %s", entry->id, entry->ref.location);
    return tarn_vended_store(&self->stores, arena, key, grant_for(self, arena, entry, by_path), &entry->ref.store);
}

/* The catalog's refusal names the missing grant, where the store's would not. It also holds for local files. */
static tarn_error *check_may(const tarn_unity *self, const tarn_entry *entry, const char *operation) {
    SCOPED(tarn_arena) arena = {0};
    tarn_vending_source grant = grant_for(self, &arena, entry, false);
    tarn_json_keep(&arena, grant.details);
    return explain_refusal(&grant, &arena, ask(&grant, &arena, operation, NULL));
}

static int64_t *readable_until_ms(tarn_unity *self, const char *id) {
    LOCKED(&self->lock);
    int64_t *until_ms = tarn_map_get(&self->readable_until_ms, tarn_str_of(id));
    if (until_ms) return until_ms;
    until_ms = NEW(&self->arena, int64_t);
    tarn_map_put(&self->readable_until_ms, tarn_str_of(tarn_text_copy(&self->arena, id)), until_ms);
    return until_ms;
}

tarn_error *tarn_unity_withholds_files(tarn_unity *self, const tarn_entry *entry, bool *out) {
    int64_t *until_ms = readable_until_ms(self, entry->id);
    *out = false;
    if (tarn_time_now_ms() < __atomic_load_n(until_ms, __ATOMIC_RELAXED)) return NULL;
    SCOPED(tarn_arena) arena = {0};
    tarn_vending_source grant = grant_for(self, &arena, entry, false);
    tarn_json_keep(&arena, grant.details);
    json_t *answer = NULL;
    tarn_error *err = ask(&grant, &arena, "READ", &answer);
    *out = tarn_error_catch(&err, TARN_DENIED) || tarn_error_catch(&err, TARN_INVALID) ||
           tarn_error_catch(&err, TARN_UNSUPPORTED);
    __atomic_store_n(until_ms, json_integer_value(json_object_get(answer, "expiration_time")), __ATOMIC_RELAXED);
    return err;
}

tarn_error *tarn_unity_check_credentials(tarn_catalog *catalog, const tarn_entry *entry) {
    // An Iceberg table's came with it.
    return entry->format == &tarn_delta_format ? check_may((tarn_unity *)catalog, entry, "READ") : NULL;
}

static tarn_error *check_may_write(const tarn_unity *self, const tarn_entry *entry) {
    tarn_unity_table *table = (tarn_unity_table *)entry->origin;
    if (!table->may_write) TRY(check_may(self, entry, "READ_WRITE"));
    table->may_write = true;
    return NULL;
}

static bool allows(const json_t *operations, const char *operation) {
    for (size_t i = 0; i < json_array_size(operations); i++)
        if (tarn_text_equal(json_string_value(json_array_get(operations, i)), operation)) return true;
    return false;
}

/* Databricks' page "Access Databricks tables from Delta clients" has its limits. The Delta API states its own. */
tarn_error *tarn_unity_permit(tarn_catalog *catalog, const tarn_entry *entry, tarn_access access) {
    static const struct {
        const char *action, *statement, *operation;
    } accesses[] = {
        [TARN_CHANGE_ROWS] = {"change"},
        [TARN_CHANGE_DEFINITION] = {"alter", "ALTER TABLE"},
        [TARN_REARRANGE_FILES] = {"optimize", "OPTIMIZE", "DATA_REORGANIZATION"},
        [TARN_REMOVE_FILES] = {"vacuum", "VACUUM", "DATA_CLEANUP"},
    };
    const tarn_unity *self = (tarn_unity *)catalog;
    if (entry->format != &tarn_delta_format) return NULL;
    const tarn_unity_table *table = entry->origin;
    SCOPED(tarn_arena) arena = {0};
    const char *name = quoted(&arena, tarn_unity_full_name(self, &arena, entry->name), 3);
    if (table->is_read_only)
        return tarn_fail(TARN_UNSUPPORTED, "cannot %s table \"%s\": only the engine that made it may",
                         accesses[access].action, entry->ref.name);
    if (!table->is_managed) return check_may_write(self, entry);
    if (entry->ref.coordinator != TARN_BY_CATALOG) {
        tarn_error *err =
            tarn_fail(TARN_UNSUPPORTED, "cannot %s table \"%s\": it is managed, and has no catalog commits",
                      accesses[access].action, entry->ref.name);
        return tarn_error_hint(
            err,
            "Run this in Databricks: ALTER TABLE %s SET TBLPROPERTIES ('delta.feature.catalogManaged' = 'supported')",
            name);
    }
    if (access == TARN_CHANGE_ROWS) return check_may_write(self, entry);
    if (access == TARN_CHANGE_DEFINITION && !self->is_databricks) return NULL;
    // Vacuum makes no commit that the catalog could refuse.
    if (access != TARN_CHANGE_DEFINITION && allows(table->maintenance, accesses[access].operation))
        return check_may_write(self, entry);
    tarn_error *err = tarn_fail(
        TARN_UNSUPPORTED, "cannot %s table \"%s\": its catalog doesn't let outside writers do that to a managed table",
        accesses[access].action, entry->ref.name);
    return tarn_error_hint(err, "Run %s %s in the catalog's own engine, or use an external table.",
                           accesses[access].statement, name);
}

tarn_error *tarn_unity_permit_creation(const tarn_unity *self, const tarn_definition *definition,
                                       const tarn_entry *entry) {
    const char *barred = definition->checks.count ? "a CHECK constraint" : NULL;
    EACH(field, definition->schema.fields)
        if (field->default_sql || field->generated_sql || field->identity) barred = "a default or generated column";
    if (!barred || !self->is_databricks) return NULL;
    SCOPED(tarn_arena) arena = {0};
    tarn_error *err =
        tarn_fail(TARN_UNSUPPORTED, "cannot create table \"%s\": Databricks doesn't let outside writers give it %s",
                  tarn_name_text(&arena, entry->name), barred);
    return tarn_error_hint(err, "Run CREATE TABLE %s in Databricks; Tarn can then write to it.",
                           quoted(&arena, tarn_unity_full_name(self, &arena, entry->name), 3));
}
