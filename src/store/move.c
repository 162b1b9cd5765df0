#include "store/move.h"

#include <sys/param.h>

enum { PIECE_BYTES = 8 << 20 };

static void close_upload(tarn_upload **upload) {
    if (*upload) (*upload)->ops->close(*upload);
}

static tarn_error *copy_bytes(tarn_store *store, const tarn_object *object, const char *url) {
    SCOPED(tarn_arena) scratch = {0};
    __attribute__((cleanup(close_upload))) tarn_upload *upload = NULL;
    TRY(store->ops->upload(store, url, &upload));
    char *piece = tarn_arena_alloc(&scratch, (size_t)MIN(object->size_bytes, PIECE_BYTES) + 1, 1);
    for (int64_t offset = 0; offset < object->size_bytes; offset += PIECE_BYTES) {
        size_t size_bytes = (size_t)MIN(object->size_bytes - offset, PIECE_BYTES);
        TRY(store->ops->read(store, object->url, offset, size_bytes, piece));
        TRY(upload->ops->write(upload, (tarn_str){piece, size_bytes}));
    }
    return upload->ops->finish(upload);
}

tarn_error *tarn_store_move(tarn_store *store, const tarn_object *object, const char *url) {
    if (store->ops->rename) {
        tarn_error *err = store->ops->rename(store, object->url, url);
        if (!tarn_error_catch(&err, TARN_UNSUPPORTED)) return err;
    }
    bool is_copied = false;
    if (store->ops->copy) TRY(store->ops->copy(store, object, url, &is_copied));
    if (!is_copied) TRY(copy_bytes(store, object, url));
    const char *old_url = object->url;
    return store->ops->remove(store, (tarn_strings){.items = &old_url, .count = 1});
}
