/* UniForm: Iceberg metadata for a Delta table's own Parquet files, where the table's properties ask for it. */
#pragma once

#include "lake/table.h"

bool tarn_uniform_is_enabled(const tarn_snapshot *table);
/* Where an alteration turns on UniForm or Iceberg compatibility, refuses a file that Iceberg's readers can't read. */
tarn_error *tarn_uniform_check_files(tarn_table *table, tarn_engine *engine, const tarn_snapshot *before,
                                     const tarn_snapshot *after);
/* Brings the metadata up to a committed snapshot, however many versions it is behind. `written` are the files that the
 * caller wrote for that commit: their statistics are exact, where those in Delta's log may not be. */
tarn_error *tarn_uniform_follow(tarn_snapshot *table, tarn_engine *engine, tarn_files written);
/* The metadata file that Iceberg's readers start from: the table's own, or UniForm's. NULL if there is none. */
tarn_error *tarn_uniform_metadata_url(tarn_snapshot *table, tarn_arena *arena, const char **out);
