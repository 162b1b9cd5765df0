/* Another writer's commit to a table. Unlike Tarn's own, its updates are checked, and fitted to the table as it is. */
#include "iceberg/metadata/table.h"
#include "avro/compression.h"
#include "base/random.h"
#include "base/url.h"
#include "iceberg/metadata/locate.h"
#include "iceberg/metadata/metadata.h"
#include "iceberg/rest/common.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { UUID_BYTES = 36 };

json_t *tarn_iceberg_find_alike(json_t *list, json_t *wanted, const char *const *ignored) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_auto_t *a = json_copy(json_array_get(list, i)), *b = json_copy(wanted);
        for (const char *const *key = ignored; *key; key++) json_object_del(a, *key), json_object_del(b, *key);
        if (json_equal(a, b)) return json_array_get(list, i);
    }
    return NULL;
}

int64_t tarn_iceberg_next_id(json_t *list, const char *key, int64_t first) {
    for (size_t i = 0; i < json_array_size(list); i++)
        first = MAX(first, MIN(number_at(json_array_get(list, i), key), INT32_MAX) + 1);
    return first;
}

tarn_error *tarn_iceberg_check_schema(json_t *schema, int format_version) {
    json_t *fields = json_object_get(schema, "fields");
    if (json_is_array(fields) && !json_array_size(fields))
        return NULL; // the spec allows it, though Tarn's tables don't
    SCOPED(tarn_arena) scratch = {0};
    tarn_schema parsed;
    json_t *again;
    tarn_error *err = tarn_iceberg_schema_parse(&scratch, schema, NULL, &parsed);
    // Version 3 has types that Tarn can't read, and that other engines may still keep here.
    if (format_version >= 3 && tarn_error_catch(&err, TARN_UNSUPPORTED)) return NULL;
    return err ?: tarn_iceberg_schema_json(&scratch, &parsed, format_version, &again);
}

tarn_error *tarn_iceberg_check_strings(json_t *properties) {
    if (!json_is_object(properties)) return tarn_fail(TARN_INVALID, "the properties are not an object");
    const char *key;
    json_t *value;
    json_object_foreach(properties, key, value)
        if (!json_is_string(value)) return tarn_fail(TARN_INVALID, "property \"%s\" is not a string", key);
    return NULL;
}

/* Clients know these failures by the reference implementation's words. */
static tarn_error *check_requirement(const tarn_iceberg_metadata *base, json_t *requirement) {
    static const tarn_property reasons[] = {
        {"assert-create", "table already exists"},
        {"assert-table-uuid", "UUID does not match"},
        {"assert-current-schema-id", "current schema changed"},
        {"assert-last-assigned-field-id", "last assigned field id changed"},
        {"assert-default-spec-id", "default partition spec changed"},
        {"assert-last-assigned-partition-id", "last assigned partition id changed"},
        {"assert-default-sort-order-id", "default sort order changed"},
    };
    json_auto_t *alone = json_pack("[O]", requirement);
    tarn_error *unmet = tarn_iceberg_requirements_check(base, alone);
    if (!unmet || unmet->code != TARN_CONFLICT) return unmet;
    const char *reason = unmet->message + strlen("conflict: ");
    for (size_t i = 0; i < COUNT(reasons); i++)
        if (tarn_text_equal(reasons[i].key, text_at(requirement, "type"))) reason = reasons[i].value;
    tarn_error *err = tarn_fail(TARN_CONFLICT, "Requirement failed: %s", reason);
    tarn_error_free(unmet);
    return err;
}

typedef struct {
    const char *add, *member, *list, *id, *choose, *chosen;
    bool is_in_manifests; // so the commit's own files may hold the id that the client expected
} family;
static const family families[] = {
    {"add-schema", "schema", "schemas", "schema-id", "set-current-schema", "schema-id"},
    {"add-spec", "spec", "partition-specs", "spec-id", "set-default-spec", "spec-id", true},
    {"add-sort-order", "sort-order", "sort-orders", "order-id", "set-default-sort-order", "sort-order-id"},
};

static bool is_action(json_t *update, const char *action) {
    return tarn_text_equal(text_at(update, "action"), action);
}

/* The updates from `first` on that meant the member with id `from` get `to`. */
static tarn_error *redirect(json_t *updates, size_t first, const family *of, int64_t from, int64_t to) {
    bool is_last_added = true;
    for (size_t i = first; i < json_array_size(updates); i++) {
        json_t *update = json_array_get(updates, i), *snapshot = json_object_get(update, "snapshot");
        json_t *id = json_object_get(update, of->chosen);
        is_last_added &= !is_action(update, of->add);
        if (snapshot && of->is_in_manifests && from != to)
            return tarn_fail(TARN_CONFLICT, "conflict: another commit added %s %" PRId64, of->member, from);
        if (snapshot) id = json_object_get(snapshot, of->id);
        int64_t meant = json_integer_value(id);
        if (meant == from || (is_last_added && meant == ICEBERG_LAST_ADDED)) json_integer_set(id, to);
    }
    return NULL;
}

/* A client numbers a new schema, spec or order from the table as it last saw it, or not at all. */
static tarn_error *fit_family(const tarn_iceberg_metadata *base, json_t *updates, const family *of) {
    json_auto_t *members = base ? json_copy(json_object_get(base->json, of->list)) : json_array();
    for (size_t i = 0; i < json_array_size(updates); i++) {
        json_t *update = json_array_get(updates, i), *member = json_object_get(update, of->member);
        if (!is_action(update, of->add)) continue;
        if (!json_is_array(json_object_get(member, "fields")))
            return tarn_fail(TARN_INVALID, "the update \"%s\" has no \"fields\"", of->add);
        int64_t asked = number_at(member, of->id), id = asked;
        json_t *alike = NULL;
        if (tarn_iceberg_json_find(members, of->id, asked)) {
            alike = tarn_iceberg_find_alike(members, member, (const char *const[]){of->id, NULL});
            id = alike ? number_at(alike, of->id) : tarn_iceberg_next_id(members, of->id, 0);
            TRY(redirect(updates, i + 1, of, asked, id));
        }
        json_object_set_new(member, of->id, json_integer(id));
        if (alike)
            json_array_remove(updates, i--);
        else
            json_array_append(members, member);
    }
    return NULL;
}

static tarn_error *check_update(const tarn_iceberg_metadata *base, const tarn_iceberg_metadata *result,
                                json_t *update) {
    json_t *snapshot = json_object_get(update, "snapshot");
    if (is_action(update, "add-schema"))
        return tarn_iceberg_check_schema(json_object_get(update, "schema"), result->format_version);
    if (is_action(update, "set-properties")) return tarn_iceberg_check_strings(json_object_get(update, "updates"));
    if (is_action(update, "set-snapshot-ref") && !tarn_text_equal(text_at(update, "type"), "branch") &&
        (!tarn_text_equal(text_at(update, "type"), "tag") || !strcmp(text_at(update, "ref-name"), ICEBERG_MAIN)))
        return tarn_fail(TARN_INVALID, "a ref must be a branch or a tag, and \"" ICEBERG_MAIN "\" a branch");
    if (!is_action(update, "add-snapshot")) return NULL;
    if (base && tarn_iceberg_find_snapshot(base, number_at(snapshot, "snapshot-id")))
        return tarn_fail(TARN_INVALID, "snapshot %" PRId64 " is already in the table",
                         number_at(snapshot, "snapshot-id"));
    if (!text_at(snapshot, "manifest-list") && !json_object_get(snapshot, "manifests"))
        return tarn_fail(TARN_INVALID, "a snapshot has no \"manifest-list\"");
    return NULL;
}

static tarn_iceberg_document document_of(const tarn_iceberg_metadata *metadata, tarn_str text) {
    return (tarn_iceberg_document){text, metadata->uuid, metadata->location, metadata->properties, .parsed = metadata};
}

static tarn_error *list_superseded(tarn_arena *arena, const tarn_iceberg_metadata *base, tarn_iceberg_document *out) {
    const tarn_iceberg_metadata *result = out->parsed;
    bool deletes = false;
    TRY(tarn_properties_bool(&result->properties, ICEBERG_DELETE_AFTER_COMMIT, &deletes));
    json_t *old_log = json_object_get(base->json, "metadata-log");
    size_t kept = json_array_size(json_object_get(result->json, "metadata-log")) - 1;
    for (size_t i = 0; deletes && i + kept < json_array_size(old_log); i++)
        PUSH(arena, &out->superseded,
             tarn_text_copy(arena, text_at(json_array_get(old_log, i), "metadata-file") ?: ""));
    return NULL;
}

static tarn_error *update_table(tarn_arena *arena, const tarn_iceberg_document *document, const char *base_url,
                                json_t *requirements, json_t *given, tarn_iceberg_document *out) {
    const tarn_iceberg_metadata *base = document ? document->parsed : NULL;
    for (size_t i = 0; i < json_array_size(requirements); i++)
        TRY(check_requirement(base, json_array_get(requirements, i)));
    json_auto_t *updates = json_deep_copy(given);
    for (size_t i = 0; i < COUNT(families); i++) TRY(fit_family(base, updates, &families[i]));
    tarn_iceberg_metadata *result = NEW(arena, tarn_iceberg_metadata);
    TRY(tarn_iceberg_metadata_update(arena, base, updates, base_url, result));
    for (size_t i = 0; i < json_array_size(updates); i++) TRY(check_update(base, result, json_array_get(updates, i)));
    if (base && base->uuid && !tarn_text_equal(base->uuid, result->uuid))
        return tarn_fail(TARN_INVALID, "cannot change a table's UUID");
    if (!base && !result->uuid) return tarn_fail(TARN_INVALID, "a new table needs the update \"assign-uuid\"");
    *out = document_of(result, tarn_iceberg_metadata_text(arena, result));
    return base ? list_superseded(arena, base, out) : NULL;
}

static tarn_error *read_table(tarn_arena *arena, tarn_str bytes, tarn_iceberg_document *out) {
    tarn_iceberg_metadata *metadata = NEW(arena, tarn_iceberg_metadata);
    TRY(tarn_gunzip(arena, bytes, ICEBERG_MAX_DOCUMENT_BYTES, &bytes));
    TRY(tarn_iceberg_metadata_parse(arena, bytes, metadata));
    *out = document_of(metadata, bytes);
    return NULL;
}

const tarn_iceberg_rest_ops tarn_iceberg_rest_tables = {read_table, tarn_iceberg_rest_creation, update_table};

void tarn_iceberg_rest_name_user(json_t *updates, const char *user) {
    size_t i;
    json_t *update;
    json_array_foreach(updates, i, update) {
        json_t *summary = json_object_get(json_object_get(update, "snapshot"), "summary");
        if (json_is_object(summary)) json_object_set_new(summary, ICEBERG_USER, json_string(user));
    }
}

const char *tarn_iceberg_rest_file_name(tarn_arena *arena, const char *previous_url) {
    int64_t number = previous_url ? MAX(tarn_iceberg_file_name_parse(previous_url).number, 0) + 1 : 0;
    return tarn_text_format(arena, "%05" PRId64 "-%s.metadata.json", number, tarn_random_uuid(arena));
}

bool tarn_iceberg_rest_is_unique(const char *url) {
    const char *name = tarn_url_file_name(url);
    size_t stem_bytes = strcspn(name, ".");
    return stem_bytes >= UUID_BYTES && strspn(name + stem_bytes - UUID_BYTES, "0123456789abcdef-") == UUID_BYTES;
}

tarn_error *tarn_iceberg_rest_post_commit(tarn_store *store, const char *folder, const char *url,
                                          const tarn_iceberg_document *table) {
    SCOPED(tarn_arena) scratch = {0};
    TRY(tarn_iceberg_write_hint(store, url));
    tarn_strings urls = {0};
    EACH(path, table->superseded) {
        const char *old = tarn_url_normalize(&scratch, *path);
        if (tarn_iceberg_may_delete(folder, url, old) && tarn_iceberg_file_name_parse(old).naming == ICEBERG_BY_CATALOG)
            PUSH(&scratch, &urls, old);
    }
    return urls.count ? store->ops->remove(store, urls) : NULL;
}
