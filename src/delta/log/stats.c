#include "delta/log/stats.h"

#include "base/map.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

// How many characters of a string Spark keeps in a bound.
enum { PREFIX_LENGTH = 32 };
// A double is good for 15 digits.
static const int64_t DOUBLE_EXACT_BELOW = 1000000000000000;

int64_t tarn_delta_stats_row_count(tarn_str stats) {
    int64_t count = tarn_json_raw_i64(tarn_json_raw_member(stats, "numRecords"), TARN_UNKNOWN);
    return count < 0 ? TARN_UNKNOWN : count;
}

static tarn_str descend(tarn_str group, const tarn_field *field) {
    return tarn_json_raw_member(field->parent ? descend(group, field->parent) : group, field->stored_name);
}

static tarn_value parse_or_null(tarn_arena *arena, const tarn_type *type, tarn_str text) {
    tarn_value value;
    tarn_error *err = tarn_value_parse(arena, type, text, &value);
    if (!err) return value.form == TARN_REAL && isnan(value.real) ? (tarn_value){0} : value;
    tarn_error_free(err);
    return (tarn_value){0};
}

static bool was_float(const tarn_field *field) {
    const json_t *first = json_array_get(tarn_delta_field_get(field, DELTA_TYPE_CHANGES), 0);
    return tarn_text_equal(json_string_value(json_object_get(first, "fromType")), "float");
}

tarn_value tarn_delta_stats_bound(tarn_arena *arena, const tarn_field *field, tarn_str raw, bool upper) {
    tarn_kind kind = field->type.kind;
    int64_t whole;
    if ((kind == TARN_INT64 || kind == TARN_INT32) && tarn_str_to_i64(raw, &whole))
        return tarn_value_integer(whole); // the usual key
    bool has_bounds = kind != TARN_VOID && kind <= TARN_STRING;
    tarn_str text = kind == TARN_STRING ? tarn_json_raw_string(arena, raw) : tarn_json_raw_scalar(arena, raw);
    if (!has_bounds || !text.data) return (tarn_value){0};
    tarn_value bound = parse_or_null(arena, &field->type, text);
    if (kind == TARN_DOUBLE && bound.form == TARN_REAL && was_float(field)) {
        // In a file from before the widening, "0.1" stands for the float nearest to it.
        double as_float = (float)bound.real;
        bound.real = upper ? fmax(bound.real, as_float) : fmin(bound.real, as_float);
    }
    return bound;
}

// Allows for the ways in which writers lose the end of a bound.
static tarn_value widen(tarn_arena *arena, const tarn_type *type, tarn_value bound, bool upper) {
    if (bound.form == TARN_NULL) return bound;
    switch (type->kind) {
    case TARN_TIMESTAMP:
    case TARN_TIMESTAMPTZ: // "truncated down to milliseconds"
        if (upper && bound.integer % 1000 == 0) bound.integer += 999;
        return bound;
    case TARN_STRING: // "cut off at a fixed prefix length"
        return upper ? tarn_value_shorten(arena, type, bound, PREFIX_LENGTH - 1, true) : bound;
    case TARN_DECIMAL: { // some go through a double
        __int128 slack = (bound.integer < 0 ? -bound.integer : bound.integer) / DOUBLE_EXACT_BELOW;
        bound.integer += upper ? slack : -slack;
        return bound;
    }
    default: return bound;
    }
}

// Whether a bound, as it is logged, may differ from the column's true minimum or maximum.
static bool may_be_loose(const tarn_field *field, tarn_value bound, bool upper) {
    if (bound.form == TARN_NULL) return false;
    switch (field->type.kind) {
    case TARN_TIMESTAMP:
    case TARN_TIMESTAMPTZ: return bound.integer % 1000 == 0;
    case TARN_DECIMAL: return bound.integer >= DOUBLE_EXACT_BELOW || bound.integer <= -DOUBLE_EXACT_BELOW;
    case TARN_FLOAT:
    case TARN_DOUBLE: return upper || was_float(field); // some writers' maximum passes over NaN
    default: return false;
    }
}

void tarn_delta_stats_read(const tarn_file *file, const tarn_field *field, tarn_arena *arena, tarn_stats *out) {
    const tarn_delta_action *action = file->origin;
    if (tarn_field_repeats(field) || tarn_type_is_nested(&field->type)) return;
    bool is_tight = !action->vector;
    int64_t null_count = TARN_UNKNOWN;
    for (tarn_json_members group = tarn_json_members_of(action->stats); tarn_json_members_next(&group);) {
        bool upper = tarn_json_members_at(&group, "maxValues");
        if (upper || tarn_json_members_at(&group, "minValues")) {
            tarn_value bound = tarn_delta_stats_bound(arena, field, descend(group.raw, field), upper);
            *(upper ? &out->max : &out->min) = widen(arena, &field->type, bound, upper);
            *(upper ? &out->max_is_loose : &out->min_is_loose) = may_be_loose(field, bound, upper);
        } else if (tarn_json_members_at(&group, "nullCount")) {
            null_count = tarn_json_raw_i64(descend(group.raw, field), TARN_UNKNOWN);
        } else if (tarn_json_members_at(&group, "tightBounds")) {
            is_tight &= !tarn_str_equal(group.raw, STR("false"));
        }
    }
    if (!is_tight) out->min_is_loose = out->max_is_loose = true;
    out->value_count = file->row_count;
    // Once rows are deleted, a count of NULLs tells only "none" or "all".
    if (null_count >= 0 && (is_tight || null_count == 0 || null_count == file->row_count)) out->null_count = null_count;
}

// "2024-01-31T08:15:00.250Z", from "2024-01-31 08:15:00.250000".
static const char *iso_timestamp(tarn_arena *arena, const tarn_type *type, tarn_value value) {
    tarn_str text = tarn_value_format(arena, type, value);
    if (value.integer % 1000 == 0) text.size -= 3;
    char *iso = tarn_text_format(arena, "%.*s%s", STR_ARG(text), type->kind == TARN_TIMESTAMPTZ ? "Z" : "");
    iso[strcspn(iso, " ")] = 'T';
    return iso;
}

// Readers disagree on how to spell a year outside 1 to 9999.
static bool has_plain_year(const tarn_type *type, tarn_value value) {
    __int128 per_day = type->kind == TARN_DATE ? 1 : INT64_C(86400000000);
    return value.integer >= -719162 * per_day && value.integer < 2932897 * per_day;
}

bool tarn_delta_value_json(tarn_buf *out, const tarn_type *type, tarn_value value) {
    if (value.form == TARN_NULL || type->kind > TARN_STRING || (value.form == TARN_REAL && !isfinite(value.real)))
        return false;
    if (type->kind == TARN_STRING) {
        tarn_json_quote(out, value.bytes);
        return true;
    }
    SCOPED(tarn_arena) scratch = {0};
    if (type->kind < TARN_DATE)
        tarn_buf_add(out, tarn_value_format(&scratch, type, value));
    else if (!has_plain_year(type, value))
        return false;
    else if (type->kind == TARN_DATE)
        tarn_json_quote(out, tarn_value_format(&scratch, type, value));
    else
        tarn_json_quote(out, tarn_str_of(iso_timestamp(&scratch, type, value)));
    return true;
}

typedef enum { MINIMA, MAXIMA, NULL_COUNTS } stats_group;

typedef struct {
    tarn_buf out;
    tarn_arena *scratch;
    tarn_map chosen; // by the field's address
    const tarn_file *file;
} stats_writer;

static tarn_str address_key(tarn_arena *arena, const tarn_field *field) {
    return (tarn_str){tarn_arena_copy(arena, (const void *)&field, sizeof(field)), sizeof(field)};
}

static bool add_entry(stats_writer *writer, const tarn_field *field, stats_group group) {
    tarn_stats stats = tarn_file_stats(writer->file, field, writer->scratch);
    if (group == NULL_COUNTS) {
        if (stats.null_count != TARN_UNKNOWN) tarn_buf_format(&writer->out, "%" PRId64, stats.null_count);
        return stats.null_count != TARN_UNKNOWN;
    }
    tarn_value bound = group == MAXIMA ? stats.max : stats.min;
    // Spark orders NaN above all numbers, and JSON has no spelling for it.
    if (group == MAXIMA && bound.form == TARN_REAL && stats.nan_count != 0) return false;
    if (field->type.kind == TARN_STRING && bound.form != TARN_NULL)
        bound = tarn_value_shorten(writer->scratch, &field->type, bound, PREFIX_LENGTH, group == MAXIMA);
    return tarn_delta_value_json(&writer->out, &field->type, bound);
}

static void put_group(stats_writer *writer, const char *key, tarn_fields fields, stats_group group) {
    size_t opened_at = tarn_json_raw_open(&writer->out, key);
    EACH(field, fields) {
        if (field->type.kind == TARN_STRUCT) put_group(writer, field->stored_name, field->type.children, group);
        if (!tarn_map_get(&writer->chosen, address_key(writer->scratch, field))) continue;
        size_t before = writer->out.size;
        tarn_json_raw_key(&writer->out, field->stored_name);
        if (!add_entry(writer, field, group)) writer->out.size = before;
    }
    tarn_json_raw_close(&writer->out, opened_at);
}

tarn_str tarn_delta_stats_write(tarn_arena *arena, const tarn_delta_layout *layout, tarn_sort_order clustering,
                                const tarn_file *file) {
    SCOPED(tarn_arena) scratch = {0};
    stats_writer writer = {
        .out = {.arena = &scratch}, .scratch = &scratch, .chosen = {.arena = &scratch}, .file = file};
    EACH(field, layout->indexed) tarn_map_put(&writer.chosen, address_key(&scratch, *field), *field);
    EACH(key, clustering) tarn_map_put(&writer.chosen, address_key(&scratch, key->source), key->source);
    tarn_buf_char(&writer.out, '{');
    if (file->row_count != TARN_UNKNOWN) tarn_json_raw_put_i64(&writer.out, "numRecords", file->row_count);
    put_group(&writer, "minValues", layout->schema.fields, MINIMA);
    put_group(&writer, "maxValues", layout->schema.fields, MAXIMA);
    put_group(&writer, "nullCount", layout->schema.fields, NULL_COUNTS);
    if (tarn_delta_supports(layout, DELTA_DELETION_VECTORS)) tarn_json_raw_put(&writer.out, "tightBounds", STR("true"));
    tarn_buf_char(&writer.out, '}');
    return tarn_str_copy(arena, tarn_buf_bytes(&writer.out));
}

tarn_str tarn_delta_stats_amend(tarn_arena *arena, tarn_str stats, int64_t row_count, bool loosened) {
    tarn_buf out = {.arena = arena};
    tarn_buf_char(&out, '{');
    tarn_json_raw_put_i64(&out, "numRecords", row_count);
    for (tarn_json_members group = tarn_json_members_of(stats); tarn_json_members_next(&group);)
        if (!tarn_json_members_at(&group, "numRecords") && !(loosened && tarn_json_members_at(&group, "tightBounds")))
            tarn_json_raw_put_member(&out, &group);
    if (loosened) tarn_json_raw_put(&out, "tightBounds", STR("false"));
    tarn_buf_char(&out, '}');
    return tarn_buf_bytes(&out);
}

// Some writers spell the key as the statement did, not as the schema does.
static tarn_str find_partition_value(tarn_arena *arena, tarn_str values, const char *name) {
    tarn_str exact = tarn_json_raw_member(values, name);
    for (tarn_json_members value = tarn_json_members_of(values); !exact.data && tarn_json_members_next(&value);)
        if (strcasecmp(tarn_json_raw_text(arena, value.key) ?: "", name) == 0) return value.raw;
    return exact;
}

tarn_error *tarn_delta_partition_parse(tarn_arena *arena, const tarn_partitioning *partitioning,
                                       const tarn_delta_action *action, const tarn_value **out) {
    tarn_value *values = partitioning->fields.count ? NEW_ARRAY(arena, tarn_value, partitioning->fields.count) : NULL;
    *out = values;
    for (size_t i = 0; i < partitioning->fields.count; i++) {
        const tarn_field *field = partitioning->fields.items[i].source;
        tarn_str text =
            tarn_json_raw_scalar(arena, find_partition_value(arena, action->partition_values, field->stored_name));
        if (text.size == 0) continue; // "An empty string for any type translates to a null"
        tarn_error *err = tarn_value_parse(arena, &field->type, text, &values[i]);
        if (!err) continue;
        err->code = TARN_DAMAGED;
        return tarn_error_context(err, "reading the value of partition column \"%s\" for file \"%s\"", field->name,
                                  action->path);
    }
    return NULL;
}

static tarn_str partition_text(tarn_arena *arena, const tarn_type *type, tarn_value value) {
    if (value.form == TARN_BYTES) return value.bytes;
    if (value.form == TARN_REAL && isinf(value.real)) return value.real > 0 ? STR("Infinity") : STR("-Infinity");
    if (type->kind == TARN_TIMESTAMPTZ) return tarn_str_of(iso_timestamp(arena, type, value));
    return tarn_value_format(arena, type, value);
}

static bool is_utf8(tarn_str bytes) {
    json_auto_t *string = json_stringn(bytes.data, bytes.size);
    return string != NULL;
}

const tarn_value *tarn_delta_partition_widen(tarn_arena *arena, const tarn_partitioning *partitioning,
                                             const tarn_file *file) {
    assert(file->partitioning->fields.count == partitioning->fields.count); // only replacing a table changes them
    tarn_value *values = NEW_ARRAY(arena, tarn_value, partitioning->fields.count);
    for (size_t i = 0; i < partitioning->fields.count; i++)
        values[i] = tarn_value_widen(file->partition[i], &file->partitioning->fields.items[i].source->type,
                                     &partitioning->fields.items[i].source->type);
    return values;
}

tarn_error *tarn_delta_partition_write(tarn_arena *arena, const tarn_partitioning *partitioning, const tarn_file *file,
                                       tarn_str *out) {
    const tarn_value *values = tarn_delta_partition_widen(arena, partitioning, file);
    tarn_buf json = {.arena = arena};
    tarn_buf_char(&json, '{');
    for (size_t i = 0; i < partitioning->fields.count; i++) {
        const tarn_field *field = partitioning->fields.items[i].source;
        tarn_value value = values[i];
        tarn_str text = value.form == TARN_NULL ? STR("") : partition_text(arena, &field->type, value);
        bool is_time = field->type.kind >= TARN_DATE && field->type.kind < TARN_STRING;
        if (text.size && (is_time ? !has_plain_year(&field->type, value) : !is_utf8(text)))
            return tarn_fail(TARN_INVALID, "cannot write partition column \"%s\": Delta's log has no spelling for %s",
                             field->name, is_time ? "a time outside the years 1 to 9999" : "bytes that are not UTF-8");
        tarn_json_raw_key(&json, field->stored_name);
        if (text.size)
            tarn_json_quote(&json, text);
        else
            tarn_buf_text(&json, "null");
    }
    tarn_buf_char(&json, '}');
    *out = tarn_buf_bytes(&json);
    return NULL;
}
