/* What the server does unasked, on one thread: clearing away what has expired, and scheduled maintenance. */
#pragma once

#include "base/interrupt.h"
#include "metastore/expiring_keys.h"
#include "server/internal/call.h"

/* The kinds of expiring key. */
#define TARN_KEY_REQUEST "request"         // by principal and idempotency key: its outcome
#define TARN_KEY_VERSION "version"         // by a redacted snapshot's id: the table's version behind it
#define TARN_KEY_COPY "copy"               // by a digest of policies and schema: see copy_files.h
#define TARN_KEY_FOLDER "folder"           // by URL, removed when this expires: its catalog's settings, if any
#define TARN_KEY_MAINTENANCE "maintenance" // the one of its kind: no round begins until it expires

/* `maintenance_ms` is the time between rounds, or 0 for none. */
tarn_error *tarn_background_start(tarn_server *server, int64_t maintenance_ms);
void tarn_background_stop(tarn_server *server);
/* Ends long work when the server stops. */
tarn_interrupt tarn_server_interrupt(tarn_server *server);

/* Each in a session of its own. `*content` is NULL if there is no such key. */
tarn_error *tarn_call_recall(tarn_call *call, const char *kind, const char *name, const char **content);
tarn_error *tarn_call_remember(tarn_call *call, const tarn_expiring_key *key);
