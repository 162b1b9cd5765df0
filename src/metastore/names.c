/* Names, as they are checked and as they are stored. */
#include "base/json.h"
#include "engine/sql.h"
#include "metastore/internal/database.h"

#include <string.h>

tarn_error *tarn_check_name(const char *kind, const char *name) {
    if (!*name || strlen(name) > TARN_MAX_NAME_BYTES)
        return tarn_fail(TARN_INVALID, "a %s's name must have 1 to %d bytes", kind, TARN_MAX_NAME_BYTES);
    json_auto_t *as_json = json_string(name);
    bool is_text = as_json;
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) is_text &= *c >= ' ' && *c != 0x7f;
    return is_text ? NULL : tarn_fail(TARN_INVALID, "a %s's name must be UTF-8, without control characters", kind);
}

static char folded(char c) {
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

const char *tarn_folded_name(tarn_session *session, const char *name) {
    char *copy = tarn_text_copy(tarn_session_arena(session), name);
    for (char *c = copy; *c; c++) *c = folded(*c);
    return copy;
}

const char *tarn_full_name_text(tarn_session *session, tarn_strings name) {
    return tarn_sql_name(tarn_session_arena(session), name);
}

tarn_strings tarn_full_name_parse(tarn_session *session, const char *text) {
    tarn_arena *arena = tarn_session_arena(session);
    tarn_strings name = {0};
    tarn_error *err = tarn_sql_parse_name(arena, text, &name);
    // The name is only shown, so one that was damaged is shown as it is.
    if (err) PUSH(arena, &name, text);
    tarn_error_free(err);
    return name;
}

bool tarn_full_names_equal(tarn_strings a, tarn_strings b) {
    if (a.count != b.count) return false;
    for (size_t i = 0; i < a.count; i++) {
        const char *left = a.items[i], *right = b.items[i];
        while (*left && folded(*left) == folded(*right)) left++, right++;
        if (*left || *right) return false;
    }
    return true;
}
