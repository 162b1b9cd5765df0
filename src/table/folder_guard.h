/* The only code that removes a table's folder or purges its files. A table owns files, not a place:
 * 1. Its folder goes whole only if this lake made it for this table, no other claim overlaps it, and no other table
 *    lies inside it.
 * 2. Otherwise only the files go that its metadata names inside its folders, and that metadata itself.
 * 3. None of those goes if the table has a second name, or its property gc.enabled is false.
 * Purging writes nothing, so it works on a full disk. */
#pragma once

#include "table/format.h"

typedef struct {
    const tarn_format *format;   // NULL if no table was ever committed there
    tarn_table_ref ref;          // as the catalog had it before the drop, with its ratified commits
    bool made_folder;            // this lake made `ref.location` for this table
    tarn_strings former_folders; // where a table that has moved may still have files
    tarn_strings other_claims;   // the location of each other table and view, dropped or not
    const char *marker;          // optional: a file that hides the table, and so goes last
} tarn_purge;

/* TARN_EXISTS, with the reason, if rule 3 keeps the files: that is final. After another failure, purging again is safe.
 * A folder that is missing or empty is no error. */
tarn_error *tarn_folder_purge(const tarn_purge *purge);

/* For a folder that this lake made and no table was committed in: a staged table's, or that of a policy's copy. */
tarn_error *tarn_folder_discard(tarn_store *store, const char *folder);
/* Removes a folder unless it holds a file. `*kept` is then one such file, and otherwise NULL. */
tarn_error *tarn_folder_remove_if_empty(tarn_store *store, tarn_arena *arena, const char *folder, const char **kept);

/* Whether two URLs name one place, however they are spelt: through a link, or with another scheme of the same cloud. */
bool tarn_folder_is_same(const char *a, const char *b);
