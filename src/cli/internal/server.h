/* The commands that serve a lake, and that say who may use the server. */
#pragma once

#include "cli/internal/command.h"
#include "metastore/apply.h"

typedef tarn_error *tarn_command_runner(tarn_invocation *call);
tarn_command_runner tarn_run_serve, tarn_run_backup, tarn_run_recover, tarn_run_admin;

/* On the lake's folder. */
tarn_error *tarn_command_session(tarn_invocation *call, bool writes, tarn_session **out);
/* As the owner of the lake's folder. */
tarn_error *tarn_command_apply(tarn_invocation *call, tarn_session *session, tarn_catalog_change *change);
tarn_error *tarn_command_show_secret(tarn_invocation *call, const tarn_grantee *principal, const char *secret);
