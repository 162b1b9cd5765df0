/* A store's keys, for another engine that reads the table's files itself. */
#pragma once

#include "auth/credential.h"
#include "store/store.h"

/* Whether another engine can be sent to such a URL: it is local, or in S3. */
bool tarn_store_can_lend(const char *url);
/* The keys, region and endpoint with which an S3 store would read `url` now. It renews them as for its own requests. */
tarn_error *tarn_store_lend(tarn_store *store, tarn_arena *arena, const char *url, tarn_credential *out);
