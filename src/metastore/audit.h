/* The audit log: one entry for each change, written by tarn_metastore_apply in the change's own transaction. */
#pragma once

#include "metastore/metastore.h"

typedef struct {
    int64_t number, time_ms;
    const char *actor, *via, *address; // as in tarn_actor
    const char *action;                // "drop table", "grant", "set policy"
    const char *object;                // a full name joined by dots, or the name of a principal or role
    const char *details;               // a JSON object, or NULL
} tarn_audit_entry;
typedef LIST(tarn_audit_entry) tarn_audit_entries;

/* The first `limit` entries from this time on whose number is above `after_number`, oldest first. */
tarn_error *tarn_audit_list(tarn_session *session, int64_t since_ms, int64_t after_number, int limit,
                            tarn_audit_entries *out);

/* The entry of a restore. Its detail "undone_entries" counts the entries just before it that the backup lacked. */
#define TARN_RESTORE_ACTION "restore catalog"
/* Of the changes that the latest restore undid, those that may have kept rows from someone, oldest first. */
tarn_error *tarn_audit_list_lifted(tarn_session *session, tarn_audit_entries *out);

/* Who had a commit to a Delta table ratified. The client writes the commit's file, so that may name anyone, or nobody.
 */
typedef struct {
    int64_t number;
    const char *principal;
} tarn_committer;
typedef LIST(tarn_committer) tarn_committers;

/* Of the commits with these numbers and those between, newest first. Only principals' commits have one. */
tarn_error *tarn_committer_list(tarn_session *session, const char *table_id, int64_t from, int64_t to,
                                tarn_committers *out);
