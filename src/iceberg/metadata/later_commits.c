/* What a table's folder shows of commits that its catalog doesn't know. Tarn points the version hint at a metadata file
 * only after the catalog has accepted that file, and the numbers in the files' names go up by one. */
#include "base/url.h"
#include "iceberg/metadata/locate.h"
#include "iceberg/metadata/table.h"

#include <sys/param.h>

static int64_t number_of(const char *url) {
    tarn_iceberg_file_name name = tarn_iceberg_file_name_parse(url);
    return name.naming == ICEBERG_BY_CATALOG ? name.number : TARN_UNKNOWN;
}

static const tarn_object *find_listed(tarn_objects files, const char *url) {
    EACH(file, files)
        if (tarn_text_equal(file->url, url)) return file;
    return NULL;
}

tarn_error *tarn_iceberg_later_commits(const tarn_table_ref *ref, tarn_arena *arena, tarn_ratified *accepted,
                                       const char **unproven) {
    *accepted = (tarn_ratified){ref->latest_number};
    if (!ref->ratified.count) return NULL;
    const tarn_ratified *known = &ref->ratified.items[ref->ratified.count - 1];
    // A file that was registered may have any name. The next commit counts on from its number, or from 0.
    int64_t number = MAX(tarn_iceberg_file_name_parse(known->url).number, 0);
    const char *folder =
        tarn_text_format(arena, "%.*s", (int)(tarn_url_file_name(known->url) - known->url - 1), known->url);
    const char *hinted = NULL;
    TRY(tarn_iceberg_locate_hinted(arena, ref->store, folder, &hinted));
    bool is_ahead = hinted && number_of(hinted) > number;
    if (!is_ahead && !unproven) return NULL;

    tarn_objects files = {0};
    TRY(ref->store->ops->list(ref->store, arena, (tarn_listing){.folder = folder}, &files));
    const tarn_object *hint = find_listed(files, tarn_url_join(arena, folder, ICEBERG_VERSION_HINT));
    const tarn_object *file = is_ahead ? find_listed(files, hinted) : NULL;
    // An older hint is ahead too where an earlier metadata file was registered on purpose.
    if (hint && file && hint->modified_ms > known->timestamp_ms) {
        int64_t commits = number_of(hinted) - number;
        *accepted = (tarn_ratified){ref->latest_number + commits, hinted, file->size_bytes, hint->modified_ms};
        number += commits;
    }
    EACH(other, files)
        if (unproven && number_of(other->url) == number + 1 && other->modified_ms > known->timestamp_ms)
            *unproven = other->url;
    return NULL;
}
