/* AWS Lake Formation, which keeps the grants on Glue's tables. */
#pragma once

#include "catalog/remote/client.h"

typedef struct {
    tarn_service *service;
    const char *account; // NULL for the caller's own
} tarn_lake_formation;

/* As a catalog's `find_policy`, `readers` and `set_reader`. `name` is spelt as in Glue, and a principal is an ARN. */
tarn_error *tarn_lake_formation_find_policy(const tarn_lake_formation *self, tarn_arena *arena, tarn_strings name,
                                            const char **out);
tarn_error *tarn_lake_formation_readers(const tarn_lake_formation *self, tarn_arena *arena, tarn_strings name,
                                        tarn_strings *out);
tarn_error *tarn_lake_formation_set_reader(const tarn_lake_formation *self, tarn_strings name, const char *principal,
                                           bool may_read);
