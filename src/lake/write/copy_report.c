/* DuckDB's report of a file that it wrote (COPY's RETURN_STATS), as a tarn_file. */
#include "base/map.h"
#include "engine/sql.h"
#include "lake/write/copy_sql.h"

#include <openssl/crypto.h>
#include <string.h>

enum { REPORT_PATH, REPORT_ROW_COUNT, REPORT_SIZE, REPORT_FOOTER_SIZE, REPORT_STATS, REPORT_PARTITION };

/* The value under `key` in a MAP(VARCHAR, VARCHAR); NULL data if it is absent or NULL. */
static tarn_str text_under(tarn_cell map, const char *key) {
    for (size_t i = 0; i < tarn_cell_count(map); i++) {
        tarn_cell entry = tarn_cell_item(map, i), value = tarn_cell_field(entry, 1);
        if (!tarn_str_equal(tarn_cell_bytes(tarn_cell_field(entry, 0)), tarn_str_of(key))) continue;
        return tarn_cell_is_null(value) ? (tarn_str){0} : tarn_cell_bytes(value);
    }
    return (tarn_str){0};
}

static int64_t count_under(tarn_cell map, const char *key) {
    int64_t count = 0;
    return tarn_str_to_i64(text_under(map, key), &count) ? count : TARN_UNKNOWN;
}

static tarn_error *parse_value(tarn_arena *arena, const tarn_type *type, tarn_str text, tarn_value *out) {
    *out = (tarn_value){0};
    if (!text.data) return NULL;
    text = tarn_str_copy(arena, text);
    if (type->kind == TARN_BOOLEAN) {
        *out = tarn_value_integer(text.data[0] == '1' || text.data[0] == 't');
        return NULL;
    }
    if (type->kind != TARN_BINARY && type->kind != TARN_FIXED) return tarn_value_parse(arena, type, text, out);
    size_t size = text.size / 2;
    unsigned char *bytes = NEW_ARRAY(arena, unsigned char, size + 1);
    if (size && !OPENSSL_hexstr2buf_ex(bytes, size, NULL, text.data, '\0'))
        return tarn_fail(TARN_ENGINE, "cannot read \"%s\" as hexadecimal", text.data);
    *out = tarn_value_bytes((tarn_str){(const char *)bytes, size});
    return NULL;
}

static tarn_error *read_stats(tarn_arena *arena, const tarn_field *field, tarn_cell reported, tarn_stats *out) {
    *out = (tarn_stats){.value_count = count_under(reported, "num_values"),
                        .null_count = count_under(reported, "null_count"),
                        .nan_count = count_under(reported, "nan_count"),
                        .size_bytes = count_under(reported, "column_size_bytes")};
    if (tarn_type_is_nested(&field->type) || field->type.kind == TARN_VARIANT) return NULL;
    TRY(parse_value(arena, &field->type, text_under(reported, "min"), &out->min));
    return parse_value(arena, &field->type, text_under(reported, "max"), &out->max);
}

/* `reported` holds a cell for each column, under its quoted path in the file. */
static tarn_error *add_stats(tarn_arena *arena, const tarn_map *reported, const tarn_fields *fields, const char *prefix,
                             tarn_file *file) {
    EACH(field, *fields) {
        tarn_arena *scratch = reported->arena;
        const char *path = tarn_text_format(scratch, "%s%s", prefix, tarn_sql_identifier(scratch, field->stored_name));
        const tarn_cell *cell = tarn_map_get(reported, tarn_str_of(path));
        if (field->type.kind == TARN_STRUCT) {
            TRY(add_stats(arena, reported, &field->type.children, tarn_text_format(scratch, "%s.", path), file));
        } else if (cell) {
            tarn_column_stats *column = PUSH(arena, &file->written_stats, (tarn_column_stats){.field = field});
            TRY_CTX(read_stats(arena, field, *cell, &column->stats), "reading the statistics of column %s", path);
        }
    }
    return NULL;
}

static tarn_error *read_all_stats(tarn_arena *arena, const tarn_schema *schema, tarn_cell columns, tarn_file *file) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_map reported = {.arena = &scratch};
    for (size_t i = 0; i < tarn_cell_count(columns); i++) {
        tarn_cell entry = tarn_cell_item(columns, i), stats = tarn_cell_field(entry, 1);
        tarn_map_put(&reported, tarn_cell_bytes(tarn_cell_field(entry, 0)),
                     tarn_arena_copy(&scratch, &stats, sizeof(stats)));
    }
    return add_stats(arena, &reported, &schema->fields, "", file);
}

/* Truncation rounds down, so the least values of a decimal can end up with a digit too many. */
static tarn_error *truncated_too_far(tarn_arena *arena, const tarn_partition_field *field, tarn_str value) {
    const char *column = tarn_field_path(arena, field->source);
    tarn_error *err = tarn_fail(TARN_INVALID, "cannot store a row in partition %s = %.*s: that value does not fit %s",
                                tarn_transform_describe(arena, field->transform, column), STR_ARG(value),
                                tarn_type_sql(arena, &field->source->type));
    return tarn_error_hint(err, "Widen column \"%s\" by a digit, with ALTER COLUMN ... TYPE.", column);
}

static tarn_error *read_partition(const tarn_file_write *write, tarn_arena *arena, tarn_cell reported,
                                  tarn_file *file) {
    if (write->neighbour) {
        file->partitioning = write->neighbour->partitioning;
        file->partition = write->neighbour->partition;
        return NULL;
    }
    const tarn_partitioning *partitioning = file->partitioning = &write->snapshot->partitioning;
    tarn_value *values = NEW_ARRAY(arena, tarn_value, partitioning->fields.count);
    file->partition = values;
    for (size_t i = 0; i < partitioning->fields.count; i++) {
        const tarn_partition_field *field = &partitioning->fields.items[i];
        if (field->transform.kind == TARN_OPAQUE) continue;
        tarn_type type = tarn_transform_type(field->transform, &field->source->type);
        tarn_str text = text_under(reported, tarn_partition_column(arena, i));
        tarn_error *err = parse_value(arena, &type, text, &values[i]);
        if (err && field->transform.kind == TARN_TRUNCATE && type.kind == TARN_DECIMAL) {
            tarn_error_free(err);
            return truncated_too_far(arena, field, text);
        }
        TRY_CTX(err, "reading the value of partition \"%s\"", field->name);
    }
    return NULL;
}

tarn_error *tarn_write_read_report(const tarn_file_write *write, tarn_table *table, tarn_arena *arena,
                                   const tarn_cell report[TARN_REPORT_COLUMNS], tarn_files *files) {
    SCOPED(tarn_arena) scratch = {0};
    const char *folder = tarn_write_folder(write, &scratch);
    const char *engine_folder = tarn_store_engine_path(write->snapshot->ref.store, &scratch, folder);
    const char *path = tarn_cell_text(&scratch, report[REPORT_PATH]);
    if (!tarn_text_starts(path, engine_folder))
        return tarn_fail(TARN_ENGINE, "DuckDB wrote file \"%s\" outside folder \"%s\"", path, folder);

    tarn_file *file = NEW(arena, tarn_file);
    *file = (tarn_file){.url = tarn_text_format(arena, "%s%s", folder, path + strlen(engine_folder)),
                        .size_bytes = tarn_cell_i64(report[REPORT_SIZE]),
                        .row_count = tarn_cell_i64(report[REPORT_ROW_COUNT]),
                        .first_row_id = TARN_UNKNOWN,
                        .row_version = TARN_UNKNOWN};
    pthread_mutex_lock(&table->lock);
    PUSH(&table->arena, &table->written, tarn_text_copy(&table->arena, file->url));
    pthread_mutex_unlock(&table->lock);
    if (file->row_count == 0) return NULL;

    TRY(read_partition(write, arena, report[REPORT_PARTITION], file));
    TRY(read_all_stats(arena, &write->snapshot->schema, report[REPORT_STATS], file));
    PUSH(arena, files, file);
    return NULL;
}
