/* Values as text: the defaults of columns. Iceberg stores a value, where SQL has an expression. */
#include "iceberg/manifest/values.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_binary(const tarn_type *type) {
    return type->kind == TARN_BINARY || type->kind == TARN_FIXED;
}

static bool take_hex_byte(const char *digits, tarn_buf *out) {
    if (!isxdigit((unsigned char)digits[0]) || !isxdigit((unsigned char)digits[1])) return false;
    tarn_buf_char(out, (char)strtol((char[]){digits[0], digits[1], '\0'}, NULL, 16));
    return true;
}

tarn_error *tarn_iceberg_value_from_json(tarn_arena *arena, const tarn_type *type, json_t *json, tarn_value *out) {
    *out = (tarn_value){0};
    if (!json || json_is_null(json)) return NULL;
    if (type->kind == TARN_STRUCT && json_is_object(json) && !json_object_size(json)) {
        *out = tarn_value_integer(1);
        return NULL;
    }
    if (tarn_type_is_nested(type) || type->kind == TARN_VARIANT)
        return tarn_fail(TARN_UNSUPPORTED, "a default of type %s is not supported", tarn_type_sql(arena, type));
    tarn_str text = json_is_string(json)
                        ? tarn_str_copy(arena, (tarn_str){json_string_value(json), json_string_length(json)})
                        : tarn_str_of(tarn_json_dump(arena, json));
    if (!is_binary(type)) return tarn_value_parse(arena, type, text, out);
    tarn_buf bytes = {.arena = arena};
    for (size_t i = 0; i < text.size; i += 2)
        if (!take_hex_byte(text.data + i, &bytes)) return tarn_fail(TARN_DAMAGED, "its default is not hexadecimal");
    *out = tarn_value_bytes(tarn_buf_bytes(&bytes));
    return NULL;
}

static json_t *timestamp_json(tarn_arena *arena, const tarn_type *type, tarn_str text) {
    char *iso = tarn_text_format(arena, "%.*s%s", STR_ARG(text),
                                 type->kind == TARN_TIMESTAMPTZ || type->kind == TARN_TIMESTAMPTZ_NS ? "+00:00" : "");
    char *space = strchr(iso, ' ');
    if (space) *space = 'T';
    return json_string(iso);
}

json_t *tarn_iceberg_value_to_json(tarn_arena *arena, const tarn_type *type, tarn_value value) {
    if (type->kind == TARN_STRUCT) return json_object();
    if (type->kind == TARN_BOOLEAN) return json_boolean(value.integer);
    if (type->kind >= TARN_INT8 && type->kind <= TARN_INT64) return json_integer((json_int_t)value.integer);
    if (value.form == TARN_REAL) return json_real(value.real);
    if (is_binary(type)) {
        tarn_buf hex = {.arena = arena};
        for (size_t i = 0; i < value.bytes.size; i++) tarn_buf_format(&hex, "%02x", (uint8_t)value.bytes.data[i]);
        return json_string(tarn_buf_finish(&hex));
    }
    tarn_str text = tarn_value_format(arena, type, value);
    if (value.form == TARN_INTEGER && memchr(text.data, 'y', text.size)) return NULL; // "infinity"
    if (type->kind >= TARN_TIMESTAMP && type->kind <= TARN_TIMESTAMPTZ_NS) return timestamp_json(arena, type, text);
    return json_stringn(text.data, text.size);
}

/* Reads the literal at `*at`. */
static bool take_literal(const char **at, const tarn_type *type, tarn_buf *out, bool *is_null) {
    const char *sql = *at;
    if (*sql != '\'') {
        size_t size = strcspn(sql, " :)");
        tarn_buf_add(out, (tarn_str){sql, size});
        const char *word = tarn_buf_finish(out);
        *at += size;
        *is_null = !strcasecmp(word, "null");
        return *is_null || !strcasecmp(word, "true") || !strcasecmp(word, "false") ||
               (size && strspn(word, "0123456789.eE+-") == size);
    }
    for (sql++; *sql && (*sql != '\'' || *++sql == '\''); sql++) {
        if (is_binary(type) && tarn_text_starts(sql, "\\x") && take_hex_byte(sql + 2, out))
            sql += 3;
        else
            tarn_buf_char(out, *sql);
    }
    *at = sql;
    return true;
}

/* Whether all that follows a literal only closes parentheses and names types. */
static bool only_casts(const char *sql) {
    while (*(sql += strspn(sql, " )"))) {
        if (!tarn_text_starts(sql, "::") && strncasecmp(sql, "AS ", 3) != 0) return false;
        for (sql += 2; isalnum((unsigned char)*sql) || (*sql && strchr(" _\"", *sql));) sql++;
        if (*sql == '(') sql += strspn(sql, "(0123456789, ");
    }
    return true;
}

tarn_error *tarn_iceberg_value_from_sql(tarn_arena *arena, const tarn_type *type, const char *sql, tarn_value *out) {
    const char *at = sql;
    while (*at == '(' || *at == ' ' || !strncasecmp(at, "CAST(", 5)) at += isalpha((unsigned char)*at) ? 4 : 1;
    tarn_buf literal = {.arena = arena};
    bool is_null = false;
    *out = (tarn_value){0};
    if (!take_literal(&at, type, &literal, &is_null) || !only_casts(at) ||
        (!is_null && (tarn_type_is_nested(type) || type->kind == TARN_VARIANT))) {
        tarn_error *err = tarn_fail(TARN_UNSUPPORTED, "cannot use %s as a default in an Iceberg table", sql);
        return tarn_error_hint(err, "Iceberg stores a default as a value: write a constant, such as 0 or 'none'.");
    }
    tarn_str text = tarn_buf_bytes(&literal);
    if (type->kind == TARN_BOOLEAN && text.size == 1 && strchr("tf", *text.data)) // as DuckDB prints TRUE and FALSE
        text = *text.data == 't' ? STR("true") : STR("false");
    return is_null ? NULL : tarn_value_parse(arena, type, text, out);
}
