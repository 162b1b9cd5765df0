#include "load/sql/type.h"

#include "engine/sql.h"
#include "load/parse/value.h"

#include <stdlib.h>
#include <string.h>

static const load_type leaves[] = {
    {"VARCHAR", LOAD_TEXT, DUCKDB_TYPE_VARCHAR},
    {"BOOLEAN", LOAD_BOOLEAN, DUCKDB_TYPE_BOOLEAN, 1},
    {"TINYINT", LOAD_EXACT, DUCKDB_TYPE_TINYINT, 1},
    {"SMALLINT", LOAD_EXACT, DUCKDB_TYPE_SMALLINT, 2},
    {"INTEGER", LOAD_EXACT, DUCKDB_TYPE_INTEGER, 4},
    {"BIGINT", LOAD_EXACT, DUCKDB_TYPE_BIGINT, 8},
    {"FLOAT", LOAD_FLOAT, DUCKDB_TYPE_FLOAT, 4},
    {"DOUBLE", LOAD_FLOAT, DUCKDB_TYPE_DOUBLE, 8},
    {"DATE", LOAD_DATE, DUCKDB_TYPE_DATE, 4},
    {"TIME", LOAD_OTHER, .scale = 6},
    {"TIMESTAMP", LOAD_TIMESTAMP, DUCKDB_TYPE_TIMESTAMP, 8, 6},
    {"TIMESTAMP WITH TIME ZONE", LOAD_TIMESTAMPTZ, DUCKDB_TYPE_TIMESTAMP_TZ, 8, 6},
    {"TIMESTAMP_NS", LOAD_TIMESTAMP, DUCKDB_TYPE_TIMESTAMP_NS, 8, 9, "TIMESTAMP"},
    {"TIMESTAMPTZ_NS", LOAD_TIMESTAMPTZ, DUCKDB_TYPE_TIMESTAMP_TZ_NS, 8, 9, "TIMESTAMP WITH TIME ZONE"},
    {"TIMESTAMP_S", LOAD_TIMESTAMP, .stored_as = "TIMESTAMP"},
    {"TIMESTAMP_MS", LOAD_TIMESTAMP, .stored_as = "TIMESTAMP"},
    {"TIME_NS", LOAD_OTHER, .stored_as = "TIME"},
    {"UTINYINT", LOAD_EXACT, .stored_as = "SMALLINT"},
    {"USMALLINT", LOAD_EXACT, .stored_as = "INTEGER"},
    {"UINTEGER", LOAD_EXACT, .stored_as = "BIGINT"},
    {"UBIGINT", LOAD_EXACT, .stored_as = "DECIMAL(20,0)"},
    {"HUGEINT", LOAD_EXACT, .stored_as = "DECIMAL(38,0)"},
    {"UHUGEINT", LOAD_EXACT, .stored_as = "DECIMAL(38,0)"},
    {"ENUM", LOAD_TEXT, .stored_as = "VARCHAR"},
    {"JSON", LOAD_TEXT, .stored_as = "VARCHAR"},
    {"\"NULL\"", LOAD_OTHER, DUCKDB_TYPE_SQLNULL, .stored_as = "VARCHAR"},
};

tarn_strings tarn_load_split_list(tarn_arena *arena, tarn_str list) {
    tarn_strings parts = {0};
    size_t start = 0;
    char quote = 0;
    for (size_t at = 0, depth = 0; at < list.size; at++) {
        char c = list.data[at];
        if (quote) {
            if (c == quote) quote = 0;
        } else if (c == '"' || (c == '\'' && depth)) {
            quote = c;
        } else if (c == '(') {
            depth++;
        } else if (c == ')' && depth) {
            depth--;
        } else if (c == ',' && !depth) {
            PUSH(arena, &parts, tarn_str_copy(arena, tarn_load_trim((tarn_str){list.data + start, at - start})).data);
            start = at + 1;
        }
    }
    PUSH(arena, &parts, tarn_str_copy(arena, tarn_load_trim((tarn_str){list.data + start, list.size - start})).data);
    return parts;
}

static tarn_strings arguments_of(tarn_arena *arena, const char *sql) {
    const char *first = strchr(sql, '(') + 1;
    return tarn_load_split_list(arena, (tarn_str){first, strlen(first) - 1});
}

static load_type *parse(tarn_arena *arena, const char *sql);

/* `name TYPE`, where the name may be quoted. */
static const load_type *parse_field(tarn_arena *arena, const char *sql) {
    tarn_buf name = {.arena = arena};
    for (bool quoted = false; *sql && (quoted || *sql != ' '); sql++) {
        if (*sql == '"' && !(quoted && sql[1] == '"' && sql++))
            quoted = !quoted;
        else
            tarn_buf_char(&name, *sql);
    }
    load_type *field = parse(arena, *sql ? sql + 1 : sql);
    field->name = tarn_buf_finish(&name);
    return field;
}

static void parse_decimal(load_type *type) {
    char *comma;
    type->family = LOAD_EXACT;
    type->id = DUCKDB_TYPE_DECIMAL;
    type->precision = (int)strtol(strchr(type->sql, '(') + 1, &comma, 10);
    type->scale = (int)strtol(comma + 1, NULL, 10);
    type->size_bytes = type->precision <= 4 ? 2 : type->precision <= 9 ? 4 : type->precision <= 18 ? 8 : 16;
}

static load_type *parse(tarn_arena *arena, const char *sql) {
    load_type *type = NEW(arena, load_type);
    *type = (load_type){sql, LOAD_OTHER};
    if (tarn_text_ends(sql, "]")) {
        tarn_str element = {sql, (size_t)(strrchr(sql, '[') - sql)};
        type->family = LOAD_LIST;
        PUSH(arena, &type->children, parse(arena, tarn_str_copy(arena, element).data));
    } else if (tarn_text_starts(sql, "STRUCT(") || tarn_text_starts(sql, "MAP(")) {
        type->family = *sql == 'S' ? LOAD_STRUCT : LOAD_MAP;
        tarn_strings children = arguments_of(arena, sql);
        EACH(child, children)
            PUSH(arena, &type->children, *sql == 'S' ? parse_field(arena, *child) : parse(arena, *child));
    } else if (tarn_text_starts(sql, "DECIMAL(")) {
        parse_decimal(type);
    } else {
        for (size_t i = 0; i < COUNT(leaves); i++)
            if (tarn_str_equal(tarn_str_of(leaves[i].sql), (tarn_str){sql, strcspn(sql, "(")})) *type = leaves[i];
        type->sql = sql;
    }
    return type;
}

const load_type *tarn_load_type(tarn_arena *arena, const char *sql) {
    return parse(arena, sql);
}

typedef const char *leaf_mapping(const load_type *leaf);

static const char *map_leaves(tarn_arena *arena, const load_type *type, leaf_mapping *map) {
    if (type->family < LOAD_STRUCT) return map(type);
    tarn_strings children = {0};
    EACH(child, type->children) {
        const char *sql = map_leaves(arena, *child, map);
        if ((*child)->name) sql = tarn_text_format(arena, "%s %s", tarn_sql_identifier(arena, (*child)->name), sql);
        PUSH(arena, &children, sql);
    }
    const char *list = tarn_text_join(arena, children, ", ");
    if (type->family == LOAD_LIST) return tarn_text_format(arena, "%s[]", list);
    return tarn_text_format(arena, "%s(%s)", type->family == LOAD_MAP ? "MAP" : "STRUCT", list);
}

static const char *stored_leaf(const load_type *leaf) {
    return leaf->stored_as ? leaf->stored_as : leaf->sql;
}

static const char *stored_leaf_with_nanoseconds(const load_type *leaf) {
    return leaf->scale == 9 ? leaf->sql : stored_leaf(leaf);
}

static const char *text_leaf(const load_type *leaf) {
    (void)leaf;
    return "VARCHAR";
}

const load_type *tarn_load_storable_type(tarn_arena *arena, const load_type *type, bool nanoseconds) {
    return parse(arena, map_leaves(arena, type, nanoseconds ? stored_leaf_with_nanoseconds : stored_leaf));
}

const load_type *tarn_load_text_type(tarn_arena *arena, const load_type *type) {
    return parse(arena, map_leaves(arena, type, text_leaf));
}

bool tarn_load_equals_loosely(const load_type *type) {
    EACH(child, type->children)
        if (tarn_load_equals_loosely(*child)) return true;
    return type->family == LOAD_FLOAT || load_is_variant(type);
}
