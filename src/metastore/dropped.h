/* Dropped tables. Each keeps its record, commits, grants, policies and claim on its folders, and no name.
 *
 *   live ──drop──> dropped ──purge, or expiry──> clearing ──forget──> gone
 *     ^───undrop──────┘ └────another table takes its folder──────────> gone
 *
 * Files are deleted while a table is clearing, outside any transaction. If that is cut short, the table expires again
 * an hour later, and whoever notices carries on. */
#pragma once

#include "metastore/metastore.h"

#define TARN_DROPPED_KEPT_MS (INT64_C(7) * 24 * 3600 * 1000)

typedef struct {
    /* Its `parent_id` is the nearest of the table's namespaces, or its catalog, that still exists. Failing those it is
     * TARN_CATALOGS_ID. Grants on that one hold for it. */
    tarn_record record;
    tarn_strings name;            // full
    const char *catalog_id;       // NULL if its catalog has been dropped too
    const char *catalog_settings; // by which its store is reached; may be NULL
    const char *dropped_by;
    int64_t dropped_ms, expires_ms;
    bool deletes_files; // when it is cleared
    bool is_clearing;
} tarn_dropped;
typedef LIST(tarn_dropped) tarn_dropped_list;

/* `*out` is NULL if there is none. */
tarn_error *tarn_dropped_get(tarn_session *session, const char *id, tarn_dropped **out);
/* Both have the latest drop first. */
tarn_error *tarn_dropped_list_all(tarn_session *session, tarn_dropped_list *out);
tarn_error *tarn_dropped_list_expired(tarn_session *session, tarn_dropped_list *out);
/* Whether it can still be undropped. */
bool tarn_dropped_is_kept(const tarn_dropped *table);
