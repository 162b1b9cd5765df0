#include "delta/spark_sql/lexer.h"

#include "engine/sql.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"

// Longer ones first.
static const char *const symbols[] = {"!~~", "<=>", "~~", "<=", ">=", "<>", "!=", "==", "||", "::", "(", ")",
                                      ",",   ".",   "+",  "-",  "*",  "/",  "%",  "=",  "<",  ">",  "!"};

static bool is_word_char(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

// Spark's ParserUtils.unescapeSQLString, without the numeric escapes.
static bool read_escape(char letter, tarn_buf *out) {
    static const char letters[] = "bnrtZ", meanings[] = "\b\n\r\t\x1A";
    if (!letter || isdigit((unsigned char)letter) || tolower(letter) == 'u') return false;
    const char *known = strchr(letters, letter);
    if (letter == '%' || letter == '_') tarn_buf_char(out, '\\'); // these stay escaped, for LIKE
    tarn_buf_char(out, known ? meanings[known - letters] : letter);
    return true;
}

static tarn_delta_token read_quoted(tarn_arena *arena, tarn_delta_dialect dialect, const char **at) {
    char quote = *(*at)++;
    bool is_name = quote == (dialect == DELTA_SPARK ? '`' : '"');
    bool by_backslash = dialect == DELTA_SPARK && !is_name;
    tarn_buf text = {.arena = arena};
    for (const char *c = *at; *c; c++) {
        if (*c == quote && (by_backslash || *++c != quote)) {
            *at = c + by_backslash;
            return (tarn_delta_token){is_name ? DELTA_QUOTED_NAME : DELTA_STRING, tarn_buf_finish(&text)};
        }
        if (*c != '\\' || !by_backslash)
            tarn_buf_char(&text, *c);
        else if (!read_escape(*++c, &text))
            break;
    }
    return (tarn_delta_token){DELTA_UNREADABLE, *at - 1};
}

static size_t number_length(const char *at) {
    size_t length = strspn(at, DIGITS);
    if (at[length] == '.') length += 1 + strspn(at + length + 1, DIGITS);
    if (tolower(at[length]) == 'e' && (at[length + 1] == '-' || at[length + 1] == '+')) length += 2;
    while (is_word_char(at[length])) length++; // an exponent, or a suffix of Spark's
    return length;
}

static tarn_delta_token read_token(tarn_arena *arena, tarn_delta_dialect dialect, const char **at) {
    const char *start = *at;
    if (*start == '\'' || *start == '"' || (*start == '`' && dialect == DELTA_SPARK))
        return read_quoted(arena, dialect, at);
    tarn_delta_token token = {.kind = DELTA_WORD};
    size_t length = 0;
    if (isdigit((unsigned char)start[*start == '.'])) {
        token.kind = DELTA_NUMBER;
        length = number_length(start);
    }
    while (token.kind == DELTA_WORD && is_word_char(start[length])) length++;
    bool is_comment = tarn_text_starts(start, "--") || tarn_text_starts(start, "/*");
    for (size_t i = 0; i < COUNT(symbols) && !length && !is_comment; i++) {
        token.kind = DELTA_SYMBOL;
        if (tarn_text_starts(start, symbols[i])) length = strlen(symbols[i]);
    }
    if (!length) return (tarn_delta_token){DELTA_UNREADABLE, start};
    token.text = tarn_str_copy(arena, (tarn_str){start, length}).data;
    *at += length;
    return token;
}

tarn_delta_tokens tarn_delta_tokenize(tarn_arena *arena, tarn_delta_dialect dialect, const char *sql) {
    tarn_delta_tokens tokens = {0};
    while (*(sql += strspn(sql, " \t\r\n")))
        if (PUSH(arena, &tokens, read_token(arena, dialect, &sql))->kind == DELTA_UNREADABLE) break;
    PUSH(arena, &tokens, (tarn_delta_token){DELTA_END, "the end"});
    return tokens;
}

static const char *escaped(tarn_arena *arena, const char *text, char quote, char escape) {
    tarn_buf out = {.arena = arena};
    tarn_buf_char(&out, quote);
    for (; *text; text++) {
        if (*text == quote || *text == escape) tarn_buf_char(&out, escape);
        tarn_buf_char(&out, *text);
    }
    tarn_buf_char(&out, quote);
    return tarn_buf_finish(&out);
}

const char *tarn_delta_quote_name(tarn_arena *arena, tarn_delta_dialect dialect, const char *name) {
    static const char keywords[] =
        " all and any as between case cast current_date current_timestamp current_user distinct "
        "else end exists false from in interval is like not null or order select then true "
        "user when where ";
    if (dialect == DELTA_DUCKDB) return tarn_sql_identifier(arena, name);
    bool is_plain = islower((unsigned char)*name) && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_" DIGITS)];
    return is_plain && !strstr(keywords, tarn_text_format(arena, " %s ", name)) ? name : escaped(arena, name, '`', '`');
}

const char *tarn_delta_quote_string(tarn_arena *arena, tarn_delta_dialect dialect, const char *text) {
    return dialect == DELTA_DUCKDB ? tarn_sql_literal(arena, text) : escaped(arena, text, '\'', '\\');
}
