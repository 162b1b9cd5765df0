#include "lake/reshape.h"

#include "engine/sql.h"

static const char *reshape_at(const tarn_reshape *reshape, tarn_arena *arena, const tarn_field *field,
                              const char *value, int depth);

/* A struct's default is made of its fields' defaults. */
static const char *initial_default_sql(tarn_arena *arena, const tarn_field *field) {
    if (field->type.kind != TARN_STRUCT || field->initial_default.form == TARN_NULL)
        return tarn_value_sql(arena, &field->type, field->initial_default);
    tarn_strings members = {0};
    EACH(child, field->type.children) PUSH(arena, &members, initial_default_sql(arena, child));
    return tarn_text_format(arena, "row(%s)::%s", tarn_text_join(arena, members, ", "),
                            tarn_type_sql(arena, &field->type));
}

/* NULL if no field changes. */
static const char *pack_fields(const tarn_reshape *reshape, tarn_arena *arena, const tarn_fields *fields,
                               const char *value, bool is_map_entry, int depth) {
    tarn_strings members = {0};
    bool finds_fields = reshape->position && !is_map_entry, changed = finds_fields;
    EACH(child, *fields) {
        const char *name = reshape->as_stored && !is_map_entry ? child->stored_name : child->name;
        size_t position = finds_fields ? reshape->position(reshape, child) : (size_t)(child - fields->items) + 1;
        const char *before = tarn_text_format(arena, "struct_extract_at(%s, %zu)", value, position);
        const char *after =
            position ? reshape_at(reshape, arena, child, before, depth) : initial_default_sql(arena, child);
        bool dropped = reshape->as_stored && child->type.kind == TARN_VOID;
        changed |= dropped || after != before || !tarn_text_equal(name, child->name);
        if (!dropped)
            PUSH(arena, &members, tarn_text_format(arena, "%s := %s", tarn_sql_identifier(arena, name), after));
    }
    return changed ? tarn_text_format(arena, "struct_pack(%s)", tarn_text_join(arena, members, ", ")) : NULL;
}

static const char *reshape_at(const tarn_reshape *reshape, tarn_arena *arena, const tarn_field *field,
                              const char *value, int depth) {
    const tarn_fields *children = &field->type.children;
    const char *item = tarn_text_format(arena, "_tarn$item_%d", depth);
    switch (field->type.kind) {
    case TARN_STRUCT: {
        const char *packed = pack_fields(reshape, arena, children, value, false, depth);
        return packed ? tarn_text_format(arena, "CASE WHEN %s IS NOT NULL THEN %s END", value, packed) : value;
    }
    case TARN_LIST: {
        const char *element = reshape_at(reshape, arena, &children->items[0], item, depth + 1);
        if (element == item) return value;
        return tarn_text_format(arena, "list_transform(%s, lambda %s: %s)", value, item, element);
    }
    case TARN_MAP: {
        const char *entry = pack_fields(reshape, arena, children, item, true, depth + 1);
        if (!entry) return value;
        return tarn_text_format(arena, "map_from_entries(list_transform(map_entries(%s), lambda %s: %s))", value, item,
                                entry);
    }
    default: return reshape->leaf ? reshape->leaf(reshape, arena, field, value) : value;
    }
}

const char *tarn_reshape_sql(const tarn_reshape *reshape, tarn_arena *arena, const tarn_field *field,
                             const char *value) {
    return reshape_at(reshape, arena, field, value, 0);
}
