/* Looking at stored rows, to judge a conflict or a new rule. */
#include "lake/scan.h"
#include "lake/transaction/txn.h"

typedef struct {
    tarn_inspector base;
    tarn_engine *engine;
    tarn_snapshot *snapshot;
} inspector;

tarn_error *tarn_any_row(tarn_engine *engine, const char *from, const char *condition, bool *out) {
    SCOPED(tarn_arena) arena = {0};
    int64_t found = 0;
    TRY(tarn_engine_i64(engine, tarn_text_format(&arena, "SELECT 1::BIGINT FROM %s WHERE %s LIMIT 1", from, condition),
                        &found));
    *out = found;
    return NULL;
}

static tarn_error *deleted_rows(tarn_inspector *base, tarn_arena *arena, const tarn_file *file,
                                const tarn_positions **out) {
    inspector *self = (inspector *)base;
    return tarn_deleted_rows(self->snapshot, self->engine, arena, file, out);
}

static tarn_error *any_match(tarn_inspector *base, const tarn_file *file, const tarn_positions *only,
                             const tarn_predicate *predicate, bool *out) {
    inspector *self = (inspector *)base;
    SCOPED(tarn_arena) arena = {0};
    tarn_slices slices = {0};
    PUSH(&arena, &slices, (tarn_slice){.file = file, .only = only});
    const char *from = tarn_scan_slices_sql(&arena, self->snapshot, &self->snapshot->schema, slices);
    return tarn_any_row(self->engine, from, tarn_predicate_sql(&arena, predicate), out);
}

/* Where the transaction has altered the table, its predicates may name columns that another writer's snapshot lacks or
 * names otherwise. Any row that metadata can't rule out then counts as a match. */
static tarn_error *may_match(tarn_inspector *base, const tarn_file *file, const tarn_positions *only,
                             const tarn_predicate *predicate, bool *out) {
    (void)base, (void)file, (void)only, (void)predicate;
    *out = true;
    return NULL;
}

tarn_inspector *tarn_inspector_new(tarn_arena *arena, tarn_engine *engine, const tarn_change *change,
                                   tarn_snapshot *newest) {
    inspector *self = NEW(arena, inspector);
    *self = (inspector){{deleted_rows, change->draft == change->base ? any_match : may_match}, engine, newest};
    return &self->base;
}
