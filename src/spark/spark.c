#include "spark/spark.h"

#include "api/load.h"
#include "base/json.h"
#include "base/log.h"
#include "base/url.h"
#include "engine/sql.h"
#include "lake/lake.h"
#include "spark/internal/connectors.h"
#include "spark/internal/private_server.h"

#include <string.h>

struct tarn_spark {
    tarn_load_spark base;
    tarn_arena arena;
    const char *uri;
    tarn_properties options;
    tarn_private_server server;
    const char *load_settings; // JSON
};

static tarn_spark_runner *_Atomic runner;

void tarn_hosted_spark_runner(tarn_spark_runner *given) {
    runner = given;
}

bool tarn_hosted_spark_is_cancelled(void) {
    tarn_error *err = tarn_interrupt_check();
    return tarn_error_catch(&err, TARN_INTERRUPTED);
}

tarn_error *tarn_spark_settings(tarn_arena *arena, const char *uri, const tarn_properties *options,
                                const tarn_properties *given, tarn_properties *out) {
    return tarn_spark_configure((tarn_spark_catalog){arena, uri, options, "http://127.0.0.1:8181"}, given, out);
}

static tarn_spark_catalog catalog_of(const tarn_spark *self, tarn_arena *arena) {
    return (tarn_spark_catalog){arena, self->uri, &self->options, self->server.url, self->server.credential};
}

static tarn_error *serve_if_needed(tarn_spark *self) {
    if (tarn_properties_get(&self->options, "table"))
        return tarn_error_hint(tarn_fail(TARN_UNSUPPORTED, "cannot give Spark a catalog that is one table"),
                               "Give the table's location in place of its name.");
    if (self->server.url || !tarn_spark_needs_server(catalog_of(self, &self->arena))) return NULL;
    return tarn_private_server_start(&self->arena, self->uri, &self->options, &self->server);
}

static tarn_error *session_settings(tarn_spark *self, const tarn_properties *given, bool with_catalog, json_t **out) {
    SCOPED(tarn_arena) scratch = {0};
    if (with_catalog) TRY(serve_if_needed(self));
    tarn_properties settings;
    tarn_spark_catalog catalog = with_catalog ? catalog_of(self, &scratch) : (tarn_spark_catalog){&scratch};
    catalog.has_tarn_classes = true;
    TRY(tarn_spark_configure(catalog, given, &settings));
    *out = tarn_json_from_properties(&settings);
    return NULL;
}

/* Loads */

static tarn_error *run(tarn_load_spark *spark, const char *sql, int64_t counts[TARN_SPARK_COUNTS]) {
    char message[TARN_SPARK_MESSAGE_BYTES] = "";
    TRY(tarn_interrupt_check());
    tarn_code code = (tarn_code)runner(((tarn_spark *)spark)->load_settings, sql, counts, message);
    if (!code) return NULL;
    char *hint = strstr(message, "\nhint: ");
    if (hint) *hint = '\0';
    tarn_error *err = tarn_fail(code, "%s", message);
    return hint ? tarn_error_hint(err, "%s", hint + strlen("\nhint: ")) : err;
}

static tarn_error *start(tarn_load_spark *spark, const tarn_properties *given, bool with_catalog) {
    // Whatever the cluster's defaults: an overwrite replaces every partition, and a value that overflows is an error.
    static const tarn_property rules[] = {
        {"spark.sql.sources.partitionOverwriteMode", "static"},
        {"spark.sql.storeAssignmentPolicy", "ANSI"},
        {"spark.sql.ansi.enabled", "true"},
        {"spark.sql.variable.substitute", "false"},
        {"spark.sql.defaultCatalog", "spark_catalog"}, // which reads a file by its path
    };
    tarn_spark *self = (tarn_spark *)spark;
    json_auto_t *settings = NULL;
    TRY(session_settings(self, given, with_catalog, &settings));
    for (size_t i = 0; i < COUNT(rules); i++) json_object_set_new(settings, rules[i].key, json_string(rules[i].value));
    self->load_settings = tarn_json_dump(&self->arena, settings);
    return run(spark, "SET spark.app.name", (int64_t[TARN_SPARK_COUNTS]){0});
}

static tarn_error *name(tarn_load_spark *spark, tarn_arena *arena, const tarn_spark_table *table, const char **out) {
    return tarn_spark_table_sql(catalog_of((tarn_spark *)spark, arena), table, out);
}

tarn_spark *tarn_spark_open(const char *uri, const tarn_properties *options) {
    tarn_arena arena = {0};
    tarn_spark *self = NEW(&arena, tarn_spark);
    *self = (tarn_spark){{start, name, run, &self->options}, arena};
    self->uri = tarn_text_copy(&self->arena, uri);
    self->options = tarn_properties_copy(&self->arena, options);
    if (tarn_spark_needs_server(catalog_of(self, &self->arena)) && !tarn_text_starts(uri, "~/"))
        self->uri = tarn_url_normalize(&self->arena, uri); // the current folder may change
    return self;
}

void tarn_spark_close(tarn_spark *spark) {
    tarn_arena arena = spark->arena;
    tarn_arena_release(&arena);
}

tarn_load_spark *tarn_spark_for_load(tarn_spark *spark) {
    return runner ? &spark->base : NULL;
}

tarn_error *tarn_hosted_spark_load(tarn_connection *connection, const char *table, tarn_spark *spark,
                                   const char *const *files, const char *view, const char *spark_view,
                                   const char *const *options, tarn_report **out) {
    tarn_load_request request = {
        .table = table,
        .files = tarn_strings_until_null(files),
        .relation = view,
        .spark = tarn_spark_for_load(spark),
        .spark_view = spark_view,
    };
    return tarn_connection_load(connection, request, options, out);
}

/* Sessions */

tarn_error *tarn_hosted_spark_open(const char *uri, const char *const *options, tarn_spark **out) {
    SCOPED(tarn_arena) arena = {0};
    tarn_properties all;
    TRY(tarn_options_read(&arena, options, &all));
    tarn_connection_drop_settings(&arena, &all);
    *out = tarn_spark_open(uri, &all);
    return NULL;
}

/* All that Spark's own catalog takes. */
static bool is_plain(tarn_strings name) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    EACH(part, name)
        if ((*part)[strspn(*part, letters)]) return false;
    return true;
}

/* A Delta table is registered by its location. An Iceberg table gets a view, so that both are read by one name. */
static tarn_error *add_name(const tarn_spark *self, tarn_txn *txn, tarn_strings name, json_t *names) {
    SCOPED(tarn_arena) arena = {0};
    const tarn_entry *entry;
    TRY(tarn_txn_find(txn, name, false, &entry));
    if (!entry || entry->kind != TARN_TABLE) return NULL;
    const char *sql, *own = tarn_text_format(&arena, "spark_catalog.%s", tarn_spark_name(&arena, name));
    tarn_spark_table table = {entry->format->name, entry->ref.location, name};
    if (!strcmp(table.format, "delta")) {
        const char *location = tarn_spark_requote(&arena, tarn_sql_literal(&arena, table.location));
        sql = tarn_text_format(&arena, "CREATE TABLE %s USING delta LOCATION %s", own, location);
    } else {
        TRY(tarn_spark_table_sql(catalog_of(self, &arena), &table, &sql));
        sql = tarn_text_format(&arena, "CREATE VIEW %s WITH SCHEMA EVOLUTION AS SELECT * FROM %s", own, sql);
    }
    json_object_set_new(names, own, json_string(sql));
    return NULL;
}

static tarn_error *list_names(const tarn_spark *self, tarn_arena *arena, json_t *names) {
    OWNED(tarn_lake) lake = NULL;
    OWNED(tarn_txn) txn = NULL;
    tarn_entries schemas = {0};
    TRY(tarn_lake_open(self->uri, &self->options, &lake));
    TRY(tarn_txn_begin(lake, &txn));
    TRY(tarn_txn_list(txn, arena, (tarn_strings){0}, true, &schemas));
    EACH(schema, schemas) {
        tarn_entries tables = {0};
        TRY(tarn_txn_list(txn, arena, schema->name, false, &tables));
        EACH(table, tables)
            if (is_plain(table->name) && !table->is_foreign) tarn_warn_error(add_name(self, txn, table->name, names));
    }
    return NULL;
}

tarn_error *tarn_hosted_spark_session(tarn_spark *spark, const char *const *given, const char **out) {
    SCOPED(tarn_arena) arena = {0};
    tarn_properties own;
    json_auto_t *settings = NULL, *names = json_object();
    TRY(tarn_options_read(&arena, given, &own));
    TRY(session_settings(spark, &own, true, &settings));
    if (tarn_spark_lacks_delta_catalog(catalog_of(spark, &arena))) TRY(list_names(spark, &arena, names));
    json_auto_t *session = json_pack("{s:O, s:O}", "settings", settings, "names", names);
    *out = tarn_json_dump(&spark->arena, session);
    return NULL;
}
