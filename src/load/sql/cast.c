/* Casts that fail rather than lose anything. DuckDB's own round 19.99 to 20, and cut a timestamp to its date. */
#include "engine/sql.h"
#include "load/internal/job.h"

#include <string.h>
#include <strings.h>

typedef struct {
    tarn_arena *arena;
    const char *place, *hint;
    const char *path; // to the value, for messages
    int depth;
    bool is_from_json_lines; // where a place with mixed values has the type JSON
} context;

#define SQL(...) ((const char *)tarn_text_format(in.arena, __VA_ARGS__))

#define ADD_FIELD "Add the field with ALTER TABLE … ADD COLUMN first."

static const char *literal(context in, const char *text) {
    return tarn_sql_literal(in.arena, text);
}

static bool is_json(context in, const load_type *type) {
    return in.is_from_json_lines && !strcmp(type->sql, "JSON");
}

/* DuckDB reads 24-01-02 as the year 24, and ignores a zone's name. */
#define SHORT_YEAR "^\\s*\\d\\d?[-/ \\\\]"
#define ZONE_NAME ":\\d\\d(\\.\\d+)? +(?i:[a-fh-tv-y]|g[^m]|u[^t])"

/* What in a text shows that the cast would drop or misread part of it, or NULL. */
static const char *lossy_pattern(context in, const load_type *to) {
    const char *extra_digits = SQL("\\.\\d{%d}\\d*[1-9]", to->scale);
    switch (to->family) {
    case LOAD_EXACT: return SQL("%s|[eE]", extra_digits);
    case LOAD_DATE: return SHORT_YEAR "|" ZONE_NAME "|[ T]\\d.*[1-9]|[ T][1-9]";
    case LOAD_TIMESTAMP:
        return SQL(SHORT_YEAR "|" ZONE_NAME "|%s|:\\d\\d(\\.\\d+)? ?([+-][0:]*[1-9]|[A-Za-z]+/)", extra_digits);
    case LOAD_TIMESTAMPTZ: return SQL(SHORT_YEAR "|%s", extra_digits);
    default:
        if (!strcmp(to->sql, "TIME"))
            return SQL("[+-][0:]*[1-9]|/|" ZONE_NAME "|%s", extra_digits); // a date, or a zone
        return to->scale ? extra_digits : NULL;
    }
}

static const char *significant_digits(context in, const char *value) {
    return SQL("trim(regexp_replace(%s::VARCHAR, '[eE].*|\\D', '', 'g'), '0')", value);
}

static const char *loses(context in, const char *value, const load_type *from, const load_type *to) {
    const char *cast = SQL("TRY_CAST(%s AS %s)", value, to->sql);
    if (from->family == LOAD_TEXT && to->family == LOAD_FLOAT)
        return SQL("%s IS DISTINCT FROM %s", significant_digits(in, cast), significant_digits(in, value));
    if (from->family == LOAD_TEXT) {
        const char *pattern = lossy_pattern(in, to);
        return SQL("%s IS NULL OR %s", cast,
                   pattern ? SQL("regexp_matches(%s::VARCHAR, %s)", value, literal(in, pattern)) : "false");
    }
    const char *differs = SQL("TRY_CAST(%s AS %s) IS DISTINCT FROM %s", cast, from->sql, value);
    if (to->id != DUCKDB_TYPE_FLOAT) return differs;
    // 0.1 is not the same number as a FLOAT, but it prints the same.
    return SQL("%s AND TRY_CAST(%s::VARCHAR AS %s) IS DISTINCT FROM %s", differs, cast, from->sql, value);
}

/* SQL that fails with the place, the start of `value`, and these words about it. */
static const char *fail_with(context in, const char *value, const char *words, const char *hint) {
    const char *rest = SQL("\" in column \"%s\" %s\nhint: %s", in.path, words, hint);
    return SQL("error(%s || '\"' || left(%s::VARCHAR, 60) || %s)", in.place, value, literal(in, rest));
}

static const char *checked(context in, const char *value, const load_type *from, const load_type *to) {
    const char *cast = SQL("CAST(%s AS %s)", value, to->sql);
    if (!strcmp(from->sql, to->sql)) return value;
    if (to->family == LOAD_TEXT && !strcmp(from->sql, "BLOB")) // a cast would spell bytes out, as in \xC3
        return SQL("CASE WHEN %1$s IS NOT NULL THEN coalesce(TRY(decode(%1$s)), %2$s) END", value,
                   fail_with(in, value, "is not UTF-8 text", in.hint));
    if (to->family == LOAD_TEXT || from->id == DUCKDB_TYPE_SQLNULL) return cast;
    return SQL("CASE WHEN %s IS NOT NULL AND (%s) THEN %s ELSE %s END", value, loses(in, value, from, to),
               fail_with(in, value, SQL("does not fit %s without loss", to->sql), in.hint), cast);
}

/* A time without a zone is taken as UTC, not in the session's zone, so that the result is the same everywhere. */
static const char *convert_leaf(context in, const char *value, const load_type *from, const load_type *to) {
    const load_type *naive = tarn_load_type(in.arena, "TIMESTAMP");
    const load_type *zoned = tarn_load_type(in.arena, "TIMESTAMP WITH TIME ZONE");
    bool from_naive = from->family == LOAD_DATE || from->family == LOAD_TIMESTAMP;
    bool to_naive = to->family == LOAD_DATE || to->family == LOAD_TIMESTAMP;
    if (is_json(in, from) && !load_is_variant(to)) // a string loses its quotes
        return convert_leaf(in, SQL("(%s ->> '$')", value), tarn_load_type(in.arena, "VARCHAR"), to);
    if (from_naive && to->family == LOAD_TIMESTAMPTZ)
        return checked(in, SQL("timezone('UTC', %s)", checked(in, value, from, naive)), zoned, to);
    if (to_naive && from->family == LOAD_TIMESTAMPTZ)
        return checked(in, SQL("timezone('UTC', %s)", checked(in, value, from, zoned)), naive, to);
    if (from->family == LOAD_TEXT && to->family == LOAD_TIMESTAMPTZ)
        value = SQL("regexp_replace(regexp_replace(%s::VARCHAR, '^\\s*([\\d-]+)\\s*$', '\\1 00:00:00'), "
                    "'^(\\s*[\\d-]+[ T][\\d:.]+)\\s*$', '\\1+00')",
                    value);
    return checked(in, value, from, to);
}

static tarn_error *convert(context in, const char *value, const load_type *from, const load_type *to, const char **out);

static const load_type *find_child(const load_type *parent, const char *name) {
    EACH(child, parent->children)
        if (!strcasecmp((*child)->name, name)) return *child;
    return NULL;
}

static tarn_error *convert_struct(context in, const char *value, const load_type *from, const load_type *to,
                                  const char **out) {
    EACH(child, from->children) {
        if (find_child(from, (*child)->name) != *child)
            return REFUSE("Rename one of them.", "cannot load column \"%s\": \"%s\" and \"%s\" name the same field",
                          in.path, find_child(from, (*child)->name)->name, (*child)->name);
        if (!find_child(to, (*child)->name))
            return REFUSE(ADD_FIELD, "cannot load field \"%s.%s\": the table's column lacks it", in.path,
                          (*child)->name);
    }
    tarn_strings fields = {0};
    EACH(child, to->children) {
        const load_type *source = find_child(from, (*child)->name);
        const char *field = SQL("NULL::%s", (*child)->sql);
        context inner = in;
        inner.path = SQL("%s.%s", in.path, (*child)->name);
        if (source) TRY(convert(inner, SQL("(%s)[%s]", value, literal(in, source->name)), source, *child, &field));
        PUSH(in.arena, &fields, SQL("%s: %s", literal(in, (*child)->name), field));
    }
    *out = SQL("CASE WHEN %s IS NOT NULL THEN {%s} END", value, tarn_text_join(in.arena, fields, ", "));
    return NULL;
}

static tarn_error *convert_items(context in, const char *value, const load_type *from, const load_type *to,
                                 const char **out) {
    const load_type **sources = from->children.items, **targets = to->children.items;
    const char *item = SQL("item%d", in.depth++), *first = NULL, *second = NULL;
    if (to->family == LOAD_LIST) {
        TRY(convert(in, item, sources[0], targets[0], &first));
        *out = SQL("list_transform(%s, lambda %s: %s)", value, item, first);
        return NULL;
    }
    TRY(convert(in, SQL("%s['key']", item), sources[0], targets[0], &first));
    TRY(convert(in, SQL("%s['value']", item), sources[1], targets[1], &second));
    *out = SQL("map_from_entries(list_transform(map_entries(%s), lambda %s: (%s, %s)))", value, item, first, second);
    return NULL;
}

/* A JSON object as a struct of JSON values with the fields of `to`, whatever the letter case of its names. */
static const char *json_as_struct(context in, const char *json, const load_type *to, const char **type) {
    const char *names = SQL("list_transform(json_keys(%s), lambda name: lower(name))", json);
    tarn_strings known = {0}, fields = {0}, types = {0};
    EACH(child, to->children) {
        const char *name = literal(in, (*child)->name);
        PUSH(in.arena, &known, SQL("lower(%s)", name));
        PUSH(in.arena, &fields,
             SQL("%1$s: map_values(%2$s::MAP(VARCHAR, JSON))[list_position(%3$s, lower(%1$s))]", name, json, names));
        PUSH(in.arena, &types, SQL("%s JSON", tarn_sql_identifier(in.arena, (*child)->name)));
    }
    *type = SQL("STRUCT(%s)", tarn_text_join(in.arena, types, ", "));
    return SQL("CASE WHEN NOT list_has_all([%2$s], %1$s) THEN %3$s WHEN list_unique(%1$s) < len(%1$s) THEN %4$s ELSE "
               "{%5$s} END",
               names, tarn_text_join(in.arena, known, ", "),
               fail_with(in, json, "has a field that the table's column lacks", ADD_FIELD),
               fail_with(in, json, "has two names for one field", "Rename one of them."),
               tarn_text_join(in.arena, fields, ", "));
}

/* Takes one level apart. The lambdas name each value, so that the SQL doesn't double with every level. */
static tarn_error *convert_json(context in, const char *value, const load_type *to, const char **out) {
    const char *json = SQL("json%d", in.depth), *parts = SQL("parts%d", in.depth++), *converted = NULL;
    const char *type = to->family == LOAD_LIST ? "JSON[]" : "MAP(VARCHAR, JSON)";
    const char *split = to->family == LOAD_STRUCT ? json_as_struct(in, json, to, &type) : SQL("%s::%s", json, type);
    TRY(convert(in, parts, tarn_load_type(in.arena, type), to, &converted));
    *out = SQL("list_transform([%1$s], lambda %2$s: CASE WHEN json_type(%2$s) = '%3$s' "
               "THEN list_transform([%4$s], lambda %5$s: %6$s)[1] WHEN json_type(%2$s) <> 'NULL' THEN %7$s END)[1]",
               value, json, to->family == LOAD_LIST ? "ARRAY" : "OBJECT", split, parts, converted,
               fail_with(in, json, SQL("does not fit %s", to->sql), "Correct the value."));
    return NULL;
}

static tarn_error *convert(context in, const char *value, const load_type *from, const load_type *to,
                           const char **out) {
    bool to_nested = to->family >= LOAD_STRUCT, from_nested = from->family >= LOAD_STRUCT;
    if (!strcmp(from->sql, to->sql) || from->id == DUCKDB_TYPE_SQLNULL || (!to_nested && !from_nested)) {
        *out = convert_leaf(in, value, from, to);
    } else if (to->family == LOAD_TEXT) {
        *out = SQL("to_json(%s)::VARCHAR", value);
    } else if (load_is_variant(to)) {
        *out = SQL("%s::VARIANT", value);
    } else if (is_json(in, from)) {
        return convert_json(in, value, to, out);
    } else if (from->family == LOAD_TEXT) {
        const load_type *texts = tarn_load_text_type(in.arena, to);
        return convert(in, checked(in, value, from, texts), texts, to, out);
    } else if (from->family != to->family) {
        return REFUSE(in.hint, "cannot load %s into column \"%s\", which is %s", from->sql, in.path, to->sql);
    } else {
        return (to->family == LOAD_STRUCT ? convert_struct : convert_items)(in, value, from, to, out);
    }
    return NULL;
}

tarn_error *tarn_load_cast(tarn_arena *arena, const char *value, const load_type *from, const load_column *to,
                           const char *place, const char **out) {
    if (to->is_key && from->family == LOAD_FLOAT && to->type->family == LOAD_TEXT)
        return REFUSE("Convert it to text or to integers first: 42.0 would not match the stored key 42.",
                      "cannot load %s into key column \"%s\", which is text", from->sql, to->name);
    const char *hint = to->is_stored ? "Round or convert the value first, or widen the column with ALTER TABLE."
                                     : "Round or convert the value first, or choose the column's type with --type.";
    return convert((context){arena, place, hint, to->name, 0, from == to->json_type}, value, from, to->type, out);
}
