#include "metastore/access/grantees.h"

#include "base/time.h"
#include "metastore/internal/database.h"

#include <stdlib.h>
#include <string.h>

const char *const tarn_grantee_kind_names[] = {"principal", "principal role", "catalog role"};

static tarn_error *select_grantees(tarn_session *session, const char *condition, const char *const *parameters,
                                   tarn_grantees *out) {
    tarn_arena *arena = tarn_session_arena(session);
    const char *sql =
        tarn_text_format(arena, "SELECT " TARN_GRANTEE_COLUMNS " FROM grantees WHERE %s ORDER BY name", condition);
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, parameters, &rows));
    *out = (tarn_grantees){0};
    EACH(row, rows) {
        const char **cells = *row;
        tarn_grantee_kind kind = TARN_PRINCIPAL;
        while (kind < TARN_CATALOG_ROLE && strcmp(cells[1], tarn_grantee_kind_names[kind]) != 0) kind++;
        PUSH(arena, out,
             (tarn_grantee){cells[0], kind, cells[2], cells[3], cells[4], cells[5], cells[6],
                            strtoll(cells[7], NULL, 10), !strcmp(cells[8], "1"), strtoll(cells[9], NULL, 10)});
    }
    return NULL;
}

tarn_error *tarn_grantee_find(tarn_session *session, tarn_grantee_kind kind, const char *catalog_id, const char *name,
                              tarn_grantee **out) {
    tarn_grantees found;
    TRY(select_grantees(session, "kind = $1 AND catalog_id = $2 AND name = $3",
                        VALUES(tarn_grantee_kind_names[kind], catalog_id, name), &found));
    *out = found.items;
    return NULL;
}

tarn_error *tarn_grantee_require(tarn_session *session, tarn_grantee_kind kind, const char *catalog_id,
                                 const char *name, tarn_grantee **out) {
    TRY(tarn_grantee_find(session, kind, catalog_id, name, out));
    if (*out) return NULL;
    tarn_error *err = tarn_fail(TARN_NOT_FOUND, "%s \"%s\" does not exist", tarn_grantee_kind_names[kind], name);
    if (kind == TARN_CATALOG_ROLE) return err;
    const char *command = kind == TARN_PRINCIPAL ? "principal" : "role";
    return tarn_error_hint(err, "See \"tarn %s list\" and \"tarn %s create\".", command, command);
}

tarn_error *tarn_grantee_get(tarn_session *session, const char *id, tarn_grantee **out) {
    tarn_grantees found;
    TRY(select_grantees(session, "id = $1", VALUES(id), &found));
    *out = found.items;
    return NULL;
}

tarn_error *tarn_grantee_find_client(tarn_session *session, const char *client_id, tarn_grantee **out) {
    tarn_grantees found;
    TRY(select_grantees(session, "client_id = $1", VALUES(client_id), &found));
    *out = found.items;
    return NULL;
}

tarn_error *tarn_grantee_list(tarn_session *session, tarn_grantee_kind kind, const char *catalog_id,
                              tarn_grantees *out) {
    return select_grantees(session, "kind = $1 AND catalog_id = $2", VALUES(tarn_grantee_kind_names[kind], catalog_id),
                           out);
}

tarn_error *tarn_grantee_roles(tarn_session *session, const char *member_id, tarn_grantees *out) {
    return select_grantees(session, "id IN (SELECT role_id FROM memberships WHERE member_id = $1)", VALUES(member_id),
                           out);
}

tarn_error *tarn_grantee_claimed_roles(tarn_session *session, const char *principal_id, tarn_grantees *out) {
    return select_grantees(session, "id IN (SELECT role_id FROM memberships WHERE member_id = $1 AND is_claimed = 1)",
                           VALUES(principal_id), out);
}

tarn_error *tarn_grantee_members(tarn_session *session, const char *role_id, tarn_grantees *out) {
    return select_grantees(session, "id IN (SELECT member_id FROM memberships WHERE role_id = $1)", VALUES(role_id),
                           out);
}

tarn_error *tarn_grant_list(tarn_session *session, const char *role_id, tarn_grants *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session,
                           "SELECT record_id, privilege FROM grants JOIN records ON id = record_id"
                           " WHERE role_id = $1 AND parent_id <> '" TARN_DROPPED_ID "'"
                           " ORDER BY folded_name, record_id, privilege",
                           VALUES(role_id), &rows));
    *out = (tarn_grants){0};
    EACH(row, rows) PUSH(tarn_session_arena(session), out, (tarn_granted_privilege){(*row)[0], (*row)[1]});
    return NULL;
}

tarn_error *tarn_token_add(tarn_session *session, const tarn_token *token) {
    TRY(tarn_session_query(session, "DELETE FROM tokens WHERE expires_ms <= $1",
                           VALUES(tarn_session_number(session, tarn_time_now_ms())), NULL));
    return tarn_session_query(
        session, "INSERT INTO tokens (hash, principal_id, role_id, expires_ms) VALUES ($1, $2, $3, $4)",
        VALUES(token->hash, token->principal_id, token->role_id, tarn_session_number(session, token->expires_ms)),
        NULL);
}

tarn_error *tarn_token_find(tarn_session *session, const char *hash, tarn_token **out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(
        session,
        "SELECT principal_id, role_id, expires_ms, name FROM tokens JOIN grantees ON id = principal_id"
        " WHERE hash = $1 AND expires_ms > $2",
        VALUES(hash, tarn_session_number(session, tarn_time_now_ms())), &rows));
    *out = NULL;
    EACH(row, rows) {
        const char **cells = *row;
        *out = NEW(tarn_session_arena(session), tarn_token);
        **out = (tarn_token){hash, cells[0], cells[1], strtoll(cells[2], NULL, 10), cells[3]};
    }
    return NULL;
}

tarn_error *tarn_token_revoke(tarn_session *session, const char *hash) {
    return tarn_session_query(session, "DELETE FROM tokens WHERE hash = $1", VALUES(hash), NULL);
}
