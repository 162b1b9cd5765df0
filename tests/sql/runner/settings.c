#include "settings.h"

#include <regex.h>
#include <string.h>

enum { NAME, CLASS, UNUSUAL_VALUE, CHANGES_SQL_LIKE };

/* The settings that are unusual now, and that change the meaning of some SQL. */
static text_list names, usual_values, patterns;

static void must_run(database *db, const char *connection_name, const char *sql) {
    outcome out = database_run(db, connection_name, sql, false);
    if (out.error) die("%s: %s", sql, out.error);
}

void settings_make_unusual(database *db, text_list script) {
    const char *script_text = list_join(script, "\n");
    text_list lines = text_read_lines("tests/sql/settings.tsv"), statements = {0};
    names = usual_values = patterns = (text_list){0};
    for (size_t i = 0; i < lines.count; i++) {
        text_list fields = text_split(lines.items[i], '\t');
        if (fields.count <= UNUSUAL_VALUE || strcasestr(script_text, fields.items[NAME])) continue;
        const char *name = fields.items[NAME];
        list_add(&statements, text_format("SET GLOBAL %s = '%s'", name, fields.items[UNUSUAL_VALUE]));
        if (fields.count <= CHANGES_SQL_LIKE) continue;

        const char *question =
            text_format("SELECT value FROM duckdb_settings(include_all := true) WHERE name = '%s'", name);
        const char *usual = text_replace(database_run(db, "default", question, true).rows.items[0], "(empty)", "");
        list_add(&names, name);
        list_add(&usual_values, usual);
        list_add(&patterns, fields.items[CHANGES_SQL_LIKE]);
        must_run(db, RENDERER, text_format("SET SESSION %s = '%s'", name, usual));
    }
    must_run(db, "default", list_join(statements, ";"));
}

static bool matches(const char *pattern, const char *sql) {
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0) die("bad regular expression: %s", pattern);
    bool found = regexec(&regex, sql, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

outcome settings_run(database *db, const char *connection_name, const char *sql, bool want_rows) {
    for (size_t i = 0; i < names.count; i++) {
        const char *change = matches(patterns.items[i], sql)
                                 ? text_format("SET SESSION %s = '%s'", names.items[i], usual_values.items[i])
                                 : text_format("RESET SESSION %s", names.items[i]);
        database_run(db, connection_name, change, false); // which fails only in a transaction that has failed already
    }
    return database_run(db, connection_name, sql, want_rows);
}
