/* Which files a table still needs: for log clean-up, vacuum and checks. */
#include "base/map.h"
#include "base/time.h"
#include "base/url.h"
#include "delta/internal/deletion_vector.h"
#include "delta/internal/log_maintenance.h"
#include "delta/internal/operations.h"
#include "delta/log/timeline.h"

#include <string.h>

// What is younger than this may belong to a checkpoint that is still being written.
#define GRACE_MS INT64_C(86400000)

// The files in a subfolder of the log. Listing them from above follows no link that stands in its place.
static tarn_error *list_folder(tarn_arena *arena, const tarn_table_ref *ref, const char *name, tarn_objects *out) {
    tarn_listing listing = {.folder = tarn_delta_log_url(arena, ref, ""), .after = name, .recursive = true};
    tarn_objects objects = {0};
    TRY(ref->store->ops->list(ref->store, arena, listing, &objects));
    const char *folder = tarn_delta_log_url(arena, ref, name);
    EACH(object, objects)
        if (tarn_url_below(folder, object->url) == tarn_url_file_name(object->url)) PUSH(arena, out, *object);
    return NULL;
}

static tarn_error *find_unused_sidecars(tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena,
                                        tarn_delta_listing log, int64_t oldest_kept, tarn_strings *out) {
    tarn_objects sidecars = {0}, used = {0};
    TRY(list_folder(arena, &snapshot->ref, "_sidecars", &sidecars));
    if (sidecars.count == 0) return NULL;
    EACH(file, log) {
        if (file->kind != DELTA_CHECKPOINT || file->version < oldest_kept || file->part_count > 1) continue;
        tarn_delta_checkpoint *checkpoint =
            tarn_delta_checkpoint_new(arena, (tarn_delta_listing){.items = file, .count = 1});
        TRY(tarn_delta_checkpoint_files(checkpoint, engine, &snapshot->ref, arena, &used));
    }
    tarn_map is_used = {.arena = arena};
    EACH(object, used) tarn_map_put(&is_used, tarn_str_of(object->url), object);
    EACH(object, sidecars)
        if (!object->is_folder && object->modified_ms < tarn_time_now_ms() - GRACE_MS &&
            !tarn_map_get(&is_used, tarn_str_of(object->url)))
            PUSH(arena, out, object->url);
    return NULL;
}

static tarn_error *find_staged(tarn_arena *arena, const tarn_table_ref *ref, int64_t oldest_kept, tarn_strings *out) {
    tarn_objects staged = {0};
    TRY(list_folder(arena, ref, "_staged_commits", &staged));
    // One that the catalog still points to stays, although it is published.
    int64_t end = ref->ratified.count && ref->ratified.items[0].number < oldest_kept ? ref->ratified.items[0].number
                                                                                     : oldest_kept;
    EACH(object, staged) {
        int64_t version = tarn_delta_log_version_of(object->url);
        if (version != TARN_UNKNOWN && version < end) PUSH(arena, out, object->url);
    }
    return NULL;
}

// Delta protocol, "Metadata Cleanup".
tarn_error *tarn_delta_log_clean(tarn_snapshot *snapshot, tarn_engine *engine) {
    const tarn_delta_layout *layout = tarn_delta_state_of(snapshot)->layout;
    // Under that feature, only a writer that knows every feature that the table ever had may shorten its log.
    if (!layout->settings.cleans_log || tarn_delta_supports(layout, DELTA_CHECKPOINT_PROTECTION)) return NULL;
    SCOPED(tarn_arena) arena = {0};
    const tarn_table_ref *ref = &snapshot->ref;
    tarn_delta_listing log;
    TRY(tarn_delta_log_list(&arena, ref, 0, &log));
    int64_t cutoff_ms = tarn_time_now_ms() - layout->settings.log_retention_ms, cutoff_version = -1;
    EACH(file, log) {
        if (file->kind != DELTA_COMMIT) continue;
        if (file->object.modified_ms > cutoff_ms || file->version > snapshot->version) break;
        cutoff_version = file->version;
    }
    tarn_delta_listing kept = tarn_delta_log_checkpoint(log, cutoff_version);
    if (kept.count == 0) return NULL;

    int64_t oldest_kept = kept.items[0].version;
    tarn_strings expired = {0}; // oldest first, so that a failure leaves no hole
    EACH(file, log) {
        bool is_ratified =
            file->kind == DELTA_COMMIT && ref->ratified.count && file->version >= ref->ratified.items[0].number;
        if (!is_ratified && file->version < oldest_kept + (file->kind == DELTA_COMPACTION))
            PUSH(&arena, &expired, file->object.url);
    }
    if (ref->coordinator == TARN_BY_CATALOG) TRY(find_staged(&arena, ref, oldest_kept, &expired));
    if (tarn_delta_supports(layout, DELTA_V2_CHECKPOINT))
        TRY(find_unused_sidecars(snapshot, engine, &arena, log, oldest_kept, &expired));
    return expired.count ? ref->store->ops->remove(ref->store, expired) : NULL;
}

typedef struct {
    tarn_snapshot *snapshot;
    tarn_arena *arena;
    tarn_map seen;
    tarn_objects *out;
} gatherer;

static void need(gatherer *needed, const char *url, int64_t size_bytes) {
    if (!url || tarn_map_get(&needed->seen, tarn_str_of(url))) return;
    url = tarn_text_copy(needed->arena, url);
    tarn_map_put(&needed->seen, tarn_str_of(url), url);
    PUSH(needed->arena, needed->out, (tarn_object){.url = url, .size_bytes = size_bytes, .modified_ms = TARN_UNKNOWN});
}

static tarn_error *need_action(gatherer *needed, const tarn_delta_action *action) {
    SCOPED(tarn_arena) scratch = {0};
    const char *url, *vector_url = NULL;
    TRY(tarn_delta_path_to_url(&scratch, &needed->snapshot->ref, action->path, &url));
    if (action->vector) TRY(tarn_delta_vector_url(&scratch, &needed->snapshot->ref, action->vector, &vector_url));
    need(needed, url, action->size_bytes);
    need(needed, vector_url, TARN_UNKNOWN);
    return NULL;
}

// Commits name the change data files, and the removed files whose tombstones a checkpoint has already let go.
static tarn_error *need_recent_commits(gatherer *needed, int64_t since_ms) {
    enum { READ_AT_ONCE = 64 };
    SCOPED(tarn_arena) scratch = {0};
    tarn_delta_listing commits;
    TRY(tarn_delta_timeline(needed->snapshot, &scratch, 0, &commits));
    for (size_t next = 0; next < commits.count;) {
        SCOPED(tarn_arena) batch = {0};
        tarn_delta_listing files = {0};
        for (; next < commits.count && files.count < READ_AT_ONCE; next++)
            if (commits.items[next].object.modified_ms >= since_ms) PUSH(&batch, &files, commits.items[next]);
        tarn_delta_entries entries = {0};
        TRY(tarn_delta_entries_read(&batch, &needed->snapshot->ref, files, &entries));
        EACH(entry, entries) {
            EACH(item, (*entry)->actions) {
                const tarn_delta_action *action = *item;
                bool is_recent = action->time_ms == TARN_UNKNOWN || action->time_ms >= since_ms;
                if (action->kind != DELTA_ADD && is_recent) TRY(need_action(needed, action));
            }
        }
    }
    return NULL;
}

tarn_error *tarn_delta_needed_files(tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena, int64_t since_ms,
                                    tarn_objects *out) {
    const tarn_delta_state *state = tarn_delta_state_of(snapshot);
    SCOPED(tarn_arena) scratch = {0};
    *out = (tarn_objects){0};
    gatherer needed = {snapshot, arena, {.arena = &scratch}, out};
    if (state->segment.checkpoint)
        TRY(tarn_delta_checkpoint_files(state->segment.checkpoint, engine, &snapshot->ref, arena, out));
    EACH(entry, state->segment.entries) {
        const tarn_delta_log_file *file = &(*entry)->file;
        // A commit that was read while it was staged may have been published since.
        const char *url =
            file->kind == DELTA_COMMIT
                ? tarn_delta_log_commit(&scratch, &snapshot->ref, (tarn_delta_listing){0}, file->version).object.url
                : file->object.url;
        need(&needed, url, file->object.size_bytes);
    }
    tarn_delta_actions actions;
    TRY(tarn_delta_reconcile(snapshot, engine, &scratch, DELTA_ADD, &actions));
    EACH(action, actions) TRY(need_action(&needed, *action));
    if (since_ms == TARN_UNKNOWN) return NULL;

    // Delta protocol, "VACUUM Protocol Check": an unknown writer feature may keep files of its own.
    TRY(tarn_delta_protocol_check_writable(&state->layout->protocol, snapshot->ref.name));
    TRY(tarn_delta_reconcile(snapshot, engine, &scratch, DELTA_REMOVE, &actions));
    EACH(action, actions)
        if ((*action)->time_ms >= since_ms) TRY(need_action(&needed, *action));
    return need_recent_commits(&needed, since_ms);
}

static bool is_partition_folder(const tarn_snapshot *snapshot, const char *segment) {
    EACH(field, snapshot->partitioning.fields)
        if (tarn_text_starts(segment, field->name) && segment[strlen(field->name)] == '=') return true;
    return false;
}

// Delta protocol, "Data Files": hidden names are not the table's data. Nor is UniForm's Iceberg metadata.
bool tarn_delta_may_vacuum(tarn_snapshot *snapshot, const char *relative_path) {
    const char *name = tarn_url_file_name(relative_path);
    if (tarn_text_starts(name, ".tarn-") && tarn_text_ends(name, ".tmp")) return true;
    if (tarn_text_starts(relative_path, "metadata/")) return false;
    if (tarn_text_starts(relative_path, "_change_data/")) relative_path += strlen("_change_data/");
    for (const char *segment = relative_path; *segment; segment += strcspn(segment, "/"), segment += *segment == '/')
        if ((*segment == '_' || *segment == '.') && !is_partition_folder(snapshot, segment)) return false;
    return true;
}
