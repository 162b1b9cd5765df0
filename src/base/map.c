#include "base/map.h"

typedef struct tarn_map_slot {
    uint64_t hash; // 0 in a free slot
    tarn_str key;
    const void *value;
} slot;

static uint64_t hash_of(tarn_str key) {
    return tarn_str_hash(key) | UINT64_C(1) << 63;
}

/* The key's slot, or the free one where it would go. */
static slot *probe(const tarn_map *map, uint64_t hash, tarn_str key) {
    for (size_t i = hash;; i++) {
        slot *at = &map->slots[i & (map->capacity - 1)];
        if (!at->hash || (at->hash == hash && tarn_str_equal(at->key, key))) return at;
    }
}

static void grow(tarn_map *map) {
    tarn_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = NEW_ARRAY(map->arena, slot, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].hash) *probe(map, old.slots[i].hash, old.slots[i].key) = old.slots[i];
}

void *tarn_map_get(const tarn_map *map, tarn_str key) {
    return map->count ? (void *)probe(map, hash_of(key), key)->value : NULL;
}

void tarn_map_put(tarn_map *map, tarn_str key, const void *value) {
    if (map->count >= map->capacity / 4 * 3) grow(map);
    uint64_t hash = hash_of(key);
    slot *at = probe(map, hash, key);
    map->count += !at->hash;
    *at = (slot){hash, key, value};
}
