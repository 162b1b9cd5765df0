/* A table's metadata may name any file, even another table's. Whoever rewrites that file with wider credentials than
 * the table's writer has would copy its rows to where the writer can read them. */
#pragma once

#include "table/format.h"

/* `*out` is the file, or a file of its equality deletes, if that lies outside the table's folder and the folder that
 * its new files go to. Otherwise it is NULL. */
tarn_error *tarn_find_outside_file(tarn_snapshot *table, tarn_engine *engine, tarn_arena *arena, const tarn_file *file,
                                   const char **out);
/* TARN_DENIED if there is one. */
tarn_error *tarn_check_inside(tarn_snapshot *table, tarn_engine *engine, const tarn_file *file);

#define TARN_ADOPTION_HINT "If those rows belong in the table, copy them in with: tarn optimize %s --adopt-files"
