#include "lake/scan/difference.h"

#include "base/log.h"
#include "base/map.h"
#include "engine/sql.h"

#include <string.h>

/* Beyond this, rows are not compared to be counted: a restore should take about as long for any table. */
enum { MOST_COMPARED_BYTES = 256 << 20 };

tarn_error *tarn_count_rows(tarn_snapshot *table, tarn_engine *engine, tarn_slices slices, int64_t *out) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_slices uncounted = {0};
    int64_t rows = 0, scanned_rows = 0;
    EACH(slice, slices) {
        if (tarn_slice_row_count(slice) == TARN_UNKNOWN)
            PUSH(&scratch, &uncounted, *slice);
        else
            rows += tarn_slice_row_count(slice);
    }
    if (uncounted.count) {
        const char *from = tarn_scan_slices_sql(&scratch, table, &table->schema, uncounted);
        TRY(tarn_engine_i64(engine, tarn_text_format(&scratch, "SELECT count(*) FROM %s", from), &scanned_rows));
    }
    *out = rows + scanned_rows;
    return NULL;
}

tarn_error *tarn_rows_only_in(tarn_snapshot *table, tarn_engine *engine, tarn_arena *arena, tarn_files files,
                              tarn_files others, tarn_slices *out) {
    tarn_map by_url = {.arena = arena};
    EACH(other, others) tarn_map_put(&by_url, tarn_str_of((*other)->url), *other);
    EACH(file, files) {
        const tarn_file *other = tarn_map_get(&by_url, tarn_str_of((*file)->url));
        if (other && other->deleted_count == 0) continue;
        tarn_positions *only = NULL;
        if (other) {
            const tarn_positions *here, *there;
            TRY(tarn_deleted_rows(table, engine, arena, *file, &here));
            TRY(tarn_deleted_rows(table, engine, arena, other, &there));
            only = tarn_positions_new(arena);
            tarn_positions_add_all(only, there);
            tarn_positions_remove_all(only, here);
        }
        if (!other || tarn_positions_count(only)) PUSH(arena, out, (tarn_slice){.file = *file, .only = only});
    }
    return NULL;
}

static bool equals_loosely(const tarn_type *type) {
    EACH(child, type->children)
        if (equals_loosely(&child->type)) return true;
    return type->kind == TARN_FLOAT || type->kind == TARN_DOUBLE || type->kind == TARN_STRING ||
           type->kind == TARN_VARIANT;
}

const char *tarn_tiebreak_sql(tarn_arena *arena, const tarn_schema *schema) {
    tarn_strings parts = {0};
    EACH(field, schema->fields) {
        if (!equals_loosely(&field->type)) continue;
        bool is_number = field->type.kind == TARN_FLOAT || field->type.kind == TARN_DOUBLE;
        PUSH(arena, &parts,
             tarn_text_format(arena, is_number ? "signbit(%s)" : "hash(%s::VARCHAR)", tarn_field_sql(arena, field)));
    }
    return parts.count ? tarn_text_format(arena, "row(%s)", tarn_text_join(arena, parts, ", ")) : "0";
}

static int64_t size_of(tarn_slices slices) {
    int64_t size_bytes = 0;
    EACH(slice, slices) size_bytes += slice->file->size_bytes;
    return size_bytes;
}

/* Whether rows of `from` read the same under the columns of `to`, as far as it has them. */
static bool has_columns_of(tarn_arena *arena, const tarn_snapshot *from, const tarn_snapshot *to) {
    EACH(field, to->schema.fields) {
        bool found = false;
        EACH(old, from->schema.fields)
            found |= tarn_field_same(old, field) &&
                     !strcmp(tarn_type_sql(arena, &old->type), tarn_type_sql(arena, &field->type));
        if (!found) return false;
    }
    return true;
}

static tarn_error *count_common(tarn_snapshot *table, tarn_engine *engine, tarn_slices a, tarn_slices b, int64_t *out) {
    SCOPED(tarn_arena) scratch = {0};
    const char *sql = tarn_text_format(
        &scratch, "SELECT count(*) FROM (SELECT *, %1$s FROM %2$s INTERSECT ALL SELECT *, %1$s FROM %3$s)",
        tarn_tiebreak_sql(&scratch, &table->schema), tarn_scan_slices_sql(&scratch, table, &table->schema, a),
        tarn_scan_slices_sql(&scratch, table, &table->schema, b));
    return tarn_engine_i64(engine, sql, out);
}

static tarn_error *count_difference(tarn_snapshot *from, tarn_snapshot *to, tarn_engine *engine, tarn_row_counts *out) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_files before = {0}, after = {0};
    tarn_slices went = {0}, came = {0};
    *out = (tarn_row_counts){0};
    TRY(from->format->list_files(from, engine, &scratch, NULL, &before));
    if (to) TRY(to->format->list_files(to, engine, &scratch, NULL, &after));
    TRY(tarn_rows_only_in(from, engine, &scratch, before, after, &went));
    TRY(tarn_count_rows(from, engine, went, &out->deleted));
    if (!to) return NULL;
    TRY(tarn_rows_only_in(to, engine, &scratch, after, before, &came));
    TRY(tarn_count_rows(to, engine, came, &out->inserted));

    // A file that was rewritten has rows on both sides that didn't change.
    if (!out->inserted || !out->deleted || size_of(went) + size_of(came) > MOST_COMPARED_BYTES ||
        !has_columns_of(&scratch, from, to))
        return NULL;
    TRY(count_common(to, engine, went, came, &out->copied));
    out->inserted -= out->copied;
    out->deleted -= out->copied;
    return NULL;
}

tarn_error *tarn_count_difference(tarn_snapshot *from, tarn_snapshot *to, tarn_engine *engine, tarn_row_counts *out) {
    tarn_error *err = count_difference(from, to, engine, out);
    if (!err || err->code == TARN_INTERRUPTED) return err;
    tarn_debug("not counting the rows of table \"%s\": %s", from->ref.name, err->message);
    tarn_error_free(err);
    *out = (tarn_row_counts){TARN_UNKNOWN, 0, TARN_UNKNOWN, TARN_UNKNOWN};
    return NULL;
}
