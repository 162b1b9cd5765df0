/* The in-memory DuckDB that a script runs on, and its named connections. */
#pragma once

#include "text.h"

#include <duckdb.h>

enum { MAX_CONNECTIONS = 16 };
#define RENDERER "the renderer" // a connection that no script can name, since its name holds a space

typedef struct {
    duckdb_database handle;
    duckdb_connection renderer, connections[MAX_CONNECTIONS];
    text_list connection_names;
} database;

typedef struct {
    const char *error; // NULL on success
    size_t column_count;
    text_list rows;
} outcome;

void database_open(database *db);
void database_close(database *db);
/* Opens the connection on its first use. Of several statements, the rows are those of the first that returns any. */
outcome database_run(database *db, const char *connection_name, const char *sql, bool want_rows);
