/* Roles from the groups in an identity provider's token. They are stored as memberships, marked as claimed, so that
 * policies, `tarn access` and the audit log see them as they do any other. Roles that were given here are left alone.
 */
#include "server/internal/oidc.h"

#include <string.h>

static bool has_role(tarn_grantees roles, const char *name) {
    EACH(role, roles)
        if (!strcmp(role->name, name)) return true;
    return false;
}

static bool has_group(tarn_strings groups, const char *name) {
    EACH(group, groups)
        if (!strcmp(*group, name)) return true;
    return false;
}

static tarn_error *plan(tarn_call *call, const char *principal_id, tarn_strings groups, int64_t issued_ms,
                        tarn_catalog_changes *out) {
    tarn_grantee *principal = NULL;
    tarn_grantees all, held, claimed;
    *out = (tarn_catalog_changes){0};
    TRY(tarn_grantee_get(call->session, principal_id, &principal));
    if (!principal || issued_ms < principal->groups_issued_ms) return NULL;
    TRY(tarn_grantee_list(call->session, TARN_PRINCIPAL_ROLE, TARN_ROOT_ID, &all));
    TRY(tarn_grantee_roles(call->session, principal_id, &held));
    TRY(tarn_grantee_claimed_roles(call->session, principal_id, &claimed));
    EACH(role, all) {
        // Whoever may name a group at the issuer must not become an administrator here by that alone.
        bool is_named = has_group(groups, role->name) && strcmp(role->id, TARN_ADMIN_ROLE) != 0;
        tarn_catalog_change change = {.role_id = role->id, .member_id = principal_id, .is_claimed = true};
        change.kind = is_named ? TARN_ADD_MEMBER : TARN_REMOVE_MEMBER;
        if (is_named ? !has_role(held, role->name) : has_role(claimed, role->name)) PUSH(call->arena, out, change);
    }
    principal->groups_issued_ms = issued_ms;
    if (out->count) PUSH(call->arena, out, (tarn_catalog_change){TARN_ALTER_GRANTEE, .grantee = *principal});
    return NULL;
}

tarn_error *tarn_call_take_groups(tarn_call *call, const char *principal_id, tarn_strings groups, int64_t issued_ms) {
    tarn_catalog_changes changes;
    TRY(plan(call, principal_id, groups, issued_ms, &changes));
    if (!changes.count) return NULL;

    tarn_actor issuer = tarn_actor_owner("identity provider", "oidc");
    issuer.address = call->address;
    TRY(tarn_call_open_session(call, true));
    TRY(plan(call, principal_id, groups, issued_ms, &changes));
    TRY(tarn_metastore_apply(call->session, &issuer, changes));
    TRY(tarn_session_commit(call->session));
    return tarn_call_open_session(call, false);
}
