/* Recovers integers that are too wide for their file's schema (parquet/overflow.h). Such a file is copied under a
 * schema that admits them, and its live rows are moved from the copy into a new file. */
#include "base/interrupt.h"
#include "base/log.h"
#include "base/random.h"
#include "base/url.h"
#include "lake/procedures/call.h"
#include "lake/write/copy_sql.h"
#include "lake/write/outside_files.h"
#include "parquet/overflow.h"

static tarn_error *count_misread(tarn_procedure_call *call, tarn_snapshot *table, tarn_slice original, tarn_slice copy,
                                 int64_t *out) {
    SCOPED(tarn_arena) scratch = {0};
    const char *sql = tarn_text_format(
        &scratch, "SELECT count(*) FROM (SELECT *, %1$s FROM %2$s EXCEPT SELECT *, %1$s FROM %3$s)",
        TARN_POSITION_COLUMN, tarn_scan_slices_sql(&scratch, table, &table->schema, (tarn_slices){&copy, 1}),
        tarn_scan_slices_sql(&scratch, table, &table->schema, (tarn_slices){&original, 1}));
    return tarn_engine_i64(call->engine, sql, out);
}

static tarn_error *move_rows(tarn_procedure_call *call, tarn_table *table, const tarn_file *file,
                             const tarn_file *copy) {
    SCOPED(tarn_outcome) outcome = {0};
    tarn_snapshot *snapshot = table->change.base;
    const tarn_positions *deleted;
    TRY(tarn_deleted_rows(snapshot, call->engine, call->arena, file, &deleted));
    tarn_slices slices = {0};
    PUSH(call->arena, &slices, (tarn_slice){.file = copy, .except = deleted});
    TRY(count_misread(call, snapshot, (tarn_slice){.file = file}, slices.items[0], &outcome.counts.updated));
    tarn_file_write write = {.snapshot = snapshot,
                             .rows_sql = tarn_moved_rows_sql(call->arena, snapshot, slices),
                             .kind = TARN_WRITE_MOVED_ROWS};
    TRY(tarn_write_run(&write, table, call->engine, &outcome.arena, &outcome.added));
    PUSH(&outcome.arena, &outcome.removed, file);
    outcome.counts.copied = tarn_files_row_count(outcome.added) - outcome.counts.updated;
    tarn_table_apply(table, &outcome);
    return NULL;
}

static tarn_error *repair_file(tarn_procedure_call *call, tarn_table *table, const tarn_file *file) {
    TRY(tarn_interrupt_check());
    SCOPED(tarn_arena) scratch = {0};
    const tarn_snapshot *snapshot = table->change.base;
    tarn_store *store = snapshot->ref.store;
    tarn_parquet_footer footer;
    TRY(tarn_parquet_read_footer(store, &scratch, file->url, file->size_bytes, &footer));
    if (!footer.can_splice || !tarn_parquet_find_overflow(&footer)) return NULL;
    if (table->entry.guards_outside_files) TRY(tarn_check_inside(table->change.base, call->engine, file));

    tarn_file copy = *file;
    copy.url = tarn_url_join(&scratch, snapshot->rules.data_folder,
                             tarn_text_format(&scratch, "part-%s.parquet", tarn_random_uuid(&scratch)));
    copy.deleted_count = 0; // its slice leaves out the original's
    TRY(tarn_parquet_copy_widened(store, &footer, copy.url, &copy.size_bytes));
    tarn_error *err = move_rows(call, table, file, &copy);
    tarn_warn_error(store->ops->remove(store, PARAMETERS(copy.url)));
    return err;
}

/* The commit counts as a change of data: whoever follows the table's changes has seen the wrong values. */
static tarn_error *attempt_repair(tarn_procedure_call *call, tarn_table *table, void *file_count) {
    tarn_slices slices = {0};
    TRY(tarn_table_slices(table, call->engine, call->arena, NULL, &slices));
    EACH(slice, slices) TRY_CTX(repair_file(call, table, slice->file), "repairing file \"%s\"", slice->file->url);
    *(size_t *)file_count = table->change.removed.count;
    tarn_table_note_operation(table, "REPAIR");
    return NULL;
}

static tarn_error *repair(tarn_procedure_call *call) {
    size_t file_count = 0;
    int64_t version;
    TRY(tarn_procedure_commit(call, attempt_repair, &file_count, &version));
    ADD_ROW(call, tarn_value_integer(version), tarn_value_integer(file_count));
    return NULL;
}

const tarn_procedure tarn_repair_procedure = {
    .name = "tarn_repair",
    .summary = "Rewrites the files whose integers are too wide for their own schema",
    .parameters = NO_SLOTS,
    .columns = SLOTS({"version", TARN_INT64}, {"files_repaired", TARN_INT64}),
    .writes = true,
    .run = repair,
};
