/* Unity Catalog: full names, and their paths in each API. */
#include "base/url.h"
#include "catalog/unity/unity.h"

#include <assert.h>

const char *const tarn_unity_collections[] = {
    [CATALOG_DEPTH] = "catalogs", [SCHEMA_DEPTH] = "schemas", [TABLE_DEPTH] = "tables"};

tarn_strings tarn_unity_full_name(const tarn_unity *self, tarn_arena *arena, tarn_strings name) {
    tarn_strings full = {0};
    if (self->catalog) PUSH(arena, &full, self->catalog);
    EACH(part, name) PUSH(arena, &full, *part);
    return full;
}

const char *tarn_unity_path(const tarn_unity *self, tarn_arena *arena, tarn_strings name) {
    tarn_strings full = tarn_unity_full_name(self, arena, name);
    return tarn_text_format(arena, UNITY_API "/%s/%s", tarn_unity_collections[full.count],
                            tarn_url_encode(arena, tarn_name_text(arena, full), NULL));
}

const char *tarn_unity_delta_path(const tarn_unity *self, tarn_arena *arena, tarn_strings name,
                                  const char *collection) {
    tarn_strings full = tarn_unity_full_name(self, arena, name);
    assert(full.items);
    EACH(part, full) *part = tarn_url_encode(arena, *part, NULL);
    return tarn_text_format(arena, UNITY_API "/delta/v1/catalogs/%s/schemas/%s/%s", full.items[0], full.items[1],
                            collection ?: tarn_text_format(arena, "tables/%s", full.items[2]));
}
