/* Keeps two writers from moving or purging one dropped table's files at once.
 * On a disk the lock is flock(2), which needs no free space and ends with its process. In a cloud it is a lease: the
 * first of the files URL.lock0, URL.lock1, … that can be created, provided that all before it have expired. */
#pragma once

#include "store/store.h"

#include <stdatomic.h>
#include <stdio.h>

typedef struct {
    FILE *file; // on a disk

    tarn_store *store; // in a cloud, with all below
    const char *lease_url, *successor_url;
    _Atomic int64_t renewed_ms;
} tarn_folder_lock;

/* Locks the file at `url`. TARN_CONFLICT if another writer holds it for longer than `wait_ms`. `*out` starts zeroed. */
tarn_error *tarn_folder_lock_take(tarn_store *store, tarn_arena *arena, const char *url, int64_t wait_ms,
                                  tarn_folder_lock *out);
/* Call it often during long work, from any thread. TARN_CONFLICT if the lease has passed to another writer. */
tarn_error *tarn_folder_lock_renew(tarn_folder_lock *lock);
void tarn_folder_lock_release(tarn_folder_lock *lock);
