/* Deletion vectors (Delta protocol, "Deletion Vectors" and "Deletion Vector Format"). */
#pragma once

#include "delta/log/action.h"
#include "table/positions.h"

/* Of the file that holds it; NULL for an inline vector. */
tarn_error *tarn_delta_vector_url(tarn_arena *arena, const tarn_table_ref *ref, const tarn_delta_vector *vector,
                                  const char **out);
/* Adds its positions to an empty set. */
tarn_error *tarn_delta_vector_read(const tarn_table_ref *ref, const tarn_delta_vector *vector, tarn_positions *set);

/* One file that gathers all the vectors of a commit: `tarn_delta_vector_file file = {.bytes = {.arena = arena}};` */
typedef struct {
    tarn_buf bytes;
    const tarn_delta_vector *last; // NULL while it is empty
} tarn_delta_vector_file;

tarn_error *tarn_delta_vector_add(tarn_delta_vector_file *file, const tarn_positions *set,
                                  const tarn_delta_vector **out);
