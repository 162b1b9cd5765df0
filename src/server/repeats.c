#include "server/internal/repeats.h"

#include "auth/digest.h"
#include "base/time.h"

#include <string.h>

typedef struct {
    int64_t database_state, expires_ms;
    tarn_witness file;
    tarn_str reply;

    tarn_endpoint *endpoint;
    const char *principal, *catalog;
    tarn_strings name;
} answer;

/* All that a handler sees of the request; hashed, since it holds the token. */
static tarn_str key_of(const tarn_call *call) {
    const char *parts[] = {call->uri, call->authorization, call->delegation};
    tarn_buf request = {.arena = call->arena};
    for (size_t i = 0; i < COUNT(parts); i++) {
        tarn_buf_text(&request, parts[i]);
        tarn_buf_char(&request, '\0');
    }
    return tarn_digest_sha256(call->arena, tarn_buf_bytes(&request));
}

bool tarn_call_repeat(tarn_call *call) {
    if (strcmp(call->method, "GET") != 0 || !call->authorization || call->content.size) return false;
    call->database_state = tarn_metastore_state(call->server->metastore);
    if (!call->database_state) return false;
    const answer *known = tarn_cache_get(call->server->answers, call->arena, key_of(call));
    if (!known || known->database_state != call->database_state || known->expires_ms <= tarn_time_now_ms() ||
        !tarn_witness_stands(&known->file))
        return false;
    call->reply = known->reply;
    call->endpoint = known->endpoint;
    call->principal = known->principal;
    call->catalog = NEW(call->arena, tarn_record);
    call->catalog->name = known->catalog;
    PUSH(call->arena, &call->targets, (tarn_target){.name = known->name});
    return true;
}

/* The state was read before the reply was made, so one that was made from a later state is never repeated. An identity
 * provider's token has no expiry here: it is checked against the provider's keys each time. */
void tarn_call_offer_repeats(tarn_call *call, const tarn_witness *file) {
    if (!call->database_state || !call->token->expires_ms || call->vended) return;
    tarn_arena *shared = tarn_shared_new(call->arena);
    answer *kept = NEW(shared, answer);
    *kept = (answer){call->database_state,
                     call->token->expires_ms,
                     tarn_witness_copy(shared, file),
                     tarn_str_copy(shared, call->reply),
                     call->endpoint,
                     tarn_text_copy(shared, call->principal),
                     tarn_text_copy(shared, call->catalog->name)};
    EACH(part, call->targets.items->name) PUSH(shared, &kept->name, tarn_text_copy(shared, *part));
    tarn_cache_put(call->server->answers, key_of(call), kept, shared, call->reply.size);
}
