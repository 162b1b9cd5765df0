/* What one statement did to a table's files. It is gathered apart, then joins the table's change in one step, so a
 * statement that fails leaves the change as it was. */
#pragma once

#include "lake/table.h"

typedef struct {
    tarn_arena arena; // holds all below
    tarn_files added, removed, change_files;
    LIST(tarn_deletion) deletions;
    tarn_row_counts counts;
} tarn_outcome;

/* Also empties the outcome. */
void tarn_table_apply(tarn_table *table, tarn_outcome *outcome);
void tarn_outcome_release(tarn_outcome *outcome);

/* Keeps an arena's memory for as long as the table, and leaves the arena empty. */
void tarn_table_adopt(tarn_table *table, tarn_arena *arena);
