/* Iceberg REST: views, as the Iceberg view specification lays them out. Tarn's have one representation, in the dialect
 * "duckdb", and an empty schema, since DuckDB finds a view's columns each time that it binds it. */
#include "base/time.h"
#include "catalog/rest/rest.h"

#include <strings.h>

#define DIALECT "duckdb"

static json_t *current_version(const json_t *metadata) {
    const json_t *versions = json_object_get(metadata, "versions");
    for (size_t i = 0; i < json_array_size(versions); i++) {
        json_t *version = json_array_get(versions, i);
        if (json_equal(json_object_get(version, "version-id"), json_object_get(metadata, "current-version-id")))
            return version;
    }
    return NULL;
}

tarn_error *tarn_rest_load_view(tarn_rest *self, tarn_arena *arena, tarn_entry *entry) {
    tarn_request request = {tarn_action_text(arena, "load", TARN_VIEW, entry->name),
                            .path = tarn_rest_entry_path(self, arena, TARN_VIEW, entry->name)};
    json_t *answer = NULL;
    TRY(tarn_service_send(self->service, arena, request, &answer));
    const json_t *metadata = json_object_get(answer, "metadata");
    const json_t *properties = json_object_get(metadata, "properties");
    entry->kind = TARN_VIEW;
    entry->id = tarn_member(metadata, "view-uuid");
    entry->comment = tarn_member(properties, "comment");
    if (!entry->id) return tarn_service_lacks(self->service, "view-uuid", entry->name);

    const json_t *version = current_version(metadata);
    const json_t *representations = json_object_get(version, "representations");
    // A new version would lose what another engine put in this one.
    if (tarn_member(properties, TARN_VIEW_DETAILS) && json_array_size(representations) == 1) entry->origin = version;
    const char *dialect = "another engine";
    for (size_t i = 0; i < json_array_size(representations); i++) {
        const json_t *representation = json_array_get(representations, i);
        dialect = tarn_member(representation, "dialect") ?: dialect;
        const char *sql = tarn_member(representation, "sql");
        if (strcasecmp(dialect, DIALECT) != 0 || !sql) continue;
        if (tarn_member(properties, TARN_VIEW_DETAILS))
            TRY(tarn_view_parse(arena, tarn_member(properties, TARN_VIEW_DETAILS), &entry->view));
        entry->view.sql = sql;
        return NULL;
    }
    entry->view = tarn_foreign_view(arena, entry->name, dialect);
    entry->origin = NULL;
    return NULL;
}

static json_t *empty_schema(void) {
    return json_pack("{s:s, s:i, s:[]}", "type", "struct", "schema-id", 0, "fields");
}

static json_t *version_of(const tarn_entry *entry, int schema_id) {
    return json_pack("{s:i, s:i, s:I, s:{s:s, s:s}, s:o, s:[{s:s, s:s, s:s}]}", "version-id", 1, "schema-id", schema_id,
                     "timestamp-ms", (json_int_t)tarn_time_now_ms(), "summary", "engine-name", "tarn", "engine-version",
                     TARN_VERSION, "default-namespace", tarn_json_from_strings(tarn_name_parent(entry->name)),
                     "representations", "type", "sql", "dialect", DIALECT, "sql", entry->view.sql);
}

static json_t *properties_of(tarn_arena *arena, const tarn_entry *entry) {
    tarn_view details = entry->view;
    details.sql = "";
    return json_pack("{s:s, s:s*}", TARN_VIEW_DETAILS, tarn_view_text(arena, &details), "comment", entry->comment);
}

json_t *tarn_rest_create_view_body(tarn_arena *arena, const tarn_entry *entry) {
    return json_pack("{s:s, s:o, s:o, s:o}", "name", tarn_name_last(entry->name), "schema", empty_schema(),
                     "view-version", version_of(entry, 0), "properties", properties_of(arena, entry));
}

json_t *tarn_rest_update_view_body(tarn_arena *arena, const tarn_entry *entry) {
    enum { LAST_ADDED = -1 };
    int schema_id = (int)json_integer_value(json_object_get(entry->origin, "schema-id"));
    json_t *updates = json_pack("[{s:s, s:o}, {s:s, s:i}, {s:s, s:o}]", "action", "add-view-version", "view-version",
                                version_of(entry, schema_id), "action", "set-current-view-version", "view-version-id",
                                LAST_ADDED, "action", "set-properties", "updates", properties_of(arena, entry));
    if (!entry->comment)
        json_array_append_new(updates, json_pack("{s:s, s:[s]}", "action", "remove-properties", "removals", "comment"));
    return json_pack("{s:[{s:s, s:s}], s:o}", "requirements", "type", "assert-view-uuid", "uuid", entry->id, "updates",
                     updates);
}
