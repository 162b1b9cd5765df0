#include "iceberg/metadata/metadata.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

static tarn_str id_key(const int64_t *id) {
    return (tarn_str){(const char *)id, sizeof *id};
}

const tarn_iceberg_snapshot *tarn_iceberg_find_snapshot(const tarn_iceberg_metadata *metadata, int64_t id) {
    return tarn_map_get(&metadata->snapshots_by_id, id_key(&id));
}

const tarn_iceberg_ref *tarn_iceberg_find_ref(const tarn_iceberg_metadata *metadata, const char *name) {
    EACH(ref, metadata->refs)
        if (tarn_text_equal(ref->name, name)) return ref;
    return NULL;
}

const tarn_iceberg_snapshot *tarn_iceberg_ref_snapshot(const tarn_iceberg_metadata *metadata, const char *name) {
    const tarn_iceberg_ref *ref = tarn_iceberg_find_ref(metadata, name);
    return ref ? tarn_iceberg_find_snapshot(metadata, ref->snapshot_id) : NULL;
}

const tarn_iceberg_spec *tarn_iceberg_find_spec(const tarn_iceberg_metadata *metadata, int64_t id) {
    EACH(spec, metadata->specs)
        if (spec->id == id) return spec;
    return NULL;
}

json_t *tarn_iceberg_json_find(json_t *array, const char *key, int64_t number) {
    size_t i;
    json_t *item;
    json_array_foreach(array, i, item)
        if (json_integer_value(json_object_get(item, key)) == number) return item;
    return NULL;
}

json_t *tarn_iceberg_find_schema(const tarn_iceberg_metadata *metadata, int64_t id) {
    return tarn_iceberg_json_find(json_object_get(metadata->json, "schemas"), "schema-id", id);
}

json_t *tarn_iceberg_find_sort_order(const tarn_iceberg_metadata *metadata, int64_t id) {
    return tarn_iceberg_json_find(json_object_get(metadata->json, "sort-orders"), "order-id", id);
}

const char *tarn_iceberg_summary_text(const tarn_iceberg_snapshot *snapshot, const char *key) {
    return json_string_value(json_object_get(json_object_get(snapshot->json, "summary"), key));
}

int64_t tarn_iceberg_summary_number(const tarn_iceberg_snapshot *snapshot, const char *key) {
    const char *text = tarn_iceberg_summary_text(snapshot, key);
    int64_t number;
    return text && tarn_str_to_i64(tarn_str_of(text), &number) ? number : TARN_UNKNOWN;
}

int64_t tarn_iceberg_predecessor_id(const tarn_iceberg_metadata *metadata, const tarn_iceberg_snapshot *snapshot) {
    int64_t followed = tarn_iceberg_summary_number(snapshot, ICEBERG_FOLLOWS);
    if (followed != TARN_UNKNOWN) return followed;
    if (snapshot->parent_id != TARN_UNKNOWN) return snapshot->parent_id;
    // A snapshot that replaced the table has no parent, but the log knows what came before.
    EACH(entry, metadata->log)
        if (entry->snapshot_id == snapshot->id)
            return entry == metadata->log.items ? TARN_UNKNOWN : entry[-1].snapshot_id;
    return TARN_UNKNOWN;
}

tarn_iceberg_snapshots tarn_iceberg_lineage(tarn_arena *arena, const tarn_iceberg_metadata *metadata,
                                            const tarn_iceberg_snapshot *head) {
    tarn_iceberg_snapshots lineage = {0};
    // The count ends a cycle in damaged metadata.
    for (; head && lineage.count < metadata->snapshots.count;
         head = tarn_iceberg_find_snapshot(metadata, tarn_iceberg_predecessor_id(metadata, head)))
        PUSH(arena, &lineage, head);
    return lineage;
}

tarn_error *tarn_iceberg_snapshot_parse(tarn_arena *arena, json_t *json, tarn_iceberg_snapshot *out) {
    static const tarn_json_field keys[] = {
        FIELD(tarn_iceberg_snapshot, id, "snapshot-id", REQUIRED),
        FIELD(tarn_iceberg_snapshot, parent_id, "parent-snapshot-id", OPTIONAL),
        FIELD(tarn_iceberg_snapshot, sequence_number, "sequence-number", OPTIONAL),
        FIELD(tarn_iceberg_snapshot, timestamp_ms, "timestamp-ms", REQUIRED),
        FIELD(tarn_iceberg_snapshot, schema_id, "schema-id", OPTIONAL),
        {0},
    };
    *out = (tarn_iceberg_snapshot){
        .parent_id = TARN_UNKNOWN, .schema_id = TARN_UNKNOWN, .json = tarn_json_keep(arena, json_incref(json))};
    TRY_CTX(tarn_json_bind(arena, json, keys, out), "reading a snapshot");
    return NULL;
}

/* Other readers go by the current schema, which a restore may have set back. A dropped column has its last type. */
static tarn_type partition_type(const tarn_iceberg_metadata *metadata, const tarn_iceberg_spec_field *field,
                                bool is_void) {
    json_t *schemas = json_object_get(metadata->json, "schemas");
    tarn_type source;
    if (field->transform.kind == TARN_OPAQUE && !is_void) return (tarn_type){.kind = TARN_VOID};
    json_t *schema = tarn_iceberg_find_schema(metadata, metadata->schema_id);
    for (size_t next = json_array_size(schemas); schema; schema = json_array_get(schemas, --next))
        if (tarn_iceberg_schema_find_type(schema, field->source_id, &source))
            return is_void ? source : tarn_transform_type(field->transform, &source);
    return (tarn_type){.kind = TARN_VOID};
}

static tarn_error *index_spec(tarn_arena *arena, tarn_iceberg_metadata *metadata, json_t *json) {
    static const tarn_json_field spec_keys[] = {
        FIELD(tarn_iceberg_spec, id, "spec-id", REQUIRED), FIELD(tarn_iceberg_spec, json, "fields", REQUIRED), {0}};
    static const tarn_json_field field_keys[] = {
        FIELD(tarn_iceberg_spec_field, id, "field-id", REQUIRED),
        FIELD(tarn_iceberg_spec_field, source_id, "source-id", OPTIONAL),
        FIELD(tarn_iceberg_spec_field, name, "name", REQUIRED),
        FIELD(tarn_iceberg_spec_field, transform_text, "transform", REQUIRED),
        {0},
    };
    tarn_iceberg_spec spec = {.is_unpartitioned = true};
    TRY(tarn_json_bind(arena, json, spec_keys, &spec));
    for (size_t i = 0; i < json_array_size(spec.json); i++) {
        json_t *item = json_array_get(spec.json, i), *sources = json_object_get(item, "source-ids");
        tarn_iceberg_spec_field field = {.source_id = TARN_NO_ID};
        if (json_array_size(sources) == 1) field.source_id = (int32_t)json_integer_value(json_array_get(sources, 0));
        TRY(tarn_json_bind(arena, item, field_keys, &field));
        bool is_void = !strcmp(field.transform_text, "void");
        field.transform = tarn_iceberg_transform_parse(field.transform_text);
        field.type = partition_type(metadata, &field, is_void);
        spec.is_unpartitioned &= is_void;
        if (field.type.kind == TARN_VOID && !is_void) spec.unknown = field.transform_text;
        PUSH(arena, &spec.fields, field);
    }
    PUSH(arena, &metadata->specs, spec);
    return NULL;
}

static tarn_error *index_ref(tarn_arena *arena, tarn_iceberg_metadata *metadata, const char *name, json_t *json) {
    static const tarn_json_field keys[] = {
        FIELD(tarn_iceberg_ref, type, "type", REQUIRED),
        FIELD(tarn_iceberg_ref, snapshot_id, "snapshot-id", REQUIRED),
        FIELD(tarn_iceberg_ref, min_snapshots_to_keep, "min-snapshots-to-keep", OPTIONAL),
        FIELD(tarn_iceberg_ref, max_snapshot_age_ms, "max-snapshot-age-ms", OPTIONAL),
        FIELD(tarn_iceberg_ref, max_ref_age_ms, "max-ref-age-ms", OPTIONAL),
        {0},
    };
    tarn_iceberg_ref ref = {name, NULL, 0, TARN_UNKNOWN, TARN_UNKNOWN, TARN_UNKNOWN};
    TRY(tarn_json_bind(arena, json, keys, &ref));
    PUSH(arena, &metadata->refs, ref);
    if (tarn_iceberg_find_snapshot(metadata, ref.snapshot_id)) return NULL;
    return tarn_fail(TARN_DAMAGED, "snapshot %" PRId64 " is missing", ref.snapshot_id);
}

tarn_error *tarn_iceberg_metadata_index(tarn_arena *arena, tarn_iceberg_metadata *metadata) {
    static const tarn_json_field keys[] = {
        FIELD(tarn_iceberg_metadata, format_version, "format-version", REQUIRED),
        FIELD(tarn_iceberg_metadata, uuid, "table-uuid", OPTIONAL),
        FIELD(tarn_iceberg_metadata, location, "location", REQUIRED),
        FIELD(tarn_iceberg_metadata, last_sequence_number, "last-sequence-number", OPTIONAL),
        FIELD(tarn_iceberg_metadata, last_updated_ms, "last-updated-ms", OPTIONAL),
        FIELD(tarn_iceberg_metadata, last_column_id, "last-column-id", REQUIRED),
        FIELD(tarn_iceberg_metadata, schema_id, "current-schema-id", REQUIRED),
        FIELD(tarn_iceberg_metadata, spec_id, "default-spec-id", REQUIRED),
        FIELD(tarn_iceberg_metadata, last_partition_id, "last-partition-id", REQUIRED),
        FIELD(tarn_iceberg_metadata, sort_order_id, "default-sort-order-id", REQUIRED),
        FIELD(tarn_iceberg_metadata, next_row_id, "next-row-id", OPTIONAL),
        FIELD(tarn_iceberg_metadata, properties, "properties", REQUIRED),
        {0},
    };
    TRY(tarn_json_bind(arena, metadata->json, keys, metadata));
    metadata->snapshots_by_id = (tarn_map){.arena = arena};
    EACH(snapshot, metadata->snapshots) tarn_map_put(&metadata->snapshots_by_id, id_key(&snapshot->id), snapshot);
    size_t i;
    const char *name;
    json_t *item;
    json_array_foreach(json_object_get(metadata->json, "partition-specs"), i, item)
        TRY_CTX(index_spec(arena, metadata, item), "reading a partition spec");
    json_object_foreach(json_object_get(metadata->json, "refs"), name, item)
        TRY_CTX(index_ref(arena, metadata, name, item), "reading the ref \"%s\"", name);
    if (!tarn_iceberg_find_schema(metadata, metadata->schema_id))
        return tarn_fail(TARN_DAMAGED, "schema %d is missing", metadata->schema_id);
    if (!tarn_iceberg_find_spec(metadata, metadata->spec_id))
        return tarn_fail(TARN_DAMAGED, "partition spec %d is missing", metadata->spec_id);
    return NULL;
}

/* Takes `value`, which may be NULL. */
static void fill_in(json_t *object, const char *key, json_t *value) {
    json_t *present = json_object_get(object, key);
    if (value && (!present || json_is_null(present))) json_object_set(object, key, value);
    json_decref(value);
}

// Appendix E, "Version 2": what version 1 could leave out, or spelt in another way.
static void modernize(json_t *json) {
    json_t *schema = json_object_get(json, "schema"), *spec, *field;
    if (json_is_object(schema)) {
        fill_in(schema, "schema-id", json_integer(0));
        fill_in(json, "schemas", json_pack("[O]", schema));
        fill_in(json, "current-schema-id", json_incref(json_object_get(schema, "schema-id")));
    }
    fill_in(json, "partition-specs",
            json_pack("[{s:i, s:O}]", "spec-id", 0, "fields", json_object_get(json, "partition-spec")));
    int64_t last_partition_id = ICEBERG_FIRST_PARTITION_ID - 1;
    size_t i, j;
    json_array_foreach(json_object_get(json, "partition-specs"), i, spec) {
        json_array_foreach(json_object_get(spec, "fields"), j, field)
            fill_in(field, "field-id", json_integer(ICEBERG_FIRST_PARTITION_ID + (json_int_t)j));
        last_partition_id = MAX(last_partition_id, tarn_iceberg_highest_id(spec));
    }
    fill_in(json, "default-spec-id", json_integer(0));
    fill_in(json, "last-partition-id", json_integer(last_partition_id));
    fill_in(json, "sort-orders", json_pack("[{s:i, s:[]}]", "order-id", 0, "fields"));
    fill_in(json, "default-sort-order-id", json_integer(0));
    fill_in(json, "properties", json_object());
    fill_in(json, "metadata-log", json_array());
    fill_in(json, "refs", json_object());
    json_object_del(json, "schema");
    json_object_del(json, "partition-spec");
}

/* From here on only the ref says which snapshot is current. */
static tarn_error *adopt_current_snapshot(json_t *json) {
    json_t *current = json_object_get(json, "current-snapshot-id"), *refs = json_object_get(json, "refs");
    if (current && !json_is_null(current) && json_integer_value(current) != -1) {
        fill_in(refs, ICEBERG_MAIN, json_pack("{s:O, s:s}", "snapshot-id", current, "type", "branch"));
        if (!json_equal(current, json_object_get(json_object_get(refs, ICEBERG_MAIN), "snapshot-id")))
            return tarn_fail(TARN_DAMAGED, "its current snapshot is not that of branch \"main\"");
    }
    json_object_del(json, "current-snapshot-id");
    return NULL;
}

static tarn_error *take_snapshots(tarn_arena *arena, tarn_iceberg_metadata *metadata) {
    static const tarn_json_field log_keys[] = {FIELD(tarn_iceberg_log_entry, timestamp_ms, "timestamp-ms", REQUIRED),
                                               FIELD(tarn_iceberg_log_entry, snapshot_id, "snapshot-id", REQUIRED),
                                               {0}};
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(metadata->json, "snapshots"), i, item)
        TRY(tarn_iceberg_snapshot_parse(arena, item, PUSH(arena, &metadata->snapshots, (tarn_iceberg_snapshot){0})));
    json_array_foreach(json_object_get(metadata->json, "snapshot-log"), i, item)
        TRY(tarn_json_bind(arena, item, log_keys, PUSH(arena, &metadata->log, (tarn_iceberg_log_entry){0})));
    json_object_del(metadata->json, "snapshots");
    json_object_del(metadata->json, "snapshot-log");
    return NULL;
}

tarn_error *tarn_iceberg_metadata_parse(tarn_arena *arena, tarn_str text, tarn_iceberg_metadata *out) {
    *out = (tarn_iceberg_metadata){0};
    TRY(tarn_json_parse(text, &out->json));
    tarn_json_keep(arena, out->json);
    json_int_t version = json_integer_value(json_object_get(out->json, "format-version"));
    if (version < 1) return tarn_fail(TARN_DAMAGED, "key \"format-version\" is missing or malformed");
    if (version > ICEBERG_NEWEST_FORMAT)
        return tarn_fail(TARN_UNSUPPORTED, "Iceberg format version %lld is not supported", version);
    modernize(out->json);
    TRY(adopt_current_snapshot(out->json));
    TRY(take_snapshots(arena, out));
    return tarn_iceberg_metadata_index(arena, out);
}
