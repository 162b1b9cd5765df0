#include "table/neighbours.h"

#include "base/url.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

bool tarn_folder_contains(const char *folder, const char *url) {
    SCOPED(tarn_arena) scratch = {0};
    if (tarn_url_is_local(folder) != tarn_url_is_local(url) || tarn_store_clouds_differ(folder, url)) return false;
    char real_folder[PATH_MAX], real_file[PATH_MAX];
    if (tarn_url_is_local(url) && realpath(folder, real_folder) && realpath(url, real_file))
        return tarn_url_below(real_folder, real_file);
    // Without the scheme, since s3:// and s3a:// are one place.
    tarn_url outer = tarn_url_split(&scratch, tarn_url_normalize(&scratch, folder));
    tarn_url inner = tarn_url_split(&scratch, tarn_url_normalize(&scratch, url));
    return tarn_text_equal(outer.authority, inner.authority) && tarn_url_below(outer.path, inner.path) &&
           !strstr(inner.path, "/../");
}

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
