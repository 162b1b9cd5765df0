/* A view as JSON, and back. */
#include "catalog/internal/shared.h"

json_t *tarn_json_from_strings(tarn_strings strings) {
    json_t *array = json_array();
    EACH(text, strings) json_array_append_new(array, json_string(*text));
    return array;
}

const char *tarn_view_text(tarn_arena *arena, const tarn_view *view) {
    json_auto_t *json = json_pack("{s:s, s:o, s:o}", "sql", view->sql, "aliases", tarn_json_from_strings(view->aliases),
                                  "column_comments", tarn_json_from_properties(&view->column_comments));
    return tarn_json_dump(arena, json);
}

tarn_error *tarn_view_parse(tarn_arena *arena, const char *text, tarn_view *out) {
    static const tarn_json_field fields[] = {
        FIELD(tarn_view, sql, "sql", REQUIRED),
        FIELD(tarn_view, aliases, "aliases", OPTIONAL),
        FIELD(tarn_view, column_comments, "column_comments", OPTIONAL),
        {0},
    };
    json_auto_t *json = NULL;
    TRY(tarn_json_parse(tarn_str_of(text), &json));
    return tarn_json_bind(arena, json, fields, out);
}
