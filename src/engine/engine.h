/* Runs SQL and reads its result, over DuckDB's stable C API. One thread at a time uses an engine. Queries obey the
 * thread's interrupt. An error that Tarn raised inside DuckDB comes back with its code, context and hint. */
#pragma once

#include "base/error.h"
#include "base/str.h"

#include <duckdb.h>

/* A connection on loan for one operation. With `connect` set, it is opened only if the operation needs it. */
typedef struct tarn_engine {
    duckdb_connection connection;
    tarn_error *(*connect)(struct tarn_engine *engine);
    /* Optional: told, on another thread, how far the running query is: from 0 to 1, or -1 if DuckDB can't tell, as
     * it never can without the setting enable_progress_bar. */
    void (*progress)(void *listener, double fraction);
    void *listener;
    /* Optional: one more connection to the same database, for another thread. The caller disconnects it. */
    tarn_error *(*connect_another)(struct tarn_engine *engine, duckdb_connection *out);
} tarn_engine;

/* One value of the current row. Valid until the next row. */
typedef struct {
    duckdb_vector vector;
    idx_t row;
} tarn_cell;

/* A whole result, so other queries may run while it is read. */
typedef struct tarn_rows tarn_rows;

/* Runs one statement, with `parameters` (text or NULL) bound to $1, $2, … `out` may be NULL. */
tarn_error *tarn_engine_query(tarn_engine *engine, const char *sql, tarn_strings parameters, tarn_rows **out);
tarn_error *tarn_engine_run(tarn_engine *engine, const char *sql);
/* The first value of the first row; 0 or NULL if there is none. */
tarn_error *tarn_engine_i64(tarn_engine *engine, const char *sql, int64_t *out);
tarn_error *tarn_engine_text(tarn_engine *engine, tarn_arena *arena, const char *sql, const char **out);
/* Takes an error that is about to be raised inside DuckDB, and gives the text to raise. */
const char *tarn_engine_raise(tarn_arena *arena, tarn_error *err);
/* An error that DuckDB reported, as Tarn's. One that Tarn raised comes back as it was. */
tarn_error *tarn_engine_error(duckdb_error_type type, const char *text);

#define PARAMETERS(...) \
    ((tarn_strings){.items = (const char *[]){__VA_ARGS__}, \
                    .count = sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *)})
#define NO_PARAMETERS ((tarn_strings){0})

bool tarn_rows_next(tarn_rows *rows);
tarn_cell tarn_rows_cell(tarn_rows *rows, size_t column);
size_t tarn_rows_column_count(tarn_rows *rows);
const char *tarn_rows_column_name(tarn_rows *rows, size_t column);
void tarn_rows_close(tarn_rows *rows);
TARN_OWNABLE(tarn_rows)

/* The query fixes each type, by a cast if need be: these don't check it. NULL reads as 0, false or empty. */
bool tarn_cell_is_null(tarn_cell cell);
bool tarn_cell_bool(tarn_cell cell);
int64_t tarn_cell_i64(tarn_cell cell); // BIGINT, UBIGINT or a timestamp
double tarn_cell_double(tarn_cell cell);
tarn_str tarn_cell_bytes(tarn_cell cell);                      // VARCHAR or BLOB
const char *tarn_cell_text(tarn_arena *arena, tarn_cell cell); // a copy, or NULL
tarn_cell tarn_cell_field(tarn_cell cell, size_t index);       // of a STRUCT
size_t tarn_cell_count(tarn_cell cell);                        // of a LIST or MAP
tarn_cell tarn_cell_item(tarn_cell cell, size_t index);        // a MAP's items are (key, value) structs
