/* Tokens that the configured OpenID Connect issuer has signed. */
#pragma once

#include "server/internal/call.h"

/* Makes no request. `*out` lives as long as `arena`, and is NULL if the settings name no issuer. */
tarn_error *tarn_issuer_new(tarn_arena *arena, const tarn_server_settings *settings, struct tarn_issuer **out);
/* Sets the call's token, which has no hash. The first time, it opens another session, to read. */
tarn_error *tarn_call_admit_jwt(tarn_call *call, const char *text);
/* In a session that writes: refuses that token from now on. */
tarn_error *tarn_call_revoke_jwt(tarn_call *call);

/* groups.c. Makes the principal's claimed roles those that the groups name, unless a later token has set them. Where
 * that changes anything, it opens a session to write, and then another to read. */
tarn_error *tarn_call_take_groups(tarn_call *call, const char *principal_id, tarn_strings groups, int64_t issued_ms);
