/* What a transaction has touched so far. */
#pragma once

#include "lake/lake.h"

typedef struct {
    const char *name;  // as the catalog has it, whatever the transaction renamed it to
    bool is_changed;   // the commit would create, change, rename or drop it
    bool has_policies; // some readers may be under a row filter or a column mask
} tarn_open_table;
typedef LIST(tarn_open_table) tarn_open_tables;

/* The tables and views that the transaction has found by name, or made. `has_policies` costs requests, so it is set
 * only with `finds_policies`. */
tarn_error *tarn_txn_open_tables(tarn_txn *txn, tarn_arena *arena, bool finds_policies, tarn_open_tables *out);
