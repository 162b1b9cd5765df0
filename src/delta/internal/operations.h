/* The members of the format's table, whose contracts are in table/format.h. */
#pragma once

#include "delta/log/snapshot.h"

#define OPERATION(member) __typeof__(*((tarn_format *)0)->member)

OPERATION(detect) tarn_delta_detect;
OPERATION(open) tarn_delta_open;
OPERATION(list_files) tarn_delta_list_files;
OPERATION(deletes) tarn_delta_deletes;
OPERATION(effects) tarn_delta_effects;
OPERATION(history) tarn_delta_history;
OPERATION(define) tarn_delta_define;
OPERATION(alter) tarn_delta_alter;
OPERATION(prepare) tarn_delta_prepare;
OPERATION(post_commit) tarn_delta_post_commit;
OPERATION(later_commits) tarn_delta_later_commits;
OPERATION(needed_files) tarn_delta_needed_files;
OPERATION(may_vacuum) tarn_delta_may_vacuum;
OPERATION(checkpoint) tarn_delta_checkpoint_now;
