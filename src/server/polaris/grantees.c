/* Principals, principal roles and catalog roles, and who is a member of what. */
#include "server/internal/polaris.h"

#include <string.h>

static const struct {
    const char *collection, *parameter; // in a path
    const char *one, *many;             // in a body
} kinds[] = {
    [TARN_PRINCIPAL] = {"/principals", "principal", "principal", "principals"},
    [TARN_PRINCIPAL_ROLE] = {"/principal-roles", "principal-role", "principalRole", "roles"},
    [TARN_CATALOG_ROLE] = {"/catalogs", "catalog-role", "catalogRole", "roles"},
};

/* What the path starts with. The roles of each kind are of the next. */
static tarn_grantee_kind kind_of(const tarn_call *call) {
    tarn_grantee_kind kind = TARN_PRINCIPAL;
    while (!tarn_text_starts(call->endpoint->route->path, kinds[kind].collection)) kind++;
    return kind;
}

static const char *catalog_id(const tarn_call *call, tarn_grantee_kind kind) {
    return kind == TARN_CATALOG_ROLE ? call->catalog->id : TARN_ROOT_ID;
}

tarn_error *tarn_polaris_find(tarn_call *call, tarn_grantee_kind kind, tarn_grantee **out) {
    return tarn_grantee_require(call->session, kind, catalog_id(call, kind),
                                tarn_call_parameter(call, kinds[kind].parameter), out);
}

static json_t *grantee_json(const tarn_grantee *grantee) {
    return json_pack("{s:s, s:s*, s:o, s:I}", "name", grantee->name, "clientId", grantee->client_id, "properties",
                     json_loads(grantee->properties ?: "{}", 0, NULL), "entityVersion", (json_int_t)grantee->version);
}

static tarn_error *reply_list(tarn_call *call, tarn_grantee_kind kind, tarn_grantees grantees) {
    json_t *items = json_array();
    EACH(grantee, grantees)
        if (!strcmp(grantee->catalog_id, catalog_id(call, kind))) json_array_append_new(items, grantee_json(grantee));
    return tarn_call_reply(call, json_pack("{s:o}", kinds[kind].many, items));
}

/* Without a `secret`, one is generated. */
static tarn_error *reply_new_secret(tarn_call *call, tarn_catalog_change change, const char *secret) {
    const tarn_grantee *principal = &change.grantee;
    TRY(tarn_secret_set(call->arena, &change.grantee, &secret));
    TRY(tarn_call_apply(call, &change));
    return tarn_call_reply(call, json_pack("{s:o, s:{s:s, s:s}}", "principal", grantee_json(principal), "credentials",
                                           "clientId", principal->client_id, "clientSecret", secret));
}

tarn_error *tarn_polaris_read_properties(tarn_call *call, json_t *object, json_t **out) {
    typedef struct {
        tarn_properties properties;
    } holder;
    static const tarn_json_field fields[] = {FIELD(holder, properties, "properties", OPTIONAL), {0}};
    holder given = {0};
    TRY(tarn_call_bind(call, object, fields, &given));
    if (json_is_object(json_object_get(object, "properties")))
        *out = tarn_json_keep(call->arena, tarn_json_from_properties(&given.properties));
    return NULL;
}

static tarn_error *take_properties(tarn_call *call, json_t *object, tarn_grantee *grantee) {
    json_t *properties = NULL;
    TRY(tarn_polaris_read_properties(call, object, &properties));
    if (properties) grantee->properties = tarn_json_dump(call->arena, properties);
    return NULL;
}

static tarn_error *read_grantee(tarn_call *call, tarn_grantee_kind kind, tarn_grantee *out) {
    static const tarn_json_field fields[] = {FIELD(tarn_grantee, name, "name", REQUIRED), {0}};
    json_t *given = json_object_get(call->body, kinds[kind].one);
    if (!given) return tarn_fail(TARN_INVALID, "key \"%s\" is missing", kinds[kind].one);
    *out = (tarn_grantee){.kind = kind, .catalog_id = catalog_id(call, kind)};
    TRY(tarn_call_bind(call, given, fields, out));
    return take_properties(call, given, out);
}

tarn_error *tarn_polaris_list(tarn_call *call) {
    tarn_grantee_kind kind = kind_of(call);
    tarn_grantees all;
    TRY(tarn_grantee_list(call->session, kind, catalog_id(call, kind), &all));
    return reply_list(call, kind, all);
}

tarn_error *tarn_polaris_create(tarn_call *call) {
    tarn_catalog_change change = {TARN_CREATE_GRANTEE};
    TRY(read_grantee(call, kind_of(call), &change.grantee));
    if (json_is_true(json_object_get(call->body, "credentialRotationRequired")))
        return tarn_fail(TARN_UNSUPPORTED, "\"credentialRotationRequired\" is not supported");
    call->status = 201;
    if (change.grantee.kind == TARN_PRINCIPAL) return reply_new_secret(call, change, NULL);
    TRY(tarn_call_apply(call, &change));
    return tarn_call_reply(call, grantee_json(&change.grantee));
}

tarn_error *tarn_polaris_get(tarn_call *call) {
    tarn_grantee *grantee;
    TRY(tarn_polaris_find(call, kind_of(call), &grantee));
    return tarn_call_reply(call, grantee_json(grantee));
}

tarn_error *tarn_polaris_check_version(tarn_call *call, int64_t version) {
    json_t *given = json_object_get(call->body, "currentEntityVersion");
    if (!json_is_integer(given)) return tarn_fail(TARN_INVALID, "key \"currentEntityVersion\" is not an integer");
    if (json_integer_value(given) == version) return NULL;
    return tarn_fail(TARN_CONFLICT, "conflict: it has changed since version %lld", json_integer_value(given));
}

tarn_error *tarn_polaris_update(tarn_call *call) {
    tarn_grantee *grantee;
    TRY(tarn_polaris_find(call, kind_of(call), &grantee));
    TRY(tarn_polaris_check_version(call, grantee->version++));
    TRY(take_properties(call, call->body, grantee));
    TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_ALTER_GRANTEE, .grantee = *grantee}));
    return tarn_call_reply(call, grantee_json(grantee));
}

tarn_error *tarn_polaris_drop(tarn_call *call) {
    tarn_grantee *grantee;
    TRY(tarn_polaris_find(call, kind_of(call), &grantee));
    return tarn_call_apply(call, &(tarn_catalog_change){TARN_DROP_GRANTEE, .grantee = *grantee});
}

/* Whether this token of the principal's may do that, the change itself decides. */
tarn_error *tarn_polaris_demand_self(tarn_call *call) {
    if (!strcmp(call->principal, tarn_call_parameter(call, "principal"))) call->targets.items->needs = 0;
    return NULL;
}

tarn_error *tarn_polaris_rotate(tarn_call *call) {
    tarn_grantee *principal;
    TRY(tarn_polaris_find(call, TARN_PRINCIPAL, &principal));
    return reply_new_secret(call, (tarn_catalog_change){TARN_ALTER_GRANTEE, .grantee = *principal}, NULL);
}

tarn_error *tarn_polaris_reset(tarn_call *call) {
    typedef struct {
        const char *client_id, *secret;
    } keys;
    static const tarn_json_field fields[] = {
        FIELD(keys, client_id, "clientId", OPTIONAL), FIELD(keys, secret, "clientSecret", OPTIONAL), {0}};
    keys given = {0};
    tarn_grantee *principal;
    if (call->body) TRY(tarn_call_bind(call, call->body, fields, &given));
    json_object_del(call->body, "clientSecret"); // the body goes to the logs
    TRY(tarn_polaris_find(call, TARN_PRINCIPAL, &principal));
    if (given.client_id) principal->client_id = given.client_id;
    TRY(tarn_check_name("client", principal->client_id));
    if (strchr(principal->client_id, ':') || tarn_text_equal(given.secret, ""))
        return tarn_fail(TARN_INVALID, "a client id cannot hold a colon, nor a secret be empty");
    return reply_new_secret(call, (tarn_catalog_change){TARN_ALTER_GRANTEE, .grantee = *principal}, given.secret);
}

tarn_error *tarn_polaris_list_roles(tarn_call *call) {
    tarn_grantee *member;
    tarn_grantees roles;
    TRY(tarn_polaris_find(call, kind_of(call), &member));
    TRY(tarn_grantee_roles(call->session, member->id, &roles));
    return reply_list(call, member->kind + 1, roles);
}

tarn_error *tarn_polaris_list_members(tarn_call *call) {
    tarn_grantee *role;
    tarn_grantees members;
    TRY(tarn_polaris_find(call, kind_of(call), &role));
    TRY(tarn_grantee_members(call->session, role->id, &members));
    return reply_list(call, role->kind - 1, members);
}

tarn_error *tarn_polaris_assign(tarn_call *call) {
    tarn_grantee *member, *role, named = {0};
    TRY(tarn_polaris_find(call, kind_of(call), &member));
    TRY(read_grantee(call, member->kind + 1, &named));
    TRY(tarn_grantee_require(call->session, named.kind, named.catalog_id, named.name, &role));
    call->status = 201;
    return tarn_call_apply(call, &(tarn_catalog_change){TARN_ADD_MEMBER, .role_id = role->id, .member_id = member->id});
}

tarn_error *tarn_polaris_unassign(tarn_call *call) {
    tarn_grantee *member, *role;
    TRY(tarn_polaris_find(call, kind_of(call), &member));
    TRY(tarn_polaris_find(call, member->kind + 1, &role));
    return tarn_call_apply(call,
                           &(tarn_catalog_change){TARN_REMOVE_MEMBER, .role_id = role->id, .member_id = member->id});
}
