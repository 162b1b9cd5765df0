/* The change feed that some tables keep beside their data. A commit has either no change files, and then its data
 * files tell what happened, or change files that tell all of it. */
#pragma once

#include "lake/write.h"

typedef struct {
    bool wanted;  // the table keeps one
    bool started; // the transaction has written change files
    tarn_files added_so_far;
} tarn_feed_state;

tarn_feed_state tarn_feed_state_of(tarn_table *table, tarn_arena *arena);

/* One part of a feed: the rows of a FROM item, with an expression for their change type. */
const char *tarn_feed_part_sql(tarn_arena *arena, const tarn_snapshot *snapshot, const char *rows_sql,
                               const char *type_sql);
/* The part that has every row of these new files as an insert. */
const char *tarn_feed_inserts_sql(tarn_arena *arena, tarn_snapshot *snapshot, tarn_files files);
tarn_error *tarn_feed_write(tarn_table *table, tarn_snapshot *snapshot, tarn_engine *engine, tarn_strings parts,
                            tarn_outcome *outcome);
