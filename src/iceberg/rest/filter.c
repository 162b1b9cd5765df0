#include "iceberg/rest/filter.h"

#include "iceberg/manifest/values.h"

#include <string.h>
#include <strings.h>

enum { MAX_VALUES_SENT = 1000 };

static const struct {
    const char *name, *opposite;
    tarn_operator op;
} operators[] = {
    {"and", "or", TARN_AND},
    {"or", "and", TARN_OR},
    {"in", "not-in", TARN_IN},
    {"eq", "not-eq", TARN_IN},
    {"not-eq", "eq", TARN_NOT_EQUAL},
    {"not-in", "in", TARN_NOT_EQUAL},
    {"lt", "gt-eq", TARN_LESS},
    {"lt-eq", "gt", TARN_LESS_EQUAL},
    {"gt", "lt-eq", TARN_GREATER},
    {"gt-eq", "lt", TARN_GREATER_EQUAL},
    {"is-null", "not-null", TARN_IS_NULL},
    {"not-null", "is-null", TARN_NOT_NULL},
};

static const char *name_of(tarn_operator op) {
    size_t i = 0;
    while (operators[i].op != op) i++;
    return operators[i].name;
}

/* Engines differ on where NaN and UUIDs sort, and on how binary and nanoseconds are written. */
static bool compares_alike(const tarn_type *type) {
    return (type->kind >= TARN_BOOLEAN && type->kind <= TARN_INT64) ||
           (type->kind >= TARN_DECIMAL && type->kind <= TARN_TIMESTAMPTZ) || type->kind == TARN_STRING;
}

static json_t *literal_json(tarn_arena *arena, const tarn_type *type, tarn_value value) {
    json_auto_t *json = compares_alike(type) ? tarn_iceberg_value_to_json(arena, type, value) : NULL;
    const char *text = json_string_value(json);
    if (text && type->kind == TARN_STRING && strlen(text) != json_string_length(json)) return NULL;
    // ISO 8601 has no plain spelling for other years, nor for 24:00.
    if (text && type->kind >= TARN_DATE && type->kind <= TARN_TIMESTAMPTZ &&
        (type->kind == TARN_TIME ? tarn_text_starts(text, "24") : strspn(text, "0123456789") != 4 || strchr(text, '(')))
        return NULL;
    return json_incref(json);
}

static json_t *comparison_json(tarn_arena *arena, const tarn_predicate *predicate) {
    if (predicate->values.count > MAX_VALUES_SENT) return NULL;
    json_auto_t *values = json_array();
    EACH(value, predicate->values)
        if (json_array_append_new(values, literal_json(arena, &predicate->field->type, *value))) return NULL;
    json_t *json =
        json_pack("{s:s, s:s}", "type", name_of(predicate->op), "term", tarn_field_path(arena, predicate->field));
    if (predicate->op == TARN_IN)
        json_object_set(json, "values", values);
    else if (predicate->values.count)
        json_object_set(json, "value", json_array_get(values, 0));
    return json;
}

/* Halving keeps a long list from nesting deeply. */
static json_t *junction_json(tarn_arena *arena, tarn_operator op, const tarn_predicate *const *children, size_t count) {
    if (count <= 1) return count ? tarn_iceberg_filter_json(arena, children[0]) : NULL;
    json_auto_t *left = junction_json(arena, op, children, count / 2);
    json_auto_t *right = junction_json(arena, op, children + count / 2, count - count / 2);
    if (left && right) return json_pack("{s:s, s:O, s:O}", "type", name_of(op), "left", left, "right", right);
    return op == TARN_AND ? json_incref(left ?: right) : NULL;
}

json_t *tarn_iceberg_filter_json(tarn_arena *arena, const tarn_predicate *predicate) {
    if (!predicate) return NULL;
    if (predicate->op != TARN_AND && predicate->op != TARN_OR) return comparison_json(arena, predicate);
    return junction_json(arena, predicate->op, predicate->children.items, predicate->children.count);
}

const tarn_field *tarn_iceberg_find_named(const tarn_fields *fields, const char *name, bool is_case_sensitive) {
    EACH(field, *fields) {
        size_t size = strlen(field->name);
        if ((is_case_sensitive ? strncmp : strncasecmp)(field->name, name, size) != 0) continue;
        if (!name[size]) return field;
        const tarn_field *inner =
            name[size] == '.' ? tarn_iceberg_find_named(&field->type.children, name + size + 1, is_case_sensitive)
                              : NULL;
        if (inner) return inner;
    }
    return NULL;
}

static const char *type_of(json_t *json) {
    if (json_is_boolean(json)) return json_is_true(json) ? "true" : "false";
    return json_string_value(json_is_string(json) ? json : json_object_get(json, "type")) ?: "";
}

/* NULL for a transform of a column. */
static const char *column_of(json_t *json) {
    json_t *term = json_object_get(json, "term");
    return json_string_value(
        tarn_text_equal(type_of(term), "reference") && json_is_object(term) ? json_object_get(term, "term") : term);
}

static const tarn_predicate *keep(tarn_arena *arena, tarn_predicate predicate) {
    return tarn_arena_copy(arena, &predicate, sizeof predicate);
}

static bool add_literal(tarn_arena *arena, json_t *json, tarn_predicate *predicate) {
    const tarn_type *type = &predicate->field->type;
    if (json_is_object(json)) json = json_object_get(json, "value");
    // A client may write a time as a count, or a decimal as a float.
    bool is_quoted = type->kind > TARN_INT64;
    if (!compares_alike(type) || (json_is_string(json) != is_quoted)) return false;
    tarn_value *value = PUSH(arena, &predicate->values, (tarn_value){0});
    tarn_error *err = tarn_iceberg_value_from_json(arena, type, json, value);
    tarn_error_free(err);
    return !err && value->form != TARN_NULL;
}

static const tarn_predicate *comparison(tarn_arena *arena, tarn_predicate predicate, json_t *json) {
    if (tarn_type_is_nested(&predicate.field->type) || tarn_field_repeats(predicate.field)) return NULL;
    if (predicate.op == TARN_IS_NULL || predicate.op == TARN_NOT_NULL) return keep(arena, predicate);
    json_t *values = json_object_get(json, "values");
    if (predicate.op == TARN_IN && json_is_array(values)) {
        for (size_t i = 0; i < json_array_size(values); i++)
            if (!add_literal(arena, json_array_get(values, i), &predicate)) return NULL;
    } else if (!add_literal(arena, json_object_get(json, "value"), &predicate)) {
        return NULL;
    }
    if (predicate.op != TARN_NOT_EQUAL) return keep(arena, predicate);
    // To Iceberg, NULL differs from every value.
    tarn_predicate either = {TARN_OR};
    PUSH(arena, &either.children, keep(arena, predicate));
    PUSH(arena, &either.children, keep(arena, (tarn_predicate){TARN_IS_NULL, .field = predicate.field}));
    return keep(arena, either);
}

typedef struct {
    tarn_arena *arena;
    const tarn_schema *schema;
    bool is_case_sensitive;
} parser;

static size_t index_of(const char *name) {
    size_t i = 0;
    while (i < COUNT(operators) && strcasecmp(operators[i].name, name) != 0) i++;
    return i;
}

static tarn_error *parse(const parser *self, json_t *json, bool is_negated, const tarn_predicate **out) {
    const char *type = type_of(json), *column = column_of(json);
    *out = NULL;
    if (!*type) return tarn_fail(TARN_INVALID, "a part of the filter has no \"type\"");
    if (!strcasecmp(type, "not")) return parse(self, json_object_get(json, "child"), !is_negated, out);
    if (!strcasecmp(type, is_negated ? "true" : "false")) *out = keep(self->arena, (tarn_predicate){TARN_OR});
    const tarn_field *field =
        column ? tarn_iceberg_find_named(&self->schema->fields, column, self->is_case_sensitive) : NULL;
    if (column && !field) return tarn_fail(TARN_INVALID, "the filter's column \"%s\" does not exist", column);
    size_t at = index_of(type);
    if (at == COUNT(operators)) return NULL;
    tarn_predicate predicate = {operators[is_negated ? index_of(operators[at].opposite) : at].op, .field = field};
    if (predicate.op != TARN_AND && predicate.op != TARN_OR) {
        *out = field ? comparison(self->arena, predicate, json) : NULL;
        return NULL;
    }
    TRY(parse(self, json_object_get(json, "left"), is_negated, PUSH(self->arena, &predicate.children, NULL)));
    TRY(parse(self, json_object_get(json, "right"), is_negated, PUSH(self->arena, &predicate.children, NULL)));
    *out = keep(self->arena, predicate);
    return NULL;
}

tarn_error *tarn_iceberg_filter_parse(tarn_arena *arena, const tarn_schema *schema, bool is_case_sensitive,
                                      json_t *json, const tarn_predicate **out) {
    *out = NULL;
    if (json) TRY(parse(&(parser){arena, schema, is_case_sensitive}, json, false, out));
    *out = tarn_predicate_copy(arena, *out);
    return NULL;
}

static bool compares(json_t *filter, const char *column) {
    return filter &&
           (!strcasecmp(column_of(filter) ?: "", column) || compares(json_object_get(filter, "left"), column) ||
            compares(json_object_get(filter, "right"), column));
}

bool tarn_iceberg_filter_covers(json_t *filter, json_t *residual) {
    if (!residual || json_is_null(residual) || !strcasecmp(type_of(residual), "true")) return true;
    if (!filter) return false;
    if (json_object_get(residual, "term")) return column_of(residual) && compares(filter, column_of(residual));
    return tarn_iceberg_filter_covers(filter, json_object_get(residual, "left")) &&
           tarn_iceberg_filter_covers(filter, json_object_get(residual, "right")) &&
           tarn_iceberg_filter_covers(filter, json_object_get(residual, "child"));
}
