/* Backups of the catalog's database. One is an SQLite file with the catalog's own schema, whichever database it came
 * from, and so can be restored into either. */
#pragma once

#include "metastore/metastore.h"

/* Writes one consistent state, while others go on. It replaces an earlier backup, all at once, and no other file. */
tarn_error *tarn_metastore_back_up(tarn_metastore *metastore, const char *file);
/* Refuses a file that is not a catalog's database or a backup of one. */
tarn_error *tarn_backup_check(const char *file);
/* Replaces what a writing session's database holds. The file may have an older schema, and is only read. If it is an
 * earlier state of this very catalog, the audit log stays, and `undone` is how many of its last entries came after the
 * backup. Otherwise the log becomes the backup's, and `undone` is 0. */
tarn_error *tarn_session_restore(tarn_session *session, const char *file, int64_t *undone);
