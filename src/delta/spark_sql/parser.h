/* Constraints, defaults and generated columns are stored as Spark SQL, and evaluated by DuckDB. This translates between
 * the two, for the forms that mean the same in both; docs/delta.md lists them. Any other is TARN_UNSUPPORTED.
 * Where Spark would use its session's time zone, the DuckDB text uses UTC. */
#pragma once

#include "delta/metadata/schema.h"

typedef enum { DELTA_SPARK, DELTA_DUCKDB } tarn_delta_dialect;

typedef struct {
    tarn_delta_dialect from;
    const tarn_schema *schema;
    const tarn_type *type;         // that the expression's value is wanted in
    tarn_delta_field_list columns; // filled in: those that it refers to
} tarn_delta_translation;

tarn_error *tarn_delta_translate(tarn_arena *arena, tarn_delta_translation *translation, const char *sql,
                                 const char **out);
