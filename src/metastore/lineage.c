#include "metastore/lineage.h"

#include "metastore/access.h"
#include "metastore/internal/database.h"

#include <stdlib.h>
#include <string.h>

#define COLUMNS "source_id, source_url, target_id, target_url, job, user_name, operation, timestamp_ms"
#define SELECT_LINKS(end) \
    "SELECT " COLUMNS " FROM links WHERE " end "_id = $1 AND " end "_url = $2" \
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

tarn_error *tarn_record_containing(tarn_session *session, const char *location, tarn_record **out) {
    *out = NULL;
    char *folder = tarn_text_copy(tarn_session_arena(session), location);
    for (char *end = folder + strlen(folder); end; end = strrchr(folder, '/')) {
        *end = '\0';
        tarn_result_rows rows;
        TRY(tarn_session_query(session,
                               "SELECT id FROM records WHERE location = $1 AND kind = 'table' UNION ALL"
                               " SELECT id FROM former_locations JOIN records ON id = record_id"
                               " WHERE former_locations.location = $1 AND kind = 'table'",
                               VALUES(folder), &rows));
        if (rows.count) return tarn_record_get(session, rows.items[0][0], out);
    }
    return NULL;
}

tarn_error *tarn_record_ancestry(tarn_session *session, const char *id, tarn_records *out) {
    tarn_record *record = NULL;
    TRY(tarn_record_get(session, id, &record));
    if (!record) return tarn_fail(TARN_DAMAGED, "the catalog has lost record \"%s\"", id);
    *out = (tarn_records){0};
    if (strcmp(record->parent_id, TARN_CATALOGS_ID) != 0) TRY(tarn_record_ancestry(session, record->parent_id, out));
    PUSH(tarn_session_arena(session), out, *record);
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
