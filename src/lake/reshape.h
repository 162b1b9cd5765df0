/* SQL that rebuilds a column's value, however deeply nested, with other leaves or other field names. */
#pragma once

#include "table/schema.h"

typedef struct tarn_reshape tarn_reshape;
struct tarn_reshape {
    /* Names struct fields as files do, and leaves out those that no file stores. */
    bool as_stored;
    /* Optional: the new value of a field that isn't nested, or `value` itself. */
    const char *(*leaf)(const tarn_reshape *reshape, tarn_arena *arena, const tarn_field *field, const char *value);
    /* Optional, for a value whose structs have other fields than the column's: where its struct holds this field,
     * from 1. A field at 0 is missing, and takes its initial default. */
    size_t (*position)(const tarn_reshape *reshape, const tarn_field *field);
};

/* Returns `value` itself if nothing in it changes. */
const char *tarn_reshape_sql(const tarn_reshape *reshape, tarn_arena *arena, const tarn_field *field,
                             const char *value);
