/* A Delta table with UniForm also has Iceberg metadata, which its own writers keep up. Iceberg's clients may read it.
 */
#include "lake/uniform.h"

#include "base/url.h"
#include "server/internal/iceberg.h"
#include "server/internal/snapshots.h"
#include "server/internal/stores.h"

/* `*out` is NULL if the table has none. One look in its folder rules most tables out. */
static tarn_error *find_metadata(tarn_call *call, const tarn_record *record, tarn_strings name, const char **out) {
    const char *folder = tarn_url_join(call->arena, tarn_record_location(call, record), "metadata");
    tarn_store *store;
    tarn_objects files;
    *out = NULL;
    tarn_call_close_session(call);
    // Its paths are absolute, like all of Iceberg's.
    if (!tarn_text_equal(tarn_record_location(call, record), record->first_location)) return NULL;
    TRY(tarn_call_store(call, folder, &store));
    TRY(store->ops->list(store, call->arena, (tarn_listing){folder}, &files));
    if (!files.count) return NULL;

    tarn_record *now;
    tarn_entry entry;
    tarn_snapshot *table;
    TRY(tarn_call_open_session(call, false));
    TRY(tarn_record_get(call->session, record->id, &now));
    if (now) TRY(tarn_record_entry(call, now, name, &entry));
    tarn_call_close_session(call);
    if (!now) return NULL;
    TRY(tarn_call_open_table(call, &entry, &table));
    return tarn_uniform_metadata_url(table, call->arena, out);
}

bool tarn_record_is_delta(const tarn_record *record) {
    return tarn_text_equal(record->format, "delta");
}

bool tarn_uniform_is_listed(tarn_call *call, const tarn_record *record, tarn_strings name) {
    const char *url = NULL;
    if (tarn_record_is_delta(record))
        tarn_server_log_error("table unreadable", find_metadata(call, record, name, &url));
    return url;
}

tarn_error *tarn_uniform_find(tarn_call *call, tarn_target *target, tarn_relation *out) {
    *out = (tarn_relation){target, &tarn_iceberg_rest_tables};
    PUSH(call->arena, &out->folders, tarn_record_location(call, target->record));
    target->rights.held &= ~(tarn_privileges)TABLE_WRITE_DATA; // so that its keys only read
    TRY(find_metadata(call, target->record, target->name, &out->url));
    if (out->url) return NULL;
    return tarn_error_hint(tarn_call_not_found(call, TARN_TABLE_RECORD, target->name),
                           "The lake has a Delta table of that name, but without UniForm it is not Iceberg's.");
}
