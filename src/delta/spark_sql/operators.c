/* Literals, casts and operators. */
#include "delta/spark_sql/operators.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

/* Some forms repeat an operand, so nesting them doubles the text at each level. */
enum { MOST_BUILT_BYTES = 16 << 20 };

tarn_delta_term tarn_delta_term_of(tarn_delta_translator *translator, tarn_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    if ((translator->built_bytes += size) > MOST_BUILT_BYTES)
        return tarn_delta_term_refuse(translator, "an expression that grows this large");
    char *sql = NEW_ARRAY(translator->arena, char, size);
    va_start(arguments, format);
    vsnprintf(sql, size, format, arguments);
    va_end(arguments);
    return (tarn_delta_term){.sql = sql, .kind = kind};
}

tarn_delta_term tarn_delta_term_refuse(tarn_delta_translator *translator, const char *what) {
    if (!translator->problem) translator->problem = what;
    return (tarn_delta_term){.sql = "NULL", .kind = TARN_VOID};
}

static const char *type_sql(const tarn_delta_translator *translator, const tarn_type *type) {
    // Only where Spark's spelling differs from DuckDB's.
    static const char *const spark_names[] = {
        [TARN_INT32] = "INT",
        [TARN_TIMESTAMP] = "TIMESTAMP_NTZ",
        [TARN_TIMESTAMPTZ] = "TIMESTAMP",
        [TARN_STRING] = "STRING",
    };
    bool differs = translator->to == DELTA_SPARK && type->kind < COUNT(spark_names) && spark_names[type->kind];
    return differs ? spark_names[type->kind] : tarn_type_sql(translator->arena, type);
}

static tarn_delta_term plain_cast(tarn_delta_translator *translator, const char *sql, const tarn_type *type) {
    return tarn_delta_term_of(translator, type->kind, "CAST(%s AS %s)", sql, type_sql(translator, type));
}

tarn_delta_term tarn_delta_term_number(tarn_delta_translator *translator, const char *text) {
    static const struct {
        const char *suffix;
        tarn_kind kind;
    } suffixes[] = {{"Y", TARN_INT8},  {"S", TARN_INT16},  {"L", TARN_INT64},
                    {"F", TARN_FLOAT}, {"D", TARN_DOUBLE}, {"BD", TARN_DECIMAL}};
    char *suffix;
    double value = strtod(text, &suffix);
    const char *digits = tarn_str_copy(translator->arena, (tarn_str){text, (size_t)(suffix - text)}).data;
    if (strpbrk(digits, "xX")) return tarn_delta_term_refuse(translator, text);
    tarn_kind whole = value > INT32_MAX ? TARN_INT64 : TARN_INT32;
    tarn_delta_term number = {digits,
                              strpbrk(digits, "eE") ? TARN_DOUBLE
                              : strchr(digits, '.') ? TARN_DECIMAL
                                                    : whole,
                              digits};
    if (!*suffix) return number;
    for (size_t i = 0; i < COUNT(suffixes) && translator->from == DELTA_SPARK; i++) {
        if (strcasecmp(suffix, suffixes[i].suffix) != 0) continue;
        if (suffixes[i].kind == TARN_DECIMAL) return number;
        return plain_cast(translator, digits, &(tarn_type){.kind = suffixes[i].kind});
    }
    return tarn_delta_term_refuse(translator, text);
}

// Tarn reads the text itself, so that neither engine's leniency or time zone comes into it.
static tarn_delta_term typed_literal(tarn_delta_translator *translator, const char *text, const tarn_type *type) {
    tarn_arena *arena = translator->arena;
    if (type->kind == TARN_BOOLEAN && strlen(text) == 1) text = *text == 't' ? "true" : *text == 'f' ? "false" : text;
    tarn_value value;
    tarn_error *err = tarn_value_parse(arena, type, tarn_str_of(text), &value);
    if (err) {
        tarn_error_free(err);
        return tarn_delta_term_refuse(translator,
                                      tarn_text_format(arena, "'%s' as a %s", text, tarn_type_sql(arena, type)));
    }
    if (translator->to == DELTA_DUCKDB) return (tarn_delta_term){tarn_value_sql(arena, type, value), type->kind, NULL};
    tarn_str spelt = tarn_value_format(arena, type, value);
    if (type->kind == TARN_BOOLEAN) return tarn_delta_term_of(translator, TARN_BOOLEAN, "%.*s", STR_ARG(spelt));
    const char *quoted = tarn_text_format(arena, "'%.*s%s'", STR_ARG(spelt), type->kind == TARN_TIMESTAMPTZ ? "Z" : "");
    if (!tarn_delta_kind_is_time(type->kind)) return plain_cast(translator, quoted, type);
    return tarn_delta_term_of(translator, type->kind, "%s %s", type_sql(translator, type), quoted);
}

static tarn_delta_term cast_time(tarn_delta_translator *translator, tarn_delta_term value, const tarn_type *type) {
    if (translator->to == DELTA_SPARK) return plain_cast(translator, value.sql, type);
    if (type->kind == TARN_TIMESTAMPTZ)
        return tarn_delta_term_of(translator, type->kind, "timezone('UTC', CAST(%s AS TIMESTAMP))", value.sql);
    if (value.kind == TARN_TIMESTAMPTZ)
        value = tarn_delta_term_of(translator, TARN_TIMESTAMP, "timezone('UTC', %s)", value.sql);
    return value.kind == type->kind ? value : plain_cast(translator, value.sql, type);
}

tarn_delta_term tarn_delta_term_cast(tarn_delta_translator *translator, tarn_delta_term value, const tarn_type *type) {
    tarn_kind from = value.kind, to = type->kind;
    bool is_exact = tarn_delta_kind_is_integer(from) || from == TARN_BOOLEAN;
    if (from == TARN_VOID) return (tarn_delta_term){value.sql, to, NULL};
    if (from == to && !tarn_delta_kind_is_number(to)) return value;
    if (from == TARN_STRING && value.literal &&
        (to == TARN_BOOLEAN || tarn_delta_kind_is_number(to) || tarn_delta_kind_is_time(to)))
        return typed_literal(translator, value.literal, type);
    if (tarn_delta_kind_is_time(from) && tarn_delta_kind_is_time(to)) return cast_time(translator, value, type);
    if (tarn_delta_kind_is_integer(to) && tarn_delta_kind_is_number(from) && !is_exact) {
        // Spark cuts the fraction off. DuckDB rounds it: a decimal's half away from zero, and a float's to even.
        const char *function = translator->from == DELTA_SPARK ? "trunc" : from == TARN_DECIMAL ? "round" : "bround";
        return plain_cast(translator, tarn_text_format(translator->arena, "%s(%s)", function, value.sql), type);
    }
    bool prints_alike = is_exact || from == TARN_DECIMAL || from == TARN_DATE;
    if ((tarn_delta_kind_is_number(to) && (is_exact || tarn_delta_kind_is_number(from))) ||
        (to == TARN_STRING && prints_alike))
        return plain_cast(translator, value.sql, type);
    return tarn_delta_term_refuse(translator, tarn_text_format(translator->arena, "%s as a %s", value.sql,
                                                               tarn_type_sql(translator->arena, type)));
}

static tarn_kind wider_number(tarn_kind a, tarn_kind b) {
    bool has_float = a == TARN_FLOAT || a == TARN_DOUBLE || b == TARN_FLOAT || b == TARN_DOUBLE;
    return has_float && a != b ? TARN_DOUBLE : MAX(a, b);
}

static bool takes_any_type(tarn_delta_term term) {
    return term.kind == TARN_VOID || (term.kind == TARN_STRING && term.literal);
}

tarn_kind tarn_delta_terms_unify(tarn_delta_translator *translator, tarn_delta_term *terms, size_t count) {
    tarn_kind common = TARN_VOID;
    for (size_t i = 0; i < count; i++) {
        tarn_kind kind = terms[i].kind;
        if (takes_any_type(terms[i]) || kind == common) continue;
        if (tarn_delta_kind_is_number(kind) && tarn_delta_kind_is_number(common))
            common = wider_number(kind, common);
        else if (common == TARN_VOID || (tarn_delta_kind_is_time(kind) && tarn_delta_kind_is_time(common)))
            common = MAX(kind, common);
        else
            tarn_delta_term_refuse(translator,
                                   tarn_text_format(translator->arena, "the type of %s there", terms[i].sql));
    }
    for (size_t i = 0; i < count && common == TARN_VOID; i++) common = terms[i].kind;
    for (size_t i = 0; i < count; i++) {
        // Both engines widen other numbers by themselves, and alike.
        bool widens_alike = tarn_delta_kind_is_number(terms[i].kind) && terms[i].kind != TARN_FLOAT;
        if (terms[i].kind == common || widens_alike) continue;
        terms[i] =
            tarn_delta_term_cast(translator, terms[i], &(tarn_type){.kind = common, .precision = 38, .scale = 18});
    }
    return common;
}

tarn_delta_term tarn_delta_term_operate(tarn_delta_translator *translator, tarn_delta_term left, const char *symbol,
                                        tarn_delta_term right) {
    tarn_kind kind = wider_number(left.kind, right.kind);
    bool on_numbers = tarn_delta_kind_is_number(left.kind) && tarn_delta_kind_is_number(right.kind);
    if (*symbol == '|') {
        tarn_type text = {.kind = kind = TARN_STRING};
        left = tarn_delta_term_cast(translator, left, &text);
        right = tarn_delta_term_cast(translator, right, &text);
    } else if (left.kind == TARN_DATE && right.kind == TARN_INT32 && strchr("+-", *symbol)) {
        kind = TARN_DATE;
    } else if (!on_numbers || (*symbol == '/' && kind == TARN_DECIMAL && translator->from == DELTA_SPARK)) {
        // Spark divides decimals exactly, to a scale of its own choosing.
        return tarn_delta_term_refuse(translator,
                                      tarn_text_format(translator->arena, "%s %s %s", left.sql, symbol, right.sql));
    } else if (*symbol == '/') {
        if (!tarn_delta_kind_is_integer(kind))
            left = plain_cast(translator, left.sql, &(tarn_type){.kind = TARN_DOUBLE});
        kind = TARN_DOUBLE;
    }
    // A division by zero has no value in Spark; in DuckDB it may be infinite.
    if (strchr("/%", *symbol) && translator->to == DELTA_DUCKDB)
        right = tarn_delta_term_of(translator, right.kind, "nullif(%s, 0)", right.sql);
    return tarn_delta_term_of(translator, kind, "(%s %s %s)", left.sql, symbol, right.sql);
}

tarn_delta_term tarn_delta_term_like(tarn_delta_translator *translator, tarn_delta_term text, tarn_delta_term pattern) {
    if (text.kind != TARN_STRING || pattern.kind != TARN_STRING || !pattern.literal)
        return tarn_delta_term_refuse(translator, "LIKE without text on its left and a literal on its right");
    // A backslash escapes in Spark's patterns, and is itself in DuckDB's.
    bool has_backslash = strchr(pattern.literal, '\\');
    if (has_backslash && translator->to == DELTA_SPARK)
        return tarn_delta_term_refuse(translator, "a backslash in a LIKE pattern");
    return tarn_delta_term_of(translator, TARN_BOOLEAN, "(%s LIKE %s%s)", text.sql, pattern.sql,
                              has_backslash ? " ESCAPE '\\'" : "");
}
