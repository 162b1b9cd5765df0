#include "iceberg/metadata/partition_names.h"

#include <inttypes.h>
#include <string.h>

static int64_t number(json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static const char *name_of(json_t *field) {
    return json_string_value(json_object_get(field, "name")) ?: "";
}

/* By a path such as "a.b", whose dots may also be part of a name. */
static json_t *find_column(json_t *type, const char *path) {
    size_t i;
    json_t *field;
    json_array_foreach(json_object_get(type, "fields"), i, field) {
        if (!tarn_text_starts(path, name_of(field))) continue;
        const char *rest = path + strlen(name_of(field));
        if (!*rest) return field;
        json_t *nested = *rest == '.' ? find_column(json_object_get(field, "type"), rest + 1) : NULL;
        if (nested) return nested;
    }
    return NULL;
}

static bool is_shadowed(json_t *schema, json_t *field) {
    json_t *column = find_column(schema, name_of(field));
    return column && number(column, "id") != number(field, "source-id");
}

static bool is_taken(json_t *schema, json_t *fields, const char *name) {
    size_t i;
    json_t *field;
    json_array_foreach(fields, i, field)
        if (tarn_text_equal(name_of(field), name)) return true;
    return find_column(schema, name) != NULL;
}

/* A copy of the spec, in which the field at `index` has a free name. */
static json_t *with_field_renamed(json_t *schema, json_t *spec, size_t index) {
    SCOPED(tarn_arena) scratch = {0};
    json_t *copy = json_deep_copy(spec), *fields = json_object_get(copy, "fields");
    json_t *field = json_array_get(fields, index);
    const char *name = name_of(field);
    while (is_taken(schema, fields, name))
        name = tarn_text_format(&scratch, "%s_%" PRId64, name, number(field, "field-id"));
    json_object_set_new(field, "name", json_string(name));
    return copy;
}

void tarn_iceberg_rename_shadowed_fields(json_t *metadata) {
    json_t *schema = tarn_iceberg_json_find(json_object_get(metadata, "schemas"), "schema-id",
                                            number(metadata, "current-schema-id"));
    json_t *specs = json_object_get(metadata, "partition-specs"), *spec;
    size_t i;
    json_array_foreach(specs, i, spec) {
        for (size_t j = 0; j < json_array_size(json_object_get(spec, "fields")); j++) {
            if (!is_shadowed(schema, json_array_get(json_object_get(spec, "fields"), j))) continue;
            spec = with_field_renamed(schema, spec, j);
            json_array_set_new(specs, i, spec);
        }
    }
}

const char *tarn_iceberg_newly_shadowed_field(const tarn_iceberg_metadata *before, const tarn_iceberg_metadata *after) {
    json_t *old_schema = tarn_iceberg_find_schema(before, before->schema_id);
    json_t *new_schema = tarn_iceberg_find_schema(after, after->schema_id), *field;
    size_t i;
    EACH(spec, before->specs)
        json_array_foreach(spec->json, i, field)
            if (is_shadowed(new_schema, field) && !is_shadowed(old_schema, field)) return name_of(field);
    return NULL;
}
