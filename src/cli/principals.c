/* tarn principal and tarn role. A "role" is a principal role. */
#include "cli/internal/server.h"
#include "server/access.h"

tarn_error *tarn_command_session(tarn_invocation *call, bool writes, tarn_session **out) {
    tarn_catalog *lake;
    TRY(tarn_access_open(call->arena, tarn_catalog_uri(call->catalog), &call->options, writes, &lake));
    return (writes ? tarn_metastore_write : tarn_metastore_read)(tarn_embedded_metastore(lake), call->arena, out);
}

tarn_error *tarn_command_apply(tarn_invocation *call, tarn_session *session, tarn_catalog_change *change) {
    tarn_actor owner = tarn_embedded_owner(call->arena, "cli");
    return tarn_metastore_apply(session, &owner, TARN_ONE_CHANGE(change));
}

tarn_error *tarn_command_show_secret(tarn_invocation *call, const tarn_grantee *principal, const char *secret) {
    tarn_output_column columns[] = {{"principal"}, {"client_id"}, {"client_secret"}};
    SCOPED(tarn_output) output = {stdout, call->format, columns, COUNT(columns)};
    tarn_output_row(&output,
                    (tarn_str[]){tarn_str_of(principal->name), tarn_str_of(principal->client_id), tarn_str_of(secret)});
    TRY(tarn_output_finish(&output));
    if (call->format == TARN_OUTPUT_TABLE)
        (void)fputs("The secret is shown only now. \"tarn principal rotate\" makes a new one.\n", stderr);
    return tarn_output_flush(stdout);
}

static tarn_error *set_member(tarn_invocation *call, tarn_session *session, const char *role_name,
                              const char *principal_name, bool is_member) {
    tarn_grantee *role, *principal;
    TRY(tarn_grantee_require(session, TARN_PRINCIPAL_ROLE, TARN_ROOT_ID, role_name, &role));
    TRY(tarn_grantee_require(session, TARN_PRINCIPAL, TARN_ROOT_ID, principal_name, &principal));
    tarn_catalog_change change = {is_member ? TARN_ADD_MEMBER : TARN_REMOVE_MEMBER, .role_id = role->id,
                                  .member_id = principal->id};
    return tarn_command_apply(call, session, &change);
}

tarn_error *tarn_run_principal_create(tarn_invocation *call) {
    OWNED(tarn_session) session = NULL;
    tarn_catalog_change create = {TARN_CREATE_GRANTEE,
                                  .grantee = {NULL, TARN_PRINCIPAL, TARN_ROOT_ID, call->operands.items[0]}};
    const char *secret = NULL;
    if (!tarn_properties_get(&call->flags, "oidc")) TRY(tarn_secret_set(call->arena, &create.grantee, &secret));
    TRY(tarn_command_session(call, true, &session));
    TRY(tarn_command_apply(call, session, &create));
    EACH(flag, call->flags)
        if (tarn_text_equal(flag->key, "role")) TRY(set_member(call, session, flag->value, create.grantee.name, true));
    TRY(tarn_session_commit(session));
    return secret ? tarn_command_show_secret(call, &create.grantee, secret) : NULL;
}

tarn_error *tarn_run_principal_rotate(tarn_invocation *call) {
    OWNED(tarn_session) session = NULL;
    tarn_grantee *principal;
    TRY(tarn_command_session(call, true, &session));
    TRY(tarn_grantee_require(session, TARN_PRINCIPAL, TARN_ROOT_ID, call->operands.items[0], &principal));
    const char *secret = NULL;
    TRY(tarn_secret_set(call->arena, principal, &secret));
    TRY(tarn_command_apply(call, session, &(tarn_catalog_change){TARN_ALTER_GRANTEE, .grantee = *principal}));
    TRY(tarn_session_commit(session));
    return tarn_command_show_secret(call, principal, secret);
}

tarn_error *tarn_run_role_create(tarn_invocation *call) {
    OWNED(tarn_session) session = NULL;
    tarn_grantee role = {.kind = TARN_PRINCIPAL_ROLE, .catalog_id = TARN_ROOT_ID, .name = call->operands.items[0]};
    TRY(tarn_command_session(call, true, &session));
    TRY(tarn_command_apply(call, session, &(tarn_catalog_change){TARN_CREATE_GRANTEE, .grantee = role}));
    return tarn_session_commit(session);
}

static tarn_error *change_membership(tarn_invocation *call, bool is_member) {
    OWNED(tarn_session) session = NULL;
    TRY(tarn_command_session(call, true, &session));
    TRY(set_member(call, session, call->operands.items[0], call->operands.items[1], is_member));
    return tarn_session_commit(session);
}

tarn_error *tarn_run_role_add(tarn_invocation *call) {
    return change_membership(call, true);
}

tarn_error *tarn_run_role_remove(tarn_invocation *call) {
    return change_membership(call, false);
}

static tarn_error *drop(tarn_invocation *call, tarn_grantee_kind kind) {
    OWNED(tarn_session) session = NULL;
    tarn_grantee *grantee;
    TRY(tarn_command_session(call, true, &session));
    TRY(tarn_grantee_require(session, kind, TARN_ROOT_ID, call->operands.items[0], &grantee));
    TRY(tarn_command_apply(call, session, &(tarn_catalog_change){TARN_DROP_GRANTEE, .grantee = *grantee}));
    return tarn_session_commit(session);
}

tarn_error *tarn_run_principal_drop(tarn_invocation *call) {
    return drop(call, TARN_PRINCIPAL);
}

tarn_error *tarn_run_role_drop(tarn_invocation *call) {
    return drop(call, TARN_PRINCIPAL_ROLE);
}

static tarn_error *list(tarn_invocation *call, tarn_grantee_kind kind, tarn_output *output) {
    OWNED(tarn_session) session = NULL;
    tarn_grantees all, related;
    TRY(tarn_command_session(call, false, &session));
    TRY(tarn_grantee_list(session, kind, TARN_ROOT_ID, &all));
    EACH(grantee, all) {
        TRY((kind == TARN_PRINCIPAL ? tarn_grantee_roles : tarn_grantee_members)(session, grantee->id, &related));
        tarn_strings names = {0};
        EACH(other, related) PUSH(call->arena, &names, other->name);
        tarn_output_row(output,
                        (tarn_str[]){tarn_str_of(grantee->name), tarn_str_of(tarn_text_join(call->arena, names, ", ")),
                                     tarn_str_of(grantee->client_id ?: "")});
    }
    return tarn_output_finish(output);
}

tarn_error *tarn_run_principal_list(tarn_invocation *call) {
    tarn_output_column columns[] = {{"principal"}, {"roles"}, {"client_id"}};
    SCOPED(tarn_output) output = {stdout, call->format, columns, COUNT(columns)};
    return list(call, TARN_PRINCIPAL, &output);
}

tarn_error *tarn_run_role_list(tarn_invocation *call) {
    tarn_output_column columns[] = {{"role"}, {"principals"}};
    SCOPED(tarn_output) output = {stdout, call->format, columns, COUNT(columns)};
    return list(call, TARN_PRINCIPAL_ROLE, &output);
}
