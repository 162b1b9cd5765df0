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
#define VALUES(...) ((const char *const[]){__VA_ARGS__})

/* Script N takes the schema from version N to N + 1. */
extern const char *const tarn_migrations[];
extern const int tarn_schema_version;
