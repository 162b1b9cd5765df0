/* What requests name by a dotted name, an id or their bodies. */
#include "catalog/name.h"
#include "server/internal/unity.h"

#include <string.h>

enum { CATALOG_PARTS = 1, SCHEMA_PARTS, TABLE_PARTS };

static void aim(tarn_call *call, const char *catalog, tarn_strings name, tarn_record_kind kind) {
    tarn_properties_set(call->arena, &call->parameters, "catalog", catalog);
    call->targets.items->name = name;
    call->targets.items->kind = kind;
}

/* Unity has one collection for tables and views. */
static tarn_error *notice_view(tarn_call *call, tarn_strings full_name) {
    tarn_record *record = &(tarn_record){TARN_CATALOGS_ID};
    for (size_t i = 0; i < TABLE_PARTS && record; i++)
        TRY(tarn_record_find(call->session, record->id, full_name.items[i], i < SCHEMA_PARTS, &record));
    tarn_target *target = call->targets.items;
    if (!record || record->kind != TARN_VIEW_RECORD) return NULL;
    target->kind = TARN_VIEW_RECORD;
    if (target->needs == TABLE_READ_PROPERTIES) target->needs = VIEW_READ_PROPERTIES;
    if (target->needs == TABLE_DROP) target->needs = VIEW_DROP;
    return NULL;
}

tarn_error *tarn_uc_aim(tarn_call *call, const char *full_name, size_t parts) {
    static const char *const forms[] = {"", "CATALOG", "CATALOG.SCHEMA", "CATALOG.SCHEMA.TABLE"};
    tarn_strings name = tarn_text_split(call->arena, full_name ?: "", '.');
    if (name.count != parts)
        return tarn_fail(TARN_INVALID, "the request must name its object as %s, and not as \"%s\"", forms[parts],
                         full_name ?: "");
    EACH(part, name) TRY(tarn_check_name("catalog, schema or table", *part));
    aim(call, name.items[0], (tarn_strings){name.items + 1, parts - 1, parts - 1},
        parts == TABLE_PARTS ? TARN_TABLE_RECORD : TARN_NAMESPACE_RECORD);
    return parts == TABLE_PARTS ? notice_view(call, name) : NULL;
}

tarn_error *tarn_uc_aim_at_id(tarn_call *call, const char *id, tarn_record_kind kind) {
    tarn_record *record;
    TRY(tarn_record_get(call->session, id, &record));
    if (!record || record->kind != kind)
        return call->actor.is_admin ? tarn_call_not_found(call, kind, (tarn_strings){&id, 1})
                                    : tarn_call_forbid(call, &(tarn_target){0}, call->targets.items->needs);
    const tarn_record *same;
    tarn_strings name;
    TRY(tarn_record_path(call->session, call->arena, id, &same, &name));
    for (size_t i = 0; i < name.count; i++) TRY(tarn_record_get(call->session, record->parent_id, &record));
    aim(call, record->name, name, kind);
    return NULL;
}

tarn_error *tarn_uc_demand_table_id(tarn_call *call) {
    const char *id = tarn_uc_text(call->body, "table_id");
    if (!id) return tarn_fail(TARN_INVALID, "the request's body lacks \"table_id\"");
    return tarn_uc_aim_at_id(call, id, TARN_TABLE_RECORD);
}

tarn_error *tarn_uc_demand_schema(tarn_call *call) {
    return tarn_uc_aim(call, tarn_call_parameter(call, "schema_full_name"), SCHEMA_PARTS);
}

tarn_error *tarn_uc_demand_table(tarn_call *call) {
    return tarn_uc_aim(call, tarn_call_parameter(call, "table_full_name"), TABLE_PARTS);
}

tarn_error *tarn_uc_demand_listed(tarn_call *call) {
    const char *catalog = tarn_properties_get(&call->query, "catalog_name");
    const char *schema = tarn_properties_get(&call->query, "schema_name");
    bool lists_tables = call->endpoint->route->handle == tarn_uc_list_tables;
    if (!catalog || (lists_tables && !schema))
        return tarn_fail(TARN_INVALID, "the request lacks \"%s\"", catalog ? "schema_name" : "catalog_name");
    tarn_strings name = {0};
    if (lists_tables) PUSH(call->arena, &name, schema);
    aim(call, catalog, name, TARN_NAMESPACE_RECORD);
    return NULL;
}

static tarn_error *demand_new(tarn_call *call, tarn_record_kind kind) {
    typedef struct {
        const char *catalog, *schema, *name;
    } naming;
    static const tarn_json_field fields[] = {FIELD(naming, schema, "schema_name", REQUIRED),
                                             FIELD(naming, catalog, "catalog_name", REQUIRED),
                                             FIELD(naming, name, "name", REQUIRED),
                                             {0}};
    naming given = {0};
    TRY(tarn_call_bind(call, call->body, fields + (kind == TARN_NAMESPACE_RECORD), &given));
    tarn_strings name = {0};
    if (given.schema) PUSH(call->arena, &name, given.schema);
    PUSH(call->arena, &name, given.name);
    aim(call, given.catalog, name, kind);
    call->targets.items->is_to_be = true;
    return NULL;
}

tarn_error *tarn_uc_demand_new_schema(tarn_call *call) {
    return demand_new(call, TARN_NAMESPACE_RECORD);
}

tarn_error *tarn_uc_demand_new_table(tarn_call *call) {
    return demand_new(call, TARN_TABLE_RECORD);
}

tarn_error *tarn_uc_demand_new_table_or_view(tarn_call *call) {
    if (!tarn_text_equal(tarn_uc_text(call->body, "table_type"), "VIEW")) return tarn_uc_demand_new_table(call);
    call->targets.items->needs = VIEW_CREATE;
    return demand_new(call, TARN_VIEW_RECORD);
}

/* With a "new_name", the view is to be renamed, and that name is a second target. */
tarn_error *tarn_uc_demand_view(tarn_call *call) {
    TRY(tarn_uc_demand_table(call));
    tarn_target *view = call->targets.items;
    view->kind = TARN_VIEW_RECORD;
    const char *new_name = tarn_uc_text(call->body, "new_name");
    if (!new_name) return NULL;
    view->needs = VIEW_DROP;
    tarn_strings name = tarn_name_child(call->arena, tarn_name_parent(view->name), new_name);
    PUSH(call->arena, &call->targets, (tarn_target){TARN_VIEW_RECORD, name, VIEW_CREATE, .is_to_be = true});
    return NULL;
}

tarn_error *tarn_uc_demand_rename(tarn_call *call) {
    const char *name = tarn_uc_text(call->body, "new-name") ?: "";
    tarn_strings schema = tarn_name_parent(call->targets.items->name);
    PUSH(call->arena, &call->targets,
         (tarn_target){TARN_TABLE_RECORD, tarn_name_child(call->arena, schema, name), TABLE_CREATE, .is_to_be = true});
    return NULL;
}

tarn_error *tarn_uc_check_name(const char *kind, const char *name) {
    TRY(tarn_check_name(kind, name));
    if (!strpbrk(name, ". /")) return NULL;
    return tarn_fail(TARN_INVALID, "a %s's name in Unity Catalog can't hold a dot, a space or a slash", kind);
}

tarn_error *tarn_uc_refuse_fields(const tarn_call *call, tarn_strings keys) {
    EACH(key, keys) {
        const json_t *value = json_object_get(call->body, *key);
        if (value && !json_is_null(value) && !json_is_false(value))
            return tarn_fail(TARN_UNSUPPORTED, "\"%s\" is not supported here; leave it out", *key);
    }
    return NULL;
}
