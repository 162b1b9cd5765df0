/* The functions that Tarn translates. */
#include "delta/spark_sql/operators.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define SAME TARN_VOID // the result has the type of the first argument

/* Each letter of `takes` is an argument: s text, n a number, i an integer literal, p one above 0, t a date or time,
 * b a boolean, u a unit of time, f a pattern for times, 0 zero, ? anything, = a value of one type with the others so
 * marked. A last * repeats the letter before it. A form is a function's name, or a template in which $1 is the first
 * argument, $* all of them and $| their concatenation. A NULL form means that the dialect has no such function. */
typedef struct {
    const char *names, *takes;
    tarn_kind gives;
    const char *from_spark, *from_duckdb;
} function;

static const function functions[] = {
    {"upper ucase", "s", TARN_STRING, "upper", "upper"},
    {"lower lcase", "s", TARN_STRING, "lower", "lower"},
    {"length len char_length character_length", "s", TARN_INT32, "length", "length"},
    {"trim", "s", TARN_STRING, "trim($1, ' ')", "trim"},
    {"ltrim", "s", TARN_STRING, "ltrim($1, ' ')", "ltrim"},
    {"rtrim", "s", TARN_STRING, "rtrim($1, ' ')", "rtrim"},
    {"substring substr", "sp", TARN_STRING, "substring", "substring"},
    {"substring substr", "spi", TARN_STRING, "substring", "substring"},
    {"substring substr", "s0i", TARN_STRING, "substring($1, 1, $3)", NULL},
    {"left", "si", TARN_STRING, "left", "left"},
    {"right", "si", TARN_STRING, "right", "right"},
    {"replace", "sss", TARN_STRING, "replace", "replace"},
    {"md5", "s", TARN_STRING, "md5", "md5"},
    {"concat", "s*", TARN_STRING, "($|)", "concat_ws('', $*)"}, // only DuckDB's skips NULLs
    {"concat_ws", "ss*", TARN_STRING, "concat_ws", "concat_ws"},
    {"contains", "ss", TARN_BOOLEAN, "contains", "contains"},
    {"startswith starts_with prefix", "ss", TARN_BOOLEAN, "starts_with", "startswith"},
    {"endswith ends_with suffix", "ss", TARN_BOOLEAN, "ends_with", "endswith"},
    {"rlike regexp regexp_like regexp_matches", "ss", TARN_BOOLEAN, "regexp_matches", "regexp_like"},
    {"uuid gen_random_uuid", "", TARN_STRING, "CAST(uuid() AS VARCHAR)", "uuid"},

    {"abs", "n", SAME, "abs", "abs"},
    {"floor", "n", SAME, "floor", "floor"},
    {"ceil ceiling", "n", SAME, "ceil", "ceil"},
    {"round", "n", SAME, "round", "round"},
    {"round", "ni", SAME, "round", "round"},
    {"bround", "n", SAME, "round_even($1, 0)", NULL},
    {"sqrt", "n", TARN_DOUBLE, "sqrt", "sqrt"},
    {"power pow", "nn", TARN_DOUBLE, "power", "power"},
    {"isnan", "n", TARN_BOOLEAN, "coalesce(isnan($1), false)", "if($1 IS NULL, NULL, isnan($1))"},

    {"coalesce ifnull nvl", "=*", SAME, "coalesce", "coalesce"},
    {"nullif", "==", SAME, "nullif", "nullif"},
    {"greatest", "==*", SAME, "greatest", "greatest"},
    {"least", "==*", SAME, "least", "least"},
    {"if", "b==", SAME, "if", "if"},
    {"isnull", "?", TARN_BOOLEAN, "($1 IS NULL)", NULL},
    {"isnotnull", "?", TARN_BOOLEAN, "($1 IS NOT NULL)", NULL},

    {"year", "t", TARN_INT32, "year", "year"},
    {"quarter", "t", TARN_INT32, "quarter", "quarter"},
    {"month", "t", TARN_INT32, "month", "month"},
    {"day dayofmonth", "t", TARN_INT32, "day", "day"},
    {"dayofyear", "t", TARN_INT32, "dayofyear", "dayofyear"},
    {"hour", "t", TARN_INT32, "hour", "hour"},
    {"minute", "t", TARN_INT32, "minute", "minute"},
    {"second", "t", TARN_INT32, "second", "second"},
    {"to_date date", "t", TARN_DATE, "CAST($1 AS DATE)", "CAST($1 AS DATE)"},
    {"date_trunc", "ut", TARN_TIMESTAMPTZ, "timezone('UTC', CAST(date_trunc($1, $2) AS TIMESTAMP))", "date_trunc"},
    {"trunc", "tu", TARN_DATE, "CAST(date_trunc($2, $1) AS DATE)", NULL},
    {"date_format", "tf", TARN_STRING, "strftime", NULL},
    {"strftime", "tf", TARN_STRING, NULL, "date_format"},
    {"current_date curdate today", "", TARN_DATE, "CAST(timezone('UTC', now()) AS DATE)", "current_date"},
    {"current_timestamp now get_current_timestamp", "", TARN_TIMESTAMPTZ, "now", "current_timestamp"},
};

static bool has_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == length && strncasecmp(at, word, length) == 0) return true;
    return false;
}

// A pattern for dates and times in the other dialect, or NULL.
static const char *translate_pattern(const tarn_delta_translator *translator, const char *pattern) {
    static const char *const parts[][2] = {{"yyyy", "%Y"}, {"MM", "%m"}, {"dd", "%d"}, {"HH", "%H"}, {"mm", "%M"},
                                           {"ss", "%S"},   {"-", "-"},   {"/", "/"},   {":", ":"},   {" ", " "}};
    tarn_buf out = {.arena = translator->arena};
    for (size_t last = COUNT(parts), i; *pattern; last = i) {
        for (i = 0; i < COUNT(parts) && !tarn_text_starts(pattern, parts[i][translator->from]);) i++;
        if (i == COUNT(parts) || i == last) return NULL; // "MMMM" is not "MM" twice
        tarn_buf_text(&out, parts[i][translator->to]);
        pattern += strlen(parts[i][translator->from]);
    }
    return tarn_buf_finish(&out);
}

static bool fits(const tarn_delta_translator *translator, char letter, tarn_delta_term term) {
    const char *text = term.kind == TARN_STRING ? term.literal : NULL;
    const char *count = tarn_delta_kind_is_integer(term.kind) ? term.literal : NULL;
    if (term.kind == TARN_VOID && strchr("sntb", letter)) return true;
    switch (letter) {
    case 's': return term.kind == TARN_STRING;
    case 'n': return tarn_delta_kind_is_number(term.kind);
    case 't': return tarn_delta_kind_is_time(term.kind);
    case 'b': return term.kind == TARN_BOOLEAN;
    case 'i': return count;
    case 'p': return count && *count != '0';
    case '0': return tarn_text_equal(count, "0");
    case 'u': return text && has_word("year quarter month week day hour minute second", text);
    case 'f': return text && translate_pattern(translator, text);
    default: return true;
    }
}

// The letter of an argument, or NUL if there are too many.
static char letter_of(const function *row, size_t index) {
    size_t fixed = strcspn(row->takes, "*");
    return index < fixed ? row->takes[index] : row->takes[fixed] ? row->takes[fixed - 1] : '\0';
}

static bool accepts(const tarn_delta_translator *translator, const function *row, tarn_delta_terms arguments) {
    for (size_t i = 0; i < arguments.count; i++)
        if (!letter_of(row, i) || !fits(translator, letter_of(row, i), arguments.items[i])) return false;
    return arguments.count >= strcspn(row->takes, "*");
}

// Converts the arguments in place, and returns the type of the result.
static tarn_kind convert(tarn_delta_translator *translator, const function *row, tarn_delta_terms arguments) {
    EACH(term, arguments) {
        char letter = letter_of(row, (size_t)(term - arguments.items));
        if (letter == '=')
            return tarn_delta_terms_unify(translator, term, (size_t)(arguments.items + arguments.count - term));
        if (letter == 'f')
            term->sql = tarn_delta_quote_string(translator->arena, translator->to,
                                                translate_pattern(translator, term->literal));
        if (letter == 't' && translator->to == DELTA_DUCKDB)
            *term = tarn_delta_term_cast(translator, *term, &(tarn_type){.kind = TARN_TIMESTAMP});
    }
    return row->gives == SAME && arguments.count ? arguments.items[0].kind : row->gives;
}

static const char *fill(tarn_arena *arena, const char *form, tarn_delta_terms arguments) {
    if (!strchr(form, '(')) form = tarn_text_format(arena, "%s($*)", form);
    tarn_strings texts = {0};
    EACH(term, arguments) PUSH(arena, &texts, term->sql);
    tarn_buf out = {.arena = arena};
    for (; *form; form++) {
        if (*form != '$') {
            tarn_buf_char(&out, *form);
            continue;
        }
        size_t index = (size_t)(*++form - '1');
        bool is_one = texts.items && isdigit((unsigned char)*form) && index < texts.count;
        tarn_buf_text(&out, is_one ? texts.items[index] : tarn_text_join(arena, texts, *form == '|' ? " || " : ", "));
    }
    return tarn_buf_finish(&out);
}

tarn_delta_term tarn_delta_term_call(tarn_delta_translator *translator, const char *name, tarn_delta_terms arguments) {
    bool is_named = false;
    for (const function *row = functions; row < functions + COUNT(functions); row++) {
        const char *form = translator->from == DELTA_SPARK ? row->from_spark : row->from_duckdb;
        if (!form || !has_word(row->names, name)) continue;
        is_named = true;
        if (!accepts(translator, row, arguments)) continue;
        tarn_kind kind = convert(translator, row, arguments);
        return (tarn_delta_term){fill(translator->arena, form, arguments), kind, NULL};
    }
    return tarn_delta_term_refuse(translator, tarn_text_format(translator->arena, "the function %s%s", name,
                                                               is_named ? " with these arguments" : ""));
}
