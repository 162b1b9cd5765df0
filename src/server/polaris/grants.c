/* A catalog role's grants. */
#include "catalog/name.h"
#include "server/internal/polaris.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *type, *name_key;
} securables[] = {
    [TARN_NAMESPACE_RECORD] = {"namespace"},
    [TARN_TABLE_RECORD] = {"table", "tableName"},
    [TARN_VIEW_RECORD] = {"view", "viewName"},
};

static const char *grant_text(const tarn_call *call, const char *key) {
    return json_string_value(json_object_get(json_object_get(call->body, "grant"), key)) ?: "";
}

tarn_error *tarn_polaris_demand_securable(tarn_call *call) {
    static const tarn_json_field fields[] = {FIELD(tarn_target, name, "namespace", REQUIRED), {0}};
    tarn_target *target = call->targets.items;
    if (!strcmp(grant_text(call, "type"), "catalog")) return NULL;
    for (target->kind = 0; target->kind < COUNT(securables); target->kind++) {
        const char *name_key = securables[target->kind].name_key;
        if (strcmp(grant_text(call, "type"), securables[target->kind].type) != 0) continue;
        TRY(tarn_call_bind(call, json_object_get(call->body, "grant"), fields, target));
        if (!target->name.count) return tarn_fail(TARN_INVALID, "the grant's namespace is empty");
        if (name_key) PUSH(call->arena, &target->name, grant_text(call, name_key));
        return NULL;
    }
    return tarn_fail(TARN_INVALID, "a grant's type must be catalog, namespace, table or view");
}

static tarn_error *set_grant(tarn_call *call, bool is_granted) {
    const tarn_record *record = call->targets.items->record;
    tarn_granted_privilege grant = {record->id, grant_text(call, "privilege")};
    tarn_grantee *role;
    TRY(tarn_polaris_find(call, TARN_CATALOG_ROLE, &role));
    TRY(tarn_privilege_check(grant.privilege, record));
    call->status = 201;
    return tarn_call_apply(
        call, &(tarn_catalog_change){is_granted ? TARN_GRANT : TARN_REVOKE, .role_id = role->id, .grant = grant});
}

tarn_error *tarn_polaris_grant(tarn_call *call) {
    return set_grant(call, true);
}

tarn_error *tarn_polaris_revoke(tarn_call *call) {
    if (!strcasecmp(tarn_properties_get(&call->query, "cascade") ?: "", "true"))
        return tarn_fail(TARN_UNSUPPORTED, "a cascading revoke is not supported; revoke each grant");
    return set_grant(call, false);
}

tarn_error *tarn_polaris_list_grants(tarn_call *call) {
    tarn_grantee *role;
    tarn_grants grants;
    TRY(tarn_polaris_find(call, TARN_CATALOG_ROLE, &role));
    TRY(tarn_grant_list(call->session, role->id, &grants));
    // Polaris's clients fail on a privilege that they don't know.
    json_auto_t *items = json_array(), *unitys = json_array();
    EACH(grant, grants) {
        const tarn_record *record;
        tarn_strings path;
        TRY(tarn_record_path(call->session, call->arena, grant->record_id, &record, &path));
        const char *name_key = securables[record->kind].name_key;
        json_t *item = json_pack("{s:s, s:s, s:o*}", "type", path.count ? securables[record->kind].type : "catalog",
                                 "privilege", grant->privilege, "namespace",
                                 path.count ? tarn_name_json(name_key ? tarn_name_parent(path) : path) : NULL);
        if (name_key) json_object_set_new(item, name_key, json_string(record->name));
        json_array_append_new(tarn_privilege_is_unitys(grant->privilege) ? unitys : items, item);
    }
    return tarn_call_reply(
        call, json_pack("{s:O, s:O*}", "grants", items, "unityGrants", json_array_size(unitys) ? unitys : NULL));
}
