/* An arena that lives until the last of its holders is released. They may be on any threads, so fill it before it is
 * shared. */
#pragma once

#include "base/arena.h"

tarn_arena *tarn_shared_new(tarn_arena *holder);
/* `shared` came from `tarn_shared_new`, and has a holder. */
void tarn_shared_hold(tarn_arena *holder, tarn_arena *shared);

/* A zeroed struct in a shared arena of its own. Its first member is a `tarn_arena *`, which is set to that arena. */
void *tarn_shared_object_new(tarn_arena *holder, size_t size_bytes);
/* Holds such a struct, and returns it. NULL is passed through. */
void *tarn_shared_object_hold(tarn_arena *holder, void *object);
