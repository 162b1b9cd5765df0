/* Whether a change may follow the commits that landed since it began. The answer is yes only if running the
 * transaction after them would have given the same result. */
#pragma once

#include "table/change.h"

/* Looks inside files, where metadata can't tell. */
typedef struct tarn_inspector tarn_inspector;
struct tarn_inspector {
    tarn_error *(*deleted_rows)(tarn_inspector *inspector, tarn_arena *arena, const tarn_file *file,
                                const tarn_positions **out);
    /* Whether a row of the file matches: one of `only`, or if that is NULL, one that is not deleted. */
    tarn_error *(*any_match)(tarn_inspector *inspector, const tarn_file *file, const tarn_positions *only,
                             const tarn_predicate *predicate, bool *out);
};

/* Fails with TARN_CONFLICT, or else points each of the change's deletions at the newest state of its file. */
tarn_error *tarn_change_rebase(tarn_change *change, tarn_effects concurrent, tarn_inspector *inspector);
