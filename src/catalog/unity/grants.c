/* Unity Catalog: the privileges that are granted on a table itself. */
#include "base/url.h"
#include "catalog/unity/unity.h"

static const char *path_of(const tarn_unity *self, tarn_arena *arena, tarn_strings name, const char *query) {
    const char *full = tarn_name_text(arena, tarn_unity_full_name(self, arena, name));
    return tarn_text_format(arena, UNITY_API "/permissions/table/%s%s", tarn_url_encode(arena, full, NULL), query);
}

tarn_error *tarn_unity_grants(tarn_catalog *catalog, tarn_arena *arena, tarn_strings name, tarn_properties *out) {
    const tarn_unity *self = (tarn_unity *)catalog;
    tarn_request request = {tarn_action_text(arena, "list the grants on", TARN_TABLE, name),
                            .path = path_of(self, arena, name, "?max_results=0")};
    json_t *assignments = NULL;
    TRY(tarn_service_list(self->service, arena, request,
                          (tarn_paging){"privilege_assignments", "next_page_token", "page_token"}, &assignments));
    *out = (tarn_properties){0};
    for (size_t i = 0; i < json_array_size(assignments); i++) {
        const json_t *assignment = json_array_get(assignments, i);
        const json_t *privileges = json_object_get(assignment, "privileges");
        for (size_t k = 0; k < json_array_size(privileges); k++) {
            tarn_property grant = {json_string_value(json_array_get(privileges, k)),
                                   tarn_member(assignment, "principal")};
            if (!grant.key || !grant.value) return tarn_service_lacks(self->service, "privilege_assignments", name);
            PUSH(arena, out, grant);
        }
    }
    return NULL;
}

tarn_error *tarn_unity_set_grant(tarn_catalog *catalog, tarn_strings name, tarn_property grant, bool is_granted) {
    const tarn_unity *self = (tarn_unity *)catalog;
    SCOPED(tarn_arena) arena = {0};
    // The open-source server wants both lists.
    json_t *body = json_pack("{s:[{s:s, s:[s], s:[]}]}", "changes", "principal", grant.value,
                             is_granted ? "add" : "remove", grant.key, is_granted ? "remove" : "add");
    tarn_request request = {tarn_action_text(&arena, "change the grants on", TARN_TABLE, name), "PATCH",
                            path_of(self, &arena, name, ""), body};
    return tarn_service_send(self->service, &arena, request, NULL);
}
