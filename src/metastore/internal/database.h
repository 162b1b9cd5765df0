/* What the records need of a database. Their SQL is what SQLite and PostgreSQL share, and every value travels as text.
 */
#pragma once

#include "metastore/metastore.h"

typedef LIST(const char **) tarn_result_rows;

tarn_arena *tarn_session_arena(tarn_session *session);
const char *tarn_session_number(tarn_session *session, int64_t number);
/* Runs one statement with `parameters` bound to $1, $2, … `out` may be NULL. A duplicate key is TARN_EXISTS. */
tarn_error *tarn_session_query(tarn_session *session, const char *sql, const char *const *parameters,
                               tarn_result_rows *out);
/* The same, with the rows in an arena of the caller's. */
tarn_error *tarn_session_query_into(tarn_session *session, tarn_arena *arena, const char *sql,
                                    const char *const *parameters, tarn_result_rows *out);
#define VALUES(...) ((const char *const[]){__VA_ARGS__})

const char *tarn_session_folder(const tarn_session *session);
bool tarn_session_is_postgres(const tarn_session *session);
/* Notes which rule `err` stands for, and returns it. */
tarn_error *tarn_session_refuse(tarn_session *session, tarn_refusal refusal, tarn_error *err);

/* The `parent_id` of a dropped table's record. Its `folded_name` is its id, so it takes no name. */
#define TARN_DROPPED_ID "dropped"
#define TARN_RECORD_COLUMNS \
    "id, parent_id, name, kind, comment, properties, settings, is_mirror, view_definition, format, location, " \
    "first_location, declared_columns, is_external, ratifies, latest_number"
enum { TARN_RECORD_WIDTH = 16 };
tarn_record tarn_record_of_row(const char **row);
extern const char *const tarn_record_kind_names[3];
#define TARN_GRANTEE_COLUMNS \
    "id, kind, catalog_id, name, properties, client_id, secret_hash, version, is_disabled, groups_issued_ms"
/* With ASCII letters in lower case. Databases disagree about lower() beyond ASCII. */
const char *tarn_folded_name(tarn_session *session, const char *name);
/* A full name as one value, "lake"."shop"."orders", and back. */
const char *tarn_full_name_text(tarn_session *session, tarn_strings name);
tarn_strings tarn_full_name_parse(tarn_session *session, const char *text);

/* Script N takes the schema from version N to N + 1. */
extern const char *const tarn_migrations[];
extern const int tarn_schema_version;
