/* The files that a table's snapshots need. They are read from the store, not the cache: there may be too many to
 * keep, and a check should see what is really there. */
#include "base/lock.h"
#include "iceberg/manifest/manifest.h"
#include "store/parallel.h"

typedef struct {
    const tarn_iceberg_table *table;
    const tarn_iceberg_snapshot *snapshots;
    pthread_mutex_t lock; // guards all below
    tarn_arena *arena;
    tarn_map seen;
    tarn_iceberg_manifests manifests;
    tarn_objects objects;
} collection;

/* False if it was there already. */
static bool need(collection *needed, const char *url, int64_t size_bytes) {
    if (tarn_map_get(&needed->seen, tarn_str_of(url))) return false;
    url = tarn_text_copy(needed->arena, url);
    tarn_map_put(&needed->seen, tarn_str_of(url), url);
    PUSH(needed->arena, &needed->objects, (tarn_object){url, size_bytes});
    return true;
}

static void need_path(collection *needed, json_t *object, const char *key) {
    const char *path = json_string_value(json_object_get(object, key));
    if (path) need(needed, tarn_iceberg_resolve(needed->table, needed->seen.arena, tarn_str_of(path)), TARN_UNKNOWN);
}

static tarn_error *need_manifests(void *context, size_t index) {
    collection *needed = context;
    SCOPED(tarn_arena) scratch = {0};
    tarn_iceberg_manifests manifests;
    TRY(tarn_iceberg_manifests_read(needed->table, &scratch, &needed->snapshots[index], &manifests));
    LOCKED(&needed->lock);
    need_path(needed, needed->snapshots[index].json, "manifest-list");
    EACH(manifest, manifests) {
        if (!need(needed, tarn_iceberg_resolve(needed->table, &scratch, manifest->path), TARN_UNKNOWN)) continue;
        tarn_iceberg_manifest *kept = PUSH(needed->seen.arena, &needed->manifests, *manifest);
        kept->path = tarn_str_copy(needed->seen.arena, manifest->path);
    }
    return NULL;
}

static tarn_error *need_entries(void *context, size_t index) {
    collection *needed = context;
    SCOPED(tarn_arena) scratch = {0};
    tarn_iceberg_entries entries;
    TRY(tarn_iceberg_entries_read(needed->table, &scratch, &needed->manifests.items[index], &entries));
    LOCKED(&needed->lock);
    EACH(entry, entries)
        if ((*entry)->status != ICEBERG_DELETED) need(needed, (*entry)->url, (*entry)->size_bytes);
    return NULL;
}

static void need_logs_and_statistics(collection *needed) {
    static const struct {
        const char *list, *key;
    } places[] = {{"metadata-log", "metadata-file"},
                  {"statistics", "statistics-path"},
                  {"partition-statistics", "statistics-path"}};
    for (size_t i = 0; i < COUNT(places); i++) {
        json_t *list = json_object_get(needed->table->metadata->json, places[i].list);
        for (size_t j = 0; j < json_array_size(list); j++) need_path(needed, json_array_get(list, j), places[i].key);
    }
}

/* A snapshot's files are needed for as long as metadata lists it, however old it is: TARN_EXPIRE is what lets go. */
tarn_error *tarn_iceberg_needed_files(tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena, int64_t since_ms,
                                      tarn_objects *out) {
    (void)engine;
    SCOPED(tarn_arena) scratch = {0};
    const tarn_iceberg_table *table = tarn_iceberg_table_of(snapshot);
    collection needed = {table, table->head, PTHREAD_MUTEX_INITIALIZER, arena, {.arena = &scratch}};
    size_t count = table->head != NULL;
    if (snapshot->metadata_url) need(&needed, snapshot->metadata_url, TARN_UNKNOWN);
    if (since_ms != TARN_UNKNOWN) {
        needed.snapshots = table->metadata->snapshots.items;
        count = table->metadata->snapshots.count;
        need_logs_and_statistics(&needed);
    }
    TRY(tarn_in_parallel(count, tarn_iceberg_read_width(table), need_manifests, &needed));
    TRY(tarn_in_parallel(needed.manifests.count, tarn_iceberg_read_width(table), need_entries, &needed));
    *out = needed.objects;
    return NULL;
}
