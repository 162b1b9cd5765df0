#include "metastore/access.h"

#include "base/map.h"
#include "base/time.h"
#include "metastore/internal/database.h"

#include <stdlib.h>
#include <string.h>

#define COLUMNS "id, kind, catalog_id, name, properties, client_id, secret_hash, version"

const char *const tarn_grantee_kind_names[] = {"principal", "principal role", "catalog role"};

static tarn_error *select_grantees(tarn_session *session, const char *condition, const char *const *parameters,
                                   tarn_grantees *out) {
    tarn_arena *arena = tarn_session_arena(session);
    const char *sql = tarn_text_format(arena, "SELECT " COLUMNS " FROM grantees WHERE %s ORDER BY name", condition);
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, parameters, &rows));
    *out = (tarn_grantees){0};
    EACH(row, rows) {
        const char **cells = *row;
        tarn_grantee_kind kind = TARN_PRINCIPAL;
        while (kind < TARN_CATALOG_ROLE && strcmp(cells[1], tarn_grantee_kind_names[kind]) != 0) kind++;
        PUSH(arena, out,
             (tarn_grantee){cells[0], kind, cells[2], cells[3], cells[4], cells[5], cells[6],
                            strtoll(cells[7], NULL, 10)});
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

tarn_error *tarn_grantee_members(tarn_session *session, const char *role_id, tarn_grantees *out) {
    return select_grantees(session, "id IN (SELECT member_id FROM memberships WHERE role_id = $1)", VALUES(role_id),
                           out);
}

tarn_error *tarn_grantee_put(tarn_session *session, const tarn_grantee *grantee) {
    return tarn_session_query(
        session,
        "INSERT INTO grantees (" COLUMNS ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
        " ON CONFLICT (id) DO UPDATE SET properties = $5, client_id = $6, secret_hash = $7, version = $8",
        VALUES(grantee->id, tarn_grantee_kind_names[grantee->kind], grantee->catalog_id, grantee->name,
               grantee->properties, grantee->client_id, grantee->secret_hash,
               tarn_session_number(session, grantee->version)),
        NULL);
}

tarn_error *tarn_grantee_delete(tarn_session *session, const char *id) {
    return tarn_session_query(session, "DELETE FROM grantees WHERE id = $1", VALUES(id), NULL);
}

tarn_error *tarn_grantee_set_member(tarn_session *session, const char *role_id, const char *member_id, bool is_member) {
    return tarn_session_query(
        session,
        is_member ? "INSERT INTO memberships (role_id, member_id) VALUES ($1, $2) ON CONFLICT DO NOTHING"
                  : "DELETE FROM memberships WHERE role_id = $1 AND member_id = $2",
        VALUES(role_id, member_id), NULL);
}

tarn_error *tarn_grant_set(tarn_session *session, const char *role_id, tarn_grant grant, bool is_granted) {
    return tarn_session_query(
        session,
        is_granted ? "INSERT INTO grants (role_id, record_id, privilege) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
                   : "DELETE FROM grants WHERE role_id = $1 AND record_id = $2 AND privilege = $3",
        VALUES(role_id, grant.record_id, grant.privilege), NULL);
}

static tarn_error *select_grants(tarn_session *session, const char *sql, const char *const *parameters,
                                 tarn_grants *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, parameters, &rows));
    *out = (tarn_grants){0};
    EACH(row, rows) PUSH(tarn_session_arena(session), out, (tarn_grant){(*row)[0], (*row)[1]});
    return NULL;
}

tarn_error *tarn_grant_list(tarn_session *session, const char *role_id, tarn_grants *out) {
    return select_grants(session,
                         "SELECT record_id, privilege FROM grants JOIN records ON id = record_id WHERE role_id = $1"
                         " ORDER BY folded_name, record_id, privilege",
                         VALUES(role_id), out);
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
    TRY(tarn_session_query(session,
                           "SELECT principal_id, t.role_id, expires_ms, name, m.role_id"
                           " FROM tokens t JOIN grantees ON id = principal_id"
                           " LEFT JOIN memberships m ON member_id = id AND m.role_id = '" TARN_ADMIN_ROLE "'"
                           "   AND m.role_id = coalesce(t.role_id, m.role_id)"
                           " WHERE hash = $1 AND expires_ms > $2",
                           VALUES(hash, tarn_session_number(session, tarn_time_now_ms())), &rows));
    *out = NULL;
    EACH(row, rows) {
        const char **cells = *row;
        *out = NEW(tarn_session_arena(session), tarn_token);
        **out = (tarn_token){hash, cells[0], cells[1], strtoll(cells[2], NULL, 10), cells[3], cells[4] != NULL};
    }
    return NULL;
}

tarn_error *tarn_token_revoke_all(tarn_session *session, const char *principal_id) {
    return tarn_session_query(session, "DELETE FROM tokens WHERE principal_id = $1", VALUES(principal_id), NULL);
}

/* A recursive query would say the same, but SQLite takes several times as long to set up its temporary tables. */
tarn_error *tarn_token_grants(tarn_session *session, const tarn_token *token, tarn_grants *out) {
    tarn_arena *arena = tarn_session_arena(session);
    tarn_result_rows rows, parents;
    TRY(tarn_session_query(session,
                           "SELECT record_id, privilege, parent_id FROM memberships p"
                           " JOIN memberships c ON c.member_id = p.role_id JOIN grants g ON g.role_id = c.role_id"
                           " JOIN records ON id = record_id"
                           " WHERE p.member_id = $1 AND p.role_id = coalesce($2, p.role_id)",
                           VALUES(token->principal_id, token->role_id), &rows));
    *out = (tarn_grants){0};
    tarn_map above = {.arena = arena};
    EACH(row, rows) {
        PUSH(arena, out, (tarn_grant){(*row)[0], (*row)[1]});
        for (const char *id = (*row)[2]; id && !tarn_map_get(&above, tarn_str_of(id));) {
            tarn_map_put(&above, tarn_str_of(id), id);
            PUSH(arena, out, (tarn_grant){id, ""});
            TRY(tarn_session_query(session, "SELECT parent_id FROM records WHERE id = $1", VALUES(id), &parents));
            id = parents.count ? parents.items[0][0] : NULL;
        }
    }
    return NULL;
}
