#include "delta/internal/deletion_vector.h"

#include "base/random.h"
#include "base/url.h"
#include "delta/internal/operations.h"
#include "store/part.h"

#include <inttypes.h>
#include <string.h>

enum {
    UUID_BYTES = 16,
    UUID_Z85_LENGTH = 20,
    FRAME_OVERHEAD_BYTES = 8, // a size before the vector, and a checksum after it
    FILE_VERSION = 1,
};

// https://rfc.zeromq.org/spec/32/
static const char z85_digits[] =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

// Gives `{0}` for what is not Z85.
static tarn_str z85_decode(tarn_arena *arena, const char *text) {
    tarn_buf out = {.arena = arena};
    size_t length = strlen(text);
    if (length % 5 != 0 || strspn(text, z85_digits) != length) return (tarn_str){0};
    for (; *text; text += 5) {
        uint32_t word = 0;
        for (int i = 0; i < 5; i++) word = word * 85 + (uint32_t)(strchr(z85_digits, text[i]) - z85_digits);
        for (int shift = 24; shift >= 0; shift -= 8) tarn_buf_char(&out, (char)(word >> shift));
    }
    return tarn_buf_bytes(&out);
}

static const char *z85_encode_uuid(tarn_arena *arena, const uint8_t *uuid) {
    char *text = NEW_ARRAY(arena, char, UUID_Z85_LENGTH + 1);
    for (int group = 0; group < UUID_BYTES / 4; group++) {
        uint32_t word = 0;
        for (int i = 0; i < 4; i++) word = word << 8 | *uuid++;
        for (int i = 4; i >= 0; i--, word /= 85) text[group * 5 + i] = z85_digits[word % 85];
    }
    return text;
}

static tarn_error *malformed(const tarn_delta_vector *vector) {
    return tarn_fail(TARN_DAMAGED, "cannot read deletion vector \"%c%.60s\": its descriptor is malformed",
                     vector->storage, vector->place);
}

tarn_error *tarn_delta_vector_url(tarn_arena *arena, const tarn_table_ref *ref, const tarn_delta_vector *vector,
                                  const char **out) {
    *out = NULL;
    if (vector->storage == 'i') return NULL;
    if (vector->storage == 'p') return tarn_delta_path_to_url(arena, ref, vector->place, out);
    if (vector->storage != 'u')
        return tarn_fail(TARN_UNSUPPORTED, "cannot read a deletion vector of storage type \"%c\"", vector->storage);
    size_t length = strlen(vector->place);
    tarn_str uuid =
        length < UUID_Z85_LENGTH ? (tarn_str){0} : z85_decode(arena, vector->place + length - UUID_Z85_LENGTH);
    if (uuid.size != UUID_BYTES) return malformed(vector);
    tarn_str prefix = {vector->place, length - UUID_Z85_LENGTH};
    const char *name = tarn_text_format(arena, "%.*s%sdeletion_vector_%s.bin", STR_ARG(prefix), prefix.size ? "/" : "",
                                        tarn_uuid_text(arena, (const uint8_t *)uuid.data));
    *out = tarn_url_join(arena, ref->location, name);
    return NULL;
}

static tarn_error *read_inline(tarn_arena *scratch, const tarn_delta_vector *vector, tarn_positions *set) {
    tarn_str portable = STR("\xD1\xD3\x39\x64");
    // The protocol's own example is in an earlier layout: a magic number, a count of one, and one sized 32-bit bitmap.
    tarn_str earlier = STR("\x64\x39\xD3\xD0\0\0\0\1"), one_bucket = STR("\1\0\0\0\0\0\0\0\0\0\0\0");
    tarn_str bytes = z85_decode(scratch, vector->place);
    size_t size = (size_t)vector->size_bytes;
    if (size > bytes.size || size < one_bucket.size) return malformed(vector);
    if (memcmp(bytes.data, portable.data, portable.size) == 0)
        return tarn_positions_decode(set, (tarn_str){bytes.data + portable.size, size - portable.size});
    if (memcmp(bytes.data, earlier.data, earlier.size) != 0) return malformed(vector);
    memcpy((char *)bytes.data, one_bucket.data, one_bucket.size);
    return tarn_positions_decode(set, (tarn_str){bytes.data, size});
}

static tarn_error *read_stored(tarn_arena *scratch, tarn_store *store, const char *url, const tarn_delta_vector *vector,
                               tarn_positions *set) {
    size_t size = (size_t)vector->size_bytes + FRAME_OVERHEAD_BYTES;
    tarn_str frame;
    tarn_error *err =
        tarn_store_read_part(store, scratch, url, vector->offset == TARN_UNKNOWN ? 0 : vector->offset, size, &frame);
    if (tarn_error_catch(&err, TARN_NOT_FOUND))
        return tarn_fail(TARN_DAMAGED, "cannot read deletion vector \"%s\": the file is missing", url);
    TRY_CTX(err ?: tarn_positions_unframe(set, frame), "reading deletion vector \"%s\"", url);
    return NULL;
}

tarn_error *tarn_delta_vector_read(const tarn_table_ref *ref, const tarn_delta_vector *vector, tarn_positions *set) {
    SCOPED(tarn_arena) scratch = {0};
    const char *url;
    TRY(tarn_delta_vector_url(&scratch, ref, vector, &url));
    TRY(url ? read_stored(&scratch, ref->store, url, vector, set) : read_inline(&scratch, vector, set));
    if (tarn_positions_count(set) == vector->cardinality) return NULL;
    return tarn_fail(TARN_DAMAGED,
                     "cannot read deletion vector \"%s\": it has %" PRId64 " rows, but the log says %" PRId64,
                     url ?: "(inline)", tarn_positions_count(set), vector->cardinality);
}

tarn_error *tarn_delta_deletes(tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena, const tarn_file *file,
                               tarn_deletes *out) {
    (void)engine;
    const tarn_delta_action *action = file->origin;
    *out = (tarn_deletes){0};
    if (!action || !action->vector) return NULL;
    out->positions = tarn_positions_new(arena);
    TRY_CTX(tarn_delta_vector_read(&snapshot->ref, action->vector, out->positions),
            "finding the deleted rows of \"%s\"", file->url);
    return NULL;
}

static const char *random_place(tarn_arena *arena) {
    uint8_t uuid[UUID_BYTES];
    tarn_random_bytes(uuid, sizeof(uuid));
    uuid[6] = (uuid[6] & 0x0F) | 0x40; // version 4
    uuid[8] = (uuid[8] & 0x3F) | 0x80;
    return z85_encode_uuid(arena, uuid);
}

tarn_error *tarn_delta_vector_add(tarn_delta_vector_file *file, const tarn_positions *set,
                                  const tarn_delta_vector **out) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_str frame = tarn_positions_frame(&scratch, set);
    if (!file->last) tarn_buf_char(&file->bytes, FILE_VERSION);
    if (file->bytes.size + frame.size > INT32_MAX) {
        tarn_error *err = tarn_fail(TARN_UNSUPPORTED, "cannot write more than 2 GiB of deletion vectors in one commit");
        return tarn_error_hint(err, "Change the table in several statements.");
    }
    tarn_delta_vector *vector = NEW(file->bytes.arena, tarn_delta_vector);
    *vector = (tarn_delta_vector){.storage = 'u',
                                  .place = file->last ? file->last->place : random_place(file->bytes.arena),
                                  .offset = (int64_t)file->bytes.size,
                                  .size_bytes = (int64_t)frame.size - FRAME_OVERHEAD_BYTES,
                                  .cardinality = tarn_positions_count(set)};
    tarn_buf_add(&file->bytes, frame);
    *out = file->last = vector;
    return NULL;
}
