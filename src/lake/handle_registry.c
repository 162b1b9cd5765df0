#include "lake/handle_registry.h"

#include "base/random.h"
#include "base/str.h"

#include <pthread.h>
#include <sys/queue.h>

typedef struct handle {
    tarn_handle_kind kind;
    const char *token;
    const void *object;
    LIST_ENTRY(handle) link;
} handle;

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, handle) registry = LIST_HEAD_INITIALIZER(registry);

static void unregister(void *ended) {
    pthread_mutex_lock(&registry_lock);
    LIST_REMOVE((handle *)ended, link);
    pthread_mutex_unlock(&registry_lock);
}

const char *tarn_handle_register(tarn_arena *arena, tarn_handle_kind kind, const void *object) {
    handle *made = NEW(arena, handle);
    *made = (handle){.kind = kind, .token = tarn_random_uuid(arena), .object = object};
    pthread_mutex_lock(&registry_lock);
    LIST_INSERT_HEAD(&registry, made, link);
    pthread_mutex_unlock(&registry_lock);
    tarn_arena_defer(arena, unregister, made);
    return made->token;
}

const void *tarn_handle_find(tarn_handle_kind kind, const char *token) {
    pthread_mutex_lock(&registry_lock);
    const handle *each = LIST_FIRST(&registry);
    while (each && !(each->kind == kind && tarn_text_equal(each->token, token))) each = LIST_NEXT(each, link);
    const void *object = each ? each->object : NULL;
    pthread_mutex_unlock(&registry_lock);
    return object;
}
