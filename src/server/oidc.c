/* A token says who the caller is and, if the server is told to take them, its groups. The keys come only from the
 * configured issuer. */
#include "server/internal/oidc.h"

#include "auth/jwt.h"
#include "base/lock.h"
#include "base/time.h"
#include "base/url.h"
#include "http/http.h"
#include "server/internal/background.h"

#include <string.h>
#include <sys/param.h>

enum {
    KEYS_FRESH_MS = 10 * 60000,
    KEYS_USABLE_MS = 24 * 60 * 60000, // while the issuer doesn't answer
    FETCH_PAUSE_MS = 10000,           // so that strangers can't make the server pester the issuer
    FETCH_LIMIT_MS = 5000,
    CLOCK_SKEW_SECONDS = 60,
};

typedef struct tarn_issuer {
    const char *url, *audience, *claim;
    const char *groups_claim; // may be NULL
    pthread_mutex_t lock;
    json_t *keys; // never changed, only replaced
    int64_t fetched_ms, paused_until_ms;
} issuer;

typedef struct tarn_identity {
    const char *name;
    const char *hash; // of the signed part alone, since one token has many signatures that are valid
    int64_t issued_ms, expires_ms;
    tarn_strings groups;
} identity;

static const char *member(json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name));
}

static tarn_error *check_is_private(const char *url) {
    static const char *const loopback[] = {"http://127.0.0.1:", "http://[::1]:", "http://localhost:"};
    bool is_private = tarn_text_starts(url, "https://");
    for (size_t i = 0; i < COUNT(loopback); i++) is_private |= tarn_text_starts(url, loopback[i]) && !strchr(url, '@');
    return is_private ? NULL
                      : tarn_fail(TARN_INVALID, "cannot take an issuer's keys from \"%s\": it is not HTTPS", url);
}

static void release_keys(void *self) {
    json_decref(((issuer *)self)->keys);
}

tarn_error *tarn_issuer_new(tarn_arena *arena, const tarn_server_settings *settings, issuer **out) {
    *out = NULL;
    if (!settings->oidc_issuer && !settings->oidc_audience && !settings->oidc_claim && !settings->oidc_groups)
        return NULL;
    if (!settings->oidc_issuer || !settings->oidc_audience)
        return tarn_fail(TARN_INVALID, "OIDC needs both --oidc-issuer and --oidc-audience");
    TRY(check_is_private(settings->oidc_issuer));
    *out = NEW(arena, issuer);
    **out = (issuer){tarn_text_copy(arena, settings->oidc_issuer), tarn_text_copy(arena, settings->oidc_audience),
                     tarn_text_copy(arena, settings->oidc_claim ?: "sub"), tarn_text_copy(arena, settings->oidc_groups),
                     PTHREAD_MUTEX_INITIALIZER};
    tarn_arena_defer(arena, release_keys, *out);
    return NULL;
}

static tarn_error *get_json(tarn_arena *arena, const char *url, json_t **out) {
    tarn_http_response response;
    TRY(check_is_private(url));
    TRY(tarn_http_send(arena, &(tarn_http_request){.url = url, .attempts = 1, .limit_ms = FETCH_LIMIT_MS}, &response));
    if (!tarn_http_succeeded(&response))
        return tarn_fail(TARN_IO, "could not get \"%s\": its status is %d", url, response.status);
    TRY(tarn_json_parse(response.body, out));
    tarn_json_keep(arena, *out);
    return NULL;
}

/* OpenID Connect Discovery 1.0, section 4. */
static tarn_error *fetch_keys(issuer *self, tarn_arena *arena) {
    json_t *discovery = NULL, *set = NULL;
    int size = (int)strlen(self->url) - tarn_text_ends(self->url, "/");
    TRY(get_json(arena, tarn_text_format(arena, "%.*s/.well-known/openid-configuration", size, self->url), &discovery));
    if (!tarn_text_equal(member(discovery, "issuer"), self->url))
        return tarn_fail(TARN_INVALID, "issuer \"%s\" calls itself \"%s\"", self->url,
                         member(discovery, "issuer") ?: "");
    TRY(get_json(arena, member(discovery, "jwks_uri") ?: "", &set));
    if (!json_is_array(json_object_get(set, "keys")))
        return tarn_fail(TARN_DAMAGED, "issuer \"%s\" lists no keys", self->url);
    json_decref(self->keys);
    self->keys = json_incref(json_object_get(set, "keys"));
    self->fetched_ms = tarn_time_now_ms();
    return NULL;
}

/* NULL if there are none to trust. `doubts` says that a token fits none, as when the issuer has a new key. */
static json_t *current_keys(issuer *self, tarn_arena *arena, bool doubts) {
    LOCKED(&self->lock);
    int64_t now_ms = tarn_time_now_ms();
    if ((doubts || now_ms - self->fetched_ms > KEYS_FRESH_MS) && now_ms >= self->paused_until_ms) {
        tarn_error *err = fetch_keys(self, arena);
        if (err || doubts) self->paused_until_ms = tarn_time_now_ms() + FETCH_PAUSE_MS;
        tarn_server_log_error("issuer's keys not fetched", err);
    }
    return now_ms - self->fetched_ms > KEYS_USABLE_MS ? NULL : tarn_json_keep(arena, json_incref(self->keys));
}

static bool is_signed_by_any(const tarn_jwt *token, json_t *keys) {
    const char *id = member(token->header, "kid");
    size_t i;
    json_t *key;
    json_array_foreach(keys, i, key)
        if ((!id || tarn_text_equal(id, member(key, "kid"))) && tarn_jwt_is_signed_by(token, key)) return true;
    return false;
}

static bool is_for(json_t *audience, const char *wanted) {
    for (size_t i = 0; i < json_array_size(audience); i++)
        if (tarn_text_equal(json_string_value(json_array_get(audience, i)), wanted)) return true;
    return tarn_text_equal(json_string_value(audience), wanted);
}

/* NULL if the claims would do. */
static const char *objection(const issuer *self, json_t *claims) {
    double now = (double)tarn_time_now_ms() / 1000;
    if (!tarn_text_equal(member(claims, "iss"), self->url)) return "is from another issuer";
    if (!is_for(json_object_get(claims, "aud"), self->audience)) return "is meant for another audience";
    if (json_number_value(json_object_get(claims, "exp")) <= now) return "has expired";
    if (json_number_value(json_object_get(claims, "nbf")) > now + CLOCK_SKEW_SECONDS) return "is not valid yet";
    if (!strcmp(self->claim, "email") && json_is_false(json_object_get(claims, "email_verified")))
        return "has an email address that is not verified";
    return member(claims, self->claim) ? NULL : "lacks the claim that names a principal";
}

static tarn_error *refuse_token(tarn_call *call, const char *reason) {
    return REFUSE_REQUEST(call, 401, "NotAuthorizedException", "the token %s", reason);
}

/* A claim of seconds since 1970, or 0. */
static int64_t time_claim_ms(json_t *claims, const char *name) {
    const double latest_ms = 1e18;
    return (int64_t)MAX(0.0, MIN(json_number_value(json_object_get(claims, name)) * 1000, latest_ms));
}

/* A role may come with a policy, so a token that leaves its groups out mustn't pass for one of no group. */
static tarn_error *read_groups(tarn_call *call, const char *claim, json_t *claims, tarn_strings *out) {
    json_t *groups = json_object_get(claims, claim), *group;
    if (!json_is_string(groups) && !json_is_array(groups))
        return tarn_error_hint(refuse_token(call, tarn_text_format(call->arena, "lacks the claim \"%s\"", claim)),
                               "Have the issuer list the user's groups in every token, even if there are none.");
    size_t i;
    if (json_is_string(groups)) PUSH(call->arena, out, json_string_value(groups));
    json_array_foreach(groups, i, group)
        if (json_is_string(group)) PUSH(call->arena, out, json_string_value(group));
    return NULL;
}

static tarn_error *read_identity(tarn_call *call, const char *text, identity *out) {
    issuer *self = call->server->issuer;
    tarn_jwt token;
    if (!tarn_jwt_parse(call->arena, text, &token)) return refuse_token(call, "is malformed");
    const char *reason = objection(self, token.claims);
    if (reason) return refuse_token(call, reason);
    tarn_call_close_session(call);
    json_t *keys = current_keys(self, call->arena, false);
    if (!keys) return REFUSE_REQUEST(call, 503, "ServiceUnavailableException", "the issuer's keys cannot be fetched");
    if (!is_signed_by_any(&token, keys) && !is_signed_by_any(&token, current_keys(self, call->arena, true)))
        return refuse_token(call, "is not signed with a key of the issuer, by RS256 or ES256");
    *out = (identity){
        .name = member(token.claims, self->claim),
        .hash = tarn_token_hash(call->arena, tarn_str_copy(call->arena, token.signed_part).data),
        .issued_ms = time_claim_ms(token.claims, "iat"),
        .expires_ms = time_claim_ms(token.claims, "exp"),
    };
    if (self->groups_claim) TRY(read_groups(call, self->groups_claim, token.claims, &out->groups));
    return tarn_call_open_session(call, false);
}

/* A principal with a secret is the server's own, whatever the issuer calls its users. */
static tarn_error *find_principal(tarn_call *call, const identity *caller, tarn_grantee **out) {
    tarn_expiring_key *signed_out = NULL;
    TRY(tarn_grantee_find(call->session, TARN_PRINCIPAL, TARN_ROOT_ID, caller->name, out));
    if (!*out || (*out)->secret_hash)
        return tarn_error_hint(
            refuse_token(call, tarn_text_format(call->arena, "is of \"%s\", who has no access", caller->name)),
            "An administrator gives it with \"tarn principal create NAME --oidc\".");
    call->principal = (*out)->name;
    if ((*out)->is_disabled)
        return refuse_token(call, tarn_text_format(call->arena, "is of \"%s\", who is disabled", caller->name));
    TRY(tarn_expiring_key_get(call->session, TARN_KEY_SIGNED_OUT, caller->hash, &signed_out));
    return signed_out ? refuse_token(call, "was signed out") : NULL;
}

tarn_error *tarn_call_admit_jwt(tarn_call *call, const char *text) {
    identity *caller = call->identity ?: NEW(call->arena, identity);
    bool is_first = !call->identity;
    if (is_first) TRY(read_identity(call, text, caller));
    tarn_grantee *principal = NULL;
    TRY(find_principal(call, caller, &principal));
    if (is_first && call->server->issuer->groups_claim)
        TRY(tarn_call_take_groups(call, principal->id, caller->groups, caller->issued_ms));
    call->identity = caller;
    call->token = NEW(call->arena, tarn_token);
    *call->token = (tarn_token){.principal_id = principal->id, .principal_name = principal->name};
    return NULL;
}

tarn_error *tarn_call_revoke_jwt(tarn_call *call) {
    const identity *caller = call->identity;
    return tarn_expiring_key_put(call->session,
                                 &(tarn_expiring_key){TARN_KEY_SIGNED_OUT, caller->hash, "", caller->expires_ms + 1});
}
