/* From a request to its route, and from the route's outcome to a reply. */
#include "base/interrupt.h"
#include "base/url.h"
#include "catalog/embedded.h"
#include "server/internal/stores.h"

#include <string.h>

enum { MAX_ATTEMPTS = 32, MAX_HINT_HEADER_BYTES = 2000 };

static const tarn_api *const apis[] = {&tarn_probe_api, &tarn_oauth_api,       &tarn_iceberg_api,    &tarn_polaris_api,
                                       &tarn_unity_api, &tarn_unity_delta_api, &tarn_databricks_api, &tarn_lineage_api,
                                       &tarn_web_api,   &tarn_dropped_api,     &tarn_admin_api};

void tarn_server_add_routes(tarn_server *server) {
    tarn_arena *arena = &server->arena;
    for (size_t i = 0; i < COUNT(apis); i++) {
        for (const tarn_route *route = apis[i]->routes; route->path; route++) {
            const char *path = tarn_text_format(arena, "%s%s", apis[i]->base, route->path);
            PUSH(arena, &server->endpoints, (tarn_endpoint){apis[i], route, tarn_text_split(arena, path, '/')});
        }
    }
}

static bool matches(tarn_strings pattern, tarn_strings segments) {
    if (pattern.count != segments.count) return false;
    for (size_t i = 0; i < pattern.count; i++)
        if (*pattern.items[i] == '{' ? !*segments.items[i] : strcmp(pattern.items[i], segments.items[i]) != 0)
            return false;
    return true;
}

static tarn_error *read_parameters(tarn_call *call, tarn_strings segments) {
    for (size_t i = 0; i < segments.count; i++) {
        const char *slot = call->endpoint->pattern.items[i], *value;
        if (*slot != '{') continue;
        // Iceberg's Java client encodes a segment as it would a form, with "+" for a space. Others mean a plus.
        char *encoded = tarn_text_copy(call->arena, segments.items[i]);
        if (call->endpoint->api == &tarn_iceberg_api)
            for (char *plus = encoded; (plus = strchr(plus, '+'));) *plus = ' ';
        TRY(tarn_url_decode(call->arena, encoded, &value));
        const char *name = tarn_text_format(call->arena, "%.*s", (int)strlen(slot) - 2, slot + 1);
        PUSH(call->arena, &call->parameters, (tarn_property){name, value});
    }
    return NULL;
}

/* Databricks and Unity Catalog's own server have the same things at other paths. */
static const char *usual_path(tarn_arena *arena, const char *path) {
    static const tarn_property aliases[] = {
        {"/api/2.0/unity-catalog/", "/api/2.1/unity-catalog/"},
        {"/api/2.1/unity-catalog/iceberg/", "/api/catalog/"},
        {"/api/2.1/unity-catalog/iceberg-rest/", "/api/catalog/"},
        {"/api/catalog/tarn/lineage", "/api/v1/lineage"}, // for a client that knows only the Iceberg catalog's URL
        {"/oidc/v1/token", "/api/catalog/v1/oauth/tokens"},
    };
    for (size_t i = 0; i < COUNT(aliases); i++)
        if (tarn_text_starts(path, aliases[i].key))
            path = tarn_text_format(arena, "%s%s", aliases[i].value, path + strlen(aliases[i].key));
    return path;
}

static tarn_error *find_route(tarn_call *call) {
    const char *query = strchrnul(call->uri, '?');
    const char *path = tarn_text_format(call->arena, "%.*s", (int)(query - call->uri), call->uri);
    tarn_strings segments = tarn_text_split(call->arena, usual_path(call->arena, path), '/');
    bool has_path = false;
    EACH(endpoint, call->server->endpoints) {
        if (!matches(endpoint->pattern, segments)) continue;
        has_path = true;
        if (strcmp(endpoint->route->method, call->method) != 0) continue;
        call->endpoint = endpoint;
        TRY(read_parameters(call, segments));
        return tarn_url_parse_query(call->arena, *query ? query + 1 : "", &call->query);
    }
    if (has_path)
        return REFUSE_REQUEST(call, 405, "UnsupportedOperationException", "this path doesn't take that method");
    return REFUSE_REQUEST(call, 404, "NotFoundException",
                          "there is no such path; the Iceberg REST catalog is at /api/catalog");
}

static bool is_too_deep(json_t *json, int levels_left) {
    if (!json_is_object(json) && !json_is_array(json)) return false;
    if (!levels_left) return true;
    size_t i;
    const char *key;
    json_t *item;
    json_array_foreach(json, i, item)
        if (is_too_deep(item, levels_left - 1)) return true;
    json_object_foreach(json, key, item)
        if (is_too_deep(item, levels_left - 1)) return true;
    return false;
}

/* A NUL or a repeated key could mean one thing to the check and another to whoever reads it later. */
static tarn_error *parse_body(tarn_call *call) {
    if (!call->content.size) return NULL;
    json_error_t problem;
    call->body = json_loadb(call->content.data, call->content.size, JSON_REJECT_DUPLICATES, &problem);
    if (!call->body) return tarn_fail(TARN_INVALID, "malformed JSON at byte %d: %s", problem.position, problem.text);
    tarn_json_keep(call->arena, call->body);
    if (!is_too_deep(call->body, TARN_MAX_JSON_DEPTH)) return NULL;
    return tarn_fail(TARN_INVALID, "a request's JSON may be nested %d deep", TARN_MAX_JSON_DEPTH);
}

static void end_turn(tarn_call *call) {
    sem_post(&call->server->free_connections);
    if (call->is_writing) pthread_mutex_unlock(&call->server->writer_lock);
}

tarn_error *tarn_call_open_session(tarn_call *call, bool writes) {
    tarn_server *server = call->server;
    tarn_call_close_session(call);
    call->is_writing = writes;
    if (writes) pthread_mutex_lock(&server->writer_lock);
    while (sem_wait(&server->free_connections)) continue;
    tarn_error *err =
        (writes ? tarn_metastore_write : tarn_metastore_read)(server->metastore, call->arena, &call->session);
    if (err) end_turn(call);
    return err || !writes ? err : tarn_call_claim_key(call);
}

void tarn_call_close_session(tarn_call *call) {
    if (!call->session) return;
    tarn_session_close(STEAL(call->session));
    end_turn(call);
}

tarn_error *tarn_call_note_refusal(tarn_call *call, tarn_error *err) {
    tarn_refusal refusal = tarn_session_take_refusal(call->session);
    if (!err) return NULL;
    if (refusal == TARN_FORBIDDEN) {
        call->status = 403;
        call->error_type = "ForbiddenException";
    } else if (refusal == TARN_NOT_EMPTY) {
        call->status = call->endpoint && call->endpoint->api == &tarn_iceberg_api ? 409 : 400;
        call->error_type = "NamespaceNotEmptyException";
    }
    call->was_overtaken |= refusal == TARN_STALE;
    return err;
}

tarn_error *tarn_call_apply(tarn_call *call, tarn_catalog_change *change) {
    TRY(tarn_call_note_refusal(call, tarn_metastore_apply(call->session, &call->actor, TARN_ONE_CHANGE(change))));
    if (!change->revived) return NULL;
    tarn_catalog *lake = NULL;
    TRY(tarn_call_gateway(call, &lake));
    tarn_embedded_mark_revived(lake, change->revived);
    return NULL;
}

tarn_error *tarn_call_admit(tarn_call *call, bool writes) {
    TRY(tarn_call_open_session(call, writes));
    TRY(tarn_call_authenticate(call));
    if (!call->body) TRY(parse_body(call));
    return tarn_call_authorize(call);
}

static tarn_error *attempt(tarn_call *call) {
    const tarn_route *route = call->endpoint->route;
    if (route->access == TARN_OPEN) return route->handle(call);
    TRY(tarn_call_admit(call, false));
    if (route->access != TARN_WRITES) return route->handle(call);
    // Only a caller who may write waits for the lock, and holds it. Under it, all is checked again.
    TRY(tarn_call_admit(call, true));
    TRY(route->handle(call));
    return call->session ? tarn_call_note_reply(call) ?: tarn_session_commit(call->session) : NULL;
}

static tarn_error *run(tarn_call *call) {
    TRY(find_route(call));
    for (int attempts = 1;; attempts++) {
        call->was_overtaken = false;
        tarn_error *err = tarn_call_once(call, attempt);
        tarn_call_close_session(call);
        if (!err || !call->was_overtaken || attempts == MAX_ATTEMPTS) return err;
        tarn_error_free(err);
        TRY(tarn_back_off(attempts, 1, 50));
    }
}

void tarn_call_dispatch(tarn_call *call) {
    tarn_error *err = run(call);
    if (err) {
        tarn_call_fail(call, err);
        return;
    }
    if (!call->status) call->status = call->reply.size ? 200 : 204;
    tarn_call_record(call, NULL);
}

/* Any other code is the server's trouble with its database or its stores, and TARN_UNSURE must be a 5xx: after a 4xx
 * a client deletes the files of its commit. */
void tarn_call_classify(tarn_call *call, const tarn_error *err) {
    static const struct {
        tarn_code code;
        int status;
        const char *type;
    } classes[] = {
        {TARN_INVALID, 400, "IllegalArgumentException"}, {TARN_UNSUPPORTED, 400, "BadRequestException"},
        {TARN_NOT_FOUND, 404, "NotFoundException"},      {TARN_EXISTS, 409, "AlreadyExistsException"},
        {TARN_CONFLICT, 409, "CommitFailedException"},   {TARN_UNSURE, 500, "CommitStateUnknownException"},
    };
    if (call->error_type) return;
    call->status = 500;
    call->error_type = "InternalServerError";
    for (size_t i = 0; i < COUNT(classes); i++)
        if (classes[i].code == err->code) call->status = classes[i].status, call->error_type = classes[i].type;
}

json_t *tarn_iceberg_error_body(const tarn_call *call, json_t *message) {
    return json_pack("{s:{s:O, s:s, s:i}}", "error", "message", message, "type", call->error_type, "code",
                     call->status);
}

/* A path that has no route still gets the errors of the API that it lies in. */
static const tarn_api *api_of(const tarn_call *call) {
    if (call->endpoint) return call->endpoint->api;
    const char *path = usual_path(call->arena, call->uri);
    if (tarn_text_starts(path, tarn_unity_delta_api.base)) return &tarn_unity_delta_api;
    return tarn_text_starts(path, "/api/2.") ? &tarn_unity_api : &tarn_iceberg_api;
}

void tarn_call_fail(tarn_call *call, tarn_error *err) {
    tarn_call_classify(call, err);
    const char *text = err->hint ? tarn_text_format(call->arena, "%s. %s", err->message, err->hint) : err->message;
    json_auto_t *message = json_string(text) ?: json_string(tarn_url_encode(call->arena, text, " \"/:,"));
    json_auto_t *body = api_of(call)->error_body(call, message);
    call->reply = tarn_str_of(tarn_json_dump(call->arena, body));
    // By this, Tarn's client tells the hint from the message.
    const char *hint = err->hint ? tarn_url_encode(call->arena, err->hint, " \"/:,") : "";
    if (*hint && strlen(hint) <= MAX_HINT_HEADER_BYTES)
        PUSH(call->arena, &call->reply_headers, (tarn_property){"X-Tarn-Hint", hint});
    tarn_call_record(call, err);
    tarn_error_free(err);
}

tarn_error *tarn_blame_request(tarn_error *err) {
    if (err && err->code == TARN_DAMAGED) err->code = TARN_INVALID;
    return err;
}

tarn_error *tarn_call_bind(tarn_call *call, json_t *object, const tarn_json_field *fields, void *out) {
    return tarn_blame_request(tarn_json_bind(call->arena, object, fields, out));
}

tarn_error *tarn_call_reply(tarn_call *call, json_t *json) {
    if (!json) return tarn_fail(TARN_DAMAGED, "the catalog holds text that is not UTF-8");
    call->reply = tarn_str_of(tarn_json_dump(call->arena, json));
    json_decref(json);
    return NULL;
}

json_t *tarn_name_json(tarn_strings name) {
    json_t *parts = json_array();
    EACH(part, name) json_array_append_new(parts, json_string(*part));
    return parts;
}
