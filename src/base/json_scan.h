/* JSON read in place, for what a log holds once for each file. A tree per file would cost more than the query that it
 * serves, and would round numbers to doubles. A "raw" value is its own text, with any quotes; `{0}` is an absent one.
 */
#pragma once

#include "base/json.h"

#include <string.h>

typedef struct {
    const char *at, *end;
    bool started, is_escaped; // the latter of the current key
    bool malformed;           // why the walk ended, if not at the object's end
    tarn_str key, raw;        // the current member; the key is raw too
} tarn_json_members;

tarn_json_members tarn_json_members_of(tarn_str object);
bool tarn_json_members_next(tarn_json_members *members);
bool tarn_json_members_at_escaped(const tarn_json_members *members, const char *key);

/* Whether the current member has this key. It is inline so that a literal costs a few instructions. */
static inline bool tarn_json_members_at(const tarn_json_members *members, const char *key) {
    if (members->is_escaped) return tarn_json_members_at_escaped(members, key);
    size_t length = strlen(key);
    return members->key.size == length + 2 && memcmp(members->key.data + 1, key, length) == 0;
}

/* Absent if `object` is no object, or if the member is missing or null. */
tarn_str tarn_json_raw_member(tarn_str object, const char *key);

bool tarn_json_raw_is_null(tarn_str raw); // or absent
/* A string's content, which may borrow from `raw`. Any other value, or a malformed string, gives `{0}`. */
tarn_str tarn_json_raw_string(tarn_arena *arena, tarn_str raw);
/* A string's content, and any other value as it is spelt. */
tarn_str tarn_json_raw_scalar(tarn_arena *arena, tarn_str raw);
/* A copy of that as a C string; NULL for null. */
const char *tarn_json_raw_text(tarn_arena *arena, tarn_str raw);
/* An integer, quoted or not; otherwise `fallback`. */
int64_t tarn_json_raw_i64(tarn_str raw, int64_t fallback);

/* Begins a member of the object that `out` has open, after a comma if it needs one. */
void tarn_json_raw_key(tarn_buf *out, const char *key);
/* Each adds a whole member, unless the value is NULL or absent. */
void tarn_json_raw_put(tarn_buf *out, const char *key, tarn_str raw);
void tarn_json_raw_put_text(tarn_buf *out, const char *key, const char *text);
void tarn_json_raw_put_i64(tarn_buf *out, const char *key, int64_t value);
/* Adds the current member as it is. */
void tarn_json_raw_put_member(tarn_buf *out, const tarn_json_members *members);

/* Opens a member whose value is an object, and returns the place to go back to if that stays empty. */
size_t tarn_json_raw_open(tarn_buf *out, const char *key);
/* Closes that object, or takes the member back if it is empty. */
void tarn_json_raw_close(tarn_buf *out, size_t opened_at);
