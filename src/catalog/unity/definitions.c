/* Unity Catalog keeps a copy of each Delta table's columns, properties and comment. */
#include "catalog/unity/unity.h"
#include "catalog/unity_columns.h"

#include <inttypes.h>
#include <string.h>

/* The table's own, and those that only the catalog keeps. */
static json_t *all_properties(const tarn_step *step) {
    json_t *properties = tarn_json_from_properties(&step->table->properties);
    if (step->kind != TARN_COMMIT_TABLE)
        json_object_update_new(properties, tarn_json_from_properties(&step->entry.properties));
    return properties;
}

/* The classic API has no place for a managed table's protocol and version but its properties. */
static json_t *classic_properties(tarn_arena *arena, const tarn_step *step, const tarn_delta_description *delta) {
    json_t *properties = all_properties(step);
    if (step->entry.is_external) return properties;
    tarn_properties more = {0};
    const json_t *features = json_object_get(delta->protocol, "writerFeatures");
    for (size_t i = 0; i < json_array_size(features); i++)
        tarn_properties_set(arena, &more,
                            tarn_text_format(arena, "delta.feature.%s", json_string_value(json_array_get(features, i))),
                            "supported");
    tarn_properties_set(arena, &more, "delta.minReaderVersion",
                        tarn_json_dump(arena, json_object_get(delta->protocol, "minReaderVersion")));
    tarn_properties_set(arena, &more, "delta.minWriterVersion",
                        tarn_json_dump(arena, json_object_get(delta->protocol, "minWriterVersion")));
    tarn_properties_set(arena, &more, "delta.lastUpdateVersion",
                        tarn_text_format(arena, "%" PRId64, step->commit->file.number));
    tarn_properties_set(arena, &more, "delta.lastCommitTimestamp",
                        tarn_text_format(arena, "%" PRId64, step->commit->file.timestamp_ms));
    json_object_update_new(properties, tarn_json_from_properties(&more));
    return properties;
}

tarn_error *tarn_unity_classic_create_body(const tarn_unity *self, tarn_arena *arena, const tarn_step *step,
                                           json_t **out) {
    tarn_delta_description delta;
    TRY(tarn_delta_describe(arena, step->table, &delta));
    const tarn_unity_table *table = step->entry.origin;
    tarn_strings full = tarn_unity_full_name(self, arena, step->entry.name);
    *out = json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:s*, s:o, s:o}", "catalog_name", full.items[0], "schema_name",
                     full.items[1], "name", full.items[2], "table_type", table->is_managed ? "MANAGED" : "EXTERNAL",
                     "data_source_format", "DELTA", "storage_location", table->storage_location, "comment",
                     step->table->comment, "columns", tarn_unity_columns(arena, step->table, &delta), "properties",
                     classic_properties(arena, step, &delta));
    return NULL;
}

tarn_error *tarn_unity_preview_metadata(tarn_arena *arena, const tarn_step *step, json_t **out) {
    tarn_delta_description delta;
    TRY(tarn_delta_describe(arena, step->table, &delta));
    *out = json_pack("{s:s*, s:{s:o}, s:{s:o}}", "description", step->table->comment, "schema", "columns",
                     tarn_unity_columns(arena, step->table, &delta), "properties", "properties",
                     classic_properties(arena, step, &delta));
    return NULL;
}

tarn_error *tarn_unity_delta_create_body(tarn_arena *arena, const tarn_step *step, json_t **out) {
    tarn_delta_description delta;
    TRY(tarn_delta_describe(arena, step->table, &delta));
    const tarn_unity_table *table = step->entry.origin;
    *out = json_pack("{s:s, s:s, s:s, s:s*, s:o, s:o*, s:o, s:o, s:O*, s:I}", "name", tarn_name_last(step->entry.name),
                     "location", table->storage_location, "table-type", "MANAGED", "comment", step->table->comment,
                     "columns", tarn_unity_kebab_case(arena, delta.schema), "partition-columns",
                     json_deep_copy(delta.partition_columns), "protocol", tarn_unity_kebab_case(arena, delta.protocol),
                     "properties", all_properties(step), "domain-metadata",
                     json_object_size(delta.domains) ? delta.domains : NULL, "last-commit-timestamp-ms",
                     (json_int_t)step->commit->file.timestamp_ms);
    return NULL;
}

static void add_update(json_t *updates, const char *action, const char *key, json_t *value) {
    json_array_append_new(updates, json_pack("{s:s, s:o}", "action", action, key, value));
}

/* Sets what is new or changed among the members of an object, and removes what is gone. */
static void add_differences(json_t *updates, json_t *before, json_t *after, const char *noun,
                            const char *removals_key) {
    SCOPED(tarn_arena) arena = {0};
    json_auto_t *changed = json_object();
    json_auto_t *removed = json_array();
    const char *key;
    json_t *value;
    json_object_foreach(after, key, value)
        if (!json_equal(value, json_object_get(before, key))) json_object_set(changed, key, value);
    json_object_foreach(before, key, value)
        if (!json_object_get(after, key)) json_array_append_new(removed, json_string(key));
    if (json_object_size(changed))
        add_update(updates, tarn_text_format(&arena, "set-%s", noun), "updates", json_incref(changed));
    if (json_array_size(removed))
        add_update(updates, tarn_text_format(&arena, "remove-%s", noun), removals_key, json_incref(removed));
}

tarn_error *tarn_unity_definition_updates(tarn_arena *arena, const tarn_step *step, json_t *updates) {
    tarn_delta_description was = {0};
    tarn_delta_description is;
    const tarn_snapshot *before = step->before;
    if (before) TRY(tarn_delta_describe(arena, before, &was));
    TRY(tarn_delta_describe(arena, step->table, &is));
    if (!json_equal(was.protocol, is.protocol))
        add_update(updates, "set-protocol", "protocol", tarn_unity_kebab_case(arena, is.protocol));
    if (!json_equal(was.schema, is.schema) || !json_equal(was.partition_columns, is.partition_columns)) {
        add_update(updates, "set-columns", "columns", tarn_unity_kebab_case(arena, is.schema));
        add_update(updates, "set-partition-columns", "partition-columns",
                   json_deep_copy(is.partition_columns) ?: json_array());
    }
    if (!tarn_text_equal(before ? before->comment : NULL, step->table->comment))
        add_update(updates, "set-table-comment", "comment", json_string(step->table->comment ?: ""));
    json_auto_t *old_properties = before ? tarn_json_from_properties(&before->properties) : NULL;
    json_auto_t *new_properties = all_properties(step);
    add_differences(updates, old_properties, new_properties, "properties", "removals");
    if (!step->entry.is_external) add_differences(updates, was.domains, is.domains, "domain-metadata", "domains");
    return NULL;
}
