#include "metastore/internal/database.h"

#include <stdlib.h>
#include <string.h>

#define WHERE(condition) "SELECT " TARN_RECORD_COLUMNS " FROM records WHERE " condition
#define IS_LIVE " AND parent_id <> '" TARN_DROPPED_ID "'"
#define BY_NAME " ORDER BY folded_name"

const char *const tarn_record_kind_names[] = {
    [TARN_NAMESPACE_RECORD] = "namespace", [TARN_TABLE_RECORD] = "table", [TARN_VIEW_RECORD] = "view"};

static int64_t number_of(const char *text) {
    return strtoll(text, NULL, 10);
}

tarn_record tarn_record_of_row(const char **row) {
    tarn_record record = {
        .id = row[0],
        .parent_id = row[1],
        .name = row[2],
        .comment = row[4],
        .properties = row[5],
        .settings = row[6],
        .is_mirror = number_of(row[7]),
        .view_definition = row[8],
        .format = row[9],
        .location = row[10],
        .first_location = row[11],
        .declared_columns = row[12],
        .is_external = number_of(row[13]),
        .ratifies = number_of(row[14]),
        .latest_number = number_of(row[15]),
    };
    for (tarn_record_kind kind = 0; kind < COUNT(tarn_record_kind_names); kind++)
        if (strcmp(row[3], tarn_record_kind_names[kind]) == 0) record.kind = kind;
    return record;
}

bool tarn_record_is_catalog(const tarn_record *record) {
    return record->kind == TARN_NAMESPACE_RECORD && !strcmp(record->parent_id, TARN_CATALOGS_ID);
}

const char *tarn_record_noun(const tarn_record *record) {
    return tarn_record_is_catalog(record) ? "catalog" : tarn_record_kind_names[record->kind];
}

static tarn_error *select_records(tarn_session *session, const char *sql, const char *const *parameters,
                                  tarn_records *out) {
    tarn_arena *arena = tarn_session_arena(session);
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, parameters, &rows));
    *out = (tarn_records){0};
    EACH(row, rows) PUSH(arena, out, tarn_record_of_row(*row));
    return NULL;
}

static tarn_error *select_record(tarn_session *session, const char *sql, const char *const *parameters,
                                 tarn_record **out) {
    tarn_records found;
    TRY(select_records(session, sql, parameters, &found));
    *out = found.items;
    return NULL;
}

tarn_error *tarn_record_get(tarn_session *session, const char *id, tarn_record **out) {
    return select_record(session, WHERE("id = $1" IS_LIVE), VALUES(id), out);
}

tarn_error *tarn_record_find(tarn_session *session, const char *parent_id, const char *name, bool is_namespace,
                             tarn_record **out) {
    return select_record(session, WHERE("parent_id = $1 AND is_namespace = $2 AND folded_name = $3"),
                         VALUES(parent_id, is_namespace ? "1" : "0", tarn_folded_name(session, name)), out);
}

tarn_error *tarn_record_list(tarn_session *session, const char *parent_id, bool namespaces, tarn_records *out) {
    return select_records(session, WHERE("parent_id = $1 AND is_namespace = $2" BY_NAME),
                          VALUES(parent_id, namespaces ? "1" : "0"), out);
}

tarn_error *tarn_record_list_tables(tarn_session *session, tarn_records *out) {
    return select_records(session, WHERE("kind = $1" IS_LIVE BY_NAME),
                          VALUES(tarn_record_kind_names[TARN_TABLE_RECORD]), out);
}

tarn_error *tarn_record_ancestry(tarn_session *session, const char *id, tarn_records *out) {
    *out = (tarn_records){0};
    if (!strcmp(id, TARN_CATALOGS_ID)) return NULL;
    tarn_record *record = NULL;
    TRY(tarn_record_get(session, id, &record));
    if (!record) return tarn_fail(TARN_DAMAGED, "the catalog has lost record \"%s\"", id);
    TRY(tarn_record_ancestry(session, record->parent_id, out));
    PUSH(tarn_session_arena(session), out, *record);
    return NULL;
}

tarn_error *tarn_record_full_name(tarn_session *session, const char *id, tarn_strings *out) {
    tarn_records ancestry;
    TRY(tarn_record_ancestry(session, id, &ancestry));
    *out = (tarn_strings){0};
    EACH(record, ancestry) PUSH(tarn_session_arena(session), out, record->name);
    return NULL;
}

tarn_error *tarn_record_commits(tarn_session *session, const char *table_id, tarn_commit_records *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(
        session, "SELECT number, path, size_bytes, timestamp_ms FROM commits WHERE table_id = $1 ORDER BY number",
        VALUES(table_id), &rows));
    *out = (tarn_commit_records){0};
    EACH(row, rows) {
        const char **cells = *row;
        PUSH(tarn_session_arena(session), out,
             (tarn_commit_record){number_of(cells[0]), cells[1], number_of(cells[2]), number_of(cells[3])});
    }
    return NULL;
}

tarn_error *tarn_lake_setting(tarn_session *session, const char *name, const char **out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, "SELECT value FROM settings WHERE name = $1", VALUES(name), &rows));
    *out = rows.count ? rows.items[0][0] : NULL;
    return NULL;
}
