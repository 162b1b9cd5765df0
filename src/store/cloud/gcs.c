/* Google Cloud Storage, through its JSON API. */
#include "store/cloud/cloud.h"

#include "auth/google.h"
#include "auth/settings.h"
#include "base/json.h"
#include "base/url.h"

#include <inttypes.h>
#include <string.h>

enum { RESUME_INCOMPLETE = 308 };

static tarn_error *gcs_connect(tarn_cloud_call *call, const tarn_properties *options, const tarn_properties *vended,
                               tarn_credential *out) {
    tarn_arena *arena = call->arena;
    tarn_properties settings = tarn_settings_merge(arena, options, vended);
    const char *endpoint = tarn_setting(&settings, "TARN_GCS_ENDPOINT");
    endpoint = endpoint ?: tarn_setting(&settings, "STORAGE_EMULATOR_HOST");
    if (endpoint && !strstr(endpoint, "://")) endpoint = tarn_text_format(arena, "http://%s", endpoint);
    if (endpoint) TRY(tarn_setting_endpoint(arena, endpoint, &endpoint));
    TRY(tarn_google_sign_in(arena, &settings, out));
    tarn_properties_set(arena, &out->values, TARN_CUSTOM_ENDPOINT, endpoint);
    return NULL;
}

static tarn_error *gcs_authorize(const tarn_cloud_call *call, tarn_arena *arena, tarn_http_request *request) {
    const char *endpoint = tarn_cloud_call_setting(call, TARN_CUSTOM_ENDPOINT) ?: "https://storage.googleapis.com";
    request->url = tarn_text_format(arena, "%s%s", endpoint, request->url);
    tarn_credential_add_bearer(arena, &call->access, &request->headers);
    return NULL;
}

/* NULL if the body isn't JSON. */
static json_t *body_of(tarn_arena *arena, const tarn_http_response *response) {
    json_t *json = json_loadb(response->body.data, response->body.size, 0, NULL);
    return json ? tarn_json_keep(arena, json) : NULL;
}

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static tarn_refusal gcs_explain(tarn_arena *arena, const tarn_http_response *response) {
    json_t *error = json_object_get(body_of(arena, response), "error");
    const char *reason = text_of(json_array_get(json_object_get(error, "errors"), 0), "reason");
    // A download's error is a line of plain text.
    bool is_plain = !error && response->body.size && !strchr("<{", *response->body.data);
    return (tarn_refusal){reason, is_plain ? response->body.data : text_of(error, "message")};
}

static tarn_http_request on_object(tarn_cloud_call *call, const char *method, const char *api, const char *query) {
    const char *name = tarn_url_encode(call->arena, call->key, NULL);
    return (tarn_http_request){
        method, tarn_text_format(call->arena, "%s/storage/v1/b/%s/o/%s%s", api, call->bucket, name, query)};
}

static tarn_http_request on_bucket(tarn_cloud_call *call, const char *method, const char *api, const char *query) {
    return (tarn_http_request){method,
                               tarn_text_format(call->arena, "%s/storage/v1/b/%s/o?%s", api, call->bucket, query)};
}

static tarn_http_request gcs_download(tarn_cloud_call *call) {
    tarn_http_request request = on_object(call, "GET", "/download", "?alt=media");
    // Otherwise an object stored with gzip encoding is expanded on the way, whatever its size and the range say.
    tarn_properties_set(call->arena, &request.headers, "Accept-Encoding", "gzip");
    return request;
}

static tarn_http_request gcs_upload(tarn_cloud_call *call, bool only_if_absent) {
    const char *query = FORM(call->arena, {"uploadType", "media"}, {"name", call->key},
                             {"ifGenerationMatch", only_if_absent ? "0" : NULL});
    tarn_http_request request = on_bucket(call, "POST", "/upload", query);
    tarn_properties_set(call->arena, &request.headers, "Content-Type", "application/octet-stream");
    return request;
}

static tarn_http_request gcs_removal(tarn_cloud_call *call) {
    return on_object(call, "DELETE", "", "");
}

static tarn_attributes attributes_of(const json_t *object) {
    return (tarn_attributes){text_of(object, "name"), text_of(object, "size"), text_of(object, "updated"),
                             text_of(object, "generation")};
}

static tarn_error *gcs_stat(tarn_cloud_call *call, tarn_object *out) {
    tarn_http_response response;
    TRY(tarn_cloud_call_run(call, on_object(call, "GET", "", ""), &response));
    return tarn_object_from(call, attributes_of(body_of(call->arena, &response)), out) ? NULL
                                                                                       : tarn_cloud_call_garbled(call);
}

static tarn_error *gcs_list(tarn_cloud_call *call, tarn_page *page) {
    const char *query = FORM(call->arena, {"prefix", page->prefix}, {"delimiter", page->recursive ? NULL : "/"},
                             {"startOffset", page->after}, {"pageToken", page->token}, {"prettyPrint", "false"},
                             {"fields", "kind,nextPageToken,prefixes,items(name,size,updated,generation)"});
    tarn_http_response response;
    TRY(tarn_cloud_call_run(call, on_bucket(call, "GET", "", query), &response));
    json_t *result = body_of(call->arena, &response), *entry;
    if (!tarn_text_equal(text_of(result, "kind"), "storage#objects")) return tarn_cloud_call_garbled(call);
    page->token = text_of(result, "nextPageToken");
    size_t i;
    json_array_foreach(json_object_get(result, "items"), i, entry) TRY(tarn_page_add(call, page, attributes_of(entry)));
    json_array_foreach(json_object_get(result, "prefixes"), i, entry)
        TRY(tarn_page_add(call, page, (tarn_attributes){json_string_value(entry), .is_folder = true}));
    return NULL;
}

/* "Perform resumable uploads". The session is its URL's query string, so that parts go to the configured endpoint. */
static tarn_error *gcs_begin(tarn_cloud_call *call, const char **session) {
    const char *query = FORM(call->arena, {"uploadType", "resumable"}, {"name", call->key});
    tarn_http_request request = on_bucket(call, "POST", "/upload", query);
    request.body = STR("{}");
    tarn_properties_set(call->arena, &request.headers, "Content-Type", "application/json");
    tarn_http_response response;
    TRY(tarn_cloud_call_run(call, request, &response));
    const char *question = strchr(tarn_properties_get(&response.headers, "location") ?: "", '?');
    *session = question ? question + 1 : NULL;
    return *session ? NULL : tarn_cloud_call_garbled(call);
}

/* A 308 says how much has been kept, as "bytes=0-LAST". */
static int64_t bytes_kept(const tarn_http_response *response) {
    const char *dash = strchr(tarn_properties_get(&response->headers, "range") ?: "", '-');
    int64_t last;
    return dash && tarn_str_to_i64(tarn_str_of(dash + 1), &last) && last < INT64_MAX ? last + 1 : 0;
}

static tarn_error *gcs_send_part(tarn_cloud_call *call, const char *session, tarn_part *part) {
    int64_t end = part->offset + (int64_t)part->bytes.size;
    const char *total = part->is_last ? tarn_text_format(call->arena, "%" PRId64, end) : "*";
    for (int64_t from = part->offset;;) {
        tarn_http_request request = on_bucket(call, "PUT", "/upload", session);
        request.body = (tarn_str){part->bytes.data + (from - part->offset), (size_t)(end - from)};
        tarn_properties_set(call->arena, &request.headers, "Content-Range",
                            tarn_text_format(call->arena, "bytes %" PRId64 "-%" PRId64 "/%s", from, end - 1, total));
        tarn_http_response response;
        TRY(tarn_cloud_call_send(call, request, &response));
        if (tarn_http_succeeded(&response))
            return tarn_text_equal(text_of(body_of(call->arena, &response), "size"), total)
                       ? NULL
                       : tarn_cloud_call_garbled(call);
        if (response.status != RESUME_INCOMPLETE) return tarn_cloud_call_refused(call, &response);
        int64_t kept = bytes_kept(&response);
        if (kept == end && !part->is_last) return NULL;
        if (kept <= from || kept >= end) return tarn_cloud_call_garbled(call);
        from = kept;
    }
}

static tarn_http_request gcs_cancellation(tarn_cloud_call *call, const char *session) {
    return on_bucket(call, "DELETE", "/upload", session);
}

const tarn_cloud_service tarn_gcs_service = {
    .connect = gcs_connect,
    .authorize = gcs_authorize,
    .explain = gcs_explain,
    .download = gcs_download,
    .version_header = "x-goog-generation",
    .upload = gcs_upload,
    .removal = gcs_removal,
    .stat = gcs_stat,
    .list = gcs_list,
    .begin = gcs_begin,
    .send_part = gcs_send_part,
    .cancellation = gcs_cancellation,
    .parts_in_order = true,
};
