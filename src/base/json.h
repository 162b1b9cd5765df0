/* JSON through jansson, and binding its objects to structs by a table of fields. */
#pragma once

#include "base/properties.h"

#include <jansson.h>

#ifndef JANSSON_THREAD_SAFE_REFCOUNT
#error "Threads share JSON values, so Tarn needs a jansson that was built with atomic reference counts."
#endif

tarn_error *tarn_json_parse(tarn_str text, json_t **out);
/* Compact, with keys in insertion order. */
const char *tarn_json_dump(tarn_arena *arena, const json_t *json);
/* Adds a string, for JSON that is written too often to be built as a tree first. */
void tarn_json_quote(tarn_buf *out, tarn_str text);
/* Hands a reference to the arena, and returns it. */
json_t *tarn_json_keep(tarn_arena *arena, json_t *json);
json_t *tarn_json_from_properties(const tarn_properties *properties);

typedef tarn_error *tarn_json_binder(tarn_arena *arena, json_t *value, void *member);
tarn_json_binder tarn_json_bind_bool, tarn_json_bind_i32, tarn_json_bind_i64, tarn_json_bind_text,
    tarn_json_bind_strings, tarn_json_bind_properties, tarn_json_bind_json;

typedef enum { OPTIONAL, REQUIRED } tarn_json_presence; // an optional key that is absent or null keeps the default

typedef struct {
    const char *key;
    size_t offset;
    tarn_json_presence presence;
    tarn_json_binder *bind;
} tarn_json_field;

/* The member's C type picks the binder. */
#define FIELD(type, member, key, presence) \
    { \
        key, offsetof(type, member), presence,                                                                            \
     _Generic(((type *)0)->member, bool: tarn_json_bind_bool, int32_t: tarn_json_bind_i32,                             \
              int64_t: tarn_json_bind_i64, const char *: tarn_json_bind_text, tarn_strings: tarn_json_bind_strings,    \
              tarn_properties: tarn_json_bind_properties, json_t *: tarn_json_bind_json) \
    }

/* `fields` ends in `{0}`. What is bound lives as long as `arena`. A misfit is TARN_DAMAGED, and names its key. */
tarn_error *tarn_json_bind(tarn_arena *arena, json_t *object, const tarn_json_field *fields, void *out);
