/* A table metadata file (spec, "Table Metadata"). Immutable once made. Keys that Tarn doesn't know are kept. */
#pragma once

#include "base/map.h"
#include "iceberg/metadata/schema.h"
#include "table/file.h"

enum { ICEBERG_MAX_DOCUMENT_BYTES = 256 << 20 }; // a gzipped metadata file, once decompressed

#define ICEBERG_MAIN "main"
enum { ICEBERG_NEWEST_FORMAT = 3, ICEBERG_FIRST_PARTITION_ID = 1000 };

/* What Tarn records in a snapshot's summary, and in table properties that it hides from users. */
#define ICEBERG_OWN_PREFIX "tarn.commit."
#define ICEBERG_CHANGE_ID ICEBERG_OWN_PREFIX "id"
#define ICEBERG_OPERATION ICEBERG_OWN_PREFIX "operation"
#define ICEBERG_USER ICEBERG_OWN_PREFIX "user"
#define ICEBERG_APP_ID ICEBERG_OWN_PREFIX "app-id"
#define ICEBERG_APP_VERSION ICEBERG_OWN_PREFIX "app-version." // and the application's id
#define ICEBERG_REDACTED ICEBERG_OWN_PREFIX "stand-in"        // the snapshot is made up: see planning.h
#define ICEBERG_FOLLOWS ICEBERG_OWN_PREFIX "follows" // the branch's previous snapshot, where that is not the parent

typedef struct {
    int64_t id, parent_id, sequence_number, timestamp_ms;
    int32_t schema_id;
    json_t *json;
    json_t *text; // `json` as a string, once a commit has needed it: later commits then only copy bytes
} tarn_iceberg_snapshot;

typedef struct {
    int64_t timestamp_ms, snapshot_id;
} tarn_iceberg_log_entry;

typedef struct {
    const char *name, *type;
    int64_t snapshot_id, min_snapshots_to_keep, max_snapshot_age_ms, max_ref_age_ms;
} tarn_iceberg_ref;

typedef struct {
    int32_t id, source_id;
    const char *name, *transform_text;
    tarn_transform transform;
    tarn_type type; // of its values; TARN_VOID if Tarn can't tell
} tarn_iceberg_spec_field;

typedef struct {
    int32_t id;
    json_t *json;
    LIST(tarn_iceberg_spec_field) fields;
    bool is_unpartitioned; // it has no fields, or only void ones
    const char *unknown;   // a transform that Tarn can read past, but not write; or NULL
} tarn_iceberg_spec;

/* Absent numbers are TARN_UNKNOWN. */
typedef struct {
    json_t *json; // in the shape of version 2 or later, without "snapshots" and "snapshot-log"
    int32_t format_version, schema_id, spec_id, sort_order_id, last_column_id, last_partition_id;
    int64_t last_sequence_number, last_updated_ms, next_row_id;
    const char *uuid, *location;
    tarn_properties properties;
    LIST(tarn_iceberg_spec) specs;
    LIST(tarn_iceberg_ref) refs;
    LIST(tarn_iceberg_snapshot) snapshots;
    LIST(tarn_iceberg_log_entry) log;
    tarn_map snapshots_by_id;
    json_t *item_texts; // once a commit has made it: for the long lists of `json`, each item as a string
} tarn_iceberg_metadata;

tarn_error *tarn_iceberg_metadata_parse(tarn_arena *arena, tarn_str text, tarn_iceberg_metadata *out);
/* For the result of an update. */
tarn_str tarn_iceberg_metadata_text(tarn_arena *arena, const tarn_iceberg_metadata *metadata);
/* Sets `item_texts`, with those of `base` for the items that the two share. `base` may be NULL. */
void tarn_iceberg_keep_texts(tarn_arena *arena, const tarn_iceberg_metadata *base, tarn_iceberg_metadata *metadata);
/* Fills in the rest from `json`, `snapshots` and `log`, and checks that it holds together. */
tarn_error *tarn_iceberg_metadata_index(tarn_arena *arena, tarn_iceberg_metadata *metadata);
tarn_error *tarn_iceberg_snapshot_parse(tarn_arena *arena, json_t *json, tarn_iceberg_snapshot *out);

/* The REST protocol's updates and requirements. `base` is NULL for a new table. The result may outlive it.
 * `previous_url` names `base` in the metadata log, unless it is NULL. An unmet requirement is TARN_CONFLICT. */
tarn_error *tarn_iceberg_metadata_update(tarn_arena *arena, const tarn_iceberg_metadata *base, json_t *updates,
                                         const char *previous_url, tarn_iceberg_metadata *out);
tarn_error *tarn_iceberg_requirements_check(const tarn_iceberg_metadata *metadata, json_t *requirements);
/* Requires that a top-level key, or a ref, stays as it is in `metadata`. The first requirement of a kind stands. */
void tarn_iceberg_require(json_t *requirements, const tarn_iceberg_metadata *metadata, const char *key);
void tarn_iceberg_require_ref(json_t *requirements, const tarn_iceberg_metadata *metadata, const char *name);
/* Adds the update that points a ref at a snapshot, and keeps its retention policy. */
void tarn_iceberg_update_ref(json_t *updates, const tarn_iceberg_metadata *metadata, const char *name, const char *type,
                             int64_t snapshot_id);
/* Adds the updates that set these properties, and remove those whose value is NULL. */
tarn_error *tarn_iceberg_update_properties(json_t *updates, tarn_properties properties);

/* Each gives NULL if there is none. */
const tarn_iceberg_snapshot *tarn_iceberg_find_snapshot(const tarn_iceberg_metadata *metadata, int64_t id);
const tarn_iceberg_ref *tarn_iceberg_find_ref(const tarn_iceberg_metadata *metadata, const char *name);
const tarn_iceberg_snapshot *tarn_iceberg_ref_snapshot(const tarn_iceberg_metadata *metadata, const char *name);
const tarn_iceberg_spec *tarn_iceberg_find_spec(const tarn_iceberg_metadata *metadata, int64_t id);
json_t *tarn_iceberg_find_schema(const tarn_iceberg_metadata *metadata, int64_t id);
json_t *tarn_iceberg_find_sort_order(const tarn_iceberg_metadata *metadata, int64_t id);
/* The object in `array` that has this number under `key`. */
json_t *tarn_iceberg_json_find(json_t *array, const char *key, int64_t number);

/* A value of the snapshot's summary: NULL or TARN_UNKNOWN if it has none. */
const char *tarn_iceberg_summary_text(const tarn_iceberg_snapshot *snapshot, const char *key);
int64_t tarn_iceberg_summary_number(const tarn_iceberg_snapshot *snapshot, const char *key);
/* The id of the snapshot that this one succeeded on its branch, which may have expired; or TARN_UNKNOWN. */
int64_t tarn_iceberg_predecessor_id(const tarn_iceberg_metadata *metadata, const tarn_iceberg_snapshot *snapshot);

typedef LIST(const tarn_iceberg_snapshot *) tarn_iceberg_snapshots;
/* `head`, which may be NULL, and its predecessors that have not expired, newest first. */
tarn_iceberg_snapshots tarn_iceberg_lineage(tarn_arena *arena, const tarn_iceberg_metadata *metadata,
                                            const tarn_iceberg_snapshot *head);
