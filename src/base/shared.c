#include "base/shared.h"

#include <stdatomic.h>

typedef struct {
    tarn_arena arena; // holds this struct too
    atomic_int holders;
} counted;

static void let_go(void *shared) {
    if (--((counted *)shared)->holders == 0) tarn_arena_release(shared);
}

void tarn_shared_hold(tarn_arena *holder, tarn_arena *shared) {
    ((counted *)shared)->holders++;
    tarn_arena_defer(holder, let_go, shared);
}

tarn_arena *tarn_shared_new(tarn_arena *holder) {
    tarn_arena arena = {0};
    counted *self = NEW(&arena, counted);
    self->arena = arena;
    tarn_shared_hold(holder, &self->arena);
    return &self->arena;
}

void *tarn_shared_object_new(tarn_arena *holder, size_t size_bytes) {
    tarn_arena *shared = tarn_shared_new(holder);
    void *object = tarn_arena_alloc(shared, 1, size_bytes);
    *(tarn_arena **)object = shared;
    return object;
}

void *tarn_shared_object_hold(tarn_arena *holder, void *object) {
    if (object) tarn_shared_hold(holder, *(tarn_arena **)object);
    return object;
}
