#include "catalog/remote/dropped.h"

#include "base/url.h"
#include "catalog/rest/rest.h"
#include "catalog/unity/unity.h"
#include "metastore/metastore.h"

/* The routes, as they are reached from one protocol's URL. */
typedef struct {
    tarn_service *service;
    const char *path;
    const char *catalog; // NULL where names start with their catalog's
} routes;

static routes of_rest(tarn_catalog *catalog) {
    const tarn_rest *self = (tarn_rest *)catalog;
    return (routes){self->service, "/tarn/v1/dropped-tables", self->warehouse ?: TARN_ROOT_NAME};
}

static routes of_unity(tarn_catalog *catalog) {
    const tarn_unity *self = (tarn_unity *)catalog;
    return (routes){self->service, "/api/catalog/tarn/v1/dropped-tables", self->catalog};
}

static const char *path_of(routes at, tarn_arena *arena, const tarn_dropped_table *table, const char *action) {
    const char *id = table ? tarn_text_format(arena, "/%s", tarn_url_encode(arena, table->id, NULL)) : "";
    return tarn_text_format(arena, "%s%s%s?%s", at.path, id, action, FORM(arena, {"catalog", at.catalog}));
}

static tarn_error *list(routes at, tarn_arena *arena, tarn_dropped_tables *out) {
    static const tarn_json_field fields[] = {
        FIELD(tarn_dropped_table, id, "id", REQUIRED),
        FIELD(tarn_dropped_table, name, "name", REQUIRED),
        FIELD(tarn_dropped_table, format, "format", OPTIONAL),
        FIELD(tarn_dropped_table, location, "location", OPTIONAL),
        FIELD(tarn_dropped_table, dropped_by, "dropped-by", OPTIONAL),
        FIELD(tarn_dropped_table, dropped_ms, "dropped-ms", REQUIRED),
        FIELD(tarn_dropped_table, expires_ms, "expires-ms", REQUIRED),
        {0},
    };
    json_t *answer = NULL, *item;
    tarn_error *err = tarn_service_send(
        at.service, arena, (tarn_request){"list dropped tables", .path = path_of(at, arena, NULL, "")}, &answer);
    bool was_answered = !err || (err->code != TARN_IO && err->code != TARN_DENIED && err->code != TARN_INTERRUPTED);
    if (was_answered && !tarn_service_is_tarn(at.service)) {
        tarn_error_free(err);
        return tarn_keeps_no_dropped_tables();
    }
    TRY(err);
    *out = (tarn_dropped_tables){0};
    size_t i;
    json_array_foreach(json_object_get(answer, "tables"), i, item)
        TRY(tarn_json_bind(arena, item, fields, PUSH(arena, out, (tarn_dropped_table){0})));
    return NULL;
}

static tarn_error *undrop(routes at, const tarn_dropped_table *table, tarn_strings name) {
    SCOPED(tarn_arena) arena = {0};
    tarn_request request = {tarn_action_text(&arena, "undrop", TARN_TABLE, table->name), "POST",
                            path_of(at, &arena, table, "/undrop"),
                            json_pack("{s:o}", "name", tarn_json_from_strings(name)), .changes = true};
    return tarn_service_send(at.service, &arena, request, NULL);
}

static tarn_error *purge(routes at, const tarn_dropped_table *table) {
    SCOPED(tarn_arena) arena = {0};
    tarn_request request = {tarn_action_text(&arena, "purge", TARN_TABLE, table->name), "DELETE",
                            path_of(at, &arena, table, ""), .changes = true};
    return tarn_service_send(at.service, &arena, request, NULL);
}

tarn_error *tarn_rest_list_dropped(tarn_catalog *catalog, tarn_arena *arena, tarn_dropped_tables *out) {
    return list(of_rest(catalog), arena, out);
}

tarn_error *tarn_rest_undrop(tarn_catalog *catalog, const tarn_dropped_table *table, tarn_strings name) {
    return undrop(of_rest(catalog), table, name);
}

tarn_error *tarn_rest_purge(tarn_catalog *catalog, const tarn_dropped_table *table) {
    return purge(of_rest(catalog), table);
}

tarn_error *tarn_unity_list_dropped(tarn_catalog *catalog, tarn_arena *arena, tarn_dropped_tables *out) {
    return list(of_unity(catalog), arena, out);
}

tarn_error *tarn_unity_undrop(tarn_catalog *catalog, const tarn_dropped_table *table, tarn_strings name) {
    return undrop(of_unity(catalog), table, name);
}

tarn_error *tarn_unity_purge(tarn_catalog *catalog, const tarn_dropped_table *table) {
    return purge(of_unity(catalog), table);
}
