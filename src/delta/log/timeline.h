/* When each version was committed: by its in-commit timestamp where it has one, and else by its file's time. */
#pragma once

#include "delta/log/snapshot.h"

/* The commits that the log still has, from `first_version` to the snapshot's, with file times that never fall. */
tarn_error *tarn_delta_timeline(tarn_snapshot *snapshot, tarn_arena *arena, int64_t first_version,
                                tarn_delta_listing *out);
/* `commit` is from the timeline, and `info` is its commitInfo. */
int64_t tarn_delta_commit_time_ms(const tarn_delta_layout *layout, const tarn_delta_log_file *commit, tarn_str info);
/* The last version committed at or before the time. */
tarn_error *tarn_delta_version_at(tarn_snapshot *latest, int64_t time_ms, int64_t *out);
/* The time of the snapshot's own version, or 0 if its commit is gone. */
tarn_error *tarn_delta_last_commit_ms(tarn_snapshot *snapshot, int64_t *out);
