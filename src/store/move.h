/* Moving objects within one bucket or disk. */
#pragma once

#include "store/store.h"

/* Gives the object a new URL, in place of any object there. After a failure it may have both. Where the store can
 * neither rename nor copy it, its bytes pass through this process. */
tarn_error *tarn_store_move(tarn_store *store, const tarn_object *object, const char *url);
