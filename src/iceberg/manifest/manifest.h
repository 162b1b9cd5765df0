/* Manifest lists and manifests (spec, "Manifests" and "Manifest Lists"). Absent numbers are TARN_UNKNOWN. */
#pragma once

#include "avro/avro.h"
#include "iceberg/metadata/table.h"

enum { ICEBERG_EXISTING, ICEBERG_ADDED, ICEBERG_DELETED, ICEBERG_STATUSES };
enum { ICEBERG_DATA, ICEBERG_POSITION_DELETES, ICEBERG_EQUALITY_DELETES };

/* A row of a manifest list. */
typedef struct {
    tarn_str path, key_metadata;
    int64_t size_bytes, spec_id, snapshot_id, sequence_number, min_sequence_number, first_row_id;
    int64_t content; // ICEBERG_DATA, or 1 for deletes of either kind
    int64_t files[ICEBERG_STATUSES], rows[ICEBERG_STATUSES];
    tarn_avro_value summaries;
} tarn_iceberg_manifest;
typedef LIST(tarn_iceberg_manifest) tarn_iceberg_manifests;

/* A row of a manifest, with what it inherits filled in. Statistics stay encoded until a query asks for a column. */
typedef struct {
    int64_t status, snapshot_id, sequence_number, file_sequence_number;
    int64_t content, row_count, size_bytes, block_size_bytes, sort_order_id, first_row_id;
    int64_t vector_offset, vector_size_bytes;
    tarn_str path, format, key_metadata, referenced_path;
    tarn_avro_value tuple, column_sizes, value_counts, null_counts, nan_counts, lower_bounds, upper_bounds;
    tarn_avro_value split_offsets, equality_ids;

    const char *url;
    const char *target_url; // of position deletes that all lie in one data file
    int64_t spec_id;
    tarn_values partition;
} tarn_iceberg_entry;
typedef LIST(const tarn_iceberg_entry *) tarn_iceberg_entries;

/* These two are cached, and what they give must not be changed. Manifests come newest first. */
tarn_error *tarn_iceberg_manifests_of(const tarn_iceberg_table *table, tarn_arena *arena,
                                      const tarn_iceberg_snapshot *snapshot, tarn_iceberg_manifests *out);
tarn_error *tarn_iceberg_entries_of(const tarn_iceberg_table *table, tarn_arena *arena,
                                    const tarn_iceberg_manifest *manifest, tarn_iceberg_entries *out);
/* Brings manifests into the cache, several at a time. */
tarn_error *tarn_iceberg_prefetch(const tarn_iceberg_table *table, tarn_iceberg_manifests manifests);
/* How many files to read at once: a request to a cloud store is mostly waiting. */
size_t tarn_iceberg_read_width(const tarn_iceberg_table *table);
/* As the first two, but from the store, for work that passes over many files once. */
tarn_error *tarn_iceberg_manifests_read(const tarn_iceberg_table *table, tarn_arena *arena,
                                        const tarn_iceberg_snapshot *snapshot, tarn_iceberg_manifests *out);
tarn_error *tarn_iceberg_entries_read(const tarn_iceberg_table *table, tarn_arena *arena,
                                      const tarn_iceberg_manifest *manifest, tarn_iceberg_entries *out);
/* Puts what was just written in the cache. */
tarn_error *tarn_iceberg_manifests_remember(const tarn_iceberg_table *table, const char *path, tarn_str bytes);
tarn_error *tarn_iceberg_entries_remember(const tarn_iceberg_table *table, const tarn_iceberg_manifest *manifest,
                                          tarn_str bytes);

/* How many files a manifest holds that are not deleted, or TARN_UNKNOWN. */
int64_t tarn_iceberg_live_files(const tarn_iceberg_manifest *manifest);
/* Sets the counts and the lowest sequence number. */
void tarn_iceberg_manifest_count(tarn_iceberg_manifest *manifest, tarn_iceberg_entries entries);

/* The Avro layout of each, in one version of the format. `partition_fields` is the JSON of the tuple's fields. */
tarn_avro_layout tarn_iceberg_manifest_layout(tarn_arena *arena);
tarn_avro_layout tarn_iceberg_entry_layout(tarn_arena *arena);
const char *tarn_iceberg_manifest_schema(tarn_arena *arena, int format_version);
const char *tarn_iceberg_entry_schema(tarn_arena *arena, int format_version, const tarn_iceberg_spec *spec);
