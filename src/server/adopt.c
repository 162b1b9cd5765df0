/* Giving a table back its place in the catalog. CREATE TABLE with a location won't do for one whose commits the catalog
 * decided: by its location such a table can't be written, and in Delta it can't be read either. */
#include "server/internal/adopt.h"

#include "base/random.h"
#include "base/time.h"
#include "catalog/embedded.h"
#include "catalog/name.h"
#include "catalog/unity_columns.h"

static tarn_error *open_newest(tarn_engine *engine, tarn_arena *arena, const tarn_format *format, tarn_table_ref ref,
                               tarn_snapshot **out) {
    tarn_error *err = format->open(engine, &ref, (tarn_as_of){TARN_LATEST}, NULL, out);
    if (!tarn_error_catch(&err, TARN_UNSUPPORTED)) return err;
    tarn_ratified newest;
    ref.coordinator = TARN_BY_CATALOG;
    TRY(format->later_commits(&ref, arena, &newest, NULL));
    ref.latest_number = newest.number;
    return format->open(engine, &ref, (tarn_as_of){TARN_LATEST}, NULL, out);
}

static tarn_error *describe(tarn_arena *arena, tarn_snapshot *table, tarn_catalog_change *out) {
    const tarn_table_ref *ref = &table->ref;
    out->record.id = tarn_random_uuid(arena);
    if (ref->coordinator == TARN_BY_CATALOG) {
        // Delta's clients compare the catalog's id with the one in the table.
        out->record.id = tarn_properties_get(&table->properties, UNITY_TABLE_ID) ?: out->record.id;
        out->record.ratifies = true;
        out->commit.number = ref->latest_number;
        return NULL;
    }
    tarn_error *refusal = table->format->check_writable(table);
    out->record.ratifies = refusal && table->metadata_url;
    tarn_error_free(refusal);
    if (!out->record.ratifies) return NULL;
    tarn_object file;
    TRY(ref->store->ops->stat(ref->store, table->metadata_url, &file));
    out->commit = (tarn_commit_record){0, tarn_location_relative(ref->location, table->metadata_url), file.size_bytes,
                                       tarn_time_now_ms()};
    return NULL;
}

static tarn_error *find_schema(tarn_session *session, tarn_strings name, const char **out) {
    *out = name.count ? TARN_ROOT_ID : TARN_DEFAULT_NAMESPACE;
    EACH(part, name) {
        tarn_record *found = NULL;
        TRY(tarn_record_find(session, *out, *part, true, &found));
        if (!found) return tarn_fail(TARN_NOT_FOUND, "schema \"%s\" does not exist", *part);
        *out = found->id;
    }
    return NULL;
}

tarn_error *tarn_adopt(tarn_catalog *lake, tarn_engine *engine, tarn_strings name, const char *folder) {
    SCOPED(tarn_arena) arena = {0};
    OWNED(tarn_snapshot) table = NULL;
    tarn_table_ref ref = {.name = tarn_name_text(&arena, name), .location = folder};
    const tarn_format *format = NULL;
    TRY(tarn_embedded_store(lake, &arena, folder, &ref.store));
    TRY(tarn_format_detect(&ref, &format));
    if (!format) return tarn_fail(TARN_NOT_FOUND, "there is no table at \"%s\"", folder);
    TRY(open_newest(engine, &arena, format, ref, &table));
    tarn_catalog_change change = {TARN_CREATE_RECORD,
                                  {.name = tarn_name_last(name), .kind = TARN_TABLE_RECORD, .format = format->name},
                                  .url = folder};
    TRY(describe(&arena, table, &change));

    OWNED(tarn_session) session = NULL;
    tarn_record *same = NULL;
    tarn_dropped *dropped = NULL;
    TRY(tarn_metastore_write(tarn_embedded_metastore(lake), &arena, &session));
    TRY(tarn_record_get(session, change.record.id, &same));
    TRY(tarn_dropped_get(session, change.record.id, &dropped));
    if (same || dropped)
        return tarn_fail(TARN_EXISTS, "cannot adopt \"%s\": it is a copy of another of the lake's tables", folder);
    TRY(find_schema(session, tarn_name_parent(name), &change.record.parent_id));
    tarn_actor owner = tarn_embedded_owner(&arena, "recovery");
    TRY(tarn_metastore_apply(session, &owner, TARN_ONE_CHANGE(&change)));
    return tarn_session_commit(session);
}
