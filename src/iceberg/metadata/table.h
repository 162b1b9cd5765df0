/* The format's own tarn_snapshot: one metadata file, seen at one of its snapshots. */
#pragma once

#include "iceberg/iceberg.h"
#include "iceberg/metadata/cache.h"
#include "iceberg/metadata/locate.h"
#include "iceberg/metadata/metadata.h"

typedef struct tarn_iceberg_table tarn_iceberg_table;
struct tarn_iceberg_table {
    tarn_snapshot base;
    tarn_arena arena; // holds the table itself

    const tarn_iceberg_metadata *metadata;
    tarn_iceberg_table *owner;  // of `metadata`; this table, or one that it holds
    uint32_t checksum;          // of the metadata file; in the owner
    int64_t proven_modified_ms; // a time stamp that the file can't keep through a change; in the owner, and atomic

    /* Metadata names the files below `root` as if they were below `recorded_root`. */
    const char *root, *recorded_root;
    const char *read_only; // why the table can't be written from here, or NULL
    tarn_iceberg_cache *cache;
    tarn_partitioning *partitionings; // one for each spec

    const tarn_iceberg_snapshot *head; // NULL for no rows
    const char *branch;                // NULL at a tag, or in the past

    tarn_strings superseded; // of a commit's result: the metadata files that fell out of the log

    /* Of a draft: what its commit must say, beyond the change to its rows. */
    json_t *requirements, *updates;
    bool is_detached; // the branch will go on from `head`, wherever it stands now
    bool compacts;    // the commit gathers all small manifests
};

static inline tarn_iceberg_table *tarn_iceberg_table_of(tarn_snapshot *snapshot) {
    return (tarn_iceberg_table *)snapshot;
}

void tarn_iceberg_table_close(tarn_iceberg_table *table);
TARN_OWNABLE(tarn_iceberg_table)

/* An unfinished table. It takes the place, cache and branch of `like`, unless that is NULL. */
tarn_iceberg_table *tarn_iceberg_table_new(const tarn_table_ref *ref, const tarn_iceberg_table *like);
/* Gives it `base` with the updates applied, and the head that follows. */
tarn_error *tarn_iceberg_table_update(tarn_iceberg_table *table, const tarn_iceberg_metadata *base, json_t *updates,
                                      const char *previous_url);
/* Fills in the model from `metadata` and `head`. */
tarn_error *tarn_iceberg_table_finish(tarn_iceberg_table *table, int32_t schema_id);
tarn_error *tarn_iceberg_table_open(const tarn_table_ref *ref, const tarn_iceberg_metadata_file *file, tarn_as_of as_of,
                                    tarn_iceberg_table *known, tarn_iceberg_table **out);
uint32_t tarn_iceberg_checksum(tarn_str content);

/* From a path in metadata to where the file is, and back. */
const char *tarn_iceberg_resolve(const tarn_iceberg_table *table, tarn_arena *arena, tarn_str path);
const char *tarn_iceberg_recorded_path(const tarn_iceberg_table *table, tarn_arena *arena, const char *url);
/* Where new metadata files go. */
const char *tarn_iceberg_metadata_url(const tarn_iceberg_table *table, tarn_arena *arena, const char *name);
/* Reads a file that metadata refers to, and so must exist. `kind` is for messages. */
tarn_error *tarn_iceberg_get(const tarn_iceberg_table *table, tarn_arena *arena, const char *kind, const char *url,
                             tarn_str *out);
tarn_error *tarn_iceberg_missing(const tarn_iceberg_table *table, const char *kind, const char *url);

const tarn_partitioning *tarn_iceberg_partitioning(const tarn_iceberg_table *table, int64_t spec_id);

/* The rules for writing, from the table's properties. A property that is malformed is an error. */
tarn_error *tarn_iceberg_write_rules(tarn_iceberg_table *table, tarn_arena *arena, tarn_write_rules *out);

/* How much a manifest says of a column. */
typedef struct {
    bool counts;
    size_t bound_length; // 0 for no bounds
} tarn_iceberg_metrics;
tarn_error *tarn_iceberg_metrics_parse(const char *mode, tarn_iceberg_metrics *out);

#define ICEBERG_DELETE_AFTER_COMMIT "write.metadata.delete-after-commit.enabled"

/* The members of tarn_format. */
extern __typeof__(*tarn_iceberg_format.open) tarn_iceberg_open;
extern __typeof__(*tarn_iceberg_format.list_files) tarn_iceberg_list_files;
extern __typeof__(*tarn_iceberg_format.deletes) tarn_iceberg_deletes;
extern __typeof__(*tarn_iceberg_format.effects) tarn_iceberg_effects;
extern __typeof__(*tarn_iceberg_format.history) tarn_iceberg_history;
extern __typeof__(*tarn_iceberg_format.define) tarn_iceberg_define;
extern __typeof__(*tarn_iceberg_format.alter) tarn_iceberg_alter;
extern __typeof__(*tarn_iceberg_format.check_writable) tarn_iceberg_check_writable;
extern __typeof__(*tarn_iceberg_format.later_commits) tarn_iceberg_later_commits;
extern __typeof__(*tarn_iceberg_format.prepare) tarn_iceberg_prepare;
extern __typeof__(*tarn_iceberg_format.post_commit) tarn_iceberg_post_commit;
extern __typeof__(*tarn_iceberg_format.retention_ms) tarn_iceberg_retention_ms;
extern __typeof__(*tarn_iceberg_format.needed_files) tarn_iceberg_needed_files;
extern __typeof__(*tarn_iceberg_format.may_vacuum) tarn_iceberg_may_vacuum;
extern __typeof__(*tarn_iceberg_format.check_alone) tarn_iceberg_check_alone;
