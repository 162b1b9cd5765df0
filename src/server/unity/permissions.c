/* Grants in Unity's terms. Its principals are roles, and its privileges are kept where `tarn grant` keeps its own. */
#include "server/internal/unity.h"

#include <string.h>
#include <strings.h>

enum { CATALOG = 1, SCHEMA = 2, TABLE = 4, LOCATION = 8, RECORDS = CATALOG | SCHEMA | TABLE };

typedef struct {
    const char *name;
    int securables;
    const char *stored[3]; // a grant adds the first; all are shown, and revoked, under this name
    bool adds_second;      // a grant adds that one too
} privilege;

static const privilege privileges[] = {
    {"USE_CATALOG", CATALOG, {"USE_CATALOG"}},
    {"USE_SCHEMA", CATALOG | SCHEMA, {"USE_SCHEMA"}},
    {"BROWSE", CATALOG | SCHEMA, {"BROWSE"}},
    {"CREATE_SCHEMA", CATALOG, {"NAMESPACE_CREATE"}},
    {"CREATE_TABLE", CATALOG | SCHEMA, {"TABLE_CREATE", "VIEW_CREATE"}, .adds_second = true},
    {"SELECT", RECORDS, {"SELECT", "TABLE_READ_DATA", "VIEW_READ_PROPERTIES"}},
    {"MODIFY", RECORDS, {"MODIFY", "TABLE_WRITE_DATA", "VIEW_WRITE_PROPERTIES"}},
    {"EXTERNAL_USE_SCHEMA", CATALOG | SCHEMA, {"EXTERNAL_USE_SCHEMA"}},
    {"MANAGE", RECORDS, {"MANAGE", "CATALOG_MANAGE_ACCESS"}},
    {"ALL_PRIVILEGES", RECORDS | LOCATION, {"ALL_PRIVILEGES", "CATALOG_MANAGE_CONTENT"}},
    {"READ_FILES", LOCATION, {"READ_FILES"}},
    {"WRITE_FILES", LOCATION, {"WRITE_FILES"}},
    {"CREATE_EXTERNAL_TABLE", LOCATION, {"CREATE_EXTERNAL_TABLE"}},
    {"EXTERNAL_USE_LOCATION", LOCATION, {"EXTERNAL_USE_LOCATION"}},
};

static int securable_of(const tarn_call *call) {
    static const char *const types[] = {"catalog", "schema", "table", "external_location"};
    for (size_t i = 0; i < COUNT(types); i++)
        if (!strcasecmp(types[i], tarn_call_parameter(call, "securable_type"))) return 1 << i;
    return 0;
}

tarn_error *tarn_uc_demand_securable(tarn_call *call) {
    int securable = securable_of(call);
    if (!securable)
        return tarn_fail(TARN_UNSUPPORTED, "privileges are granted on a catalog, schema, table or external_location");
    if (securable != LOCATION)
        return tarn_uc_aim(call, tarn_call_parameter(call, "full_name"), securable == TABLE ? 3 : (size_t)securable);
    call->targets.items->needs = SERVICE_MANAGE_ACCESS;
    return NULL;
}

static tarn_error *securable_id(tarn_call *call, const char **out) {
    tarn_storage_object *location;
    if (securable_of(call) != LOCATION) {
        *out = call->targets.items->record->id;
        return NULL;
    }
    TRY(tarn_uc_find_storage(call, TARN_EXTERNAL_LOCATION, tarn_call_parameter(call, "full_name"), &location));
    *out = location->id;
    return NULL;
}

static const privilege *shown_as(const char *stored) {
    for (const privilege *each = privileges; each < privileges + COUNT(privileges); each++)
        for (size_t i = 0; i < COUNT(each->stored); i++)
            if (tarn_text_equal(each->stored[i], stored)) return each;
    return NULL;
}

/* From each role's name to an object whose keys are its privileges. */
static tarn_error *read_assignments(tarn_call *call, const char *id, json_t **out) {
    tarn_holdings holdings;
    TRY((securable_of(call) == LOCATION ? tarn_location_holdings : tarn_record_holdings)(call->session, id, &holdings));
    *out = tarn_json_keep(call->arena, json_object());
    EACH(holding, holdings) {
        const privilege *shown = shown_as(holding->privilege);
        if (!shown) continue;
        // Polaris's privileges to write also read, which Unity's MODIFY doesn't.
        bool also_selects = !strcmp(shown->name, "MODIFY") && !tarn_privilege_is_unitys(holding->privilege);
        json_auto_t *held =
            json_pack("{s:{s:b, s:b}}", holding->role, also_selects ? "SELECT" : shown->name, true, shown->name, true);
        json_object_update_recursive(*out, held);
    }
    return NULL;
}

tarn_error *tarn_uc_get_permissions(tarn_call *call) {
    const char *id, *role, *name, *only = tarn_properties_get(&call->query, "principal");
    json_t *assignments, *held, *value;
    TRY(securable_id(call, &id));
    TRY(read_assignments(call, id, &assignments));
    json_t *items = json_array();
    json_object_foreach(assignments, role, held) {
        if (only && strcmp(only, role) != 0) continue;
        json_t *names = json_array();
        json_object_foreach(held, name, value) json_array_append_new(names, json_string(name));
        json_array_append_new(items, json_pack("{s:s, s:o}", "principal", role, "privileges", names));
    }
    return tarn_call_reply(call, json_pack("{s:o}", "privilege_assignments", items));
}

/* The open-source server writes a space where Databricks has "_". */
static tarn_error *find_privilege(tarn_call *call, const char *given, const privilege **out) {
    const char *name = tarn_text_join(call->arena, tarn_text_split(call->arena, given, ' '), "_");
    tarn_strings known = {0};
    for (*out = privileges; *out < privileges + COUNT(privileges); ++*out) {
        if (!((*out)->securables & securable_of(call))) continue;
        if (!strcasecmp((*out)->name, name)) return NULL;
        PUSH(call->arena, &known, (*out)->name);
    }
    return tarn_error_hint(tarn_fail(TARN_INVALID, "there is no privilege \"%s\" on such an object", given),
                           "It has %s.", tarn_text_join(call->arena, known, ", "));
}

static tarn_error *set_grant(tarn_call *call, const tarn_grantee *role, tarn_granted_privilege grant, bool is_granted) {
    return tarn_call_apply(
        call, &(tarn_catalog_change){is_granted ? TARN_GRANT : TARN_REVOKE, .role_id = role->id, .grant = grant});
}

/* A revoke must not seem to work while the role keeps the privilege: through a catalog role that others may share, or
 * through one of Polaris's that both writes and reads. */
static tarn_error *check_revoked(tarn_call *call, const tarn_grantee *role, const char *id, const privilege *revoked) {
    json_t *assignments;
    TRY(read_assignments(call, id, &assignments));
    json_t *held = json_object_get(assignments, role->name);
    if (!json_object_get(held, revoked->name)) return NULL;
    if (!strcmp(revoked->name, "SELECT") && json_object_get(held, "MODIFY"))
        return tarn_error_hint(tarn_fail(TARN_INVALID,
                                         "role \"%s\" would keep SELECT, which comes with its privilege to write",
                                         role->name),
                               "Revoke MODIFY too.");
    return tarn_error_hint(
        tarn_fail(TARN_INVALID, "role \"%s\" holds %s through another catalog role", role->name, revoked->name),
        "Revoke it through the management API.");
}

/* Databricks, "REVOKE": ALL PRIVILEGES takes with it each privilege that it implies. */
static bool is_revoked_with(const privilege *each, const privilege *named) {
    return each == named || (!strcmp(named->name, "ALL_PRIVILEGES") && strcmp(each->name, "MANAGE") != 0 &&
                             !tarn_text_starts(each->name, "EXTERNAL_USE_"));
}

static tarn_error *apply(tarn_call *call, const char *id, json_t *json) {
    typedef struct {
        const char *principal;
        tarn_strings added, removed;
    } change;
    static const tarn_json_field fields[] = {FIELD(change, principal, "principal", REQUIRED),
                                             FIELD(change, added, "add", OPTIONAL),
                                             FIELD(change, removed, "remove", OPTIONAL),
                                             {0}};
    change given = {0};
    tarn_grantee *role;
    const privilege *found;
    TRY(tarn_call_bind(call, json, fields, &given));
    TRY(tarn_grantee_find(call->session, TARN_PRINCIPAL_ROLE, TARN_ROOT_ID, given.principal, &role));
    if (!role)
        return tarn_error_hint(tarn_fail(TARN_NOT_FOUND, "role \"%s\" does not exist", given.principal),
                               "Privileges go to roles, which are Unity's groups: see \"tarn role create\".");
    LIST(privilege) revoked = {0};
    EACH(name, given.removed) {
        TRY(find_privilege(call, *name, &found));
        for (const privilege *each = privileges; each < privileges + COUNT(privileges); each++)
            if (is_revoked_with(each, found)) PUSH(call->arena, &revoked, *each);
    }
    EACH(each, revoked)
        for (size_t i = 0; i < COUNT(each->stored) && each->stored[i]; i++)
            TRY(set_grant(call, role, (tarn_granted_privilege){id, each->stored[i]}, false));
    EACH(each, revoked) TRY(check_revoked(call, role, id, each));
    EACH(name, given.added) {
        TRY(find_privilege(call, *name, &found));
        TRY(set_grant(call, role, (tarn_granted_privilege){id, found->stored[0]}, true));
        if (found->adds_second) TRY(set_grant(call, role, (tarn_granted_privilege){id, found->stored[1]}, true));
    }
    return NULL;
}

tarn_error *tarn_uc_update_permissions(tarn_call *call) {
    json_t *changes = json_object_get(call->body, "changes"), *change;
    const char *id;
    size_t i;
    if (!json_is_array(changes)) return tarn_fail(TARN_INVALID, "\"changes\" must be a list");
    TRY(securable_id(call, &id));
    json_array_foreach(changes, i, change) TRY(apply(call, id, change));
    return tarn_uc_get_permissions(call);
}
