#include "base/json.h"

tarn_error *tarn_json_parse(tarn_str text, json_t **out) {
    json_error_t problem;
    *out = json_loadb(text.size ? text.data : "", text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (*out) return NULL;
    return tarn_fail(TARN_DAMAGED, "malformed JSON at line %d, column %d: %s", problem.line, problem.column,
                     problem.text);
}

static int append(const char *bytes, size_t size, void *buf) {
    tarn_buf_add(buf, (tarn_str){bytes, size});
    return 0;
}

const char *tarn_json_dump(tarn_arena *arena, const json_t *json) {
    tarn_buf out = {.arena = arena};
    json_dump_callback(json, append, &out, JSON_COMPACT | JSON_ENCODE_ANY);
    return tarn_buf_finish(&out);
}

void tarn_json_quote(tarn_buf *out, tarn_str text) {
    tarn_buf_char(out, '"');
    size_t plain_from = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (c >= ' ' && c != '"' && c != '\\') continue;
        tarn_buf_add(out, (tarn_str){text.data + plain_from, i - plain_from});
        plain_from = i + (c < ' ');
        if (c < ' ')
            tarn_buf_format(out, "\\u%04x", c);
        else
            tarn_buf_char(out, '\\');
    }
    if (text.size) tarn_buf_add(out, (tarn_str){text.data + plain_from, text.size - plain_from});
    tarn_buf_char(out, '"');
}

static void release(void *json) {
    json_decref(json);
}

json_t *tarn_json_keep(tarn_arena *arena, json_t *json) {
    tarn_arena_defer(arena, release, json);
    return json;
}

json_t *tarn_json_from_properties(const tarn_properties *properties) {
    json_t *object = json_object();
    EACH(property, *properties) json_object_set_new(object, property->key, json_string(property->value));
    return object;
}

static tarn_error *misfit(const char *expected) {
    return tarn_fail(TARN_DAMAGED, "is not %s", expected);
}

tarn_error *tarn_json_bind_bool(tarn_arena *arena, json_t *value, void *member) {
    (void)arena;
    if (!json_is_boolean(value)) return misfit("true or false");
    *(bool *)member = json_is_true(value);
    return NULL;
}

tarn_error *tarn_json_bind_i32(tarn_arena *arena, json_t *value, void *member) {
    (void)arena;
    json_int_t number = json_integer_value(value);
    if (!json_is_integer(value) || number != (int32_t)number) return misfit("a 32-bit integer");
    *(int32_t *)member = (int32_t)number;
    return NULL;
}

tarn_error *tarn_json_bind_i64(tarn_arena *arena, json_t *value, void *member) {
    (void)arena;
    if (!json_is_integer(value)) return misfit("an integer");
    *(int64_t *)member = json_integer_value(value);
    return NULL;
}

tarn_error *tarn_json_bind_text(tarn_arena *arena, json_t *value, void *member) {
    if (!json_is_string(value)) return misfit("a string");
    // Cut at a NUL, a name or a path would stand for another.
    if (tarn_str_of(json_string_value(value)).size != json_string_length(value)) return misfit("free of NULs");
    *(const char **)member = tarn_text_copy(arena, json_string_value(value));
    return NULL;
}

tarn_error *tarn_json_bind_strings(tarn_arena *arena, json_t *value, void *member) {
    if (!json_is_array(value)) return misfit("a list of strings");
    tarn_strings strings = {0};
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = json_array_get(value, i);
        if (!json_is_string(item)) return misfit("a list of strings");
        TRY(tarn_json_bind_text(arena, item, (void *)PUSH(arena, &strings, NULL)));
    }
    *(tarn_strings *)member = strings;
    return NULL;
}

/* Writers also put numbers, booleans and nulls in maps that should hold strings. */
tarn_error *tarn_json_bind_properties(tarn_arena *arena, json_t *value, void *member) {
    if (!json_is_object(value)) return misfit("an object");
    tarn_properties properties = {0};
    const char *key;
    json_t *item;
    json_object_foreach(value, key, item) {
        if (json_is_null(item)) continue;
        const char *text =
            json_is_string(item) ? tarn_text_copy(arena, json_string_value(item)) : tarn_json_dump(arena, item);
        PUSH(arena, &properties, (tarn_property){tarn_text_copy(arena, key), text});
    }
    *(tarn_properties *)member = properties;
    return NULL;
}

tarn_error *tarn_json_bind_json(tarn_arena *arena, json_t *value, void *member) {
    *(json_t **)member = tarn_json_keep(arena, json_incref(value));
    return NULL;
}

tarn_error *tarn_json_bind(tarn_arena *arena, json_t *object, const tarn_json_field *fields, void *out) {
    if (!json_is_object(object)) return tarn_fail(TARN_DAMAGED, "expected a JSON object");
    for (const tarn_json_field *field = fields; field->key; field++) {
        json_t *value = json_object_get(object, field->key);
        if (!value || json_is_null(value)) {
            if (field->presence == REQUIRED) return tarn_fail(TARN_DAMAGED, "key \"%s\" is missing", field->key);
            continue;
        }
        tarn_error *reason = field->bind(arena, value, (char *)out + field->offset);
        if (!reason) continue;
        tarn_error *err = tarn_fail(reason->code, "key \"%s\" %s", field->key, reason->message);
        tarn_error_free(reason);
        return err;
    }
    return NULL;
}
