#include "delta/checkpoint/schema.h"

#include "engine/sql.h"

#include <string.h>

#define TEXT_MAP "\"MAP(VARCHAR, VARCHAR)\""
#define FILE_MEMBERS \
    "\"path\": \"VARCHAR\", \"partitionValues\": " TEXT_MAP ", \"size\": \"BIGINT\", \"dataChange\": \"BOOLEAN\"," \
    "\"deletionVector\": {\"storageType\": \"VARCHAR\", \"pathOrInlineDv\": \"VARCHAR\", \"offset\": \"INTEGER\"," \
    "                     \"sizeInBytes\": \"INTEGER\", \"cardinality\": \"BIGINT\"}," \
    "\"baseRowId\": \"BIGINT\", \"defaultRowCommitVersion\": \"BIGINT\""

static const struct {
    const char *action, *type;
    bool only_v2;
} actions[] = {
    {"add",
     "{" FILE_MEMBERS ", \"modificationTime\": \"BIGINT\", \"tags\": " TEXT_MAP
     ", \"clusteringProvider\": \"VARCHAR\", \"stats\": \"VARCHAR\"}",
     false},
    {"remove", "{" FILE_MEMBERS ", \"deletionTimestamp\": \"BIGINT\", \"extendedFileMetadata\": \"BOOLEAN\"}", false},
    {"metaData",
     "{\"id\": \"VARCHAR\", \"name\": \"VARCHAR\", \"description\": \"VARCHAR\","
     " \"format\": {\"provider\": \"VARCHAR\", \"options\": " TEXT_MAP "}, \"schemaString\": \"VARCHAR\","
     " \"partitionColumns\": [\"VARCHAR\"], \"configuration\": " TEXT_MAP ", \"createdTime\": \"BIGINT\"}",
     false},
    {"protocol",
     "{\"minReaderVersion\": \"INTEGER\", \"minWriterVersion\": \"INTEGER\","
     " \"readerFeatures\": [\"VARCHAR\"], \"writerFeatures\": [\"VARCHAR\"]}",
     false},
    {"txn", "{\"appId\": \"VARCHAR\", \"version\": \"BIGINT\", \"lastUpdated\": \"BIGINT\"}", false},
    {"domainMetadata", "{\"domain\": \"VARCHAR\", \"configuration\": \"VARCHAR\", \"removed\": \"BOOLEAN\"}", false},
    {"checkpointMetadata", "{\"version\": \"BIGINT\", \"tags\": " TEXT_MAP "}", true},
    {"sidecar",
     "{\"path\": \"VARCHAR\", \"sizeInBytes\": \"BIGINT\", \"modificationTime\": \"BIGINT\", \"tags\": " TEXT_MAP "}",
     true},
};

// The struct, at or below `root`, that holds a column's entry.
static json_t *holder_of(json_t *root, const tarn_field *field) {
    if (!field->parent) return root;
    json_t *outer = holder_of(root, field->parent);
    if (!json_object_get(outer, field->parent->stored_name))
        json_object_set_new(outer, field->parent->stored_name, json_object());
    return json_object_get(outer, field->parent->stored_name);
}

static void set_column(tarn_arena *arena, json_t *root, const tarn_field *field, const tarn_type *type) {
    json_object_set_new(holder_of(root, field), field->stored_name, json_string(tarn_type_sql(arena, type)));
}

// Delta protocol, "Checkpoints": stats_parsed and partitionValues_parsed.
static void add_parsed(tarn_arena *arena, const tarn_delta_layout *layout, json_t *add) {
    json_t *bounds = json_object(), *null_counts = json_object(), *partition = json_object();
    EACH(item, layout->indexed) {
        const tarn_field *field = *item;
        if (field->type.kind != TARN_VOID) set_column(arena, null_counts, field, &(tarn_type){.kind = TARN_INT64});
        if (field->type.kind > TARN_BOOLEAN && field->type.kind <= TARN_STRING)
            set_column(arena, bounds, field, &field->type);
    }
    EACH(field, layout->partitioning.fields) set_column(arena, partition, field->source, &field->source->type);
    json_object_set_new(add, "stats_parsed",
                        json_pack("{ss so sO so ss}", "numRecords", "BIGINT", "minValues", bounds, "maxValues", bounds,
                                  "nullCount", null_counts, "tightBounds", "BOOLEAN"));
    json_object_set_new(add, "partitionValues_parsed", partition);
}

json_t *tarn_delta_columns_new(tarn_arena *arena, const tarn_delta_layout *layout) {
    json_t *columns = tarn_json_keep(arena, json_object());
    for (size_t i = 0; i < COUNT(actions); i++)
        if (!actions[i].only_v2 || tarn_delta_supports(layout, DELTA_V2_CHECKPOINT))
            json_object_set_new(columns, actions[i].action, json_loads(actions[i].type, 0, NULL));
    json_t *add = json_object_get(columns, "add");
    if (!layout->settings.stats_as_json) json_object_del(add, "stats");
    if (layout->settings.stats_as_struct) add_parsed(arena, layout, add);
    return columns;
}

static const char *scalar_type(const json_t *value) {
    return json_is_boolean(value)   ? "BOOLEAN"
           : json_is_integer(value) ? "BIGINT"
           : json_is_real(value)    ? "DOUBLE"
                                    : "VARCHAR";
}

// A type for `value` and for all that `type`, which may be NULL, was the type of. Text can hold any value.
static json_t *covering(json_t *type, const json_t *value) {
    if (json_is_null(value)) return json_incref(type);
    const char *name = json_string_value(type), *key;
    json_t *item;
    if (json_is_object(value) && (!type || json_is_object(type))) {
        type = json_incref(type) ?: json_object();
        json_object_foreach((json_t *)value, key, item)
            json_object_set_new(type, key, covering(json_object_get(type, key), item));
        return type;
    }
    if (json_is_array(value) && (!type || json_is_array(type))) {
        type = json_incref(type) ?: json_array();
        for (size_t i = 0; i < json_array_size(value); i++) {
            json_t *element = covering(json_array_get(type, 0), json_array_get(value, i));
            json_array_clear(type);
            json_array_append_new(type, element);
        }
        return type;
    }
    if (!type) return json_string(scalar_type(value));
    bool fits =
        tarn_text_equal(name, scalar_type(value)) || (json_is_integer(value) && tarn_text_equal(name, "DOUBLE"));
    return fits ? json_incref(type) : json_string("VARCHAR");
}

void tarn_delta_columns_cover(json_t *columns, const char *action, const json_t *instance) {
    json_auto_t *known = NULL; // whatever an instance holds, readers expect these types
    for (size_t i = 0; i < COUNT(actions); i++)
        if (strcmp(actions[i].action, action) == 0) known = json_loads(actions[i].type, 0, NULL);
    json_t *type = json_object_get(columns, action), *value;
    const char *key;
    json_object_foreach((json_t *)instance, key, value)
        if (!json_object_get(known, key)) json_object_set_new(type, key, covering(json_object_get(type, key), value));
}

// NULL for a struct or a list in which no value was ever seen.
static const char *type_sql(tarn_arena *arena, json_t *type) {
    if (json_is_array(type)) {
        const char *element = type_sql(arena, json_array_get(type, 0));
        return element ? tarn_text_format(arena, "%s[]", element) : NULL;
    }
    if (!json_is_object(type)) return json_string_value(type);
    tarn_strings members = {0};
    const char *key;
    json_t *member;
    json_object_foreach(type, key, member) {
        const char *sql = type_sql(arena, member);
        if (sql) PUSH(arena, &members, tarn_text_format(arena, "%s %s", tarn_sql_identifier(arena, key), sql));
    }
    return members.count ? tarn_text_format(arena, "STRUCT(%s)", tarn_text_join(arena, members, ", ")) : NULL;
}

const char *tarn_delta_columns_sql(tarn_arena *arena, json_t *columns) {
    tarn_strings members = {0};
    const char *action;
    json_t *type;
    json_object_foreach(columns, action, type)
        PUSH(arena, &members,
             tarn_text_format(arena, "'%s': %s", action, tarn_sql_literal(arena, type_sql(arena, type))));
    return tarn_text_format(arena, "{%s}", tarn_text_join(arena, members, ", "));
}
