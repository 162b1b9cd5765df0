/* The header Idempotency-Key. A request's outcome is written in the database transaction that makes the change, so that
 * of any number of servers and retries, and whatever crashes, one request is carried out once. */
#include "auth/digest.h"
#include "base/time.h"
#include "server/internal/background.h"
#include "server/internal/external.h"
#include "server/internal/iceberg.h"

#include <string.h>

enum { KEY_BYTES = 36, KEPT_MS = 35 * 60 * 1000 }; // TARN_IDEMPOTENCY_LIFETIME, and some for clocks that differ

typedef struct {
    const char *request; // a digest
    const char *reply;
    const char *message, *hint, *type; // of a refusal
    int32_t code, status;
} outcome;

static const char *request_digest(const tarn_call *call) {
    const char *body = tarn_digest_hex(call->arena, tarn_digest_sha256(call->arena, call->content));
    const char *all = tarn_text_format(call->arena, "%s %s %s", body, call->method, call->uri);
    return tarn_digest_hex(call->arena, tarn_digest_sha256(call->arena, tarn_str_of(all)));
}

/* Takes `fields`. */
static tarn_error *note(tarn_call *call, json_t *fields) {
    json_auto_t *content = json_pack("{s:s}", "request", request_digest(call));
    if (json_object_update_new(content, fields)) return tarn_fail(TARN_INVALID, "the request's text is not UTF-8");
    return tarn_expiring_key_put(call->session, &(tarn_expiring_key){TARN_KEY_REQUEST, call->outcome_key,
                                                                     tarn_json_dump(call->arena, content),
                                                                     tarn_time_now_ms() + KEPT_MS});
}

tarn_error *tarn_call_claim_key(tarn_call *call) {
    tarn_expiring_key *earlier = NULL;
    if (!call->outcome_key) return NULL;
    TRY(tarn_expiring_key_get(call->session, TARN_KEY_REQUEST, call->outcome_key, &earlier));
    if (!earlier) return note(call, json_object());
    call->was_overtaken = true;
    return tarn_fail(TARN_UNSURE, "another request with this idempotency key came first");
}

tarn_error *tarn_call_note_reply(tarn_call *call) {
    if (!call->outcome_key || !call->reply.size) return NULL;
    return note(call, json_pack("{s:s%}", "reply", call->reply.data, call->reply.size));
}

/* Gives back `err`, unless another request with its key turns out to have come first. */
static tarn_error *note_refusal(tarn_call *call, tarn_error *err) {
    json_t *fields = json_pack("{s:s, s:s*, s:s*, s:i, s:i}", "message", err->message, "hint", err->hint, "type",
                               call->error_type, "code", err->code, "status", call->status);
    tarn_json_keep(call->arena, fields);
    tarn_error *failure =
        tarn_call_open_session(call, true) ?: note(call, json_incref(fields)) ?: tarn_session_commit(call->session);
    if (!failure) return err;
    tarn_error_free(err);
    call->status = 0;
    call->error_type = NULL;
    return failure;
}

/* The protocol lets the answer show a newer state, so no metadata or keys need be kept. */
static tarn_error *load_again(tarn_call *call) {
    call->body = tarn_json_keep(call->arena, json_loadb(call->content.data, call->content.size, 0, NULL));
    TRY(tarn_call_authorize(call));
    tarn_target *target = call->targets.items;
    if (!target->record || target->record->kind != target->kind || target->policies.count)
        return tarn_call_not_found(call, target->kind, target->name);
    if (target->is_to_be) target->rights.held = tarn_call_held(call, target, target->record);
    target->is_to_be = false;
    tarn_privileges needs = target->kind == TARN_VIEW_RECORD ? VIEW_READ_PROPERTIES : TABLE_READ_PROPERTIES;
    return target->rights.held & needs ? tarn_serve_load(call) : tarn_call_forbid(call, target, needs);
}

static tarn_error *replay(tarn_call *call, const char *content) {
    static const tarn_json_field fields[] = {
        FIELD(outcome, request, "request", REQUIRED), FIELD(outcome, reply, "reply", OPTIONAL),
        FIELD(outcome, message, "message", OPTIONAL), FIELD(outcome, hint, "hint", OPTIONAL),
        FIELD(outcome, type, "type", OPTIONAL),       FIELD(outcome, code, "code", OPTIONAL),
        FIELD(outcome, status, "status", OPTIONAL),   {0},
    };
    json_auto_t *json = NULL;
    outcome first = {0};
    TRY(tarn_json_parse(tarn_str_of(content), &json));
    TRY(tarn_json_bind(call->arena, json, fields, &first));
    if (strcmp(first.request, request_digest(call)) != 0)
        return tarn_fail(TARN_INVALID, "this idempotency key was used for another request");
    if (first.message) {
        call->status = first.status;
        call->error_type = first.type;
        tarn_error *err = tarn_fail((tarn_code)first.code, "%s", first.message);
        return first.hint ? tarn_error_hint(err, "%s", first.hint) : err;
    }
    const tarn_route *route = call->endpoint->route;
    call->reply = tarn_str_of(first.reply ?: "");
    tarn_error *err =
        route->access == TARN_CHANGES && route->handle != tarn_serve_commit_several ? load_again(call) : NULL;
    if (!err || call->was_overtaken) return err;
    // After a 4xx a client would delete the files of its commit.
    call->status = 500;
    call->error_type = "CommitStateUnknownException";
    return tarn_error_hint(err, "The request was carried out, but its result can't be shown.");
}

static bool is_uuid(const char *key) {
    return strlen(key) == KEY_BYTES && strspn(key, "0123456789abcdefABCDEF-") == KEY_BYTES;
}

tarn_error *tarn_call_once(tarn_call *call, tarn_handler *attempt) {
    const tarn_route *route = call->endpoint->route;
    bool changes = route->access == TARN_WRITES || route->access == TARN_CHANGES;
    // A notification's timestamp already keeps it from being carried out twice.
    bool takes_key = changes && call->endpoint->api == &tarn_iceberg_api && route->handle != tarn_external_notify;
    if (!call->idempotency_key || !takes_key) return attempt(call);
    tarn_expiring_key *earlier = NULL;
    TRY(tarn_call_open_session(call, false));
    TRY(tarn_call_authenticate(call));
    if (!is_uuid(call->idempotency_key)) return tarn_fail(TARN_INVALID, "an idempotency key must be a UUID");
    call->outcome_key = tarn_text_format(call->arena, "%s %s", call->token->principal_id, call->idempotency_key);
    TRY(tarn_expiring_key_get(call->session, TARN_KEY_REQUEST, call->outcome_key, &earlier));
    if (earlier) return replay(call, earlier->content);
    tarn_error *err = attempt(call);
    if (!err || call->was_overtaken) return err;
    tarn_call_classify(call, err);
    return call->status >= 500 || call->status == 401 ? err : note_refusal(call, err);
}
