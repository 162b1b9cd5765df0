#include "metastore/lineage.h"

#include "metastore/internal/database.h"

#include <stdlib.h>

#define COLUMNS "source_id, source_url, target_id, target_url, job, user_name, operation, timestamp_ms"
#define SELECT_LINKS(end) \
    "SELECT " COLUMNS " FROM links WHERE " end "_id = $1 AND " end "_url = $2" \
    " AND NOT EXISTS (SELECT 1 FROM dropped_tables WHERE record_id IN (source_id, target_id))" \
    " ORDER BY timestamp_ms DESC, source_url, target_url, source_id, target_id LIMIT $3"

tarn_error *tarn_link_put(tarn_session *session, const tarn_link *link) {
    return tarn_session_query(session,
                              "INSERT INTO links (" COLUMNS ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
                              " ON CONFLICT (target_id, target_url, source_id, source_url) DO UPDATE"
                              " SET job = $5, user_name = $6, operation = $7, timestamp_ms = $8"
                              " WHERE links.timestamp_ms <= $8",
                              VALUES(link->source.id, link->source.url, link->target.id, link->target.url, link->job,
                                     link->user, link->operation, tarn_session_number(session, link->timestamp_ms)),
                              NULL);
}

tarn_error *tarn_link_forget_into(tarn_session *session, tarn_link_end target, int64_t up_to_ms) {
    return tarn_session_query(session,
                              "DELETE FROM links WHERE target_id = $1 AND target_url = $2 AND timestamp_ms <= $3",
                              VALUES(target.id, target.url, tarn_session_number(session, up_to_ms)), NULL);
}

tarn_error *tarn_link_list(tarn_session *session, tarn_link_end end, bool into, int limit, tarn_links *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, into ? SELECT_LINKS("target") : SELECT_LINKS("source"),
                           VALUES(end.id, end.url, tarn_session_number(session, limit)), &rows));
    *out = (tarn_links){0};
    EACH(row, rows) {
        const char **cell = *row;
        PUSH(
            tarn_session_arena(session), out,
            (tarn_link){{cell[0], cell[1]}, {cell[2], cell[3]}, cell[4], cell[5], cell[6], strtoll(cell[7], NULL, 10)});
    }
    return NULL;
}

tarn_error *tarn_session_attempt(tarn_session *session, tarn_error *(*work)(void *context), void *context,
                                 tarn_error **failure) {
    *failure = NULL;
    TRY(tarn_session_query(session, "SAVEPOINT attempt", VALUES(NULL), NULL));
    *failure = work(context);
    tarn_error *err =
        *failure ? tarn_session_query(session, "ROLLBACK TO SAVEPOINT attempt", VALUES(NULL), NULL) : NULL;
    if (!err) return NULL;
    // The failure took the whole transaction with it, as a full disk does.
    tarn_error_free(err);
    return STEAL(*failure);
}
