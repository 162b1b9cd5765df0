/* From a name as it was typed to a catalog, schema, table or view. */
#include "catalog/internal/admin.h"
#include "catalog/name.h"
#include "engine/sql.h"

#include <strings.h>

static const char *home_of(const tarn_admin_call *call) {
    return call->request->catalog ?: TARN_ROOT_NAME;
}

/* As its last part, a table or view comes before a namespace. */
static tarn_error *look_up(tarn_session *session, tarn_strings full_name, tarn_admin_object *out) {
    *out = (tarn_admin_object){out->typed, full_name};
    for (size_t i = 0; i < full_name.count; i++) {
        const char *parent_id = i ? out->nearest->id : TARN_CATALOGS_ID;
        tarn_record *found = NULL;
        if (i && i + 1 == full_name.count) TRY(tarn_record_find(session, parent_id, full_name.items[i], false, &found));
        if (!found) TRY(tarn_record_find(session, parent_id, full_name.items[i], true, &found));
        if (!found) return NULL;
        if (!i) out->catalog = found;
        out->nearest = found;
    }
    out->record = out->nearest;
    return out->record ? tarn_record_full_name(session, out->record->id, &out->full_name) : NULL;
}

static tarn_strings prefixed(tarn_arena *arena, const char *part, tarn_strings name) {
    tarn_strings longer = {0};
    PUSH(arena, &longer, part);
    EACH(each, name) PUSH(arena, &longer, *each);
    return longer;
}

/* A free name is in the request's catalog, unless it starts with another's name and with no schema's. */
static tarn_error *resolve(tarn_admin_call *call, tarn_strings name, tarn_admin_object *out) {
    tarn_session *session = call->host->session;
    tarn_admin_object as_full = *out;
    TRY(look_up(session, prefixed(call->arena, home_of(call), name), out));
    if (out->record) return NULL;
    TRY(look_up(session, name, &as_full));
    bool starts_with_schema = out->nearest != out->catalog;
    if (as_full.record || (name.count >= 3 && as_full.catalog && !starts_with_schema)) {
        *out = as_full;
        return NULL;
    }
    if (name.count > 1) return NULL;
    tarn_strings in_default = prefixed(call->arena, TARN_DEFAULT_NAMESPACE, name);
    return look_up(session, prefixed(call->arena, home_of(call), in_default), out);
}

tarn_error *tarn_admin_find(tarn_admin_call *call, const char *typed, tarn_privileges needs, tarn_admin_object *out) {
    const tarn_admin_host *host = call->host;
    tarn_strings name;
    TRY(tarn_sql_parse_name(call->arena, typed, &name));
    if (name.count > TARN_MAX_NAME_PARTS + 1)
        return tarn_fail(TARN_INVALID, "a name may have %d parts", TARN_MAX_NAME_PARTS);
    *out = (tarn_admin_object){typed};
    TRY(resolve(call, name, out));
    tarn_error *err = tarn_actor_check(host->session, host->actor, out->nearest, needs);
    if (tarn_error_catch(&err, TARN_DENIED)) return tarn_actor_lacks(host->actor, (tarn_rights){0}, needs, typed);
    TRY(err);
    return out->catalog ? NULL : tarn_fail(TARN_NOT_FOUND, "catalog \"%s\" does not exist", home_of(call));
}

tarn_error *tarn_admin_not_found(const tarn_admin_object *object) {
    return tarn_error_hint(
        tarn_fail(TARN_NOT_FOUND, "catalog, schema, table or view \"%s\" does not exist", object->typed),
        "\"tarn ls\" lists what the lake has, and \"lake\" names all of it.");
}

const char *tarn_admin_shown_name(const tarn_admin_call *call, tarn_strings full_name) {
    size_t skipped = full_name.count > 1 && !strcasecmp(full_name.items[0], home_of(call));
    return tarn_name_text(call->arena, (tarn_strings){full_name.items + skipped, full_name.count - skipped});
}

tarn_error *tarn_admin_may_manage(tarn_admin_call *call, tarn_strings full_name, bool *out) {
    const tarn_admin_host *host = call->host;
    tarn_admin_object object = {0};
    tarn_permissions permissions = {0};
    *out = host->actor->is_admin;
    if (*out) return NULL;
    TRY(look_up(host->session, full_name, &object));
    if (object.nearest) TRY(tarn_actor_permissions(host->session, host->actor, object.nearest, &permissions));
    *out = permissions.held & CATALOG_MANAGE_ACCESS;
    return NULL;
}
