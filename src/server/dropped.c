/* Dropped tables: Tarn's own routes, which its client reaches from either protocol's URL. Names are lists of parts:
 * within the catalog that the query's "catalog" names, and otherwise full. */
#include "server/internal/lineage.h"
#include "server/internal/location.h"
#include "server/internal/stores.h"

static tarn_error *demand_catalog(tarn_call *call) {
    const char *catalog = tarn_properties_get(&call->query, "catalog");
    if (catalog) tarn_properties_set(call->arena, &call->parameters, "catalog", catalog);
    return tarn_serve_demand_any_grant(call);
}

/* To hold something on a dropped table alone shows no catalog, so its name is only looked up. */
static tarn_error *list(tarn_call *call) {
    const char *name = tarn_properties_get(&call->query, "catalog");
    tarn_record *catalog = NULL;
    tarn_dropped_tables tables = {0};
    if (name) TRY(tarn_record_find(call->session, TARN_CATALOGS_ID, name, true, &catalog));
    if (catalog || !name)
        TRY(tarn_embedded_list_dropped(call->server->lake, call->session, call->arena, &call->actor,
                                       catalog ? catalog->id : NULL, &tables));
    json_t *items = json_array();
    EACH(table, tables)
        json_array_append_new(items,
                              json_pack("{s:s, s:o, s:s*, s:s*, s:s*, s:I, s:I}", "id", table->id, "name",
                                        tarn_name_json(table->name), "format", table->format, "location",
                                        table->location, "dropped-by", table->dropped_by, "dropped-ms",
                                        (json_int_t)table->dropped_ms, "expires-ms", (json_int_t)table->expires_ms));
    return tarn_call_reply(call, json_pack("{s:o}", "tables", items));
}

static tarn_error *undrop(tarn_call *call) {
    static const tarn_json_field fields[] = {FIELD(tarn_target, name, "name", REQUIRED), {0}};
    tarn_target given = {0};
    TRY(tarn_call_bind(call, call->body, fields, &given));
    if (given.name.count > TARN_MAX_NAME_PARTS)
        return tarn_fail(TARN_INVALID, "a name may have %d parts", TARN_MAX_NAME_PARTS);
    tarn_catalog_change change = {TARN_UNDROP_TABLE, {tarn_call_parameter(call, "id")}};
    if (call->catalog) PUSH(call->arena, &change.name, call->catalog->name);
    EACH(part, given.name) PUSH(call->arena, &change.name, *part);
    return tarn_call_apply(call, &change);
}

static tarn_error *purge(tarn_call *call) {
    const char *id = tarn_call_parameter(call, "id");
    tarn_dropped *table = NULL;
    tarn_catalog *lake = NULL;
    TRY(tarn_call_note_refusal(call, tarn_metastore_check_purge(call->session, &call->actor, id, &table)));
    // A table that was made in SQL may lie anywhere.
    tarn_strings folders = {0};
    if (table->deletes_files) TRY(tarn_record_folders(call->session, &table->record, &folders));
    EACH(folder, folders) TRY(tarn_location_confine(call, *folder, folder));
    tarn_call_close_session(call);
    call->catalog = NEW(call->arena, tarn_record);
    *call->catalog = (tarn_record){.name = table->name.items[0], .settings = table->catalog_settings};
    TRY(tarn_call_gateway(call, &lake));
    return tarn_embedded_purge(lake, &call->actor, id);
}

/* The catalog authorises each of these by the dropped table's own grants. */
static const tarn_route routes[] = {
    {"GET", "/dropped-tables", 0, list, TARN_READS, tarn_serve_demand_any_grant},
    {"POST", "/dropped-tables/{id}/undrop", 0, undrop, TARN_WRITES, demand_catalog},
    {"DELETE", "/dropped-tables/{id}", 0, purge, TARN_CHANGES, tarn_serve_demand_any_grant},
    {0},
};

const tarn_api tarn_dropped_api = {"/api/catalog/tarn/v1", routes, tarn_iceberg_error_body, "tarn"};
