/* A stored checkpoint of any kind. Each part of it is read when it is first needed, once for all who share it. */
#pragma once

#include "delta/checkpoint/read_parquet.h"
#include "delta/log/listing.h"
#include "delta/metadata/layout.h"

typedef struct {
    tarn_arena *arena; // shared: see tarn_shared_object_new
    int64_t version;
    tarn_delta_listing parts;
    // Each is set once, atomically.
    struct tarn_delta_kept *head, *adds;
    bool was_asked; // whether tarn_delta_checkpoint_sift has been called on it
    bool failed;    // a read of it failed, maybe because it was cleaned up: look for another
} tarn_delta_checkpoint;

/* Reads nothing yet. */
tarn_delta_checkpoint *tarn_delta_checkpoint_new(tarn_arena *holder, tarn_delta_listing parts);

/* All but the file actions. Results of this and the next live as long as the checkpoint. */
tarn_error *tarn_delta_checkpoint_head(tarn_delta_checkpoint *checkpoint, tarn_engine *engine,
                                       const tarn_table_ref *ref, const tarn_delta_entry **out);
/* `schema` is that of a version at or after the checkpoint. */
tarn_error *tarn_delta_checkpoint_adds(tarn_delta_checkpoint *checkpoint, tarn_engine *engine,
                                       const tarn_table_ref *ref, const tarn_schema *schema, tarn_delta_actions *out);
/* Gives the additions that the sieve admits, in `arena`. If sifting isn't worth it, or uses up `sieve->room`, it gives
 * all additions instead, and `sieve->room` is then 0. */
tarn_error *tarn_delta_checkpoint_sift(tarn_delta_checkpoint *checkpoint, tarn_engine *engine,
                                       const tarn_table_ref *ref, const tarn_schema *schema, tarn_delta_sieve *sieve,
                                       tarn_arena *arena, tarn_delta_actions *out);
/* Tombstones are seldom needed, so they are read into `arena` each time. */
tarn_error *tarn_delta_checkpoint_removes(tarn_delta_checkpoint *checkpoint, tarn_engine *engine,
                                          const tarn_table_ref *ref, tarn_arena *arena, tarn_delta_actions *out);
/* Its parts and sidecars. */
tarn_error *tarn_delta_checkpoint_files(tarn_delta_checkpoint *checkpoint, tarn_engine *engine,
                                        const tarn_table_ref *ref, tarn_arena *arena, tarn_objects *out);
