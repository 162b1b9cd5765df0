/* Loading, renaming and dropping tables and views. Messages that start with a capital are in the words by which
 * Iceberg's clients know them. */
#include "base/time.h"
#include "base/url.h"
#include "catalog/embedded.h"
#include "catalog/name.h"
#include "iceberg/iceberg.h"
#include "server/internal/metadata_cache.h"
#include "server/internal/snapshots.h"
#include "server/internal/stores.h"

#include <string.h>

#define NO_DUCKDB_QUERY "SELECT error('this view was made by another engine, and has no query that DuckDB can run')"

bool tarn_record_is_iceberg(const tarn_record *record) {
    return tarn_text_equal(record->format, "iceberg") && record->ratifies;
}

static tarn_error *not_served(tarn_call *call, const tarn_target *target, const char *reason) {
    return tarn_error_hint(tarn_call_not_found(call, target->kind, target->name), "%s", reason);
}

static tarn_error *check_is_iceberg(tarn_call *call, const tarn_target *target) {
    if (tarn_record_is_iceberg(target->record)) return NULL;
    if (tarn_record_is_delta(target->record))
        return tarn_error_hint(tarn_fail(TARN_UNSUPPORTED, "table \"%s\" is Delta's, and at most read-only in this API",
                                         tarn_name_text(call->arena, target->name)),
                               "Use the Unity Catalog API.");
    return not_served(call, target, "The lake has something of that name, but it is not Iceberg's.");
}

tarn_error *tarn_serve_exists(tarn_call *call) {
    tarn_target *target = call->targets.items;
    return tarn_record_is_delta(target->record) ? tarn_uniform_find(call, target, &(tarn_relation){0})
                                                : check_is_iceberg(call, target);
}

/* A lighter entry than tarn_record_entry's, since every load comes this way. */
static tarn_error *roll_forward(tarn_call *call, const tarn_relation *table, const tarn_commit_record *newest) {
    const tarn_record *record = table->target->record;
    tarn_ratified file = {newest->number, table->url, newest->size_bytes, newest->timestamp_ms};
    tarn_entry entry = {
        .id = record->id,
        .format = &tarn_iceberg_format,
        .ref = {.name = record->name,
                .location = table->folders.items[0],
                .coordinator = TARN_BY_CATALOG,
                .latest_number = record->latest_number,
                .ratified = {&file, 1}},
    };
    json_auto_t *properties = record->properties ? json_loads(record->properties, 0, NULL) : NULL;
    if (properties) TRY(tarn_json_bind_properties(call->arena, properties, &entry.properties));
    TRY(tarn_call_store(call, table->url, &entry.ref.store));
    return tarn_call_roll_forward(call, &entry);
}

tarn_error *tarn_relation_find(tarn_call *call, tarn_target *target, tarn_relation *out) {
    const tarn_record *record = target->record;
    *out = (tarn_relation){target,
                           target->kind == TARN_VIEW_RECORD ? &tarn_iceberg_rest_views : &tarn_iceberg_rest_tables};
    if (target->is_to_be) return NULL;
    TRY(check_is_iceberg(call, target));
    TRY(tarn_record_folders(call->session, record, &out->folders));
    // Iceberg's paths are absolute, so other engines would read, and write to, the place that it came from.
    if (!tarn_text_equal(out->folders.items[0], record->first_location))
        return tarn_fail(TARN_UNSUPPORTED, "cannot serve \"%s\": it was made in \"%s\", and the lake has moved since",
                         tarn_name_text(call->arena, target->name), record->first_location);
    tarn_commit_records commits;
    TRY(tarn_record_commits(call->session, record->id, &commits));
    if (!commits.count) return tarn_fail(TARN_DAMAGED, "the catalog names no metadata file for \"%s\"", record->name);
    const tarn_commit_record *newest = &commits.items[commits.count - 1];
    out->url = tarn_location_absolute(call->arena, out->folders.items[0], newest->path);
    return record->kind == TARN_TABLE_RECORD ? roll_forward(call, out, newest) : NULL;
}

tarn_error *tarn_relation_find_readable(tarn_call *call, tarn_target *target, tarn_relation *out) {
    TRY((tarn_record_is_delta(target->record) ? tarn_uniform_find : tarn_relation_find)(call, target, out));
    tarn_call_close_session(call);
    return NULL;
}

const char *tarn_view_definition(tarn_call *call, const tarn_relation *view) {
    tarn_strings home;
    const char *sql = tarn_iceberg_view_sql(call->arena, &view->document, "duckdb", &home);
    // DuckDB looks for a view's tables in the view's own namespace.
    if (!sql || (home.count && !tarn_name_equal(home, tarn_name_parent(view->target->name)))) sql = NO_DUCKDB_QUERY;
    json_auto_t *definition = json_pack("{s:s}", "sql", sql);
    return tarn_json_dump(call->arena, definition);
}

static bool was_replaced_in_sql(tarn_call *call, const tarn_relation *view) {
    json_auto_t *definition = json_loads(view->target->record->view_definition ?: "{}", 0, NULL);
    const char *stored = json_string_value(json_object_get(definition, "sql"));
    return !tarn_text_equal(stored, NO_DUCKDB_QUERY) &&
           !tarn_text_equal(stored, tarn_iceberg_view_sql(call->arena, &view->document, "duckdb", &(tarn_strings){0}));
}

/* Commits since the look-up may have cleared the file away. */
static tarn_error *missing_file(tarn_call *call, const tarn_relation *relation) {
    const tarn_record *seen = relation->target->record;
    if (seen) {
        tarn_record *now;
        TRY(tarn_call_open_session(call, false));
        TRY(tarn_record_get(call->session, seen->id, &now));
        call->was_overtaken = !now || now->latest_number != seen->latest_number;
    }
    return tarn_fail(TARN_NOT_FOUND, "Failed to open input stream for file: %s", relation->url);
}

static tarn_error *fetch(tarn_call *call, tarn_relation *relation, tarn_str *out) {
    tarn_store *store;
    int64_t now_ms = tarn_time_now_ms();
    TRY(tarn_call_store(call, relation->url, &store));
    tarn_error *err = store->ops->get(store, call->arena, relation->url, out);
    relation->file = (tarn_file_stamp){store, relation->url, out->size, now_ms};
    return tarn_error_catch(&err, TARN_NOT_FOUND) ? missing_file(call, relation) : err;
}

tarn_error *tarn_relation_read(tarn_call *call, tarn_relation *relation) {
    tarn_str bytes = {0};
    TRY(fetch(call, relation, &bytes));
    TRY(relation->ops->read(call->arena, bytes, &relation->document));
    const tarn_target *target = relation->target;
    if (target->kind == TARN_VIEW_RECORD && !target->is_to_be && was_replaced_in_sql(call, relation))
        return not_served(call, target, "It was replaced by a view that is not Iceberg's.");
    return NULL;
}

const char *tarn_relation_shown_url(tarn_call *call, const tarn_relation *relation) {
    const char *location = relation->document.location;
    if (!relation->url) return NULL;
    const char *below = tarn_url_below(tarn_url_normalize(call->arena, location), relation->url);
    return below ? tarn_url_join(call->arena, location, below) : relation->url;
}

tarn_error *tarn_relation_reply(tarn_call *call, const tarn_relation *relation) {
    tarn_catalog_storage storage;
    TRY(tarn_call_storage(call, &storage));
    json_auto_t *rest = json_pack("{s:s*, s:o}", "metadata-location", tarn_relation_shown_url(call, relation), "config",
                                  tarn_json_from_properties(&storage.for_clients));
    if (relation->target->kind == TARN_TABLE_RECORD && strstr(call->delegation ?: "", "vended-credentials"))
        TRY(tarn_serve_add_credentials(call, relation, rest));
    tarn_buf reply = {.arena = call->arena};
    tarn_buf_text(&reply, "{\"metadata\":");
    tarn_buf_add(&reply, relation->document.text);
    tarn_buf_format(&reply, ",%s", tarn_json_dump(call->arena, rest) + 1);
    call->reply = tarn_buf_bytes(&reply);
    return NULL;
}

tarn_error *tarn_serve_load(tarn_call *call) {
    tarn_relation relation;
    TRY(tarn_relation_find_readable(call, call->targets.items, &relation));
    TRY(tarn_document_load(call, &relation, false));
    return tarn_relation_reply(call, &relation);
}

tarn_error *tarn_serve_load_credentials(tarn_call *call) {
    tarn_relation table;
    TRY(tarn_relation_find_readable(call, call->targets.items, &table));
    json_auto_t *reply = json_pack("{s:[]}", "storage-credentials");
    TRY(tarn_serve_add_credentials(call, &table, reply));
    json_object_del(reply, "config");
    return tarn_call_reply(call, json_incref(reply));
}

tarn_error *tarn_relation_check_free(tarn_call *call, const tarn_target *target) {
    if (!target->record) return NULL;
    return tarn_fail(TARN_EXISTS, "%s %salready exists: %s", tarn_record_title(target->record->kind),
                     target->record->kind == target->kind ? "" : "with same name ",
                     tarn_name_text(call->arena, target->name));
}

tarn_error *tarn_serve_rename(tarn_call *call) {
    TRY(check_is_iceberg(call, call->targets.items));
    const tarn_target *source = &call->targets.items[0], *destination = &call->targets.items[1];
    if (destination->record && strcmp(destination->record->id, source->record->id) != 0)
        return tarn_fail(TARN_EXISTS, "Cannot rename %s to %s. %s already exists",
                         tarn_name_text(call->arena, source->name), tarn_name_text(call->arena, destination->name),
                         tarn_record_title(destination->record->kind));
    tarn_record renamed = {source->record->id, destination->parent_id, tarn_name_last(destination->name)};
    return tarn_call_apply(call, &(tarn_catalog_change){TARN_RENAME_RECORD, renamed});
}

static tarn_error *purge(tarn_call *call, const tarn_record *table) {
    tarn_strings folders;
    tarn_catalog *lake = NULL;
    // A table that was made in SQL may lie anywhere.
    TRY(tarn_record_folders(call->session, table, &folders));
    EACH(folder, folders) TRY(tarn_location_confine(call, *folder, folder));
    TRY(tarn_call_gateway(call, &lake));
    tarn_error *err = tarn_call_apply(call, &(tarn_catalog_change){TARN_DROP_RECORD, *table, .files = TARN_DELETE_NOW});
    if (!err) err = tarn_session_commit(call->session);
    tarn_call_close_session(call);
    if (tarn_error_catch(&err, TARN_IO) || tarn_error_catch(&err, TARN_UNSURE))
        return tarn_embedded_purge_on_full_disk(lake, &call->actor, table->id, true);
    TRY(err);
    tarn_server_log_error("purge failed", tarn_embedded_clear(lake, table->id));
    return NULL;
}

/* Iceberg's clients count on the files to stay, unless they ask for a purge. */
tarn_error *tarn_serve_drop(tarn_call *call) {
    const tarn_target *target = call->targets.items;
    TRY(check_is_iceberg(call, target));
    if (target->needs & TABLE_WRITE_DATA) return purge(call, target->record);
    return tarn_call_apply(call, &(tarn_catalog_change){TARN_DROP_RECORD, *target->record, .files = TARN_LEAVE_FILES});
}
