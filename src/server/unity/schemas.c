/* Schemas: a catalog's outermost namespaces. */
#include "base/random.h"
#include "catalog/name.h"
#include "server/internal/polaris.h"
#include "server/internal/unity.h"

static json_t *schema_json(const tarn_call *call, const tarn_record *schema, tarn_privileges held) {
    const char *properties = held & NAMESPACE_READ_PROPERTIES ? schema->properties : NULL;
    return tarn_uc_with_stamps(json_pack("{s:s, s:s, s:s++, s:s, s:s?, s:o}", "name", schema->name, "catalog_name",
                                         call->catalog->name, "full_name", call->catalog->name, ".", schema->name,
                                         "schema_id", schema->id, "comment", schema->comment, "properties",
                                         json_loads(properties ?: "{}", 0, NULL)));
}

tarn_error *tarn_uc_list_schemas(tarn_call *call) {
    tarn_uc_page page;
    tarn_records schemas;
    TRY(tarn_uc_page_start(call, UNITY_PAGE_SIZE, &page));
    TRY(tarn_uc_page_of(call, call->catalog->id, true, &page, &schemas));
    json_auto_t *items = json_array();
    EACH(schema, schemas)
        json_array_append_new(items, schema_json(call, schema, tarn_call_held(call, call->targets.items, schema)));
    return tarn_uc_page_reply(call, &page, "schemas", items);
}

tarn_error *tarn_uc_get_schema(tarn_call *call) {
    const tarn_target *target = call->targets.items;
    return tarn_call_reply(call, schema_json(call, target->record, target->rights.held));
}

static tarn_error *read_properties(tarn_call *call, tarn_record *schema) {
    json_t *properties = NULL;
    TRY(tarn_uc_refuse_fields(call, PARAMETERS("owner", "storage_root")));
    TRY(tarn_polaris_read_properties(call, call->body, &properties));
    if (properties) schema->properties = tarn_json_dump(call->arena, properties);
    return NULL;
}

tarn_error *tarn_uc_create_schema(tarn_call *call) {
    static const tarn_json_field fields[] = {FIELD(tarn_record, comment, "comment", OPTIONAL), {0}};
    const tarn_target *target = call->targets.items;
    tarn_record schema = {tarn_random_uuid(call->arena), target->parent_id, tarn_name_last(target->name),
                          TARN_NAMESPACE_RECORD};
    TRY(tarn_uc_check_name("schema", schema.name));
    TRY(read_properties(call, &schema));
    TRY(tarn_call_bind(call, call->body, fields, &schema));
    if (tarn_text_equal(schema.comment, "")) schema.comment = NULL;
    TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_CREATE_RECORD, schema}));
    return tarn_call_reply(call, schema_json(call, &schema, NAMESPACE_READ_PROPERTIES));
}

tarn_error *tarn_uc_update_schema(tarn_call *call) {
    tarn_record *schema = call->targets.items->record;
    TRY(read_properties(call, schema));
    TRY(tarn_uc_retitle(call, "schema", schema));
    return tarn_call_reply(call, schema_json(call, schema, NAMESPACE_READ_PROPERTIES));
}
