#include "lake/write/rewritable.h"

#include "base/url.h"
#include "lake/write/outside_files.h"
#include "parquet/overflow.h"
#include "store/parallel.h"

enum { FOOTERS_AT_ONCE = 16 };

typedef struct {
    const tarn_snapshot *table;
    tarn_slices slices;
} footer_check;

static tarn_error *check_integers(void *context, size_t index) {
    const footer_check *check = context;
    const tarn_slice *slice = &check->slices.items[index];
    const tarn_file *file = slice->file;
    if (tarn_slice_row_count(slice) == 0) return NULL;
    SCOPED(tarn_arena) scratch = {0};
    tarn_parquet_footer footer;
    tarn_error *err = tarn_parquet_read_footer(check->table->ref.store, &scratch, file->url, file->size_bytes, &footer);
    // No splice wrote such a footer. DuckDB may yet read the file, or else says what is wrong with it.
    if (tarn_error_catch(&err, TARN_DAMAGED) || tarn_error_catch(&err, TARN_UNSUPPORTED)) return NULL;
    if (err) return tarn_error_context(err, "reading file \"%s\"", file->url);
    if (!footer.can_splice || !tarn_parquet_find_overflow(&footer)) return NULL;
    err = tarn_fail(TARN_INVALID, "cannot change table \"%s\": file \"%s\" holds integers too wide for its own schema",
                    check->table->ref.name, file->url);
    return tarn_error_hint(err, "Call tarn_repair on the table first.");
}

tarn_error *tarn_check_rewritable(const tarn_table *table, tarn_snapshot *snapshot, tarn_engine *engine,
                                  tarn_slices slices) {
    if (table->entry.guards_outside_files)
        EACH(slice, slices) TRY(tarn_check_inside(snapshot, engine, slice->file));
    size_t width = tarn_url_is_local(snapshot->ref.location) ? 1 : FOOTERS_AT_ONCE;
    return tarn_in_parallel(slices.count, width, check_integers, &(footer_check){snapshot, slices});
}
