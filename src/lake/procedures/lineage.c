/* Where a table's rows came from, and where they went. */
#include "base/log.h"
#include "catalog/name.h"
#include "lake/procedures/call.h"

static tarn_value end_text(tarn_arena *arena, const tarn_dataset *end) {
    if (!end->name.count) return tarn_value_text(end->url);
    const char *name = tarn_name_text(arena, end->name);
    return tarn_value_text(end->catalog ? tarn_text_format(arena, "%s.%s", end->catalog, name) : name);
}

static tarn_error *lineage(tarn_procedure_call *call) {
    int64_t depth = tarn_argument_i64(call, 0, TARN_MAX_TRACE_DEPTH);
    if (depth < 1 || depth > TARN_MAX_TRACE_DEPTH)
        return tarn_fail(TARN_INVALID, "the depth must be from 1 to %d", TARN_MAX_TRACE_DEPTH);
    tarn_table *table;
    TRY(tarn_procedure_open(call, (tarn_as_of){TARN_LATEST}, &table));
    tarn_catalog *catalog = (tarn_catalog *)tarn_lake_catalog(call->lake);
    if (!catalog->ops->trace) return tarn_no_lineage(&table->entry);

    SCOPED(tarn_arena) scratch = {0};
    tarn_trace trace;
    TRY(catalog->ops->trace(catalog, &scratch, &table->entry, (int)depth, &trace));
    EACH(edge, trace.edges) {
        ADD_ROW(call, tarn_value_text(edge->is_upstream ? "upstream" : "downstream"), tarn_value_integer(edge->depth),
                end_text(&scratch, &edge->source), end_text(&scratch, &edge->target), tarn_value_text(edge->job),
                tarn_value_text(edge->operation), tarn_value_text(edge->user),
                tarn_value_integer((__int128)edge->timestamp_ms * 1000));
    }
    if (trace.is_partial)
        tarn_warn("table \"%s\" has more lineage than is shown: the oldest and farthest is left out",
                  table->entry.ref.name);
    return NULL;
}

const tarn_procedure tarn_lineage_procedure = {
    .name = "tarn_lineage",
    .summary = "The tables and files that fed a table, and the tables that it fed",
    .parameters = SLOTS({"depth", TARN_INT64}),
    .columns =
        SLOTS({"direction", TARN_STRING}, {"depth", TARN_INT64}, {"source", TARN_STRING}, {"target", TARN_STRING},
              {"job", TARN_STRING}, {"operation", TARN_STRING}, {"user", TARN_STRING}, {"timestamp", TARN_TIMESTAMPTZ}),
    .run = lineage,
};
