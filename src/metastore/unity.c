#include "metastore/unity.h"

#include "base/time.h"
#include "metastore/internal/database.h"

#include <string.h>

static const char *const kind_names[] = {
    [TARN_STORAGE_CREDENTIAL] = "credential", [TARN_EXTERNAL_LOCATION] = "location"};

tarn_error *tarn_staged_add(tarn_session *session, const tarn_staged_table *table) {
    TRY(tarn_session_query(session, "DELETE FROM staged_tables WHERE expires_ms <= $1",
                           VALUES(tarn_session_number(session, tarn_time_now_ms())), NULL));
    return tarn_session_query(session,
                              "INSERT INTO staged_tables (id, parent_id, name, principal_id, location, expires_ms)"
                              " VALUES ($1, $2, $3, $4, $5, $6)",
                              VALUES(table->id, table->parent_id, table->name, table->principal_id, table->location,
                                     tarn_session_number(session, table->expires_ms)),
                              NULL);
}

tarn_error *tarn_staged_find(tarn_session *session, const char *key, tarn_staged_table **out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session,
                           "SELECT id, parent_id, name, principal_id, location FROM staged_tables"
                           " WHERE (id = $1 OR location = $2) AND expires_ms > $3",
                           VALUES(key, key, tarn_session_number(session, tarn_time_now_ms())), &rows));
    *out = NULL;
    EACH(row, rows) {
        const char **cells = *row;
        *out = NEW(tarn_session_arena(session), tarn_staged_table);
        **out = (tarn_staged_table){cells[0], cells[1], cells[2], cells[3], cells[4]};
    }
    return NULL;
}

tarn_error *tarn_staged_delete(tarn_session *session, const char *id) {
    return tarn_session_query(session, "DELETE FROM staged_tables WHERE id = $1", VALUES(id), NULL);
}

tarn_error *tarn_storage_list(tarn_session *session, tarn_storage_kind kind, tarn_storage_objects *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session,
                           "SELECT o.id, o.name, o.comment, coalesce(c.aws_role, o.aws_role), o.url, c.id, c.name"
                           " FROM storage_objects o LEFT JOIN storage_objects c ON c.id = o.credential_id"
                           " WHERE o.kind = $1 ORDER BY o.name",
                           VALUES(kind_names[kind]), &rows));
    *out = (tarn_storage_objects){0};
    EACH(row, rows) {
        const char **cells = *row;
        PUSH(tarn_session_arena(session), out,
             (tarn_storage_object){cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6]});
    }
    return NULL;
}

tarn_error *tarn_storage_put(tarn_session *session, tarn_storage_kind kind, const tarn_storage_object *object) {
    return tarn_session_query(
        session,
        "INSERT INTO storage_objects (id, kind, name, comment, aws_role, url, credential_id)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7)"
        " ON CONFLICT (id) DO UPDATE SET name = $3, comment = $4, aws_role = $5, url = $6, credential_id = $7",
        VALUES(object->id, kind_names[kind], object->name, object->comment,
               kind == TARN_STORAGE_CREDENTIAL ? object->aws_role : NULL, object->url, object->credential_id),
        NULL);
}

tarn_error *tarn_storage_delete(tarn_session *session, const char *id) {
    return tarn_session_query(session, "DELETE FROM storage_objects WHERE id = $1", VALUES(id), NULL);
}

static tarn_error *select_holdings(tarn_session *session, const char *sql, const char *const *parameters,
                                   tarn_holdings *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, parameters, &rows));
    *out = (tarn_holdings){0};
    EACH(row, rows) PUSH(tarn_session_arena(session), out, (tarn_holding){(*row)[0], (*row)[1]});
    return NULL;
}

tarn_error *tarn_record_holdings(tarn_session *session, const char *record_id, tarn_holdings *out) {
    return select_holdings(session,
                           "SELECT name, privilege FROM grants g JOIN memberships m ON m.role_id = g.role_id"
                           " JOIN grantees ON id = member_id WHERE record_id = $1 ORDER BY name, privilege",
                           VALUES(record_id), out);
}

tarn_error *tarn_location_holdings(tarn_session *session, const char *location_id, tarn_holdings *out) {
    return select_holdings(session,
                           "SELECT name, privilege FROM location_grants JOIN grantees ON id = role_id"
                           " WHERE location_id = $1 ORDER BY name, privilege",
                           VALUES(location_id), out);
}

tarn_error *tarn_location_grant_set(tarn_session *session, const char *role_id, tarn_grant grant, bool is_granted) {
    return tarn_session_query(
        session,
        is_granted ? "INSERT INTO location_grants (role_id, location_id, privilege) VALUES ($1, $2, $3)"
                     " ON CONFLICT DO NOTHING"
                   : "DELETE FROM location_grants WHERE role_id = $1 AND location_id = $2 AND privilege = $3",
        VALUES(role_id, grant.record_id, grant.privilege), NULL);
}

tarn_error *tarn_location_held(tarn_session *session, const tarn_token *token, const char *location_id,
                               tarn_holdings *out) {
    return select_holdings(session,
                           "SELECT name, privilege FROM memberships m JOIN location_grants g ON g.role_id = m.role_id"
                           " JOIN grantees ON id = m.role_id"
                           " WHERE member_id = $1 AND m.role_id = coalesce($2, m.role_id) AND location_id = $3",
                           VALUES(token->principal_id, token->role_id, location_id), out);
}

tarn_error *tarn_record_at(tarn_session *session, const char *location, const char **out) {
    char *folder = tarn_text_copy(tarn_session_arena(session), location);
    *out = NULL;
    for (char *end = folder + strlen(folder); end && !*out; end = strrchr(folder, '/')) {
        *end = '\0';
        tarn_result_rows rows;
        TRY(tarn_session_query(session,
                               "SELECT id FROM records WHERE location = $1"
                               " UNION ALL SELECT record_id FROM former_locations WHERE location = $2",
                               VALUES(folder, folder), &rows));
        if (rows.count) *out = rows.items[0][0];
    }
    return NULL;
}
