/* Granting, revoking, and listing a role's grants. */
#include "catalog/internal/admin.h"

#include "base/suggest.h"
#include "catalog/name.h"
#include "metastore/dropped.h"

#include <ctype.h>
#include <string.h>

static tarn_error *read_privileges(tarn_arena *arena, const char *typed, const tarn_record *record, tarn_strings *out) {
    static const struct {
        const char *name, *for_tables, *for_views;
    } short_names[] = {
        {"READ", "TABLE_READ_DATA", "VIEW_READ_PROPERTIES"},
        {"WRITE", "TABLE_WRITE_DATA", "VIEW_WRITE_PROPERTIES"},
        {"ALL", "CATALOG_MANAGE_CONTENT", "CATALOG_MANAGE_CONTENT"},
    };
    char *name = tarn_text_copy(arena, typed);
    for (char *c = name; *c; c++) *c = (char)toupper((unsigned char)*c);
    tarn_strings words = {0};
    *out = (tarn_strings){0};
    for (size_t i = 0; i < COUNT(short_names); i++) {
        PUSH(arena, &words, short_names[i].name);
        if (strcmp(short_names[i].name, name) != 0) continue;
        if (record->kind != TARN_VIEW_RECORD) PUSH(arena, out, short_names[i].for_tables);
        if (record->kind != TARN_TABLE_RECORD) PUSH(arena, out, short_names[i].for_views);
        return NULL;
    }
    PUSH(arena, out, name);
    tarn_error *err = tarn_privilege_check(name, record);
    const char *meant = err ? tarn_suggest(name, words) : NULL;
    return meant ? tarn_error_hint(err, "Did you mean \"%s\"?", meant) : err;
}

static tarn_error *change_grants(tarn_admin_call *call, tarn_catalog_change_kind kind, const tarn_record *record,
                                 bool *had_effect) {
    tarn_strings privileges;
    tarn_grantee *role;
    TRY(read_privileges(call->arena, tarn_admin_argument(call, "privilege"), record, &privileges));
    tarn_error *err = tarn_grantee_require(call->host->session, TARN_PRINCIPAL_ROLE, TARN_ROOT_ID,
                                           tarn_admin_argument(call, "role"), &role);
    if (err && err->code == TARN_NOT_FOUND)
        return tarn_error_hint(err, "Privileges go to roles: see \"tarn role list\" and \"tarn role create\".");
    TRY(err);
    EACH(privilege, privileges) {
        tarn_catalog_change change = {kind, .role_id = role->id, .grant = {record->id, *privilege}};
        TRY(tarn_admin_apply(call, &change));
        *had_effect |= change.had_effect;
    }
    return NULL;
}

tarn_error *tarn_admin_grant(tarn_admin_call *call) {
    tarn_admin_object object;
    TRY(tarn_admin_find(call, tarn_admin_argument(call, "object"), CATALOG_MANAGE_ACCESS, &object));
    if (!object.record) return tarn_admin_not_found(&object);
    return change_grants(call, TARN_GRANT, object.record, &(bool){false});
}

/* What has the name, and the tables that were dropped under it, whose grants an undrop would bring back. */
static tarn_error *holders_of(tarn_admin_call *call, const tarn_admin_object *object, tarn_records *out) {
    const tarn_admin_host *host = call->host;
    tarn_dropped_list dropped;
    *out = (tarn_records){0};
    if (object->record) PUSH(call->arena, out, *object->record);
    TRY(tarn_dropped_list_all(host->session, &dropped));
    EACH(table, dropped) {
        if (object->record && object->record->kind != TARN_TABLE_RECORD) break;
        if (!tarn_dropped_is_kept(table) || !tarn_full_names_equal(table->name, object->full_name)) continue;
        tarn_permissions permissions;
        TRY(tarn_actor_permissions(host->session, host->actor, &table->record, &permissions));
        if (permissions.held & CATALOG_MANAGE_ACCESS) PUSH(call->arena, out, table->record);
    }
    return out->count ? NULL : tarn_admin_not_found(object);
}

/* To revoke what wasn't granted just so is an error, since the role may well keep the access by another grant. */
tarn_error *tarn_admin_revoke(tarn_admin_call *call) {
    const char *role = tarn_admin_argument(call, "role");
    tarn_admin_object object;
    tarn_records holders;
    bool had_effect = false;
    TRY(tarn_admin_find(call, tarn_admin_argument(call, "object"), CATALOG_MANAGE_ACCESS, &object));
    TRY(holders_of(call, &object, &holders));
    EACH(record, holders) TRY(change_grants(call, TARN_REVOKE, record, &had_effect));
    if (had_effect) return NULL;
    return tarn_error_hint(tarn_fail(TARN_NOT_FOUND, "role \"%s\" was not granted %s on \"%s\"", role,
                                     tarn_admin_argument(call, "privilege"), object.typed),
                           "\"tarn role grants %s\" lists what it was granted.", role);
}

/* Those on objects whose access the caller may manage. */
tarn_error *tarn_admin_list_grants(tarn_admin_call *call) {
    tarn_session *session = call->host->session;
    tarn_grantee *role;
    tarn_grantees catalog_roles;
    TRY(tarn_grantee_require(session, TARN_PRINCIPAL_ROLE, TARN_ROOT_ID, tarn_admin_argument(call, "role"), &role));
    TRY(tarn_grantee_roles(session, role->id, &catalog_roles));
    ADMIN_COLUMNS(call, "privilege", "object", "catalog_role");
    EACH(holder, catalog_roles) {
        tarn_grants grants;
        TRY(tarn_grant_list(session, holder->id, &grants));
        EACH(grant, grants) {
            tarn_strings name;
            bool is_shown;
            TRY(tarn_record_full_name(session, grant->record_id, &name));
            TRY(tarn_admin_may_manage(call, name, &is_shown));
            if (is_shown) ADMIN_ROW(call, grant->privilege, tarn_name_text(call->arena, name), holder->name);
        }
    }
    return NULL;
}
