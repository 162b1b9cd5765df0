#include "metastore/policies.h"

#include "metastore/internal/database.h"

#define SELECT_POLICIES \
    "SELECT p.record_id, p.name, p.role_id, p.column_name, p.expression, p.bindings, g.name" \
    " FROM policies p JOIN grantees g ON g.id = p.role_id"
#define IN_ORDER " ORDER BY p.record_id, p.role_id, p.name"

tarn_error *tarn_policy_put(tarn_session *session, const tarn_policy *policy) {
    return tarn_session_query(
        session,
        "INSERT INTO policies (record_id, name, role_id, column_name, expression, bindings)"
        " VALUES ($1, $2, $3, $4, $5, $6)"
        " ON CONFLICT (record_id, name) DO UPDATE SET role_id = $3, column_name = $4, expression = $5, bindings = $6",
        VALUES(policy->record_id, policy->name, policy->role_id, policy->column, policy->expression, policy->bindings),
        NULL);
}

tarn_error *tarn_policy_delete(tarn_session *session, const char *record_id, const char *name) {
    return tarn_session_query(session, "DELETE FROM policies WHERE record_id = $1 AND name = $2",
                              VALUES(record_id, name), NULL);
}

static tarn_error *select_policies(tarn_session *session, const char *sql, const char *const *parameters,
                                   tarn_policies *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, parameters, &rows));
    *out = (tarn_policies){0};
    EACH(row, rows) {
        const char **cells = *row;
        PUSH(tarn_session_arena(session), out,
             (tarn_policy){cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6]});
    }
    return NULL;
}

tarn_error *tarn_policy_list(tarn_session *session, tarn_policies *out) {
    return select_policies(session, SELECT_POLICIES IN_ORDER, NULL, out);
}

tarn_error *tarn_policy_list_on(tarn_session *session, const char *record_id, tarn_policies *out) {
    return select_policies(session, SELECT_POLICIES " WHERE p.record_id = $1" IN_ORDER, VALUES(record_id), out);
}

tarn_error *tarn_policy_list_binding(tarn_session *session, const char *principal_id, tarn_policies *out) {
    return select_policies(
        session, SELECT_POLICIES " JOIN memberships m ON m.role_id = p.role_id WHERE m.member_id = $1" IN_ORDER,
        VALUES(principal_id), out);
}
