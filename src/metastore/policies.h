/* Row filters and column masks. Each binds one principal role on one table, and goes when either does. */
#pragma once

#include "metastore/metastore.h"

typedef struct {
    const char *record_id, *name, *role_id;
    const char *column;     // that it masks; NULL for a row filter
    const char *expression; // DuckDB's SQL
    const char *bindings;   // JSON: for the name of each column that it involves, which column that was
    const char *role_name;  // set by the lists
} tarn_policy;
typedef LIST(tarn_policy) tarn_policies;

/* Inserts the policy, or replaces the table's one of that name. */
tarn_error *tarn_policy_put(tarn_session *session, const tarn_policy *policy);
tarn_error *tarn_policy_delete(tarn_session *session, const char *record_id, const char *name);
/* All are sorted by table, role and name. The last has those of all the principal's roles. */
tarn_error *tarn_policy_list(tarn_session *session, tarn_policies *out);
tarn_error *tarn_policy_list_on(tarn_session *session, const char *record_id, tarn_policies *out);
tarn_error *tarn_policy_list_binding(tarn_session *session, const char *principal_id, tarn_policies *out);
