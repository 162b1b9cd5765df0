/* One store for each bucket, so that each signs in once. */
#include "base/lock.h"
#include "base/url.h"
#include "catalog/internal/shared.h"

#include <string.h>

struct tarn_pooled_store {
    const char *bucket;
    tarn_store *store;
};

void tarn_store_pool_init(tarn_store_pool *pool, const tarn_properties *options) {
    *pool = (tarn_store_pool){.lock = PTHREAD_MUTEX_INITIALIZER};
    pool->options = tarn_properties_copy(&pool->arena, options);
}

tarn_error *tarn_store_pool_get(tarn_store_pool *pool, tarn_arena *arena, const char *url, tarn_store **out) {
    tarn_url parts = tarn_url_split(arena, url);
    const char *bucket = tarn_text_format(arena, "%s://%s", parts.scheme, parts.authority);
    LOCKED(&pool->lock);
    *out = NULL;
    EACH(pooled, pool->stores)
        if (strcmp(pooled->bucket, bucket) == 0) *out = pooled->store;
    if (!*out) {
        TRY(tarn_store_open(url, &pool->options, out));
        tarn_store_keep(&pool->arena, *out);
        PUSH(&pool->arena, &pool->stores, (struct tarn_pooled_store){tarn_text_copy(&pool->arena, bucket), *out});
    }
    tarn_store_keep(arena, tarn_store_retain(*out));
    return NULL;
}

void tarn_store_pool_release(tarn_store_pool *pool) {
    tarn_arena_release(&pool->arena);
    pthread_mutex_destroy(&pool->lock);
}
