/* What a table's folder shows of commits that its catalog doesn't know. Tarn points the version hint at a metadata file
 * only after the catalog has accepted that file, and the numbers in the files' names go up by one.
 *
 * A commit breaks that line if its file lies in another folder, or is an earlier one that was registered again. It then
 * leaves a note beside the previous file, with the catalog's number for the commit and the new file's URL. */
#include "base/url.h"
#include "iceberg/iceberg.h"
#include "iceberg/metadata/locate.h"
#include "iceberg/metadata/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const char *folder_of(tarn_arena *arena, const char *url) {
    return tarn_text_format(arena, "%.*s", (int)(tarn_url_file_name(url) - url - 1), url);
}

tarn_error *tarn_iceberg_note_successor(tarn_store *store, const char *previous_url, const char *url, int64_t number,
                                        bool is_registered) {
    SCOPED(tarn_arena) arena = {0};
    const char *folder = folder_of(&arena, previous_url);
    if (!is_registered && !strcmp(folder, folder_of(&arena, url))) return NULL;
    const char *note = tarn_text_format(&arena, "%" PRId64 " %s", number, url);
    return store->ops->put(store, tarn_url_join(&arena, folder, ICEBERG_SUCCESSOR_NOTE), tarn_str_of(note));
}

/* A note that is older than the known commit is that of an earlier table in the folder. */
static tarn_error *follow_note(const tarn_table_ref *ref, tarn_arena *arena, const tarn_ratified *known,
                               tarn_ratified *accepted) {
    const char *url = tarn_url_join(arena, folder_of(arena, known->url), ICEBERG_SUCCESSOR_NOTE);
    tarn_str note = {0};
    TRY(tarn_store_get_hint(ref->store, arena, url, &note));
    if (!note.size) return NULL;
    char *rest = NULL;
    int64_t number = strtoll(tarn_str_copy(arena, note).data, &rest, 10);
    if (number <= ref->latest_number || *rest != ' ' || strstr(rest, "/../")) return NULL;
    tarn_object file;
    TRY(ref->store->ops->stat(ref->store, url, &file));
    if (file.modified_ms > known->timestamp_ms)
        *accepted = (tarn_ratified){number, tarn_url_normalize(arena, rest + 1), .timestamp_ms = file.modified_ms};
    return NULL;
}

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
    TRY(follow_note(ref, arena, known, accepted));
    if (accepted->url) return NULL;
    // A file that was registered may have any name. The next commit counts on from its number, or from 0.
    int64_t number = MAX(tarn_iceberg_file_name_parse(known->url).number, 0);
    const char *folder = folder_of(arena, known->url);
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
