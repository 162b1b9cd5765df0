/* Namespaces, and lists of what is in them. */
#include "base/random.h"
#include "catalog/name.h"
#include "server/internal/iceberg.h"

#include <string.h>
#include <strings.h>

/* The property "comment" is the one that SQL's COMMENT ON sets. */
static json_t *properties_of(const tarn_record *namespace) {
    json_t *properties = json_loads(namespace->properties ?: "{}", 0, NULL);
    if (namespace->comment) json_object_set_new(properties, "comment", json_string(namespace->comment));
    return properties;
}

static tarn_error *store(tarn_call *call, tarn_catalog_change_kind kind, tarn_record *namespace, json_t *properties) {
    json_auto_t *others = json_copy(properties);
    namespace->comment = json_string_value(json_object_get(properties, "comment"));
    json_object_del(others, "comment");
    namespace->properties = tarn_json_dump(call->arena, others);
    return tarn_call_apply(call, &(tarn_catalog_change){kind, *namespace});
}

typedef struct {
    tarn_properties updates;
    tarn_strings removals;
} change;

tarn_error *tarn_serve_create_namespace(tarn_call *call) {
    static const tarn_json_field fields[] = {FIELD(change, updates, "properties", OPTIONAL), {0}};
    const tarn_target *target = call->targets.items;
    change given = {0};
    TRY(tarn_call_bind(call, call->body, fields, &given));
    if (target->record)
        return tarn_fail(TARN_EXISTS, "Namespace already exists: %s", tarn_name_text(call->arena, target->name));
    json_auto_t *properties = tarn_json_from_properties(&given.updates);
    tarn_record record = {tarn_random_uuid(call->arena), target->parent_id, tarn_name_last(target->name),
                          TARN_NAMESPACE_RECORD};
    TRY(store(call, TARN_CREATE_RECORD, &record, properties));
    return tarn_call_reply(
        call, json_pack("{s:o, s:O}", "namespace", tarn_name_json(target->name), "properties", properties));
}

tarn_error *tarn_serve_load_namespace(tarn_call *call) {
    const tarn_target *target = call->targets.items;
    const tarn_record *record;
    tarn_strings name;
    TRY(tarn_record_path(call->session, call->arena, target->record->id, &record, &name));
    json_t *properties = target->rights.held & NAMESPACE_READ_PROPERTIES ? properties_of(record) : json_object();
    return tarn_call_reply(call, json_pack("{s:o, s:o}", "namespace", tarn_name_json(name), "properties", properties));
}

tarn_error *tarn_serve_update_namespace(tarn_call *call) {
    static const tarn_json_field fields[] = {
        FIELD(change, updates, "updates", OPTIONAL), FIELD(change, removals, "removals", OPTIONAL), {0}};
    tarn_record *record = call->targets.items->record;
    change given = {0};
    TRY(tarn_call_bind(call, call->body, fields, &given));
    json_auto_t *properties = properties_of(record), *updates = tarn_json_from_properties(&given.updates);
    json_auto_t *updated = json_array(), *removed = json_array(), *missing = json_array();
    EACH(key, given.removals) {
        if (json_object_get(updates, *key))
            return REFUSE_REQUEST(call, 422, "UnprocessableEntityException", "property \"%s\" is both set and removed",
                                  *key);
        json_array_append_new(json_object_del(properties, *key) ? missing : removed, json_string(*key));
    }
    EACH(property, given.updates) json_array_append_new(updated, json_string(property->key));
    json_object_update(properties, updates);
    TRY(store(call, TARN_ALTER_RECORD, record, properties));
    return tarn_call_reply(call,
                           json_pack("{s:O, s:O, s:O}", "updated", updated, "removed", removed, "missing", missing));
}

tarn_error *tarn_serve_drop_namespace(tarn_call *call) {
    return tarn_call_apply(call, &(tarn_catalog_change){TARN_DROP_RECORD, *call->targets.items->record});
}

/* A client that sends no token, not even an empty one, doesn't page, and must get everything. */
static tarn_error *page_size(const tarn_call *call, int64_t *out) {
    *out = INT64_MAX;
    if (!tarn_properties_get(&call->query, "pageToken")) return NULL;
    TRY(tarn_properties_i64(&call->query, "pageSize", out));
    return *out > 0 ? NULL : tarn_fail(TARN_INVALID, "\"pageSize\" must be at least 1");
}

/* Under a policy, a table of either format is read as Iceberg. */
static bool is_served(tarn_call *call, const tarn_record *record) {
    return tarn_record_is_iceberg(record) || tarn_call_policies(call, record->id).count ||
           tarn_uniform_is_listed(call, record, tarn_name_child(call->arena, call->targets.items->name, record->name));
}

/* Only what the caller may browse. A page's token is its last name, so pages hold up while names come and go. */
static tarn_error *list(tarn_call *call, tarn_record_kind kind) {
    const tarn_target *parent = call->targets.items;
    const char *after = tarn_properties_get(&call->query, "pageToken") ?: "", *next = NULL;
    bool namespaces = kind == TARN_NAMESPACE_RECORD;
    int64_t room;
    tarn_records records;
    TRY(page_size(call, &room));
    TRY(tarn_record_list(call->session, parent->record->id, namespaces, &records));
    json_auto_t *items = json_array(), *parent_name = tarn_name_json(parent->name);
    EACH(record, records) {
        if (record->kind != kind || strcasecmp(record->name, after) <= 0 ||
            !(tarn_call_held(call, parent, record) & TARN_BROWSE) || (!namespaces && !is_served(call, record)))
            continue;
        if (!room--) {
            next = after;
            break;
        }
        after = record->name;
        json_array_append_new(items, namespaces ? tarn_name_json(tarn_name_child(call->arena, parent->name, after))
                                                : json_pack("{s:O, s:s}", "namespace", parent_name, "name", after));
    }
    return tarn_call_reply(
        call, json_pack("{s:O, s:s?}", namespaces ? "namespaces" : "identifiers", items, "next-page-token", next));
}

tarn_error *tarn_serve_list_namespaces(tarn_call *call) {
    return list(call, TARN_NAMESPACE_RECORD);
}

tarn_error *tarn_serve_list_tables(tarn_call *call) {
    return list(call, TARN_TABLE_RECORD);
}

tarn_error *tarn_serve_list_views(tarn_call *call) {
    return list(call, TARN_VIEW_RECORD);
}
