/* Tables' metadata files, remembered by their folder. Only one with a UUID in its name is, since it never changes. */
#pragma once

#include "server/internal/iceberg.h"

/* Sets the table's document. Without `needs_tree` that may be only its text and location. */
tarn_error *tarn_document_load(tarn_call *call, tarn_relation *table, bool needs_tree);
/* The table's document lies wholly in `shared`, and its file has been written. */
void tarn_document_remember(tarn_call *call, const tarn_relation *table, tarn_arena *shared);
