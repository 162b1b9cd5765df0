#include "database.h"

#include "render.h"

static duckdb_connection connection_named(database *db, const char *name) {
    size_t index = 0;
    while (index < db->connection_names.count && !text_equal(db->connection_names.items[index], name)) index++;
    if (index == db->connection_names.count) {
        if (index == MAX_CONNECTIONS || duckdb_connect(db->handle, &db->connections[index]) != DuckDBSuccess)
            die("could not open connection \"%s\"", name);
        list_add(&db->connection_names, name);
    }
    return db->connections[index];
}

void database_open(database *db) {
    *db = (database){0};
    duckdb_config config;
    char *error = NULL;
    if (duckdb_create_config(&config) != DuckDBSuccess ||
        duckdb_set_config(config, "autoinstall_known_extensions", "false") != DuckDBSuccess ||
        duckdb_set_config(config, "autoload_known_extensions", "false") != DuckDBSuccess ||
        duckdb_open_ext(NULL, &db->handle, config, &error) != DuckDBSuccess)
        die("could not open DuckDB: %s", error ? error : "bad configuration");
    duckdb_destroy_config(&config);

    outcome set = database_run(db, "default", "SET GLOBAL TimeZone = 'UTC'", false);
    if (set.error) die("could not set the time zone: %s", set.error);
    db->renderer = connection_named(db, RENDERER);
    render_register(db->renderer);
}

void database_close(database *db) {
    for (size_t i = 0; i < db->connection_names.count; i++) duckdb_disconnect(&db->connections[i]);
    duckdb_close(&db->handle);
}

outcome database_run(database *db, const char *connection_name, const char *sql, bool want_rows) {
    outcome out = {0};
    duckdb_result result = {0};
    if (duckdb_query(connection_named(db, connection_name), sql, &result) != DuckDBSuccess) {
        const char *message = duckdb_result_error(&result);
        out.error = text_format("%s", message ? message : "DuckDB gave no message");
    } else if (want_rows) {
        out.column_count = duckdb_column_count(&result);
        out.rows = render_rows(db->renderer, &result);
    }
    duckdb_destroy_result(&result);
    return out;
}
