/* One fault, at the Nth chance that a job gives it. */
#pragma once

#include "tarn.h"

typedef enum {
    FAILED_CALL,  // a call to the store or the catalog
    LOST_REQUEST, // one that changes something: it gets no reply, and was not carried out
    LOST_REPLY,   // the same, but it was
    OUTAGE,       // the same, and every later call fails
    FULL_DISK,    // a system call that needs space, and every later one
    DISK_ERROR,   // any system call
    CANCEL,       // a call to the store or the catalog, during which the user cancels the statement
    FAULT_KINDS,
} fault_kind;

typedef struct {
    int chances[FAULT_KINDS];
    char victim[512]; // the call that met the fault, and its path; empty if none did
} fault_report;

/* Starts watching the folder. With `nth` 0 it only counts. */
void fault_arm(tarn_connection *connection, const char *folder, fault_kind kind, int nth);
/* The folder stays watched. */
fault_report fault_disarm(void);
