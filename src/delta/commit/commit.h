/* A commit while it is being put together. */
#pragma once

#include "base/map.h"
#include "delta/log/snapshot.h"

typedef struct {
    tarn_engine *engine;
    tarn_arena *arena;
    const tarn_change *change;
    tarn_snapshot *newest; // NULL for a new table
    tarn_table_ref ref;
    const tarn_delta_layout *layout; // that the table will have, but for what committing itself adds
    int64_t version, now_ms;

    LIST(tarn_delta_action *) actions; // one that a later one cancelled has no path
    tarn_map by_key;
    int64_t last_row_id;      // the high-water mark; -1 before the first row
    tarn_delta_totals totals; // after the commit
    tarn_strings scratch;
} tarn_delta_commit;

/* Turns the change into file actions, and writes any deletion vectors. */
tarn_error *tarn_delta_commit_files(tarn_delta_commit *commit);
