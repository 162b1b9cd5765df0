/* Delta protocol, "Version Checksum File". */
#pragma once

#include "delta/log/snapshot.h"

/* Takes the totals from a checksum file, if it is that of the state's last commit. */
tarn_error *tarn_delta_checksum_read(const tarn_table_ref *ref, const char *url, tarn_delta_state *state);
tarn_error *tarn_delta_checksum_write(tarn_snapshot *snapshot, tarn_delta_totals totals);
/* Whether to begin checksums for a table. Each costs a request in a cloud store, and next to nothing on a disk. */
bool tarn_delta_checksum_is_cheap(const tarn_table_ref *ref);
