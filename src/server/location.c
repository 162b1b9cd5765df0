#include "server/internal/location.h"

#include "base/random.h"
#include "base/url.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_LOCATION_BYTES = 700 }; // leaves room for the files' own names in an S3 key's 1,024

static const char *parent_folder(tarn_arena *arena, const char *url) {
    return tarn_url_normalize(arena, tarn_text_format(arena, "%.*s", (int)(tarn_url_file_name(url) - url), url));
}

static tarn_error *bad_location(const char *url, const char *reason) {
    return tarn_fail(TARN_INVALID, "cannot use location \"%.*s\": %s", MAX_LOCATION_BYTES, url, reason);
}

tarn_error *tarn_location_check_spelling(const char *url) {
    if (strlen(url) > MAX_LOCATION_BYTES) return bad_location(url, "it is too long");
    for (const unsigned char *c = (const unsigned char *)url; *c; c++)
        if (*c < ' ' || strchr("*?$%#\\\x7f", *c))
            return bad_location(url, "it holds a control character, or one of * ? $ % # \\");
    if (*url == '/') return NULL;
    if (!tarn_text_starts(url, "s3://") && !tarn_text_starts(url, "gs://") && !tarn_text_starts(url, "abfss://"))
        return bad_location(url, "its scheme must be s3, gs, abfss or file");
    SCOPED(tarn_arena) scratch = {0};
    const char *rest = tarn_text_format(&scratch, "%s/", strstr(url, "://") + strlen(":/"));
    if (strstr(rest, "//") || strstr(rest, "/./") || strstr(rest, "/../"))
        return bad_location(url, "it has an empty segment, or . or ..");
    return NULL;
}

static bool passes_link(tarn_arena *arena, const char *root, const char *path) {
    struct stat status;
    for (; strlen(path) > strlen(root); path = parent_folder(arena, path))
        if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode)) return true;
    return false;
}

tarn_error *tarn_location_confine(tarn_call *call, const char *given, const char **out) {
    if (tarn_url_is_local(given) && *tarn_url_split(call->arena, given).path != '/')
        return bad_location(given, "it is a relative path");
    *out = tarn_url_normalize(call->arena, given);
    TRY(tarn_location_check_spelling(*out));
    // Stores and clients don't agree on what ".." means.
    if (strstr(given, "/../") || tarn_text_ends(given, "/..")) return bad_location(given, "it has a .. segment");
    EACH(root, call->server->roots)
        if (tarn_url_below(*root, *out) && (**out != '/' || !passes_link(call->arena, *root, *out))) return NULL;
    return REFUSE_REQUEST(call, 403, "ForbiddenException",
                          "location \"%s\" is outside the server's warehouse and each --allow-location", given);
}

json_t *tarn_catalog_settings(tarn_call *call, const tarn_record *catalog) {
    return tarn_json_keep(call->arena, json_loads(catalog->settings ?: "{}", 0, NULL) ?: json_object());
}

static tarn_error *check_holds_no_root(tarn_call *call, const char *url) {
    EACH(root, call->server->roots)
        if (tarn_url_below(url, *root))
            return REFUSE_REQUEST(call, 403, "ForbiddenException", "location \"%s\" is not a folder of the table's own",
                                  url);
    return NULL;
}

tarn_error *tarn_location_check_free(tarn_call *call, const char *url) {
    TRY(check_holds_no_root(call, url));
    return tarn_call_note_refusal(call, tarn_location_check_unclaimed(call->session, &call->actor, url, NULL, NULL));
}

tarn_error *tarn_location_claim(tarn_call *call, const char *given, const char *owner_id, const char **out) {
    TRY(tarn_location_confine(call, given, out));
    TRY(check_holds_no_root(call, *out));
    return tarn_call_note_refusal(
        call, tarn_location_check_claim(call->session, &call->actor, call->catalog, *out, owner_id, NULL));
}

const char *tarn_location_new(tarn_call *call, const char *name, const char **uuid) {
    const char *base = tarn_catalog_base_location(call->arena, call->catalog, call->server->warehouse);
    *uuid = tarn_random_uuid(call->arena);
    return tarn_embedded_new_location(call->arena, base, name, *uuid);
}

const char *tarn_record_location(tarn_call *call, const tarn_record *record) {
    return tarn_location_absolute(call->arena, call->server->lake->local_folder, record->location);
}
