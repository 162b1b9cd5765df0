/* The protocol action: what a table asks of its readers and writers (Delta protocol, "Table Features"). */
#pragma once

#include "base/json.h"

typedef enum {
    DELTA_APPEND_ONLY,
    DELTA_INVARIANTS,
    DELTA_CHECK_CONSTRAINTS,
    DELTA_CHANGE_DATA_FEED,
    DELTA_GENERATED_COLUMNS,
    DELTA_COLUMN_MAPPING,
    DELTA_IDENTITY_COLUMNS,
    DELTA_COLUMN_DEFAULTS,
    DELTA_DELETION_VECTORS,
    DELTA_TIMESTAMP_NTZ,
    DELTA_TYPE_WIDENING,
    DELTA_VARIANT_TYPE,
    DELTA_VARIANT_SHREDDING,
    DELTA_DOMAIN_METADATA,
    DELTA_ROW_TRACKING,
    DELTA_CLUSTERING,
    DELTA_IN_COMMIT_TIMESTAMP,
    DELTA_V2_CHECKPOINT,
    DELTA_CHECKPOINT_PROTECTION,
    DELTA_VACUUM_PROTOCOL_CHECK,
    DELTA_CATALOG_MANAGED,
    DELTA_ICEBERG_COMPAT_V1,
    DELTA_ICEBERG_COMPAT_V2,
    DELTA_MATERIALIZE_PARTITION_COLUMNS,
    DELTA_FEATURE_COUNT,
} tarn_delta_feature;

typedef uint32_t tarn_delta_features;
#define FEATURE(feature) ((tarn_delta_features)1 << (feature))

/* The versions at which a protocol lists its features by name. */
enum { DELTA_LISTING_READER = 3, DELTA_LISTING_WRITER = 7 };

typedef struct {
    int32_t reader_version, writer_version;
    tarn_strings reader_names, writer_names;
    tarn_delta_features features; // those that Tarn knows, whether listed or implied by the versions
} tarn_delta_protocol;

/* Refuses a protocol that Tarn can't read. `table` is its name, for messages. */
tarn_error *tarn_delta_protocol_parse(tarn_arena *arena, const char *table, json_t *action, tarn_delta_protocol *out);
tarn_error *tarn_delta_protocol_check_writable(const tarn_delta_protocol *protocol, const char *table);
/* The lowest protocol that has all of `protocol`, the features `needed`, and at least these versions. */
tarn_delta_protocol tarn_delta_protocol_raise(tarn_arena *arena, tarn_delta_protocol protocol,
                                              tarn_delta_features needed, int32_t reader_version,
                                              int32_t writer_version);
json_t *tarn_delta_protocol_json(tarn_arena *arena, const tarn_delta_protocol *protocol);
/* For people: the versions, and each feature that is listed. */
tarn_strings tarn_delta_protocol_describe(tarn_arena *arena, const tarn_delta_protocol *protocol);

/* In any letter case. The empty set if Tarn doesn't know the name. */
tarn_delta_features tarn_delta_feature_named(const char *name);
