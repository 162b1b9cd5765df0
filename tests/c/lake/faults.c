#include "lake/faults.h"

#include "base/lock.h"
#include "lake/calls.h"
#include "lake/disk.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { CANCEL_NOTICED_US = 35000 }; // time for the engine to relay it, and for DuckDB's other threads to see it

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // metadata is read on several threads
static struct {
    tarn_connection *connection;
    fault_kind kind;
    int nth;
    fault_report report;
} fault;

/* Counts a chance for a kind of fault, and tells whether this is the one. */
static bool strikes(fault_kind kind, const char *name, const char *path) {
    LOCKED(&lock);
    if (++fault.report.chances[kind] != fault.nth || kind != fault.kind) return false;
    snprintf(fault.report.victim, sizeof fault.report.victim, "%s %s", name, path ?: "in the catalog");
    return true;
}

static bool has_struck(fault_kind kind) {
    LOCKED(&lock);
    return fault.nth && kind == fault.kind && *fault.report.victim;
}

static tarn_error *before_call(const hooked_call *call) {
    if (strikes(FAILED_CALL, call->name, call->url) || has_struck(OUTAGE))
        return tarn_fail(TARN_IO, "the test failed this call");
    if (call->changes && strikes(LOST_REQUEST, call->name, call->url))
        return tarn_fail(TARN_UNSURE, "the test lost this request");
    return NULL;
}

static tarn_error *after_call(const hooked_call *call) {
    if (strikes(CANCEL, call->name, call->url)) {
        tarn_cancel(fault.connection);
        usleep(CANCEL_NOTICED_US);
    }
    if (call->changes && (strikes(LOST_REPLY, call->name, call->url) || strikes(OUTAGE, call->name, call->url)))
        return tarn_fail(TARN_UNSURE, "the test lost this reply");
    return NULL;
}

static int before_system_call(const disk_call *call) {
    if (strikes(DISK_ERROR, call->name, call->path)) return EIO;
    return call->needs_space && (strikes(FULL_DISK, call->name, call->path) || has_struck(FULL_DISK)) ? ENOSPC : 0;
}

void fault_arm(tarn_connection *connection, const char *folder, fault_kind kind, int nth) {
    fault = (__typeof__(fault)){connection, kind, nth};
    disk_watch(folder, before_system_call);
    calls_hook(before_call, after_call);
}

fault_report fault_disarm(void) {
    calls_hook(NULL, NULL);
    fault.nth = 0;
    return fault.report;
}
