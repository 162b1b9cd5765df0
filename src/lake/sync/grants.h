/* Mirroring who may read a synced table. Only the principals that the map leads to are ever granted or revoked. */
#pragma once

#include "lake/sync.h"

tarn_error *tarn_sync_check_grants(const tarn_sync *sync);
/* Makes the copy's readers those that the source's `readers` map to. `is_stored` is false for a copy that a dry run
 * didn't make. Adds what it changed to `changes`, and the readers that the map lacks to `unmapped`. */
tarn_error *tarn_sync_mirror_grants(const tarn_sync *sync, tarn_arena *arena, tarn_strings name, tarn_strings readers,
                                    bool is_stored, tarn_strings *changes, tarn_strings *unmapped);
