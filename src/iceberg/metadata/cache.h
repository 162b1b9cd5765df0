/* What was read from a table's immutable files, shared by its snapshots. Safe to share between threads.
 * An item is forgotten once it has gone untouched for a few versions of the table. */
#pragma once

#include "base/error.h"
#include "base/str.h"

typedef struct tarn_iceberg_cache tarn_iceberg_cache;

/* A reference to `cache`, or a new cache if that is NULL, which the arena holds. */
tarn_iceberg_cache *tarn_iceberg_cache_share(tarn_arena *arena, tarn_iceberg_cache *cache);

typedef tarn_error *tarn_iceberg_loader(void *context, tarn_arena *arena, const void **out);
/* The item lives as long as `holder`. No lock is held while it is loaded. */
tarn_error *tarn_iceberg_cache_get(tarn_iceberg_cache *cache, tarn_arena *holder, tarn_str key,
                                   tarn_iceberg_loader *load, void *context, const void **out);
/* Says that an item is still of use, and whether the cache has it. */
bool tarn_iceberg_cache_touch(tarn_iceberg_cache *cache, tarn_str key);
/* Says that the table has a new version. */
void tarn_iceberg_cache_age(tarn_iceberg_cache *cache);
