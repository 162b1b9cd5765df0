/* Writes a Parquet file from the column chunks of others. Bloom filters move with their chunks; page indexes, the
 * claim of a sort order and the writer's key-value metadata are dropped. */
#pragma once

#include "parquet/footer.h"

typedef struct tarn_parquet_splice tarn_parquet_splice;

/* The file gets the schema of `like`. Releasing the arena before it is finished leaves nothing. */
tarn_error *tarn_parquet_splice_begin(tarn_store *store, tarn_arena *arena, const char *url,
                                      const tarn_parquet_footer *like, tarn_parquet_splice **out);
/* Copies a row group. Its chunks' files may then go, but their footers must last until the end. */
tarn_error *tarn_parquet_splice_add(tarn_parquet_splice *file, const tarn_parquet_group *group);
tarn_error *tarn_parquet_splice_finish(tarn_parquet_splice *file, int64_t *size_bytes);
