/* What an edit, a compaction or an alteration checks before it writes stored rows again. */
#pragma once

#include "lake/scan.h"

/* Refuses a file that the table guards as outside its folder (outside_files.h), and a file whose integers would be
 * copied as they are misread (parquet/overflow.h). The second is not looked for in a slice without rows. */
tarn_error *tarn_check_rewritable(const tarn_table *table, tarn_snapshot *snapshot, tarn_engine *engine,
                                  tarn_slices slices);
