/* Opening the lake's tables, in either format, with the server's own credentials. */
#pragma once

#include "server/internal/call.h"

/* It lives as long as `arena`. */
struct tarn_snapshots *tarn_snapshots_new(tarn_arena *arena);
/* A connection to the server's own DuckDB, which is started when a query first needs it. It lasts for the call. */
tarn_engine *tarn_call_engine(tarn_call *call);

/* The id, format and reference of a table's record. `name` is for messages. Needs a session. */
tarn_error *tarn_record_entry(tarn_call *call, const tarn_record *record, tarn_strings name, tarn_entry *out);
/* If storage is ahead of the catalog, catches up, and has the request start again. tarn_record_entry does this too. */
tarn_error *tarn_call_roll_forward(tarn_call *call, const tarn_entry *table);
/* Its newest version, held by the call's arena. Close the session first. */
tarn_error *tarn_call_open_table(tarn_call *call, const tarn_entry *table, tarn_snapshot **out);
/* The same for an entry with a commit that may never be ratified, and so must not be remembered. */
tarn_error *tarn_call_open_proposal(tarn_call *call, const tarn_entry *table, tarn_snapshot **out);
