/* One transaction of the embedded lake, while its steps are recorded. */
#pragma once

#include "catalog/internal/embedded.h"
#include "metastore/policies.h"

/* A table that the transaction has dropped. */
typedef struct {
    const tarn_entry *entry;
    tarn_strings first_name; // before the transaction renamed it
    tarn_policies policies;
} dropped_table;

typedef struct {
    tarn_embedded *lake;
    tarn_arena *arena;
    tarn_session *session;
    LIST(dropped_table) dropped;
} recorder;

/* No folder is within the reach of two tables, nor the lake within one's. */
tarn_error *tarn_embedded_check_location(const recorder *r, const tarn_entry *entry);
/* The first comes before each step, and the second after them all. */
tarn_error *tarn_embedded_note_drop(recorder *r, tarn_steps steps, const tarn_step *step);
tarn_error *tarn_embedded_pass_on_policies(const recorder *r);
