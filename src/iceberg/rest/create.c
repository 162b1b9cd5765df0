/* A CreateTableRequest as updates. The ids in it only tie its parts together: the catalog gives the lasting ones. */
#include "iceberg/metadata/metadata.h"
#include "iceberg/rest/common.h"

#include <inttypes.h>

typedef struct {
    tarn_arena *arena;
    json_t *new_ids; // by the old id, as text
    int64_t last_id;
} numbering;

static const char *id_text(const numbering *ids, json_t *id) {
    return tarn_text_format(ids->arena, "%lld", json_integer_value(id));
}

static void renumber(numbering *ids, json_t *holder, const char *key) {
    json_t *old = json_object_get(holder, key);
    if (!old) return;
    json_object_set_new(ids->new_ids, id_text(ids, old), json_integer(++ids->last_id));
    json_object_set_new(holder, key, json_integer(ids->last_id));
}

/* A level is numbered before those below it, as clients expect. */
static void renumber_type(numbering *ids, json_t *type) {
    static const char *const id_keys[] = {"element-id", "key-id", "value-id"};
    static const char *const type_keys[] = {"element", "key", "value"};
    if (!json_is_object(type)) return;
    size_t i;
    json_t *fields = json_object_get(type, "fields"), *field;
    json_array_foreach(fields, i, field) renumber(ids, field, "id");
    for (i = 0; i < COUNT(id_keys); i++) renumber(ids, type, id_keys[i]);
    json_array_foreach(fields, i, field) renumber_type(ids, json_object_get(field, "type"));
    for (i = 0; i < COUNT(type_keys); i++) renumber_type(ids, json_object_get(type, type_keys[i]));
}

static tarn_error *follow(const numbering *ids, json_t *id) {
    json_t *renumbered = json_is_integer(id) ? json_object_get(ids->new_ids, id_text(ids, id)) : NULL;
    if (!renumbered) return tarn_fail(TARN_INVALID, "the schema has no field with the id %s", id_text(ids, id));
    json_integer_set(id, json_integer_value(renumbered));
    return NULL;
}

/* The fields of a partition spec or a sort order. */
static tarn_error *terms(const numbering *ids, json_t *request, const char *key, json_t **out) {
    json_t *given = json_object_get(json_object_get(request, key), "fields"), *term;
    *out = tarn_json_keep(ids->arena, json_deep_copy(given) ?: json_array());
    size_t i;
    json_array_foreach(*out, i, term) TRY(follow(ids, json_object_get(term, "source-id")));
    return NULL;
}

static tarn_error *add_properties(tarn_arena *arena, json_t *request, json_t *updates) {
    json_t *given = json_object_get(request, "properties");
    json_t *properties = tarn_json_keep(arena, given && !json_is_null(given) ? json_copy(given) : json_object());
    TRY(tarn_iceberg_check_strings(properties));
    const char *text = text_at(properties, "format-version") ?: "2";
    int64_t version;
    if (!tarn_str_to_i64(tarn_str_of(text), &version))
        return tarn_fail(TARN_INVALID, "table property \"format-version\" cannot be \"%s\"", text);
    json_object_del(properties, "format-version");
    add_update(updates, "upgrade-format-version", "format-version", json_integer(version));
    add_update(updates, "set-properties", "updates", json_incref(properties));
    return NULL;
}

tarn_error *tarn_iceberg_rest_creation(tarn_arena *arena, json_t *request, json_t *updates) {
    numbering ids = {arena, tarn_json_keep(arena, json_object())};
    json_t *schema = tarn_json_keep(arena, json_deep_copy(json_object_get(request, "schema"))), *spec, *order, *item;
    size_t i;
    renumber_type(&ids, schema);
    json_object_set_new(schema, "schema-id", json_integer(0));
    json_array_foreach(json_object_get(schema, "identifier-field-ids"), i, item) TRY(follow(&ids, item));
    TRY(terms(&ids, request, "partition-spec", &spec));
    TRY(terms(&ids, request, "write-order", &order));
    json_array_foreach(spec, i, item)
        json_object_set_new(item, "field-id", json_integer(ICEBERG_FIRST_PARTITION_ID + (json_int_t)i));

    TRY(add_properties(arena, request, updates));
    add_update(updates, "add-schema", "schema", json_incref(schema));
    add_update(updates, "set-current-schema", "schema-id", json_integer(ICEBERG_LAST_ADDED));
    add_update(updates, "add-spec", "spec", json_pack("{s:i, s:O}", "spec-id", 0, "fields", spec));
    add_update(updates, "set-default-spec", "spec-id", json_integer(ICEBERG_LAST_ADDED));
    // "Sorting": order id 0 is reserved for the unsorted order.
    add_update(updates, "add-sort-order", "sort-order",
               json_pack("{s:i, s:O}", "order-id", json_array_size(order) > 0, "fields", order));
    add_update(updates, "set-default-sort-order", "sort-order-id", json_integer(ICEBERG_LAST_ADDED));
    return NULL;
}
