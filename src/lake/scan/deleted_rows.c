/* Every kind of delete, as positions. Equality deletes become positions too, so that scans, counts, edits and
 * conflicts know only one kind. */
#include "lake/scan.h"

/* The file's rows as they are stored, with none deleted. */
static tarn_slice whole_file(tarn_arena *arena, const tarn_file *file) {
    tarn_file *whole = tarn_arena_copy(arena, file, sizeof(*file));
    whole->deleted_count = 0;
    return (tarn_slice){.file = whole};
}

static void add_key_conditions(tarn_buf *sql, const tarn_fields *keys) {
    EACH(key, *keys) {
        if (key->type.kind == TARN_STRUCT) {
            add_key_conditions(sql, &key->type.children);
            continue;
        }
        const char *column = tarn_field_sql(sql->arena, key);
        tarn_buf_format(sql, "%sstored.%s IS NOT DISTINCT FROM deleted.%s", sql->size ? " AND " : "", column, column);
    }
}

static const char *join_condition(tarn_arena *arena, const tarn_schema *keys) {
    tarn_buf sql = {.arena = arena};
    add_key_conditions(&sql, &keys->fields);
    return tarn_buf_finish(&sql);
}

static bool same_keys(const tarn_fields *a, const tarn_fields *b) {
    if (a->count != b->count) return false;
    for (size_t i = 0; i < a->count; i++) {
        if (!tarn_field_same(&a->items[i], &b->items[i])) return false;
        if (!same_keys(&a->items[i].type.children, &b->items[i].type.children)) return false;
    }
    return true;
}

static tarn_error *add_equal_rows(tarn_snapshot *snapshot, tarn_engine *engine, const tarn_file *file,
                                  const tarn_schema *keys, tarn_slices delete_files, tarn_positions *out) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_slice stored = whole_file(&scratch, file);
    const char *sql =
        tarn_text_format(&scratch, "SELECT stored." TARN_POSITION_COLUMN " FROM %s stored SEMI JOIN %s deleted ON %s",
                         tarn_scan_slices_sql(&scratch, snapshot, keys, (tarn_slices){.items = &stored, .count = 1}),
                         tarn_scan_slices_sql(&scratch, snapshot, keys, delete_files), join_condition(&scratch, keys));
    OWNED(tarn_rows) rows = NULL;
    TRY(tarn_engine_query(engine, sql, NO_PARAMETERS, &rows));
    while (tarn_rows_next(rows)) {
        int64_t position = tarn_cell_i64(tarn_rows_cell(rows, 0));
        if (position > UINT32_MAX) return tarn_fail(TARN_UNSUPPORTED, "cannot delete from a file of 2^32 rows or more");
        tarn_positions_add(out, (uint32_t)position);
    }
    return NULL;
}

/* One query for each set of key columns. */
static tarn_error *apply_equalities(tarn_snapshot *snapshot, tarn_engine *engine, const tarn_file *file,
                                    const tarn_deletes *deletes) {
    SCOPED(tarn_arena) scratch = {0};
    const tarn_equality_delete *all = deletes->equalities.items;
    bool *applied = NEW_ARRAY(&scratch, bool, deletes->equalities.count);
    for (size_t first = 0; first < deletes->equalities.count; first++) {
        if (applied[first]) continue;
        tarn_slices group = {0};
        for (size_t i = first; i < deletes->equalities.count; i++) {
            if (!same_keys(&all[first].keys.fields, &all[i].keys.fields)) continue;
            PUSH(&scratch, &group, whole_file(&scratch, all[i].file));
            applied[i] = true;
        }
        TRY(add_equal_rows(snapshot, engine, file, &all[first].keys, group, deletes->positions));
    }
    return NULL;
}

tarn_error *tarn_deleted_rows(tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena, const tarn_file *file,
                              const tarn_positions **out) {
    *out = NULL;
    if (file->deleted_count == 0) return NULL;
    tarn_deletes deletes = {0};
    TRY_CTX(snapshot->format->deletes(snapshot, engine, arena, file, &deletes),
            "finding the deleted rows of file \"%s\"", file->url);
    // A few bytes of a deletion vector can stand for billions of rows.
    if (file->row_count != TARN_UNKNOWN && tarn_positions_count(deletes.positions) > file->row_count)
        return tarn_fail(TARN_DAMAGED, "cannot read file \"%s\": more rows are marked as deleted than it has",
                         file->url);
    if (!deletes.positions) deletes.positions = tarn_positions_new(arena);
    TRY_CTX(apply_equalities(snapshot, engine, file, &deletes), "applying equality deletes to file \"%s\"", file->url);
    *out = deletes.positions;
    return NULL;
}

tarn_error *tarn_slice_skipped(const tarn_slice *slice, tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena,
                               const tarn_positions **out) {
    const tarn_positions *deleted = NULL;
    if (!slice->only) TRY(tarn_deleted_rows(snapshot, engine, arena, slice->file, &deleted));
    *out = deleted ? deleted : slice->except;
    if (!deleted || !slice->except) return NULL;
    tarn_positions *both = tarn_positions_new(arena);
    tarn_positions_add_all(both, deleted);
    tarn_positions_add_all(both, slice->except);
    *out = both;
    return NULL;
}
