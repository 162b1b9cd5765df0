/* The REST protocol's requirements: what must still hold of a table for a commit's updates to apply. */
#include "iceberg/metadata/metadata.h"

#include <string.h>

static const struct {
    const char *type, *argument, *key, *what;
} assertions[] = {
    {"assert-table-uuid", "uuid", "table-uuid", "identity"},
    {"assert-current-schema-id", "current-schema-id", "current-schema-id", "schema"},
    {"assert-last-assigned-field-id", "last-assigned-field-id", "last-column-id", "columns"},
    {"assert-default-spec-id", "default-spec-id", "default-spec-id", "partitioning"},
    {"assert-last-assigned-partition-id", "last-assigned-partition-id", "last-partition-id", "partition fields"},
    {"assert-default-sort-order-id", "default-sort-order-id", "default-sort-order-id", "sort order"},
};

static const char *text(json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static void require(json_t *requirements, json_t *added) {
    json_auto_t *owned = added;
    size_t i;
    json_t *earlier;
    json_array_foreach(requirements, i, earlier) {
        if (tarn_text_equal(text(earlier, "type"), "assert-create")) return;
        if (tarn_text_equal(text(earlier, "type"), text(added, "type")) &&
            tarn_text_equal(text(earlier, "ref"), text(added, "ref")))
            return;
    }
    json_array_append(requirements, owned);
}

void tarn_iceberg_require(json_t *requirements, const tarn_iceberg_metadata *metadata, const char *key) {
    json_t *value = json_object_get(metadata->json, key);
    for (size_t i = 0; value && i < COUNT(assertions); i++)
        if (!strcmp(assertions[i].key, key))
            require(requirements, json_pack("{s:s, s:O}", "type", assertions[i].type, assertions[i].argument, value));
}

static json_t *ref_snapshot_id(const tarn_iceberg_metadata *metadata, const char *name) {
    return json_object_get(json_object_get(json_object_get(metadata->json, "refs"), name), "snapshot-id")
               ?: json_null();
}

void tarn_iceberg_require_ref(json_t *requirements, const tarn_iceberg_metadata *metadata, const char *name) {
    require(requirements, json_pack("{s:s, s:s, s:O}", "type", "assert-ref-snapshot-id", "ref", name, "snapshot-id",
                                    ref_snapshot_id(metadata, name)));
}

static tarn_error *check(const tarn_iceberg_metadata *metadata, json_t *requirement) {
    const char *type = text(requirement, "type") ?: "", *ref = text(requirement, "ref");
    if (!strcmp(type, "assert-create"))
        return metadata ? tarn_fail(TARN_CONFLICT, "conflict: another commit created the table") : NULL;
    if (!metadata) return tarn_fail(TARN_CONFLICT, "conflict: another commit dropped the table");
    if (!strcmp(type, "assert-ref-snapshot-id") && ref) {
        if (json_equal(ref_snapshot_id(metadata, ref), json_object_get(requirement, "snapshot-id") ?: json_null()))
            return NULL;
        return tarn_fail(TARN_CONFLICT, "conflict: another commit changed the branch or tag \"%s\"", ref);
    }
    for (size_t i = 0; i < COUNT(assertions); i++) {
        if (strcmp(assertions[i].type, type) != 0) continue;
        if (json_equal(json_object_get(metadata->json, assertions[i].key),
                       json_object_get(requirement, assertions[i].argument)))
            return NULL;
        return tarn_fail(TARN_CONFLICT, "conflict: another commit changed the table's %s", assertions[i].what);
    }
    return tarn_fail(TARN_UNSUPPORTED, "the requirement \"%s\" is not supported", type);
}

tarn_error *tarn_iceberg_requirements_check(const tarn_iceberg_metadata *metadata, json_t *requirements) {
    for (size_t i = 0; i < json_array_size(requirements); i++) TRY(check(metadata, json_array_get(requirements, i)));
    return NULL;
}
