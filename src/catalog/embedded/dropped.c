/* Dropped tables in the embedded lake: listing them, bringing one back, and deleting its files.
 * metastore/dropped.h has the states that one passes through. */
#include "base/log.h"
#include "base/time.h"
#include "catalog/embedded/embedded.h"
#include "metastore/ownership.h"
#include "table/folder_guard.h"

enum { EXPIRY_CHECK_MS = 60000 };

tarn_error *tarn_embedded_list_dropped(tarn_catalog *lake, tarn_session *session, tarn_arena *arena,
                                       const tarn_actor *actor, const char *catalog_id, tarn_dropped_tables *out) {
    tarn_dropped_list all;
    TRY(tarn_dropped_list_all(session, &all));
    *out = (tarn_dropped_tables){0};
    EACH(table, all) {
        if (catalog_id && !tarn_text_equal(table->catalog_id ?: TARN_ROOT_ID, catalog_id)) continue;
        tarn_permissions permissions;
        TRY(tarn_actor_permissions(session, actor, &table->record, &permissions));
        if (!(permissions.held & TARN_BROWSE)) continue;
        bool may_load = permissions.held & TABLE_READ_PROPERTIES && !permissions.policies.count;
        size_t skipped = catalog_id && table->catalog_id;
        tarn_dropped_table shown = {
            .name = {table->name.items + skipped, table->name.count - skipped},
            .id = table->record.id,
            .format = table->record.format,
            .location = may_load ? tarn_embedded_location((tarn_embedded *)lake, arena, &table->record) : NULL,
            .dropped_by = table->dropped_by,
            .dropped_ms = table->dropped_ms,
            .expires_ms = table->expires_ms,
        };
        PUSH(arena, out, shown);
    }
    return NULL;
}

/* `table` may be NULL. */
static tarn_error *owns_files(tarn_session *session, const tarn_dropped *table, bool *out) {
    bool is_borrowed = false;
    if (table) TRY(tarn_record_is_borrowed(session, &table->record, &is_borrowed));
    *out = table && table->deletes_files && !is_borrowed;
    return NULL;
}

/* Leaves `out->format` NULL if no file is to go. */
static tarn_error *plan_deletion(tarn_catalog *lake, tarn_session *session, tarn_arena *arena,
                                 const tarn_dropped *table, tarn_purge *out) {
    *out = (tarn_purge){0};
    bool deletes = false;
    TRY(owns_files(session, table, &deletes));
    if (!deletes) return NULL;
    tarn_entry entry;
    tarn_strings folders;
    TRY(tarn_embedded_table(lake, session, arena, &table->record, table->name, &entry));
    if (tarn_properties_get(&entry.properties, TARN_SYNC_SOURCE)) return NULL; // they are another catalog's
    TRY(tarn_record_folders(session, &table->record, &folders));
    *out = (tarn_purge){entry.format, entry.ref, .made_folder = !entry.is_external,
                        .former_folders = {folders.items + 1, folders.count - 1}};
    return tarn_location_other_claims(session, &table->record, &out->other_claims);
}

/* Files stay if another table may share them, or if the metadata that would name them can't be read. Trying again would
 * change neither, and the table would hold on to its folder for ever. */
static tarn_error *delete_files(const tarn_purge *purge, tarn_files_fate *out) {
    tarn_error *err = purge->format ? tarn_folder_purge(purge) : NULL;
    *out = purge->format && !err ? TARN_DELETE_NOW : TARN_LEAVE_FILES;
    if (!err) return NULL;
    err = tarn_error_context(err, "removing the files of dropped table \"%s\"", purge->ref.name);
    bool is_final = err->code == TARN_EXISTS || err->code == TARN_NOT_FOUND || err->code == TARN_DAMAGED ||
                    err->code == TARN_UNSUPPORTED;
    if (!is_final) return err;
    tarn_warn_error(tarn_error_hint(err, "If nothing else needs its files, remove the folder \"%s\" yourself.",
                                    purge->ref.location));
    return NULL;
}

tarn_error *tarn_embedded_clear(tarn_catalog *lake, const char *id) {
    SCOPED(tarn_arena) arena = {0};
    OWNED(tarn_session) session = NULL;
    tarn_dropped *table = NULL;
    tarn_purge purge;
    TRY(tarn_metastore_read(tarn_embedded_metastore(lake), &arena, &session));
    TRY(tarn_dropped_get(session, id, &table));
    if (!table || !table->is_clearing) return NULL;
    TRY(plan_deletion(lake, session, &arena, table, &purge));
    tarn_session_close(STEAL(session));
    tarn_catalog_change change = {TARN_FORGET_TABLE, {id}};
    TRY(delete_files(&purge, &change.files));
    tarn_actor owner = tarn_embedded_owner(&arena, "expiry");
    return tarn_embedded_apply(lake, &arena, &owner, TARN_ONE_CHANGE(&change));
}

/* As the change would be authorised. `*live` is the table's record unless it has been dropped. */
static tarn_error *authorise_purge(tarn_session *session, tarn_arena *arena, tarn_actor *actor, const char *id,
                                   tarn_record **live, tarn_dropped **out) {
    TRY(tarn_record_get(session, id, live));
    if (!*live) return tarn_metastore_check_purge(session, actor, id, out);
    *out = NEW(arena, tarn_dropped);
    **out = (tarn_dropped){.record = **live, .deletes_files = true};
    TRY(tarn_record_full_name(session, id, &(*out)->name));
    TRY(tarn_actor_load(session, actor));
    return tarn_actor_check(session, actor, *live, TABLE_DROP | TABLE_WRITE_DATA);
}

/* The write lock, which needs no room, keeps the table from being changed or undropped meanwhile. */
tarn_error *tarn_embedded_purge_on_full_disk(tarn_catalog *lake, tarn_actor *actor, const char *id, bool is_live) {
    SCOPED(tarn_arena) arena = {0};
    OWNED(tarn_session) session = NULL;
    tarn_record *live = NULL;
    tarn_dropped *table = NULL;
    tarn_purge purge;
    TRY(tarn_metastore_write(tarn_embedded_metastore(lake), &arena, &session));
    TRY(authorise_purge(session, &arena, actor, id, &live, &table));
    if (live && !is_live) return tarn_fail(TARN_CONFLICT, "conflict: table \"%s\" was undropped", live->name);
    TRY(plan_deletion(lake, session, &arena, table, &purge));
    tarn_catalog_change changes[] = {{live ? TARN_DROP_RECORD : TARN_PURGE_TABLE, {id}, .files = TARN_DELETE_NOW},
                                     {TARN_FORGET_TABLE, {id}}};
    TRY(delete_files(&purge, &changes[1].files));
    TRY(tarn_metastore_apply(session, actor, (tarn_catalog_changes){changes, COUNT(changes)}));
    return tarn_session_commit(session);
}

tarn_error *tarn_embedded_purge(tarn_catalog *lake, tarn_actor *actor, const char *id) {
    SCOPED(tarn_arena) arena = {0};
    tarn_catalog_change change = {TARN_PURGE_TABLE, {id}};
    tarn_error *err = tarn_embedded_apply(lake, &arena, actor, TARN_ONE_CHANGE(&change));
    if (tarn_error_catch(&err, TARN_IO) || tarn_error_catch(&err, TARN_UNSURE))
        return tarn_embedded_purge_on_full_disk(lake, actor, id, false);
    TRY(err);
    return tarn_embedded_clear(lake, id);
}

static tarn_error *was_used_since_drop(tarn_embedded *self, tarn_arena *arena, const char *id, bool *out) {
    OWNED(tarn_session) session = NULL;
    tarn_dropped *table = NULL;
    bool deletes = false;
    const char *sign = NULL;
    TRY(tarn_metastore_read(self->metastore, arena, &session));
    TRY(tarn_dropped_get(session, id, &table));
    TRY(owns_files(session, table, &deletes));
    tarn_session_close(STEAL(session));
    if (deletes && !table->is_clearing) TRY(tarn_embedded_find_use_after_drop(self, arena, table, &sign));
    if (sign)
        tarn_warn("keeping dropped table \"%s\": \"%s\" is newer than the drop, as if the catalog had been restored; "
                  "run \"tarn undrop\" or \"tarn purge\" on it",
                  tarn_name_text(arena, table->name), sign);
    *out = sign;
    return NULL;
}

tarn_error *tarn_embedded_expire(tarn_catalog *lake, const char *id) {
    SCOPED(tarn_arena) arena = {0};
    bool was_used = false;
    TRY(was_used_since_drop((tarn_embedded *)lake, &arena, id, &was_used));
    tarn_actor owner = tarn_embedded_owner(&arena, "expiry");
    tarn_catalog_change change = {was_used ? TARN_KEEP_DROPPED : TARN_EXPIRE_TABLE, {id}};
    tarn_error *err = tarn_embedded_apply(lake, &arena, &owner, TARN_ONE_CHANGE(&change));
    if (tarn_error_catch(&err, TARN_CONFLICT)) return NULL; // another process has taken it on
    TRY(err);
    return tarn_embedded_clear(lake, id);
}

static tarn_error *list_expired(const tarn_embedded *self, tarn_arena *arena, tarn_dropped_list *out) {
    OWNED(tarn_session) session = NULL;
    TRY(tarn_metastore_read(self->metastore, arena, &session));
    return tarn_dropped_list_expired(session, out);
}

void tarn_embedded_clear_expired(tarn_embedded *self) {
    int64_t now_ms = tarn_time_now_ms();
    if (now_ms < self->next_expiry_check_ms) return;
    self->next_expiry_check_ms = now_ms + EXPIRY_CHECK_MS;
    SCOPED(tarn_arena) arena = {0};
    tarn_dropped_list expired = {0};
    tarn_warn_error(list_expired(self, &arena, &expired));
    // A catalog with storage settings of its own is the server's to clear.
    EACH(table, expired)
        if (!table->catalog_settings) tarn_warn_error(tarn_embedded_expire(&self->base, table->record.id));
}

tarn_error *tarn_embedded_dropped_tables(tarn_catalog *catalog, tarn_arena *arena, tarn_dropped_tables *out) {
    OWNED(tarn_session) session = NULL;
    tarn_actor owner = tarn_embedded_owner(arena, "sql");
    TRY(tarn_metastore_read(tarn_embedded_metastore(catalog), arena, &session));
    TRY(tarn_actor_load(session, &owner));
    return tarn_embedded_list_dropped(catalog, session, arena, &owner, TARN_ROOT_ID, out);
}

tarn_error *tarn_embedded_undrop_table(tarn_catalog *catalog, const tarn_dropped_table *table, tarn_strings name) {
    SCOPED(tarn_arena) arena = {0};
    tarn_actor owner = tarn_embedded_owner(&arena, "sql");
    tarn_catalog_change change = {TARN_UNDROP_TABLE, {table->id}};
    PUSH(&arena, &change.name, TARN_ROOT_NAME);
    EACH(part, name) PUSH(&arena, &change.name, *part);
    OWNED(tarn_session) session = NULL;
    TRY(tarn_metastore_write(tarn_embedded_metastore(catalog), &arena, &session));
    TRY(tarn_metastore_apply(session, &owner, TARN_ONE_CHANGE(&change)));
    tarn_embedded_mark_revived(catalog, change.revived);
    return tarn_session_commit(session);
}

tarn_error *tarn_embedded_purge_table(tarn_catalog *catalog, const tarn_dropped_table *table) {
    SCOPED(tarn_arena) arena = {0};
    tarn_actor owner = tarn_embedded_owner(&arena, "sql");
    return tarn_embedded_purge(catalog, &owner, table->id);
}
