/* Polaris's notification call (notifications-api.yaml), by which another catalog feeds an external one. */
#include "server/internal/external.h"

#include "base/random.h"
#include "base/url.h"
#include "catalog/name.h"
#include "server/internal/iceberg.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define AS_OF "tarn.external.as-of-ms" // among a record's properties

static tarn_strings name_in_path(tarn_call *call) {
    return tarn_name_child(call->arena, tarn_namespace_parts(call->arena, tarn_call_parameter(call, "namespace")),
                           tarn_call_parameter(call, "table"));
}

/* Neither the table nor its namespace need exist, so the privileges are needed on the catalog. */
tarn_error *tarn_external_demand_notification(tarn_call *call) {
    *call->targets.items = (tarn_target){.needs = call->endpoint->route->needs};
    call->actor.feeds_mirror = true;
    return NULL;
}

static tarn_error *aim_at(tarn_call *call, tarn_target target) {
    call->targets.count = 0;
    return tarn_call_resolve(call, PUSH(call->arena, &call->targets, target));
}

static tarn_error *make_namespaces(tarn_call *call, tarn_strings name) {
    TRY(tarn_call_open_session(call, true));
    for (size_t count = 1; count <= name.count; count++) {
        TRY(aim_at(call, (tarn_target){TARN_NAMESPACE_RECORD, {name.items, count}, .is_to_be = true}));
        const tarn_target *target = call->targets.items;
        tarn_record made = {tarn_random_uuid(call->arena), target->parent_id, name.items[count - 1], target->kind};
        if (!target->record) TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_CREATE_RECORD, made}));
    }
    return tarn_session_commit(call->session);
}

static tarn_error *check_is_later(const tarn_record *table, int64_t as_of_ms) {
    json_auto_t *properties = json_loads(table->properties ?: "{}", 0, NULL);
    const char *known = json_string_value(json_object_get(properties, AS_OF));
    if (!known || strtoll(known, NULL, 10) < as_of_ms) return NULL;
    return tarn_fail(TARN_EXISTS, "a notification with a newer timestamp has been admitted for table \"%s\"",
                     table->name);
}

static tarn_error *stamp(tarn_call *call, void *context) {
    const tarn_target *target = call->targets.items;
    int64_t as_of_ms = *(const int64_t *)context;
    tarn_record *table;
    TRY(tarn_record_find(call->session, target->parent_id, tarn_name_last(target->name), false, &table));
    TRY(check_is_later(table, as_of_ms));
    table->properties = tarn_text_format(call->arena, "{\"" AS_OF "\":\"%" PRId64 "\"}", as_of_ms);
    return tarn_call_apply(call, &(tarn_catalog_change){TARN_ALTER_RECORD, *table});
}

tarn_error *tarn_external_put(tarn_call *call, tarn_strings name, const char *metadata_url, int64_t as_of_ms) {
    TRY(tarn_location_confine(call, metadata_url, &(const char *){NULL}));
    TRY(make_namespaces(call, tarn_name_parent(name)));
    TRY(tarn_call_open_session(call, false));
    TRY(aim_at(call, (tarn_target){TARN_TABLE_RECORD, name, TABLE_WRITE_PROPERTIES, .is_to_be = true}));
    return tarn_relation_overwrite(call, metadata_url, stamp, &as_of_ms);
}

static tarn_error *drop(tarn_call *call, int64_t as_of_ms) {
    TRY(tarn_call_open_session(call, true));
    TRY(aim_at(call, (tarn_target){TARN_TABLE_RECORD, name_in_path(call), TABLE_DROP}));
    TRY(check_is_later(call->targets.items->record, as_of_ms));
    TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_DROP_RECORD, *call->targets.items->record}));
    return tarn_session_commit(call->session);
}

static tarn_error *validate(tarn_call *call, const char *url) {
    tarn_error *err = aim_at(call, (tarn_target){TARN_TABLE_RECORD, name_in_path(call), .is_to_be = true});
    if (call->status == 404) { // its namespace is yet to come
        tarn_error_free(STEAL(err));
        call->status = 0;
        call->error_type = NULL;
        call->targets.items->record = NULL;
    }
    const tarn_record *table = call->targets.items->record;
    return err ?: tarn_location_claim(call, url, table ? table->id : NULL, &url);
}

tarn_error *tarn_external_notify(tarn_call *call) {
    typedef struct {
        const char *metadata_url;
        int64_t as_of_ms;
    } payload;
    static const tarn_json_field fields[] = {FIELD(payload, metadata_url, "metadata-location", OPTIONAL),
                                             FIELD(payload, as_of_ms, "timestamp", REQUIRED),
                                             {0}};
    if (!call->catalog->is_mirror)
        return tarn_fail(TARN_INVALID, "catalog \"%s\" takes no notifications: it is not external",
                         call->catalog->name);
    const char *type = json_string_value(json_object_get(call->body, "notification-type"));
    payload given = {0};
    TRY(tarn_call_bind(call, json_object_get(call->body, "payload"), fields, &given));
    if (tarn_text_equal(type, "DROP")) return drop(call, given.as_of_ms);
    if (!given.metadata_url) return tarn_fail(TARN_INVALID, "key \"metadata-location\" is missing");
    if (tarn_text_equal(type, "VALIDATE")) return validate(call, given.metadata_url);
    if (tarn_text_equal(type, "CREATE") || tarn_text_equal(type, "UPDATE"))
        return tarn_external_put(call, name_in_path(call), given.metadata_url, given.as_of_ms);
    return tarn_fail(TARN_INVALID, "a notification's type must be CREATE, UPDATE, DROP or VALIDATE");
}
