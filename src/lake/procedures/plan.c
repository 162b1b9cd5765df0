/* What another engine needs to read a table's Parquet files itself. It is refused wherever a plain Parquet reader could
 * give other rows than Tarn does, and the caller then reads through DuckDB. */
#include "base/interrupt.h"
#include "base/json.h"
#include "base/url.h"
#include "lake/procedures/call.h"
#include "lake/scan.h"
#include "parquet/footer.h"
#include "store/engine_credentials.h"
#include "store/parallel.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FOOTERS_AT_ONCE = 32 };
enum { COLUMNS, FILTER, VERSION, SNAPSHOT, TIMESTAMP, REF };

static const char *const operators[] = {
    [TARN_AND] = "AND",         [TARN_OR] = "OR",
    [TARN_IN] = "IN",           [TARN_NOT_EQUAL] = "<>",
    [TARN_LESS] = "<",          [TARN_LESS_EQUAL] = "<=",
    [TARN_GREATER] = ">",       [TARN_GREATER_EQUAL] = ">=",
    [TARN_IS_NULL] = "IS NULL", [TARN_NOT_NULL] = "IS NOT NULL",
};

static bool read_values(tarn_arena *arena, const json_t *filter, tarn_predicate *predicate) {
    for (size_t i = 2; i < json_array_size(filter); i++) {
        const json_t *text = json_array_get(filter, i);
        if (!json_is_string(text)) return false;
        tarn_value *value = PUSH(arena, &predicate->values, (tarn_value){0});
        tarn_error *err = tarn_value_parse(arena, &predicate->field->type,
                                           (tarn_str){json_string_value(text), json_string_length(text)}, value);
        tarn_error_free(err);
        if (err) return false;
    }
    return predicate->op == TARN_IN || predicate->values.count == (predicate->op < TARN_IS_NULL);
}

/* ["AND" or "OR", FILTER…] or [OPERATOR, COLUMN, TEXT…]. What isn't understood prunes nothing. */
static const tarn_predicate *read_filter(tarn_arena *arena, const tarn_schema *schema, const json_t *filter) {
    tarn_predicate *predicate = NEW(arena, tarn_predicate);
    while (!tarn_text_equal(operators[predicate->op], json_string_value(json_array_get(filter, 0))))
        if (++predicate->op == COUNT(operators)) return NULL;
    if (predicate->op == TARN_AND || predicate->op == TARN_OR) {
        for (size_t i = 1; i < json_array_size(filter); i++)
            PUSH(arena, &predicate->children, read_filter(arena, schema, json_array_get(filter, i)));
        return predicate;
    }
    const char *column = json_string_value(json_array_get(filter, 1));
    predicate->field = column ? tarn_fields_find(&schema->fields, column) : NULL;
    if (!predicate->field || tarn_type_is_nested(&predicate->field->type)) return NULL;
    return read_values(arena, filter, predicate) ? predicate : NULL;
}

static tarn_error *refuse(const char *what, const char *name, const char *why) {
    return tarn_fail(TARN_UNSUPPORTED, "cannot hand %s \"%s\" to another engine: %s", what, name, why);
}

/* `ids` is like "/3/-1/7". */
static int32_t id_at(const tarn_parquet_column *leaf, size_t depth) {
    const char *at = leaf->ids;
    while (depth--) at = strchr(at + 1, '/');
    return (int32_t)strtol(at + 1, NULL, 10);
}

static bool holds(const tarn_parquet_column *leaf, const tarn_field *field, bool by_id) {
    if (by_id) return id_at(leaf, 0) == field->id;
    return strcasecmp(leaf->path.items[0], field->stored_name) == 0;
}

/* A plain reader names a struct's fields as the file does. */
static bool keeps_names(const tarn_type *type) {
    EACH(child, type->children) {
        if (type->kind == TARN_STRUCT && !tarn_text_equal(child->name, child->stored_name)) return false;
        if (!keeps_names(&child->type)) return false;
    }
    return type->kind != TARN_VARIANT;
}

static bool ids_agree_with_names(const tarn_schema *schema, const tarn_parquet_column *leaf) {
    for (size_t depth = 1; depth < leaf->path.count; depth++) {
        int32_t id = id_at(leaf, depth);
        if (id == TARN_NO_ID && depth + 1 < leaf->path.count) continue; // the repeated group of a list or map
        const tarn_field *field = id == TARN_NO_ID ? NULL : tarn_schema_find_id(schema, id);
        if (!field || !field->parent) return false;
        if (field->parent->type.kind == TARN_STRUCT && !tarn_text_equal(field->name, leaf->path.items[depth]))
            return false;
    }
    return true;
}

/* `*out` is NULL if the file lacks the column. */
static tarn_error *find_stored(const tarn_schema *schema, const tarn_field *field, const tarn_parquet_footer *footer,
                               const char **out) {
    *out = NULL;
    EACH(leaf, footer->columns) {
        if (schema->match_by_id && id_at(leaf, 0) == TARN_NO_ID)
            return refuse("column", leaf->path.items[0], "it has no field id");
        if (!holds(leaf, field, schema->match_by_id)) continue;
        if (*out && !tarn_text_equal(*out, leaf->path.items[0])) return refuse("column", *out, "a file has it twice");
        if (leaf->type == PARQUET_INT96) return refuse("column", field->name, "it is stored as INT96");
        if (!keeps_names(&field->type) || (schema->match_by_id && !ids_agree_with_names(schema, leaf)))
            return refuse("column", field->name, "its parts are not stored under their names");
        *out = leaf->path.items[0];
    }
    if (!*out && tarn_type_is_nested(&field->type)) return refuse("column", field->name, "a file lacks it");
    return NULL;
}

typedef struct {
    tarn_snapshot *snapshot;
    LIST(const tarn_field *) fields;
} request;

static tarn_error *deleted_positions(tarn_procedure_call *call, tarn_arena *arena, const request *wanted,
                                     const tarn_slice *slice, tarn_strings *out) {
    const tarn_positions *in_metadata;
    tarn_positions *deleted = tarn_positions_new(arena);
    TRY(tarn_deleted_rows(wanted->snapshot, call->engine, arena, slice->file, &in_metadata));
    tarn_positions_add_all(deleted, in_metadata);
    tarn_positions_add_all(deleted, slice->except);
    const uint32_t *positions = tarn_positions_array(arena, deleted);
    for (int64_t i = 0, count = tarn_positions_count(deleted); i < count; i++)
        PUSH(arena, out, tarn_text_format(arena, "%" PRIu32, positions[i]));
    return NULL;
}

static tarn_error *add_file(tarn_procedure_call *call, const request *wanted, const tarn_slice *slice,
                            const tarn_parquet_footer *footer) {
    SCOPED(tarn_arena) scratch = {0};
    const tarn_file *file = slice->file;
    if (!footer->can_splice) return refuse("file", file->url, "it is encrypted, or in Spark's old calendar");

    json_auto_t *stored_names = json_array();
    tarn_strings constants = {0}, deleted = {0};
    EACH(item, wanted->fields) {
        const tarn_field *field = *item;
        tarn_value constant = field->initial_default;
        const char *stored = NULL;
        if (!tarn_file_constant(file, field, &constant))
            TRY(find_stored(&wanted->snapshot->schema, field, footer, &stored));
        json_array_append_new(stored_names, stored ? json_string(stored) : json_null());
        if (!stored) PUSH(&scratch, &constants, tarn_value_sql(&scratch, &field->type, constant));
    }
    TRY(deleted_positions(call, &scratch, wanted, slice, &deleted));
    const char *engine_path = tarn_store_engine_path(wanted->snapshot->ref.store, &scratch, file->url);
    ADD_ROW(call, tarn_value_text(file->url), tarn_value_integer(footer->row_count),
            tarn_value_text(tarn_json_dump(&scratch, stored_names)),
            tarn_value_text(tarn_text_join(&scratch, constants, ", ")),
            tarn_value_text(deleted.count ? tarn_text_join(&scratch, deleted, ",") : NULL),
            tarn_value_text(engine_path));
    return NULL;
}

typedef struct {
    tarn_store *store;
    const tarn_slice *slices;
    tarn_arena arenas[FOOTERS_AT_ONCE];
    tarn_parquet_footer footers[FOOTERS_AT_ONCE];
} footer_batch;

static void footer_batch_release(footer_batch *batch) {
    for (size_t i = 0; i < COUNT(batch->arenas); i++) tarn_arena_release(&batch->arenas[i]);
}

static tarn_error *read_footer(void *context, size_t i) {
    footer_batch *batch = context;
    const tarn_file *file = batch->slices[i].file;
    return tarn_parquet_read_footer(batch->store, &batch->arenas[i], file->url, file->size_bytes, &batch->footers[i]);
}

static tarn_error *add_files(tarn_procedure_call *call, const request *wanted, tarn_slices slices) {
    const tarn_table_ref *ref = &wanted->snapshot->ref;
    size_t width = tarn_url_is_local(ref->location) ? 1 : FOOTERS_AT_ONCE;
    for (size_t first = 0; first < slices.count; first += width) {
        SCOPED(footer_batch) batch = {ref->store, slices.items + first};
        size_t count = slices.count - first < width ? slices.count - first : width;
        TRY(tarn_interrupt_check());
        TRY(tarn_in_parallel(count, width, read_footer, &batch));
        for (size_t i = 0; i < count; i++) TRY(add_file(call, wanted, &batch.slices[i], &batch.footers[i]));
    }
    return NULL;
}

static tarn_as_of read_as_of(const tarn_procedure_call *call) {
    if (tarn_argument_is_given(call, REF)) return (tarn_as_of){TARN_AT_REF, .ref = tarn_argument_text(call, REF)};
    if (tarn_argument_is_given(call, SNAPSHOT))
        return (tarn_as_of){TARN_AT_SNAPSHOT, tarn_argument_i64(call, SNAPSHOT, 0)};
    if (tarn_argument_is_given(call, TIMESTAMP))
        return (tarn_as_of){TARN_AT_TIME, tarn_argument_i64(call, TIMESTAMP, 0)};
    return tarn_argument_version(call, VERSION);
}

static tarn_error *read_columns(tarn_procedure_call *call, request *wanted) {
    json_auto_t *names = NULL;
    TRY(tarn_json_parse(call->arguments[COLUMNS].bytes, &names));
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i)) ?: "";
        const tarn_field *field = tarn_fields_find(&wanted->snapshot->schema.fields, name);
        if (!field) return tarn_fail(TARN_NOT_FOUND, "column \"%s\" does not exist", name);
        PUSH(call->arena, &wanted->fields, field);
    }
    return NULL;
}

static tarn_error *plan(tarn_procedure_call *call) {
    SCOPED(tarn_arena) scratch = {0};
    request wanted = {0};
    TRY(tarn_procedure_require(call, &tarn_plan_procedure, 1));
    TRY(tarn_procedure_snapshot(call, read_as_of(call), &wanted.snapshot));
    const tarn_table_ref *ref = &wanted.snapshot->ref;
    if (!tarn_store_can_lend(ref->location)) return refuse("table", ref->name, "it is neither local nor in S3");
    TRY(read_columns(call, &wanted));

    json_auto_t *filter = NULL;
    if (tarn_argument_is_given(call, FILTER)) TRY(tarn_json_parse(call->arguments[FILTER].bytes, &filter));
    const tarn_predicate *predicate = read_filter(&scratch, &wanted.snapshot->schema, filter);
    tarn_table *table;
    tarn_slices slices;
    TRY(tarn_procedure_open(call, read_as_of(call), &table));
    TRY(tarn_table_slices(table, call->engine, &scratch, tarn_predicate_copy(&scratch, predicate), &slices));
    return add_files(call, &wanted, slices);
}

/* `columns` is a JSON array of names. `stored` has the name of each in the file, or null where it is one of the
 * `constants`, which are SQL. `deleted` has positions, joined by commas. `engine_path` is how DuckDB reads the file,
 * and leads to its store. */
const tarn_procedure tarn_plan_procedure = {
    .name = "tarn_plan",
    .summary = "The files, constants and deleted rows with which another engine can read a table",
    .parameters = SLOTS({"columns", TARN_STRING}, {"filter", TARN_STRING}, {"version", TARN_INT64},
                        {"snapshot", TARN_INT64}, {"timestamp", TARN_TIMESTAMPTZ}, {"ref", TARN_STRING}),
    .columns = SLOTS({"path", TARN_STRING}, {"rows", TARN_INT64}, {"stored", TARN_STRING}, {"constants", TARN_STRING},
                     {"deleted", TARN_STRING}, {"engine_path", TARN_STRING}),
    .run = plan,
};
