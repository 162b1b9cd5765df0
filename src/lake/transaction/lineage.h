/* Where a lake's commits report their lineage. */
#pragma once

#include "lake/transaction/txn.h"

typedef struct {
    bool is_on;
    const char *url; // of an OpenLineage endpoint, or NULL
    const char *api_key, *job_namespace, *catalog_namespace;
} tarn_reporting;

/* From the arguments of tarn_lake_open. */
tarn_error *tarn_reporting_configure(tarn_arena *arena, const char *uri, const tarn_properties *options,
                                     tarn_reporting *out);
const tarn_reporting *tarn_lake_reporting(const tarn_lake *lake);

/* What the node's commit will report, or NULL if nothing. The caller holds the transaction's lock. */
const tarn_lineage *tarn_node_lineage(tarn_arena *arena, const tarn_node *node, const tarn_change *change);
/* For a commit that has landed. Failures are warnings. */
void tarn_txn_report(tarn_txn *txn, const tarn_lineage *write, int64_t version);
