#include "iceberg/metadata/cache.h"

#include "base/map.h"
#include "base/shared.h"

#include <pthread.h>

enum { VERSIONS_PER_GENERATION = 2 };

typedef struct {
    tarn_arena *arena; // shared; holds the item itself
    tarn_str key;
    const void *value;
} item;

typedef struct {
    tarn_arena arena; // holds a reference to each item
    tarn_map items;
} generation;

struct tarn_iceberg_cache {
    tarn_arena *arena; // shared; holds the cache itself
    pthread_mutex_t lock;
    generation generations[2];
    unsigned age; // in versions
};

static void clear(generation *items) {
    tarn_arena_release(&items->arena);
    items->items = (tarn_map){.arena = &items->arena};
}

static void release_cache(void *resource) {
    tarn_iceberg_cache *cache = resource;
    for (size_t i = 0; i < COUNT(cache->generations); i++) clear(&cache->generations[i]);
    pthread_mutex_destroy(&cache->lock);
}

tarn_iceberg_cache *tarn_iceberg_cache_share(tarn_arena *arena, tarn_iceberg_cache *cache) {
    if (cache) {
        tarn_shared_hold(arena, cache->arena);
        return cache;
    }
    tarn_arena *own = tarn_shared_new(arena);
    cache = NEW(own, tarn_iceberg_cache);
    *cache = (tarn_iceberg_cache){own, PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < COUNT(cache->generations); i++) clear(&cache->generations[i]);
    tarn_arena_defer(own, release_cache, cache);
    return cache;
}

static generation *generation_at(tarn_iceberg_cache *cache, unsigned back) {
    return &cache->generations[(cache->age / VERSIONS_PER_GENERATION + back) % 2];
}

/* Puts the item in the young generation. If the cache has none under this key, it takes `fresh`, which may be NULL. */
static item *promote(tarn_iceberg_cache *cache, tarn_arena *holder, tarn_str key, item *fresh) {
    pthread_mutex_lock(&cache->lock);
    generation *young = generation_at(cache, 0);
    item *found = tarn_map_get(&young->items, key);
    if (!found && (found = tarn_map_get(&generation_at(cache, 1)->items, key) ?: fresh)) {
        tarn_shared_hold(&young->arena, found->arena);
        tarn_map_put(&young->items, found->key, found);
    }
    if (found && holder) tarn_shared_hold(holder, found->arena);
    pthread_mutex_unlock(&cache->lock);
    return found;
}

tarn_error *tarn_iceberg_cache_get(tarn_iceberg_cache *cache, tarn_arena *holder, tarn_str key,
                                   tarn_iceberg_loader *load, void *context, const void **out) {
    item *found = promote(cache, holder, key, NULL);
    if (!found) {
        SCOPED(tarn_arena) loading = {0};
        tarn_arena *own = tarn_shared_new(&loading);
        item *fresh = NEW(own, item);
        *fresh = (item){own, tarn_str_copy(own, key)};
        TRY(load(context, own, &fresh->value));
        found = promote(cache, holder, key, fresh);
    }
    *out = found->value;
    return NULL;
}

bool tarn_iceberg_cache_touch(tarn_iceberg_cache *cache, tarn_str key) {
    return promote(cache, NULL, key, NULL) != NULL;
}

void tarn_iceberg_cache_age(tarn_iceberg_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    if (++cache->age % VERSIONS_PER_GENERATION == 0) clear(generation_at(cache, 0));
    pthread_mutex_unlock(&cache->lock);
}
