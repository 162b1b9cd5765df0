#include "catalog/name.h"

#include "engine/sql.h"

#include <string.h>
#include <strings.h>

const char *tarn_name_text(tarn_arena *arena, tarn_strings name) {
    return tarn_text_join(arena, name, ".");
}

const char *tarn_name_as_typed(tarn_arena *arena, tarn_strings name) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    tarn_strings parts = {0};
    EACH(part, name) PUSH(arena, &parts, (*part)[strspn(*part, plain)] ? tarn_sql_identifier(arena, *part) : *part);
    return tarn_text_join(arena, parts, ".");
}

bool tarn_name_equal(tarn_strings a, tarn_strings b) {
    if (a.count != b.count) return false;
    for (size_t i = 0; i < a.count; i++)
        if (strcasecmp(a.items[i], b.items[i]) != 0) return false;
    return true;
}

tarn_str tarn_name_key(tarn_arena *arena, tarn_strings name) {
    tarn_buf key = {.arena = arena};
    EACH(part, name) {
        for (const char *c = *part; *c; c++) tarn_buf_char(&key, (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c));
        tarn_buf_char(&key, '\0');
    }
    return tarn_buf_bytes(&key);
}

const char *tarn_name_last(tarn_strings name) {
    return name.items[name.count - 1];
}

tarn_strings tarn_name_parent(tarn_strings name) {
    return (tarn_strings){.items = name.items, .count = name.count - 1, .capacity = name.count - 1};
}

tarn_strings tarn_name_copy(tarn_arena *arena, tarn_strings name) {
    tarn_strings copy = {0};
    EACH(part, name) PUSH(arena, &copy, tarn_text_copy(arena, *part));
    return copy;
}

tarn_strings tarn_name_child(tarn_arena *arena, tarn_strings parent, const char *part) {
    tarn_strings child = tarn_name_copy(arena, parent);
    PUSH(arena, &child, tarn_text_copy(arena, part));
    return child;
}
