/* tarn ddl: finds the tables, and prints their statements. */
#include "cli/internal/ddl.h"

#include "base/log.h"
#include "base/url.h"
#include "catalog/name.h"
#include "cli/internal/command.h"
#include "engine/sql.h"
#include "iceberg/iceberg.h"
#include "lake/lake.h"

#include <string.h>

static tarn_error *add_table(tarn_invocation *call, tarn_ddl *ddl, const char *table, const char *schema,
                             const char *name, const tarn_iceberg_endpoint *endpoint) {
    const char *text;
    const char *sql =
        tarn_text_format(call->arena, "FROM tarn_describe(%s, stats := false)", tarn_sql_literal(call->arena, table));
    TRY(tarn_engine_text(&call->connection->engine, call->arena, sql, &text));
    json_auto_t *description = NULL;
    TRY(tarn_json_parse(tarn_str_of(text), &description));
    return tarn_ddl_add(ddl, schema, name, description, endpoint);
}

static tarn_error *add_entry(tarn_invocation *call, tarn_ddl *ddl, tarn_lake *lake, tarn_txn *txn, tarn_strings name) {
    tarn_catalog *catalog = (tarn_catalog *)tarn_lake_catalog(lake);
    const tarn_entry *entry = NULL;
    TRY(tarn_txn_find(txn, name, false, &entry));
    if (!entry) return NULL; // dropped since it was listed
    tarn_error *err = tarn_txn_refuse_branch(txn, entry, "show");
    if (err) return tarn_error_hint(err, "The statements can only show the main branch: name the table alone.");
    if (entry->ref.planner)
        return tarn_fail(TARN_UNSUPPORTED,
                         "cannot show table \"%s\" to another service: its catalog demands scan planning, as for a row "
                         "filter or a column mask",
                         entry->ref.name);
    tarn_iceberg_endpoint endpoint = {0};
    if (catalog->ops->iceberg_endpoint && entry->format == &tarn_iceberg_format)
        TRY(catalog->ops->iceberg_endpoint(catalog, call->arena, entry->name, &endpoint));
    tarn_buf table = {.arena = call->arena};
    tarn_buf_text(&table, "lake");
    EACH(part, entry->name) tarn_buf_format(&table, ".%s", tarn_sql_identifier(call->arena, *part));
    return add_table(call, ddl, tarn_buf_finish(&table), tarn_name_last(tarn_name_parent(entry->name)),
                     tarn_name_last(entry->name), endpoint.url ? &endpoint : NULL);
}

/* One table that the service can't reach doesn't hold up the others. */
static tarn_error *add_schema(tarn_invocation *call, tarn_ddl *ddl, tarn_lake *lake, tarn_txn *txn,
                              tarn_strings schema) {
    tarn_entries entries;
    TRY(tarn_txn_list(txn, call->arena, schema, false, &entries));
    EACH(entry, entries) {
        tarn_error *err = entry->kind == TARN_TABLE ? add_entry(call, ddl, lake, txn, entry->name) : NULL;
        if (err && err->code != TARN_UNSUPPORTED) return err;
        tarn_warn_error(err);
    }
    if (ddl->statements.count) return NULL;
    return tarn_fail(TARN_NOT_FOUND, "schema \"%s\" has no table to show", tarn_name_text(call->arena, schema));
}

static tarn_error *add_named(tarn_invocation *call, tarn_ddl *ddl, const char *typed) {
    OWNED(tarn_lake) lake = NULL;
    OWNED(tarn_txn) txn = NULL;
    const tarn_entry *entry;
    TRY(tarn_lake_open(tarn_catalog_uri(call->catalog), &call->options, &lake));
    TRY(tarn_txn_begin(lake, &txn));
    TRY(tarn_command_find(txn, call->arena, typed, &entry));
    if (!entry) return tarn_fail(TARN_INVALID, "\"%s\" is the whole catalog; name one schema or table", typed);
    return entry->kind == TARN_NAMESPACE ? add_schema(call, ddl, lake, txn, entry->name)
                                         : add_entry(call, ddl, lake, txn, entry->name);
}

static tarn_error *print_statements(const tarn_invocation *call, tarn_strings statements) {
    if (call->format == TARN_OUTPUT_TABLE) {
        EACH(statement, statements) {
            if (statement != statements.items) putchar('\n');
            tarn_print_tame(stdout, tarn_str_of(*statement), "\n");
            putchar('\n');
        }
        return tarn_output_flush(stdout);
    }
    SCOPED(tarn_output) output = {stdout, call->format, &(tarn_output_column){"statement"}, 1};
    EACH(statement, statements) tarn_output_row(&output, (tarn_str[]){tarn_str_of(*statement)});
    return tarn_output_finish(&output);
}

tarn_error *tarn_run_ddl(tarn_invocation *call) {
    tarn_ddl ddl = {.arena = call->arena, .flags = call->flags};
    const char *typed = call->operands.items[1];
    TRY(tarn_ddl_begin(&ddl, call->operands.items[0]));
    TRY(tarn_command_connect(call, typed));
    OBEY(call->connection);
    if (strchr(typed, '/'))
        TRY(add_table(call, &ddl, typed, NULL, tarn_url_file_name(tarn_url_normalize(call->arena, typed)), NULL));
    else
        TRY(add_named(call, &ddl, typed));
    EACH(warning, ddl.warnings) tarn_warn("%s", *warning);
    return print_statements(call, ddl.statements);
}
