/* What differs between SQLite and PostgreSQL. */
#pragma once

#include "base/map.h"
#include "metastore/internal/database.h"

#include <sys/types.h>

enum { TARN_LOCK_WAIT_MS = 60000, TARN_SQLITE_APPLICATION_ID = 0x5461726e /* "Tarn" */ };

/* A connection, which serves one session at a time. First member of each driver's own struct. */
typedef struct {
    tarn_arena arena;
    const char *address;
    const char *name; // for messages: the address without its secrets
    pid_t process;
    bool is_served;
    tarn_map statements; // the driver's prepared ones, by their text
    bool is_spent;       // set by the driver: no further session can use it
} tarn_database;

typedef struct {
    size_t database_bytes;
    /* Connects if need be, and starts a transaction. `*version` is that of the schema, and 0 where there is none. */
    tarn_error *(*begin)(tarn_database *database, bool writes, int64_t *version);
    /* Runs the script that leads to this version, and records the version. */
    tarn_error *(*migrate)(tarn_database *database, const char *script, int64_t version);
    tarn_error *(*query)(tarn_database *database, tarn_arena *arena, const char *sql, const char *const *parameters,
                         tarn_result_rows *out);
    tarn_error *(*commit)(tarn_database *database);
    /* Does nothing outside a transaction. */
    void (*roll_back)(tarn_database *database);
    /* Optional, outside a transaction: goes on with a private copy of the database, for this session alone. */
    tarn_error *(*copy_to_memory)(tarn_database *database);
    /* Optional, outside a transaction: readies the database for a server, or puts it back as it was. */
    tarn_error *(*set_served)(tarn_database *database, bool is_served);
    void (*disconnect)(tarn_database *database);
} tarn_driver;

extern const tarn_driver tarn_sqlite_driver, tarn_postgres_driver;

tarn_error *tarn_database_fail(const tarn_database *database, tarn_code code, const char *reason);
/* Adds to `statements`. */
void tarn_database_keep_statement(tarn_database *database, const char *sql, const void *statement);
