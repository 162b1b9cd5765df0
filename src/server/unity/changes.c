/* Reading a request to change a Delta table, in either API's spelling. */
#include "server/internal/unity_change.h"

#include <inttypes.h>
#include <string.h>

/* The name goes into a path, so it must be just what the protocol says: VERSION.UUID.json. */
static tarn_error *read_commit(tarn_call *call, json_t *commit, const tarn_json_field *fields, tarn_uc_change *out) {
    if (out->commit.url) return tarn_fail(TARN_INVALID, "a request may add one commit to a table");
    TRY(tarn_call_bind(call, commit, fields, &out->commit));
    const char *name = out->commit.url, *start = tarn_text_format(call->arena, "%020" PRId64 ".", out->commit.number);
    const char *uuid = tarn_text_starts(name, start) ? name + strlen(start) : "";
    size_t size = strspn(uuid, "0123456789abcdefABCDEF-");
    if (out->commit.number < 1 || size != 36 || strcmp(uuid + size, ".json") != 0)
        return tarn_fail(TARN_INVALID, "a commit's version must be at least 1, and its file's name %sUUID.json", start);
    out->commit.url =
        tarn_text_format(call->arena, "%s/_delta_log/_staged_commits/%s", out->table.entry.ref.location, name);
    return NULL;
}

typedef struct {
    const char *action, *comment;
    json_t *commit;
    tarn_properties updates;
    tarn_strings removals;
    int64_t published;
} update;

static tarn_error *read_update(tarn_call *call, json_t *json, tarn_uc_change *out) {
    static const tarn_json_field commit_fields[] = {FIELD(tarn_ratified, number, "version", REQUIRED),
                                                    FIELD(tarn_ratified, timestamp_ms, "timestamp", REQUIRED),
                                                    FIELD(tarn_ratified, url, "file-name", REQUIRED),
                                                    FIELD(tarn_ratified, size_bytes, "file-size", REQUIRED),
                                                    {0}};
    static const struct {
        const char *action;
        tarn_json_field fields[2]; // none for what only repeats the log
    } kinds[] = {
        {"add-commit", {FIELD(update, commit, "commit", REQUIRED)}},
        {"set-latest-backfilled-version", {FIELD(update, published, "latest-published-version", REQUIRED)}},
        {"set-properties", {FIELD(update, updates, "updates", REQUIRED)}},
        {"remove-properties", {FIELD(update, removals, "removals", REQUIRED)}},
        {"set-table-comment", {FIELD(update, comment, "comment", REQUIRED)}},
        {"set-columns"},
        {"set-partition-columns"},
        {"set-protocol"},
        {"set-domain-metadata"},
        {"remove-domain-metadata"},
        {"update-metadata-snapshot-version"},
    };
    update given = {tarn_uc_text(json, "action") ?: "", out->comment, .published = out->published};
    size_t i = 0;
    while (i < COUNT(kinds) && strcmp(kinds[i].action, given.action) != 0) i++;
    if (i == COUNT(kinds)) return tarn_fail(TARN_UNSUPPORTED, "unknown update \"%s\"", given.action);
    TRY(tarn_call_bind(call, json, kinds[i].fields, &given));
    out->repeats_log |= !kinds[i].fields->key;
    out->comment = given.comment;
    out->published = given.published;
    EACH(key, given.removals) json_object_set_new(out->properties, *key, json_null());
    json_object_update_new(out->properties, tarn_json_from_properties(&given.updates));
    return given.commit ? read_commit(call, given.commit, commit_fields, out) : NULL;
}

static tarn_error *read_requirements(tarn_call *call, json_t *requirements, tarn_uc_change *out) {
    size_t i;
    json_t *requirement;
    bool has_id = false;
    json_array_foreach(requirements, i, requirement) {
        const char *type = tarn_uc_text(requirement, "type") ?: "";
        if (!strcmp(type, "assert-etag")) {
            out->etag = tarn_uc_text(requirement, "etag") ?: "";
            continue;
        }
        if (strcmp(type, "assert-table-uuid") != 0)
            return tarn_fail(TARN_UNSUPPORTED, "unknown requirement \"%s\"", type);
        has_id = true;
        if (!tarn_text_equal(tarn_uc_text(requirement, "uuid"), out->table.record->id))
            return REFUSE_REQUEST(call, 409, "UpdateRequirementConflictException",
                                  "table \"%s\" is not the one with that id", out->table.entry.ref.name);
    }
    return has_id ? NULL : tarn_fail(TARN_INVALID, "the requirement assert-table-uuid is missing");
}

static tarn_error *start(tarn_call *call, const tarn_target *target, tarn_uc_change *out) {
    *out = (tarn_uc_change){.published = -1, .properties = tarn_json_keep(call->arena, json_object())};
    TRY(tarn_uc_check_delta(call, target));
    return tarn_uc_table_find(call, target->record, target->name, &out->table);
}

tarn_error *tarn_uc_read_change(tarn_call *call, const tarn_target *target, tarn_uc_change *out) {
    json_t *updates = json_object_get(target->request, "updates"), *each;
    size_t i;
    TRY(start(call, target, out));
    if (!json_is_array(updates)) return tarn_fail(TARN_INVALID, "\"updates\" must be a list");
    TRY(read_requirements(call, json_object_get(target->request, "requirements"), out));
    json_array_foreach(updates, i, each) TRY(read_update(call, each, out));
    return NULL;
}

/* Its "metadata" only repeats what the commit holds. */
tarn_error *tarn_uc_read_preview_change(tarn_call *call, const tarn_target *target, tarn_uc_change *out) {
    static const tarn_json_field commit_fields[] = {FIELD(tarn_ratified, number, "version", REQUIRED),
                                                    FIELD(tarn_ratified, timestamp_ms, "timestamp", REQUIRED),
                                                    FIELD(tarn_ratified, url, "file_name", REQUIRED),
                                                    FIELD(tarn_ratified, size_bytes, "file_size", REQUIRED),
                                                    {0}};
    static const tarn_json_field fields[] = {FIELD(update, commit, "commit_info", OPTIONAL),
                                             FIELD(update, published, "latest_backfilled_version", OPTIONAL),
                                             {0}};
    update given = {.published = -1};
    TRY(start(call, target, out));
    TRY(tarn_call_bind(call, target->request, fields, &given));
    out->published = given.published;
    if (given.commit) return read_commit(call, given.commit, commit_fields, out);
    return given.published >= 0 ? NULL : tarn_fail(TARN_INVALID, "give commit_info or latest_backfilled_version");
}
