#include "store/scratch.h"

#include "store/internal/stores.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    tarn_store base;
    tarn_upload upload;
    tarn_arena arena;
    tarn_buf bytes;
    bool is_finished;
} scratch;

static scratch *owner(tarn_upload *upload) {
    return (scratch *)((char *)upload - offsetof(scratch, upload));
}

static tarn_error *upload_write(tarn_upload *upload, tarn_str bytes) {
    tarn_buf_add(&owner(upload)->bytes, bytes);
    return NULL;
}

static tarn_error *upload_finish(tarn_upload *upload) {
    owner(upload)->is_finished = true;
    return NULL;
}

static void upload_close(tarn_upload *upload) {
    (void)upload;
}

static tarn_error *scratch_upload(tarn_store *base, const char *url, tarn_upload **out) {
    static const tarn_upload_ops ops = {.write = upload_write, .finish = upload_finish, .close = upload_close};
    (void)url;
    scratch *store = (scratch *)base;
    store->bytes.size = 0;
    store->is_finished = false;
    store->upload.ops = &ops;
    *out = &store->upload;
    return NULL;
}

static tarn_error *scratch_stat(tarn_store *base, const char *url, tarn_object *out) {
    const scratch *store = (scratch *)base;
    *out = (tarn_object){.url = url, .size_bytes = (int64_t)store->bytes.size};
    return store->is_finished ? NULL : tarn_fail(TARN_NOT_FOUND, "file \"%s\" does not exist", url);
}

static tarn_error *scratch_read(tarn_store *base, const char *url, int64_t offset, size_t size_bytes, void *out) {
    const tarn_buf *bytes = &((scratch *)base)->bytes;
    if ((size_t)offset > bytes->size || size_bytes > bytes->size - (size_t)offset)
        return tarn_fail(TARN_DAMAGED, "file \"%s\" is too short", url);
    if (size_bytes) memcpy(out, bytes->data + offset, size_bytes);
    return NULL;
}

static tarn_error *scratch_list(tarn_store *base, tarn_arena *arena, tarn_listing listing, tarn_objects *out) {
    (void)base, (void)arena, (void)listing;
    *out = (tarn_objects){0};
    return NULL;
}

static tarn_error *scratch_remove(tarn_store *base, tarn_strings urls) {
    (void)urls;
    ((scratch *)base)->is_finished = false;
    return NULL;
}

static void scratch_destroy(tarn_store *base) {
    tarn_arena_release(&((scratch *)base)->arena);
    free(base);
}

tarn_store *tarn_scratch_store(tarn_arena *arena) {
    // Only what DuckDB's COPY and a reader of footers call.
    static const tarn_store_ops ops = {.read = scratch_read,
                                       .stat = scratch_stat,
                                       .list = scratch_list,
                                       .upload = scratch_upload,
                                       .remove = scratch_remove,
                                       .destroy = scratch_destroy};
    scratch *store = calloc(1, sizeof(*store));
    if (!store) abort();
    *store = (scratch){.base = {.ops = &ops, .references = 1}, .bytes = {.arena = &store->arena}};
    tarn_store_enroll(&store->base);
    tarn_store_keep(arena, &store->base);
    return &store->base;
}
