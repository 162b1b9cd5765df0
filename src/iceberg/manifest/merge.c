/* The manifests of a new snapshot: carrying entries over, merging, and writing. */
#include "iceberg/commit/new_snapshot.h"
#include "iceberg/manifest/values.h"
#include "table/neighbours.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum {
    DEFAULT_TARGET_BYTES = 8 << 20, // of a manifest's entries, uncompressed
    DEFAULT_MERGE_COUNT = 32,
    USUAL_COMPRESSION = 8,
    FIXED_ENTRY_BYTES = 64,
};

tarn_str tarn_iceberg_entry_key(tarn_arena *arena, const tarn_iceberg_entry *entry) {
    if (entry->vector_offset == TARN_UNKNOWN) return tarn_str_of(entry->url);
    return tarn_str_of(tarn_text_format(arena, "%" PRId64 " %s", entry->vector_offset, entry->url));
}

tarn_error *tarn_iceberg_pending_manifest_load(const tarn_iceberg_writer *writer,
                                               tarn_iceberg_pending_manifest *pending) {
    if (!pending->is_loaded)
        TRY(tarn_iceberg_entries_of(writer->table, writer->arena, &pending->manifest, &pending->entries));
    pending->is_loaded = true;
    return NULL;
}

tarn_error *tarn_iceberg_pending_manifest_reopen(const tarn_iceberg_writer *writer,
                                                 tarn_iceberg_pending_manifest *pending, const tarn_map *dropped) {
    if (pending->is_new) return NULL;
    TRY(tarn_iceberg_pending_manifest_load(writer, pending));
    tarn_iceberg_entries carried = {0};
    EACH(old, pending->entries) {
        if ((*old)->status == ICEBERG_DELETED) continue;
        tarn_iceberg_entry *entry = tarn_arena_copy(writer->arena, *old, sizeof **old);
        bool goes = dropped && tarn_map_get(dropped, tarn_iceberg_entry_key(writer->arena, entry));
        entry->status = goes ? ICEBERG_DELETED : ICEBERG_EXISTING;
        if (goes) entry->snapshot_id = writer->snapshot_id;
        PUSH(writer->arena, &carried, entry);
    }
    pending->entries = carried;
    pending->is_new = true;
    return NULL;
}

static int64_t entry_bytes(const tarn_iceberg_entry *entry) {
    return (int64_t)(FIXED_ENTRY_BYTES + entry->path.size + entry->referenced_path.size +
                     entry->column_sizes.encoded.size + entry->value_counts.encoded.size +
                     entry->null_counts.encoded.size + entry->lower_bounds.encoded.size +
                     entry->upper_bounds.encoded.size);
}

static tarn_error *target_bytes(const tarn_iceberg_writer *writer, int64_t *out) {
    *out = DEFAULT_TARGET_BYTES;
    return tarn_properties_i64(&writer->table->metadata->properties, "commit.manifest.target-size-bytes", out);
}

static int64_t file_count(const tarn_iceberg_pending_manifest *pending) {
    return pending->is_loaded ? (int64_t)pending->entries.count : tarn_iceberg_live_files(&pending->manifest);
}

typedef LIST(tarn_iceberg_pending_manifest *) group;

/* The newer half, and then older manifests as long as each is no larger than all before it. So an entry is written
 * again only when its manifest doubles, and not at every merge. */
static size_t worth_merging(group small) {
    size_t count = 0;
    for (int64_t files = 0; count < small.count; files += file_count(small.items[count++]))
        if (count > small.count / 2 && file_count(small.items[count]) > files) break;
    return count;
}

/* Leaves all the entries in the newest manifest, and none in the others. */
static tarn_error *merge_group(const tarn_iceberg_writer *writer, group small, int64_t limit_bytes, bool *merged) {
    int64_t total_bytes = 0;
    tarn_iceberg_manifests unread = {0};
    EACH(pending, small)
        if (!(*pending)->is_loaded) PUSH(writer->arena, &unread, (*pending)->manifest);
    TRY(tarn_iceberg_prefetch(writer->table, unread));
    EACH(pending, small) {
        TRY(tarn_iceberg_pending_manifest_load(writer, *pending));
        EACH(entry, (*pending)->entries) total_bytes += entry_bytes(*entry);
    }
    if (total_bytes / MAX(limit_bytes, 1) + 1 >= (int64_t)small.count) return NULL;
    tarn_iceberg_entries all = {0};
    for (size_t i = small.count; i--;) {
        TRY(tarn_iceberg_pending_manifest_reopen(writer, small.items[i], NULL));
        EACH(entry, small.items[i]->entries) PUSH(writer->arena, &all, *entry);
        small.items[i]->entries = i ? (tarn_iceberg_entries){0} : all;
    }
    *merged = true;
    return NULL;
}

/* A manifest that lies elsewhere may be another table's, whose bounds this table's writers are not to see. */
static bool is_own(const tarn_iceberg_writer *writer, const tarn_iceberg_pending_manifest *pending) {
    if (pending->is_new) return true;
    const char *url = tarn_iceberg_resolve(writer->table, writer->arena, pending->manifest.path);
    return tarn_folder_contains(writer->table->base.ref.location, url) ||
           tarn_folder_contains(tarn_iceberg_metadata_url(writer->table, writer->arena, ""), url);
}

tarn_error *tarn_iceberg_merge_manifests(const tarn_iceberg_writer *writer,
                                         tarn_iceberg_pending_manifests *pending_list, bool *merged) {
    const tarn_iceberg_metadata *metadata = writer->table->metadata;
    int64_t limit_bytes, merge_count = DEFAULT_MERGE_COUNT;
    bool enabled = true;
    TRY(target_bytes(writer, &limit_bytes));
    TRY(tarn_properties_i64(&metadata->properties, "commit.manifest.min-count-to-merge", &merge_count));
    TRY(tarn_properties_bool(&metadata->properties, "commit.manifest-merge.enabled", &enabled));
    EACH(spec, metadata->specs) {
        for (int64_t content = 0; content <= 1 && !spec->unknown; content++) {
            group small = {0};
            EACH(pending, *pending_list)
                if (pending->manifest.spec_id == spec->id && pending->manifest.content == content &&
                    pending->manifest.size_bytes <= limit_bytes / USUAL_COMPRESSION)
                    PUSH(writer->arena, &small, pending);
            if (!writer->compacts)
                small.count = enabled && (int64_t)small.count >= merge_count ? worth_merging(small) : 0;
            group own = {0};
            EACH(pending, small)
                if (is_own(writer, *pending)) PUSH(writer->arena, &own, *pending);
            if (own.count > 1) TRY(merge_group(writer, own, limit_bytes, merged));
        }
    }
    return NULL;
}

static void put_optional_bound(tarn_buf *buf, const tarn_type *type, tarn_value bound, bool upper) {
    tarn_avro_put_long(buf, bound.form != TARN_NULL);
    if (bound.form != TARN_NULL) tarn_avro_put_bytes(buf, tarn_iceberg_bound_encode(buf->arena, type, bound, upper));
}

static tarn_avro_value summarize(tarn_arena *arena, const tarn_iceberg_spec *spec, tarn_iceberg_entries entries) {
    tarn_buf summaries = {.arena = arena};
    for (size_t i = 0; i < spec->fields.count; i++) {
        tarn_value min = {0}, max = {0};
        bool has_null = false, has_nan = false;
        EACH(entry, entries) {
            tarn_value value = (*entry)->partition.items[i];
            bool is_nan = value.form == TARN_REAL && isnan(value.real);
            has_null |= value.form == TARN_NULL;
            has_nan |= is_nan;
            if (value.form == TARN_NULL || is_nan) continue;
            if (min.form == TARN_NULL || tarn_value_compare(value, min) < 0) min = value;
            if (max.form == TARN_NULL || tarn_value_compare(value, max) > 0) max = value;
        }
        tarn_buf_char(&summaries, has_null);
        tarn_iceberg_value_to_avro(&summaries, &(tarn_type){.kind = TARN_BOOLEAN}, tarn_value_integer(has_nan));
        put_optional_bound(&summaries, &spec->fields.items[i].type, min, false);
        put_optional_bound(&summaries, &spec->fields.items[i].type, max, true);
    }
    return tarn_avro_array(arena, (int64_t)spec->fields.count, tarn_buf_bytes(&summaries));
}

static const char *number_text(tarn_arena *arena, int64_t number) {
    return tarn_text_format(arena, "%" PRId64, number);
}

/* Readers bind the header's spec to its schema, which must then have the spec's columns. */
static json_t *schema_for(const tarn_iceberg_metadata *metadata, const tarn_iceberg_spec *spec) {
    json_t *schemas = json_object_get(metadata->json, "schemas"),
           *current = tarn_iceberg_find_schema(metadata, metadata->schema_id);
    json_t *schema = current;
    for (size_t next = json_array_size(schemas); schema; schema = json_array_get(schemas, --next)) {
        bool fits = true;
        EACH(field, spec->fields) fits &= tarn_iceberg_schema_find_type(schema, field->source_id, &(tarn_type){0});
        if (fits) return schema;
    }
    return current;
}

static tarn_properties manifest_header(tarn_arena *arena, const tarn_iceberg_metadata *metadata,
                                       const tarn_iceberg_spec *spec, int64_t content) {
    json_t *schema = schema_for(metadata, spec);
    tarn_property pairs[] = {
        {"avro.schema", tarn_iceberg_entry_schema(arena, metadata->format_version, spec)},
        {"schema", tarn_json_dump(arena, schema)},
        {"schema-id", number_text(arena, json_integer_value(json_object_get(schema, "schema-id")))},
        {"partition-spec", tarn_json_dump(arena, spec->json)},
        {"partition-spec-id", number_text(arena, spec->id)},
        {"format-version", number_text(arena, metadata->format_version)},
        {"content", content == ICEBERG_DATA ? "data" : "deletes"},
    };
    return tarn_properties_copy(arena, &(tarn_properties){pairs, COUNT(pairs)});
}

static tarn_error *encode_manifest(const tarn_iceberg_metadata *metadata, tarn_arena *arena,
                                   const tarn_iceberg_spec *spec, int64_t content, tarn_iceberg_entries entries,
                                   tarn_str *out) {
    tarn_iceberg_entry *rows = NEW_ARRAY(arena, tarn_iceberg_entry, entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        rows[i] = *entries.items[i];
        tarn_buf tuple = {.arena = arena};
        for (size_t j = 0; j < spec->fields.count; j++)
            tarn_iceberg_value_to_avro(&tuple, &spec->fields.items[j].type, rows[i].partition.items[j]);
        rows[i].tuple = (tarn_avro_value){.encoded = {tarn_buf_finish(&tuple), tuple.size}};
    }
    tarn_avro_layout layout = tarn_iceberg_entry_layout(arena);
    return tarn_avro_write(
        arena, &(tarn_avro_file){manifest_header(arena, metadata, spec, content), rows, entries.count}, &layout, out);
}

static tarn_error *put_metadata(const tarn_iceberg_writer *writer, const char *name, tarn_str bytes,
                                const char **path) {
    tarn_store *store = writer->table->base.ref.store;
    const char *url =
        *PUSH(writer->arena, writer->written, tarn_iceberg_metadata_url(writer->table, writer->arena, name));
    *path = tarn_iceberg_recorded_path(writer->table, writer->arena, url);
    return store->ops->put(store, url, bytes);
}

// "First Row ID Assignment"
static void assign_row_ids(tarn_iceberg_writer *writer, tarn_iceberg_manifest *manifest, int64_t row_count) {
    if (writer->table->metadata->format_version < 3 || manifest->content != ICEBERG_DATA ||
        manifest->first_row_id != TARN_UNKNOWN)
        return;
    manifest->first_row_id = writer->next_row_id;
    writer->next_row_id += row_count;
}

static tarn_error *write_manifest(tarn_iceberg_writer *writer, const tarn_iceberg_spec *spec, int64_t content,
                                  tarn_iceberg_entries entries, tarn_iceberg_manifest *out) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_str bytes;
    const char *path;
    int64_t rows_without_ids = 0;
    EACH(entry, entries) {
        if ((*entry)->partition.count != spec->fields.count)
            return tarn_fail(TARN_INVALID, "file \"%s\" does not fit partition spec %d", (*entry)->url, spec->id);
        if ((*entry)->status != ICEBERG_DELETED && (*entry)->first_row_id == TARN_UNKNOWN)
            rows_without_ids += (*entry)->row_count;
    }
    TRY(encode_manifest(writer->table->metadata, &scratch, spec, content, entries, &bytes));
    TRY(put_metadata(writer, tarn_text_format(&scratch, "%s-m%zu.avro", writer->uuid, writer->written->count), bytes,
                     &path));
    *out = (tarn_iceberg_manifest){.path = tarn_str_of(path),
                                   .size_bytes = (int64_t)bytes.size,
                                   .spec_id = spec->id,
                                   .content = content,
                                   .snapshot_id = writer->snapshot_id,
                                   .sequence_number = writer->sequence_number,
                                   .first_row_id = TARN_UNKNOWN,
                                   .summaries = summarize(writer->arena, spec, entries)};
    tarn_iceberg_manifest_count(out, entries);
    assign_row_ids(writer, out, rows_without_ids);
    return tarn_iceberg_entries_remember(writer->table, out, bytes);
}

static tarn_error *write_pending(tarn_iceberg_writer *writer, const tarn_iceberg_pending_manifest *pending,
                                 tarn_iceberg_manifests *out) {
    const tarn_iceberg_spec *spec = tarn_iceberg_find_spec(writer->table->metadata, pending->manifest.spec_id);
    if (!spec || spec->unknown)
        return tarn_fail(TARN_UNSUPPORTED, "cannot write table \"%s\": the partition transform \"%s\" is not supported",
                         writer->table->base.ref.name, spec ? spec->unknown : "");
    int64_t limit_bytes;
    TRY(target_bytes(writer, &limit_bytes));
    for (size_t end = pending->entries.count, start = end; end; end = start) { // the list has the newest first
        for (int64_t bytes = 0; start && bytes <= limit_bytes;) bytes += entry_bytes(pending->entries.items[--start]);
        TRY(write_manifest(writer, spec, pending->manifest.content,
                           (tarn_iceberg_entries){pending->entries.items + start, end - start},
                           PUSH(writer->arena, out, (tarn_iceberg_manifest){0})));
    }
    return NULL;
}

/* Version 1 may have left out counts that later versions require. */
static tarn_error *keep_pending(tarn_iceberg_writer *writer, tarn_iceberg_pending_manifest *pending,
                                tarn_iceberg_manifests *out) {
    tarn_iceberg_manifest *kept = PUSH(writer->arena, out, pending->manifest);
    bool is_counted = true;
    for (int status = 0; status < ICEBERG_STATUSES; status++)
        is_counted &= kept->files[status] >= 0 && kept->rows[status] >= 0;
    if (!is_counted) {
        TRY(tarn_iceberg_pending_manifest_load(writer, pending));
        tarn_iceberg_manifest_count(kept, pending->entries);
    }
    if (kept->snapshot_id == TARN_UNKNOWN) kept->snapshot_id = 0;
    assign_row_ids(writer, kept, kept->rows[ICEBERG_ADDED] + kept->rows[ICEBERG_EXISTING]);
    return NULL;
}

tarn_error *tarn_iceberg_write_manifests(tarn_iceberg_writer *writer, tarn_iceberg_pending_manifests pending_list,
                                         tarn_iceberg_manifests *out) {
    EACH(pending, pending_list)
        TRY(pending->is_new ? write_pending(writer, pending, out) : keep_pending(writer, pending, out));
    return NULL;
}

tarn_error *tarn_iceberg_write_list(const tarn_iceberg_writer *writer, tarn_iceberg_manifests manifests,
                                    const tarn_iceberg_snapshot *parent, const char **path) {
    SCOPED(tarn_arena) scratch = {0};
    const tarn_iceberg_metadata *metadata = writer->table->metadata;
    tarn_property header[] = {
        {"avro.schema", tarn_iceberg_manifest_schema(&scratch, metadata->format_version)},
        {"snapshot-id", number_text(&scratch, writer->snapshot_id)},
        {"parent-snapshot-id", parent ? number_text(&scratch, parent->id) : "null"},
        {"format-version", number_text(&scratch, metadata->format_version)},
        {"sequence-number", number_text(&scratch, writer->sequence_number)}, // from version 2
        {"first-row-id", number_text(&scratch, metadata->next_row_id)},      // from version 3
    };
    size_t key_count = COUNT(header) - (size_t)(ICEBERG_NEWEST_FORMAT - metadata->format_version);
    tarn_avro_layout layout = tarn_iceberg_manifest_layout(&scratch);
    tarn_str bytes;
    TRY(tarn_avro_write(&scratch, &(tarn_avro_file){{header, key_count}, manifests.items, manifests.count}, &layout,
                        &bytes));
    TRY(put_metadata(writer, tarn_text_format(&scratch, "snap-%" PRId64 "-%s.avro", writer->snapshot_id, writer->uuid),
                     bytes, path));
    return tarn_iceberg_manifests_remember(writer->table, *path, bytes);
}
