/* Every change to table metadata is a list of the REST protocol's updates, whichever catalog decides it. */
#include "base/time.h"
#include "iceberg/metadata/partition_names.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { LAST_ADDED = -1, DEFAULT_METADATA_LOG_LENGTH = 100 };

/* Schemas, partition specs and sort orders are added and chosen in the same way. */
typedef struct {
    const char *member, *list, *id, *current, *last_field_id;
} family;
static const family schemas = {"schema", "schemas", "schema-id", "current-schema-id", "last-column-id"};
static const family specs = {"spec", "partition-specs", "spec-id", "default-spec-id", "last-partition-id"};
static const family sort_orders = {"sort-order", "sort-orders", "order-id", "default-sort-order-id", NULL};

typedef struct {
    tarn_arena *arena;
    tarn_iceberg_metadata *metadata;
    json_t *json;       // the metadata's
    json_t *last_added; // an id for each family
    int64_t now_ms;
} editor;

typedef struct action action;
struct action {
    const char *name, *argument;
    json_type type; // of the argument
    tarn_error *(*apply)(editor *edit, const action *kind, json_t *argument, json_t *update);
    const family *family;
    const char *key;
};

static int64_t number(json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void raise_to(json_t *object, const char *key, int64_t floor) {
    json_object_set_new(object, key, json_integer(MAX(number(object, key), floor)));
}

static bool holds_number(json_t *array, int64_t wanted) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_integer_value(json_array_get(array, i)) == wanted) return true;
    return false;
}

#define UPDATE(name) static tarn_error *name(editor *edit, const action *kind, json_t *argument, json_t *update)
#pragma GCC diagnostic ignored "-Wunused-parameter"

UPDATE(set_key) {
    json_object_set(edit->json, kind->key, argument);
    return NULL;
}

UPDATE(upgrade_format) {
    int64_t from = number(edit->json, "format-version"), to = json_integer_value(argument);
    if (to < from || to > ICEBERG_NEWEST_FORMAT)
        return tarn_fail(TARN_INVALID, "cannot change Iceberg format version %" PRId64 " to %" PRId64, from, to);
    raise_to(edit->json, "format-version", to);
    if (to >= 2) raise_to(edit->json, "last-sequence-number", 0);
    if (to >= 3) raise_to(edit->json, "next-row-id", 0);
    return NULL;
}

UPDATE(add_member) {
    const family *of = kind->family;
    json_t *list = json_object_get(edit->json, of->list);
    int64_t id = number(argument, of->id);
    if (tarn_iceberg_json_find(list, of->id, id))
        return tarn_fail(TARN_CONFLICT, "conflict: another commit added %s %" PRId64, of->member, id);
    json_array_append(list, argument);
    json_object_set_new(edit->last_added, of->member, json_integer(id));
    if (of->last_field_id) raise_to(edit->json, of->last_field_id, tarn_iceberg_highest_id(argument));
    return NULL;
}

UPDATE(choose_member) {
    const family *of = kind->family;
    json_t *id = json_integer_value(argument) == LAST_ADDED ? json_object_get(edit->last_added, of->member) : argument;
    if (!id || !tarn_iceberg_json_find(json_object_get(edit->json, of->list), of->id, json_integer_value(id)))
        return tarn_fail(TARN_INVALID, "cannot choose %s %lld: there is none", of->member,
                         json_integer_value(argument));
    json_object_set(edit->json, of->current, id);
    return NULL;
}

UPDATE(add_snapshot) {
    tarn_iceberg_snapshot snapshot;
    TRY(tarn_iceberg_snapshot_parse(edit->arena, argument, &snapshot));
    int64_t format_version = number(edit->json, "format-version"), first_row_id = number(argument, "first-row-id");
    // One without a parent inherits no files whose order could matter, and Java's racing replacements count on that.
    bool is_ordered = format_version >= 2 && snapshot.parent_id != TARN_UNKNOWN;
    if ((is_ordered && snapshot.sequence_number <= number(edit->json, "last-sequence-number")) ||
        (format_version >= 3 && first_row_id < number(edit->json, "next-row-id")))
        return tarn_fail(TARN_CONFLICT, "conflict: another commit added a snapshot first");
    if (format_version >= 2) raise_to(edit->json, "last-sequence-number", snapshot.sequence_number);
    if (format_version >= 3) raise_to(edit->json, "next-row-id", first_row_id + number(argument, "added-rows"));
    PUSH(edit->arena, &edit->metadata->snapshots, snapshot);
    json_object_set_new(edit->last_added, "snapshot", json_integer(snapshot.id));
    edit->now_ms = MAX(edit->now_ms, snapshot.timestamp_ms);
    return NULL;
}

UPDATE(set_ref) {
    json_t *ref = json_copy(update);
    json_object_del(ref, "action");
    json_object_del(ref, "ref-name");
    json_object_set_new(json_object_get(edit->json, "refs"), json_string_value(argument), ref);
    return NULL;
}

UPDATE(remove_ref) {
    json_object_del(json_object_get(edit->json, "refs"), json_string_value(argument));
    return NULL;
}

static void remove_statistics(json_t *files, const tarn_map *removed) {
    for (size_t i = json_array_size(files); i--;) {
        int64_t id = number(json_array_get(files, i), "snapshot-id");
        if (tarn_map_get(removed, (tarn_str){(char *)&id, sizeof id})) json_array_remove(files, i);
    }
}

UPDATE(remove_snapshots) {
    const char *name;
    json_t *ref;
    json_object_foreach(json_object_get(edit->json, "refs"), name, ref)
        if (holds_number(argument, number(ref, "snapshot-id")))
            return tarn_fail(TARN_CONFLICT, "conflict: \"%s\" refers to a snapshot that was to expire", name);

    SCOPED(tarn_arena) scratch = {0};
    tarn_map removed = {.arena = &scratch};
    for (size_t i = 0; i < json_array_size(argument); i++) {
        int64_t id = json_integer_value(json_array_get(argument, i));
        tarn_map_put(&removed, tarn_str_copy(&scratch, (tarn_str){(char *)&id, sizeof id}), argument);
    }
    tarn_iceberg_metadata *metadata = edit->metadata;
    size_t kept = 0;
    EACH(snapshot, metadata->snapshots)
        if (!tarn_map_get(&removed, (tarn_str){(char *)&snapshot->id, sizeof snapshot->id}))
            metadata->snapshots.items[kept++] = *snapshot;
    metadata->snapshots.count = kept;
    // A gap in the log would answer for a time with the snapshot before it, so all before a gap goes too.
    kept = 0;
    EACH(entry, metadata->log) {
        metadata->log.items[kept++] = *entry;
        if (tarn_map_get(&removed, (tarn_str){(char *)&entry->snapshot_id, sizeof entry->snapshot_id})) kept = 0;
    }
    metadata->log.count = kept;
    remove_statistics(json_object_get(edit->json, "statistics"), &removed);
    remove_statistics(json_object_get(edit->json, "partition-statistics"), &removed);
    return NULL;
}

UPDATE(set_properties) {
    json_object_update(json_object_get(edit->json, "properties"), argument);
    return NULL;
}

UPDATE(remove_properties) {
    for (size_t i = 0; i < json_array_size(argument); i++)
        json_object_del(json_object_get(edit->json, "properties"),
                        json_string_value(json_array_get(argument, i)) ?: "");
    return NULL;
}

/* Lists that hold one entry for each value of `family->id`. */
static const family statistics = {"statistics", "statistics", "snapshot-id"};
static const family partition_statistics = {"partition-statistics", "partition-statistics", "snapshot-id"};
static const family encryption_keys = {"encryption-key", "encryption-keys", "key-id"};

UPDATE(remove_entry) {
    json_t *list = json_object_get(edit->json, kind->family->list);
    for (size_t i = json_array_size(list); i--;)
        if (json_equal(json_object_get(json_array_get(list, i), kind->family->id), argument))
            json_array_remove(list, i);
    return NULL;
}

UPDATE(put_entry) {
    const family *of = kind->family;
    json_t *id = json_object_get(argument, of->id);
    if (!id) return tarn_fail(TARN_INVALID, "the update \"%s\" has no \"%s\"", kind->name, of->id);
    TRY(remove_entry(edit, kind, id, update));
    if (!json_is_array(json_object_get(edit->json, of->list))) json_object_set_new(edit->json, of->list, json_array());
    json_array_append(json_object_get(edit->json, of->list), argument);
    return NULL;
}

/* Indexing the result refuses the removal of the current one. */
UPDATE(remove_members) {
    for (size_t i = 0; i < json_array_size(argument); i++)
        TRY(remove_entry(edit, kind, json_array_get(argument, i), update));
    return NULL;
}

static const action actions[] = {
    {"assign-uuid", "uuid", JSON_STRING, set_key, .key = "table-uuid"},
    {"set-location", "location", JSON_STRING, set_key, .key = "location"},
    {"upgrade-format-version", "format-version", JSON_INTEGER, upgrade_format},
    {"add-schema", "schema", JSON_OBJECT, add_member, &schemas},
    {"set-current-schema", "schema-id", JSON_INTEGER, choose_member, &schemas},
    {"add-spec", "spec", JSON_OBJECT, add_member, &specs},
    {"set-default-spec", "spec-id", JSON_INTEGER, choose_member, &specs},
    {"add-sort-order", "sort-order", JSON_OBJECT, add_member, &sort_orders},
    {"set-default-sort-order", "sort-order-id", JSON_INTEGER, choose_member, &sort_orders},
    {"add-snapshot", "snapshot", JSON_OBJECT, add_snapshot},
    {"remove-snapshots", "snapshot-ids", JSON_ARRAY, remove_snapshots},
    {"set-snapshot-ref", "ref-name", JSON_STRING, set_ref},
    {"remove-snapshot-ref", "ref-name", JSON_STRING, remove_ref},
    {"set-properties", "updates", JSON_OBJECT, set_properties},
    {"remove-properties", "removals", JSON_ARRAY, remove_properties},
    {"remove-schemas", "schema-ids", JSON_ARRAY, remove_members, &schemas},
    {"remove-partition-specs", "spec-ids", JSON_ARRAY, remove_members, &specs},
    {"set-statistics", "statistics", JSON_OBJECT, put_entry, &statistics},
    {"remove-statistics", "snapshot-id", JSON_INTEGER, remove_entry, &statistics},
    {"set-partition-statistics", "partition-statistics", JSON_OBJECT, put_entry, &partition_statistics},
    {"remove-partition-statistics", "snapshot-id", JSON_INTEGER, remove_entry, &partition_statistics},
    {"add-encryption-key", "encryption-key", JSON_OBJECT, put_entry, &encryption_keys},
    {"remove-encryption-key", "key-id", JSON_STRING, remove_entry, &encryption_keys},
};

static tarn_error *apply(editor *edit, json_t *update) {
    const char *name = json_string_value(json_object_get(update, "action")) ?: "";
    for (const action *kind = actions; kind < actions + COUNT(actions); kind++) {
        if (strcmp(kind->name, name) != 0) continue;
        json_t *argument = json_object_get(update, kind->argument);
        if (argument && json_typeof(argument) == kind->type) return kind->apply(edit, kind, argument, update);
        return tarn_fail(TARN_INVALID, "the update \"%s\" has no valid \"%s\"", name, kind->argument);
    }
    return tarn_fail(TARN_UNSUPPORTED, "the update \"%s\" is not supported", name);
}

/* An update changes the top level and its lists and objects, but never an item of theirs. So those are shared. */
static void start_from(tarn_arena *arena, const tarn_iceberg_metadata *base, tarn_iceberg_metadata *out) {
    if (!base) {
        *out = (tarn_iceberg_metadata){.json = json_pack("{s:i, s:[], s:[], s:i, s:[], s:{}, s:{}, s:[]}",
                                                         "format-version", 1, "schemas", "partition-specs",
                                                         "last-partition-id", ICEBERG_FIRST_PARTITION_ID - 1,
                                                         "sort-orders", "properties", "refs", "metadata-log")};
        return;
    }
    *out = (tarn_iceberg_metadata){.json = json_copy(base->json)};
    const char *key;
    json_t *member;
    json_object_foreach(base->json, key, member)
        if (json_is_array(member) || json_is_object(member)) json_object_set_new(out->json, key, json_copy(member));
    EACH(entry, base->log) PUSH(arena, &out->log, *entry);
    EACH(snapshot, base->snapshots) {
        tarn_json_keep(arena, json_incref(snapshot->json));
        tarn_json_keep(arena, json_incref(snapshot->text));
        PUSH(arena, &out->snapshots, *snapshot);
    }
}

/* Only where the main branch ends up was ever current. */
static void log_current_snapshot(const editor *edit, const tarn_iceberg_metadata *base) {
    const tarn_iceberg_snapshot *before = base ? tarn_iceberg_ref_snapshot(base, ICEBERG_MAIN) : NULL;
    const tarn_iceberg_snapshot *after = tarn_iceberg_ref_snapshot(edit->metadata, ICEBERG_MAIN);
    if (!after || (before && before->id == after->id)) return;
    bool is_new = number(edit->last_added, "snapshot") == after->id;
    PUSH(edit->arena, &edit->metadata->log,
         (tarn_iceberg_log_entry){is_new ? after->timestamp_ms : edit->now_ms, after->id});
}

static tarn_error *log_previous_file(tarn_iceberg_metadata *metadata, const tarn_iceberg_metadata *base,
                                     const char *url) {
    int64_t length = DEFAULT_METADATA_LOG_LENGTH;
    TRY(tarn_properties_i64(&metadata->properties, "write.metadata.previous-versions-max", &length));
    json_t *log = json_object_get(metadata->json, "metadata-log");
    json_array_append_new(
        log, json_pack("{s:I, s:s}", "timestamp-ms", (json_int_t)base->last_updated_ms, "metadata-file", url));
    while ((int64_t)json_array_size(log) > MAX(length, 1)) json_array_remove(log, 0);
    return NULL;
}

tarn_error *tarn_iceberg_metadata_update(tarn_arena *arena, const tarn_iceberg_metadata *base, json_t *updates,
                                         const char *previous_url, tarn_iceberg_metadata *out) {
    start_from(arena, base, out);
    json_auto_t *last_added = json_object();
    int64_t now_ms = tarn_time_now_ms();
    editor edit = {arena, out, tarn_json_keep(arena, out->json), last_added, now_ms};
    for (size_t i = 0; i < json_array_size(updates); i++) TRY(apply(&edit, json_array_get(updates, i)));
    tarn_iceberg_rename_shadowed_fields(out->json);
    raise_to(out->json, "last-updated-ms", edit.now_ms);
    TRY(tarn_iceberg_metadata_index(arena, out));
    edit.now_ms = out->last_updated_ms;
    log_current_snapshot(&edit, base);
    if (base && previous_url) TRY(log_previous_file(out, base, previous_url));
    tarn_iceberg_keep_texts(arena, base, out);
    return NULL;
}

void tarn_iceberg_update_ref(json_t *updates, const tarn_iceberg_metadata *metadata, const char *name, const char *type,
                             int64_t snapshot_id) {
    json_t *update = json_pack("{s:s, s:s, s:s, s:I}", "action", "set-snapshot-ref", "ref-name", name, "type", type,
                               "snapshot-id", (json_int_t)snapshot_id);
    json_object_update_missing(update, json_object_get(json_object_get(metadata->json, "refs"), name));
    json_array_append_new(updates, update);
}

tarn_error *tarn_iceberg_update_properties(json_t *updates, tarn_properties properties) {
    json_auto_t *set = json_object(), *unset = json_array();
    EACH(property, properties) {
        if (property->value ? json_object_set_new(set, property->key, json_string(property->value))
                            : json_array_append_new(unset, json_string(property->key)))
            return tarn_fail(TARN_INVALID, "cannot set table property \"%s\": it is not valid UTF-8", property->key);
    }
    if (json_array_size(unset))
        json_array_append_new(updates, json_pack("{s:s, s:O}", "action", "remove-properties", "removals", unset));
    if (json_object_size(set))
        json_array_append_new(updates, json_pack("{s:s, s:O}", "action", "set-properties", "updates", set));
    return NULL;
}
