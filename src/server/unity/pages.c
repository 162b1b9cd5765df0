/* Lists. A page's token is its last name, so pages hold up while names come and go. */
#include "server/internal/unity.h"

#include <string.h>
#include <strings.h>

bool tarn_uc_flag(const tarn_call *call, const char *key) {
    return !strcasecmp(tarn_properties_get(&call->query, key) ?: "", "true");
}

tarn_error *tarn_uc_page_start(const tarn_call *call, int64_t most, tarn_uc_page *out) {
    *out = (tarn_uc_page){.after = tarn_properties_get(&call->query, "page_token") ?: ""};
    TRY(tarn_properties_i64(&call->query, "max_results", &out->room));
    if (out->room < 0) return tarn_fail(TARN_INVALID, "\"max_results\" must not be negative");
    if (!out->room || out->room > most) out->room = most;
    return NULL;
}

bool tarn_uc_page_takes(tarn_uc_page *page, const char *name) {
    if (strcasecmp(name, page->after) <= 0) return false;
    if (!page->room) {
        page->next = page->after;
        return false;
    }
    page->room--;
    page->after = name;
    return true;
}

tarn_error *tarn_uc_page_of(tarn_call *call, const char *parent_id, bool namespaces, tarn_uc_page *page,
                            tarn_records *out) {
    tarn_records children;
    TRY(tarn_record_list(call->session, parent_id, namespaces, &children));
    *out = (tarn_records){0};
    EACH(child, children) {
        // No request could name one that holds a dot.
        if (strchr(child->name, '.') || !(tarn_call_held(call, call->targets.items, child) & TARN_BROWSE)) continue;
        if (tarn_uc_page_takes(page, child->name)) PUSH(call->arena, out, *child);
    }
    return NULL;
}

tarn_error *tarn_uc_page_reply(tarn_call *call, const tarn_uc_page *page, const char *key, json_t *items) {
    return tarn_call_reply(call, json_pack("{s:O, s:s?}", key, items, "next_page_token", page->next));
}
