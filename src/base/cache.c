#include "base/cache.h"

#include "base/lock.h"

#include <sys/queue.h>

enum { BUCKETS = 1 << 14, ENTRY_BYTES = 3 << 10 /* the first blocks of its arena and of its value's */ };

typedef struct entry {
    tarn_arena arena; // holds the entry itself, and its value
    LIST_ENTRY(entry) in_bucket;
    TAILQ_ENTRY(entry) by_use;
    tarn_str key;
    const void *value;
    tarn_arena *shared;
    size_t cost_bytes;
} entry;

struct tarn_cache {
    pthread_mutex_t lock;
    size_t budget_bytes, spent_bytes;
    TAILQ_HEAD(, entry) by_use; // the latest used last
    LIST_HEAD(bucket, entry) buckets[BUCKETS];
};

static struct bucket *bucket_of(tarn_cache *cache, tarn_str key) {
    return &cache->buckets[tarn_str_hash(key) % BUCKETS];
}

static entry *find(tarn_cache *cache, tarn_str key) {
    entry *found = LIST_FIRST(bucket_of(cache, key));
    while (found && !tarn_str_equal(found->key, key)) found = LIST_NEXT(found, in_bucket);
    return found;
}

static void free_entry(void *resource) {
    tarn_arena_release(&((entry *)resource)->arena);
}

/* A large value takes long to free, so that is left to `bin`, which outlasts the lock. */
static void evict(tarn_cache *cache, entry *old, tarn_arena *bin) {
    LIST_REMOVE(old, in_bucket);
    TAILQ_REMOVE(&cache->by_use, old, by_use);
    cache->spent_bytes -= old->cost_bytes;
    tarn_arena_defer(bin, free_entry, old);
}

static void free_cache(void *resource) {
    tarn_cache *cache = resource;
    SCOPED(tarn_arena) bin = {0};
    while (!TAILQ_EMPTY(&cache->by_use)) evict(cache, TAILQ_FIRST(&cache->by_use), &bin);
}

tarn_cache *tarn_cache_new(tarn_arena *arena, size_t budget_bytes) {
    tarn_cache *cache = NEW(arena, tarn_cache);
    pthread_mutex_init(&cache->lock, NULL);
    cache->budget_bytes = budget_bytes;
    TAILQ_INIT(&cache->by_use);
    tarn_arena_defer(arena, free_cache, cache);
    return cache;
}

const void *tarn_cache_get(tarn_cache *cache, tarn_arena *holder, tarn_str key) {
    LOCKED(&cache->lock);
    entry *found = find(cache, key);
    if (!found) return NULL;
    TAILQ_REMOVE(&cache->by_use, found, by_use);
    TAILQ_INSERT_TAIL(&cache->by_use, found, by_use);
    tarn_shared_hold(holder, found->shared);
    return found->value;
}

void tarn_cache_put(tarn_cache *cache, tarn_str key, const void *value, tarn_arena *shared, size_t cost_bytes) {
    cost_bytes += ENTRY_BYTES + key.size;
    SCOPED(tarn_arena) bin = {0};
    LOCKED(&cache->lock);
    entry *old = find(cache, key);
    if (old) evict(cache, old, &bin);
    if (cost_bytes > cache->budget_bytes) return;
    while (cache->spent_bytes + cost_bytes > cache->budget_bytes) evict(cache, TAILQ_FIRST(&cache->by_use), &bin);

    tarn_arena arena = {0};
    entry *added = NEW(&arena, entry);
    *added = (entry){.key = tarn_str_copy(&arena, key), .value = value, .shared = shared, .cost_bytes = cost_bytes};
    tarn_shared_hold(&arena, shared);
    added->arena = arena;
    LIST_INSERT_HEAD(bucket_of(cache, key), added, in_bucket);
    TAILQ_INSERT_TAIL(&cache->by_use, added, by_use);
    cache->spent_bytes += cost_bytes;
}
