#include "store/file_stamp.h"

bool tarn_file_stamp_holds(const tarn_file_stamp *file) {
    tarn_object found;
    tarn_error *err = file->store->ops->stat(file->store, file->url, &found);
    bool stands = !err && (size_t)found.size_bytes == file->size_bytes && found.modified_ms <= file->seen_ms;
    tarn_error_free(err);
    return stands;
}

tarn_file_stamp tarn_file_stamp_copy(tarn_arena *arena, const tarn_file_stamp *file) {
    return (tarn_file_stamp){tarn_store_keep(arena, tarn_store_retain(file->store)), tarn_text_copy(arena, file->url),
                             file->size_bytes, file->seen_ms};
}
