/* The sizes up to which objects are read and written whole. */
#include "store/internal/stores.h"

enum { MAX_HINT_BYTES = 16 << 20 };

tarn_error *tarn_store_too_large(const char *action, const char *url, size_t limit_bytes) {
    return tarn_fail(TARN_UNSUPPORTED, "cannot %s file \"%s\": it is over the limit of %zu MiB for a metadata file",
                     action, url, limit_bytes >> 20);
}

tarn_error *tarn_store_check_writable_size(const char *url, tarn_str bytes) {
    if (bytes.size <= TARN_MAX_WHOLE_BYTES) return NULL;
    return tarn_error_hint(tarn_store_too_large("write", url, TARN_MAX_WHOLE_BYTES),
                           "Change fewer files in one commit, or expire old snapshots.");
}

tarn_error *tarn_store_get_hint(tarn_store *store, tarn_arena *arena, const char *url, tarn_str *out) {
    tarn_error *err = store->ops->get_at_most(store, arena, url, MAX_HINT_BYTES, out);
    if (tarn_error_catch(&err, TARN_NOT_FOUND) || tarn_error_catch(&err, TARN_UNSUPPORTED)) *out = STR("");
    return err;
}
