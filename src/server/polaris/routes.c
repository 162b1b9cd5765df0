/* Apache Polaris's management API (polaris-management-service.yml). */
#include "server/internal/polaris.h"

#define CATALOG "/catalogs/{catalog}"
#define CATALOG_ROLE CATALOG "/catalog-roles/{catalog-role}"
#define PRINCIPAL "/principals/{principal}"
#define PRINCIPAL_ROLE "/principal-roles/{principal-role}"

static const tarn_route routes[] = {
    {"GET", "/catalogs", SERVICE_MANAGE_ACCESS, tarn_polaris_list_catalogs},
    {"POST", "/catalogs", SERVICE_MANAGE_ACCESS, tarn_polaris_create_catalog, TARN_WRITES},
    {"GET", CATALOG, CATALOG_READ_PROPERTIES, tarn_polaris_get_catalog},
    {"PUT", CATALOG, CATALOG_WRITE_PROPERTIES, tarn_polaris_update_catalog, TARN_WRITES},
    {"DELETE", CATALOG, SERVICE_MANAGE_ACCESS, tarn_polaris_drop_catalog, TARN_WRITES},

    {"GET", "/principals", SERVICE_MANAGE_ACCESS, tarn_polaris_list},
    {"POST", "/principals", SERVICE_MANAGE_ACCESS, tarn_polaris_create, TARN_WRITES},
    {"GET", PRINCIPAL, SERVICE_MANAGE_ACCESS, tarn_polaris_get},
    {"PUT", PRINCIPAL, SERVICE_MANAGE_ACCESS, tarn_polaris_update, TARN_WRITES},
    {"DELETE", PRINCIPAL, SERVICE_MANAGE_ACCESS, tarn_polaris_drop, TARN_WRITES},
    {"POST", PRINCIPAL "/rotate", SERVICE_MANAGE_ACCESS, tarn_polaris_rotate, TARN_WRITES, tarn_polaris_demand_self},
    {"POST", PRINCIPAL "/reset", SERVICE_MANAGE_ACCESS, tarn_polaris_reset, TARN_WRITES},
    {"GET", PRINCIPAL "/principal-roles", SERVICE_MANAGE_ACCESS, tarn_polaris_list_roles},
    {"PUT", PRINCIPAL "/principal-roles", SERVICE_MANAGE_ACCESS, tarn_polaris_assign, TARN_WRITES},
    {"DELETE", PRINCIPAL PRINCIPAL_ROLE, SERVICE_MANAGE_ACCESS, tarn_polaris_unassign, TARN_WRITES},

    {"GET", "/principal-roles", SERVICE_MANAGE_ACCESS, tarn_polaris_list},
    {"POST", "/principal-roles", SERVICE_MANAGE_ACCESS, tarn_polaris_create, TARN_WRITES},
    {"GET", PRINCIPAL_ROLE, SERVICE_MANAGE_ACCESS, tarn_polaris_get},
    {"PUT", PRINCIPAL_ROLE, SERVICE_MANAGE_ACCESS, tarn_polaris_update, TARN_WRITES},
    {"DELETE", PRINCIPAL_ROLE, SERVICE_MANAGE_ACCESS, tarn_polaris_drop, TARN_WRITES},
    {"GET", PRINCIPAL_ROLE "/principals", SERVICE_MANAGE_ACCESS, tarn_polaris_list_members},
    {"GET", PRINCIPAL_ROLE "/catalog-roles/{catalog}", CATALOG_MANAGE_ACCESS, tarn_polaris_list_roles},
    {"PUT", PRINCIPAL_ROLE "/catalog-roles/{catalog}", CATALOG_MANAGE_ACCESS, tarn_polaris_assign, TARN_WRITES},
    {"DELETE", PRINCIPAL_ROLE "/catalog-roles/{catalog}/{catalog-role}", CATALOG_MANAGE_ACCESS, tarn_polaris_unassign,
     TARN_WRITES},

    {"GET", CATALOG "/catalog-roles", CATALOG_MANAGE_ACCESS, tarn_polaris_list},
    {"POST", CATALOG "/catalog-roles", CATALOG_MANAGE_ACCESS, tarn_polaris_create, TARN_WRITES},
    {"GET", CATALOG_ROLE, CATALOG_MANAGE_ACCESS, tarn_polaris_get},
    {"PUT", CATALOG_ROLE, CATALOG_MANAGE_ACCESS, tarn_polaris_update, TARN_WRITES},
    {"DELETE", CATALOG_ROLE, CATALOG_MANAGE_ACCESS, tarn_polaris_drop, TARN_WRITES},
    {"GET", CATALOG_ROLE "/principal-roles", CATALOG_MANAGE_ACCESS, tarn_polaris_list_members},
    {"GET", CATALOG_ROLE "/grants", CATALOG_MANAGE_ACCESS, tarn_polaris_list_grants},
    {"PUT", CATALOG_ROLE "/grants", CATALOG_MANAGE_ACCESS, tarn_polaris_grant, TARN_WRITES,
     tarn_polaris_demand_securable},
    {"POST", CATALOG_ROLE "/grants", CATALOG_MANAGE_ACCESS, tarn_polaris_revoke, TARN_WRITES,
     tarn_polaris_demand_securable},
    {0},
};

const tarn_api tarn_polaris_api = {"/api/management/v1", routes, tarn_iceberg_error_body, "polaris"};
