/* Dropped tables: listing them, bringing one back, and deleting their files. */
#include "catalog/name.h"
#include "engine/sql.h"
#include "lake/procedures/call.h"

/* The catalog's dropped tables, latest drop first. */
static tarn_error *list_all(tarn_procedure_call *call, tarn_catalog **catalog, tarn_dropped_tables *out) {
    *catalog = (tarn_catalog *)tarn_lake_catalog(call->lake);
    if (!(*catalog)->ops->list_dropped) return tarn_keeps_no_dropped_tables();
    return (*catalog)->ops->list_dropped(*catalog, call->arena, out);
}

static bool is_within(tarn_strings name, tarn_strings start) {
    return name.count >= start.count && tarn_name_equal((tarn_strings){name.items, start.count}, start);
}

static tarn_value time_value(int64_t ms) {
    return tarn_value_integer((__int128)ms * 1000);
}

static tarn_error *list(tarn_procedure_call *call) {
    tarn_catalog *catalog = NULL;
    tarn_dropped_tables all = {0};
    TRY(list_all(call, &catalog, &all));
    EACH(table, all) {
        if (!is_within(table->name, call->name)) continue;
        ADD_ROW(call, tarn_value_text(tarn_name_as_typed(call->arena, table->name)), tarn_value_text(table->format),
                time_value(table->dropped_ms), tarn_value_text(table->dropped_by), time_value(table->expires_ms),
                tarn_value_text(table->id), tarn_value_text(table->location));
    }
    return NULL;
}

/* Those of the call's name, or the one of them with this id, latest drop first. There is at least one. */
static tarn_error *find(tarn_procedure_call *call, const char *verb, const char *id, tarn_catalog **catalog,
                        tarn_dropped_tables *out) {
    if (call->in_transaction)
        return tarn_fail(TARN_INVALID, "cannot %s a table inside a transaction: a rollback wouldn't undo that", verb);
    tarn_dropped_tables all = {0};
    TRY(list_all(call, catalog, &all));
    *out = (tarn_dropped_tables){0};
    EACH(table, all)
        if (tarn_name_equal(table->name, call->name) && (!id || tarn_text_equal(table->id, id)))
            PUSH(call->arena, out, *table);
    if (out->count) return NULL;
    tarn_error *err = tarn_fail(TARN_NOT_FOUND, "cannot %s table \"%s\": no dropped table has that name%s", verb,
                                tarn_name_text(call->arena, call->name), id ? " and id" : "");
    return tarn_error_hint(err, "\"tarn ls --dropped\" and tarn_dropped() list the tables dropped in the last 7 days.");
}

/* A single part stays in the table's schema, as in ALTER TABLE … RENAME TO. */
static tarn_error *read_new_name(tarn_procedure_call *call, const char *typed, tarn_strings old_name,
                                 tarn_strings *out) {
    *out = old_name;
    if (typed) TRY(tarn_sql_parse_name(call->arena, typed, out));
    if (typed && out->count == 1) *out = tarn_name_child(call->arena, tarn_name_parent(old_name), out->items[0]);
    return NULL;
}

static tarn_error *undrop(tarn_procedure_call *call) {
    enum { NEW_NAME, ID };
    tarn_catalog *catalog = NULL;
    tarn_dropped_tables found = {0};
    tarn_strings name = {0};
    TRY(find(call, "undrop", tarn_argument_text(call, ID), &catalog, &found));
    const tarn_dropped_table *latest = found.items;
    TRY(read_new_name(call, tarn_argument_text(call, NEW_NAME), latest->name, &name));
    tarn_error *err = catalog->ops->undrop(catalog, latest, name);
    if (err && err->code == TARN_EXISTS) return tarn_error_hint(err, "Give it another name, with --as or new_name.");
    TRY(err);
    ADD_ROW(call, tarn_value_text(tarn_name_as_typed(call->arena, name)), tarn_value_text(latest->id));
    return NULL;
}

static tarn_error *purge(tarn_procedure_call *call) {
    tarn_catalog *catalog = NULL;
    tarn_dropped_tables found = {0};
    TRY(find(call, "purge", tarn_argument_text(call, 0), &catalog, &found));
    EACH(table, found) {
        TRY(catalog->ops->purge(catalog, table));
        ADD_ROW(call, tarn_value_text(tarn_name_as_typed(call->arena, table->name)), tarn_value_text(table->id));
    }
    return NULL;
}

static const tarn_slot one_table[] = {{"name", TARN_STRING}, {"id", TARN_STRING}, {0}};

const tarn_procedure tarn_dropped_procedure = {
    .name = "tarn_dropped",
    .summary = "The dropped tables that can still be brought back, latest drop first",
    .subject = TARN_OF_SCOPE,
    .parameters = NO_SLOTS,
    .columns = SLOTS({"name", TARN_STRING}, {"format", TARN_STRING}, {"dropped_at", TARN_TIMESTAMPTZ},
                     {"dropped_by", TARN_STRING}, {"expires_at", TARN_TIMESTAMPTZ}, {"id", TARN_STRING},
                     {"location", TARN_STRING}),
    .run = list,
};

const tarn_procedure tarn_undrop_procedure = {
    .name = "tarn_undrop",
    .summary = "Brings back the table that was last dropped under a name",
    .subject = TARN_OF_NAME,
    .parameters = SLOTS({"new_name", TARN_STRING}, {"id", TARN_STRING}),
    .columns = one_table,
    .writes = true,
    .run = undrop,
};

const tarn_procedure tarn_purge_procedure = {
    .name = "tarn_purge",
    .summary = "Deletes the files of the tables that were dropped under a name",
    .subject = TARN_OF_NAME,
    .parameters = SLOTS({"id", TARN_STRING}),
    .columns = one_table,
    .writes = true,
    .run = purge,
};
