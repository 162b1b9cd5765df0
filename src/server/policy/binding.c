/* A policy that was set on a free name, or that another table has come under, doesn't know that table's columns yet.
 * The first read checks it against them, and records which they are. */
#include "server/internal/binding.h"
#include "server/policy.h"

static tarn_error *bind_as_of(tarn_call *call, const tarn_source *source, tarn_as_of as_of, tarn_policy *policy) {
    OWNED(tarn_snapshot) table = NULL;
    tarn_policy bound = *policy;
    TRY(source->entry.format->open(source->engine, &source->entry.ref, as_of, NULL, &table));
    TRY(tarn_policy_bind(call->arena, &table->schema, &bound));
    policy->bindings = bound.bindings;
    return NULL;
}

/* By the columns as they were when the table came under the policy, so that renaming one since doesn't unmask it.
 * Failing that, by the newest. */
static tarn_error *bind(tarn_call *call, const tarn_source *source, tarn_policy *policy) {
    tarn_error *err = bind_as_of(call, source, (tarn_as_of){TARN_AT_TIME, policy->since_ms * 1000}, policy);
    if (!err || err->code == TARN_IO) return err;
    tarn_error_free(err);
    err = bind_as_of(call, source, (tarn_as_of){TARN_LATEST}, policy);
    if (!err || err->code == TARN_IO) return err;
    tarn_server_log_error("policy failed", err);
    return tarn_error_hint(REFUSE_REQUEST(call, 403, "ForbiddenException",
                                          "the %s \"%s\" doesn't fit the columns of table \"%s\"",
                                          tarn_policy_kind(policy), policy->name, source->entry.ref.name),
                           "An administrator must set the policy again, or drop it.");
}

static tarn_error *record(tarn_call *call, const tarn_policy *policy) {
    tarn_actor server = tarn_actor_owner("", "server");
    tarn_catalog_change change = {TARN_BIND_POLICY, .policy = *policy};
    TRY(tarn_call_open_session(call, true));
    TRY(tarn_metastore_apply(call->session, &server, TARN_ONE_CHANGE(&change)));
    TRY(tarn_session_commit(call->session));
    tarn_call_close_session(call);
    return NULL;
}

tarn_error *tarn_source_bind_policies(tarn_call *call, const tarn_source *source) {
    EACH(policy, source->target->policies) {
        if (policy->bindings) continue;
        TRY(bind(call, source, policy));
        TRY(record(call, policy));
    }
    return NULL;
}
