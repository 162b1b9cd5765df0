/* Values in binary: bounds and partition tuples. */
#include "iceberg/manifest/values.h"

#include <math.h>
#include <string.h>

enum { UUID_BYTES = 16, WIDEST_DECIMAL_BYTES = 16 };

typedef union {
    uint32_t bits32;
    uint64_t bits64;
    float single;
    double real;
} real_bits;

static const struct {
    size_t size_bytes; // of a bound, where that is fixed
    const char *avro;
} encodings[TARN_MAP + 1] = {
    [TARN_VOID] = {0, "\"int\""},
    [TARN_BOOLEAN] = {1, "\"boolean\""},
    [TARN_INT8] = {4, "\"int\""},
    [TARN_INT16] = {4, "\"int\""},
    [TARN_INT32] = {4, "\"int\""},
    [TARN_INT64] = {8, "\"long\""},
    [TARN_FLOAT] = {4, "\"float\""},
    [TARN_DOUBLE] = {8, "\"double\""},
    [TARN_DATE] = {4, "{\"type\":\"int\",\"logicalType\":\"date\"}"},
    [TARN_TIME] = {8, "{\"type\":\"long\",\"logicalType\":\"time-micros\"}"},
    [TARN_TIMESTAMP] = {8, "{\"type\":\"long\",\"logicalType\":\"timestamp-micros\",\"adjust-to-utc\":false}"},
    [TARN_TIMESTAMPTZ] = {8, "{\"type\":\"long\",\"logicalType\":\"timestamp-micros\",\"adjust-to-utc\":true}"},
    [TARN_TIMESTAMP_NS] = {8, "{\"type\":\"long\",\"logicalType\":\"timestamp-nanos\",\"adjust-to-utc\":false}"},
    [TARN_TIMESTAMPTZ_NS] = {8, "{\"type\":\"long\",\"logicalType\":\"timestamp-nanos\",\"adjust-to-utc\":true}"},
    [TARN_STRING] = {0, "\"string\""},
    [TARN_BINARY] = {0, "\"bytes\""},
};

static bool is_real(const tarn_type *type) {
    return type->kind == TARN_FLOAT || type->kind == TARN_DOUBLE;
}

static bool is_bytes(const tarn_type *type) {
    return type->kind == TARN_STRING || type->kind == TARN_BINARY || type->kind == TARN_FIXED ||
           type->kind == TARN_UUID;
}

/* Two's complement, of 1 to 16 bytes. */
static __int128 take_integer(tarn_str bytes, bool big_endian) {
    __int128 integer = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = (uint8_t)bytes.data[big_endian ? i : bytes.size - 1 - i];
        integer = i ? integer * 256 + byte : byte - (byte & 0x80) * 2;
    }
    return integer;
}

static void put_integer(tarn_buf *buf, __int128 integer, size_t size_bytes, bool big_endian) {
    for (size_t i = 0; i < size_bytes; i++)
        tarn_buf_char(buf, (char)(integer >> 8 * (big_endian ? size_bytes - 1 - i : i)));
}

static void put_real(tarn_buf *buf, const tarn_type *type, double real) {
    if (type->kind == TARN_FLOAT)
        put_integer(buf, (real_bits){.single = (float)real}.bits32, sizeof(float), false);
    else
        put_integer(buf, (real_bits){.real = real}.bits64, sizeof(double), false);
}

static size_t bytes_to_hold(__int128 integer) {
    size_t size_bytes = 1;
    for (; integer < INT8_MIN || integer > INT8_MAX; integer >>= 8) size_bytes++;
    return size_bytes;
}

static size_t decimal_bytes(const tarn_type *type) {
    __int128 limit = 1;
    for (int i = 0; i < type->precision; i++) limit *= 10;
    return bytes_to_hold(limit - 1);
}

static tarn_value decode_decimal(tarn_str bytes) {
    if (!bytes.size || bytes.size > WIDEST_DECIMAL_BYTES) return (tarn_value){0};
    return tarn_value_integer(take_integer(bytes, true));
}

tarn_value tarn_iceberg_bound_decode(const tarn_type *type, tarn_avro_value avro) {
    tarn_str bytes;
    if (!tarn_avro_bytes(avro, &bytes) || (type->kind == TARN_UUID && bytes.size != UUID_BYTES)) return (tarn_value){0};
    if (is_bytes(type)) return tarn_value_bytes(bytes);
    if (type->kind == TARN_DECIMAL) return decode_decimal(bytes);

    // "Schema Evolution": a bound keeps the width that its column had when the file was written.
    bool promoted = bytes.size == 4 && (type->kind == TARN_INT64 || type->kind == TARN_DOUBLE ||
                                        type->kind == TARN_TIMESTAMP || type->kind == TARN_TIMESTAMP_NS);
    if (!bytes.size || (bytes.size != encodings[type->kind].size_bytes && !promoted)) return (tarn_value){0};
    __int128 integer = take_integer(bytes, false);
    if (is_real(type))
        return tarn_value_real(bytes.size == 4 ? (real_bits){.bits32 = (uint32_t)integer}.single
                                               : (real_bits){.bits64 = (uint64_t)integer}.real);
    tarn_value value = tarn_value_integer(type->kind == TARN_BOOLEAN ? integer != 0 : integer);
    return promoted ? tarn_value_widen(value, &(tarn_type){.kind = TARN_DATE}, type) : value;
}

tarn_str tarn_iceberg_bound_encode(tarn_arena *arena, const tarn_type *type, tarn_value bound, bool upper) {
    if (is_bytes(type)) return bound.bytes;
    tarn_buf bytes = {.arena = arena};
    if (is_real(type)) // to Iceberg -0.0 is below 0.0, and a zero here may stand for either
        put_real(&bytes, type, bound.real != 0 ? bound.real : upper ? 0.0 : -0.0);
    else if (type->kind == TARN_DECIMAL)
        put_integer(&bytes, bound.integer, bytes_to_hold(bound.integer), true);
    else
        put_integer(&bytes, bound.integer, encodings[type->kind].size_bytes, false);
    return tarn_buf_bytes(&bytes);
}

tarn_error *tarn_iceberg_value_from_avro(tarn_arena *arena, const tarn_type *type, tarn_avro_value avro,
                                         tarn_value *out) {
    bool any = type->kind == TARN_VOID;
    int64_t integer;
    double real;
    tarn_str bytes;
    *out = (tarn_value){0};
    if (!avro.type) return NULL;
    if (tarn_avro_integer(avro, &integer) && !is_real(type) && !is_bytes(type)) {
        *out = tarn_value_integer(integer);
    } else if (tarn_avro_real(avro, &real) && (any || is_real(type))) {
        *out = tarn_value_real(real);
    } else if (tarn_avro_bytes(avro, &bytes)) {
        if (type->kind == TARN_UUID && bytes.size != UUID_BYTES) return tarn_value_parse(arena, type, bytes, out);
        if (type->kind == TARN_DECIMAL) *out = decode_decimal(bytes);
        if (any || is_bytes(type)) *out = tarn_value_bytes(bytes);
    }
    if (out->form != TARN_NULL) return NULL;
    return tarn_fail(TARN_DAMAGED, "a partition value is not of type %s", tarn_type_sql(arena, type));
}

void tarn_iceberg_value_to_avro(tarn_buf *buf, const tarn_type *type, tarn_value value) {
    tarn_avro_put_long(buf, value.form != TARN_NULL);
    if (value.form == TARN_NULL) return;
    switch (type->kind) {
    case TARN_BOOLEAN: tarn_buf_char(buf, (char)value.integer); break;
    case TARN_FLOAT:
    case TARN_DOUBLE: put_real(buf, type, value.real); break;
    case TARN_DECIMAL: put_integer(buf, value.integer, decimal_bytes(type), true); break;
    case TARN_STRING:
    case TARN_BINARY: tarn_avro_put_bytes(buf, value.bytes); break;
    case TARN_FIXED:
    case TARN_UUID: tarn_buf_add(buf, value.bytes); break;
    default: tarn_avro_put_long(buf, (int64_t)value.integer);
    }
}

const char *tarn_iceberg_avro_type(tarn_arena *arena, const tarn_type *type, int32_t field_id) {
    if (encodings[type->kind].avro) return encodings[type->kind].avro;
    size_t size_bytes = (size_t)type->length;
    const char *logical = "";
    if (type->kind == TARN_UUID) {
        size_bytes = UUID_BYTES;
        logical = ",\"logicalType\":\"uuid\"";
    } else if (type->kind == TARN_DECIMAL) {
        size_bytes = decimal_bytes(type);
        logical = tarn_text_format(arena, ",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d", type->precision,
                                   type->scale);
    }
    return tarn_text_format(arena, "{\"type\":\"fixed\",\"name\":\"fixed_%d\",\"size\":%zu%s}", field_id, size_bytes,
                            logical);
}
