/* A version of a Delta table: a checkpoint, the commits after it, and what they say of the table as a whole. */
#pragma once

#include "delta/checkpoint/read.h"
#include "table/format.h"

/* The log files that give a version's data files. */
typedef struct {
    tarn_delta_checkpoint *checkpoint; // may be NULL
    tarn_delta_entries entries;        // oldest first
} tarn_delta_segment;

/* Of the live files, where a checksum file records them. */
typedef struct {
    bool known;
    int64_t file_count, size_bytes;
} tarn_delta_totals;

/* It borrows all that it points to; a snapshot made from it holds those things. */
typedef struct {
    int64_t version; // -1 before the first commit
    tarn_delta_layout *layout;
    tarn_delta_segment segment;
    json_t *transactions, *domains; // by application id and by domain; may be NULL
    tarn_delta_entry *tip;          // this version's commit; NULL if it is gone, and without text if it was too long
    tarn_delta_totals totals;
    bool sought_totals; // in this version's checksum file

    bool is_draft;
    const tarn_delta_layout *logged; // in an altered draft: the layout under which `segment` is to be read
    bool restores;                   // `segment` is an earlier version's, whose files are to be the table's again
} tarn_delta_state;

typedef struct {
    tarn_snapshot base;
    tarn_arena arena;
    tarn_delta_state state;
} tarn_delta_snapshot;

static inline const tarn_delta_state *tarn_delta_state_of(const tarn_snapshot *snapshot) {
    return &((const tarn_delta_snapshot *)snapshot)->state;
}

/* A reference whose name is never NULL, and whose location is normalized. */
tarn_table_ref tarn_delta_ref_ready(tarn_arena *arena, const tarn_table_ref *ref);
tarn_snapshot *tarn_delta_snapshot_new(const tarn_table_ref *ref, const tarn_delta_state *state);
void tarn_delta_destroy(tarn_snapshot *snapshot);

/* Moves the state past `head`, a checkpoint's unless that is NULL, and then past the entries. */
tarn_error *tarn_delta_state_advance(tarn_arena *arena, const char *table, tarn_delta_state *state,
                                     const tarn_delta_entry *head, tarn_delta_entries entries);

#define DELTA_CLUSTERING_DOMAIN "delta.clustering"
#define DELTA_ROW_TRACKING_DOMAIN "delta.rowTracking"
/* A domain's configuration, or NULL. */
const char *tarn_delta_domain_get(const json_t *domains, const char *domain);
json_t *tarn_delta_domain_action(const char *domain, const char *configuration);
/* The columns of the table's clustering, if it has one. */
tarn_sort_order tarn_delta_clustering(tarn_arena *arena, const tarn_delta_layout *layout, const json_t *domains);

/* Delta protocol, "Action Reconciliation": the live files, or the tombstones, oldest first. */
tarn_error *tarn_delta_reconcile(tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena,
                                 tarn_delta_action_kind kind, tarn_delta_actions *out);
/* The action's file in the model's terms. */
tarn_error *tarn_delta_file_of(tarn_arena *arena, const tarn_table_ref *ref, const tarn_delta_layout *layout,
                               const tarn_delta_action *action, const tarn_file **out);
