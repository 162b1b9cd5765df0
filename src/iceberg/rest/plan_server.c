/* Planning a scan for a client. */
#include "iceberg/manifest/values.h"
#include "iceberg/planning.h"
#include "iceberg/rest/filter.h"
#include "iceberg/scan/scan.h"

#include <ctype.h>
#include <inttypes.h>

const char *const tarn_iceberg_content_names[] = {"data", "position-deletes", "equality-deletes"};

tarn_error *tarn_plan_request_parse(tarn_arena *arena, json_t *json, tarn_plan_request *out) {
    static const tarn_json_field fields[] = {
        FIELD(tarn_plan_request, snapshot_id, "snapshot-id", OPTIONAL),
        FIELD(tarn_plan_request, start_snapshot_id, "start-snapshot-id", OPTIONAL),
        FIELD(tarn_plan_request, end_snapshot_id, "end-snapshot-id", OPTIONAL),
        FIELD(tarn_plan_request, is_case_sensitive, "case-sensitive", OPTIONAL),
        FIELD(tarn_plan_request, uses_snapshot_schema, "use-snapshot-schema", OPTIONAL),
        FIELD(tarn_plan_request, filter, "filter", OPTIONAL),
        FIELD(tarn_plan_request, stats_fields, "stats-fields", OPTIONAL),
        {0},
    };
    *out = (tarn_plan_request){TARN_UNKNOWN, TARN_UNKNOWN, TARN_UNKNOWN, .is_case_sensitive = true};
    if (json) TRY(tarn_json_bind(arena, json, fields, out));
    bool has_start = out->start_snapshot_id != TARN_UNKNOWN, has_end = out->end_snapshot_id != TARN_UNKNOWN;
    if (has_start == has_end && (!has_end || out->snapshot_id == TARN_UNKNOWN)) return NULL;
    return tarn_fail(TARN_INVALID, "a scan takes either \"snapshot-id\", or both \"start-snapshot-id\" and "
                                   "\"end-snapshot-id\"");
}

tarn_error *tarn_plan_request_filter(tarn_arena *arena, const tarn_plan_request *request, const tarn_schema *schema,
                                     const tarn_predicate **out) {
    return tarn_iceberg_filter_parse(arena, schema, request->is_case_sensitive, request->filter, out);
}

void tarn_iceberg_leave_filter(json_t *tasks, const tarn_plan_request *request) {
    size_t i;
    json_t *task;
    json_array_foreach(json_object_get(tasks, "file-scan-tasks"), i, task)
        json_object_set(task, "residual-filter", request->filter ?: json_true());
}

typedef struct {
    tarn_arena *arena;
    const tarn_iceberg_table *table;
    LIST(const tarn_field *) stats_fields;
    tarn_map delete_indexes; // from a delete file's entry to its size_t place in `deletes`
    json_t *tasks, *deletes;
} plan;

static json_t *number_or_none(int64_t number) {
    return number == TARN_UNKNOWN ? NULL : json_integer(number);
}

static json_t *binary_json(tarn_arena *arena, tarn_str bytes) {
    return tarn_iceberg_value_to_json(arena, &(tarn_type){TARN_BINARY}, tarn_value_bytes(bytes));
}

static json_t *integers_json(tarn_avro_value array) {
    json_t *json = array.type ? json_array() : NULL;
    tarn_avro_items items = {.rest = array};
    int64_t number;
    for (tarn_avro_value item; json && tarn_avro_next(&items, &item) && tarn_avro_integer(item, &number);)
        json_array_append_new(json, json_integer(number));
    return json;
}

/* A CountMap or a ValueMap. Bounds stay in their binary form, as the reference implementation has them. */
static json_t *stats_json(const plan *self, tarn_avro_value map) {
    json_auto_t *keys = json_array(), *values = json_array();
    EACH(field, self->stats_fields) {
        tarn_avro_value value = tarn_avro_lookup(map, (*field)->id);
        int64_t count;
        tarn_str bound;
        json_t *json = tarn_avro_integer(value, &count) ? json_integer(count)
                       : tarn_avro_bytes(value, &bound) ? binary_json(self->arena, bound)
                                                        : NULL;
        if (!json_array_append_new(values, json)) json_array_append_new(keys, json_integer((*field)->id));
    }
    return json_array_size(keys) ? json_pack("{s:O, s:O}", "keys", keys, "values", values) : NULL;
}

static tarn_error *partition_json(const plan *self, const tarn_iceberg_entry *entry, json_t *out) {
    const tarn_iceberg_spec *spec = tarn_iceberg_find_spec(self->table->metadata, entry->spec_id);
    for (size_t i = 0; i < entry->partition.count; i++) {
        const tarn_type *type = &spec->fields.items[i].type;
        tarn_value value = entry->partition.items[i];
        json_t *json = value.form == TARN_NULL   ? json_null()
                       : type->kind == TARN_VOID ? NULL
                                                 : tarn_iceberg_value_to_json(self->arena, type, value);
        if (json_array_append_new(out, json))
            return tarn_fail(TARN_UNSUPPORTED, "cannot plan file \"%s\": JSON can't hold its value of \"%s\"",
                             entry->url, spec->fields.items[i].name);
    }
    return NULL;
}

static void put(json_t *object, const char *key, json_t *value) {
    if (value) json_object_set_new(object, key, value);
}

static tarn_error *file_json(const plan *self, const tarn_iceberg_entry *entry, json_t **out) {
    json_auto_t *partition = json_array();
    TRY(partition_json(self, entry, partition));
    char *format = tarn_text_format(self->arena, "%.*s", STR_ARG(entry->format));
    for (char *c = format; *c; c++) *c = (char)tolower((unsigned char)*c);
    json_t *json = *out = tarn_json_keep(
        self->arena,
        json_pack("{s:s, s:s%, s:s, s:I, s:O, s:I, s:I}", "content", tarn_iceberg_content_names[entry->content],
                  "file-path", entry->path.data, entry->path.size, "file-format", format, "spec-id",
                  (json_int_t)entry->spec_id, "partition", partition, "file-size-in-bytes",
                  (json_int_t)entry->size_bytes, "record-count", (json_int_t)entry->row_count));
    if (!json) return tarn_fail(TARN_DAMAGED, "a manifest has a path that is not UTF-8");
    put(json, "key-metadata", entry->key_metadata.size ? binary_json(self->arena, entry->key_metadata) : NULL);
    put(json, "split-offsets", integers_json(entry->split_offsets));
    put(json, "sort-order-id", number_or_none(entry->sort_order_id));
    put(json, "first-row-id", number_or_none(entry->first_row_id));
    put(json, "equality-ids", integers_json(entry->equality_ids));
    put(json, "referenced-data-file", json_stringn(entry->referenced_path.data, entry->referenced_path.size));
    put(json, "content-offset", number_or_none(entry->vector_offset));
    put(json, "content-size-in-bytes", number_or_none(entry->vector_size_bytes));
    if (entry->content != ICEBERG_DATA || !self->stats_fields.count) return NULL;
    put(json, "column-sizes", stats_json(self, entry->column_sizes));
    put(json, "value-counts", stats_json(self, entry->value_counts));
    put(json, "null-value-counts", stats_json(self, entry->null_counts));
    put(json, "nan-value-counts", stats_json(self, entry->nan_counts));
    put(json, "lower-bounds", stats_json(self, entry->lower_bounds));
    put(json, "upper-bounds", stats_json(self, entry->upper_bounds));
    return NULL;
}

static tarn_error *add_task(plan *self, const tarn_iceberg_file *file) {
    json_auto_t *references = json_array();
    json_t *json = NULL;
    EACH(entry, file->deletes) {
        tarn_str key = {(const char *)entry, sizeof(const tarn_iceberg_entry *)};
        size_t *index = tarn_map_get(&self->delete_indexes, key);
        if (!index) {
            TRY(file_json(self, *entry, &json));
            tarn_map_put(&self->delete_indexes, key, index = NEW(self->arena, size_t));
            *index = json_array_size(self->deletes);
            json_array_append(self->deletes, json);
        }
        json_array_append_new(references, json_integer((json_int_t)*index));
    }
    TRY(file_json(self, file->entry, &json));
    json_array_append_new(self->tasks, json_pack("{s:O, s:O*}", "data-file", json, "delete-file-references",
                                                 file->deletes.count ? references : NULL));
    return NULL;
}

/* What the appends after the start, and up to the end, have added. */
static tarn_error *list_appended(const tarn_iceberg_table *table, tarn_arena *arena, int64_t start_id,
                                 const tarn_predicate *filter, tarn_files *out) {
    const tarn_iceberg_delete_index no_deletes = {table};
    tarn_iceberg_snapshots lineage = tarn_iceberg_lineage(arena, table->metadata, table->head);
    size_t count = 0;
    while (count < lineage.count && lineage.items[count]->id != start_id) count++;
    if (count == lineage.count && lineage.items[count - 1]->parent_id != start_id)
        return tarn_fail(TARN_INVALID, "snapshot %" PRId64 " is not an ancestor of %" PRId64, start_id,
                         table->head->id);
    while (count--) {
        const tarn_iceberg_snapshot *snapshot = lineage.items[count];
        if (!tarn_text_equal(tarn_iceberg_summary_text(snapshot, "operation"), "append")) continue;
        tarn_iceberg_manifests manifests;
        tarn_files files = {0};
        TRY(tarn_iceberg_manifests_of(table, arena, snapshot, &manifests));
        EACH(manifest, manifests)
            if (manifest->snapshot_id == snapshot->id)
                TRY(tarn_iceberg_list_manifest(&no_deletes, arena, manifest, filter, &files));
        EACH(file, files) {
            const tarn_iceberg_entry *entry = tarn_iceberg_origin(*file)->entry;
            if (entry->status == ICEBERG_ADDED && entry->snapshot_id == snapshot->id) PUSH(arena, out, *file);
        }
    }
    return NULL;
}

static tarn_error *open_table(tarn_arena *arena, const tarn_table_ref *ref, const tarn_plan_request *request,
                              tarn_iceberg_table **out) {
    int64_t id = request->end_snapshot_id != TARN_UNKNOWN ? request->end_snapshot_id : request->snapshot_id;
    tarn_snapshot *snapshot = NULL;
    tarn_error *err = tarn_iceberg_open(
        NULL, ref, (tarn_as_of){id == TARN_UNKNOWN ? TARN_LATEST : TARN_AT_SNAPSHOT, id}, NULL, &snapshot);
    if (err && err->code == TARN_NOT_FOUND) err->code = TARN_INVALID; // or the client takes the table to be gone
    TRY(err);
    *out = tarn_iceberg_table_of(tarn_snapshot_keep(arena, snapshot));
    if (id == TARN_UNKNOWN || request->uses_snapshot_schema) return NULL;
    return tarn_iceberg_table_finish(*out, (*out)->metadata->schema_id); // nobody else has seen it yet
}

tarn_error *tarn_iceberg_plan(tarn_arena *arena, const tarn_table_ref *ref, const tarn_plan_request *request,
                              json_t **out) {
    tarn_iceberg_table *table = NULL;
    TRY(open_table(arena, ref, request, &table));
    const tarn_schema *schema = &table->base.schema;
    plan self = {arena, table, .delete_indexes = {.arena = arena}, .tasks = json_array(), .deletes = json_array()};
    *out = tarn_json_keep(arena, json_pack("{s:o, s:o}", "delete-files", self.deletes, "file-scan-tasks", self.tasks));
    EACH(name, request->stats_fields)
        if (!*PUSH(arena, &self.stats_fields,
                   tarn_iceberg_find_named(&schema->fields, *name, request->is_case_sensitive)))
            return tarn_fail(TARN_INVALID, "column \"%s\" of \"stats-fields\" does not exist", *name);
    const tarn_predicate *filter = NULL;
    tarn_files files = {0};
    TRY(tarn_plan_request_filter(arena, request, schema, &filter));
    TRY(request->start_snapshot_id == TARN_UNKNOWN
            ? tarn_iceberg_list_files(&table->base, NULL, arena, filter, &files)
            : list_appended(table, arena, request->start_snapshot_id, filter, &files));
    EACH(file, files) TRY(add_task(&self, tarn_iceberg_origin(*file)));
    return NULL;
}
