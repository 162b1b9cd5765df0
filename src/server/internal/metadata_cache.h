/* Each table's newest metadata file is remembered, by its folder. */
#pragma once

#include "server/internal/iceberg.h"

/* Whether it is a table, and its file has a name that no other content ever has. */
bool tarn_document_is_lasting(const tarn_relation *relation);
/* Like `tarn_relation_read`. Without `needs_tree`, the document may have only its text and location. */
tarn_error *tarn_document_load(tarn_call *call, tarn_relation *relation, bool needs_tree);
/* For a file that was just read, in place of whatever was known of it. */
void tarn_document_remember_text(tarn_call *call, const tarn_relation *relation);
/* For a file that was just committed. Its document lies wholly in `shared`. */
void tarn_document_remember_tree(tarn_call *call, const tarn_relation *before, const tarn_relation *after,
                                 tarn_arena *shared);
