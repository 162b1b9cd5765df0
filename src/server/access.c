#include "server/access.h"

#include <string.h>

tarn_error *tarn_record_path(tarn_session *session, tarn_arena *arena, const char *id, const tarn_record **record,
                             tarn_strings *path) {
    tarn_record *found;
    TRY(tarn_record_get(session, id, &found));
    if (!found) return tarn_fail(TARN_DAMAGED, "the catalog has no record \"%s\"", id);
    *path = (tarn_strings){0};
    if (strcmp(found->parent_id, TARN_CATALOGS_ID) != 0) {
        TRY(tarn_record_path(session, arena, found->parent_id, record, path));
        PUSH(arena, path, found->name);
    }
    *record = found;
    return NULL;
}

static void destroy_catalog(void *catalog) {
    ((tarn_catalog *)catalog)->ops->destroy(catalog);
}

tarn_error *tarn_access_open(tarn_arena *arena, const char *lake, const tarn_properties *options, bool creates,
                             tarn_catalog **out) {
    if (strstr(lake, "://"))
        return tarn_error_hint(
            tarn_fail(TARN_UNSUPPORTED, "only an embedded lake has principals, and can be served"),
            "Give its folder, such as ./lake. Its tables may still lie in a bucket: see --warehouse.");
    tarn_catalog *catalog;
    TRY(tarn_catalog_open(lake, options, &catalog));
    tarn_arena_defer(arena, destroy_catalog, catalog);
    OWNED(tarn_store) disk = NULL;
    TRY(tarn_store_open(catalog->local_folder, NULL, &disk));
    if (creates) TRY(disk->ops->make_folder(disk, catalog->local_folder));
    *out = catalog;
    return NULL;
}
