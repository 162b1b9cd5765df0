/* Single values in each of the spec's encodings: bounds, partition tuples, and defaults. */
#pragma once

#include "avro/avro.h"
#include "base/json.h"
#include "table/value.h"

/* Appendix D, "Binary single-value serialization". Decoding borrows, and gives NULL for what it can't trust. */
tarn_value tarn_iceberg_bound_decode(const tarn_type *type, tarn_avro_value bytes);
tarn_str tarn_iceberg_bound_encode(tarn_arena *arena, const tarn_type *type, tarn_value bound, bool upper);

/* Appendix A, "Avro". Under TARN_VOID, a value is read by its Avro type alone. Decoding borrows. */
tarn_error *tarn_iceberg_value_from_avro(tarn_arena *arena, const tarn_type *type, tarn_avro_value avro,
                                         tarn_value *out);
/* Writes the value as a union of null and `tarn_iceberg_avro_type`. */
void tarn_iceberg_value_to_avro(tarn_buf *buf, const tarn_type *type, tarn_value value);
const char *tarn_iceberg_avro_type(tarn_arena *arena, const tarn_type *type, int32_t field_id);

/* Appendix D, "JSON single-value serialization". A struct that is not NULL is the integer 1. */
tarn_error *tarn_iceberg_value_from_json(tarn_arena *arena, const tarn_type *type, json_t *json, tarn_value *out);
/* NULL where JSON has no such value, as for infinity. */
json_t *tarn_iceberg_value_to_json(tarn_arena *arena, const tarn_type *type, tarn_value value);
/* The value of a literal, which may stand in casts and parentheses. */
tarn_error *tarn_iceberg_value_from_sql(tarn_arena *arena, const tarn_type *type, const char *sql, tarn_value *out);
