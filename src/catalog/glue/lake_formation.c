#include "catalog/glue/lake_formation.h"

static json_t *table_request(const tarn_lake_formation *self, tarn_strings name) {
    return json_pack("{s:s*, s:{s:{s:s*, s:s, s:s}}}", "CatalogId", self->account, "Resource", "Table", "CatalogId",
                     self->account, "DatabaseName", name.items[0], "Name", name.items[1]);
}

static tarn_error *explain(tarn_error *err, const char *action) {
    if (!err || err->code != TARN_DENIED) return err;
    return tarn_error_hint(err,
                           "You need the IAM permission lakeformation:%s, and to be a data lake administrator or "
                           "hold SELECT with the grant option.",
                           action);
}

tarn_error *tarn_lake_formation_find_policy(const tarn_lake_formation *self, tarn_arena *arena, tarn_strings name,
                                            const char **out) {
    tarn_request request = {tarn_action_text(arena, "list the data filters on", TARN_TABLE, name),
                            .path = "/ListDataCellsFilter",
                            .body = json_pack("{s:{s:s*, s:s, s:s}}", "Table", "CatalogId", self->account,
                                              "DatabaseName", name.items[0], "Name", name.items[1])};
    tarn_paging paging = {"DataCellsFilters", "NextToken", "NextToken"};
    json_t *filters = NULL;
    TRY(explain(tarn_service_list(self->service, arena, request, paging, &filters), request.path + 1));
    const char *first = tarn_member(json_array_get(filters, 0), "Name") ?: "";
    *out = json_array_size(filters) ? tarn_text_format(arena, "it has the data filter \"%s\"", first) : NULL;
    return NULL;
}

/* SELECT on a table is listed as SELECT on all its columns. */
static bool selects_all(const json_t *grant) {
    const json_t *resource = json_object_get(grant, "Resource");
    const json_t *wildcard = json_object_get(json_object_get(resource, "TableWithColumns"), "ColumnWildcard");
    if (!json_object_get(resource, "Table") && !wildcard) return false;
    if (json_array_size(json_object_get(wildcard, "ExcludedColumnNames")) || json_object_get(grant, "Condition"))
        return false;
    const json_t *permissions = json_object_get(grant, "Permissions");
    for (size_t i = 0; i < json_array_size(permissions); i++)
        if (tarn_text_equal(json_string_value(json_array_get(permissions, i)), "SELECT")) return true;
    return false;
}

tarn_error *tarn_lake_formation_readers(const tarn_lake_formation *self, tarn_arena *arena, tarn_strings name,
                                        tarn_strings *out) {
    tarn_request request = {tarn_action_text(arena, "list the grants on", TARN_TABLE, name), .path = "/ListPermissions",
                            .body = table_request(self, name)};
    tarn_paging paging = {"PrincipalResourcePermissions", "NextToken", "NextToken"};
    json_t *grants = NULL;
    TRY(explain(tarn_service_list(self->service, arena, request, paging, &grants), request.path + 1));
    *out = (tarn_strings){0};
    for (size_t i = 0; i < json_array_size(grants); i++) {
        const json_t *grant = json_array_get(grants, i);
        const char *principal = tarn_member(json_object_get(grant, "Principal"), "DataLakePrincipalIdentifier");
        if (principal && selects_all(grant)) PUSH(arena, out, principal);
    }
    return NULL;
}

tarn_error *tarn_lake_formation_set_reader(const tarn_lake_formation *self, tarn_strings name, const char *principal,
                                           bool may_read) {
    SCOPED(tarn_arena) arena = {0};
    const char *verb = tarn_text_format(&arena, "%s \"%s\" SELECT on", may_read ? "grant" : "take from", principal);
    tarn_request request = {tarn_action_text(&arena, verb, TARN_TABLE, name),
                            .path = may_read ? "/GrantPermissions" : "/RevokePermissions",
                            .body = table_request(self, name)};
    json_object_update_new(request.body, json_pack("{s:{s:s}, s:[s]}", "Principal", "DataLakePrincipalIdentifier",
                                                   principal, "Permissions", "SELECT"));
    return explain(tarn_service_send(self->service, &arena, request, NULL), request.path + 1);
}
