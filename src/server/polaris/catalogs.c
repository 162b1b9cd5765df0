/* Catalogs beside the lake's own. Each has its own namespaces and roles, and a part of the server's locations. */
#include "base/random.h"
#include "base/url.h"
#include "server/internal/location.h"
#include "server/internal/polaris.h"
#include "server/storage.h"

#include <string.h>

#define CATALOG_ADMIN_ROLE "catalog_admin"

static const char *storage_type(const char *url) {
    static const tarn_property types[] = {{"s3:", "S3"}, {"gs:", "GCS"}, {"abfss:", "AZURE"}};
    for (size_t i = 0; i < COUNT(types); i++)
        if (tarn_text_starts(url, types[i].key)) return types[i].value;
    return "FILE";
}

static json_t *catalog_json(tarn_call *call, const tarn_record *catalog) {
    const tarn_server *server = call->server;
    json_t *json = json_pack("{s:s, s:s}", "type", catalog->is_mirror ? "EXTERNAL" : "INTERNAL", "name", catalog->name);
    if (!catalog->settings)
        json_object_update_new(json, json_pack("{s:{s:s}, s:{s:s, s:o}, s:i}", "properties", TARN_BASE_LOCATION,
                                               server->warehouse, "storageConfigInfo", "storageType",
                                               storage_type(server->warehouse), "allowedLocations",
                                               tarn_name_json(server->roots), "entityVersion", 1));
    json_object_update(json, tarn_catalog_settings(call, catalog));
    return json;
}

static tarn_error *check_storage(tarn_call *call, json_t *storage) {
    typedef struct {
        const char *type;
        tarn_strings locations;
    } config;
    static const tarn_json_field fields[] = {
        FIELD(config, type, "storageType", REQUIRED), FIELD(config, locations, "allowedLocations", OPTIONAL), {0}};
    config given = {0};
    TRY(tarn_call_bind(call, storage, fields, &given));
    EACH(location, given.locations) TRY(tarn_location_confine(call, *location, location));
    return tarn_blame_request(tarn_catalog_storage_check(call->arena, storage, &call->server->options));
}

static tarn_error *store(tarn_call *call, tarn_record *catalog, json_t *properties, json_t *storage, int64_t version) {
    const char *base = json_string_value(json_object_get(properties, TARN_BASE_LOCATION));
    if (!base) return tarn_fail(TARN_INVALID, "a catalog needs the property \"" TARN_BASE_LOCATION "\"");
    TRY(tarn_location_confine(call, base, &base));
    TRY(check_storage(call, storage));
    json_auto_t *settings = json_pack("{s:O, s:O, s:I}", "properties", properties, "storageConfigInfo", storage,
                                      "entityVersion", (json_int_t)version);
    catalog->settings = tarn_json_dump(call->arena, settings);
    tarn_catalog_change change = {version == 1 ? TARN_CREATE_RECORD : TARN_ALTER_RECORD, *catalog};
    TRY(tarn_call_apply(call, &change));
    return tarn_call_reply(call, catalog_json(call, catalog));
}

/* Scripts written for Polaris count on this role. */
static tarn_error *add_admin_role(tarn_call *call, const tarn_record *catalog) {
    const char *id = tarn_random_uuid(call->arena);
    tarn_catalog_change changes[] = {
        {TARN_CREATE_GRANTEE, .grantee = {id, TARN_CATALOG_ROLE, catalog->id, CATALOG_ADMIN_ROLE}},
        {TARN_GRANT, .role_id = id, .grant = {catalog->id, "CATALOG_MANAGE_ACCESS"}},
        {TARN_GRANT, .role_id = id, .grant = {catalog->id, "CATALOG_MANAGE_METADATA"}},
        {TARN_ADD_MEMBER, .role_id = id, .member_id = TARN_ADMIN_ROLE},
    };
    for (size_t i = 0; i < COUNT(changes); i++) TRY(tarn_call_apply(call, &changes[i]));
    return NULL;
}

tarn_error *tarn_polaris_create_catalog(tarn_call *call) {
    static const tarn_json_field fields[] = {FIELD(tarn_record, name, "name", REQUIRED), {0}};
    json_t *given = json_object_get(call->body, "catalog"), *properties = NULL;
    tarn_record catalog = {tarn_random_uuid(call->arena), TARN_CATALOGS_ID, .kind = TARN_NAMESPACE_RECORD};
    TRY(tarn_call_bind(call, given, fields, &catalog));
    TRY(tarn_check_name("catalog", catalog.name));
    const char *type = json_string_value(json_object_get(given, "type")) ?: "INTERNAL";
    catalog.is_mirror = !strcmp(type, "EXTERNAL");
    if (!catalog.is_mirror && strcmp(type, "INTERNAL") != 0)
        return tarn_fail(TARN_INVALID, "a catalog's type must be INTERNAL or EXTERNAL");
    if (json_is_object(json_object_get(given, "connectionConfigInfo")))
        return tarn_error_hint(tarn_fail(TARN_UNSUPPORTED, "\"connectionConfigInfo\" is not supported"),
                               "Start the server with --follow NAME=URI.");
    TRY(tarn_polaris_read_properties(call, given, &properties));
    TRY(store(call, &catalog, properties, json_object_get(given, "storageConfigInfo"), 1));
    call->status = 201;
    return add_admin_role(call, &catalog);
}

tarn_error *tarn_polaris_list_catalogs(tarn_call *call) {
    tarn_records catalogs;
    TRY(tarn_record_list(call->session, TARN_CATALOGS_ID, true, &catalogs));
    json_t *items = json_array();
    EACH(catalog, catalogs) json_array_append_new(items, catalog_json(call, catalog));
    return tarn_call_reply(call, json_pack("{s:o}", "catalogs", items));
}

tarn_error *tarn_polaris_get_catalog(tarn_call *call) {
    return tarn_call_reply(call, catalog_json(call, call->catalog));
}

tarn_error *tarn_polaris_update_catalog(tarn_call *call) {
    if (!call->catalog->settings)
        return tarn_fail(TARN_INVALID, "cannot change catalog \"%s\": its settings are the server's own",
                         call->catalog->name);
    json_t *settings = tarn_catalog_settings(call, call->catalog);
    json_t *old_properties = json_object_get(settings, "properties"), *properties = old_properties;
    json_t *old_storage = json_object_get(settings, "storageConfigInfo");
    json_t *storage = json_object_get(call->body, "storageConfigInfo");
    int64_t version = json_integer_value(json_object_get(settings, "entityVersion"));
    if (!storage || json_is_null(storage)) storage = old_storage;
    TRY(tarn_polaris_check_version(call, version));
    TRY(tarn_polaris_read_properties(call, call->body, &properties));
    json_object_update_missing_new(
        properties, json_pack("{s:O}", TARN_BASE_LOCATION, json_object_get(old_properties, TARN_BASE_LOCATION)));
    return store(call, call->catalog, properties, storage, version + 1);
}

tarn_error *tarn_polaris_drop_catalog(tarn_call *call) {
    return tarn_call_apply(call, &(tarn_catalog_change){TARN_DROP_RECORD, *call->catalog});
}
