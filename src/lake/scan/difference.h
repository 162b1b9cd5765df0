/* Counting rows, and comparing those of two versions of a table. */
#pragma once

#include "lake/scan.h"

/* From metadata, or else by reading the files for which it can't tell. */
tarn_error *tarn_count_rows(tarn_snapshot *table, tarn_engine *engine, tarn_slices slices, int64_t *out);
/* The rows that are live in one of `files`, and not in the same file among `others`. */
tarn_error *tarn_rows_only_in(tarn_snapshot *table, tarn_engine *engine, tarn_arena *arena, tarn_files files,
                              tarn_files others, tarn_slices *out);
/* An expression over the columns, for a set operation to compare along with them: it tells apart the values that SQL
 * takes for equal, such as 0.0 and -0.0, or two texts under the user's default_collation. */
const char *tarn_tiebreak_sql(tarn_arena *arena, const tarn_schema *schema);

/* For the history: what going from one version to another does, where a NULL `to` has no rows. Counts that would take
 * a damaged file are TARN_UNKNOWN, since replacing and restoring are how such a table is repaired. */
tarn_error *tarn_count_difference(tarn_snapshot *from, tarn_snapshot *to, tarn_engine *engine, tarn_row_counts *out);
