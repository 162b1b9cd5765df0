/* tarn policy. */
#include "auth/settings.h"
#include "base/log.h"
#include "catalog/name.h"
#include "cli/internal/server.h"
#include "engine/sql.h"
#include "server/access.h"
#include "server/policy.h"
#include "server/storage.h"

#include <string.h>

/* The name that the command gives, which may be free. */
typedef struct {
    tarn_strings full_name;
    tarn_securable holder; // without a record if it is free
} policy_target;

/* It is in the lake's own catalog, unless it starts with another's name and with no schema's. */
static tarn_error *free_full_name(tarn_session *session, tarn_arena *arena, const char *typed, tarn_strings *out) {
    tarn_strings name;
    tarn_record *catalog = NULL, *schema = NULL;
    TRY(tarn_sql_parse_name(arena, typed, &name));
    TRY(tarn_record_find(session, TARN_CATALOGS_ID, name.items[0], true, &catalog));
    TRY(tarn_record_find(session, TARN_ROOT_ID, name.items[0], true, &schema));
    *out = (tarn_strings){0};
    if (name.count < 3 || !catalog || schema) PUSH(arena, out, TARN_ROOT_NAME);
    if (name.count == 1) PUSH(arena, out, TARN_DEFAULT_NAMESPACE);
    EACH(part, name) PUSH(arena, out, *part);
    return NULL;
}

static tarn_error *find_target(tarn_invocation *call, tarn_session *session, policy_target *out) {
    const char *typed = call->operands.items[0];
    *out = (policy_target){0};
    tarn_error *err = tarn_command_find_securable(session, call->arena, typed, &out->holder);
    if (tarn_error_catch(&err, TARN_NOT_FOUND)) return free_full_name(session, call->arena, typed, &out->full_name);
    TRY(err);
    if (out->holder.record->kind == TARN_NAMESPACE_RECORD)
        return tarn_fail(TARN_INVALID, "\"%s\" is not a table, and only tables have policies", typed);
    return tarn_record_full_name(session, out->holder.record->id, &out->full_name);
}

/* Leaves `entry` without a format unless a table has the name. Its store is reached as the server would reach it. */
static tarn_error *find_entry(tarn_invocation *call, policy_target *target, tarn_entry *entry) {
    tarn_arena *arena = call->arena;
    OWNED(tarn_session) session = NULL;
    tarn_catalog_storage storage;
    tarn_catalog *lake;
    TRY(tarn_command_session(call, false, &session));
    TRY(find_target(call, session, target));
    const tarn_record *record = target->holder.record;
    if (record && record->kind == TARN_VIEW_RECORD)
        return tarn_fail(TARN_INVALID, "\"%s\" is not a table, and only tables have policies", call->operands.items[0]);
    if (!record) return NULL;
    TRY(tarn_catalog_storage_read(arena, target->holder.catalog->settings, &storage));
    tarn_properties options = tarn_settings_merge(arena, &storage.for_server, &call->options);
    TRY(tarn_access_open(arena, tarn_catalog_uri(call->catalog), &options, false, &lake));
    return tarn_embedded_table(lake, session, arena, record, target->full_name, entry);
}

static tarn_error *set_policy(tarn_invocation *call, const char *column) {
    const char **words = call->operands.items;
    const char *role_name = words[call->operands.count - 2];
    policy_target target;
    tarn_entry entry = {0};
    OWNED(tarn_snapshot) table = NULL;
    TRY(find_entry(call, &target, &entry));
    TRY(tarn_command_open(call));
    if (entry.format)
        TRY(entry.format->open(&call->connection->engine, &entry.ref, (tarn_as_of){TARN_LATEST}, NULL, &table));
    tarn_policy policy = {
        .table = target.full_name,
        .record_id = entry.id,
        .name = tarn_properties_get(&call->flags, "name")
                    ?: tarn_text_format(call->arena, "%s_%s", role_name, column ?: "rows"),
        .column = column,
        .expression = words[call->operands.count - 1],
    };
    TRY(tarn_policy_bind(call->arena, table ? &table->schema : NULL, &policy));

    OWNED(tarn_session) session = NULL;
    tarn_grantee *role = NULL;
    TRY(tarn_command_session(call, true, &session));
    TRY(tarn_grantee_require(session, TARN_PRINCIPAL_ROLE, TARN_ROOT_ID, role_name, &role));
    policy.role_id = role->id;
    TRY(tarn_command_apply(call, session, &(tarn_catalog_change){TARN_SET_POLICY, .policy = policy}));
    TRY(tarn_session_commit(session));
    if (!table) tarn_warn("no table is named \"%s\" yet; the policy will hold for the first that is", words[0]);
    return NULL;
}

tarn_error *tarn_run_policy_filter(tarn_invocation *call) {
    return set_policy(call, NULL);
}

tarn_error *tarn_run_policy_mask(tarn_invocation *call) {
    return set_policy(call, call->operands.items[1]);
}

/* Without its catalog's, if that is the lake's own. */
static const char *shown_name(tarn_arena *arena, tarn_strings full_name) {
    size_t skipped = !strcmp(full_name.items[0], TARN_ROOT_NAME);
    return tarn_name_text(arena, (tarn_strings){full_name.items + skipped, full_name.count - skipped});
}

tarn_error *tarn_run_policy_list(tarn_invocation *call) {
    OWNED(tarn_session) session = NULL;
    policy_target target;
    tarn_policies policies;
    TRY(tarn_command_session(call, false, &session));
    if (call->operands.count) {
        TRY(find_target(call, session, &target));
        TRY(tarn_policy_list_on_name(session, target.full_name, &policies));
    } else {
        TRY(tarn_policy_list(session, &policies));
    }
    tarn_output_column columns[] = {{"table"}, {"name"}, {"role"}, {"kind"}, {"column"}, {"expression"}};
    SCOPED(tarn_output) output = {stdout, call->format, columns, COUNT(columns)};
    EACH(policy, policies) {
        if (policy->is_dropped) continue;
        tarn_output_row(&output,
                        (tarn_str[]){tarn_str_of(shown_name(call->arena, policy->table)), tarn_str_of(policy->name),
                                     tarn_str_of(policy->role_name), tarn_str_of(tarn_policy_kind(policy)),
                                     policy->column ? tarn_str_of(policy->column) : (tarn_str){0},
                                     tarn_str_of(policy->expression)});
    }
    return tarn_output_finish(&output);
}

tarn_error *tarn_run_policy_drop(tarn_invocation *call) {
    OWNED(tarn_session) session = NULL;
    policy_target target;
    TRY(tarn_command_session(call, true, &session));
    TRY(find_target(call, session, &target));
    tarn_catalog_change change = {TARN_DROP_POLICY,
                                  .policy = {.table = target.full_name, .name = call->operands.items[1]}};
    TRY(tarn_command_apply(call, session, &change));
    return tarn_session_commit(session);
}
