/* Storage credentials and external locations. A credential names an identity that the server can take, and holds no
 * secret. A location is a named part of the server's roots, on which roles can be given rights to files. */
#include "base/random.h"
#include "server/internal/unity.h"

#include <string.h>
#include <strings.h>

static const char *const nouns[] = {
    [TARN_STORAGE_CREDENTIAL] = "storage credential", [TARN_EXTERNAL_LOCATION] = "external location"};

static tarn_storage_kind kind_of_route(const tarn_call *call) {
    return strstr(call->endpoint->route->path, "credentials") ? TARN_STORAGE_CREDENTIAL : TARN_EXTERNAL_LOCATION;
}

static json_t *object_json(tarn_call *call, const tarn_storage_object *object) {
    json_t *json = json_pack("{s:s, s:s, s:s?}", "id", object->id, "name", object->name, "comment", object->comment);
    json_object_update_new(
        json, object->url ? json_pack("{s:s, s:s, s:s}", "url", tarn_uc_url(call, object->url), "credential_name",
                                      object->credential_name, "credential_id", object->credential_id)
                          : json_pack("{s:s, s:o*}", "purpose", "STORAGE", "aws_iam_role",
                                      object->aws_role ? json_pack("{s:s}", "role_arn", object->aws_role) : NULL));
    return json;
}

tarn_error *tarn_uc_find_storage(tarn_call *call, tarn_storage_kind kind, const char *name, tarn_storage_object **out) {
    tarn_storage_objects all;
    TRY(tarn_storage_list(call->session, kind, &all));
    *out = NEW(call->arena, tarn_storage_object);
    EACH(object, all)
        if (!strcasecmp(object->name, name)) **out = *object;
    return (*out)->id ? NULL : tarn_fail(TARN_NOT_FOUND, "%s \"%s\" does not exist", nouns[kind], name);
}

static tarn_error *find_named(tarn_call *call, tarn_storage_object **out) {
    return tarn_uc_find_storage(call, kind_of_route(call), tarn_call_parameter(call, "name"), out);
}

tarn_error *tarn_uc_list_storage(tarn_call *call) {
    tarn_uc_page page;
    tarn_storage_objects all;
    TRY(tarn_uc_page_start(call, UNITY_PAGE_SIZE, &page));
    TRY(tarn_storage_list(call->session, kind_of_route(call), &all));
    json_auto_t *items = json_array();
    EACH(object, all)
        if (tarn_uc_page_takes(&page, object->name)) json_array_append_new(items, object_json(call, object));
    const char *key =
        tarn_text_join(call->arena, tarn_text_split(call->arena, call->endpoint->route->path + 1, '-'), "_");
    return tarn_uc_page_reply(call, &page, key, items);
}

tarn_error *tarn_uc_get_storage(tarn_call *call) {
    tarn_storage_object *object;
    TRY(find_named(call, &object));
    return tarn_call_reply(call, object_json(call, object));
}

static tarn_error *read_credential(tarn_call *call, tarn_storage_object *credential) {
    static const tarn_json_field fields[] = {FIELD(tarn_storage_object, aws_role, "role_arn", REQUIRED), {0}};
    tarn_error *err = tarn_uc_refuse_fields(call, PARAMETERS("azure_managed_identity", "azure_service_principal",
                                                             "cloudflare_api_token", "databricks_gcp_service_account",
                                                             "gcp_service_account_key", "s3_compatible_access_key"));
    if (err)
        return tarn_error_hint(err, "A credential is an aws_iam_role, or else stands for the server's own identity.");
    if (strcmp(tarn_uc_text(call->body, "purpose") ?: "STORAGE", "STORAGE") != 0)
        return tarn_fail(TARN_UNSUPPORTED, "a credential's purpose must be STORAGE");
    json_t *role = json_object_get(call->body, "aws_iam_role");
    return role && !json_is_null(role) ? tarn_call_bind(call, role, fields, credential) : NULL;
}

static tarn_error *read_location(tarn_call *call, tarn_storage_object *location) {
    static const tarn_json_field fields[] = {FIELD(tarn_storage_object, url, "url", OPTIONAL),
                                             FIELD(tarn_storage_object, credential_name, "credential_name", OPTIONAL),
                                             {0}};
    tarn_storage_object *credential;
    TRY(tarn_uc_refuse_fields(call, PARAMETERS("endpoint", "encryption_details", "enable_file_events", "fallback")));
    TRY(tarn_call_bind(call, call->body, fields, location));
    if (!location->url || !location->credential_name)
        return tarn_fail(TARN_INVALID, "an external location needs a url and a credential_name");
    TRY(tarn_location_confine(call, location->url, &location->url));
    TRY(tarn_uc_find_storage(call, TARN_STORAGE_CREDENTIAL, location->credential_name, &credential));
    location->credential_id = credential->id;
    return NULL;
}

/* Names are kept in lower case, as Databricks does. */
static tarn_error *store(tarn_call *call, tarn_storage_object *object, const char *name_key) {
    const tarn_json_field fields[] = {FIELD(tarn_storage_object, name, name_key, OPTIONAL),
                                      FIELD(tarn_storage_object, comment, "comment", OPTIONAL),
                                      {0}};
    tarn_storage_kind kind = kind_of_route(call);
    TRY(tarn_call_bind(call, call->body, fields, object));
    TRY(tarn_uc_check_name(nouns[kind], object->name));
    char *name = tarn_text_copy(call->arena, object->name);
    for (char *c = name; *c; c++)
        if (*c >= 'A' && *c <= 'Z') *c += 'a' - 'A';
    object->name = name;
    TRY(tarn_uc_refuse_fields(call, PARAMETERS("read_only", "owner", "isolation_mode")));
    TRY((kind == TARN_STORAGE_CREDENTIAL ? read_credential : read_location)(call, object));
    TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_PUT_STORAGE, .storage = *object}));
    return tarn_call_reply(call, object_json(call, object));
}

tarn_error *tarn_uc_create_storage(tarn_call *call) {
    return store(call, &(tarn_storage_object){tarn_random_uuid(call->arena), ""}, "name");
}

tarn_error *tarn_uc_update_storage(tarn_call *call) {
    tarn_storage_object *object;
    TRY(find_named(call, &object));
    return store(call, object, "new_name");
}

tarn_error *tarn_uc_drop_storage(tarn_call *call) {
    tarn_storage_object *object;
    TRY(find_named(call, &object));
    TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_DROP_STORAGE, .storage = *object}));
    return tarn_call_reply(call, json_object());
}
