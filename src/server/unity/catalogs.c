/* Catalogs. They are those of the management API, whose "default-base-location" is Unity's "storage_root". */
#include "server/internal/polaris.h"
#include "server/internal/unity.h"

#include <ctype.h>
#include <string.h>

static json_t *catalog_json(tarn_call *call, const tarn_record *catalog, tarn_privileges held) {
    json_t *properties = json_object_get(tarn_catalog_settings(call, catalog), "properties");
    const char *root = tarn_uc_url(call, tarn_uc_text(properties, TARN_BASE_LOCATION) ?: call->server->warehouse);
    json_t *shown = held & CATALOG_READ_PROPERTIES && properties ? json_copy(properties) : json_object();
    json_object_del(shown, TARN_BASE_LOCATION);
    // The lake's own id is empty. Whoever creates a table is told where the root is anyway.
    bool shows_root = held & (CATALOG_READ_PROPERTIES | TABLE_CREATE);
    return tarn_uc_with_stamps(json_pack("{s:s, s:s, s:s?, s:o, s:s?, s:s?}", "name", catalog->name, "id",
                                         *catalog->id ? catalog->id : "lake", "comment", catalog->comment, "properties",
                                         shown, "storage_root", shows_root ? root : NULL, "storage_location",
                                         shows_root ? root : NULL));
}

tarn_error *tarn_uc_list_catalogs(tarn_call *call) {
    tarn_uc_page page;
    tarn_records catalogs;
    TRY(tarn_uc_page_start(call, UNITY_PAGE_SIZE, &page));
    TRY(tarn_uc_page_of(call, TARN_CATALOGS_ID, true, &page, &catalogs));
    json_auto_t *items = json_array();
    EACH(catalog, catalogs)
        json_array_append_new(items, catalog_json(call, catalog, tarn_call_held(call, call->targets.items, catalog)));
    return tarn_uc_page_reply(call, &page, "catalogs", items);
}

tarn_error *tarn_uc_get_catalog(tarn_call *call) {
    return tarn_call_reply(call, catalog_json(call, call->catalog, call->targets.items->rights.held));
}

tarn_error *tarn_uc_retitle(tarn_call *call, const char *kind, tarn_record *record) {
    static const tarn_json_field fields[] = {
        FIELD(tarn_record, comment, "comment", OPTIONAL), FIELD(tarn_record, name, "new_name", OPTIONAL), {0}};
    const char *old_name = record->name;
    TRY(tarn_call_bind(call, call->body, fields, record));
    if (tarn_text_equal(record->comment, "")) record->comment = NULL;
    TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_ALTER_RECORD, *record}));
    if (!strcmp(record->name, old_name)) return NULL;
    TRY(tarn_uc_check_name(kind, record->name));
    return tarn_call_apply(call, &(tarn_catalog_change){TARN_RENAME_RECORD, *record});
}

/* Unity confines a catalog's external tables no further than the server does. */
static json_t *as_for_management(tarn_call *call, const char *name, json_t *properties, const char *root) {
    char *type = tarn_text_copy(call->arena, tarn_vend_cloud(root) ?: "file");
    for (char *c = type; *c; c++) *c = (char)toupper(*c);
    json_object_set_new(properties, TARN_BASE_LOCATION, json_string(root));
    return json_pack("{s:{s:s, s:O, s:{s:s, s:o}}}", "catalog", "name", name, "properties", properties,
                     "storageConfigInfo", "storageType", type, "allowedLocations", tarn_name_json(call->server->roots));
}

tarn_error *tarn_uc_create_catalog(tarn_call *call) {
    static const tarn_json_field fields[] = {FIELD(tarn_record, name, "name", REQUIRED),
                                             FIELD(tarn_record, comment, "comment", OPTIONAL),
                                             FIELD(tarn_record, location, "storage_root", OPTIONAL),
                                             {0}};
    tarn_record given = {.location = call->server->warehouse}, *catalog;
    json_t *properties = tarn_json_keep(call->arena, json_object()), *body = call->body;
    TRY(tarn_call_bind(call, body, fields, &given));
    TRY(tarn_uc_check_name("catalog", given.name));
    TRY(tarn_uc_refuse_fields(call, PARAMETERS("connection_name", "share_name", "managed_encryption_settings")));
    TRY(tarn_polaris_read_properties(call, body, &properties));
    call->body = tarn_json_keep(call->arena, as_for_management(call, given.name, properties, given.location));
    TRY(tarn_polaris_create_catalog(call));
    call->body = body;
    call->status = 200;
    TRY(tarn_record_find(call->session, TARN_CATALOGS_ID, given.name, true, &catalog));
    catalog->comment = given.comment;
    TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_ALTER_RECORD, *catalog}));
    return tarn_call_reply(call, catalog_json(call, catalog, call->targets.items->rights.held));
}

static tarn_error *replace_properties(tarn_call *call, tarn_record *catalog, json_t *properties) {
    json_t *settings = tarn_catalog_settings(call, catalog), *old = json_object_get(settings, "properties");
    if (!old)
        return json_object_size(properties)
                   ? tarn_fail(TARN_INVALID, "catalog \"%s\" can have no properties", catalog->name)
                   : NULL;
    json_object_set(properties, TARN_BASE_LOCATION, json_object_get(old, TARN_BASE_LOCATION));
    json_object_set(settings, "properties", properties);
    json_object_set_new(settings, "entityVersion",
                        json_integer(json_integer_value(json_object_get(settings, "entityVersion")) + 1));
    catalog->settings = tarn_json_dump(call->arena, settings);
    return NULL;
}

tarn_error *tarn_uc_update_catalog(tarn_call *call) {
    json_t *properties = NULL;
    TRY(tarn_uc_refuse_fields(call, PARAMETERS("owner", "isolation_mode", "managed_encryption_settings")));
    TRY(tarn_polaris_read_properties(call, call->body, &properties));
    if (properties) TRY(replace_properties(call, call->catalog, properties));
    TRY(tarn_uc_retitle(call, "catalog", call->catalog));
    return tarn_uc_get_catalog(call);
}
