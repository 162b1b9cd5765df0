/* SQLite. At rest the database has a rollback journal, so it is one file, which can be copied, or read from a read-only
 * disk. While it is served it has a write-ahead log, with which a commit takes one sync instead of five. */
#include "base/interrupt.h"
#include "base/time.h"
#include "metastore/internal/driver.h"

#include <errno.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    tarn_database base;
    sqlite3 *db;
    LIST(sqlite3_stmt *) prepared;
    bool is_in_memory;
    int64_t waiting_since_ms;
} sqlite_database;

static tarn_error *last_error(sqlite_database *self) {
    int status = sqlite3_extended_errcode(self->db);
    tarn_code code = TARN_IO;
    switch (status & 0xff) {
    case SQLITE_BUSY: TRY(tarn_interrupt_check()); break;
    case SQLITE_CONSTRAINT:
        code =
            status == SQLITE_CONSTRAINT_UNIQUE || status == SQLITE_CONSTRAINT_PRIMARYKEY ? TARN_EXISTS : TARN_INVALID;
        break;
    case SQLITE_ERROR:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: code = TARN_DAMAGED; break;
    case SQLITE_PERM:
    case SQLITE_READONLY: code = TARN_DENIED; break;
    default: break;
    }
    // What the connection has cached is suspect after a fault, and a file's mode counts only when it is opened.
    self->base.is_spent |= (status & 0xff) != SQLITE_CONSTRAINT && (status & 0xff) != SQLITE_BUSY;
    tarn_error *err = tarn_database_fail(&self->base, code, sqlite3_errmsg(self->db));
    if ((status & 0xff) != SQLITE_CORRUPT && status != SQLITE_NOTADB) return err;
    return tarn_error_hint(err, "Restore a backup with \"tarn recover FILE\", which keeps the damaged file.");
}

static int wait_for_lock(void *database, int attempt) {
    sqlite_database *self = database;
    if (attempt == 0) self->waiting_since_ms = tarn_time_now_ms();
    tarn_error *err = tarn_back_off(attempt, 1, 50);
    return !tarn_error_catch(&err, TARN_INTERRUPTED) && tarn_time_now_ms() - self->waiting_since_ms < TARN_LOCK_WAIT_MS;
}

static tarn_error *run_script(sqlite_database *self, const char *sql) {
    return sqlite3_exec(self->db, sql, NULL, NULL, NULL) == SQLITE_OK ? NULL : last_error(self);
}

static tarn_error *prepare(sqlite_database *self, const char *sql, sqlite3_stmt **out) {
    *out = tarn_map_get(&self->base.statements, tarn_str_of(sql));
    if (*out) return NULL;
    if (sqlite3_prepare_v3(self->db, sql, -1, SQLITE_PREPARE_PERSISTENT, out, NULL) != SQLITE_OK)
        return last_error(self);
    tarn_database_keep_statement(&self->base, sql, *PUSH(&self->base.arena, &self->prepared, *out));
    return NULL;
}

static tarn_error *read_rows(sqlite_database *self, tarn_arena *arena, sqlite3_stmt *statement,
                             const char *const *parameters, tarn_result_rows *out) {
    // To SQLite "$2" is a name, and is numbered by where it first appears.
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        long position = strtol(sqlite3_bind_parameter_name(statement, i) + 1, NULL, 10);
        if (sqlite3_bind_text(statement, i, parameters[position - 1], -1, SQLITE_STATIC) != SQLITE_OK)
            return last_error(self);
    }
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        int width = sqlite3_column_count(statement);
        const char **row = NEW_ARRAY(arena, const char *, width);
        for (int i = 0; i < width; i++) row[i] = tarn_text_copy(arena, (const char *)sqlite3_column_text(statement, i));
        PUSH(arena, out, row);
    }
    return status == SQLITE_DONE ? NULL : last_error(self);
}

static tarn_error *sqlite_query(tarn_database *database, tarn_arena *arena, const char *sql,
                                const char *const *parameters, tarn_result_rows *out) {
    sqlite3_stmt *statement;
    TRY(prepare((sqlite_database *)database, sql, &statement));
    tarn_error *err = read_rows((sqlite_database *)database, arena, statement, parameters, out);
    sqlite3_reset(statement);
    return err;
}

/* A statement without parameters. `number` gets its one value, and is NULL if it has none. */
static tarn_error *run(sqlite_database *self, const char *sql, int64_t *number) {
    sqlite3_stmt *statement;
    TRY(prepare(self, sql, &statement));
    tarn_error *err = sqlite3_step(statement) == (number ? SQLITE_ROW : SQLITE_DONE) ? NULL : last_error(self);
    if (number && !err) *number = sqlite3_column_int64(statement, 0);
    sqlite3_reset(statement);
    return err;
}

static tarn_error *stored_version(sqlite_database *self, int64_t *out) {
    int64_t application = 0, objects = 0;
    TRY(run(self, "PRAGMA application_id", &application));
    TRY(run(self, "PRAGMA user_version", out));
    if (application == TARN_SQLITE_APPLICATION_ID && *out >= 0) return NULL;
    TRY(run(self, "SELECT count(*) FROM sqlite_master", &objects));
    if (!objects && !*out) return NULL;
    return tarn_error_hint(tarn_database_fail(&self->base, TARN_INVALID, "it belongs to another program"),
                           "Choose another folder for the lake.");
}

static void sqlite_disconnect(tarn_database *database) {
    sqlite_database *self = (sqlite_database *)database;
    EACH(statement, self->prepared) sqlite3_finalize(*statement);
    self->prepared.count = 0;
    database->statements = (tarn_map){.arena = &database->arena};
    sqlite3_close(STEAL(self->db));
}

static tarn_error *connect_to(sqlite_database *self, const char *file, int flags) {
    if (sqlite3_open_v2(file, &self->db, flags | SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return last_error(self);
    sqlite3_busy_handler(self->db, wait_for_lock, self);
    // EXTRA also syncs the folder once the journal is removed, which is the moment of commit.
    return run_script(self, "PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON");
}

/* Reading creates nothing: a database that isn't there yet reads as a new one would. */
static tarn_error *connect_to_memory(sqlite_database *self) {
    sqlite_disconnect(&self->base);
    self->is_in_memory = self->base.is_spent = true;
    return connect_to(self, ":memory:", 0);
}

static tarn_error *sqlite_copy_to_memory(tarn_database *database) {
    sqlite_database *self = (sqlite_database *)database;
    TRY(connect_to_memory(self));
    sqlite3 *file = NULL;
    int status = sqlite3_open_v2(database->address, &file, SQLITE_OPEN_READONLY, NULL);
    if (status == SQLITE_OK) {
        sqlite3_busy_handler(file, wait_for_lock, self);
        sqlite3_backup *copy = sqlite3_backup_init(self->db, "main", file, "main");
        status = copy ? sqlite3_backup_step(copy, -1) : sqlite3_errcode(self->db);
        sqlite3_backup_finish(copy);
    }
    sqlite3_close(file);
    return status == SQLITE_DONE ? NULL : tarn_database_fail(database, TARN_IO, sqlite3_errstr(status));
}

static tarn_error *ensure_connected(sqlite_database *self, bool writes) {
    const char *path = self->base.address;
    if (self->db) {
        int has_moved = 0;
        sqlite3_file_control(self->db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
        self->base.is_spent |= has_moved;
        return has_moved ? tarn_database_fail(&self->base, TARN_IO, "it was moved") : NULL;
    }
    if (writes || access(path, F_OK) == 0) return connect_to(self, path, writes ? SQLITE_OPEN_CREATE : 0);
    return errno == ENOENT ? connect_to_memory(self) : tarn_fail_errno("cannot open catalog database \"%s\"", path);
}

/* With a write-ahead log even an idle connection holds a lock, which a forked child would wrongly count on. */
static tarn_error *notice_log(sqlite_database *self) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_result_rows rows = {0};
    TRY(sqlite_query(&self->base, &scratch, "PRAGMA journal_mode", VALUES(NULL), &rows));
    EACH(row, rows) self->base.is_spent |= tarn_text_equal((*row)[0], "wal");
    return NULL;
}

static tarn_error *sqlite_begin(tarn_database *database, bool writes, int64_t *version) {
    sqlite_database *self = (sqlite_database *)database;
    TRY(ensure_connected(self, writes));
    TRY(run(self, writes ? "BEGIN IMMEDIATE" : "BEGIN", NULL));
    TRY(stored_version(self, version));
    if (!database->is_served) TRY(notice_log(self));
    return *version || writes || self->is_in_memory ? NULL : connect_to_memory(self);
}

static tarn_error *sqlite_migrate(tarn_database *database, const char *script, int64_t version) {
    sqlite_database *self = (sqlite_database *)database;
    TRY(run_script(self, script));
    return run_script(self,
                      tarn_text_format(&database->arena, "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
                                       TARN_SQLITE_APPLICATION_ID, version));
}

static tarn_error *sqlite_commit(tarn_database *database) {
    sqlite_database *self = (sqlite_database *)database;
    tarn_error *err = run(self, "COMMIT", NULL);
    // The disk may have failed after the journal was removed.
    if (err && (sqlite3_errcode(self->db) & 0xff) == SQLITE_IOERR) err->code = TARN_UNSURE;
    return err;
}

static void sqlite_roll_back(tarn_database *database) {
    sqlite_database *self = (sqlite_database *)database;
    if (!sqlite3_get_autocommit(self->db)) tarn_error_free(run(self, "ROLLBACK", NULL));
    database->is_spent |= !sqlite3_get_autocommit(self->db);
}

static tarn_error *sqlite_set_served(tarn_database *database, bool is_served) {
    sqlite_database *self = (sqlite_database *)database;
    if (is_served) return run_script(self, "PRAGMA journal_mode = WAL");
    sqlite3_busy_handler(self->db, NULL, NULL);
    return run_script(self, "PRAGMA journal_mode = DELETE");
}

const tarn_driver tarn_sqlite_driver = {
    .database_bytes = sizeof(sqlite_database),
    .begin = sqlite_begin,
    .migrate = sqlite_migrate,
    .query = sqlite_query,
    .commit = sqlite_commit,
    .roll_back = sqlite_roll_back,
    .copy_to_memory = sqlite_copy_to_memory,
    .set_served = sqlite_set_served,
    .disconnect = sqlite_disconnect,
};
