/* Which deletes apply to a data file (spec, "Scan Planning"), and reading them. */
#include "engine/sql.h"
#include "iceberg/manifest/values.h"
#include "iceberg/scan/scan.h"
#include "store/part.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

enum { MAX_VECTOR_BYTES = 1 << 30 };

bool tarn_iceberg_is_vector(const tarn_iceberg_entry *entry) {
    return entry->format.size == 6 && !strncasecmp(entry->format.data, "puffin", 6);
}

tarn_str tarn_iceberg_partition_key(tarn_arena *arena, const tarn_iceberg_entry *entry) {
    tarn_buf key = {.arena = arena};
    tarn_avro_put_long(&key, entry->spec_id);
    EACH(value, entry->partition) {
        tarn_buf_char(&key, (char)value->form);
        if (value->form == TARN_BYTES) tarn_avro_put_bytes(&key, value->bytes);
        if (value->form == TARN_INTEGER) tarn_buf_add(&key, (tarn_str){(char *)&value->integer, sizeof value->integer});
        if (value->form == TARN_REAL) tarn_buf_format(&key, "%a;", isnan(value->real) ? NAN : value->real);
    }
    return tarn_buf_bytes(&key);
}

static void add_under(tarn_map *map, tarn_str key, const tarn_iceberg_entry *entry) {
    tarn_iceberg_entries *entries = tarn_map_get(map, key);
    if (!entries) tarn_map_put(map, key, entries = NEW(map->arena, tarn_iceberg_entries));
    PUSH(map->arena, entries, entry);
}

static tarn_error *index_entry(tarn_arena *arena, tarn_iceberg_delete_index *index, const tarn_iceberg_entry *entry) {
    const tarn_iceberg_spec *spec = tarn_iceberg_find_spec(index->table->metadata, entry->spec_id);
    if (tarn_iceberg_is_vector(entry) && !entry->target_url)
        return tarn_fail(TARN_DAMAGED, "a deletion vector in \"%s\" names no data file", entry->url);
    PUSH(arena, &index->all, entry);
    if (entry->target_url)
        add_under(&index->by_target, tarn_str_of(entry->target_url), entry);
    else if (entry->content == ICEBERG_EQUALITY_DELETES && spec && spec->is_unpartitioned)
        PUSH(arena, &index->global, entry);
    else
        add_under(&index->by_partition, tarn_iceberg_partition_key(arena, entry), entry);
    return NULL;
}

tarn_error *tarn_iceberg_index_deletes(const tarn_iceberg_table *table, tarn_arena *arena,
                                       tarn_iceberg_manifests manifests, tarn_iceberg_delete_index *out) {
    *out = (tarn_iceberg_delete_index){table, .by_target = {.arena = arena}, .by_partition = {.arena = arena}};
    EACH(manifest, manifests) {
        tarn_iceberg_entries entries;
        if (manifest->content == ICEBERG_DATA || !tarn_iceberg_live_files(manifest)) continue;
        TRY(tarn_iceberg_entries_of(table, arena, manifest, &entries));
        EACH(entry, entries)
            if ((*entry)->status != ICEBERG_DELETED) TRY(index_entry(arena, out, *entry));
    }
    return NULL;
}

static tarn_stats stats_of(const tarn_iceberg_table *table, const tarn_iceberg_entry *entry, const tarn_field *field) {
    tarn_iceberg_file file = tarn_iceberg_file_of(table, entry);
    tarn_stats stats;
    file.file.origin = &file;
    file.file.read_stats(&file.file, field, NULL, &stats);
    return stats;
}

static bool lies_below(tarn_value max, tarn_value min) {
    return max.form != TARN_NULL && min.form != TARN_NULL && tarn_value_compare(max, min) < 0;
}

/* False if the bounds of some key column show that the two files share no value. */
static bool keys_may_meet(const tarn_iceberg_table *table, const tarn_iceberg_entry *deletes,
                          const tarn_iceberg_entry *data) {
    tarn_avro_items ids = {.rest = deletes->equality_ids};
    int64_t id;
    for (tarn_avro_value item; tarn_avro_next(&ids, &item) && tarn_avro_integer(item, &id);) {
        const tarn_field *field = tarn_schema_find_id(&table->base.schema, (int32_t)id);
        if (!field || field->parent) continue;
        tarn_stats keys = stats_of(table, deletes, field), rows = stats_of(table, data, field);
        if ((keys.null_count && rows.null_count) || (keys.nan_count && rows.nan_count)) continue;
        if (lies_below(keys.max, rows.min) || lies_below(rows.max, keys.min)) return false;
    }
    return true;
}

static bool applies(const tarn_iceberg_table *table, const tarn_iceberg_entry *deletes,
                    const tarn_iceberg_entry *data) {
    if (deletes->content == ICEBERG_POSITION_DELETES) return data->sequence_number <= deletes->sequence_number;
    return data->sequence_number < deletes->sequence_number && keys_may_meet(table, deletes, data);
}

tarn_iceberg_entries tarn_iceberg_deletes_for(const tarn_iceberg_delete_index *index, tarn_arena *arena,
                                              const tarn_iceberg_entry *data) {
    tarn_iceberg_entries found = {0};
    if (!index->all.count) return found;
    SCOPED(tarn_arena) scratch = {0};
    const tarn_iceberg_entries *candidates[] = {
        tarn_map_get(&index->by_target, tarn_str_of(data->url)),
        index->by_partition.count ? tarn_map_get(&index->by_partition, tarn_iceberg_partition_key(&scratch, data))
                                  : NULL,
        &index->global,
    };
    bool has_vector = false;
    for (size_t i = 0; i < COUNT(candidates); i++) {
        if (!candidates[i]) continue;
        EACH(entry, *candidates[i]) has_vector |= tarn_iceberg_is_vector(*entry) && applies(index->table, *entry, data);
        EACH(entry, *candidates[i]) {
            // A vector holds all that the position delete files before it did.
            bool is_superseded =
                has_vector && (*entry)->content == ICEBERG_POSITION_DELETES && !tarn_iceberg_is_vector(*entry);
            if (!is_superseded && applies(index->table, *entry, data)) PUSH(arena, &found, *entry);
        }
    }
    return found;
}

typedef struct {
    const tarn_iceberg_table *table;
    tarn_engine *engine;
    const tarn_iceberg_entry *entry;
} request;

static tarn_error *load_vector(void *context, tarn_arena *arena, const void **out) {
    const request *wanted = context;
    const tarn_iceberg_entry *entry = wanted->entry;
    tarn_store *store = wanted->table->base.ref.store;
    if (entry->vector_offset < 0 || entry->vector_size_bytes <= 0 || entry->vector_size_bytes > MAX_VECTOR_BYTES)
        return tarn_fail(TARN_DAMAGED, "a deletion vector in \"%s\" has no valid offset and size", entry->url);
    SCOPED(tarn_arena) scratch = {0};
    tarn_str frame;
    tarn_error *err = tarn_store_read_part(store, &scratch, entry->url, entry->vector_offset,
                                           (size_t)entry->vector_size_bytes, &frame);
    if (tarn_error_catch(&err, TARN_NOT_FOUND))
        return tarn_iceberg_missing(wanted->table, "deletion vector file", entry->url);
    tarn_positions *positions = tarn_positions_new(arena);
    TRY_CTX(err ?: tarn_positions_unframe(positions, frame), "reading a deletion vector in \"%s\"", entry->url);
    *out = positions;
    if (tarn_positions_count(positions) == entry->row_count) return NULL;
    return tarn_fail(TARN_DAMAGED,
                     "a deletion vector in \"%s\" does not have the %" PRId64 " rows that its manifest says",
                     entry->url, entry->row_count);
}

/* A map from each data file's URL to its positions. */
static tarn_error *load_position_file(void *context, tarn_arena *arena, const void **out) {
    const request *wanted = context;
    const char *url = wanted->entry->url;
    SCOPED(tarn_arena) scratch = {0};
    OWNED(tarn_rows) rows = NULL;
    TRY(tarn_iceberg_check_parquet(wanted->entry));
    const char *path =
        tarn_sql_unglobbed(&scratch, tarn_store_engine_path(wanted->table->base.ref.store, &scratch, url));
    const char *sql = tarn_text_format(&scratch,
                                       "SELECT file_path::VARCHAR, list(coalesce(pos::BIGINT, -1))"
                                       " FROM read_parquet(%s, hive_partitioning = false) GROUP BY ALL",
                                       tarn_sql_literal(&scratch, path));
    TRY_CTX(tarn_engine_query(wanted->engine, sql, NO_PARAMETERS, &rows), "reading delete file \"%s\"", url);
    tarn_map *targets = NEW(arena, tarn_map);
    targets->arena = arena;
    *out = targets;
    while (tarn_rows_next(rows)) {
        tarn_str target =
            tarn_str_of(tarn_iceberg_resolve(wanted->table, arena, tarn_cell_bytes(tarn_rows_cell(rows, 0))));
        tarn_positions *positions = tarn_map_get(targets, target) ?: tarn_positions_new(arena);
        tarn_map_put(targets, target, positions);
        tarn_cell list = tarn_rows_cell(rows, 1);
        for (size_t i = 0, count = tarn_cell_count(list); i < count; i++) {
            int64_t position = tarn_cell_i64(tarn_cell_item(list, i));
            if (position < 0 || position > UINT32_MAX)
                return tarn_fail(TARN_DAMAGED, "delete file \"%s\" has the position %" PRId64, url, position);
            tarn_positions_add(positions, (uint32_t)position);
        }
    }
    return NULL;
}

tarn_error *tarn_iceberg_deleted_positions(const tarn_iceberg_table *table, tarn_engine *engine,
                                           const tarn_iceberg_entry *data, tarn_iceberg_entries deletes,
                                           tarn_positions *out) {
    EACH(entry, deletes) {
        if ((*entry)->content != ICEBERG_POSITION_DELETES) continue;
        SCOPED(tarn_arena) scratch = {0};
        bool is_vector = tarn_iceberg_is_vector(*entry);
        const char *key = tarn_text_format(&scratch, "%" PRId64 " %s", (*entry)->vector_offset, (*entry)->url);
        const void *loaded;
        TRY(tarn_iceberg_cache_get(table->cache, &scratch, tarn_str_of(key),
                                   is_vector ? load_vector : load_position_file, &(request){table, engine, *entry},
                                   &loaded));
        tarn_positions_add_all(out, is_vector ? loaded : tarn_map_get(loaded, tarn_str_of(data->url)));
    }
    return NULL;
}

/* "Equality Delete Files": a key column still counts after it is dropped, so it may be in an older schema only. */
static tarn_error *find_key(const tarn_iceberg_table *table, tarn_arena *arena, int32_t id, const tarn_field **out) {
    json_t *schemas = json_object_get(table->metadata->json, "schemas");
    const char *name_mapping = tarn_properties_get(&table->metadata->properties, ICEBERG_NAME_MAPPING);
    *out = tarn_schema_find_id(&table->base.schema, id);
    for (size_t i = json_array_size(schemas); !*out && i--;) {
        tarn_schema older;
        tarn_type type;
        if (!tarn_iceberg_schema_find_type(json_array_get(schemas, i), id, &type)) continue;
        TRY(tarn_iceberg_schema_parse(arena, json_array_get(schemas, i), name_mapping, &older));
        *out = tarn_schema_find_id(&older, id);
    }
    if (*out && !tarn_type_is_nested(&(*out)->type) && !tarn_field_repeats(*out)) return NULL;
    return tarn_fail(TARN_DAMAGED, "field %d cannot be the key of an equality delete", id);
}

/* The field's place among `keys`, under the structs that hold it. */
static tarn_field *graft(tarn_arena *arena, tarn_fields *keys, const tarn_field *field) {
    tarn_fields *siblings = field->parent ? &graft(arena, keys, field->parent)->type.children : keys;
    EACH(sibling, *siblings)
        if (sibling->id == field->id) return sibling;
    tarn_field copy = *field;
    copy.type.children = (tarn_fields){0};
    // A dropped key may have lost its name to a later column.
    while (tarn_fields_find(siblings, copy.name)) copy.name = tarn_text_format(arena, "%s_%d", copy.name, copy.id);
    return PUSH(arena, siblings, copy);
}

static tarn_error *equality_delete(const tarn_iceberg_table *table, tarn_arena *arena, const tarn_iceberg_entry *entry,
                                   tarn_equality_delete *out) {
    TRY(tarn_iceberg_check_parquet(entry));
    tarn_iceberg_file *file = NEW(arena, tarn_iceberg_file);
    *file = tarn_iceberg_file_of(table, entry);
    file->file.origin = file;
    *out = (tarn_equality_delete){&file->file, {.match_by_id = true}};
    tarn_avro_items ids = {.rest = entry->equality_ids};
    for (tarn_avro_value item; tarn_avro_next(&ids, &item);) {
        const tarn_field *key;
        int64_t id = TARN_NO_ID;
        tarn_avro_integer(item, &id);
        TRY_CTX(find_key(table, arena, (int32_t)id, &key), "reading delete file \"%s\"", entry->url);
        graft(arena, &out->keys.fields, key);
    }
    tarn_schema_link(&out->keys);
    return ids.index ? NULL : tarn_fail(TARN_DAMAGED, "equality delete file \"%s\" has no key columns", entry->url);
}

tarn_error *tarn_iceberg_deletes(tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena, const tarn_file *file,
                                 tarn_deletes *out) {
    const tarn_iceberg_table *table = tarn_iceberg_table_of(snapshot);
    const tarn_iceberg_file *listed = tarn_iceberg_origin(file);
    *out = (tarn_deletes){.positions = tarn_positions_new(arena)};
    if (!listed) return NULL;
    TRY(tarn_iceberg_deleted_positions(table, engine, listed->entry, listed->deletes, out->positions));
    EACH(entry, listed->deletes)
        if ((*entry)->content == ICEBERG_EQUALITY_DELETES)
            TRY(equality_delete(table, arena, *entry, PUSH(arena, &out->equalities, (tarn_equality_delete){0})));
    return NULL;
}
