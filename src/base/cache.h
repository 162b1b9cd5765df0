/* Values by key, within a budget of memory: the one that has gone unused the longest makes room. Safe to share between
 * threads. A value lives in a shared arena, so it outlasts its place here for as long as a reader holds it. */
#pragma once

#include "base/shared.h"
#include "base/str.h"

typedef struct tarn_cache tarn_cache;

/* It lives as long as `arena`. */
tarn_cache *tarn_cache_new(tarn_arena *arena, size_t budget_bytes);
/* NULL if there is none. */
const void *tarn_cache_get(tarn_cache *cache, tarn_arena *holder, tarn_str key);
/* Replaces any value of that key. One that costs more than the whole budget isn't kept. */
void tarn_cache_put(tarn_cache *cache, tarn_str key, const void *value, tarn_arena *shared, size_t cost_bytes);
