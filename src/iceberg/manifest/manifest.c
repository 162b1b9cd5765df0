/* Reading manifest lists and manifests. */
#include "iceberg/manifest/manifest.h"

#include "base/interrupt.h"
#include "base/url.h"
#include "iceberg/manifest/values.h"
#include "store/parallel.h"

#include <inttypes.h>
#include <sys/param.h>

/* What to load: a snapshot's list, or a manifest. `bytes` are given where they were just written. */
typedef struct {
    const tarn_iceberg_table *table;
    const tarn_iceberg_snapshot *snapshot;
    const tarn_iceberg_manifest *manifest;
    tarn_str path, bytes;
} request;

int64_t tarn_iceberg_live_files(const tarn_iceberg_manifest *manifest) {
    int64_t added = manifest->files[ICEBERG_ADDED], existing = manifest->files[ICEBERG_EXISTING];
    return added < 0 || existing < 0 || added > INT32_MAX || existing > INT32_MAX ? TARN_UNKNOWN : added + existing;
}

void tarn_iceberg_manifest_count(tarn_iceberg_manifest *manifest, tarn_iceberg_entries entries) {
    manifest->min_sequence_number = manifest->sequence_number;
    for (int status = 0; status < ICEBERG_STATUSES; status++) manifest->files[status] = manifest->rows[status] = 0;
    EACH(each, entries) {
        const tarn_iceberg_entry *entry = *each;
        manifest->files[entry->status]++;
        manifest->rows[entry->status] += entry->row_count;
        if (entry->status != ICEBERG_DELETED && entry->sequence_number != TARN_UNKNOWN)
            manifest->min_sequence_number = MIN(manifest->min_sequence_number, entry->sequence_number);
    }
}

static tarn_error *encrypted(const tarn_iceberg_table *table) {
    return tarn_fail(TARN_UNSUPPORTED, "cannot read table \"%s\": Iceberg encryption is not supported",
                     table->base.ref.name);
}

static tarn_error *read_avro(const request *wanted, tarn_arena *arena, const char *kind, tarn_avro_layout layout,
                             tarn_avro_file *out, int64_t *size_bytes) {
    SCOPED(tarn_arena) scratch = {0};
    const char *url = tarn_iceberg_resolve(wanted->table, &scratch, wanted->path);
    tarn_str bytes = wanted->bytes;
    TRY(tarn_interrupt_check());
    if (!bytes.data) TRY(tarn_iceberg_get(wanted->table, &scratch, kind, url, &bytes));
    *size_bytes = (int64_t)bytes.size;
    tarn_error *reason = tarn_avro_read(arena, bytes, &layout, out);
    if (!reason) return NULL;
    tarn_error *err = tarn_fail(reason->code, "cannot read %s \"%s\": %s", kind, url, reason->message);
    tarn_error_free(reason);
    return err;
}

static tarn_error *damaged(const request *wanted, const char *kind, const char *reason) {
    SCOPED(tarn_arena) scratch = {0};
    return tarn_fail(TARN_DAMAGED, "cannot read %s \"%s\": %s", kind,
                     tarn_iceberg_resolve(wanted->table, &scratch, wanted->path), reason);
}

/* Version 1 may name its manifests in the snapshot, and then only their headers know their specs. */
static tarn_error *read_inline_list(const request *wanted, tarn_arena *arena, tarn_iceberg_manifests *out) {
    json_t *paths = json_object_get(wanted->snapshot->json, "manifests");
    if (!json_is_array(paths))
        return tarn_fail(TARN_DAMAGED, "snapshot %" PRId64 " of table \"%s\" has no manifest list",
                         wanted->snapshot->id, wanted->table->base.ref.name);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        SCOPED(tarn_arena) scratch = {0};
        tarn_iceberg_manifest manifest = {
            .path = tarn_str_copy(arena, tarn_str_of(json_string_value(json_array_get(paths, i)) ?: "")),
            .snapshot_id = wanted->snapshot->id,
            .first_row_id = TARN_UNKNOWN,
            .files = {TARN_UNKNOWN, TARN_UNKNOWN, TARN_UNKNOWN},
            .rows = {TARN_UNKNOWN, TARN_UNKNOWN, TARN_UNKNOWN}};
        tarn_avro_file file;
        TRY(read_avro(&(request){wanted->table, .path = manifest.path}, &scratch, "manifest",
                      tarn_iceberg_entry_layout(&scratch), &file, &manifest.size_bytes));
        TRY(tarn_properties_i64(&file.metadata, "partition-spec-id", &manifest.spec_id));
        PUSH(arena, out, manifest);
    }
    return NULL;
}

/* An Avro file that is cut between two blocks is well formed, so only the summary can tell. */
static bool lacks_files(const tarn_iceberg_snapshot *snapshot, tarn_iceberg_manifests manifests) {
    int64_t expected = tarn_iceberg_summary_number(snapshot, "total-data-files");
    if (!tarn_iceberg_summary_text(snapshot, ICEBERG_CHANGE_ID)) return expected > 0 && !manifests.count;
    expected += tarn_iceberg_summary_number(snapshot, "total-delete-files");
    EACH(manifest, manifests) expected -= tarn_iceberg_live_files(manifest);
    return expected > 0;
}

static tarn_error *load_list(void *context, tarn_arena *arena, const void **out) {
    const request *wanted = context;
    tarn_iceberg_manifests *manifests = NEW(arena, tarn_iceberg_manifests);
    *out = manifests;
    if (!wanted->path.data) return read_inline_list(wanted, arena, manifests);
    tarn_avro_file file;
    int64_t size_bytes;
    TRY(read_avro(wanted, arena, "manifest list", tarn_iceberg_manifest_layout(arena), &file, &size_bytes));
    *manifests = (tarn_iceberg_manifests){file.records, file.count, file.count};
    EACH(manifest, *manifests) {
        // Appendix E, "Reading v1 metadata for v2"
        manifest->content = MAX(manifest->content, ICEBERG_DATA);
        manifest->sequence_number = MAX(manifest->sequence_number, 0);
        manifest->min_sequence_number = MAX(manifest->min_sequence_number, 0);
        if (manifest->content > 1) return damaged(wanted, "manifest list", "a manifest holds neither data nor deletes");
    }
    if (wanted->snapshot && lacks_files(wanted->snapshot, *manifests))
        return damaged(wanted, "manifest list", "it is cut short");
    return NULL;
}

static tarn_error *decode_partition(tarn_arena *arena, const tarn_iceberg_spec *spec, tarn_iceberg_entry *entry) {
    const tarn_avro_type *tuple = entry->tuple.type;
    size_t count = spec->fields.count;
    entry->partition = (tarn_values){NEW_ARRAY(arena, tarn_value, count), count, count};
    if (!count) return NULL;
    if (!tuple || tuple->kind != TARN_AVRO_RECORD || tuple->fields.count != count)
        return tarn_fail(TARN_DAMAGED, "a partition does not fit spec %d", spec->id);
    // By position, since version 1 had no lasting ids; but by id where the writer put the fields in another order.
    tarn_avro_items values = {.rest = entry->tuple};
    for (tarn_avro_value value; tarn_avro_next(&values, &value);) {
        size_t at = (size_t)values.index - 1;
        for (size_t i = 0; i < count; i++)
            if (spec->fields.items[i].id == tuple->fields.items[values.index - 1].id &&
                tarn_text_equal(spec->fields.items[i].name, tuple->fields.items[values.index - 1].name))
                at = i;
        TRY(tarn_iceberg_value_from_avro(arena, &spec->fields.items[at].type, value, &entry->partition.items[at]));
    }
    return NULL;
}

/* Before `referenced_data_file`, writers told the one file by equal bounds. */
static const char *target_of(const tarn_iceberg_table *table, tarn_arena *arena, const tarn_iceberg_entry *entry) {
    tarn_str lower, upper;
    if (entry->referenced_path.data) return tarn_iceberg_resolve(table, arena, entry->referenced_path);
    if (tarn_avro_bytes(tarn_avro_lookup(entry->lower_bounds, ICEBERG_FILE_PATH_ID), &lower) &&
        tarn_avro_bytes(tarn_avro_lookup(entry->upper_bounds, ICEBERG_FILE_PATH_ID), &upper) &&
        tarn_str_equal(lower, upper))
        return tarn_iceberg_resolve(table, arena, lower);
    return NULL;
}

// "Sequence Number Inheritance" and "First Row ID Inheritance"
static const char *inherit(tarn_iceberg_entry *entry, const tarn_iceberg_manifest *manifest, int64_t *next_row_id) {
    entry->content = MAX(entry->content, ICEBERG_DATA);
    entry->spec_id = manifest->spec_id;
    if (entry->status < 0 || entry->status >= ICEBERG_STATUSES) return "an entry has an unknown status";
    if (entry->content > ICEBERG_EQUALITY_DELETES ||
        (entry->content == ICEBERG_DATA) != (manifest->content == ICEBERG_DATA))
        return "an entry has the wrong kind of content";
    if (entry->size_bytes < 0 || entry->row_count < TARN_UNKNOWN ||
        entry->row_count > INT64_MAX / TARN_AVRO_MAX_RECORDS)
        return "an entry has an impossible size";
    if (entry->snapshot_id == TARN_UNKNOWN) entry->snapshot_id = manifest->snapshot_id;
    if (entry->status == ICEBERG_ADDED || manifest->sequence_number == 0) {
        if (entry->sequence_number == TARN_UNKNOWN) entry->sequence_number = manifest->sequence_number;
        if (entry->file_sequence_number == TARN_UNKNOWN) entry->file_sequence_number = manifest->sequence_number;
    }
    if (entry->status == ICEBERG_DELETED) return NULL;
    if (entry->sequence_number == TARN_UNKNOWN) return "an existing entry has no sequence number";
    if (entry->content == ICEBERG_DATA && entry->first_row_id == TARN_UNKNOWN && *next_row_id != TARN_UNKNOWN) {
        entry->first_row_id = *next_row_id;
        if (__builtin_add_overflow(*next_row_id, entry->row_count, next_row_id)) return "its row ids overflow";
    }
    return NULL;
}

static tarn_error *read_entries(const request *wanted, tarn_arena *arena, tarn_iceberg_entries *entries) {
    const tarn_iceberg_manifest *manifest = wanted->manifest;
    const tarn_iceberg_spec *spec = tarn_iceberg_find_spec(wanted->table->metadata, manifest->spec_id);
    if (manifest->key_metadata.size) return encrypted(wanted->table);
    if (!spec) return damaged(wanted, "manifest", "the table lacks its partition spec");
    tarn_avro_file file;
    int64_t size_bytes, next_row_id = manifest->first_row_id;
    TRY(read_avro(wanted, arena, "manifest", tarn_iceberg_entry_layout(arena), &file, &size_bytes));

    *entries = (tarn_iceberg_entries){NEW_ARRAY(arena, const tarn_iceberg_entry *, file.count), 0, file.count};

    int64_t live = 0;
    for (tarn_iceberg_entry *entry = file.records; entries->count < file.count; entry++) {
        const char *fault = inherit(entry, manifest, &next_row_id);
        if (fault) return damaged(wanted, "manifest", fault);
        if (entry->key_metadata.size) return encrypted(wanted->table);
        TRY_CTX(decode_partition(arena, spec, entry), "reading manifest \"%.*s\"", STR_ARG(wanted->path));
        entry->url = tarn_iceberg_resolve(wanted->table, arena, entry->path);
        if (entry->content == ICEBERG_POSITION_DELETES) entry->target_url = target_of(wanted->table, arena, entry);
        live += entry->status != ICEBERG_DELETED;
        PUSH(arena, entries, entry);
    }
    bool is_short = size_bytes < manifest->size_bytes && (live < tarn_iceberg_live_files(manifest) || !file.count);
    return is_short ? damaged(wanted, "manifest", "it is cut short") : NULL;
}

static tarn_error *load_entries(void *context, tarn_arena *arena, const void **out) {
    tarn_iceberg_entries *entries = NEW(arena, tarn_iceberg_entries);
    *out = entries;
    return read_entries(context, arena, entries);
}

/* A manifest's entries depend on what they inherit, which a new list may assign. */
static tarn_str manifest_key(tarn_arena *arena, const tarn_iceberg_manifest *manifest) {
    tarn_buf key = {.arena = arena};
    int64_t inherited[] = {manifest->sequence_number, manifest->first_row_id};
    tarn_buf_add(&key, manifest->path);
    tarn_buf_add(&key, (tarn_str){(const char *)inherited, sizeof inherited});
    return tarn_buf_bytes(&key);
}

static tarn_error *list_request(const tarn_iceberg_table *table, const tarn_iceberg_snapshot *snapshot, request *out) {
    const char *path = json_string_value(json_object_get(snapshot->json, "manifest-list"));
    *out = (request){table, snapshot, .path = path ? tarn_str_of(path) : (tarn_str){0}};
    if (table->base.ref.planner)
        return tarn_fail(TARN_UNSUPPORTED,
                         "cannot read the manifests of table \"%s\": its catalog demands scan planning",
                         table->base.ref.name);
    return json_string_value(json_object_get(snapshot->json, "key-id")) ? encrypted(table) : NULL;
}

tarn_error *tarn_iceberg_manifests_of(const tarn_iceberg_table *table, tarn_arena *arena,
                                      const tarn_iceberg_snapshot *snapshot, tarn_iceberg_manifests *out) {
    *out = (tarn_iceberg_manifests){0};
    if (!snapshot) return NULL;
    SCOPED(tarn_arena) scratch = {0};
    request wanted;
    const void *loaded;
    TRY(list_request(table, snapshot, &wanted));
    tarn_str key = wanted.path.data ? wanted.path : (tarn_str){(const char *)&snapshot->id, sizeof snapshot->id};
    TRY(tarn_iceberg_cache_get(table->cache, arena, key, load_list, &wanted, &loaded));
    *out = *(const tarn_iceberg_manifests *)loaded;
    EACH(manifest, *out) tarn_iceberg_cache_touch(table->cache, manifest_key(&scratch, manifest));
    return NULL;
}

tarn_error *tarn_iceberg_manifests_read(const tarn_iceberg_table *table, tarn_arena *arena,
                                        const tarn_iceberg_snapshot *snapshot, tarn_iceberg_manifests *out) {
    request wanted;
    const void *loaded;
    TRY(list_request(table, snapshot, &wanted));
    TRY(load_list(&wanted, arena, &loaded));
    *out = *(const tarn_iceberg_manifests *)loaded;
    return NULL;
}

tarn_error *tarn_iceberg_manifests_remember(const tarn_iceberg_table *table, const char *path, tarn_str bytes) {
    SCOPED(tarn_arena) scratch = {0};
    request written = {table, .path = tarn_str_of(path), .bytes = bytes};
    const void *loaded;
    return tarn_iceberg_cache_get(table->cache, &scratch, written.path, load_list, &written, &loaded);
}

static tarn_error *cached_entries(tarn_arena *arena, request wanted, tarn_iceberg_entries *out) {
    SCOPED(tarn_arena) scratch = {0};
    const void *loaded;
    TRY(tarn_iceberg_cache_get(wanted.table->cache, arena, manifest_key(&scratch, wanted.manifest), load_entries,
                               &wanted, &loaded));
    *out = *(const tarn_iceberg_entries *)loaded;
    return NULL;
}

tarn_error *tarn_iceberg_entries_of(const tarn_iceberg_table *table, tarn_arena *arena,
                                    const tarn_iceberg_manifest *manifest, tarn_iceberg_entries *out) {
    return cached_entries(arena, (request){table, .manifest = manifest, .path = manifest->path}, out);
}

size_t tarn_iceberg_read_width(const tarn_iceberg_table *table) {
    return tarn_url_is_local(table->root) ? 2 : 16;
}

static tarn_error *prefetch_one(void *requests, size_t index) {
    SCOPED(tarn_arena) scratch = {0};
    return cached_entries(&scratch, ((request *)requests)[index], &(tarn_iceberg_entries){0});
}

tarn_error *tarn_iceberg_prefetch(const tarn_iceberg_table *table, tarn_iceberg_manifests manifests) {
    SCOPED(tarn_arena) scratch = {0};
    LIST(request) requests = {0};
    EACH(manifest, manifests)
        if (!tarn_iceberg_cache_touch(table->cache, manifest_key(&scratch, manifest)))
            PUSH(&scratch, &requests, (request){table, .manifest = manifest, .path = manifest->path});
    return tarn_in_parallel(requests.count, tarn_iceberg_read_width(table), prefetch_one, requests.items);
}

tarn_error *tarn_iceberg_entries_read(const tarn_iceberg_table *table, tarn_arena *arena,
                                      const tarn_iceberg_manifest *manifest, tarn_iceberg_entries *out) {
    return read_entries(&(request){table, .manifest = manifest, .path = manifest->path}, arena, out);
}

tarn_error *tarn_iceberg_entries_remember(const tarn_iceberg_table *table, const tarn_iceberg_manifest *manifest,
                                          tarn_str bytes) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_iceberg_entries entries;
    return cached_entries(&scratch, (request){table, .manifest = manifest, .path = manifest->path, .bytes = bytes},
                          &entries);
}
