/* Writing a snapshot: its delete files, manifests and manifest list. */
#pragma once

#include "iceberg/scan/scan.h"

/* In the names of the manifests and lists that Tarn writes for UniForm, which are the only ones that it removes. */
#define ICEBERG_UNIFORM_MARK "mirror-"

/* One attempt at one snapshot. */
typedef struct {
    const tarn_iceberg_table *table;
    tarn_engine *engine;
    tarn_arena *arena;
    tarn_strings *written; // every file, noted before it is begun
    const char *uuid;      // in the files' names
    int64_t snapshot_id, sequence_number, next_row_id;
    const tarn_snapshot *source; // for UniForm: the table whose files are added
    bool compacts;
    tarn_properties batches; // see commit/app_versions.h
} tarn_iceberg_writer;

tarn_iceberg_writer tarn_iceberg_writer_new(const tarn_iceberg_table *table, tarn_engine *engine, tarn_arena *arena,
                                            tarn_strings *written);
/* Writes the child of `parent` that the change makes, to take the place of `previous` on its branch, and adds the
 * update that adds it. Either may be NULL. */
tarn_error *tarn_iceberg_write_snapshot(tarn_iceberg_writer *writer, const tarn_iceberg_snapshot *parent,
                                        const tarn_iceberg_snapshot *previous, const tarn_change *change,
                                        json_t *updates);
/* Whether the table's head has manifests to gather, or deletes that no longer apply to anything. */
tarn_error *tarn_iceberg_can_compact(const tarn_iceberg_table *table, bool *out);

/* A new entry with nothing but its kind and place. */
tarn_iceberg_entry *tarn_iceberg_entry_new(const tarn_iceberg_writer *writer, int64_t content, const char *url,
                                           const char *format);
tarn_error *tarn_iceberg_data_entries(const tarn_iceberg_writer *writer, tarn_files files, tarn_iceberg_entries *out);

/* All the deleted rows of one data file. */
typedef struct {
    const tarn_iceberg_entry *data;
    const tarn_positions *rows;
} tarn_iceberg_mark;
typedef LIST(tarn_iceberg_mark) tarn_iceberg_marks;
/* Adds an entry for each: a deletion vector in version 3, and a position delete file before. */
tarn_error *tarn_iceberg_write_marks(const tarn_iceberg_writer *writer, tarn_iceberg_marks marks,
                                     tarn_iceberg_entries *out);

/* A manifest of the new list. */
typedef struct {
    tarn_iceberg_manifest manifest;
    tarn_iceberg_entries entries;
    bool is_loaded; // `entries` has been read
    bool is_new;    // `entries` is to be written; else the manifest is kept as it is
} tarn_iceberg_pending_manifest;
typedef LIST(tarn_iceberg_pending_manifest) tarn_iceberg_pending_manifests;

tarn_error *tarn_iceberg_pending_manifest_load(const tarn_iceberg_writer *writer,
                                               tarn_iceberg_pending_manifest *pending);
/* Makes the manifest new: its live entries become existing, or deleted where `dropped` has their key. */
tarn_error *tarn_iceberg_pending_manifest_reopen(const tarn_iceberg_writer *writer,
                                                 tarn_iceberg_pending_manifest *pending, const tarn_map *dropped);
tarn_str tarn_iceberg_entry_key(tarn_arena *arena, const tarn_iceberg_entry *entry);
/* Gathers small manifests where they have added up. `*merged` says whether it did. */
tarn_error *tarn_iceberg_merge_manifests(const tarn_iceberg_writer *writer,
                                         tarn_iceberg_pending_manifests *pending_list, bool *merged);
tarn_error *tarn_iceberg_write_manifests(tarn_iceberg_writer *writer, tarn_iceberg_pending_manifests pending_list,
                                         tarn_iceberg_manifests *out);
tarn_error *tarn_iceberg_write_list(const tarn_iceberg_writer *writer, tarn_iceberg_manifests manifests,
                                    const tarn_iceberg_snapshot *parent, const char **path);

/* Appendix F, "Optional Snapshot Summary Fields". */
json_t *tarn_iceberg_summary(const tarn_iceberg_writer *writer, const tarn_iceberg_snapshot *parent,
                             const tarn_change *change, tarn_iceberg_pending_manifests pending_list,
                             tarn_iceberg_manifests manifests);

/* `tarn_iceberg_prepare`, for UniForm too: then `source` is the other format's snapshot. */
tarn_error *tarn_iceberg_prepare_from(tarn_snapshot *newest, tarn_engine *engine, tarn_arena *arena,
                                      const tarn_change *change, const tarn_snapshot *source, tarn_commit *out);
