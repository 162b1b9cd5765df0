#include "metastore/backup.h"

#include "base/interrupt.h"
#include "base/random.h"
#include "base/url.h"
#include "metastore/expiring_keys.h"
#include "metastore/internal/driver.h"
#include "metastore/locations.h"
#include "store/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define AUDIT_PAGE "10000"

/* One side is always SQLite, and its schema says what there is to copy. */
typedef struct {
    tarn_session *from, *to, *sqlite;
    bool keeps_audit; // that of `to`
} transfer;

static tarn_error *names_from(tarn_session *session, const char *sql, const char *parameter, tarn_strings *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, sql, VALUES(parameter), &rows));
    *out = (tarn_strings){0};
    EACH(row, rows) PUSH(tarn_session_arena(session), out, (*row)[0]);
    return NULL;
}

static const char *insert_sql(tarn_arena *arena, const char *table, tarn_strings columns) {
    tarn_strings marks = {0};
    while (marks.count < columns.count) {
        const char *mark = tarn_text_format(arena, "$%zu", marks.count + 1);
        PUSH(arena, &marks, mark);
    }
    return tarn_text_format(arena, "INSERT INTO %s (%s) VALUES (%s)", table, tarn_text_join(arena, columns, ", "),
                            tarn_text_join(arena, marks, ", "));
}

/* The audit log is the one table that grows without end, so it goes page by page, by its first column. */
static tarn_error *copy_table(const transfer *self, const char *table) {
    tarn_arena *arena = tarn_session_arena(self->sqlite);
    tarn_strings columns;
    TRY(names_from(self->sqlite, "SELECT name FROM pragma_table_info($1) ORDER BY cid", table, &columns));
    bool is_paged = !strcmp(table, "audit");
    const char *order = is_paged ? " WHERE number > $1 ORDER BY number LIMIT " AUDIT_PAGE : "";
    if (!strcmp(table, "storage_objects")) order = " ORDER BY kind"; // a location refers to a credential
    const char *select =
        tarn_text_format(arena, "SELECT %s FROM %s%s", tarn_text_join(arena, columns, ", "), table, order);
    const char *insert = insert_sql(arena, table, columns);

    for (const char *last_number = "0";;) {
        SCOPED(tarn_arena) page = {0};
        tarn_result_rows rows;
        TRY(tarn_interrupt_check());
        TRY(tarn_session_query_into(self->from, &page, select, VALUES(last_number), &rows));
        EACH(row, rows) TRY(tarn_session_query_into(self->to, &page, insert, *row, NULL));
        if (!is_paged || !rows.count) return NULL;
        last_number = tarn_text_copy(arena, rows.items[rows.count - 1][0]);
    }
}

/* A table refers only to those that were created before it. Tokens stay behind, since a restore would revive those
 * that have ended; so do expiring keys, which name folders to clear that may be in use again. */
static tarn_error *copy_all(const transfer *self) {
    tarn_strings tables;
    TRY(names_from(self->sqlite,
                   "SELECT name FROM sqlite_master WHERE type = $1 AND name NOT LIKE 'sqlite%' ORDER BY rowid", "table",
                   &tables));
    for (size_t i = tables.count; i-- > 0;) {
        if (self->keeps_audit && !strcmp(tables.items[i], "audit")) continue;
        const char *sql = tarn_text_format(tarn_session_arena(self->to), "DELETE FROM %s", tables.items[i]);
        if (!strcmp(tables.items[i], "memos")) sql = "DELETE FROM memos WHERE kind <> '" TARN_KEY_SIGNED_OUT "'";
        TRY(tarn_session_query(self->to, sql, VALUES(NULL), NULL));
    }
    EACH(table, tables) {
        if (!strcmp(*table, "tokens") || !strcmp(*table, "memos")) continue;
        if (self->keeps_audit && !strcmp(*table, "audit")) continue;
        TRY_CTX(copy_table(self, *table), "copying the catalog's \"%s\"", *table);
    }
    return NULL;
}

static void remove_file(void *path) {
    (void)unlink(path);
}

/* An empty file that only its owner can read, since a catalog holds the hashes of secrets. It goes with the arena. */
static tarn_error *temporary_file(tarn_arena *arena, const char *beside, const char **out) {
    char *path = tarn_text_format(arena, "%s.%s.tmp", beside, tarn_random_uuid(arena));
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0 || close(descriptor)) return tarn_fail_errno("cannot create a file beside \"%s\"", beside);
    tarn_arena_defer(arena, remove_file, path);
    *out = path;
    return NULL;
}

static void close_sqlite(sqlite3 **db) {
    sqlite3_close(*db);
}

static int read_number(void *out, int count, char **values, char **names) {
    (void)count, (void)names;
    *(int64_t *)out = strtoll(values[0], NULL, 10);
    return 0;
}

static tarn_error *open_backup(const char *file, sqlite3 **out) {
    int64_t application = 0;
    if (access(file, R_OK)) return tarn_fail_errno("cannot read backup \"%s\"", file);
    int status = sqlite3_open_v2(file, out, SQLITE_OPEN_READONLY, NULL);
    if (status == SQLITE_OK) status = sqlite3_exec(*out, "PRAGMA application_id", read_number, &application, NULL);
    if (application == TARN_SQLITE_APPLICATION_ID) return NULL;
    if (status == SQLITE_CORRUPT)
        return tarn_error_hint(tarn_fail(TARN_DAMAGED, "cannot read backup \"%s\": it is damaged or cut short", file),
                               "Copy it here again, or use an earlier one.");
    return tarn_fail(TARN_INVALID, "\"%s\" is not a backup of a lake's catalog", file);
}

tarn_error *tarn_backup_check(const char *file) {
    __attribute__((cleanup(close_sqlite))) sqlite3 *db = NULL;
    return open_backup(file, &db);
}

static tarn_error *check_replaceable(const char *file) {
    struct stat found;
    if (!strcmp(tarn_url_file_name(file), TARN_DATABASE_FILE))
        return tarn_error_hint(
            tarn_fail(TARN_INVALID, "cannot back up to \"%s\": that is the name of a lake's own catalog", file),
            "Choose another name, and restore it with \"tarn recover\".");
    if (stat(file, &found) || (S_ISREG(found.st_mode) && !found.st_size)) return NULL;
    tarn_error *err = tarn_backup_check(file);
    return err ? tarn_error_hint(err, "Choose another name, or remove that file.") : NULL;
}

static tarn_error *write_backup(tarn_session *from, const char *file) {
    OWNED(tarn_metastore) backup = tarn_metastore_open(file, tarn_session_folder(from));
    OWNED(tarn_session) to = NULL;
    TRY(tarn_metastore_write(backup, tarn_session_arena(from), &to));
    TRY(copy_all(&(transfer){from, to, to}));
    return tarn_session_commit(to);
}

tarn_error *tarn_metastore_back_up(tarn_metastore *metastore, const char *file) {
    SCOPED(tarn_arena) arena = {0};
    OWNED(tarn_session) session = NULL;
    const char *draft = NULL;
    file = tarn_url_normalize(&arena, file);
    if (!tarn_url_is_local(file))
        return tarn_error_hint(tarn_fail(TARN_UNSUPPORTED, "cannot back up to \"%s\": it is not on this machine", file),
                               "Back up to a file, and then upload that.");
    TRY(check_replaceable(file));
    TRY(tarn_metastore_read(metastore, &arena, &session));
    TRY(temporary_file(&arena, file, &draft));
    TRY(write_backup(session, draft));
    if (rename(draft, file)) return tarn_fail_errno("cannot write backup \"%s\"", file);
    OWNED(tarn_store) disk = NULL;
    TRY(tarn_store_open(file, NULL, &disk));
    return disk->ops->sync(disk, (tarn_strings){&file, 1});
}

/* Reading a backup with an older schema migrates it, so that happens to a copy. */
static tarn_error *copy_file(const char *file, const char *copy) {
    __attribute__((cleanup(close_sqlite))) sqlite3 *db = NULL;
    TRY(open_backup(file, &db));
    char *sql = sqlite3_mprintf("VACUUM INTO %Q", copy);
    int status = sqlite3_exec(db, sql, NULL, NULL, NULL);
    sqlite3_free(sql);
    if (status == SQLITE_OK) return NULL;
    return tarn_fail(status == SQLITE_CORRUPT ? TARN_DAMAGED : TARN_IO, "cannot read backup \"%s\": %s", file,
                     sqlite3_errmsg(db));
}

/* How many entries the audit log has after the backup's last one; -1 if it lacks that one. */
static tarn_error *count_later_entries(tarn_session *session, tarn_session *backup, int64_t *out) {
    tarn_result_rows last, same, later;
    TRY(tarn_session_query(backup, "SELECT number, time_ms, action, object FROM audit ORDER BY number DESC LIMIT 1",
                           VALUES(NULL), &last));
    const char *number = "0";
    *out = -1;
    if (last.count) {
        const char **entry = last.items[0];
        TRY(tarn_session_query(session,
                               "SELECT 1 FROM audit WHERE number = $1 AND time_ms = $2 AND action = $3 AND object = $4",
                               VALUES(entry[0], entry[1], entry[2], entry[3]), &same));
        if (!same.count) return NULL;
        number = entry[0];
    }
    TRY(tarn_session_query(session, "SELECT count(*) FROM audit WHERE number > $1", VALUES(number), &later));
    *out = strtoll(later.items[0][0], NULL, 10);
    return NULL;
}

tarn_error *tarn_session_restore(tarn_session *session, const char *file, int64_t *undone) {
    SCOPED(tarn_arena) arena = {0};
    const char *folder = tarn_session_folder(session), *copy = NULL;
    TRY(temporary_file(&arena, tarn_url_join(&arena, folder, TARN_DATABASE_FILE), &copy));
    TRY(copy_file(file, copy));
    OWNED(tarn_metastore) backup = tarn_metastore_open(copy, folder);
    OWNED(tarn_session) from = NULL;
    TRY_CTX(tarn_metastore_read(backup, &arena, &from), "reading backup \"%s\"", file);
    int64_t later = 0;
    TRY(count_later_entries(session, from, &later));
    *undone = later > 0 ? later : 0;
    return copy_all(&(transfer){from, session, from, .keeps_audit = later >= 0});
}
