/* The grammar of expressions, which the two dialects share. */
#include "delta/spark_sql/operators.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_SQL_BYTES = 16 << 10 };

typedef struct {
    tarn_delta_translator out;
    tarn_delta_translation *translation;
    const tarn_delta_token *next;
    int depth;
} parser;

static bool is_at(const tarn_delta_token *token, const char *text) {
    return (token->kind == DELTA_WORD || token->kind == DELTA_SYMBOL) && strcasecmp(token->text, text) == 0;
}

// After a problem nothing is taken, so every loop ends.
static bool take(parser *p, const char *text) {
    if (p->out.problem || !is_at(p->next, text)) return false;
    p->next++;
    return true;
}

static const char *take_one_of(parser *p, const char *const *texts) {
    while (*texts && !take(p, *texts)) texts++;
    return *texts;
}
#define TAKE_ONE_OF(p, ...) take_one_of(p, (const char *const[]){__VA_ARGS__, NULL})

static tarn_delta_term unexpected(parser *p) {
    return tarn_delta_term_refuse(&p->out, tarn_text_format(p->out.arena, "the syntax at %s", p->next->text));
}

static void expect(parser *p, const char *text) {
    if (!take(p, text)) unexpected(p);
}

static const char *take_name(parser *p) {
    if (p->next->kind == DELTA_WORD || p->next->kind == DELTA_QUOTED_NAME) return p->next++->text;
    unexpected(p);
    return "";
}

static int32_t take_small_number(parser *p) {
    if (p->next->kind == DELTA_NUMBER && strlen(p->next->text) <= 2) return (int32_t)strtol(p->next++->text, NULL, 10);
    unexpected(p);
    return 0;
}

static const struct {
    const char *name;
    tarn_kind kinds[2]; // by dialect
} type_names[] = {
    {"boolean", {TARN_BOOLEAN, TARN_BOOLEAN}},
    {"tinyint", {TARN_INT8, TARN_INT8}},
    {"byte", {TARN_INT8, TARN_VOID}},
    {"smallint", {TARN_INT16, TARN_INT16}},
    {"short", {TARN_INT16, TARN_INT16}},
    {"int", {TARN_INT32, TARN_INT32}},
    {"integer", {TARN_INT32, TARN_INT32}},
    {"bigint", {TARN_INT64, TARN_INT64}},
    {"long", {TARN_INT64, TARN_INT64}},
    {"float", {TARN_FLOAT, TARN_FLOAT}},
    {"real", {TARN_FLOAT, TARN_FLOAT}},
    {"double", {TARN_DOUBLE, TARN_DOUBLE}},
    {"decimal", {TARN_DECIMAL, TARN_DECIMAL}},
    {"numeric", {TARN_DECIMAL, TARN_DECIMAL}},
    {"string", {TARN_STRING, TARN_STRING}},
    {"varchar", {TARN_STRING, TARN_STRING}},
    {"text", {TARN_VOID, TARN_STRING}},
    {"date", {TARN_DATE, TARN_DATE}},
    {"timestamp", {TARN_TIMESTAMPTZ, TARN_TIMESTAMP}},
    {"timestamptz", {TARN_VOID, TARN_TIMESTAMPTZ}},
    {"timestamp_ntz", {TARN_TIMESTAMP, TARN_VOID}},
    {"timestamp_ltz", {TARN_TIMESTAMPTZ, TARN_VOID}},
};

static tarn_type parse_type(parser *p) {
    const char *name = take_name(p);
    tarn_type type = {0};
    for (size_t i = 0; i < COUNT(type_names); i++)
        if (strcasecmp(name, type_names[i].name) == 0) type.kind = type_names[i].kinds[p->out.from];
    if (type.kind == TARN_VOID) tarn_delta_term_refuse(&p->out, tarn_text_format(p->out.arena, "the type %s", name));
    if (type.kind == TARN_TIMESTAMP && take(p, "WITH")) {
        expect(p, "TIME");
        expect(p, "ZONE");
        type.kind = TARN_TIMESTAMPTZ;
    }
    if (type.kind != TARN_DECIMAL) return type;
    if (!take(p, "("))
        return p->out.from == DELTA_SPARK ? (tarn_type){TARN_DECIMAL, .precision = 10}
                                          : (tarn_type){TARN_DECIMAL, .precision = 18, .scale = 3};
    type.precision = take_small_number(p);
    if (take(p, ",")) type.scale = take_small_number(p);
    if (type.precision < 1 || type.precision > 38 || type.scale > type.precision) unexpected(p);
    expect(p, ")");
    return p->out.problem ? (tarn_type){0} : type;
}

static tarn_delta_term parse_or(parser *p);

static tarn_delta_term boolean(parser *p, tarn_delta_term term) {
    if (term.kind == TARN_BOOLEAN || term.kind == TARN_VOID) return term;
    return tarn_delta_term_refuse(&p->out, tarn_text_format(p->out.arena, "%s as a condition", term.sql));
}

// Appends the items of a list whose opening parenthesis is taken.
static void parse_list(parser *p, tarn_delta_terms *out) {
    if (take(p, ")")) return;
    do {
        tarn_delta_term item = parse_or(p);
        PUSH(p->out.arena, out, item);
    } while (take(p, ","));
    expect(p, ")");
}

static tarn_delta_term parse_cast(parser *p) {
    expect(p, "(");
    tarn_delta_term value = parse_or(p);
    expect(p, "AS");
    tarn_type type = parse_type(p);
    expect(p, ")");
    return tarn_delta_term_cast(&p->out, value, &type);
}

static tarn_delta_term compare(parser *p, tarn_delta_term left, const char *symbol, tarn_delta_term right) {
    tarn_delta_term pair[] = {left, right};
    tarn_delta_terms_unify(&p->out, pair, COUNT(pair));
    return tarn_delta_term_of(&p->out, TARN_BOOLEAN, "(%s %s %s)", pair[0].sql, symbol, pair[1].sql);
}

static tarn_delta_term parse_case(parser *p) {
    tarn_arena *arena = p->out.arena;
    tarn_delta_term subject = is_at(p->next, "WHEN") ? (tarn_delta_term){0} : parse_or(p);
    tarn_strings conditions = {0};
    tarn_delta_terms results = {0};
    expect(p, "WHEN");
    do {
        tarn_delta_term condition = parse_or(p);
        PUSH(arena, &conditions, boolean(p, subject.sql ? compare(p, subject, "=", condition) : condition).sql);
        expect(p, "THEN");
        tarn_delta_term result = parse_or(p);
        PUSH(arena, &results, result);
    } while (take(p, "WHEN"));
    tarn_delta_term otherwise = take(p, "ELSE") ? parse_or(p) : (tarn_delta_term){.sql = "NULL"};
    PUSH(arena, &results, otherwise);
    expect(p, "END");

    tarn_kind kind = tarn_delta_terms_unify(&p->out, results.items, results.count);
    tarn_buf arms = {.arena = arena};
    for (size_t i = 0; i < conditions.count; i++)
        tarn_buf_format(&arms, "WHEN %s THEN %s ", conditions.items[i], results.items[i].sql);
    return tarn_delta_term_of(&p->out, kind, "(CASE %sELSE %s END)", tarn_buf_finish(&arms),
                              results.items[conditions.count].sql);
}

static tarn_delta_term column(parser *p, tarn_field *field) {
    PUSH(p->out.arena, &p->translation->columns, field);
    const char *sql = tarn_delta_quote_name(p->out.arena, p->out.to, field->name);
    for (const tarn_field *parent = field->parent; parent; parent = parent->parent)
        sql =
            tarn_text_format(p->out.arena, "%s.%s", tarn_delta_quote_name(p->out.arena, p->out.to, parent->name), sql);
    return (tarn_delta_term){sql, field->type.kind, NULL};
}

static tarn_delta_term parse_column_or_call(parser *p) {
    tarn_arena *arena = p->out.arena;
    tarn_strings path = {0};
    do PUSH(arena, &path, take_name(p));
    while (take(p, "."));
    const char *last = path.items[path.count - 1];
    tarn_delta_terms arguments = {0};
    if (take(p, "(")) { // DuckDB prints some functions with their schema
        if (path.count > 1 && strcmp(path.items[path.count - 2], "main") != 0) return unexpected(p);
        parse_list(p, &arguments);
        return tarn_delta_term_call(&p->out, last, arguments);
    }
    tarn_field *field = tarn_schema_find(p->translation->schema, path);
    if (field && !tarn_field_repeats(field)) return column(p, field);
    if (path.count == 1 && strncasecmp(last, "current_", strlen("current_")) == 0)
        return tarn_delta_term_call(&p->out, last, arguments);
    return tarn_delta_term_refuse(&p->out,
                                  tarn_text_format(arena, "the unknown column %s", tarn_text_join(arena, path, ".")));
}

static tarn_delta_term parse_primary(parser *p) {
    const tarn_delta_token *token = p->next;
    if (p->out.problem) return unexpected(p);
    if (token->kind == DELTA_NUMBER) return tarn_delta_term_number(&p->out, p->next++->text);
    if (token->kind == DELTA_STRING)
        return (tarn_delta_term){tarn_delta_quote_string(p->out.arena, p->out.to, p->next++->text), TARN_STRING,
                                 token->text};
    if (take(p, "NULL")) return (tarn_delta_term){"NULL", TARN_VOID, NULL};
    const char *truth = TAKE_ONE_OF(p, "true", "false");
    if (truth) return (tarn_delta_term){truth, TARN_BOOLEAN, NULL};
    if (take(p, "CAST")) return parse_cast(p);
    if (take(p, "CASE")) return parse_case(p);
    if (take(p, "(")) {
        tarn_delta_term inner = parse_or(p);
        expect(p, ")");
        return inner;
    }
    if (token->kind == DELTA_WORD && token[1].kind == DELTA_STRING) { // DATE '2024-01-31'
        tarn_type type = parse_type(p);
        return tarn_delta_term_cast(&p->out, parse_primary(p), &type);
    }
    return parse_column_or_call(p);
}

static tarn_delta_term parse_signed(parser *p) {
    bool negative = false;
    for (const char *sign; (sign = TAKE_ONE_OF(p, "-", "+"));) negative ^= *sign == '-';
    tarn_delta_term value = parse_primary(p);
    while (take(p, "::")) {
        tarn_type type = parse_type(p);
        value = tarn_delta_term_cast(&p->out, value, &type);
    }
    if (!negative) return value;
    if (!tarn_delta_kind_is_number(value.kind))
        return tarn_delta_term_refuse(&p->out, "a minus sign before what is not a number");
    return tarn_delta_term_of(&p->out, value.kind, "(-%s)", value.sql);
}

static tarn_delta_term parse_product(parser *p) {
    tarn_delta_term left = parse_signed(p);
    for (const char *symbol; (symbol = TAKE_ONE_OF(p, "*", "/", "%"));)
        left = tarn_delta_term_operate(&p->out, left, symbol, parse_signed(p));
    return left;
}

// DuckDB binds || less tightly than Spark does, but prints every operation in parentheses.
static tarn_delta_term parse_sum(parser *p) {
    tarn_delta_term left = parse_product(p);
    for (const char *symbol; (symbol = TAKE_ONE_OF(p, "+", "-", "||"));)
        left = tarn_delta_term_operate(&p->out, left, symbol, parse_product(p));
    return left;
}

static tarn_delta_term parse_is(parser *p, tarn_delta_term left) {
    bool negated = take(p, "NOT");
    const char *word = TAKE_ONE_OF(p, "NULL", "TRUE", "FALSE");
    if (word)
        return tarn_delta_term_of(&p->out, TARN_BOOLEAN, "(%s IS %s%s)", (*word == 'N' ? left : boolean(p, left)).sql,
                                  negated ? "NOT " : "", word);
    expect(p, "DISTINCT");
    expect(p, "FROM");
    return compare(p, left, negated ? "IS NOT DISTINCT FROM" : "IS DISTINCT FROM", parse_sum(p));
}

static tarn_delta_term parse_in(parser *p, tarn_delta_term left) {
    tarn_delta_terms terms = {0};
    PUSH(p->out.arena, &terms, left);
    expect(p, "(");
    parse_list(p, &terms);
    if (terms.count == 1) return unexpected(p);
    tarn_delta_terms_unify(&p->out, terms.items, terms.count);
    tarn_strings items = {0};
    for (size_t i = 1; i < terms.count; i++) PUSH(p->out.arena, &items, terms.items[i].sql);
    return tarn_delta_term_of(&p->out, TARN_BOOLEAN, "(%s IN (%s))", terms.items[0].sql,
                              tarn_text_join(p->out.arena, items, ", "));
}

static tarn_delta_term parse_between(parser *p, tarn_delta_term value) {
    tarn_delta_term terms[3] = {value, parse_sum(p)};
    expect(p, "AND");
    terms[2] = parse_sum(p);
    tarn_delta_terms_unify(&p->out, terms, COUNT(terms));
    return tarn_delta_term_of(&p->out, TARN_BOOLEAN, "(%s BETWEEN %s AND %s)", terms[0].sql, terms[1].sql,
                              terms[2].sql);
}

static tarn_delta_term negate(parser *p, tarn_delta_term condition) {
    return tarn_delta_term_of(&p->out, TARN_BOOLEAN, "(NOT %s)", boolean(p, condition).sql);
}

// What may follow a value and NOT.
static tarn_delta_term parse_negatable(parser *p, tarn_delta_term left) {
    if (take(p, "IN")) return parse_in(p, left);
    if (take(p, "BETWEEN")) return parse_between(p, left);
    if (TAKE_ONE_OF(p, "LIKE", "~~")) return tarn_delta_term_like(&p->out, left, parse_sum(p));
    if (!TAKE_ONE_OF(p, "RLIKE", "REGEXP")) return left;
    tarn_delta_term arguments[] = {left, parse_sum(p)};
    return tarn_delta_term_call(&p->out, "rlike", (tarn_delta_terms){.items = arguments, .count = COUNT(arguments)});
}

static tarn_delta_term parse_comparison(parser *p) {
    tarn_delta_term left = parse_sum(p);
    if (take(p, "IS")) return parse_is(p, left);
    if (take(p, "==")) return compare(p, left, "=", parse_sum(p));
    if (take(p, "<=>")) return compare(p, left, "IS NOT DISTINCT FROM", parse_sum(p));
    if (take(p, "!~~")) return negate(p, tarn_delta_term_like(&p->out, left, parse_sum(p)));
    const char *symbol = TAKE_ONE_OF(p, "=", "<>", "!=", "<", "<=", ">", ">=");
    if (symbol) return compare(p, left, symbol, parse_sum(p));
    if (!take(p, "NOT")) return parse_negatable(p, left);
    const tarn_delta_token *before = p->next;
    tarn_delta_term test = parse_negatable(p, left);
    return p->next == before ? unexpected(p) : negate(p, test);
}

static tarn_delta_term parse_not(parser *p) {
    bool negated = false;
    while (TAKE_ONE_OF(p, "NOT", "!")) negated = !negated;
    tarn_delta_term condition = parse_comparison(p);
    return negated ? negate(p, condition) : condition;
}

static tarn_delta_term parse_chain(parser *p, const char *word, tarn_delta_term (*parse_part)(parser *)) {
    tarn_delta_term first = parse_part(p);
    if (!is_at(p->next, word)) return first;
    tarn_buf chain = {.arena = p->out.arena};
    tarn_buf_text(&chain, boolean(p, first).sql);
    while (take(p, word)) tarn_buf_format(&chain, " %s %s", word, boolean(p, parse_part(p)).sql);
    return tarn_delta_term_of(&p->out, TARN_BOOLEAN, "(%s)", tarn_buf_finish(&chain));
}

static tarn_delta_term parse_and(parser *p) {
    return parse_chain(p, "AND", parse_not);
}

static tarn_delta_term parse_or(parser *p) {
    if (p->depth == TARN_MAX_NESTING) return tarn_delta_term_refuse(&p->out, "nesting this deep");
    p->depth++;
    tarn_delta_term term = parse_chain(p, "OR", parse_and);
    p->depth--;
    return term;
}

// The value in the wanted type, without a cast where assigning it does the same.
static tarn_delta_term assign(parser *p, tarn_delta_term value, const tarn_type *type) {
    if (type->kind == TARN_BOOLEAN && !value.literal) return boolean(p, value);
    bool fits = tarn_delta_kind_is_number(value.kind) && tarn_delta_kind_is_number(type->kind) && value.literal &&
                (tarn_delta_kind_is_integer(value.kind) || !tarn_delta_kind_is_integer(type->kind));
    if (fits || (value.kind == type->kind && type->kind != TARN_DECIMAL)) return value;
    // A cast that the text already ends in isn't repeated.
    const char *cast = tarn_text_format(p->out.arena, " AS %s)", tarn_type_sql(p->out.arena, type));
    if (value.kind == type->kind && tarn_text_starts(value.sql, "CAST(") && tarn_text_ends(value.sql, cast))
        return value;
    return tarn_delta_term_cast(&p->out, value, type);
}

tarn_error *tarn_delta_translate(tarn_arena *arena, tarn_delta_translation *translation, const char *sql,
                                 const char **out) {
    if (strlen(sql) > MAX_SQL_BYTES)
        return tarn_fail(TARN_UNSUPPORTED, "cannot translate an expression of more than %d bytes", MAX_SQL_BYTES);
    tarn_delta_dialect from = translation->from, to = from == DELTA_SPARK ? DELTA_DUCKDB : DELTA_SPARK;
    parser p = {.out = {arena, from, to, NULL},
                .translation = translation,
                .next = tarn_delta_tokenize(arena, from, sql).items};
    tarn_delta_term term = parse_or(&p);
    if (p.next->kind != DELTA_END) unexpected(&p);
    term = assign(&p, term, translation->type);
    if (p.out.problem) {
        tarn_error *err = tarn_fail(TARN_UNSUPPORTED, "cannot translate \"%s\" %s Spark SQL: Tarn does not support %s",
                                    sql, from == DELTA_SPARK ? "from" : "to", p.out.problem);
        return tarn_error_hint(err, "Delta stores its rules as Spark SQL. Use the forms that docs/delta.md lists.");
    }
    bool is_wrapped = *term.sql == '(' && to == DELTA_SPARK;
    *out = is_wrapped ? tarn_str_copy(arena, (tarn_str){term.sql + 1, strlen(term.sql) - 2}).data : term.sql;
    return NULL;
}
