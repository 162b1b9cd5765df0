/* A principal's secret, of which only a hash is kept. */
#pragma once

#include "metastore/access/grantees.h"

/* Gives the principal a hash of `*secret`, which is generated if it is NULL. Stores nothing. */
tarn_error *tarn_secret_set(tarn_arena *arena, tarn_grantee *principal, const char **secret);
bool tarn_secret_matches(const tarn_grantee *principal, const char *secret);
/* Unguessable text. */
const char *tarn_secret_random_text(tarn_arena *arena, size_t size_bytes);
