#include "lake/write/outside_files.h"

#include "table/neighbours.h"

/* Rows from the folder that new files go to reach nobody new, wherever the table's properties put that folder. */
static bool is_inside(const tarn_snapshot *table, const char *url) {
    return tarn_folder_contains(table->ref.location, url) || tarn_folder_contains(table->rules.data_folder, url);
}

tarn_error *tarn_find_outside_file(tarn_snapshot *table, tarn_engine *engine, tarn_arena *arena, const tarn_file *file,
                                   const char **out) {
    *out = is_inside(table, file->url) ? NULL : file->url;
    // Only where the count is unknown can there be equality deletes.
    if (*out || file->deleted_count != TARN_UNKNOWN) return NULL;
    SCOPED(tarn_arena) scratch = {0};
    tarn_deletes deletes = {0};
    TRY(table->format->deletes(table, engine, &scratch, file, &deletes));
    EACH(equality, deletes.equalities)
        if (!is_inside(table, equality->file->url)) *out = tarn_text_copy(arena, equality->file->url);
    return NULL;
}

tarn_error *tarn_check_inside(tarn_snapshot *table, tarn_engine *engine, const tarn_file *file) {
    SCOPED(tarn_arena) scratch = {0};
    const char *outside = NULL;
    TRY(tarn_find_outside_file(table, engine, &scratch, file, &outside));
    if (!outside) return NULL;
    tarn_error *err = tarn_fail(
        TARN_DENIED, "cannot change rows of table \"%s\" that depend on \"%s\": it is outside the table's folder",
        table->ref.name, outside);
    return tarn_error_hint(err, TARN_ADOPTION_HINT, table->ref.name);
}
