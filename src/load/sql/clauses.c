/* The user's clauses of a MERGE. DuckDB matches a bare UPDATE or INSERT, and one with a star, by position, so each gets
 * the columns by name. */
#include "load/internal/job.h"

#include <ctype.h>
#include <string.h>

/* Past white space, semicolons and comments. */
static const char *skip_gap(const char *at) {
    for (;; at++) {
        if (tarn_text_starts(at, "--")) at = strchrnul(at, '\n');
        const char *close = tarn_text_starts(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (close)
            at = close + 1;
        else if (!isspace((unsigned char)*at) && *at != ';')
            return at;
    }
}

/* A word, a text or name in quotes, or one other character. */
static const char *token_end(const char *at) {
    if (*at == '\'' || *at == '"') {
        const char *close = strchrnul(at + 1, *at);
        return close + (*close != '\0');
    }
    const char *end = at;
    while (isalnum((unsigned char)*end) || *end == '_' || *end & 0x80) end++;
    return end == at && *at ? at + 1 : end;
}

/* Moves past the next token, if it is this one. */
static bool take(const char **at, const char *token) {
    const char *start = skip_gap(*at), *end = token_end(start);
    bool is_it = (size_t)(end - start) == strlen(token) && !strncasecmp(start, token, strlen(token));
    if (is_it) *at = end;
    return is_it;
}

/* From after UPDATE or INSERT: the end of an action that names no columns, or NULL. */
static const char *end_of_bare_action(const char *at) {
    if (take(&at, "BY") && !take(&at, "NAME")) return NULL;
    if (take(&at, "SET") && *skip_gap(at) != '*') return NULL;
    take(&at, "*");
    const char *next = skip_gap(at);
    return !*next || take(&(const char *){next}, "WHEN") ? next : NULL;
}

bool tarn_load_reaches_all_rows(tarn_strings clauses) {
    EACH(clause, clauses)
        for (const char *at = *clause; *skip_gap(at); at = token_end(skip_gap(at))) {
            const char *ahead = at;
            if (take(&ahead, "MATCHED") && take(&ahead, "BY") && take(&ahead, "SOURCE")) return true;
        }
    return false;
}

const char *tarn_load_complete_clause(tarn_arena *arena, const char *clause, const char *update_list,
                                      const char *insert_list) {
    tarn_buf out = {.arena = arena};
    for (const char *at = clause; *skip_gap(at);) {
        const char *list = NULL;
        if (take(&at, "THEN"))
            list = take(&at, "UPDATE") ? update_list : take(&at, "INSERT") ? insert_list : NULL;
        else
            at = token_end(skip_gap(at));
        const char *end = list ? end_of_bare_action(at) : NULL;
        if (!end) continue;
        tarn_buf_format(&out, "%.*s %s ", (int)(at - clause), clause, list);
        clause = at = end;
    }
    tarn_buf_text(&out, clause);
    return tarn_buf_finish(&out);
}
