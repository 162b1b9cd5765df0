#include "metastore/internal/database.h"

#include <stdlib.h>
#include <string.h>

#define COLUMNS \
    "id, parent_id, name, kind, comment, definition, format, location, first_location, is_external, ratifies, " \
    "latest_number, properties"
#define WHERE(condition) "SELECT " COLUMNS " FROM records WHERE " condition " ORDER BY folded_name"

static const char *const kind_names[] = {
    [TARN_NAMESPACE_RECORD] = "namespace", [TARN_TABLE_RECORD] = "table", [TARN_VIEW_RECORD] = "view"};

static const char *flag_text(bool flag) {
    return flag ? "1" : "0";
}

static int64_t number_of(const char *text) {
    return strtoll(text, NULL, 10);
}

/* Databases disagree about lower() beyond ASCII, so names are folded here. */
static const char *folded(tarn_session *session, const char *name) {
    char *copy = tarn_text_copy(tarn_session_arena(session), name);
    for (char *c = copy; *c; c++)
        if (*c >= 'A' && *c <= 'Z') *c += 'a' - 'A';
    return copy;
}

static tarn_record record_of(const char **row) {
    tarn_record record = {
        .id = row[0],
        .parent_id = row[1],
        .name = row[2],
        .comment = row[4],
        .definition = row[5],
        .format = row[6],
        .location = row[7],
        .first_location = row[8],
        .is_external = number_of(row[9]),
        .ratifies = number_of(row[10]),
        .latest_number = number_of(row[11]),
        .properties = row[12],
    };
    for (tarn_record_kind kind = 0; kind < COUNT(kind_names); kind++)
        if (strcmp(row[3], kind_names[kind]) == 0) record.kind = kind;
    return record;
}

static tarn_error *select_records(tarn_session *session, const char *sql, const char *const *parameters,
                                  tarn_records *out) {
    tarn_arena *arena = tarn_session_arena(session);
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, parameters, &rows));
    *out = (tarn_records){0};
    EACH(row, rows) PUSH(arena, out, record_of(*row));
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
    return select_record(session, WHERE("id = $1"), VALUES(id), out);
}

tarn_error *tarn_record_find(tarn_session *session, const char *parent_id, const char *name, bool is_namespace,
                             tarn_record **out) {
    return select_record(session, WHERE("parent_id = $1 AND is_namespace = $2 AND folded_name = $3"),
                         VALUES(parent_id, flag_text(is_namespace), folded(session, name)), out);
}

tarn_error *tarn_record_list(tarn_session *session, const char *parent_id, bool namespaces, tarn_records *out) {
    return select_records(session, WHERE("parent_id = $1 AND is_namespace = $2"),
                          VALUES(parent_id, flag_text(namespaces)), out);
}

tarn_error *tarn_record_list_tables(tarn_session *session, tarn_records *out) {
    return select_records(session, WHERE("kind = $1"), VALUES(kind_names[TARN_TABLE_RECORD]), out);
}

tarn_error *tarn_record_put(tarn_session *session, const tarn_record *record) {
    return tarn_session_query(
        session,
        "INSERT INTO records (" COLUMNS ", is_namespace, folded_name)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)"
        " ON CONFLICT (id) DO UPDATE SET parent_id = $2, name = $3, kind = $4, comment = $5, definition = $6,"
        " format = $7, location = $8, first_location = $9, is_external = $10, ratifies = $11, latest_number = $12,"
        " properties = $13, is_namespace = $14, folded_name = $15",
        VALUES(record->id, record->parent_id, record->name, kind_names[record->kind], record->comment,
               record->definition, record->format, record->location, record->first_location,
               flag_text(record->is_external), flag_text(record->ratifies),
               tarn_session_number(session, record->latest_number), record->properties,
               flag_text(record->kind == TARN_NAMESPACE_RECORD), folded(session, record->name)),
        NULL);
}

tarn_error *tarn_record_set_latest(tarn_session *session, const char *id, int64_t number) {
    return tarn_session_query(session, "UPDATE records SET latest_number = $2 WHERE id = $1",
                              VALUES(id, tarn_session_number(session, number)), NULL);
}

tarn_error *tarn_record_delete(tarn_session *session, const char *id) {
    TRY(tarn_record_forget_commits(session, id, INT64_MAX));
    return tarn_session_query(session, "DELETE FROM records WHERE id = $1", VALUES(id), NULL);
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

tarn_error *tarn_record_add_commit(tarn_session *session, const char *table_id, const tarn_commit_record *commit) {
    return tarn_session_query(
        session, "INSERT INTO commits (table_id, number, path, size_bytes, timestamp_ms) VALUES ($1, $2, $3, $4, $5)",
        VALUES(table_id, tarn_session_number(session, commit->number), commit->path,
               tarn_session_number(session, commit->size_bytes), tarn_session_number(session, commit->timestamp_ms)),
        NULL);
}

tarn_error *tarn_record_forget_commits(tarn_session *session, const char *table_id, int64_t up_to_number) {
    return tarn_session_query(session, "DELETE FROM commits WHERE table_id = $1 AND number <= $2",
                              VALUES(table_id, tarn_session_number(session, up_to_number)), NULL);
}
