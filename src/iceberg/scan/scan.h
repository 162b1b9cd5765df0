/* Scan planning: a snapshot's data files, and the deletes that apply to each. */
#pragma once

#include "iceberg/manifest/manifest.h"

/* A listed file's `origin`. */
typedef struct {
    tarn_file file;
    const tarn_iceberg_entry *entry;
    tarn_str manifest_path;
    tarn_iceberg_entries deletes;
} tarn_iceberg_file;

/* A snapshot's live delete files. */
typedef struct {
    const tarn_iceberg_table *table;
    tarn_iceberg_entries all, global;
    tarn_map by_target, by_partition; // of tarn_iceberg_entries
} tarn_iceberg_delete_index;

tarn_error *tarn_iceberg_index_deletes(const tarn_iceberg_table *table, tarn_arena *arena,
                                       tarn_iceberg_manifests manifests, tarn_iceberg_delete_index *out);
tarn_iceberg_entries tarn_iceberg_deletes_for(const tarn_iceberg_delete_index *index, tarn_arena *arena,
                                              const tarn_iceberg_entry *data);
/* Adds the rows of a data file that its vector, or else its position delete files, delete. */
tarn_error *tarn_iceberg_deleted_positions(const tarn_iceberg_table *table, tarn_engine *engine,
                                           const tarn_iceberg_entry *data, tarn_iceberg_entries deletes,
                                           tarn_positions *out);
bool tarn_iceberg_is_vector(const tarn_iceberg_entry *entry);
/* Equal for the files of one partition of one spec. */
tarn_str tarn_iceberg_partition_key(tarn_arena *arena, const tarn_iceberg_entry *entry);

/* Adds the live files of a data manifest that may match. */
tarn_error *tarn_iceberg_list_manifest(const tarn_iceberg_delete_index *index, tarn_arena *arena,
                                       const tarn_iceberg_manifest *manifest, const tarn_predicate *filter,
                                       tarn_files *out);
/* Adds the files that the table's catalog says may match. */
tarn_error *tarn_iceberg_list_planned(const tarn_iceberg_table *table, tarn_arena *arena, const tarn_predicate *filter,
                                      tarn_files *out);
/* How the REST protocol spells an entry's `content`. */
extern const char *const tarn_iceberg_content_names[3];
/* The entry as a file of this table, with no deletes. */
tarn_iceberg_file tarn_iceberg_file_of(const tarn_iceberg_table *table, const tarn_iceberg_entry *entry);
/* The origin of a file that this format listed; NULL for any other. */
const tarn_iceberg_file *tarn_iceberg_origin(const tarn_file *file);
/* Refuses a file that is not Parquet. */
tarn_error *tarn_iceberg_check_parquet(const tarn_iceberg_entry *entry);
