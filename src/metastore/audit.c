#include "metastore/audit.h"

#include "base/json.h"
#include "metastore/internal/database.h"

#include <stdlib.h>

#define SELECT_ENTRIES "SELECT number, time_ms, actor, via, address, action, object, details FROM audit"

/* Joining a role is among them, since it brings the role's policies. */
#define RESTRICTING_ACTIONS \
    "'revoke', 'set policy', 'disable principal', 'rotate principal', 'drop principal', 'drop role', 'add to role', " \
    "'remove from role', 'drop catalog role', 'remove from catalog role'"

static tarn_error *select_entries(tarn_session *session, const char *sql, const char *const *values,
                                  tarn_audit_entries *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, values, &rows));
    *out = (tarn_audit_entries){0};
    EACH(row, rows) {
        const char **cells = *row;
        tarn_audit_entry entry = {
            .number = strtoll(cells[0], NULL, 10),
            .time_ms = strtoll(cells[1], NULL, 10),
            .actor = cells[2],
            .via = cells[3],
            .address = cells[4],
            .action = cells[5],
            .object = cells[6],
            .details = cells[7],
        };
        PUSH(tarn_session_arena(session), out, entry);
    }
    return NULL;
}

tarn_error *tarn_audit_list(tarn_session *session, int64_t since_ms, int64_t after_number, int limit,
                            tarn_audit_entries *out) {
    return select_entries(session, SELECT_ENTRIES " WHERE time_ms >= $1 AND number > $2 ORDER BY number LIMIT $3",
                          VALUES(tarn_session_number(session, since_ms), tarn_session_number(session, after_number),
                                 tarn_session_number(session, limit)),
                          out);
}

tarn_error *tarn_audit_list_lifted(tarn_session *session, tarn_audit_entries *out) {
    tarn_audit_entries restores;
    *out = (tarn_audit_entries){0};
    TRY(select_entries(session, SELECT_ENTRIES " WHERE action = $1 ORDER BY number DESC LIMIT 1",
                       VALUES(TARN_RESTORE_ACTION), &restores));
    if (!restores.count) return NULL;
    const tarn_audit_entry *restore = &restores.items[0];
    json_auto_t *details = NULL;
    TRY(tarn_json_parse(tarn_str_of(restore->details), &details));
    int64_t first = restore->number - json_integer_value(json_object_get(details, "undone_entries"));
    return select_entries(
        session,
        SELECT_ENTRIES " WHERE number BETWEEN $1 AND $2 AND action IN (" RESTRICTING_ACTIONS ") ORDER BY number",
        VALUES(tarn_session_number(session, first), tarn_session_number(session, restore->number)), out);
}

tarn_error *tarn_committer_list(tarn_session *session, const char *table_id, int64_t from, int64_t to,
                                tarn_committers *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session,
                           "SELECT number, principal FROM committers"
                           " WHERE table_id = $1 AND number BETWEEN $2 AND $3 ORDER BY number DESC",
                           VALUES(table_id, tarn_session_number(session, from), tarn_session_number(session, to)),
                           &rows));
    *out = (tarn_committers){0};
    EACH(row, rows) PUSH(tarn_session_arena(session), out, (tarn_committer){strtoll((*row)[0], NULL, 10), (*row)[1]});
    return NULL;
}
