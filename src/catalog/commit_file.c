/* Committing by creating a file that must not exist. */
#include "base/interrupt.h"
#include "catalog/internal/shared.h"

enum { PUT_ATTEMPTS = 5 };

/* Whether the file that is there is this commit's. Each commit holds its change's id, so no other writer's is equal. */
static tarn_error *read_back(const tarn_step *step, bool *is_ours) {
    SCOPED(tarn_arena) arena = {0};
    tarn_store *store = step->entry.ref.store;
    tarn_str found;
    TRY(store->ops->get(store, &arena, step->commit->file.url, &found));
    *is_ours = tarn_str_equal(found, step->commit->file.content);
    return NULL;
}

static tarn_error *unsure(const tarn_step *step, tarn_error *cause) {
    tarn_error *err = tarn_fail(TARN_UNSURE, "could not tell whether commit file \"%s\" was written: %s",
                                step->commit->file.url, cause->message);
    tarn_error_free(cause);
    return err;
}

/* On a local disk, what went wrong may have been the sync. */
static tarn_error *make_durable(const tarn_step *step) {
    tarn_store *store = step->entry.ref.store;
    tarn_error *err = store->ops->sync(store, PARAMETERS(step->commit->file.url));
    return err ? unsure(step, err) : NULL;
}

tarn_error *tarn_commit_by_store(const tarn_step *step) {
    tarn_store *store = step->entry.ref.store;
    const tarn_ratified *file = &step->commit->file;
    for (int attempt = 1;; attempt++) {
        tarn_error *err = store->ops->create(store, file->url, file->content);
        if (!err) return NULL;
        // Even "exists" may be the answer to the store's own retry of a request that landed.
        if (!tarn_error_catch(&err, TARN_EXISTS) && !tarn_error_catch(&err, TARN_UNSURE))
            return attempt == 1 ? err : unsure(step, err);

        bool is_ours = false;
        err = read_back(step, &is_ours);
        if (!err && is_ours) return make_durable(step);
        if (!err)
            return tarn_fail(TARN_CONFLICT, "conflict: another writer committed to table \"%s\" first",
                             step->entry.ref.name);
        // A request still on its way holds the same bytes, so sending it again is safe.
        if (attempt < PUT_ATTEMPTS && tarn_error_catch(&err, TARN_NOT_FOUND)) err = tarn_back_off(attempt, 50, 2000);
        if (err) return unsure(step, err);
    }
}
