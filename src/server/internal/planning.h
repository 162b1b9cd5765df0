/* Scan planning, and the filtered copies that it gives callers under a policy. */
#pragma once

#include "iceberg/planning.h"
#include "server/internal/call.h"

tarn_handler tarn_serve_plan, tarn_serve_no_such_plan, tarn_serve_cancel_plan, tarn_serve_no_such_task;
/* As their namesakes in iceberg.h, but for a caller who may be under a policy. */
tarn_handler tarn_serve_load_table, tarn_serve_table_exists, tarn_serve_table_credentials;
/* Tarn's own route: the names of all of a table's policies, whomever they bind. `tarn sync` asks before it copies. */
tarn_handler tarn_serve_policy_names;

/* A table as the server reads it for a caller. What its metadata names outside its folders can't be opened, or whoever
 * may write one table could have the server read any other. */
typedef struct {
    const tarn_target *target;
    tarn_strings folders; // the first is its location
    tarn_entry entry;
    tarn_engine *engine;
} tarn_source;
/* Of the call's first target. Closes the session. */
tarn_error *tarn_source_find(tarn_call *call, tarn_source *out);
/* Returns `err`. A denial, as of a file outside the source's folders, becomes a 403 rather than the server's fault. */
tarn_error *tarn_source_blame_caller(tarn_call *call, tarn_error *err);

/* The one folder that callers under just these policies get keys for. */
const char *tarn_copies_folder(tarn_call *call, const tarn_source *source);
/* A LoadTableResult, without keys. */
tarn_error *tarn_copy_describe(tarn_call *call, const tarn_source *source, json_t **out);
/* The ScanTasks of the copies that the scan needs. Those that are missing are made. */
tarn_error *tarn_copy_plan(tarn_call *call, const tarn_source *source, const tarn_plan_request *request, json_t **out);
