/* View metadata (the view spec), and the REST protocol's updates of it. */
#include "avro/compression.h"
#include "base/time.h"
#include "iceberg/metadata/metadata.h"
#include "iceberg/rest/common.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { DEFAULT_HISTORY_LENGTH = 10 };

typedef struct {
    json_t *view;
    int64_t last_schema_id, last_version_id; // ICEBERG_LAST_ADDED until one is added
} editor;

static json_t *find_version(json_t *view, int64_t id) {
    return tarn_iceberg_json_find(json_object_get(view, "versions"), "version-id", id);
}

static json_t *current_version(json_t *view) {
    return find_version(view, number_at(view, "current-version-id"));
}

static json_t *find_dialect(json_t *version, const char *dialect) {
    size_t i;
    json_t *query;
    json_array_foreach(json_object_get(version, "representations"), i, query)
        if (!strcasecmp(text_at(query, "dialect") ?: "", dialect)) return query;
    return NULL;
}

/* Adds `member` under the next id unless the list has its like, and gives the id. The first of `ignored` is its key. */
static int64_t add_once(json_t *list, json_t *member, const char *const *ignored, int64_t first_id) {
    json_t *alike = tarn_iceberg_find_alike(list, member, ignored);
    if (alike) return number_at(alike, *ignored);
    int64_t id = tarn_iceberg_next_id(list, *ignored, first_id);
    json_object_set_new(member, *ignored, json_integer(id));
    json_array_append(list, member);
    return id;
}

static tarn_error *assign_uuid(editor *edit, json_t *uuid) {
    json_t *earlier = json_object_get(edit->view, "view-uuid");
    if (earlier && !json_equal(earlier, uuid)) return tarn_fail(TARN_INVALID, "cannot change a view's UUID");
    json_object_set(edit->view, "view-uuid", uuid);
    return NULL;
}

static tarn_error *upgrade_format(editor *edit, json_t *version) {
    if (json_equal(json_object_get(edit->view, "format-version"), version)) return NULL;
    return tarn_fail(TARN_UNSUPPORTED, "view format version %lld is not supported", json_integer_value(version));
}

static tarn_error *set_location(editor *edit, json_t *location) {
    json_object_set(edit->view, "location", location);
    return NULL;
}

static tarn_error *set_properties(editor *edit, json_t *properties) {
    json_object_update(json_object_get(edit->view, "properties"), properties);
    return tarn_iceberg_check_strings(properties);
}

static tarn_error *remove_properties(editor *edit, json_t *keys) {
    for (size_t i = 0; i < json_array_size(keys); i++)
        json_object_del(json_object_get(edit->view, "properties"), json_string_value(json_array_get(keys, i)) ?: "");
    return NULL;
}

static tarn_error *add_schema(editor *edit, json_t *schema) {
    edit->last_schema_id =
        add_once(json_object_get(edit->view, "schemas"), schema, (const char *const[]){"schema-id", NULL}, 0);
    return tarn_iceberg_check_schema(schema, ICEBERG_NEWEST_FORMAT);
}

static tarn_error *add_version(editor *edit, json_t *version) {
    json_t *queries = json_object_get(version, "representations"), *schema_id = json_object_get(version, "schema-id");
    if (!json_array_size(queries) || !json_is_integer(schema_id) ||
        !json_is_integer(json_object_get(version, "timestamp-ms")) ||
        !json_is_object(json_object_get(version, "summary")) ||
        !json_is_array(json_object_get(version, "default-namespace")))
        return tarn_fail(TARN_INVALID, "a view version needs \"representations\", \"schema-id\", \"timestamp-ms\", "
                                       "\"summary\" and \"default-namespace\"");
    if (json_integer_value(schema_id) == ICEBERG_LAST_ADDED) json_integer_set(schema_id, edit->last_schema_id);
    if (!tarn_iceberg_json_find(json_object_get(edit->view, "schemas"), "schema-id", json_integer_value(schema_id)))
        return tarn_fail(TARN_INVALID, "the view has no schema %lld", json_integer_value(schema_id));
    size_t i;
    json_t *query;
    json_array_foreach(queries, i, query) {
        const char *dialect = text_at(query, "dialect");
        if (!dialect || !text_at(query, "sql"))
            return tarn_fail(TARN_INVALID, "a view's representation needs \"sql\" and \"dialect\"");
        if (find_dialect(version, dialect) != query) // in the words by which clients know it
            return tarn_fail(TARN_INVALID, "Invalid view version: Cannot add multiple queries for dialect %s", dialect);
    }
    edit->last_version_id = add_once(json_object_get(edit->view, "versions"), version,
                                     (const char *const[]){"version-id", "timestamp-ms", NULL}, 1);
    return NULL;
}

static tarn_error *choose_version(editor *edit, json_t *chosen) {
    int64_t id = json_integer_value(chosen) == ICEBERG_LAST_ADDED ? edit->last_version_id : json_integer_value(chosen);
    json_t *version = find_version(edit->view, id), *log = json_object_get(edit->view, "version-log");
    if (!version) return tarn_fail(TARN_INVALID, "the view has no version %" PRId64, id);
    if (version == current_version(edit->view)) return NULL;
    json_object_set_new(edit->view, "current-version-id", json_integer(id));
    bool is_return = tarn_iceberg_json_find(log, "version-id", id);
    json_int_t time_ms = is_return ? tarn_time_now_ms() : number_at(version, "timestamp-ms");
    json_array_append_new(log, json_pack("{s:I, s:I}", "timestamp-ms", time_ms, "version-id", (json_int_t)id));
    return NULL;
}

static tarn_error *apply(editor *edit, json_t *update) {
    static const struct {
        const char *name, *argument;
        json_type type;
        tarn_error *(*apply)(editor *edit, json_t *argument);
    } actions[] = {
        {"assign-uuid", "uuid", JSON_STRING, assign_uuid},
        {"upgrade-format-version", "format-version", JSON_INTEGER, upgrade_format},
        {"set-location", "location", JSON_STRING, set_location},
        {"set-properties", "updates", JSON_OBJECT, set_properties},
        {"remove-properties", "removals", JSON_ARRAY, remove_properties},
        {"add-schema", "schema", JSON_OBJECT, add_schema},
        {"add-view-version", "view-version", JSON_OBJECT, add_version},
        {"set-current-view-version", "view-version-id", JSON_INTEGER, choose_version},
    };
    const char *name = text_at(update, "action") ?: "";
    for (size_t i = 0; i < COUNT(actions); i++) {
        if (strcmp(actions[i].name, name) != 0) continue;
        json_t *argument = json_object_get(update, actions[i].argument);
        if (argument && json_typeof(argument) == actions[i].type) return actions[i].apply(edit, argument);
        return tarn_fail(TARN_INVALID, "the update \"%s\" has no valid \"%s\"", name, actions[i].argument);
    }
    return tarn_fail(TARN_UNSUPPORTED, "the update \"%s\" is not supported for a view", name);
}

static tarn_error *expire_versions(json_t *view, const tarn_properties *properties) {
    int64_t length = DEFAULT_HISTORY_LENGTH;
    TRY(tarn_properties_i64(properties, "version.history.num-entries", &length));
    json_t *versions = json_object_get(view, "versions"), *log = json_object_get(view, "version-log");
    while (json_array_size(versions) > 1 && (int64_t)json_array_size(versions) > length)
        json_array_remove(versions, json_array_get(versions, 0) == current_version(view));
    // As in a table's snapshot log, all before a gap goes too.
    bool is_past_gap = false;
    for (size_t i = json_array_size(log); i--;) {
        is_past_gap |= !find_version(view, number_at(json_array_get(log, i), "version-id"));
        if (is_past_gap) json_array_remove(log, i);
    }
    return NULL;
}

static tarn_error *index_view(tarn_arena *arena, json_t *view, tarn_iceberg_document *out) {
    static const tarn_json_field fields[] = {
        FIELD(tarn_iceberg_document, uuid, "view-uuid", REQUIRED),
        FIELD(tarn_iceberg_document, location, "location", REQUIRED),
        FIELD(tarn_iceberg_document, properties, "properties", OPTIONAL),
        {0},
    };
    *out = (tarn_iceberg_document){.parsed = view};
    TRY(tarn_json_bind(arena, view, fields, out));
    return current_version(view) ? NULL : tarn_fail(TARN_DAMAGED, "the view has no current version");
}

static tarn_error *read_view(tarn_arena *arena, tarn_str bytes, tarn_iceberg_document *out) {
    json_t *view;
    TRY(tarn_gunzip(arena, bytes, ICEBERG_MAX_DOCUMENT_BYTES, &bytes));
    TRY(tarn_json_parse(bytes, &view));
    TRY(index_view(arena, tarn_json_keep(arena, view), out));
    out->text = bytes;
    return NULL;
}

static tarn_error *check_requirement(const tarn_iceberg_document *base, json_t *requirement) {
    if (!tarn_text_equal(text_at(requirement, "type"), "assert-view-uuid"))
        return tarn_fail(TARN_UNSUPPORTED, "the only requirement of a view is \"assert-view-uuid\"");
    if (base && !strcasecmp(base->uuid, text_at(requirement, "uuid") ?: "")) return NULL;
    return tarn_fail(TARN_CONFLICT, "Requirement failed: view UUID does not match");
}

static tarn_error *update_view(tarn_arena *arena, const tarn_iceberg_document *base, const char *base_url,
                               json_t *requirements, json_t *given, tarn_iceberg_document *out) {
    (void)base_url;
    for (size_t i = 0; i < json_array_size(requirements); i++)
        TRY(check_requirement(base, json_array_get(requirements, i)));
    json_t *view = tarn_json_keep(arena, base ? json_deep_copy(base->parsed) : json_object());
    json_object_update_missing_new(view, json_pack("{s:i, s:{}, s:[], s:[], s:[]}", "format-version", 1, "properties",
                                                   "schemas", "versions", "version-log"));
    json_auto_t *updates = json_deep_copy(given);
    editor edit = {view, ICEBERG_LAST_ADDED, ICEBERG_LAST_ADDED};
    for (size_t i = 0; i < json_array_size(updates); i++) TRY(apply(&edit, json_array_get(updates, i)));
    TRY(index_view(arena, view, out));
    TRY(expire_versions(view, &out->properties));
    out->text = tarn_str_of(tarn_json_dump(arena, view));
    return NULL;
}

static tarn_error *view_creation(tarn_arena *arena, json_t *request, json_t *updates) {
    (void)arena;
    json_t *version = json_copy(json_object_get(request, "view-version"));
    json_t *properties = json_object_get(request, "properties");
    json_object_set_new(version, "schema-id", json_integer(ICEBERG_LAST_ADDED));
    add_update(updates, "add-schema", "schema", json_incref(json_object_get(request, "schema")));
    add_update(updates, "add-view-version", "view-version", version);
    add_update(updates, "set-current-view-version", "view-version-id", json_integer(ICEBERG_LAST_ADDED));
    if (properties && !json_is_null(properties))
        add_update(updates, "set-properties", "updates", json_incref(properties));
    return NULL;
}

const tarn_iceberg_rest_ops tarn_iceberg_rest_views = {read_view, view_creation, update_view};

const char *tarn_iceberg_view_sql(tarn_arena *arena, const tarn_iceberg_document *view, const char *dialect,
                                  tarn_strings *default_namespace) {
    json_t *version = current_version((json_t *)view->parsed);
    *default_namespace = (tarn_strings){0};
    tarn_error_free(tarn_json_bind_strings(arena, json_object_get(version, "default-namespace"), default_namespace));
    return text_at(find_dialect(version, dialect), "sql");
}
