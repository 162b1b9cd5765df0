/* Tells, for the price of a `stat`, whether a file that was read or written earlier is still the same. It misses a
 * change that keeps the size and has no later time, so it is for files that are not meant to change at all. */
#pragma once

#include "store/store.h"

typedef struct {
    tarn_store *store;
    const char *url;
    size_t size_bytes;
    int64_t seen_ms; // before it was read, or after it was written
} tarn_file_stamp;

/* False also if the store fails, which reading the file will then report. */
bool tarn_file_stamp_holds(const tarn_file_stamp *file);
/* The copy holds on to the store. */
tarn_file_stamp tarn_file_stamp_copy(tarn_arena *arena, const tarn_file_stamp *file);
