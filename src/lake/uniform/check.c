/* Whether Iceberg's readers can read the files that a Delta table already has (Delta protocol, "Writer Requirements
 * for IcebergCompatV2"). They find columns by the ids in a file, or by the name mapping if a file lacks some. */
#include "lake/uniform.h"

#include "lake/scan.h"
#include "parquet/footer.h"
#include "store/parallel.h"

#include <string.h>

enum { FOOTERS_AT_ONCE = 16 };

typedef struct {
    const tarn_snapshot *table;
    tarn_slices slices;
} file_check;

/* Whether the path of a Parquet column leads through `fields`. Lists and maps put a repeated group in between. */
static bool schema_has(const tarn_fields *fields, const char *const *path, size_t depth) {
    EACH(field, *fields) {
        if (!tarn_text_equal(field->stored_name, *path)) continue;
        size_t steps = field->type.kind == TARN_STRUCT ? 1 : 2;
        if (!tarn_type_is_nested(&field->type)) return depth == 1;
        return depth > steps && schema_has(&field->type.children, path + steps, depth - steps);
    }
    return false;
}

static bool is_in_name_mapping(const tarn_snapshot *table, const tarn_parquet_column *column) {
    const tarn_write_rules *rules = &table->rules;
    const char *name = column->path.items[0];
    if (rules->row_id &&
        (tarn_text_equal(name, rules->row_id->stored_name) || tarn_text_equal(name, rules->row_version->stored_name)))
        return true;
    return schema_has(&table->schema.fields, column->path.items, column->path.count);
}

static bool has_id(const tarn_parquet_column *column) {
    return !tarn_text_starts(column->ids, "/-1");
}

/* Only the repeated group of a list or a map goes without an id, and it is followed by a field that has one. */
static bool lacks_nested_id(const tarn_parquet_column *column) {
    return has_id(column) && (strstr(column->ids, "/-1/-1") || tarn_text_ends(column->ids, "/-1"));
}

/* NULL if the columns can be read. */
static const char *find_obstacle(const tarn_snapshot *table, tarn_parquet_columns columns) {
    bool needs_names = false;
    EACH(column, columns) {
        if (column->type == PARQUET_INT96) return "stores timestamps as INT96";
        if (lacks_nested_id(column)) return "has no field ids inside a list or a map";
        needs_names |= !has_id(column);
    }
    EACH(column, columns)
        if (needs_names && !is_in_name_mapping(table, column))
            return "lacks field ids, and has a column that the table does not";
    return NULL;
}

static tarn_error *check_file(void *context, size_t index) {
    const file_check *check = context;
    const tarn_slice *slice = &check->slices.items[index];
    const tarn_file *file = slice->file;
    SCOPED(tarn_arena) scratch = {0};
    tarn_parquet_footer footer;
    TRY_CTX(tarn_parquet_read_footer(check->table->ref.store, &scratch, file->url, file->size_bytes, &footer),
            "reading file \"%s\"", file->url);
    const char *obstacle = find_obstacle(check->table, footer.columns);
    if (file->deleted_count || tarn_positions_count(slice->except)) obstacle = "has a deletion vector";
    if (!obstacle) return NULL;
    tarn_error *err = tarn_fail(TARN_INVALID, "cannot make table \"%s\" compatible with Iceberg: file \"%s\" %s",
                                check->table->ref.name, file->url, obstacle);
    return tarn_error_hint(err, "Rewrite the rows as you set the property, with CREATE OR REPLACE TABLE ... WITH (...) "
                                "AS FROM the table. That keeps its history.");
}

static bool is_compatible(const tarn_snapshot *table) {
    bool enabled = false;
    tarn_error_free(tarn_properties_bool(&table->properties, "delta.enableIcebergCompatV2", &enabled));
    return enabled && !table->metadata_url;
}

tarn_error *tarn_uniform_check_files(tarn_table *table, tarn_engine *engine, const tarn_snapshot *before,
                                     const tarn_snapshot *after) {
    bool begins = (tarn_uniform_is_enabled(after) && !tarn_uniform_is_enabled(before)) ||
                  (is_compatible(after) && !is_compatible(before));
    if (!begins) return NULL;
    SCOPED(tarn_arena) arena = {0};
    file_check check = {.table = after};
    TRY(tarn_table_slices(table, engine, &arena, NULL, &check.slices));
    return tarn_in_parallel(check.slices.count, FOOTERS_AT_ONCE, check_file, &check);
}
