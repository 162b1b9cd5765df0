/* The Parquet schema of a checkpoint (Delta protocol, "Checkpoint Schema"), with room for members that Tarn doesn't
 * know. Types are JSON: a string is a type in DuckDB's spelling, an object a struct, and an array of one a list. */
#pragma once

#include "delta/metadata/layout.h"

/* An object with the type of each action. */
json_t *tarn_delta_columns_new(tarn_arena *arena, const tarn_delta_layout *layout);
/* Adds to an action's type those members of this instance that it lacks. */
void tarn_delta_columns_cover(json_t *columns, const char *action, const json_t *instance);
/* The `columns` argument of read_json. */
const char *tarn_delta_columns_sql(tarn_arena *arena, json_t *columns);
