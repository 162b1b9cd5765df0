#include "metastore/internal/writers.h"

tarn_error *tarn_grantee_put(tarn_session *session, const tarn_grantee *grantee) {
    return tarn_session_query(
        session,
        "INSERT INTO grantees (" TARN_GRANTEE_COLUMNS ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"
        " ON CONFLICT (id) DO UPDATE SET properties = $5, client_id = $6, secret_hash = $7, version = $8,"
        " is_disabled = $9, groups_issued_ms = $10",
        VALUES(grantee->id, tarn_grantee_kind_names[grantee->kind], grantee->catalog_id, grantee->name,
               grantee->properties, grantee->client_id, grantee->secret_hash,
               tarn_session_number(session, grantee->version), tarn_session_number(session, grantee->is_disabled),
               tarn_session_number(session, grantee->groups_issued_ms)),
        NULL);
}

tarn_error *tarn_grantee_delete(tarn_session *session, const char *id) {
    return tarn_session_query(session, "DELETE FROM grantees WHERE id = $1", VALUES(id), NULL);
}

tarn_error *tarn_membership_put(tarn_session *session, const char *role_id, const char *member_id, bool is_claimed) {
    return tarn_session_query(session,
                              "INSERT INTO memberships (role_id, member_id, is_claimed) VALUES ($1, $2, $3)"
                              " ON CONFLICT (member_id, role_id) DO UPDATE SET is_claimed = $3",
                              VALUES(role_id, member_id, tarn_session_number(session, is_claimed)), NULL);
}

tarn_error *tarn_membership_delete(tarn_session *session, const char *role_id, const char *member_id) {
    return tarn_session_query(session, "DELETE FROM memberships WHERE role_id = $1 AND member_id = $2",
                              VALUES(role_id, member_id), NULL);
}

tarn_error *tarn_grant_set(tarn_session *session, const char *role_id, tarn_granted_privilege grant, bool is_granted) {
    return tarn_session_query(
        session,
        is_granted ? "INSERT INTO grants (role_id, record_id, privilege) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
                   : "DELETE FROM grants WHERE role_id = $1 AND record_id = $2 AND privilege = $3",
        VALUES(role_id, grant.record_id, grant.privilege), NULL);
}

tarn_error *tarn_token_revoke_all(tarn_session *session, const char *principal_id) {
    return tarn_session_query(session, "DELETE FROM tokens WHERE principal_id = $1", VALUES(principal_id), NULL);
}

/* A dropped table's copies are filed under its id, which no quoted name equals. */
static const char *target_of(tarn_session *session, const tarn_policy *policy) {
    if (policy->is_dropped) return policy->record_id;
    return tarn_folded_name(session, tarn_full_name_text(session, policy->table));
}

tarn_error *tarn_policy_put(tarn_session *session, const tarn_policy *policy) {
    return tarn_session_query(
        session,
        "INSERT INTO policies (target, name, full_name, record_id, since_ms, role_id, column_name, expression, "
        "bindings)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (target, name) DO UPDATE SET full_name = $3,"
        " record_id = $4, since_ms = $5, role_id = $6, column_name = $7, expression = $8, bindings = $9",
        VALUES(target_of(session, policy), policy->name, tarn_full_name_text(session, policy->table), policy->record_id,
               tarn_session_number(session, policy->since_ms), policy->role_id, policy->column, policy->expression,
               policy->bindings),
        NULL);
}

tarn_error *tarn_policy_delete(tarn_session *session, const tarn_policy *policy) {
    return tarn_session_query(session, "DELETE FROM policies WHERE target = $1 AND name = $2",
                              VALUES(target_of(session, policy), policy->name), NULL);
}

tarn_error *tarn_storage_put(tarn_session *session, tarn_storage_kind kind, const tarn_storage_object *object) {
    return tarn_session_query(
        session,
        "INSERT INTO storage_objects (id, kind, name, comment, aws_role, url, credential_id)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7)"
        " ON CONFLICT (id) DO UPDATE SET name = $3, comment = $4, aws_role = $5, url = $6, credential_id = $7",
        VALUES(object->id, tarn_storage_kind_names[kind], object->name, object->comment,
               kind == TARN_STORAGE_CREDENTIAL ? object->aws_role : NULL, object->url, object->credential_id),
        NULL);
}

tarn_error *tarn_storage_delete(tarn_session *session, const char *id) {
    return tarn_session_query(session, "DELETE FROM storage_objects WHERE id = $1", VALUES(id), NULL);
}

tarn_error *tarn_location_grant_set(tarn_session *session, const char *role_id, tarn_granted_privilege grant,
                                    bool is_granted) {
    return tarn_session_query(
        session,
        is_granted ? "INSERT INTO location_grants (role_id, location_id, privilege) VALUES ($1, $2, $3)"
                     " ON CONFLICT DO NOTHING"
                   : "DELETE FROM location_grants WHERE role_id = $1 AND location_id = $2 AND privilege = $3",
        VALUES(role_id, grant.record_id, grant.privilege), NULL);
}
