/* The commands that serve a lake, and that say who may use the server. They work on the lake's folder. */
#pragma once

#include "cli/internal/command.h"
#include "metastore/apply.h"

typedef tarn_error *tarn_command_runner(tarn_invocation *call);
tarn_command_runner tarn_run_serve, tarn_run_backup, tarn_run_recover, tarn_run_grant, tarn_run_revoke,
    tarn_run_role_grants;
tarn_command_runner tarn_run_principal_create, tarn_run_principal_rotate, tarn_run_principal_drop,
    tarn_run_principal_list;
tarn_command_runner tarn_run_role_create, tarn_run_role_add, tarn_run_role_remove, tarn_run_role_drop,
    tarn_run_role_list;
tarn_command_runner tarn_run_policy_filter, tarn_run_policy_mask, tarn_run_policy_list, tarn_run_policy_drop;

tarn_error *tarn_command_session(tarn_invocation *call, bool writes, tarn_session **out);
/* As the owner of the lake's folder. */
tarn_error *tarn_command_apply(tarn_invocation *call, tarn_session *session, tarn_catalog_change *change);
tarn_error *tarn_command_show_secret(tarn_invocation *call, const tarn_grantee *principal, const char *secret);

typedef struct {
    tarn_record *catalog, *record;
} tarn_securable;
/* A name in the lake's own catalog, or else one that starts with a catalog's, or else one in the default schema. */
tarn_error *tarn_command_find_securable(tarn_session *session, tarn_arena *arena, const char *typed,
                                        tarn_securable *out);
