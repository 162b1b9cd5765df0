/* What follows a commit. */
#include "delta/internal/log_maintenance.h"
#include "delta/internal/operations.h"
#include "delta/log/checksum.h"

#include <string.h>

// Delta protocol, "Publishing Commits": in order, and by anyone, since the bytes are the same.
static tarn_error *publish(const tarn_table_ref *ref, int64_t last_version, int64_t *published_number) {
    EACH(commit, ref->ratified) {
        if (commit->number > last_version) break;
        SCOPED(tarn_arena) scratch = {0};
        const char *url = tarn_delta_log_version_url(&scratch, ref, commit->number, "json");
        tarn_str text = commit->content;
        if (!tarn_text_equal(url, commit->url)) {
            if (!text.size) TRY(ref->store->ops->get(ref->store, &scratch, commit->url, &text));
            tarn_error *err = ref->store->ops->create(ref->store, url, text);
            tarn_error_catch(&err, TARN_EXISTS);
            TRY(err);
        }
        *published_number = commit->number;
    }
    return NULL;
}

// Of writers that race, only one commits a multiple of the interval. If its checkpoint never came, another steps in.
static bool is_checkpoint_due(const tarn_delta_state *state) {
    int64_t interval = state->layout->settings.checkpoint_interval;
    int64_t behind = state->version - (state->segment.checkpoint ? state->segment.checkpoint->version : 0);
    return behind > 0 && (state->version % interval == 0 || behind / 2 > interval);
}

tarn_error *tarn_delta_post_commit(tarn_snapshot *committed, tarn_engine *engine, int64_t *published_number) {
    const tarn_delta_state *state = tarn_delta_state_of(committed);
    TRY(publish(&committed->ref, state->version, published_number));
    if (state->totals.known) TRY(tarn_delta_checksum_write(committed, state->totals));
    if (!is_checkpoint_due(state)) return NULL;
    TRY(tarn_delta_checkpoint_write(committed, engine));
    // "Maintenance Operations on Catalog-managed Tables": clean-up there is for the table's owner to ask for.
    return committed->ref.coordinator == TARN_BY_CATALOG ? NULL : tarn_delta_log_clean(committed, engine);
}

tarn_error *tarn_delta_checkpoint_now(tarn_snapshot *snapshot, tarn_engine *engine) {
    const tarn_delta_state *state = tarn_delta_state_of(snapshot);
    if (state->is_draft)
        return tarn_fail(TARN_INVALID, "cannot checkpoint table \"%s\": it has changes that are not committed",
                         snapshot->ref.name);
    TRY(tarn_delta_protocol_check_writable(&state->layout->protocol, snapshot->ref.name));
    int64_t published_number;
    TRY(publish(&snapshot->ref, state->version, &published_number));
    if (state->segment.entries.count) TRY(tarn_delta_checkpoint_write(snapshot, engine));
    return tarn_delta_log_clean(snapshot, engine);
}
