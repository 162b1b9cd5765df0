#include "table/neighbours.h"

#include "base/url.h"

#include <string.h>

tarn_map tarn_nested_tables(tarn_arena *arena, const char *folder, tarn_objects listed) {
    tarn_map roots = {.arena = arena};
    EACH(file, listed) {
        const char *below = tarn_url_below(folder, file->url) ?: "", *end = strstr(below, "/_delta_log/");
        if (!end && strstr(below, ".metadata.json")) end = strstr(below, "/metadata/");
        if (end) tarn_map_put(&roots, (tarn_str){below, (size_t)(end - below)}, file);
    }
    return roots;
}

bool tarn_nested_tables_hold(const tarn_map *nested, const char *relative_path) {
    for (const char *slash = strchr(relative_path, '/'); slash; slash = strchr(slash + 1, '/'))
        if (tarn_map_get(nested, (tarn_str){relative_path, (size_t)(slash - relative_path)})) return true;
    return false;
}
