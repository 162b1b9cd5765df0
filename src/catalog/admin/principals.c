/* Principals and roles. A "role" is a principal role. */
#include "catalog/internal/admin.h"
#include "metastore/access/secrets.h"

#include <string.h>

static tarn_error *find(tarn_admin_call *call, tarn_grantee_kind kind, const char *name, tarn_grantee **out) {
    return tarn_grantee_require(call->host->session, kind, TARN_ROOT_ID, name, out);
}

static void report_secret(tarn_admin_call *call, const tarn_grantee *principal, const char *secret) {
    ADMIN_COLUMNS(call, "principal", "client_id", "client_secret");
    ADMIN_ROW(call, principal->name, principal->client_id, secret);
}

static tarn_error *set_member(tarn_admin_call *call, tarn_catalog_change_kind kind, const char *role_name,
                              const char *principal_name) {
    tarn_grantee *role, *principal;
    TRY(find(call, TARN_PRINCIPAL_ROLE, role_name, &role));
    TRY(find(call, TARN_PRINCIPAL, principal_name, &principal));
    return tarn_admin_apply(call, &(tarn_catalog_change){kind, .role_id = role->id, .member_id = principal->id});
}

tarn_error *tarn_admin_create_principal(tarn_admin_call *call) {
    const char *name = tarn_admin_argument(call, "name"), *secret = NULL;
    tarn_catalog_change create = {TARN_CREATE_GRANTEE, .grantee = {NULL, TARN_PRINCIPAL, TARN_ROOT_ID, name}};
    bool is_oidc = false;
    TRY(tarn_properties_bool(&call->request->arguments, "oidc", &is_oidc));
    if (!is_oidc) TRY(tarn_secret_set(call->arena, &create.grantee, &secret));
    TRY(tarn_admin_apply(call, &create));
    EACH(argument, call->request->arguments)
        if (!strcmp(argument->key, "role")) TRY(set_member(call, TARN_ADD_MEMBER, argument->value, name));
    if (secret) report_secret(call, &create.grantee, secret);
    return NULL;
}

/* Whether a caller may replace its own secret, the change itself decides. */
tarn_error *tarn_admin_rotate_principal(tarn_admin_call *call) {
    const tarn_admin_host *host = call->host;
    const char *name = tarn_admin_argument(call, "name"), *secret = NULL;
    tarn_grantee *principal;
    if (strcmp(name, host->actor->name) != 0)
        TRY(tarn_actor_check(host->session, host->actor, NULL, SERVICE_MANAGE_ACCESS));
    TRY(find(call, TARN_PRINCIPAL, name, &principal));
    TRY(tarn_secret_set(call->arena, principal, &secret));
    TRY(tarn_admin_apply(call, &(tarn_catalog_change){TARN_ALTER_GRANTEE, .grantee = *principal}));
    report_secret(call, principal, secret);
    return NULL;
}

static tarn_error *set_disabled(tarn_admin_call *call, bool is_disabled) {
    tarn_grantee *principal;
    TRY(find(call, TARN_PRINCIPAL, tarn_admin_argument(call, "name"), &principal));
    if (principal->is_disabled == is_disabled) return NULL;
    principal->is_disabled = is_disabled;
    return tarn_admin_apply(call, &(tarn_catalog_change){TARN_ALTER_GRANTEE, .grantee = *principal});
}

tarn_error *tarn_admin_disable_principal(tarn_admin_call *call) {
    return set_disabled(call, true);
}

tarn_error *tarn_admin_enable_principal(tarn_admin_call *call) {
    return set_disabled(call, false);
}

tarn_error *tarn_admin_create_role(tarn_admin_call *call) {
    tarn_grantee role = {NULL, TARN_PRINCIPAL_ROLE, TARN_ROOT_ID, tarn_admin_argument(call, "name")};
    return tarn_admin_apply(call, &(tarn_catalog_change){TARN_CREATE_GRANTEE, .grantee = role});
}

tarn_error *tarn_admin_add_to_role(tarn_admin_call *call) {
    return set_member(call, TARN_ADD_MEMBER, tarn_admin_argument(call, "role"), tarn_admin_argument(call, "principal"));
}

tarn_error *tarn_admin_remove_from_role(tarn_admin_call *call) {
    const char *role = tarn_admin_argument(call, "role"), *name = tarn_admin_argument(call, "principal");
    tarn_grantee *principal;
    tarn_grantees claimed;
    TRY(find(call, TARN_PRINCIPAL, name, &principal));
    TRY(tarn_grantee_claimed_roles(call->host->session, principal->id, &claimed));
    EACH(each, claimed)
        if (!strcmp(each->name, role))
            call->report->warning = tarn_text_format(
                call->arena, "\"%s\" gets role \"%s\" back with any token that names that group", name, role);
    return set_member(call, TARN_REMOVE_MEMBER, role, name);
}

static tarn_error *drop(tarn_admin_call *call, tarn_grantee_kind kind) {
    tarn_grantee *grantee;
    TRY(find(call, kind, tarn_admin_argument(call, "name"), &grantee));
    return tarn_admin_apply(call, &(tarn_catalog_change){TARN_DROP_GRANTEE, .grantee = *grantee});
}

tarn_error *tarn_admin_drop_principal(tarn_admin_call *call) {
    return drop(call, TARN_PRINCIPAL);
}

tarn_error *tarn_admin_drop_role(tarn_admin_call *call) {
    return drop(call, TARN_PRINCIPAL_ROLE);
}

static const char *names_of(tarn_arena *arena, tarn_grantees grantees) {
    tarn_strings names = {0};
    EACH(grantee, grantees) PUSH(arena, &names, grantee->name);
    return tarn_text_join(arena, names, ", ");
}

tarn_error *tarn_admin_list_principals(tarn_admin_call *call) {
    tarn_session *session = call->host->session;
    tarn_grantees principals, roles;
    TRY(tarn_grantee_list(session, TARN_PRINCIPAL, TARN_ROOT_ID, &principals));
    ADMIN_COLUMNS(call, "principal", "roles", "client_id", "status");
    EACH(principal, principals) {
        TRY(tarn_grantee_roles(session, principal->id, &roles));
        ADMIN_ROW(call, principal->name, names_of(call->arena, roles), principal->client_id ?: "",
                  principal->is_disabled ? "disabled" : "enabled");
    }
    return NULL;
}

tarn_error *tarn_admin_list_roles(tarn_admin_call *call) {
    tarn_session *session = call->host->session;
    tarn_grantees roles, members;
    TRY(tarn_grantee_list(session, TARN_PRINCIPAL_ROLE, TARN_ROOT_ID, &roles));
    ADMIN_COLUMNS(call, "role", "principals");
    EACH(role, roles) {
        TRY(tarn_grantee_members(session, role->id, &members));
        ADMIN_ROW(call, role->name, names_of(call->arena, members));
    }
    return NULL;
}
