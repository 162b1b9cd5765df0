#include "delta/log/timeline.h"

#include <inttypes.h>
#include <sys/param.h>

tarn_error *tarn_delta_timeline(tarn_snapshot *snapshot, tarn_arena *arena, int64_t first_version,
                                tarn_delta_listing *out) {
    *out = (tarn_delta_listing){0};
    if (first_version > snapshot->version) return NULL;
    tarn_delta_listing listing;
    TRY(tarn_delta_log_list(arena, &snapshot->ref, first_version, &listing));
    int64_t earliest_ms = 0;
    EACH(file, listing) {
        if (file->kind != DELTA_COMMIT || file->version > snapshot->version) continue;
        file->object.modified_ms = MAX(file->object.modified_ms, earliest_ms); // writers' clocks differ
        earliest_ms = file->object.modified_ms + 1;
        PUSH(arena, out, *file);
    }
    return NULL;
}

static bool has_own_time(const tarn_delta_layout *layout, int64_t version) {
    return tarn_delta_is_active(layout, DELTA_IN_COMMIT_TIMESTAMP) &&
           version >= layout->settings.timestamps_since_version;
}

int64_t tarn_delta_commit_time_ms(const tarn_delta_layout *layout, const tarn_delta_log_file *commit, tarn_str info) {
    if (!has_own_time(layout, commit->version)) return commit->object.modified_ms;
    return tarn_json_raw_i64(tarn_json_raw_member(info, "inCommitTimestamp"), commit->object.modified_ms);
}

static tarn_error *read_time(tarn_snapshot *snapshot, tarn_delta_log_file *commit, int64_t *out) {
    const tarn_delta_layout *layout = tarn_delta_state_of(snapshot)->layout;
    SCOPED(tarn_arena) scratch = {0};
    tarn_delta_entries entries = {0};
    if (has_own_time(layout, commit->version))
        TRY(tarn_delta_entries_read_info(&scratch, &snapshot->ref, (tarn_delta_listing){.items = commit, .count = 1},
                                         &entries));
    *out = tarn_delta_commit_time_ms(layout, commit, entries.count ? entries.items[0]->info : (tarn_str){0});
    return NULL;
}

tarn_error *tarn_delta_version_at(tarn_snapshot *latest, int64_t time_ms, int64_t *out) {
    const tarn_delta_layout *layout = tarn_delta_state_of(latest)->layout;
    SCOPED(tarn_arena) scratch = {0};
    tarn_delta_listing commits;
    TRY(tarn_delta_timeline(latest, &scratch, 0, &commits));
    // "Recommendations for Readers of Tables with In-Commit Timestamps": the two kinds of time aren't comparable.
    size_t first_own = 0;
    while (first_own < commits.count && !has_own_time(layout, commits.items[first_own].version)) first_own++;
    bool among_own = first_own < commits.count && time_ms >= layout->settings.timestamps_since_ms;
    size_t first = among_own ? first_own : 0, low = first, high = among_own ? commits.count : first_own;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int64_t commit_ms;
        TRY(read_time(latest, &commits.items[middle], &commit_ms));
        if (commit_ms <= time_ms)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > first) {
        *out = commits.items[low - 1].version;
        return NULL;
    }
    tarn_str time = tarn_value_format(&scratch, &(tarn_type){.kind = TARN_TIMESTAMPTZ},
                                      tarn_value_integer((__int128)time_ms * 1000));
    tarn_error *err =
        tarn_fail(TARN_INVALID, "cannot read table \"%s\" as of %.*s UTC: that is before its earliest version",
                  latest->ref.name, STR_ARG(time));
    return tarn_error_hint(err, "The table's history has the time of each version.");
}

tarn_error *tarn_delta_last_commit_ms(tarn_snapshot *snapshot, int64_t *out) {
    const tarn_delta_state *state = tarn_delta_state_of(snapshot);
    bool is_at_hand = state->tip && has_own_time(state->layout, state->version);
    *out = is_at_hand ? tarn_json_raw_i64(tarn_json_raw_member(state->tip->info, "inCommitTimestamp"), 0) : 0;
    if (*out) return NULL;
    SCOPED(tarn_arena) scratch = {0};
    tarn_delta_listing commits;
    TRY(tarn_delta_timeline(snapshot, &scratch, snapshot->version, &commits));
    return commits.count ? read_time(snapshot, commits.items, out) : NULL;
}
