/* Listing a table's files through its catalog. */
#include "iceberg/manifest/values.h"
#include "iceberg/planning.h"
#include "iceberg/rest/filter.h"
#include "iceberg/scan/scan.h"

#include <inttypes.h>
#include <strings.h>

typedef struct {
    tarn_iceberg_entry entry;
    const char *content, *path, *format, *referenced_path, *key_metadata;
    json_t *partition, *equality_ids;
} content_file;

static const tarn_json_field file_fields[] = {
    FIELD(content_file, content, "content", REQUIRED),
    FIELD(content_file, path, "file-path", REQUIRED),
    FIELD(content_file, format, "file-format", REQUIRED),
    FIELD(content_file, entry.spec_id, "spec-id", REQUIRED),
    FIELD(content_file, partition, "partition", OPTIONAL),
    FIELD(content_file, entry.size_bytes, "file-size-in-bytes", REQUIRED),
    FIELD(content_file, entry.row_count, "record-count", REQUIRED),
    FIELD(content_file, key_metadata, "key-metadata", OPTIONAL),
    FIELD(content_file, referenced_path, "referenced-data-file", OPTIONAL),
    FIELD(content_file, entry.vector_offset, "content-offset", OPTIONAL),
    FIELD(content_file, entry.vector_size_bytes, "content-size-in-bytes", OPTIONAL),
    FIELD(content_file, equality_ids, "equality-ids", OPTIONAL),
    {0},
};

static tarn_error *read_partition(const tarn_iceberg_table *table, tarn_arena *arena, content_file *file) {
    const tarn_iceberg_spec *spec = tarn_iceberg_find_spec(table->metadata, file->entry.spec_id);
    if (!spec) return tarn_fail(TARN_DAMAGED, "the table has no partition spec %" PRId64, file->entry.spec_id);
    if (json_array_size(file->partition) != spec->fields.count)
        return tarn_fail(TARN_DAMAGED, "its partition is not a list of %zu values", spec->fields.count);
    for (size_t i = 0; i < spec->fields.count; i++) {
        const tarn_type *type = &spec->fields.items[i].type;
        json_t *json = json_array_get(file->partition, i);
        tarn_value *value = PUSH(arena, &file->entry.partition, (tarn_value){0});
        if (type->kind == TARN_DATE && json_is_integer(json)) // writers differ on the type of day()
            *value = tarn_value_integer(json_integer_value(json));
        else if (type->kind != TARN_VOID)
            TRY(tarn_iceberg_value_from_json(arena, type, json, value));
    }
    return NULL;
}

static tarn_avro_value id_array(tarn_arena *arena, json_t *ids) {
    static const tarn_avro_type id_type = {TARN_AVRO_LONG};
    static const tarn_avro_field item = {.type = &id_type};
    static const tarn_avro_type array_type = {TARN_AVRO_ARRAY, .fields = {(tarn_avro_field *)&item, 1}};
    tarn_buf items = {.arena = arena};
    for (size_t i = 0; i < json_array_size(ids); i++)
        tarn_avro_put_long(&items, json_integer_value(json_array_get(ids, i)));
    return (tarn_avro_value){&array_type,
                             tarn_avro_array(arena, (int64_t)json_array_size(ids), tarn_buf_bytes(&items)).encoded};
}

/* Statistics are left out: the catalog has pruned by them already. */
static tarn_error *read_file(const tarn_iceberg_table *table, tarn_arena *arena, json_t *json,
                             const tarn_iceberg_entry **out) {
    content_file *file = NEW(arena, content_file);
    tarn_iceberg_entry *entry = &file->entry;
    *out = entry;
    entry->first_row_id = entry->sequence_number = entry->vector_offset = entry->vector_size_bytes = TARN_UNKNOWN;
    TRY(tarn_json_bind(arena, json, file_fields, file));
    if (file->key_metadata) return tarn_fail(TARN_UNSUPPORTED, "cannot read file \"%s\": it is encrypted", file->path);
    while (strcasecmp(tarn_iceberg_content_names[entry->content], file->content) != 0)
        if (++entry->content > ICEBERG_EQUALITY_DELETES)
            return tarn_fail(TARN_UNSUPPORTED, "cannot read file \"%s\": it holds \"%s\"", file->path, file->content);
    entry->path = tarn_str_of(file->path);
    entry->format = tarn_str_of(file->format);
    entry->url = tarn_iceberg_resolve(table, arena, entry->path);
    if (file->referenced_path)
        entry->target_url = tarn_iceberg_resolve(table, arena, tarn_str_of(file->referenced_path));
    entry->equality_ids = id_array(arena, file->equality_ids);
    TRY_CTX(read_partition(table, arena, file), "reading what it says of file \"%s\"", file->path);
    return NULL;
}

/* The reference server tells delete files apart by path alone, and so mixes up the vectors of one Puffin file. */
static tarn_error *own_vector(tarn_iceberg_entries deletes, const tarn_iceberg_entry *data,
                              const tarn_iceberg_entry **vector) {
    if (!tarn_iceberg_is_vector(*vector) || tarn_text_equal((*vector)->target_url, data->url)) return NULL;
    EACH(other, deletes) {
        if (!tarn_text_equal((*other)->url, (*vector)->url) || !tarn_text_equal((*other)->target_url, data->url))
            continue;
        *vector = *other;
        return NULL;
    }
    return tarn_fail(TARN_DAMAGED, "file \"%s\" is given the deletion vector of another", data->url);
}

static tarn_error *read_task(const tarn_iceberg_table *table, tarn_arena *arena, json_t *task,
                             tarn_iceberg_entries deletes, const tarn_file **out) {
    const tarn_iceberg_entry *data = NULL;
    TRY(read_file(table, arena, json_object_get(task, "data-file"), &data));
    TRY(tarn_iceberg_check_parquet(data));
    tarn_iceberg_file *file = NEW(arena, tarn_iceberg_file);
    *file = tarn_iceberg_file_of(table, data);
    file->file.origin = file;
    json_t *references = json_object_get(task, "delete-file-references");
    for (size_t i = 0; i < json_array_size(references); i++) {
        json_t *reference = json_array_get(references, i);
        size_t index = (size_t)json_integer_value(reference);
        if (!json_is_integer(reference) || index >= deletes.count || deletes.items[index]->content == ICEBERG_DATA)
            return tarn_fail(TARN_DAMAGED, "file \"%s\" refers to a delete file that is not listed", data->url);
        TRY(own_vector(deletes, data, PUSH(arena, &file->deletes, deletes.items[index])));
    }
    file->file.deleted_count = file->deletes.count ? TARN_UNKNOWN : 0;
    *out = &file->file;
    return NULL;
}

static tarn_error *read_page(const tarn_iceberg_table *table, tarn_arena *arena, json_t *page, json_t *filter,
                             tarn_files *out) {
    tarn_iceberg_entries deletes = {0};
    size_t i;
    json_t *json;
    json_array_foreach(json_object_get(page, "delete-files"), i, json)
        TRY(read_file(table, arena, json, PUSH(arena, &deletes, NULL)));
    json_array_foreach(json_object_get(page, "file-scan-tasks"), i, json) {
        // The query's own filter is applied in any case, but no other.
        if (!tarn_iceberg_filter_covers(filter, json_object_get(json, "residual-filter")))
            return tarn_fail(TARN_UNSUPPORTED,
                             "cannot read table \"%s\": its catalog leaves a row filter to the client",
                             table->base.ref.name);
        TRY(read_task(table, arena, json, deletes, PUSH(arena, out, NULL)));
    }
    return NULL;
}

tarn_error *tarn_iceberg_list_planned(const tarn_iceberg_table *table, tarn_arena *arena, const tarn_predicate *filter,
                                      tarn_files *out) {
    // With no snapshot to name, a catalog plans the main branch, whose snapshots it needn't have shown.
    if (!table->head && !tarn_text_equal(table->branch, ICEBERG_MAIN)) return NULL;
    SCOPED(tarn_arena) scratch = {0};
    // Servers differ on which schema's names a filter of the past has.
    if (!table->branch) filter = NULL;
    // No two of a schema's names differ only in case, and Databricks takes no other setting.
    json_auto_t *request = json_pack(
        "{s:o*, s:o*, s:b, s:b}", "snapshot-id", table->head ? json_integer(table->head->id) : NULL, "filter",
        tarn_iceberg_filter_json(&scratch, filter), "case-sensitive", false, "use-snapshot-schema", !table->branch);
    tarn_planner *planner = table->base.ref.planner;
    json_t *pages = NULL;
    TRY(planner->plan(planner, &scratch, request, &pages));
    for (size_t i = 0; i < json_array_size(pages); i++)
        TRY_CTX(read_page(table, arena, json_array_get(pages, i), json_object_get(request, "filter"), out),
                "reading the catalog's plan");
    return NULL;
}
