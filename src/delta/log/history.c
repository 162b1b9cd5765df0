/* What past commits say of themselves, and what they did. */
#include "base/map.h"
#include "delta/internal/operations.h"
#include "delta/log/timeline.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

static const char *info_text(tarn_arena *arena, tarn_str info, const char *key) {
    return tarn_json_raw_text(arena, tarn_json_raw_member(info, key));
}

// The first of the metrics that the commit has. Spark, delta-rs and each operation have their own names.
static int64_t first_metric(tarn_str metrics, const char *const *names) {
    for (; *names; names++) {
        int64_t count = tarn_json_raw_i64(tarn_json_raw_member(metrics, *names), TARN_UNKNOWN);
        if (count >= 0) return count;
    }
    return TARN_UNKNOWN;
}
#define METRIC(...) first_metric(metrics, (const char *const[]){__VA_ARGS__, NULL})

static bool has_mode(tarn_str info, const char *mode) {
    tarn_str stored = tarn_json_raw_member(tarn_json_raw_member(info, "operationParameters"), "mode");
    return tarn_str_equal(stored, tarn_str_of(mode));
}

static const char *operation_of(tarn_arena *arena, tarn_str info) {
    const char *operation = info_text(arena, info, "operation");
    return tarn_text_equal(operation, "WRITE") && has_mode(info, "\"Overwrite\"") ? "OVERWRITE" : operation;
}

static tarn_row_counts counts_of(tarn_str info, const char *operation) {
    tarn_str metrics = tarn_json_raw_member(info, "operationMetrics");
    tarn_row_counts counts = {
        .inserted = METRIC("numTargetRowsInserted", "num_target_rows_inserted"),
        .updated = METRIC("numTargetRowsUpdated", "num_target_rows_updated", "numUpdatedRows", "num_updated_rows"),
        .deleted = METRIC("numTargetRowsDeleted", "num_target_rows_deleted", "numDeletedRows", "num_deleted_rows"),
        .copied = METRIC("numTargetRowsCopied", "num_target_rows_copied", "numCopiedRows", "num_copied_rows"),
    };
    if (counts.inserted != TARN_UNKNOWN) return counts;
    if (tarn_text_equal(operation, "DELETE")) {
        counts.inserted = counts.updated = 0;
    } else if (tarn_text_equal(operation, "UPDATE")) {
        counts.inserted = counts.deleted = 0;
    } else if (!tarn_text_equal(operation, "MERGE")) {
        counts.inserted = METRIC("numOutputRows", "num_added_rows");
        if (counts.inserted != TARN_UNKNOWN) counts.updated = 0;
        if (has_mode(info, "\"Append\"")) counts.deleted = counts.copied = 0;
    }
    return counts;
}

static void add_details(tarn_arena *arena, tarn_str object, tarn_properties *out) {
    for (tarn_json_members member = tarn_json_members_of(object); tarn_json_members_next(&member);)
        tarn_properties_set(arena, out, tarn_json_raw_text(arena, member.key) ?: "",
                            tarn_json_raw_text(arena, member.raw));
}

static tarn_history_entry describe(tarn_arena *arena, const tarn_delta_layout *layout, const tarn_delta_entry *commit) {
    tarn_str info = commit->info;
    tarn_history_entry entry = {.version = commit->file.version,
                                .snapshot_id = TARN_UNKNOWN,
                                .timestamp_ms = tarn_delta_commit_time_ms(layout, &commit->file, info),
                                .operation = operation_of(arena, info),
                                .user = info_text(arena, info, "userName") ?: info_text(arena, info, "userId"),
                                .engine =
                                    info_text(arena, info, "engineInfo") ?: info_text(arena, info, "clientVersion")};
    entry.counts = counts_of(info, entry.operation);
    add_details(arena, tarn_json_raw_member(info, "operationParameters"), &entry.details);
    add_details(arena, tarn_json_raw_member(info, "operationMetrics"), &entry.details);
    tarn_properties_set(arena, &entry.details, "userMetadata", info_text(arena, info, "userMetadata"));
    return entry;
}

tarn_error *tarn_delta_history(tarn_snapshot *snapshot, tarn_arena *arena, int64_t limit, tarn_history *out) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_delta_listing commits;
    TRY(tarn_delta_timeline(snapshot, &scratch, 0, &commits));
    if (limit >= 0 && (size_t)limit < commits.count) {
        commits.items += commits.count - (size_t)limit;
        commits.count = (size_t)limit;
    }
    tarn_delta_entries entries = {0};
    TRY(tarn_delta_entries_read_info(&scratch, &snapshot->ref, commits, &entries));
    *out = (tarn_history){0};
    for (size_t i = entries.count; i > 0; i--)
        PUSH(arena, out, describe(arena, tarn_delta_state_of(snapshot)->layout, entries.items[i - 1]));
    return NULL;
}

typedef struct {
    tarn_snapshot *snapshot;
    tarn_engine *engine;
    tarn_arena *arena;
    tarn_delta_layout *layout; // before the commit in hand
    tarn_map earlier;          // the files before that commit, by key, if they were needed
} replayer;

static tarn_error *load_earlier(replayer *replay, int64_t version) {
    tarn_snapshot *earlier = NULL;
    TRY(tarn_delta_open(replay->engine, &replay->snapshot->ref,
                        (tarn_as_of){.kind = TARN_AT_VERSION, .number = version}, NULL, &earlier));
    tarn_delta_actions live;
    TRY(tarn_delta_reconcile(tarn_snapshot_keep(replay->arena, earlier), replay->engine, replay->arena, DELTA_ADD,
                             &live));
    EACH(action, live) {
        tarn_str key;
        TRY(tarn_delta_action_key(replay->arena, &earlier->ref, *action, &key));
        tarn_map_put(&replay->earlier, key, *action);
    }
    return NULL;
}

// A removal needn't say which partition its file was in. The addition that it cancels does.
static tarn_error *complete_removal(replayer *replay, int64_t version, const tarn_delta_action **action) {
    if ((*action)->partition_values.data || replay->layout->partitioning.fields.count == 0 || version == 0) return NULL;
    if (replay->earlier.count == 0) TRY(load_earlier(replay, version - 1));
    tarn_str key;
    TRY(tarn_delta_action_key(replay->arena, &replay->snapshot->ref, *action, &key));
    *action = tarn_map_get(&replay->earlier, key) ?: *action;
    return NULL;
}

static bool has_action(const tarn_delta_entry *commit, tarn_delta_action_kind kind, bool data_change) {
    EACH(action, commit->actions)
        if ((*action)->kind == kind && (*action)->data_change == data_change) return true;
    return false;
}

static tarn_error *effect_of(replayer *replay, const tarn_delta_entry *commit, tarn_effect *out) {
    tarn_arena *arena = replay->arena;
    const tarn_table_ref *ref = &replay->snapshot->ref;
    tarn_delta_layout *before = replay->layout, *after = before;
    if (!before || commit->protocol || commit->metadata)
        TRY(tarn_delta_layout_parse(arena, ref->name,
                                    commit->protocol
                                        ?: before ? before->protocol_action
                                                  : NULL,
                                    commit->metadata
                                        ?: before ? before->metadata_action
                                                  : NULL,
                                    &after));
    if (!before) replay->layout = before = after;
    out->change_id = info_text(arena, commit->info, "txnId");
    out->operation = operation_of(arena, commit->info);
    out->alters = commit->protocol || commit->metadata || json_object_get(commit->domains, DELTA_CLUSTERING_DOMAIN);
    out->rearranges = !has_action(commit, DELTA_ADD, true) && !has_action(commit, DELTA_REMOVE, true);
    const char *app_id;
    json_t *transaction;
    json_object_foreach(commit->transactions, app_id, transaction) PUSH(arena, &out->app_ids, app_id);

    tarn_files *lists[] = {[DELTA_ADD] = &out->added, [DELTA_REMOVE] = &out->removed, [DELTA_CDC] = &out->change_files};
    replay->earlier = (tarn_map){.arena = arena};
    // Delta protocol, "Add File and Remove File": an addition that changes no data, and takes no rows from a removal,
    // restates a file that the table has, as to give it row ids. It must not pass for one of the commit's new files.
    bool hides_restated = !out->rearranges && !has_action(commit, DELTA_REMOVE, false);
    EACH(item, commit->actions) {
        const tarn_delta_action *action = *item;
        tarn_delta_action_kind kind = action->kind;
        if (kind == DELTA_ADD && !action->data_change && hides_restated) continue;
        if (kind == DELTA_REMOVE) TRY(complete_removal(replay, out->version, &action));
        TRY(tarn_delta_file_of(arena, ref, kind == DELTA_REMOVE ? before : after, action,
                               PUSH(arena, lists[kind], NULL)));
    }
    replay->layout = after;
    return NULL;
}

static tarn_delta_entry *find_loaded(const tarn_delta_state *state, int64_t version) {
    tarn_delta_entries entries = state->segment.entries;
    size_t from_end = (size_t)(state->version - version) + 1;
    tarn_delta_entry *entry = from_end <= entries.count ? entries.items[entries.count - from_end] : NULL;
    return entry && entry->file.kind == DELTA_COMMIT && entry->file.version == version ? entry : NULL;
}

tarn_error *tarn_delta_effects(tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena, tarn_snapshot *since,
                               tarn_effects *out) {
    const tarn_delta_state *state = tarn_delta_state_of(snapshot);
    int64_t first = since ? since->version + 1 : 0;
    replayer replay = {snapshot,
                       engine,
                       arena,
                       since ? tarn_shared_object_hold(arena, tarn_delta_state_of(since)->layout) : NULL,
                       {0}};
    tarn_delta_listing timeline, unread = {0};
    TRY(tarn_delta_timeline(snapshot, arena, first, &timeline));
    if (!since && timeline.count && timeline.items[0].version > 0) {
        tarn_error *err = tarn_fail(
            TARN_INVALID, "cannot list the early changes of table \"%s\": that part of its log was cleaned up",
            snapshot->ref.name);
        return tarn_error_hint(err, "Start after version %" PRId64 ".", timeline.items[0].version);
    }
    for (int64_t version = first; version <= snapshot->version; version++)
        if (!find_loaded(state, version))
            PUSH(arena, &unread, tarn_delta_log_commit(arena, &snapshot->ref, timeline, version));
    tarn_delta_entries read = {0};
    TRY(tarn_delta_entries_read(arena, &snapshot->ref, unread, &read));

    *out = (tarn_effects){0};
    size_t next_read = 0;
    for (int64_t version = first; version <= snapshot->version; version++) {
        const tarn_delta_entry *commit =
            tarn_shared_object_hold(arena, find_loaded(state, version)) ?: read.items[next_read++];
        tarn_delta_log_file file = tarn_delta_log_commit(arena, &snapshot->ref, timeline, version);
        tarn_effect effect = {.version = version,
                              .timestamp_ms = tarn_delta_commit_time_ms(state->layout, &file, commit->info)};
        TRY(effect_of(&replay, commit, &effect));
        PUSH(arena, out, effect);
    }
    return NULL;
}
