/* Parquet stores 8- and 16-bit integers in 32 bits, so a column can hold values that its annotation rules out. Most
 * readers then drop the high bits. Tarn 0.1 wrote such files when it spliced an update into a widened column. */
#pragma once

#include "parquet/footer.h"

/* A column whose chunks' bounds show such a value, or NULL. */
const tarn_parquet_column *tarn_parquet_find_overflow(const tarn_parquet_footer *footer);
/* Copies the file to `url` with those annotations removed, so that every value reads as it is stored. */
tarn_error *tarn_parquet_copy_widened(tarn_store *store, const tarn_parquet_footer *footer, const char *url,
                                      int64_t *size_bytes);
