#include "metastore/expiring_keys.h"

#include "base/time.h"
#include "metastore/internal/database.h"

#include <stdlib.h>

tarn_error *tarn_expiring_key_get(tarn_session *session, const char *kind, const char *name, tarn_expiring_key **out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session,
                           "SELECT content, expires_ms FROM memos WHERE kind = $1 AND name = $2 AND expires_ms > $3",
                           VALUES(kind, name, tarn_session_number(session, tarn_time_now_ms())), &rows));
    *out = NULL;
    EACH(row, rows) {
        *out = NEW(tarn_session_arena(session), tarn_expiring_key);
        **out = (tarn_expiring_key){kind, name, (*row)[0], strtoll((*row)[1], NULL, 10)};
    }
    return NULL;
}

tarn_error *tarn_expiring_key_put(tarn_session *session, const tarn_expiring_key *key) {
    return tarn_session_query(session,
                              "INSERT INTO memos (kind, name, content, expires_ms) VALUES ($1, $2, $3, $4)"
                              " ON CONFLICT (kind, name) DO UPDATE SET content = $3, expires_ms = $4",
                              VALUES(key->kind, key->name, key->content, tarn_session_number(session, key->expires_ms)),
                              NULL);
}

tarn_error *tarn_expiring_key_list_expired(tarn_session *session, const char *kind, int64_t at_ms,
                                           tarn_properties *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, "SELECT name, content FROM memos WHERE kind = $1 AND expires_ms <= $2",
                           VALUES(kind, tarn_session_number(session, at_ms)), &rows));
    *out = (tarn_properties){0};
    EACH(row, rows) PUSH(tarn_session_arena(session), out, (tarn_property){(*row)[0], (*row)[1]});
    return NULL;
}

tarn_error *tarn_expiring_key_delete_expired(tarn_session *session, const char *kind, int64_t at_ms) {
    return tarn_session_query(session, "DELETE FROM memos WHERE kind = $1 AND expires_ms <= $2",
                              VALUES(kind, tarn_session_number(session, at_ms)), NULL);
}
