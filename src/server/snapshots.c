#include "server/internal/snapshots.h"

#include "api/connection.h"
#include "base/lock.h"
#include "catalog/embedded.h"
#include "server/internal/stores.h"

enum { REMEMBERED_TABLES = 256 };

typedef struct tarn_snapshots {
    pthread_mutex_t lock, database_lock;
    tarn_snapshot *recent[REMEMBERED_TABLES]; // by a hash of the table's id
    tarn_connection *database;
} snapshots;

static void release(void *context) {
    snapshots *self = context;
    for (size_t i = 0; i < REMEMBERED_TABLES; i++)
        if (self->recent[i]) tarn_snapshot_close(self->recent[i]);
    tarn_disconnect(self->database);
}

snapshots *tarn_snapshots_new(tarn_arena *arena) {
    snapshots *self = NEW(arena, snapshots);
    *self = (snapshots){PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
    tarn_arena_defer(arena, release, self);
    return self;
}

typedef struct {
    tarn_engine base;
    snapshots *owner;
} lent_engine;

static tarn_error *connect_another(tarn_engine *engine, duckdb_connection *out) {
    snapshots *self = ((lent_engine *)engine)->owner;
    LOCKED(&self->database_lock);
    if (!self->database) TRY(tarn_connection_open(&self->database));
    return duckdb_connect(self->database->database, out) ? tarn_fail(TARN_ENGINE, "could not connect to DuckDB") : NULL;
}

static tarn_error *connect_first(tarn_engine *engine) {
    return connect_another(engine, &engine->connection);
}

static void disconnect(void *engine) {
    duckdb_disconnect(&((tarn_engine *)engine)->connection);
}

tarn_engine *tarn_call_engine(tarn_call *call) {
    lent_engine *engine = NEW(call->arena, lent_engine);
    *engine = (lent_engine){{.connect = connect_first, .connect_another = connect_another}, call->server->snapshots};
    tarn_arena_defer(call->arena, disconnect, engine);
    return &engine->base;
}

tarn_error *tarn_record_entry(tarn_call *call, const tarn_record *record, tarn_strings name, tarn_entry *out) {
    tarn_catalog *lake;
    TRY(tarn_call_gateway(call, &lake));
    TRY(tarn_embedded_table(lake, call->session, call->arena, record, name, out));
    return tarn_call_roll_forward(call, out);
}

tarn_error *tarn_call_roll_forward(tarn_call *call, const tarn_entry *table) {
    // What holds the write lock changes only names and grants. A mirror's source decides which version it shows.
    if (call->is_writing || (call->catalog && call->catalog->is_mirror)) return NULL;
    tarn_catalog *lake;
    bool was_behind = false;
    TRY(tarn_call_gateway(call, &lake));
    TRY(tarn_embedded_roll_forward(lake, table, &was_behind));
    if (!was_behind) return NULL;
    call->was_overtaken = true;
    return tarn_fail(TARN_CONFLICT, "conflict: the catalog has just caught up with table \"%s\"", table->ref.name);
}

static tarn_snapshot **slot_of(snapshots *self, const tarn_entry *table) {
    return &self->recent[tarn_str_hash(tarn_str_of(table->id)) % REMEMBERED_TABLES];
}

/* Another request may have seen a commit that this one's session didn't. */
static tarn_snapshot *recall(snapshots *self, const tarn_entry *table) {
    LOCKED(&self->lock);
    tarn_snapshot *known = *slot_of(self, table);
    bool fits = known && known->format == table->format && tarn_text_equal(known->ref.location, table->ref.location) &&
                tarn_text_equal(known->ref.name, table->ref.name) &&
                known->ref.latest_number <= table->ref.latest_number;
    return fits ? tarn_snapshot_retain(known) : NULL;
}

tarn_error *tarn_call_open_proposal(tarn_call *call, const tarn_entry *table, tarn_snapshot **out) {
    OWNED(tarn_snapshot) known = recall(call->server->snapshots, table);
    TRY(table->format->open(tarn_call_engine(call), &table->ref, (tarn_as_of){TARN_LATEST}, known, out));
    tarn_snapshot_keep(call->arena, *out);
    return NULL;
}

tarn_error *tarn_call_open_table(tarn_call *call, const tarn_entry *table, tarn_snapshot **out) {
    snapshots *self = call->server->snapshots;
    TRY(tarn_call_open_proposal(call, table, out));
    LOCKED(&self->lock);
    tarn_snapshot **slot = slot_of(self, table);
    if (*slot) tarn_snapshot_keep(call->arena, *slot);
    *slot = tarn_snapshot_retain(*out);
    return NULL;
}
