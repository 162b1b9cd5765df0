/* Putting and deleting rows, under no rule at all. Only the files of apply/ call these; tools/check_layers.py checks
 * that. A `put` inserts, or replaces the row with the same key, and is TARN_EXISTS if another has its name. */
#pragma once

#include "metastore/access/policies.h"
#include "metastore/audit.h"
#include "metastore/dropped.h"
#include "metastore/internal/database.h"
#include "metastore/locations.h"
#include "metastore/unity.h"

/* write_records.c */
tarn_error *tarn_record_put(tarn_session *session, const tarn_record *record);
/* Where nothing else changes, this writes fewer pages. */
tarn_error *tarn_record_set_latest(tarn_session *session, const char *id, int64_t number);
/* Its commits, grants, links and former locations go with it. No policy may refer to it. */
tarn_error *tarn_record_delete(tarn_session *session, const char *id);
tarn_error *tarn_record_add_commit(tarn_session *session, const char *table_id, const tarn_commit_record *commit);
tarn_error *tarn_record_forget_commits(tarn_session *session, const char *table_id, int64_t up_to_number);
tarn_error *tarn_former_location_put(tarn_session *session, const char *id, const char *location);
tarn_error *tarn_former_location_delete(tarn_session *session, const char *location);
tarn_error *tarn_forgotten_folder_put(tarn_session *session, const char *location);
/* Also forgets those that have expired. */
tarn_error *tarn_staged_add(tarn_session *session, const tarn_staged_table *table);
tarn_error *tarn_staged_delete(tarn_session *session, const char *id);
tarn_error *tarn_dropped_put(tarn_session *session, const tarn_dropped *table);
tarn_error *tarn_dropped_delete(tarn_session *session, const char *id);
tarn_error *tarn_dropped_rehome(tarn_session *session, const char *home_id, const char *new_home_id);
tarn_error *tarn_lake_setting_put(tarn_session *session, const char *name, const char *value);
tarn_error *tarn_committer_put(tarn_session *session, const char *table_id, tarn_committer committer);
tarn_error *tarn_audit_add(tarn_session *session, const tarn_audit_entry *entry);

/* write_access.c */
tarn_error *tarn_grantee_put(tarn_session *session, const tarn_grantee *grantee);
tarn_error *tarn_grantee_delete(tarn_session *session, const char *id);
tarn_error *tarn_membership_put(tarn_session *session, const char *role_id, const char *member_id, bool is_claimed);
tarn_error *tarn_membership_delete(tarn_session *session, const char *role_id, const char *member_id);
tarn_error *tarn_grant_set(tarn_session *session, const char *role_id, tarn_granted_privilege grant, bool is_granted);
tarn_error *tarn_token_revoke_all(tarn_session *session, const char *principal_id);
tarn_error *tarn_policy_put(tarn_session *session, const tarn_policy *policy);
tarn_error *tarn_policy_delete(tarn_session *session, const tarn_policy *policy);
tarn_error *tarn_storage_put(tarn_session *session, tarn_storage_kind kind, const tarn_storage_object *object);
tarn_error *tarn_storage_delete(tarn_session *session, const char *id);
tarn_error *tarn_location_grant_set(tarn_session *session, const char *role_id, tarn_granted_privilege grant,
                                    bool is_granted);

/* ownership.c */
/* Records where the database is. If that shows it to be a copy, the tables that lie elsewhere are marked as on loan. */
tarn_error *tarn_home_record(tarn_session *session);
/* Marks the heir as on loan if the first table is. */
tarn_error *tarn_borrowed_inherit(tarn_session *session, const char *id, const char *heir_id);
tarn_error *tarn_borrowed_take_over(tarn_session *session);
