#include "metastore/access/policies.h"

#include "metastore/internal/database.h"

#include <stdlib.h>

#define SELECT_POLICIES \
    "SELECT p.target, p.full_name, p.record_id, p.since_ms, p.name, p.role_id, p.column_name, p.expression," \
    " p.bindings, g.name FROM policies p JOIN grantees g ON g.id = p.role_id"
#define OF_PRINCIPAL " JOIN memberships m ON m.role_id = p.role_id WHERE m.member_id = $1"
#define IN_ORDER " ORDER BY p.target, p.role_id, p.name"

const char *tarn_policy_kind(const tarn_policy *policy) {
    return policy->column ? "column mask" : "row filter";
}

static tarn_error *select_policies(tarn_session *session, const char *sql, const char *const *parameters,
                                   tarn_policies *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, parameters, &rows));
    *out = (tarn_policies){0};
    EACH(row, rows) {
        const char **cells = *row;
        tarn_policy policy = {
            .table = tarn_full_name_parse(session, cells[1]),
            .record_id = cells[2],
            .is_dropped = tarn_text_equal(cells[0], cells[2]),
            .since_ms = strtoll(cells[3], NULL, 10),
            .name = cells[4],
            .role_id = cells[5],
            .column = cells[6],
            .expression = cells[7],
            .bindings = cells[8],
            .role_name = cells[9],
        };
        PUSH(tarn_session_arena(session), out, policy);
    }
    return NULL;
}

tarn_error *tarn_policy_list(tarn_session *session, tarn_policies *out) {
    return select_policies(session, SELECT_POLICIES IN_ORDER, NULL, out);
}

tarn_error *tarn_policy_list_on(tarn_session *session, const char *record_id, tarn_policies *out) {
    return select_policies(session, SELECT_POLICIES " WHERE p.record_id = $1" IN_ORDER, VALUES(record_id), out);
}

tarn_error *tarn_policy_list_on_name(tarn_session *session, tarn_strings full_name, tarn_policies *out) {
    return select_policies(session, SELECT_POLICIES " WHERE p.target = $1" IN_ORDER,
                           VALUES(tarn_folded_name(session, tarn_full_name_text(session, full_name))), out);
}

tarn_error *tarn_policy_list_binding(tarn_session *session, const char *principal_id, tarn_policies *out) {
    return select_policies(session, SELECT_POLICIES OF_PRINCIPAL " AND p.target <> coalesce(p.record_id, '')" IN_ORDER,
                           VALUES(principal_id), out);
}

tarn_error *tarn_policy_list_binding_on(tarn_session *session, const char *principal_id, const char *record_id,
                                        tarn_policies *out) {
    return select_policies(session, SELECT_POLICIES OF_PRINCIPAL " AND p.record_id = $2" IN_ORDER,
                           VALUES(principal_id, record_id), out);
}
