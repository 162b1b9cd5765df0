/* The table properties that Delta defines. */
#pragma once

#include "delta/metadata/table_features.h"

#define DELTA_CONSTRAINT_PREFIX "delta.constraints."
#define DELTA_FEATURE_PREFIX "delta.feature."
#define DELTA_MAPPING_MODE "delta.columnMapping.mode"
#define DELTA_MAX_COLUMN_ID "delta.columnMapping.maxColumnId"
#define DELTA_ENABLE_TIMESTAMPS "delta.enableInCommitTimestamps"
#define DELTA_TIMESTAMPS_SINCE_VERSION "delta.inCommitTimestampEnablementVersion"
#define DELTA_TIMESTAMPS_SINCE_MS "delta.inCommitTimestampEnablementTimestamp"
#define DELTA_ROW_ID_COLUMN "delta.rowTracking.materializedRowIdColumnName"
#define DELTA_ROW_VERSION_COLUMN "delta.rowTracking.materializedRowCommitVersionColumnName"
#define DELTA_ENABLE_ICEBERG_V2 "delta.enableIcebergCompatV2"
#define DELTA_UNIVERSAL_FORMATS "delta.universalFormat.enabledFormats"
#define DELTA_STATS_COLUMNS "delta.dataSkippingStatsColumns"

typedef struct {
    tarn_delta_features enabled; // those that a property turns on, whether or not the protocol has them
    bool row_tracking_suspended, partitions_in_files;
    bool stats_as_json, stats_as_struct, cleans_log;
    int64_t checkpoint_interval, indexed_columns, target_file_bytes;
    int64_t file_retention_ms, log_retention_ms, transaction_retention_ms; // the last may be TARN_UNKNOWN
    int64_t max_column_id, timestamps_since_version, timestamps_since_ms;
    int64_t reader_version, writer_version; // that a statement asks for
    const char *compression;                // as DuckDB names it
} tarn_delta_settings;

/* Reports the first malformed value, and still fills in all the others. */
tarn_error *tarn_delta_settings_parse(const tarn_properties *properties, tarn_delta_settings *out);
/* Sets a property for a user, in Delta's own spelling. Refuses a "delta." key that Tarn would ignore, or that is not
 * the user's to set. A NULL value unsets. */
tarn_error *tarn_delta_settings_set(tarn_arena *arena, tarn_properties *properties, const char *key, const char *value);

/* How much a property survives: what outlasts a RESTORE also outlasts a REPLACE. */
typedef enum { DELTA_FLEETING, DELTA_OUTLASTS_REPLACE, DELTA_OUTLASTS_RESTORE } tarn_delta_lasting;
/* Makes `to` agree with `from` on the properties that are at least that lasting. */
void tarn_delta_settings_carry(tarn_arena *arena, const tarn_properties *from, tarn_delta_lasting lasting,
                               tarn_properties *to);
