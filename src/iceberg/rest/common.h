/* What the server's side of tables and views have in common. */
#pragma once

#include "iceberg/rest.h"

enum { ICEBERG_LAST_ADDED = -1 };

static inline const char *text_at(json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static inline int64_t number_at(json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* Takes `argument`. If that is NULL, applying the update says what is missing. */
static inline void add_update(json_t *updates, const char *action, const char *key, json_t *argument) {
    json_array_append_new(updates, json_pack("{s:s, s:o?}", "action", action, key, argument));
}

/* The member of `list` that differs from `wanted` at most in these keys, or NULL. `ignored` ends in NULL. */
json_t *tarn_iceberg_find_alike(json_t *list, json_t *wanted, const char *const *ignored);
/* One more than the highest `key` in the list, and at least `first`. */
int64_t tarn_iceberg_next_id(json_t *list, const char *key, int64_t first);
tarn_error *tarn_iceberg_check_schema(json_t *schema, int format_version);
tarn_error *tarn_iceberg_check_strings(json_t *properties);

tarn_error *tarn_iceberg_rest_creation(tarn_arena *arena, json_t *request, json_t *updates);
