/* Unity Catalog's api/all.yaml and api/delta.yaml. */
#include "server/internal/iceberg.h"
#include "server/internal/unity.h"

#include <string.h>

#define ADMIN SERVICE_MANAGE_ACCESS
#define STORAGE_ROUTES(collection) \
    {"GET", collection, ADMIN, tarn_uc_list_storage}, \
        {"POST", collection, ADMIN, tarn_uc_create_storage, TARN_WRITES}, \
        {"GET", collection "/{name}", ADMIN, tarn_uc_get_storage}, \
        {"PATCH", collection "/{name}", ADMIN, tarn_uc_update_storage, TARN_WRITES}, { \
        "DELETE", collection "/{name}", ADMIN, tarn_uc_drop_storage, TARN_WRITES \
    }
#define NAMED_SCHEMA "/schemas/{schema_full_name}"
#define NAMED_TABLE "/tables/{table_full_name}"
#define PERMISSIONS "/permissions/{securable_type}/{full_name}"

static const tarn_route classic_routes[] = {
    {"GET", "/catalogs", 0, tarn_uc_list_catalogs},
    {"POST", "/catalogs", ADMIN, tarn_uc_create_catalog, TARN_WRITES},
    {"GET", "/catalogs/{catalog}", TARN_BROWSE, tarn_uc_get_catalog},
    {"PATCH", "/catalogs/{catalog}", CATALOG_WRITE_PROPERTIES, tarn_uc_update_catalog, TARN_WRITES},
    {"DELETE", "/catalogs/{catalog}", ADMIN, tarn_uc_drop, TARN_WRITES},

    {"GET", "/schemas", TARN_BROWSE, tarn_uc_list_schemas, TARN_READS, tarn_uc_demand_listed},
    {"POST", "/schemas", NAMESPACE_CREATE, tarn_uc_create_schema, TARN_WRITES, tarn_uc_demand_new_schema},
    {"GET", NAMED_SCHEMA, TARN_BROWSE, tarn_uc_get_schema, TARN_READS, tarn_uc_demand_schema},
    {"PATCH", NAMED_SCHEMA, NAMESPACE_WRITE_PROPERTIES, tarn_uc_update_schema, TARN_WRITES, tarn_uc_demand_schema},
    {"DELETE", NAMED_SCHEMA, NAMESPACE_DROP, tarn_uc_drop, TARN_WRITES, tarn_uc_demand_schema},

    {"GET", "/tables", TARN_BROWSE, tarn_uc_list_tables, TARN_READS, tarn_uc_demand_listed},
    {"POST", "/staging-tables", TABLE_CREATE, tarn_uc_stage, TARN_WRITES, tarn_uc_demand_new_table},
    {"POST", "/tables", TABLE_CREATE, tarn_uc_create_table, TARN_CHANGES, tarn_uc_demand_new_table_or_view},
    {"GET", NAMED_TABLE, TABLE_READ_PROPERTIES, tarn_uc_get_table, TARN_READS, tarn_uc_demand_table, true},
    {"GET", NAMED_TABLE "/exists", TARN_BROWSE, tarn_uc_table_exists, TARN_READS, tarn_uc_demand_table, true},
    {"DELETE", NAMED_TABLE, TABLE_DROP, tarn_uc_drop, TARN_WRITES, tarn_uc_demand_table},
    {"GET", "/delta/preview/commits", TABLE_READ_PROPERTIES, tarn_uc_list_commits, TARN_READS, tarn_uc_demand_table_id},
    {"POST", "/delta/preview/commits", TABLE_WRITE_PROPERTIES, tarn_uc_preview_commit, TARN_CHANGES,
     tarn_uc_demand_table_id},

    {"POST", "/temporary-table-credentials", TABLE_READ_DATA, tarn_uc_table_keys, TARN_READS,
     tarn_uc_demand_table_keys},
    {"POST", "/temporary-path-credentials", TABLE_READ_DATA, tarn_uc_path_keys, TARN_READS, tarn_uc_demand_path_keys},
    STORAGE_ROUTES("/credentials"),
    STORAGE_ROUTES("/storage-credentials"),
    STORAGE_ROUTES("/external-locations"),

    {"GET", PERMISSIONS, CATALOG_MANAGE_ACCESS, tarn_uc_get_permissions, TARN_READS, tarn_uc_demand_securable},
    {"PATCH", PERMISSIONS, CATALOG_MANAGE_ACCESS, tarn_uc_update_permissions, TARN_WRITES, tarn_uc_demand_securable},

    // Tarn's own.
    {"PATCH", NAMED_TABLE, VIEW_WRITE_PROPERTIES, tarn_uc_update_view, TARN_WRITES, tarn_uc_demand_view},
    {0},
};

const tarn_api tarn_unity_api = {UNITY_API, classic_routes, tarn_uc_error_body, "unity"};

#define CATALOG "/v1/catalogs/{catalog}"
#define SCHEMA CATALOG "/schemas/{namespace}"
#define TABLE SCHEMA "/tables/{table}"

static tarn_error *demand_catalog(tarn_call *call) {
    return tarn_uc_aim(call, tarn_properties_get(&call->query, "catalog"), 1);
}

/* In the protocol's own names for the parts of a path. */
static tarn_error *get_config(tarn_call *call) {
    json_t *endpoints = json_array();
    for (const tarn_route *route = tarn_unity_delta_api.routes + 1; route->path; route++) {
        tarn_strings parts = tarn_text_split(call->arena, route->path, '/');
        EACH(part, parts)
            if (!strcmp(*part, "{namespace}")) *part = "{schema}";
        json_array_append_new(endpoints, json_sprintf("%s %s", route->method, tarn_text_join(call->arena, parts, "/")));
    }
    return tarn_call_reply(call, json_pack("{s:o, s:s}", "endpoints", endpoints, "protocol-version", "1.0"));
}

static const tarn_route delta_routes[] = {
    {"GET", "/v1/config", TARN_BROWSE, get_config, TARN_READS, demand_catalog},
    {"POST", SCHEMA "/staging-tables", TABLE_CREATE, tarn_uc_delta_stage, TARN_WRITES, tarn_serve_demand_new},
    {"POST", SCHEMA "/tables", TABLE_CREATE, tarn_uc_delta_create_table, TARN_CHANGES, tarn_serve_demand_new},
    {"GET", TABLE, TABLE_READ_PROPERTIES, tarn_uc_load_table},
    {"HEAD", TABLE, TABLE_READ_PROPERTIES, tarn_uc_head_table},
    {"POST", TABLE, TABLE_WRITE_PROPERTIES, tarn_uc_commit, TARN_CHANGES},
    {"DELETE", TABLE, TABLE_DROP, tarn_uc_drop, TARN_WRITES},
    {"POST", TABLE "/rename", TABLE_DROP, tarn_uc_rename_table, TARN_WRITES, tarn_uc_demand_rename},
    {"GET", TABLE "/credentials", TABLE_READ_DATA, tarn_uc_table_keys, TARN_READS, tarn_uc_demand_operation},
    // The server does no upkeep that reports could guide, so it only acknowledges them.
    {"POST", TABLE "/metrics", TABLE_WRITE_PROPERTIES, tarn_uc_head_table},
    {"GET", "/v1/staging-tables/{table_id}/credentials", TABLE_WRITE_DATA, tarn_uc_table_keys, TARN_READS,
     tarn_uc_demand_table_keys},
    {"GET", "/v1/temporary-path-credentials", TABLE_READ_DATA, tarn_uc_path_keys, TARN_READS, tarn_uc_demand_path_keys},
    // Tarn's own.
    {"POST", CATALOG "/transactions/commit", TABLE_WRITE_PROPERTIES, tarn_uc_commit_several, TARN_CHANGES,
     tarn_serve_demand_commits},
    {0},
};

const tarn_api tarn_unity_delta_api = {UNITY_API "/delta", delta_routes, tarn_uc_delta_error_body, "unity"};
