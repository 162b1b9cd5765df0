/* Sessions on either database. A connection is kept for the next session, along with its prepared statements. */
#include "http/http.h"
#include "metastore/internal/driver.h"
#include "metastore/internal/writers.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MAX_STATEMENTS = 256 };

struct tarn_metastore {
    tarn_arena arena;
    const tarn_driver *driver;
    const char *address, *name, *folder;
    bool is_served;
    _Atomic(tarn_database *) idle[TARN_KEPT_CONNECTIONS]; // without a lock, which a fork could inherit while it is held
};

struct tarn_session {
    tarn_arena *arena;
    tarn_metastore *metastore;
    tarn_database *database;
    tarn_refusal refusal;
};

bool tarn_metastore_is_postgres(const char *address) {
    return tarn_text_starts(address, "postgresql://") || tarn_text_starts(address, "postgres://");
}

tarn_metastore *tarn_metastore_open(const char *address, const char *folder) {
    tarn_arena arena = {0};
    tarn_metastore *metastore = NEW(&arena, tarn_metastore);
    bool is_postgres = tarn_metastore_is_postgres(address);
    metastore->driver = is_postgres ? &tarn_postgres_driver : &tarn_sqlite_driver;
    metastore->address = tarn_text_copy(&arena, address);
    metastore->name = is_postgres ? tarn_http_printable_url(&arena, address) : metastore->address;
    metastore->folder = tarn_text_copy(&arena, folder);
    metastore->arena = arena;
    return metastore;
}

const char *tarn_metastore_file(const tarn_metastore *metastore) {
    return metastore->driver == &tarn_sqlite_driver ? metastore->address : NULL;
}

bool tarn_session_is_postgres(const tarn_session *session) {
    return !tarn_metastore_file(session->metastore);
}

static tarn_database *new_connection(const tarn_metastore *metastore) {
    tarn_arena arena = {0};
    tarn_database *database = tarn_arena_alloc(&arena, 1, metastore->driver->database_bytes);
    *database = (tarn_database){arena,    metastore->address,   metastore->name,
                                getpid(), metastore->is_served, {.arena = &database->arena}};
    return database;
}

/* One that came through a fork is still the parent's, and must be neither used nor closed. */
static void drop_connection(const tarn_metastore *metastore, tarn_database *database) {
    if (database->process == getpid()) metastore->driver->disconnect(database);
    tarn_arena_release(&database->arena);
}

/* NULL if there is none. */
static tarn_database *take_idle_connection(tarn_metastore *metastore) {
    for (size_t i = 0; i < COUNT(metastore->idle); i++) {
        tarn_database *database = atomic_exchange(&metastore->idle[i], NULL);
        if (database && database->process == getpid()) return database;
        if (database) drop_connection(metastore, database);
    }
    return NULL;
}

void tarn_metastore_close(tarn_metastore *metastore) {
    const tarn_driver *driver = metastore->driver;
    for (tarn_database *database; (database = take_idle_connection(metastore));) {
        // This works only for the last connection of all.
        if (metastore->is_served && driver->set_served) tarn_error_free(driver->set_served(database, false));
        drop_connection(metastore, database);
    }
    tarn_arena_release(&metastore->arena);
}

tarn_error *tarn_database_fail(const tarn_database *database, tarn_code code, const char *reason) {
    return tarn_fail(code, "%s use catalog database \"%s\": %s", code == TARN_IO ? "could not" : "cannot",
                     database->name, reason);
}

void tarn_database_keep_statement(tarn_database *database, const char *sql, const void *statement) {
    tarn_map_put(&database->statements, tarn_str_copy(&database->arena, tarn_str_of(sql)), statement);
    database->is_spent |= database->statements.count > MAX_STATEMENTS;
}

/* An idle connection may have been cut since, or its file replaced. */
static tarn_error *begin_on_any_connection(tarn_session *session, bool writes, int64_t *version) {
    tarn_metastore *metastore = session->metastore;
    while ((session->database = take_idle_connection(metastore))) {
        tarn_error *err = metastore->driver->begin(session->database, writes, version);
        if (!err || !session->database->is_spent) return err;
        tarn_error_free(err);
        drop_connection(metastore, session->database);
    }
    session->database = new_connection(metastore);
    return metastore->driver->begin(session->database, writes, version);
}

static tarn_error *check_version(const tarn_session *session, int64_t version) {
    if (version <= tarn_schema_version) return NULL;
    const char *reason = tarn_text_format(
        session->arena, "it has schema version %" PRId64 ", and Tarn " TARN_VERSION " knows versions up to %d", version,
        tarn_schema_version);
    return tarn_error_hint(tarn_database_fail(session->database, TARN_UNSUPPORTED, reason), "Upgrade Tarn.");
}

static tarn_error *migrate(tarn_session *session, int64_t version) {
    if (version >= tarn_schema_version) return check_version(session, version);
    for (; version < tarn_schema_version; version++)
        TRY_CTX(session->metastore->driver->migrate(session->database, tarn_migrations[version], version + 1),
                "migrating to schema version %" PRId64, version + 1);
    return tarn_home_record(session);
}

static tarn_error *migrate_to_read(tarn_session *session, int64_t *version) {
    const tarn_driver *driver = session->metastore->driver;
    driver->roll_back(session->database);
    TRY(driver->begin(session->database, true, version));
    TRY(migrate(session, *version));
    tarn_error *err = driver->commit(session->database);
    if (err && err->code == TARN_UNSURE) err->code = TARN_IO; // nothing of the caller's is in doubt
    return err ?: driver->begin(session->database, false, version);
}

/* A lake on a read-only disk, or a full one, must stay readable. */
static tarn_error *migrate_copy_to_read(tarn_session *session, int64_t *version) {
    const tarn_driver *driver = session->metastore->driver;
    driver->roll_back(session->database);
    TRY(driver->copy_to_memory(session->database));
    return migrate_to_read(session, version);
}

static tarn_error *ensure_readable(tarn_session *session, int64_t *version) {
    if (*version >= tarn_schema_version) return NULL;
    tarn_error *err = migrate_to_read(session, version);
    if (!err || !session->metastore->driver->copy_to_memory) return err;
    bool is_unwritable = tarn_error_catch(&err, TARN_DENIED) || tarn_error_catch(&err, TARN_IO);
    return is_unwritable ? migrate_copy_to_read(session, version) : err;
}

static tarn_error *begin(tarn_metastore *metastore, tarn_arena *arena, bool writes, tarn_session **out) {
    OWNED(tarn_session) session = NEW(arena, tarn_session);
    *session = (tarn_session){arena, metastore};
    int64_t version = 0;
    tarn_error *err = begin_on_any_connection(session, writes, &version);
    if (!err && !writes) err = ensure_readable(session, &version);
    if (!err) err = migrate(session, version);
    session->database->is_spent |= err != NULL;
    if (!err) *out = STEAL(session);
    return err;
}

tarn_error *tarn_metastore_read(tarn_metastore *metastore, tarn_arena *arena, tarn_session **out) {
    return begin(metastore, arena, false, out);
}

tarn_error *tarn_metastore_write(tarn_metastore *metastore, tarn_arena *arena, tarn_session **out) {
    return begin(metastore, arena, true, out);
}

tarn_error *tarn_metastore_serve(tarn_metastore *metastore) {
    SCOPED(tarn_arena) scratch = {0};
    OWNED(tarn_session) session = NULL;
    metastore->is_served = true;
    TRY(tarn_metastore_write(metastore, &scratch, &session));
    TRY(tarn_home_record(session));
    TRY(tarn_session_commit(session));
    return metastore->driver->set_served ? metastore->driver->set_served(session->database, true) : NULL;
}

tarn_error *tarn_session_query(tarn_session *session, const char *sql, const char *const *parameters,
                               tarn_result_rows *out) {
    return tarn_session_query_into(session, session->arena, sql, parameters, out);
}

tarn_error *tarn_session_query_into(tarn_session *session, tarn_arena *arena, const char *sql,
                                    const char *const *parameters, tarn_result_rows *out) {
    tarn_result_rows rows = {0};
    tarn_error *err = session->metastore->driver->query(session->database, arena, sql, parameters, &rows);
    if (out) *out = rows;
    return err;
}

tarn_error *tarn_session_commit(tarn_session *session) {
    return session->metastore->driver->commit(session->database);
}

void tarn_session_close(tarn_session *session) {
    tarn_metastore *metastore = session->metastore;
    tarn_database *database = STEAL(session->database);
    if (!database) return;
    if (!database->is_spent) metastore->driver->roll_back(database);
    for (size_t i = 0; i < COUNT(metastore->idle) && !database->is_spent; i++)
        if (atomic_compare_exchange_strong(&metastore->idle[i], &(tarn_database *){NULL}, database)) return;
    drop_connection(metastore, database);
}

tarn_arena *tarn_session_arena(tarn_session *session) {
    return session->arena;
}

const char *tarn_session_number(tarn_session *session, int64_t number) {
    return tarn_text_format(session->arena, "%" PRId64, number);
}

const char *tarn_session_folder(const tarn_session *session) {
    return session->metastore->folder;
}

tarn_error *tarn_session_refuse(tarn_session *session, tarn_refusal refusal, tarn_error *err) {
    session->refusal = refusal;
    return err;
}

tarn_refusal tarn_session_take_refusal(tarn_session *session) {
    tarn_refusal refusal = session->refusal;
    session->refusal = TARN_NOT_REFUSED;
    return refusal;
}
