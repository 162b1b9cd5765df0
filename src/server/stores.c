#include "server/internal/stores.h"

#include "auth/settings.h"
#include "base/lock.h"

/* An open lake keeps its stores, and they their credentials. It connects to no database until it is asked to. */
typedef struct tarn_gateways {
    pthread_mutex_t lock;
    tarn_arena arena;
    tarn_map lakes; // by their settings, as JSON
} gateways;

static void release(void *self) {
    tarn_arena_release(&((gateways *)self)->arena);
}

gateways *tarn_gateways_new(tarn_arena *arena) {
    gateways *self = NEW(arena, gateways);
    *self = (gateways){PTHREAD_MUTEX_INITIALIZER, .lakes = {.arena = &self->arena}};
    tarn_arena_defer(arena, release, self);
    return self;
}

tarn_error *tarn_call_storage(tarn_call *call, tarn_catalog_storage *out) {
    return tarn_catalog_storage_read(call->arena, call->catalog ? call->catalog->settings : NULL, out);
}

tarn_error *tarn_call_gateway(tarn_call *call, tarn_catalog **out) {
    tarn_server *server = call->server;
    gateways *self = server->gateways;
    tarn_catalog_storage storage;
    TRY(tarn_call_storage(call, &storage));
    *out = server->lake;
    if (!storage.for_server.count) return NULL;

    json_auto_t *settings = tarn_json_from_properties(&storage.for_server);
    tarn_str key = tarn_str_of(tarn_json_dump(call->arena, settings));
    LOCKED(&self->lock);
    *out = tarn_map_get(&self->lakes, key);
    if (*out) return NULL;
    tarn_properties options = tarn_settings_merge(call->arena, &server->options, &storage.for_server);
    TRY(tarn_access_open(&self->arena, server->lake->local_folder, &options, false, out));
    tarn_map_put(&self->lakes, tarn_str_copy(&self->arena, key), *out);
    return NULL;
}

tarn_error *tarn_call_store(tarn_call *call, const char *url, tarn_store **out) {
    tarn_catalog *lake;
    TRY(tarn_call_gateway(call, &lake));
    return tarn_embedded_store(lake, call->arena, url, out);
}
