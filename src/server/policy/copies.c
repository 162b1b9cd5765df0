/* A caller under a policy gets redacted metadata in place of the table's, and copies of what it may see of the rows.
 * Callers under the same policies share those, whichever server made them. */
#include "auth/digest.h"
#include "base/time.h"
#include "base/url.h"
#include "server/internal/background.h"
#include "server/internal/copy_files.h"
#include "server/internal/iceberg.h"
#include "server/policy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    REUSE_MS = TARN_COPY_REUSE_MS, // how long a loaded version can be planned
    DIGEST_DIGITS = 15,            // fit a snapshot id
    FOLDER_DIGITS = 32,
};

/* A client that plans scans itself fails on this file, and shows its name. */
#define NO_MANIFESTS "table-has-a-row-filter-or-column-mask-so-turn-on-server-side-scan-planning.avro"

static const char *digest(tarn_arena *arena, const json_t *json, int digits) {
    tarn_str sum = tarn_digest_sha256(arena, tarn_str_of(tarn_json_dump(arena, json)));
    return tarn_text_format(arena, "%.*s", digits, tarn_digest_hex(arena, sum));
}

/* Inside the table's own folder, it is in the same cloud, and no other table can claim it. */
const char *tarn_copies_folder(tarn_call *call, const tarn_source *source) {
    json_auto_t *all = json_pack("[s]", source->entry.id);
    EACH(policy, source->target->policies)
        json_array_append_new(all, json_pack("[s, s?, s]", policy->role_id, policy->column, policy->expression));
    return tarn_text_format(call->arena, "%s/_tarn_copies/%s", source->folders.items[0],
                            digest(call->arena, all, FOLDER_DIGITS));
}

/* The table at one version, as the caller is shown it. */
typedef struct {
    tarn_snapshot *table;
    tarn_redacted_table redacted;
    const char *name;       // the redacted metadata's snapshot id, as text
    const char *index_name; // the same for each version whose data files have the same copies
} showing;

static tarn_error *show(tarn_call *call, const tarn_source *source, tarn_as_of as_of, showing *out) {
    tarn_arena *arena = call->arena;
    TRY(source->entry.format->open(source->engine, &source->entry.ref, as_of, NULL, &out->table));
    const tarn_snapshot *table = tarn_snapshot_keep(arena, out->table);
    const char *folder = tarn_copies_folder(call, source);
    out->redacted = (tarn_redacted_table){source->entry.id, folder, tarn_url_join(arena, folder, NO_MANIFESTS)};
    EACH(policy, source->target->policies)
        if (policy->column) PUSH(arena, &out->redacted.nullable, policy->column);
    json_t *metadata = NULL;
    TRY(tarn_iceberg_redacted_metadata(arena, table, &out->redacted, &metadata));
    json_auto_t *state = json_pack("[s, s?, I, I, O, O]", folder, table->table_id, (json_int_t)table->version,
                                   (json_int_t)table->snapshot_id, json_object_get(metadata, "schemas"),
                                   json_object_get(metadata, "properties"));
    out->redacted.snapshot_id = strtoll(digest(arena, state, DIGEST_DIGITS), NULL, 16);
    out->name = tarn_text_format(arena, "%" PRId64, out->redacted.snapshot_id);
    json_auto_t *shape = json_pack("[s, s?, O]", folder, table->table_id, json_object_get(metadata, "schemas"));
    out->index_name = digest(arena, shape, FOLDER_DIGITS);
    return NULL;
}

static const char *metadata_url(tarn_arena *arena, const showing *shown) {
    return tarn_text_format(arena, "%s/metadata/00000-%s.metadata.json", shown->redacted.location, shown->name);
}

/* A complaint about a row or a file may quote hidden values, so only the log gets it. */
static tarn_error *withhold(tarn_call *call, const tarn_source *source, tarn_error *err) {
    if (!err) return NULL;
    bool may_pass = err->code == TARN_IO || err->code == TARN_UNSURE || err->code == TARN_INTERRUPTED;
    tarn_server_log_error("policy failed", tarn_error_context(err, "reading table \"%s\"", source->entry.ref.name));
    return tarn_error_hint(
        REFUSE_REQUEST(call, may_pass ? 500 : 403, may_pass ? "InternalServerError" : "ForbiddenException",
                       "the server failed to apply the policies of table \"%s\"", source->entry.ref.name),
        "Its log has the reason.");
}

/* The table may change before the client plans a scan of what it loaded. */
static tarn_error *remember_version(tarn_call *call, const showing *shown) {
    const tarn_snapshot *table = shown->table;
    tarn_expiring_key *known = NULL;
    int64_t now_ms = tarn_time_now_ms();
    TRY(tarn_call_open_session(call, false));
    TRY(tarn_expiring_key_get(call->session, TARN_KEY_VERSION, shown->name, &known));
    tarn_call_close_session(call);
    if (known && known->expires_ms > now_ms + REUSE_MS / 2) return NULL;
    int64_t number = table->snapshot_id != TARN_UNKNOWN ? table->snapshot_id : table->version;
    return tarn_call_remember(call, &(tarn_expiring_key){TARN_KEY_VERSION, shown->name,
                                                         tarn_text_format(call->arena, "%" PRId64, number),
                                                         now_ms + REUSE_MS});
}

static tarn_error *check_bindings(tarn_call *call, const tarn_source *source, const showing *shown) {
    EACH(policy, source->target->policies) {
        tarn_error *err = tarn_policy_check_bindings(&shown->table->schema, policy);
        if (err) call->status = 403, call->error_type = "ForbiddenException";
        TRY(err);
    }
    return NULL;
}

tarn_error *tarn_copy_describe(tarn_call *call, const tarn_source *source, json_t **out) {
    showing shown = {0};
    json_t *metadata = NULL;
    TRY(withhold(call, source, show(call, source, (tarn_as_of){TARN_LATEST}, &shown)));
    TRY(check_bindings(call, source, &shown));
    TRY(remember_version(call, &shown));
    TRY(tarn_iceberg_redacted_metadata(call->arena, shown.table, &shown.redacted, &metadata));
    *out = tarn_json_keep(call->arena, json_pack("{s:s, s:O, s:{}}", "metadata-location",
                                                 metadata_url(call->arena, &shown), "metadata", metadata, "config"));
    return NULL;
}

/* A policy says what may be seen of today's rows. An older version may hold what has since been moved out of sight. */
static tarn_error *show_asked(tarn_call *call, const tarn_source *source, const tarn_plan_request *request,
                              showing *out) {
    TRY(withhold(call, source, show(call, source, (tarn_as_of){TARN_LATEST}, out)));
    bool is_incremental = request->end_snapshot_id != TARN_UNKNOWN;
    int64_t id = request->snapshot_id;
    // Delta's client asks for the newest as 0.
    if (!is_incremental && (id == TARN_UNKNOWN || !id || id == out->redacted.snapshot_id)) return NULL;
    const char *version = NULL;
    TRY(tarn_call_recall(call, TARN_KEY_VERSION, tarn_text_format(call->arena, "%" PRId64, id), &version));
    if (version) {
        tarn_error *err = show(call, source, (tarn_as_of){TARN_AT_VERSION, strtoll(version, NULL, 10)}, out);
        if (!tarn_error_catch(&err, TARN_NOT_FOUND)) TRY(withhold(call, source, err));
        if (id == out->redacted.snapshot_id) return NULL;
    }
    return tarn_error_hint(
        REFUSE_REQUEST(call, 403, "ForbiddenException",
                       "under a row filter or column mask, only the current version of table \"%s\" can be read",
                       source->entry.ref.name),
        "Load the table again.");
}

tarn_error *tarn_copy_plan(tarn_call *call, const tarn_source *source, const tarn_plan_request *request, json_t **out) {
    showing shown = {0};
    TRY(show_asked(call, source, request, &shown));
    TRY(check_bindings(call, source, &shown));
    tarn_copy_request wanted = {source, shown.table, &shown.redacted, shown.index_name};
    TRY(tarn_blame_request(tarn_plan_request_filter(call->arena, request, &shown.table->schema, &wanted.filter)));
    tarn_files files = {0};
    TRY(withhold(call, source, tarn_copy_files(call, &wanted, &files)));
    *out = tarn_iceberg_redacted_tasks(call->arena, files);
    return NULL;
}
