/* INSERT and CREATE TABLE AS: the engine streams rows through a write, and this adds its files to the change. */
#pragma once

#include "lake/write.h"

/* The write for the rows of a FROM item that has the table's columns. `table` is NULL if it doesn't exist yet. */
tarn_file_write tarn_insert_plan(tarn_arena *arena, tarn_snapshot *snapshot, tarn_table *table, const char *rows_sql);
/* Takes the outcome, whose `added` are the write's files. */
tarn_error *tarn_insert_finish(const tarn_file_write *write, tarn_table *table, tarn_engine *engine,
                               tarn_outcome *outcome);
