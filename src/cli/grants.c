/* tarn grant and tarn revoke. In Polaris's model only catalog roles hold privileges, so a role gets one of its own name
 * in each catalog where it is granted something. */
#include "catalog/name.h"
#include "cli/internal/server.h"
#include "engine/sql.h"
#include "server/access.h"

#include <ctype.h>
#include <string.h>

static tarn_error *find_in(tarn_session *session, tarn_strings name, tarn_securable *out) {
    out->record = out->catalog;
    for (size_t i = 0; i < name.count && out->record; i++) {
        const char *parent_id = out->record->id;
        out->record = NULL;
        if (i + 1 == name.count) TRY(tarn_record_find(session, parent_id, name.items[i], false, &out->record));
        if (!out->record) TRY(tarn_record_find(session, parent_id, name.items[i], true, &out->record));
    }
    return NULL;
}

tarn_error *tarn_command_find_securable(tarn_session *session, tarn_arena *arena, const char *typed,
                                        tarn_securable *out) {
    tarn_strings name;
    TRY(tarn_sql_parse_name(arena, typed, &name));
    TRY(tarn_record_get(session, TARN_ROOT_ID, &out->catalog));
    TRY(find_in(session, name, out));
    if (out->record) return NULL;
    TRY(tarn_record_find(session, TARN_CATALOGS_ID, name.items[0], true, &out->catalog));
    TRY(find_in(session, (tarn_strings){name.items + 1, name.count - 1}, out));
    if (out->record) return NULL;
    TRY(tarn_record_get(session, TARN_ROOT_ID, &out->catalog));
    if (name.count == 1)
        TRY(find_in(session, (tarn_strings){(const char *[]){TARN_DEFAULT_NAMESPACE, name.items[0]}, 2}, out));
    if (out->record) return NULL;
    return tarn_error_hint(tarn_fail(TARN_NOT_FOUND, "catalog, schema, table or view \"%s\" does not exist", typed),
                           "\"tarn ls\" lists what the lake has, and \"lake\" names all of it.");
}

static tarn_error *read_privileges(tarn_arena *arena, const char *typed, const tarn_record *record, tarn_strings *out) {
    static const struct {
        const char *name, *for_tables, *for_views;
    } short_names[] = {
        {"READ", "TABLE_READ_DATA", "VIEW_READ_PROPERTIES"},
        {"WRITE", "TABLE_WRITE_DATA", "VIEW_WRITE_PROPERTIES"},
        {"ALL", "CATALOG_MANAGE_CONTENT", "CATALOG_MANAGE_CONTENT"},
    };
    char *name = tarn_text_copy(arena, typed);
    for (char *c = name; *c; c++) *c = (char)toupper((unsigned char)*c);
    *out = (tarn_strings){0};
    for (size_t i = 0; i < COUNT(short_names); i++) {
        if (strcmp(short_names[i].name, name) != 0) continue;
        if (record->kind != TARN_VIEW_RECORD) PUSH(arena, out, short_names[i].for_tables);
        if (record->kind != TARN_TABLE_RECORD) PUSH(arena, out, short_names[i].for_views);
        return NULL;
    }
    PUSH(arena, out, name);
    return tarn_privilege_check(name, record);
}

typedef struct {
    tarn_strings privileges;
    tarn_securable on;
    tarn_grantee *role;
} request;

static tarn_error *read_request(tarn_invocation *call, tarn_session *session, request *out) {
    const char **words = call->operands.items;
    TRY(tarn_command_find_securable(session, call->arena, words[1], &out->on));
    TRY(read_privileges(call->arena, words[0], out->on.record, &out->privileges));
    tarn_error *err = tarn_grantee_require(session, TARN_PRINCIPAL_ROLE, TARN_ROOT_ID, words[2], &out->role);
    if (!err || err->code != TARN_NOT_FOUND) return err;
    return tarn_error_hint(err, "Privileges go to roles: see \"tarn role list\" and \"tarn role create\".");
}

static tarn_error *change_grants(tarn_invocation *call, tarn_catalog_change_kind kind, bool *had_effect) {
    OWNED(tarn_session) session = NULL;
    request asked;
    TRY(tarn_command_session(call, true, &session));
    TRY(read_request(call, session, &asked));
    EACH(privilege, asked.privileges) {
        tarn_catalog_change change = {kind, .role_id = asked.role->id, .grant = {asked.on.record->id, *privilege}};
        TRY(tarn_command_apply(call, session, &change));
        *had_effect |= change.had_effect;
    }
    return *had_effect ? tarn_session_commit(session) : NULL;
}

tarn_error *tarn_run_grant(tarn_invocation *call) {
    return change_grants(call, TARN_GRANT, &(bool){false});
}

/* To revoke what wasn't granted just so is an error, since the role may well keep the access by another grant. */
tarn_error *tarn_run_revoke(tarn_invocation *call) {
    bool had_effect = false;
    TRY(change_grants(call, TARN_REVOKE, &had_effect));
    if (had_effect) return NULL;
    const char **words = call->operands.items;
    return tarn_error_hint(
        tarn_fail(TARN_NOT_FOUND, "role \"%s\" was not granted %s on \"%s\"", words[2], words[0], words[1]),
        "\"tarn role grants %s\" lists what it was granted.", words[2]);
}

static tarn_error *print_grants(tarn_session *session, tarn_arena *arena, const tarn_grantee *holder,
                                tarn_output *output) {
    tarn_record *catalog;
    tarn_grants grants;
    TRY(tarn_record_get(session, holder->catalog_id, &catalog));
    TRY(tarn_grant_list(session, holder->id, &grants));
    EACH(grant, grants) {
        const tarn_record *record;
        tarn_strings path;
        TRY(tarn_record_path(session, arena, grant->record_id, &record, &path));
        const char *name =
            tarn_text_format(arena, "%s%s%s", catalog->name, path.count ? "." : "", tarn_name_text(arena, path));
        tarn_output_row(output,
                        (tarn_str[]){tarn_str_of(grant->privilege), tarn_str_of(name), tarn_str_of(holder->name)});
    }
    return NULL;
}

tarn_error *tarn_run_role_grants(tarn_invocation *call) {
    OWNED(tarn_session) session = NULL;
    tarn_grantee *role;
    tarn_grantees holders;
    TRY(tarn_command_session(call, false, &session));
    TRY(tarn_grantee_require(session, TARN_PRINCIPAL_ROLE, TARN_ROOT_ID, call->operands.items[0], &role));
    TRY(tarn_grantee_roles(session, role->id, &holders));
    tarn_output_column columns[] = {{"privilege"}, {"object"}, {"catalog_role"}};
    SCOPED(tarn_output) output = {stdout, call->format, columns, COUNT(columns)};
    EACH(holder, holders) TRY(print_grants(session, call->arena, holder, &output));
    return tarn_output_finish(&output);
}
