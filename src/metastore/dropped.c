#include "metastore/dropped.h"

#include "base/time.h"
#include "metastore/internal/database.h"

#include <stdlib.h>

#define WHERE(condition) \
    "SELECT " TARN_RECORD_COLUMNS ", home_id, full_name, catalog_settings, dropped_by, dropped_ms, expires_ms," \
    " deletes_files, is_clearing FROM dropped_tables JOIN records ON id = record_id WHERE " condition \
    " ORDER BY dropped_ms DESC, id"

static tarn_error *read_row(tarn_session *session, const char **row, tarn_dropped *out) {
    const char **cells = row + TARN_RECORD_WIDTH;
    *out = (tarn_dropped){
        .record = tarn_record_of_row(row),
        .name = tarn_full_name_parse(session, cells[1]),
        .catalog_settings = cells[2],
        .dropped_by = cells[3],
        .dropped_ms = strtoll(cells[4], NULL, 10),
        .expires_ms = strtoll(cells[5], NULL, 10),
        .deletes_files = tarn_text_equal(cells[6], "1"),
        .is_clearing = tarn_text_equal(cells[7], "1"),
    };
    out->record.parent_id = cells[0];
    // What is left of its catalog and namespaces may have been renamed or altered since.
    tarn_records above;
    TRY(tarn_record_ancestry(session, out->record.parent_id, &above));
    for (size_t i = 0; i < above.count && i < out->name.count; i++) out->name.items[i] = above.items[i].name;
    if (above.count) {
        out->catalog_id = above.items->id;
        out->catalog_settings = above.items->settings;
    }
    return NULL;
}

static tarn_error *select_dropped(tarn_session *session, const char *sql, const char *parameter,
                                  tarn_dropped_list *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, VALUES(parameter), &rows));
    *out = (tarn_dropped_list){0};
    EACH(row, rows) TRY(read_row(session, *row, PUSH(tarn_session_arena(session), out, (tarn_dropped){0})));
    return NULL;
}

tarn_error *tarn_dropped_get(tarn_session *session, const char *id, tarn_dropped **out) {
    tarn_dropped_list found;
    TRY(select_dropped(session, WHERE("record_id = $1"), id, &found));
    *out = found.items;
    return NULL;
}

static tarn_error *select_expired_by(tarn_session *session, int64_t at_ms, tarn_dropped_list *out) {
    return select_dropped(session, WHERE("expires_ms <= $1"), tarn_session_number(session, at_ms), out);
}

tarn_error *tarn_dropped_list_all(tarn_session *session, tarn_dropped_list *out) {
    return select_expired_by(session, INT64_MAX, out);
}

tarn_error *tarn_dropped_list_expired(tarn_session *session, tarn_dropped_list *out) {
    return select_expired_by(session, tarn_time_now_ms(), out);
}

bool tarn_dropped_is_kept(const tarn_dropped *table) {
    return !table->is_clearing && table->expires_ms > tarn_time_now_ms();
}
