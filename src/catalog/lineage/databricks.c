/* Databricks' external lineage API. One end of each relationship must be an "external metadata" object, so the job
 * becomes one, between the inputs and the table. */
#include "auth/digest.h"
#include "base/map.h"
#include "base/url.h"
#include "catalog/lineage/lineage.h"
#include "catalog/unity/unity.h"

#include <ctype.h>

#define API "/api/2.0/lineage-tracking"

enum { READABLE_NAME_BYTES = 200, HASH_DIGITS = 8 };

typedef struct {
    tarn_unity *unity;
    tarn_arena *arena;
    tarn_map folders; // those that have been linked to the job
} reporter;

/* Takes `body`. */
static tarn_error *create(const reporter *r, const char *action, const char *path, json_t *body) {
    tarn_error *err = tarn_service_send(r->unity->service, r->arena, (tarn_request){action, "POST", path, body}, NULL);
    return tarn_error_catch(&err, TARN_EXISTS) ? NULL : err;
}

/* Unity's names are short, in lower case, and without dots, slashes or spaces. The hash keeps them apart even so. */
static const char *object_name(tarn_arena *arena, const char *text) {
    char *readable = tarn_text_format(arena, "%.*s", READABLE_NAME_BYTES, text + (*text == '/'));
    for (char *c = readable; *c; c++) *c = isascii(*c) && isalnum(*c) ? (char)tolower(*c) : '_';
    const char *hash = tarn_digest_hex(arena, tarn_digest_sha256(arena, tarn_str_of(text)));
    return tarn_text_format(arena, "tarn_%s_%.*s", readable, HASH_DIGITS, hash);
}

static json_t *end_of(const reporter *r, const char *kind, const char *key, const char *value) {
    return tarn_json_keep(r->arena, json_pack("{s:{s:s}}", kind, key, value));
}

static tarn_error *outside_end(const reporter *r, const char *entity_type, const char *text, json_t **out) {
    const char *name = object_name(r->arena, text);
    *out = end_of(r, "external_metadata", "name", name);
    return create(r, "create an external metadata object", API "/external-metadata",
                  json_pack("{s:s, s:s, s:s, s:s}", "name", name, "system_type", "OTHER", "entity_type", entity_type,
                            "description", text));
}

static json_t *table_end(const reporter *r, tarn_strings name) {
    return end_of(r, "table", "name", tarn_name_text(r->arena, tarn_unity_full_name(r->unity, r->arena, name)));
}

static tarn_error *relate(const reporter *r, json_t *source, json_t *target) {
    return create(r, "create a lineage relationship", API "/external-lineage",
                  json_pack("{s:O, s:O}", "source", source, "target", target));
}

/* A path must lie in a table, a volume or an external location. Any other file is stood for by its folder, so that
 * daily loads don't fill the metastore with objects. */
static tarn_error *relate_input(reporter *r, const tarn_dataset *input, json_t *job) {
    if (input->name.count) return relate(r, table_end(r, input->name), job);
    const char *url = input->url;
    const char *folder = input->version != TARN_UNKNOWN
                             ? url
                             : tarn_text_format(r->arena, "%.*s", (int)(tarn_url_file_name(url) - url), url);
    if (tarn_map_get(&r->folders, tarn_str_of(folder))) return NULL;
    if (!tarn_url_is_local(url)) {
        tarn_error *err = relate(r, end_of(r, "path", "url", url), job);
        if (!tarn_error_catch(&err, TARN_INVALID) && !tarn_error_catch(&err, TARN_NOT_FOUND)) return err;
    }
    tarn_map_put(&r->folders, tarn_str_of(folder), folder);
    json_t *end = NULL;
    TRY(outside_end(r, "Folder", folder, &end));
    return relate(r, end, job);
}

static tarn_error *report(reporter *r, const tarn_lineage *write) {
    json_t *job = NULL;
    tarn_strings full_name = tarn_unity_full_name(r->unity, r->arena, write->output.name);
    TRY(outside_end(r, "Job", write->job ?: tarn_name_text(r->arena, full_name), &job));
    TRY(relate(r, job, table_end(r, write->output.name)));
    EACH(input, write->inputs) TRY(relate_input(r, input, job));
    return NULL;
}

tarn_error *tarn_databricks_report(tarn_catalog *catalog, const tarn_lineage *write) {
    if (!write->inputs.count) return NULL;
    SCOPED(tarn_arena) arena = {0};
    tarn_error *err = report(&(reporter){(tarn_unity *)catalog, &arena, {.arena = &arena}}, write);
    if (!err || err->code != TARN_DENIED) return err;
    return tarn_error_hint(err, "Ask for GRANT CREATE EXTERNAL METADATA ON METASTORE, and for MODIFY on the job's "
                                "object if another user made it; or set the option lineage=false.");
}
