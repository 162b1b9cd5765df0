/* An arena that lives until the last of its holders is released. They may be on any threads, so fill it before it is
 * shared. */
#pragma once

#include "base/arena.h"

tarn_arena *tarn_shared_new(tarn_arena *holder);
/* `shared` came from `tarn_shared_new`, and has a holder. */
void tarn_shared_hold(tarn_arena *holder, tarn_arena *shared);
