/* {"path": URL, "size": N, "rows": N, "columns": {COLUMN: {"values": N, "nulls": N, "min": TEXT, "max": TEXT}}} */
#include "server/internal/copy_files.h"

#include <string.h>

/* NULL, for unknown, if JSON can't hold it. A scan's filter compares no floats, so their bounds are left out too. */
static json_t *bound_json(tarn_arena *arena, const tarn_type *type, tarn_value bound, bool upper) {
    enum { LONGEST_TEXT = 64 };
    if (type->kind == TARN_STRING && bound.form == TARN_BYTES)
        bound = tarn_value_shorten(arena, type, bound, LONGEST_TEXT, upper);
    if (bound.form != TARN_INTEGER && (bound.form != TARN_BYTES || type->kind != TARN_STRING)) return NULL;
    tarn_str text = tarn_value_format(arena, type, bound);
    return memchr(text.data ?: "", '\0', text.size) ? NULL : json_stringn(text.data, text.size);
}

json_t *tarn_copy_file_json(tarn_arena *arena, const tarn_file *file) {
    json_t *columns = json_object();
    EACH(column, file->written_stats) {
        const tarn_type *type = &column->field->type;
        const tarn_stats *stats = &column->stats;
        json_object_set_new(columns, tarn_field_sql(arena, column->field),
                            json_pack("{s:I, s:I, s:o*, s:o*}", "values", (json_int_t)stats->value_count, "nulls",
                                      (json_int_t)stats->null_count, "min", bound_json(arena, type, stats->min, false),
                                      "max", bound_json(arena, type, stats->max, true)));
    }
    return json_pack("{s:s, s:I, s:I, s:o}", "path", file->url, "size", (json_int_t)file->size_bytes, "rows",
                     (json_int_t)file->row_count, "columns", columns);
}

static tarn_value bound_from_json(tarn_arena *arena, const tarn_type *type, const json_t *json) {
    tarn_value bound = {0};
    if (!json_is_string(json)) return bound;
    tarn_error *err = tarn_value_parse(arena, type, tarn_str_of(json_string_value(json)), &bound);
    if (err) bound = (tarn_value){0};
    tarn_error_free(err);
    return bound;
}

static void read_stats(const tarn_file *file, const tarn_field *field, tarn_arena *arena, tarn_stats *out) {
    const json_t *column = json_object_get(json_object_get(file->origin, "columns"), tarn_field_sql(arena, field));
    if (!column) return;
    out->value_count = json_integer_value(json_object_get(column, "values"));
    out->null_count = json_integer_value(json_object_get(column, "nulls"));
    out->min = bound_from_json(arena, &field->type, json_object_get(column, "min"));
    out->max = bound_from_json(arena, &field->type, json_object_get(column, "max"));
}

const tarn_file *tarn_copy_file_from_json(tarn_arena *arena, const json_t *json) {
    static const tarn_partitioning unpartitioned = {0};
    tarn_file *file = NEW(arena, tarn_file);
    *file = (tarn_file){.url = json_string_value(json_object_get(json, "path")),
                        .size_bytes = json_integer_value(json_object_get(json, "size")),
                        .row_count = json_integer_value(json_object_get(json, "rows")),
                        .partitioning = &unpartitioned,
                        .read_stats = read_stats,
                        .origin = json};
    return file;
}
