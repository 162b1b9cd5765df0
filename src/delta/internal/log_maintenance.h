/* Keeping the log short. */
#pragma once

#include "delta/log/snapshot.h"

/* Checkpoints a version whose commit is published, and points _last_checkpoint at it. */
tarn_error *tarn_delta_checkpoint_write(tarn_snapshot *snapshot, tarn_engine *engine);
/* Removes the log files that only versions past the table's log retention need. */
tarn_error *tarn_delta_log_clean(tarn_snapshot *snapshot, tarn_engine *engine);
