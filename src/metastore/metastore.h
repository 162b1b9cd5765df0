/* Tarn's own catalog state: a tree of named records, and the commits that it has ratified. It stores what it is given,
 * and leaves the rules to its callers.
 * 1. A metastore is safe to share between threads, and its database between processes. A session has one thread.
 * 2. A session sees one state. Writing sessions run one at a time, and change nothing until they commit.
 * 3. A commit that reported success is durable.
 * 4. The database is created, and brought up to date, by the first session that needs to. */
#pragma once

#include "base/error.h"
#include "base/str.h"

typedef struct tarn_metastore tarn_metastore;
typedef struct tarn_session tarn_session;

#define TARN_ROOT_ID ""               // the parent of the outermost namespaces
#define TARN_DEFAULT_NAMESPACE "main" // in every database from the start

typedef enum { TARN_NAMESPACE_RECORD, TARN_TABLE_RECORD, TARN_VIEW_RECORD } tarn_record_kind;

/* Among the children of one parent, namespaces have one set of names, and tables and views share another. Names that
 * differ only in the case of ASCII letters are the same. */
typedef struct {
    const char *id, *parent_id, *name;
    tarn_record_kind kind;
    const char *comment;
    const char *definition; // of a view

    const char *properties; // of a table, as JSON; may be NULL
    const char *format;
    const char *location;       // a URL, or a path relative to the lake's folder
    const char *first_location; // the URL at which the table was created
    bool is_external;
    bool ratifies;         // whether the table's commits are decided here
    int64_t latest_number; // of the newest ratified commit
} tarn_record;
typedef LIST(tarn_record) tarn_records;

typedef struct {
    int64_t number;
    const char *path; // a URL, or a path relative to the table's location
    int64_t size_bytes, timestamp_ms;
} tarn_commit_record;
typedef LIST(tarn_commit_record) tarn_commit_records;

enum { TARN_KEPT_CONNECTIONS = 16 };

/* `address` is a PostgreSQL URL, or else an SQLite file, which needn't exist. Its folder must, before the first write.
 */
tarn_metastore *tarn_metastore_open(const char *address);
bool tarn_metastore_is_postgres(const char *address);
/* Call it first, in a process that won't fork. Until the metastore is closed, commits cost less and keep no reader
 * waiting. */
tarn_error *tarn_metastore_serve(tarn_metastore *metastore);
void tarn_metastore_close(tarn_metastore *metastore);
TARN_OWNABLE(tarn_metastore)

/* While this number stays the same, nobody has committed, in any process. It is 0 where that can't be told cheaply:
 * in PostgreSQL, and in a metastore that isn't served. */
int64_t tarn_metastore_state(tarn_metastore *metastore);

/* Results live in `arena`. A database from a newer Tarn is TARN_UNSUPPORTED. */
tarn_error *tarn_metastore_read(tarn_metastore *metastore, tarn_arena *arena, tarn_session **out);
tarn_error *tarn_metastore_write(tarn_metastore *metastore, tarn_arena *arena, tarn_session **out);
/* TARN_UNSURE if the outcome is unknown. */
tarn_error *tarn_session_commit(tarn_session *session);
/* Rolls back unless committed. */
void tarn_session_close(tarn_session *session);
TARN_OWNABLE(tarn_session)

/* In both, `*out` is NULL if there is none. */
tarn_error *tarn_record_get(tarn_session *session, const char *id, tarn_record **out);
tarn_error *tarn_record_find(tarn_session *session, const char *parent_id, const char *name, bool is_namespace,
                             tarn_record **out);
/* By name. */
tarn_error *tarn_record_list(tarn_session *session, const char *parent_id, bool namespaces, tarn_records *out);
tarn_error *tarn_record_list_tables(tarn_session *session, tarn_records *out);
/* Inserts the record, or replaces the one with its id. TARN_EXISTS if another has its name. */
tarn_error *tarn_record_put(tarn_session *session, const tarn_record *record);
/* Where nothing else changes, this writes fewer pages. */
tarn_error *tarn_record_set_latest(tarn_session *session, const char *id, int64_t number);
/* Its commits go with it. */
tarn_error *tarn_record_delete(tarn_session *session, const char *id);

/* Oldest first. */
tarn_error *tarn_record_commits(tarn_session *session, const char *table_id, tarn_commit_records *out);
tarn_error *tarn_record_add_commit(tarn_session *session, const char *table_id, const tarn_commit_record *commit);
tarn_error *tarn_record_forget_commits(tarn_session *session, const char *table_id, int64_t up_to_number);
