#include "script.h"

#include "settings.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const script_setup *setup;
    text_list lines;
    text_list names, values; // the variables; a loop's is pushed and popped
    size_t builtin_count;
    database db;
    bool skipped;
    size_t records_run;
} script;

/* A directive and the lines that follow it up to a blank one, with variables replaced. */
typedef struct {
    size_t line; // counted from 0
    text_list words, sql, expected;
    bool has_separator;
} record;

__attribute__((noreturn)) static void fail(const script *s, size_t line, const char *message) {
    const char *where = s->setup->variant.name;
    for (size_t i = s->builtin_count; i < s->names.count; i++)
        where = text_format("%s, %s=%s", where, s->names.items[i], s->values.items[i]);
    die("\nFAILED %s:%zu [%s]: %s", s->setup->path, line + 1, where, message);
}

__attribute__((noreturn)) static void mismatch(const script *s, const record *r, const char *what, const char *expected,
                                               const char *actual) {
    fail(s, r->line,
         text_format("%s\n%s\n-- expected\n%s\n-- actual\n%s", what, list_join(r->sql, "\n"), expected, actual));
}

static void define(script *s, const char *name, const char *value) {
    list_add(&s->names, name);
    list_add(&s->values, value);
}

static const char *expand(const script *s, const char *text) {
    for (size_t i = s->names.count; i-- > 0 && strstr(text, "${");)
        text = text_replace(text, text_format("${%s}", s->names.items[i]), s->values.items[i]);
    return text;
}

static void run_setup(script *s, size_t line, const char *sql) {
    outcome out = database_run(&s->db, "default", expand(s, sql), false);
    if (out.error) fail(s, line, text_format("%s\n%s", expand(s, sql), out.error));
}

static void open_lake(script *s, size_t line) {
    const char *options = s->setup->attach_options;
    database_open(&s->db);
    if (list_contains(s->setup->tags, "unusual_settings")) settings_make_unusual(&s->db, s->lines);
    run_setup(s, line, text_format("ATTACH 'tarn:${catalog}' AS lake%s", options ? text_format(" (%s)", options) : ""));
}

/* A tag, or VARIABLE=VALUE. */
static bool holds(const script *s, const char *condition) {
    for (size_t i = 0; i < s->names.count; i++)
        if (text_equal(condition, text_format("%s=%s", s->names.items[i], s->values.items[i]))) return true;
    const script_setup *setup = s->setup;
    return text_equal(condition, setup->variant.name) || text_equal(condition, setup->variant.format) ||
           list_contains(setup->tags, condition);
}

static bool any_holds(const script *s, const record *r) {
    if (r->words.count < 2) fail(s, r->line, "the condition is missing");
    for (size_t i = 1; i < r->words.count; i++)
        if (holds(s, r->words.items[i])) return true;
    return false;
}

static const char regex_prefix[] = "<REGEX>:";

static bool regex_found(const script *s, const record *r, const char *expected, const char *text) {
    regex_t regex;
    if (regcomp(&regex, expected + strlen(regex_prefix), REG_EXTENDED | REG_NOSUB) != 0)
        fail(s, r->line, text_format("bad regular expression: %s", expected));
    bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static void run_statement(script *s, const record *r) {
    const char *mode = r->words.count > 1 ? r->words.items[1] : "", *expected = list_join(r->expected, "\n");
    bool ok = text_equal(mode, "ok") && !r->has_separator, error = text_equal(mode, "error") && *expected;
    if ((!ok && !error) || r->words.count > 3)
        fail(s, r->line, "write \"statement ok\", or \"statement error\" with \"----\" and part of the message");

    const char *connection = r->words.count == 3 ? r->words.items[2] : "default";
    outcome out = settings_run(&s->db, connection, list_join(r->sql, "\n"), false);
    if (ok && out.error) mismatch(s, r, "the statement failed", "success", out.error);
    if (ok) return;
    if (!out.error) mismatch(s, r, "the statement succeeded", expected, "success");
    // DuckDB quotes the statement after the message, and a match there would prove nothing.
    const char *quotation = strstr(out.error, "\n\nLINE ");
    const char *message = quotation ? text_format("%.*s", (int)(quotation - out.error), out.error) : out.error;
    bool found = text_starts_with(expected, regex_prefix) ? regex_found(s, r, expected, message)
                                                          : strstr(message, expected) != NULL;
    if (!found || strstr(message, "INTERNAL Error")) mismatch(s, r, "wrong error", expected, out.error);
}

static bool row_matches(const script *s, const record *r, const char *expected_row, const char *actual_row) {
    text_list expected = text_split(expected_row, '\t'), actual = text_split(actual_row, '\t');
    bool same = expected.count == actual.count;
    for (size_t i = 0; same && i < expected.count; i++)
        same = text_starts_with(expected.items[i], regex_prefix) ? regex_found(s, r, expected.items[i], actual.items[i])
                                                                 : text_equal(expected.items[i], actual.items[i]);
    return same;
}

static void run_query(script *s, const record *r) {
    bool sorted = r->words.count > 2 && text_equal(r->words.items[2], "rowsort");
    size_t connection_word = sorted ? 3 : 2;
    if (r->words.count < 2 || r->words.count > connection_word + 1 || !r->has_separator)
        fail(s, r->line, "write \"query TYPES [rowsort] [CONNECTION]\", the query, \"----\" and the rows");

    const char *connection = r->words.count > connection_word ? r->words.items[connection_word] : "default";
    outcome out = settings_run(&s->db, connection, list_join(r->sql, "\n"), true);
    if (out.error) mismatch(s, r, "the query failed", list_join(r->expected, "\n"), out.error);
    if (sorted) {
        list_sort(out.rows);
        list_sort(r->expected);
    }
    const char *problem = NULL;
    if (out.column_count != strlen(r->words.items[1]))
        problem = text_format("the query has %zu columns, not %zu", out.column_count, strlen(r->words.items[1]));
    else if (out.rows.count != r->expected.count)
        problem = text_format("the query gave %zu rows, not %zu", out.rows.count, r->expected.count);
    for (size_t i = 0; !problem && i < out.rows.count; i++)
        if (!row_matches(s, r, r->expected.items[i], out.rows.items[i]))
            problem = text_format("row %zu differs", i + 1);
    if (!problem) return;
    enum { MAX_SHOWN_ROWS = 50 };
    if (out.rows.count > r->expected.count + MAX_SHOWN_ROWS) out.rows.count = r->expected.count + MAX_SHOWN_ROWS;
    mismatch(s, r, problem, list_join(r->expected, "\n"), list_join(out.rows, "\n"));
}

/* Reads the record's SQL and expected text, and returns the line after them. */
static size_t read_body(const script *s, record *r) {
    size_t line = r->line + 1;
    for (; line < s->lines.count && *s->lines.items[line]; line++) {
        if (!r->has_separator && text_equal(s->lines.items[line], "----"))
            r->has_separator = true;
        else
            list_add(r->has_separator ? &r->expected : &r->sql, expand(s, s->lines.items[line]));
    }
    if (!r->sql.count) fail(s, r->line, "the SQL is missing");
    return line;
}

static size_t run_block(script *s, size_t line, bool enabled);

/* Returns the line after the loop's `endloop`. */
static size_t run_loop(script *s, const record *r, bool enabled) {
    text_list values = {0};
    if (text_equal(r->words.items[0], "foreach"))
        for (size_t i = 2; i < r->words.count; i++) list_add(&values, r->words.items[i]);
    else if (r->words.count == 4)
        for (long i = strtol(r->words.items[2], NULL, 10); i < strtol(r->words.items[3], NULL, 10); i++)
            list_add(&values, text_format("%ld", i));
    if (enabled && !values.count) fail(s, r->line, "write \"foreach NAME VALUE...\" or \"loop NAME START END\"");

    size_t end = run_block(s, r->line + 1, false);
    if (end == s->lines.count) fail(s, r->line, "the loop has no \"endloop\"");
    for (size_t i = 0; enabled && i < values.count; i++) {
        define(s, r->words.items[1], values.items[i]);
        run_block(s, r->line + 1, true);
        s->names.count--;
        s->values.count--;
    }
    return end + 1;
}

/* Runs records, or only parses them, up to an `endloop` or the end of the script, and returns that line. */
static size_t run_block(script *s, size_t line, bool enabled) {
    bool wanted = true; // by the skipif and onlyif lines before the record
    while (line < s->lines.count) {
        record r = {.line = line, .words = text_words(expand(s, s->lines.items[line]))};
        const char *directive = r.words.count ? r.words.items[0] : "#";
        bool run = enabled && wanted && !s->skipped;
        line++;
        if (*directive == '#') continue;
        if (text_equal(directive, "endloop")) return r.line;
        if (text_equal(directive, "skipif") || text_equal(directive, "onlyif")) {
            wanted = wanted && any_holds(s, &r) == text_equal(directive, "onlyif");
            continue;
        }
        wanted = true;
        if (text_equal(directive, "statement") || text_equal(directive, "query")) {
            line = read_body(s, &r);
            if (!run) continue;
            (text_equal(directive, "query") ? run_query : run_statement)(s, &r);
            s->records_run++;
        } else if (text_equal(directive, "foreach") || text_equal(directive, "loop")) {
            line = run_loop(s, &r, run);
        } else if (text_equal(directive, "require")) {
            if (run && !any_holds(s, &r)) s->skipped = true;
        } else if (text_equal(directive, "restart")) {
            if (!run) continue;
            database_close(&s->db);
            open_lake(s, r.line);
        } else {
            fail(s, r.line, text_format("unknown directive \"%s\"", directive));
        }
    }
    return line;
}

bool script_run(const script_setup *setup) {
    script s = {.setup = setup, .lines = text_read_lines(setup->path)};
    define(&s, "dir", setup->folder);
    define(&s, "id", strrchr(setup->folder, '-') + 1);
    define(&s, "variant", setup->variant.name);
    define(&s, "format", setup->variant.format);
    define(&s, "with", setup->variant.with);
    define(&s, "catalog", expand(&s, setup->catalog));
    s.builtin_count = s.names.count;

    open_lake(&s, 0);
    run_setup(&s, 0, "CREATE SCHEMA lake.s");
    size_t end = run_block(&s, 0, true);
    if (end < s.lines.count) fail(&s, end, "\"endloop\" has no loop");
    database_close(&s.db);
    return s.records_run > 0;
}
