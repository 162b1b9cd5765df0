/* A table's versions, and the names that some of them have. */
#include "base/json.h"
#include "catalog/admin.h"
#include "catalog/name.h"
#include "lake/procedures/call.h"

#include <inttypes.h>

/* A Delta commit's file names whomever its client chose. Tarn's catalog knows which principal sent it. */
static tarn_error *name_committers(tarn_procedure_call *call, const tarn_table *table, tarn_arena *arena,
                                   tarn_history entries) {
    tarn_catalog *catalog = (tarn_catalog *)tarn_lake_catalog(call->lake);
    if (!table->entry.format->history_names_user || !catalog->ops->administer || !entries.count) return NULL;
    tarn_property arguments[] = {
        {"table", tarn_name_as_typed(arena, table->entry.name)},
        {"from", tarn_text_format(arena, "%" PRId64, entries.items[entries.count - 1].version)},
        {"to", tarn_text_format(arena, "%" PRId64, entries.items[0].version)},
    };
    tarn_admin_request request = {"committers", {arguments, COUNT(arguments)}};
    tarn_admin_report report;
    tarn_error *err = catalog->ops->administer(catalog, arena, &request, &report);
    if (tarn_error_catch(&err, TARN_UNSUPPORTED) || tarn_error_catch(&err, TARN_NOT_FOUND)) return NULL;
    TRY(err);
    // Both lists have the newest first. A row is a version and its principal.
    size_t at = 0;
    for (size_t i = 0; i + 1 < report.cells.count; i += 2) {
        int64_t version;
        if (!tarn_str_to_i64(tarn_str_of(report.cells.items[i] ?: ""), &version)) continue;
        while (at + 1 < entries.count && entries.items[at].version > version) at++;
        if (entries.items[at].version == version) entries.items[at].user = report.cells.items[i + 1];
    }
    return NULL;
}

static tarn_error *history(tarn_procedure_call *call) {
    if (tarn_argument_i64(call, 0, 0) < 0) return tarn_fail(TARN_INVALID, "the limit cannot be negative");
    tarn_table *table;
    TRY(tarn_procedure_open(call, (tarn_as_of){TARN_LATEST}, &table));
    tarn_snapshot *committed = table->change.base;
    if (!committed) return NULL;

    SCOPED(tarn_arena) scratch = {0};
    tarn_history entries = {0};
    TRY(committed->format->history(committed, &scratch, tarn_argument_i64(call, 0, TARN_UNKNOWN), &entries));
    TRY(name_committers(call, table, &scratch, entries));
    EACH(entry, entries) {
        json_auto_t *details = tarn_json_from_properties(&entry->details);
        ADD_ROW(call, tarn_value_integer(entry->version), tarn_value_integer((__int128)entry->timestamp_ms * 1000),
                tarn_value_text(entry->operation), tarn_value_text(entry->user), tarn_value_text(entry->engine),
                tarn_value_if_known(entry->counts.inserted), tarn_value_if_known(entry->counts.updated),
                tarn_value_if_known(entry->counts.deleted), tarn_value_if_known(entry->snapshot_id),
                tarn_value_text(tarn_json_dump(&scratch, details)));
    }
    return NULL;
}

const tarn_procedure tarn_history_procedure = {
    .name = "tarn_history",
    .summary = "A table's commits, newest first",
    .parameters = SLOTS({"limit", TARN_INT64}),
    .columns = SLOTS({"version", TARN_INT64}, {"timestamp", TARN_TIMESTAMPTZ}, {"operation", TARN_STRING},
                     {"user", TARN_STRING}, {"engine", TARN_STRING}, {"inserted", TARN_INT64}, {"updated", TARN_INT64},
                     {"deleted", TARN_INT64}, {"snapshot_id", TARN_INT64}, {"details", TARN_STRING}),
    .run = history,
};

static tarn_error *refs(tarn_procedure_call *call) {
    tarn_snapshot *snapshot;
    TRY(tarn_procedure_snapshot(call, (tarn_as_of){TARN_LATEST}, &snapshot));
    tarn_named_versions names = snapshot->format->named_versions(snapshot, call->arena);
    EACH(ref, names) {
        ADD_ROW(call, tarn_value_text(ref->name), tarn_value_text(ref->is_branch ? "branch" : "tag"),
                tarn_value_if_known(ref->version), tarn_value_if_known(ref->snapshot_id));
    }
    return NULL;
}

const tarn_procedure tarn_refs_procedure = {
    .name = "tarn_refs",
    .summary = "A table's branches and tags",
    .parameters = NO_SLOTS,
    .columns =
        SLOTS({"name", TARN_STRING}, {"type", TARN_STRING}, {"version", TARN_INT64}, {"snapshot_id", TARN_INT64}),
    .run = refs,
};
