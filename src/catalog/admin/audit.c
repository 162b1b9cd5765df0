/* Who did what: the audit log, and who made a table's commits. */
#include "metastore/audit.h"

#include "catalog/internal/admin.h"
#include "engine/sql.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { PAGE_ENTRIES = 5000 };

static const char *number_text(tarn_arena *arena, int64_t number) {
    return tarn_text_format(arena, "%" PRId64, number);
}

/* As the log spells it. What had the name may be gone, so it isn't looked up. */
static tarn_error *read_scope(tarn_admin_call *call, const char **out) {
    const char *typed = tarn_admin_argument(call, "within"), *catalog = call->request->catalog;
    tarn_strings name;
    *out = NULL;
    if (!typed) return NULL;
    TRY(tarn_sql_parse_name(call->arena, typed, &name));
    *out = tarn_text_join(call->arena, name, ".");
    if (catalog) *out = tarn_text_format(call->arena, "%s.%s", catalog, *out);
    return NULL;
}

static bool is_within(const char *object, const char *scope) {
    size_t size = strlen(scope);
    return !strncasecmp(object, scope, size) && (!object[size] || object[size] == '.');
}

tarn_error *tarn_admin_list_audit(tarn_admin_call *call) {
    tarn_arena *arena = call->arena;
    int64_t since_ms = 0, after = 0;
    const char *scope;
    tarn_audit_entries entries;
    TRY(tarn_properties_i64(&call->request->arguments, "since_ms", &since_ms));
    TRY(tarn_properties_i64(&call->request->arguments, "after", &after));
    TRY(read_scope(call, &scope));
    TRY(tarn_audit_list(call->host->session, since_ms, after, PAGE_ENTRIES, &entries));
    ADMIN_COLUMNS(call, "time_ms", "actor", "action", "object", "details", "via", "address");
    EACH(entry, entries)
        if (!scope || is_within(entry->object, scope))
            ADMIN_ROW(call, number_text(arena, entry->time_ms), entry->actor, entry->action, entry->object,
                      entry->details, entry->via, entry->address);
    if (entries.count == PAGE_ENTRIES) call->report->next = number_text(arena, entries.items[PAGE_ENTRIES - 1].number);
    return NULL;
}

tarn_error *tarn_admin_list_committers(tarn_admin_call *call) {
    const tarn_admin_host *host = call->host;
    int64_t from = 0, to = 0;
    tarn_admin_object table;
    tarn_permissions permissions;
    tarn_committers committers = {0};
    TRY(tarn_properties_i64(&call->request->arguments, "from", &from));
    TRY(tarn_properties_i64(&call->request->arguments, "to", &to));
    TRY(tarn_admin_find(call, tarn_admin_argument(call, "table"), TABLE_READ_PROPERTIES, &table));
    if (!table.record) return tarn_admin_not_found(&table);
    // A policy hides a table's history.
    TRY(tarn_actor_permissions(host->session, host->actor, table.record, &permissions));
    if (!permissions.policies.count) TRY(tarn_committer_list(host->session, table.record->id, from, to, &committers));
    ADMIN_COLUMNS(call, "version", "principal");
    EACH(each, committers) ADMIN_ROW(call, number_text(call->arena, each->number), each->principal);
    return NULL;
}
