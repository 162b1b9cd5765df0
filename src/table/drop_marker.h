/* The file that hides a table which was dropped from a folder catalog. It lies among the table's metadata, and its name
 * sorts after theirs, so the listing that looks for new versions shows a drop at no further cost. */
#pragma once

#include "table/snapshot.h"

#define TARN_DROP_MARKER "was-dropped.tarn"

/* TARN_NOT_FOUND if this listing of the table's metadata has the marker, unless `ref->ignores_drop` is set. */
tarn_error *tarn_check_not_dropped(const tarn_table_ref *ref, tarn_objects listed);
