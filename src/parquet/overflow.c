#include "parquet/overflow.h"

#include "parquet/internal/fields.h"
#include "parquet/splice.h"

#include <endian.h>
#include <string.h>

static bool overflows(tarn_str bound, int bits) {
    uint32_t stored;
    if (bound.size != sizeof(stored)) return false;
    memcpy(&stored, bound.data, sizeof(stored));
    int32_t value = (int32_t)le32toh(stored), limit = 1 << (bits - 1);
    return value < -limit || value >= limit;
}

const tarn_parquet_column *tarn_parquet_find_overflow(const tarn_parquet_footer *footer) {
    EACH(column, footer->columns) {
        if (!column->narrow_bits) continue;
        EACH(group, footer->groups) {
            const tarn_parquet_chunk *chunk = &group->chunks[column - footer->columns.items];
            if (overflows(chunk->min, column->narrow_bits) || overflows(chunk->max, column->narrow_bits)) return column;
        }
    }
    return NULL;
}

tarn_error *tarn_parquet_copy_widened(tarn_store *store, const tarn_parquet_footer *footer, const char *url,
                                      int64_t *size_bytes) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_thrifts elements = tarn_thrift_list(footer->metadata, FILE_SCHEMA);
    tarn_thrift schema = {THRIFT_LIST, THRIFT_STRUCT, FILE_SCHEMA}, metadata = *footer->metadata;
    EACH(element, elements) {
        tarn_thrift *copy = PUSH(&scratch, &schema.children, *element);
        if (!tarn_parquet_narrow_bits(&scratch, element)) continue;
        tarn_thrift_unset(&scratch, copy, ELEMENT_CONVERTED_TYPE);
        tarn_thrift_unset(&scratch, copy, ELEMENT_LOGICAL_TYPE);
    }
    tarn_thrift_set(&scratch, &metadata, schema);
    tarn_parquet_footer widened = *footer;
    widened.metadata = &metadata;

    tarn_parquet_splice *file;
    TRY(tarn_parquet_splice_begin(store, &scratch, url, &widened, &file));
    EACH(group, footer->groups) TRY(tarn_parquet_splice_add(file, group));
    return tarn_parquet_splice_finish(file, size_bytes);
}
