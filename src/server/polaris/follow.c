/* External catalogs that follow another catalog: each round lists the source, and notifies the copy of what differs. */
#include "base/interrupt.h"
#include "base/random.h"
#include "base/time.h"
#include "catalog/name.h"
#include "server/internal/external.h"
#include "server/internal/iceberg.h"

#include <semaphore.h>
#include <string.h>

typedef struct {
    tarn_record *copy;
    tarn_catalog *source;
} pairing;

typedef struct {
    tarn_server *server;
    LIST(pairing) pairings;
    int64_t period_ms;
    pthread_t thread;
    sem_t wake;
    atomic_bool is_stopping;
} follower;

typedef struct {
    tarn_server *server;
    const pairing *of;
    tarn_arena *arena;
    tarn_map listed[2]; // the names of the source's tables, and of its namespaces
} sweep;

/* The server's own, with every privilege. */
static tarn_call own_call(tarn_server *server, tarn_arena *arena, tarn_record *catalog) {
    tarn_call call = {server, arena, .actor = tarn_actor_owner("server", "follow"), .catalog = catalog};
    call.actor.feeds_mirror = true;
    return call;
}

static bool is_current(tarn_call *call, tarn_strings name, const char *url) {
    tarn_target target = {TARN_TABLE_RECORD, name};
    tarn_relation known = {0};
    tarn_error_free(tarn_call_open_session(call, false)
                        ?: tarn_call_resolve(call, &target)
                        ?: tarn_relation_find(call, &target, &known));
    tarn_call_close_session(call);
    return tarn_text_equal(known.url, url);
}

static tarn_error *copy_table(tarn_call *call, tarn_catalog *source, tarn_strings name) {
    int64_t as_of_ms = tarn_time_now_ms();
    tarn_entry entry;
    TRY(source->ops->find(source, call->arena, name, false, &entry));
    if (!entry.format || strcmp(entry.format->name, "iceberg") != 0 || !entry.ref.ratified.count) return NULL;
    const char *url = entry.ref.ratified.items[entry.ref.ratified.count - 1].url;
    return is_current(call, name, url) ? NULL : tarn_external_put(call, name, url, as_of_ms);
}

static tarn_error *copy_below(sweep *self, tarn_strings parent) {
    tarn_catalog *source = self->of->source;
    for (int namespaces = !parent.count; namespaces <= 1; namespaces++) {
        tarn_entries entries = {0};
        TRY(source->ops->list(source, self->arena, parent, namespaces, &entries));
        EACH(entry, entries) {
            TRY(tarn_interrupt_check());
            tarn_map_put(&self->listed[namespaces], tarn_name_key(self->arena, entry->name), entry);
            if (namespaces) TRY(copy_below(self, entry->name));
            if (entry->kind != TARN_TABLE || entry->is_foreign) continue;
            SCOPED(tarn_arena) scratch = {0};
            tarn_call call = own_call(self->server, &scratch, self->of->copy);
            tarn_server_log_error("table not followed", copy_table(&call, source, entry->name));
            tarn_call_close_session(&call);
        }
    }
    return NULL;
}

static tarn_error *forget_unlisted(sweep *self, tarn_call *call, const char *parent_id, tarn_strings parent) {
    for (int namespaces = 0; namespaces <= 1; namespaces++) {
        tarn_records records;
        TRY(tarn_record_list(call->session, parent_id, namespaces, &records));
        EACH(record, records) {
            tarn_strings name = tarn_name_child(self->arena, parent, record->name);
            if (namespaces) TRY(forget_unlisted(self, call, record->id, name));
            if (!tarn_map_get(&self->listed[namespaces], tarn_name_key(self->arena, name)))
                TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_DROP_RECORD, *record}));
        }
    }
    return NULL;
}

/* Nothing is forgotten unless the whole source was listed. */
static tarn_error *follow_once(tarn_call *call, const pairing *of) {
    sweep self = {call->server, of, call->arena, {{call->arena}, {call->arena}}};
    TRY(copy_below(&self, (tarn_strings){0}));
    TRY(tarn_call_open_session(call, true));
    TRY(forget_unlisted(&self, call, of->copy->id, (tarn_strings){0}));
    return tarn_session_commit(call->session);
}

static bool is_stopping(void *self) {
    return ((follower *)self)->is_stopping;
}

static void *run(void *context) {
    follower *self = context;
    tarn_interrupt_swap((tarn_interrupt){is_stopping, self});
    while (!self->is_stopping) {
        EACH(each, self->pairings) {
            SCOPED(tarn_arena) arena = {0};
            tarn_call call = own_call(self->server, &arena, each->copy);
            tarn_server_log_error("catalog not followed", follow_once(&call, each));
            tarn_call_close_session(&call);
        }
        int64_t until_ms = tarn_time_now_ms() + self->period_ms;
        sem_timedwait(&self->wake, &(struct timespec){until_ms / 1000, until_ms % 1000 * 1000000});
    }
    return NULL;
}

static void stop(void *context) {
    follower *self = context;
    self->is_stopping = true;
    sem_post(&self->wake);
    pthread_join(self->thread, NULL);
}

static tarn_error *ensure_copy(tarn_server *server, tarn_arena *arena, const char *name, tarn_record **out) {
    OWNED(tarn_session) session = NULL;
    TRY(tarn_check_name("catalog", name));
    TRY(tarn_metastore_write(server->metastore, arena, &session));
    TRY(tarn_record_find(session, TARN_CATALOGS_ID, name, true, out));
    if (*out && (*out)->is_mirror) return NULL;
    if (*out) return tarn_fail(TARN_INVALID, "catalog \"%s\" cannot follow another: it is not external", name);
    *out = NEW(arena, tarn_record);
    **out = (tarn_record){tarn_random_uuid(arena), TARN_CATALOGS_ID, name, TARN_NAMESPACE_RECORD, .is_mirror = true};
    tarn_actor owner = tarn_actor_owner("server", "follow");
    tarn_catalog_change change = {TARN_CREATE_RECORD, **out};
    TRY(tarn_metastore_apply(session, &owner, TARN_ONE_CHANGE(&change)));
    return tarn_session_commit(session);
}

static void destroy_source(void *source) {
    ((tarn_catalog *)source)->ops->destroy(source);
}

static tarn_error *pair_up(tarn_server *server, tarn_arena *arena, const char *given, pairing *out) {
    char *name = tarn_text_copy(arena, given), *uri = strchr(name, '=');
    if (!uri || !(tarn_text_starts(uri, "=iceberg+") || tarn_text_starts(uri, "=glue://")))
        return tarn_fail(TARN_INVALID, "--follow needs NAME=URI, where the URI is an Iceberg REST catalog's or Glue's");
    *uri++ = '\0';
    tarn_properties options = tarn_properties_copy(arena, &server->options);
    tarn_properties_set(arena, &options, "metastore", NULL);
    tarn_properties_set(arena, &options, "warehouse", NULL);
    TRY(tarn_catalog_open(uri, &options, &out->source));
    tarn_arena_defer(arena, destroy_source, out->source);
    return ensure_copy(server, arena, name, &out->copy);
}

tarn_error *tarn_follow_start(tarn_server *server, const tarn_server_settings *settings) {
    tarn_arena *arena = &server->arena;
    if (!settings->followed.count) return NULL;
    if (settings->follow_seconds < 1 || settings->follow_seconds > INT32_MAX)
        return tarn_fail(TARN_INVALID, "--follow-seconds must be from 1 to %d", INT32_MAX);
    follower *self = NEW(arena, follower);
    *self = (follower){server, .period_ms = settings->follow_seconds * 1000};
    EACH(given, settings->followed) TRY(pair_up(server, arena, *given, PUSH(arena, &self->pairings, (pairing){0})));
    sem_init(&self->wake, 0, 0);
    if (pthread_create(&self->thread, NULL, run, self)) return tarn_fail(TARN_IO, "could not start a thread");
    tarn_arena_defer(arena, stop, self);
    return NULL;
}
