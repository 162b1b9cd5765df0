/* PostgreSQL, made to behave as SQLite does: writers take turns, text sorts by byte, and a duplicate key leaves the
 * transaction usable. The table `tarn_schema` has a row for each migration, and its lock is the writers' turn. */
#include "metastore/internal/driver.h"
#include "metastore/internal/libpq.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SELECT_VERSION "SELECT coalesce(max(version), 0) FROM tarn_schema"

typedef struct {
    tarn_database base;
    PGconn *connection;
} postgres_database;

typedef struct {
    const char *name;
    int parameter_count;
} statement;

static void PGresult_close(PGresult *result) {
    tarn_pq.clear(result);
}
TARN_OWNABLE(PGresult)

/* PostgreSQL's manual, appendix A. Two characters stand for a class. */
static tarn_code code_of(const char *state) {
    static const struct {
        const char *state;
        tarn_code code;
    } codes[] = {{"23505", TARN_EXISTS}, {"23", TARN_INVALID},   {"22", TARN_INVALID}, {"54", TARN_INVALID},
                 {"42501", TARN_DENIED}, {"25006", TARN_DENIED}, {"42", TARN_DAMAGED}};
    for (size_t i = 0; i < COUNT(codes); i++)
        if (tarn_text_starts(state, codes[i].state)) return codes[i].code;
    return TARN_IO;
}

/* `result` may be NULL. */
static tarn_error *check(postgres_database *self, const PGresult *result) {
    int status = tarn_pq.resultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) return NULL;
    tarn_code code = code_of(tarn_pq.resultErrorField(result, PG_DIAG_SQLSTATE) ?: "");
    // After a failover, the connection may lead to what is now a standby.
    self->base.is_spent |= tarn_pq.status(self->connection) != CONNECTION_OK || code == TARN_DENIED;
    SCOPED(tarn_arena) scratch = {0};
    char *reason = tarn_text_copy(&scratch, tarn_pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
                                                ?: tarn_pq.errorMessage(self->connection));
    reason[strcspn(reason, "\n")] = '\0';
    return tarn_database_fail(&self->base, code, reason);
}

/* Statements without parameters. `number` gets the last one's value, and is NULL if it has none. */
static tarn_error *run(postgres_database *self, const char *sql, int64_t *number) {
    OWNED(PGresult) result = tarn_pq.exec(self->connection, sql);
    TRY(check(self, result));
    if (number) *number = strtoll(tarn_pq.getvalue(result, 0, 0), NULL, 10);
    return NULL;
}

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

static tarn_error *set_up(postgres_database *self) {
    int64_t has_schema = 0;
    // The second limit frees the writers' turn from a server that has frozen, or lost its network.
    TRY(run(self,
            tarn_text_format(&self->base.arena,
                             "SET lock_timeout = %d; SET idle_in_transaction_session_timeout = %d;"
                             "SELECT set_config('synchronous_commit', 'on', false)"
                             "  WHERE current_setting('synchronous_commit') = 'off';"
                             "SELECT count(to_regclass('tarn_schema'))",
                             TARN_LOCK_WAIT_MS, TARN_LOCK_WAIT_MS / 2),
            &has_schema));
    if (has_schema) return NULL;
    // IF NOT EXISTS alone fails when two servers start at once.
    return run(self,
               "SELECT pg_advisory_xact_lock(hashtext('tarn_schema'));"
               "CREATE TABLE IF NOT EXISTS tarn_schema (version INTEGER PRIMARY KEY)",
               NULL);
}

static tarn_error *connect_to(postgres_database *self) {
    TRY(tarn_libpq_load());
    // libpq's own complaint would quote the URL, password and all.
    void *parsed = tarn_pq.conninfoParse(self->base.address, NULL);
    if (!parsed)
        return tarn_error_hint(tarn_fail(TARN_INVALID, "the metastore's URL is malformed, or has an unknown parameter"),
                               "Write postgresql://USER@HOST:PORT/DATABASE, with the password in PGPASSWORD.");
    tarn_pq.conninfoFree(parsed);
    // The URL overrides the keywords before it.
    self->connection = tarn_pq.connectdbParams(
        VALUES("connect_timeout", "keepalives_idle", "fallback_application_name", "dbname", "client_encoding", NULL),
        VALUES("10", "30", "tarn", self->base.address, "UTF8", NULL), true);
    if (tarn_pq.status(self->connection) != CONNECTION_OK) return check(self, NULL);
    tarn_pq.setNoticeProcessor(self->connection, ignore_notice, NULL);
    return set_up(self);
}

static tarn_error *postgres_begin(tarn_database *database, bool writes, int64_t *version) {
    postgres_database *self = (postgres_database *)database;
    if (!self->connection) TRY(connect_to(self));
    return run(self,
               writes ? "BEGIN ISOLATION LEVEL READ COMMITTED; LOCK TABLE tarn_schema IN EXCLUSIVE MODE;" SELECT_VERSION
                      : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" SELECT_VERSION,
               version);
}

/* Whatever the database's locale, every TEXT column is to compare by byte: the search for overlapping locations and
 * the paging of lists count on it. */
static tarn_error *postgres_migrate(tarn_database *database, const char *script, int64_t version) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_buf sql = {.arena = &scratch};
    for (const char *type; (type = strstr(script, " TEXT")); script = type + strlen(" TEXT"))
        tarn_buf_format(&sql, "%.*s TEXT COLLATE \"C\"", (int)(type - script), script);
    tarn_buf_format(&sql, "%s; INSERT INTO tarn_schema VALUES (%" PRId64 ")", script, version);
    return run((postgres_database *)database, tarn_buf_finish(&sql), NULL);
}

static tarn_error *prepare(postgres_database *self, const char *sql, statement **out) {
    tarn_database *database = &self->base;
    *out = tarn_map_get(&database->statements, tarn_str_of(sql));
    if (*out) return NULL;
    *out = NEW(&database->arena, statement);
    (*out)->name = tarn_text_format(&database->arena, "tarn%zu", database->statements.count);
    for (const char *at = sql; (at = strchr(at, '$'));) {
        int number = (int)strtol(++at, NULL, 10);
        (*out)->parameter_count = MAX((*out)->parameter_count, number);
    }
    OWNED(PGresult) result = tarn_pq.prepare(self->connection, (*out)->name, sql, 0, NULL);
    TRY(check(self, result));
    tarn_database_keep_statement(database, sql, *out);
    return NULL;
}

static tarn_error *postgres_query(tarn_database *database, tarn_arena *arena, const char *sql,
                                  const char *const *parameters, tarn_result_rows *out) {
    postgres_database *self = (postgres_database *)database;
    statement *prepared;
    TRY(prepare(self, sql, &prepared));
    bool may_collide = tarn_text_starts(sql, "INSERT") || tarn_text_starts(sql, "UPDATE");
    if (may_collide) TRY(run(self, "SAVEPOINT one_statement", NULL));
    int count = prepared->parameter_count;
    OWNED(PGresult) result = tarn_pq.execPrepared(self->connection, prepared->name, count, parameters, NULL, NULL, 0);
    tarn_error *err = check(self, result);
    if (err && may_collide) tarn_error_free(run(self, "ROLLBACK TO one_statement", NULL));
    TRY(err);
    if (may_collide) TRY(run(self, "RELEASE one_statement", NULL));
    for (int i = 0, width = tarn_pq.nfields(result); i < tarn_pq.ntuples(result); i++) {
        const char **row = *PUSH(arena, out, NEW_ARRAY(arena, const char *, width));
        for (int j = 0; j < width; j++)
            if (!tarn_pq.getisnull(result, i, j)) row[j] = tarn_text_copy(arena, tarn_pq.getvalue(result, i, j));
    }
    return NULL;
}

static tarn_error *postgres_commit(tarn_database *database) {
    postgres_database *self = (postgres_database *)database;
    // In a transaction that has failed, COMMIT alone would roll back and report success.
    tarn_error *err = run(self, "SELECT; COMMIT", NULL);
    if (err && tarn_pq.status(self->connection) != CONNECTION_OK) err->code = TARN_UNSURE;
    return err;
}

static void postgres_roll_back(tarn_database *database) {
    postgres_database *self = (postgres_database *)database;
    if (tarn_pq.transactionStatus(self->connection) != PQTRANS_IDLE) tarn_error_free(run(self, "ROLLBACK", NULL));
    database->is_spent |= tarn_pq.transactionStatus(self->connection) != PQTRANS_IDLE;
}

static void postgres_disconnect(tarn_database *database) {
    postgres_database *self = (postgres_database *)database;
    if (self->connection) tarn_pq.finish(self->connection);
}

const tarn_driver tarn_postgres_driver = {
    .database_bytes = sizeof(postgres_database),
    .begin = postgres_begin,
    .migrate = postgres_migrate,
    .query = postgres_query,
    .commit = postgres_commit,
    .roll_back = postgres_roll_back,
    .disconnect = postgres_disconnect,
};
