#include "delta/log/action.h"

#include "base/url.h"

#include <inttypes.h>
#include <string.h>

const char *const tarn_delta_action_names[DELTA_ACTION_KINDS] = {"add", "remove", "cdc"};

static const struct {
    const char *key;
    size_t offset;
} numbers[] = {
    {"size", offsetof(tarn_delta_action, size_bytes)},
    {"modificationTime", offsetof(tarn_delta_action, time_ms)},
    {"deletionTimestamp", offsetof(tarn_delta_action, time_ms)},
    {"baseRowId", offsetof(tarn_delta_action, base_row_id)},
    {"defaultRowCommitVersion", offsetof(tarn_delta_action, row_version)},
};

tarn_delta_action tarn_delta_action_blank(tarn_delta_action_kind kind) {
    return (tarn_delta_action){.kind = kind,
                               .data_change = kind != DELTA_CDC,
                               .size_bytes = TARN_UNKNOWN,
                               .time_ms = TARN_UNKNOWN,
                               .base_row_id = TARN_UNKNOWN,
                               .row_version = TARN_UNKNOWN};
}

static bool parse_vector(tarn_arena *arena, tarn_str object, const tarn_delta_vector **out) {
    tarn_str storage = tarn_json_raw_string(arena, tarn_json_raw_member(object, "storageType"));
    tarn_delta_vector *vector = NEW(arena, tarn_delta_vector);
    *vector = (tarn_delta_vector){
        .storage = storage.size == 1 ? storage.data[0] : '\0',
        .place = tarn_json_raw_text(arena, tarn_json_raw_member(object, "pathOrInlineDv")),
        .offset = tarn_json_raw_i64(tarn_json_raw_member(object, "offset"), TARN_UNKNOWN),
        .size_bytes = tarn_json_raw_i64(tarn_json_raw_member(object, "sizeInBytes"), TARN_UNKNOWN),
        .cardinality = tarn_json_raw_i64(tarn_json_raw_member(object, "cardinality"), TARN_UNKNOWN),
    };
    *out = vector;
    return vector->storage && vector->place && vector->size_bytes >= 0 && vector->size_bytes <= INT32_MAX &&
           vector->offset >= TARN_UNKNOWN && vector->offset <= INT32_MAX && vector->cardinality >= 0;
}

// Returns false if the value doesn't fit its key.
static bool set_member(tarn_arena *arena, const tarn_json_members *member, tarn_buf *extra, tarn_delta_action *action) {
    tarn_str raw = member->raw;
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (tarn_json_members_at(member, numbers[i].key))
            return tarn_str_to_i64(raw, (int64_t *)((char *)action + numbers[i].offset));
    if (tarn_json_members_at(member, "path")) {
        action->path = tarn_json_raw_text(arena, raw);
        return raw.data[0] == '"';
    }
    if (tarn_json_members_at(member, "partitionValues")) {
        action->partition_values = raw;
        return raw.data[0] == '{';
    }
    if (tarn_json_members_at(member, "deletionVector")) return parse_vector(arena, raw, &action->vector);
    if (tarn_json_members_at(member, "dataChange"))
        action->data_change = !tarn_str_equal(raw, STR("false"));
    else if (tarn_json_members_at(member, "stats"))
        action->stats = tarn_json_raw_string(arena, raw);
    else if (!tarn_json_members_at(member, "extendedFileMetadata"))
        tarn_json_raw_put_member(extra, member);
    return true;
}

tarn_error *tarn_delta_action_set(tarn_arena *arena, const tarn_json_members *member, tarn_buf *extra,
                                  tarn_delta_action *action) {
    if (tarn_json_raw_is_null(member->raw) || set_member(arena, member, extra, action)) return NULL;
    return tarn_fail(TARN_DAMAGED, "cannot read action \"%s\": its member %.*s is malformed",
                     tarn_delta_action_names[action->kind], STR_ARG(member->key));
}

tarn_error *tarn_delta_action_parse(tarn_arena *arena, tarn_str object, tarn_delta_action *action) {
    tarn_buf extra = {.arena = arena};
    tarn_json_members members = tarn_json_members_of(object);
    while (tarn_json_members_next(&members)) TRY(tarn_delta_action_set(arena, &members, &extra, action));
    if (members.malformed || !action->path || !*action->path)
        return tarn_fail(TARN_DAMAGED, "cannot read action \"%s\": it %s", tarn_delta_action_names[action->kind],
                         members.malformed ? "is not a JSON object" : "has no path");
    if (extra.size) action->extra = tarn_str_of(tarn_text_format(arena, "{%s}", tarn_buf_finish(&extra)));
    return NULL;
}

static void put_known(tarn_buf *out, const char *key, int64_t value) {
    if (value != TARN_UNKNOWN) tarn_json_raw_put_i64(out, key, value);
}

static void put_vector(tarn_buf *out, const tarn_delta_vector *vector) {
    size_t opened_at = tarn_json_raw_open(out, "deletionVector");
    tarn_json_raw_put_text(out, "storageType", (char[]){vector->storage, '\0'});
    tarn_json_raw_put_text(out, "pathOrInlineDv", vector->place);
    put_known(out, "offset", vector->offset);
    tarn_json_raw_put_i64(out, "sizeInBytes", vector->size_bytes);
    tarn_json_raw_put_i64(out, "cardinality", vector->cardinality);
    tarn_json_raw_close(out, opened_at);
}

void tarn_delta_action_put_members(tarn_buf *out, const tarn_delta_action *action) {
    bool removes = action->kind == DELTA_REMOVE;
    tarn_json_raw_put_text(out, "path", action->path);
    tarn_json_raw_put(out, "partitionValues",
                      action->partition_values.data || removes ? action->partition_values : STR("{}"));
    put_known(out, "size", action->size_bytes);
    put_known(out, removes ? "deletionTimestamp" : "modificationTime", action->time_ms);
    tarn_json_raw_put(out, "dataChange", action->data_change ? STR("true") : STR("false"));
    if (removes && action->partition_values.data && action->size_bytes != TARN_UNKNOWN)
        tarn_json_raw_put(out, "extendedFileMetadata", STR("true"));
    if (action->stats.size) {
        tarn_json_raw_key(out, "stats");
        tarn_json_quote(out, action->stats);
    }
    if (action->vector) put_vector(out, action->vector);
    put_known(out, "baseRowId", action->base_row_id);
    put_known(out, "defaultRowCommitVersion", action->row_version);
    for (tarn_json_members extra = tarn_json_members_of(action->extra); tarn_json_members_next(&extra);)
        tarn_json_raw_put_member(out, &extra);
}

void tarn_delta_action_put_line(tarn_buf *out, const tarn_delta_action *action) {
    tarn_buf_format(out, "{\"%s\":{", tarn_delta_action_names[action->kind]);
    tarn_delta_action_put_members(out, action);
    tarn_buf_text(out, "}}\n");
}

static bool is_absolute(const char *path) {
    const char *first_break = path + strcspn(path, ":/");
    return *path == '/' || (first_break[0] == ':' && first_break[1] == '/');
}

tarn_error *tarn_delta_path_to_url(tarn_arena *arena, const tarn_table_ref *ref, const char *path, const char **out) {
    const char *decoded = path;
    if (strchr(path, '%')) {
        tarn_error *err = tarn_url_decode(arena, path, &decoded);
        if (tarn_error_catch(&err, TARN_INVALID))
            return tarn_fail(TARN_DAMAGED, "cannot read table \"%s\": path \"%s\" is not a URI", ref->name, path);
        TRY(err);
    }
    if (!is_absolute(path)) {
        *out = tarn_url_join(arena, ref->location, decoded);
        if (strstr(decoded, "./")) *out = tarn_url_normalize(arena, *out);
        return NULL;
    }
    *out = tarn_url_normalize(arena, decoded);
    const char *moved = ref->moved_from ? tarn_url_below(tarn_url_normalize(arena, ref->moved_from), *out) : NULL;
    if (moved) *out = tarn_url_join(arena, ref->location, moved);
    return NULL;
}

const char *tarn_delta_url_to_path(tarn_arena *arena, const tarn_table_ref *ref, const char *url) {
    const char *relative = tarn_url_below(ref->location, url);
    if (relative) return tarn_url_encode(arena, relative, "/=");
    return tarn_text_format(arena, "%s%s", tarn_url_is_local(url) ? "file://" : "",
                            tarn_url_encode(arena, url, "/=:@"));
}

tarn_error *tarn_delta_action_key(tarn_arena *arena, const tarn_table_ref *ref, const tarn_delta_action *action,
                                  tarn_str *out) {
    // Writers differ in what they escape, and in whether a path is absolute. Most paths have just one spelling.
    const char *name = action->path;
    if (*name == '/' || *name == '.' || strpbrk(name, "%:")) {
        TRY(tarn_delta_path_to_url(arena, ref, action->path, &name));
        name = tarn_url_below(ref->location, name) ?: name;
    }
    const tarn_delta_vector *vector = action->vector;
    if (vector)
        name = tarn_text_format(arena, "%s\n%c%s@%" PRId64, name, vector->storage, vector->place, vector->offset);
    *out = tarn_str_of(name);
    return NULL;
}
