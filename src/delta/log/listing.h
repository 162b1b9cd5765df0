/* The files in _delta_log (Delta protocol, "File Types"): their names, listings of them, and those that are JSON. */
#pragma once

#include "base/json.h"
#include "base/shared.h"
#include "delta/log/action.h"

typedef enum { DELTA_COMMIT, DELTA_CHECKPOINT, DELTA_COMPACTION, DELTA_CHECKSUM } tarn_delta_file_kind;

typedef struct {
    tarn_delta_file_kind kind;
    int64_t version;
    int64_t last_version;     // differs from `version` only in a compaction
    int64_t part, part_count; // of a checkpoint, from 1
    tarn_object object;       // size and time may be TARN_UNKNOWN
    tarn_str content;         // if a catalog sent it along
} tarn_delta_log_file;

/* Sorted by version, and within that by kind. */
typedef LIST(tarn_delta_log_file) tarn_delta_listing;

const char *tarn_delta_log_url(tarn_arena *arena, const tarn_table_ref *ref, const char *name);
/* The URL of "VERSION.suffix". */
const char *tarn_delta_log_version_url(tarn_arena *arena, const tarn_table_ref *ref, int64_t version,
                                       const char *suffix);
/* The version that a log file's name starts with, or TARN_UNKNOWN. */
int64_t tarn_delta_log_version_of(const char *url);

/* The log from `first_version` on, in one listing. A catalog's word overrides the folder's: its ratified commits are
 * in, and whatever lies beyond its latest version is out. */
tarn_error *tarn_delta_log_list(tarn_arena *arena, const tarn_table_ref *ref, int64_t first_version,
                                tarn_delta_listing *out);
/* The first listed file of that kind and version, or NULL. */
const tarn_delta_log_file *tarn_delta_log_find(tarn_delta_listing listing, tarn_delta_file_kind kind, int64_t version);
/* The commit as listed, or else where it would be: a listing that races a writer may skip a file. */
tarn_delta_log_file tarn_delta_log_commit(tarn_arena *arena, const tarn_table_ref *ref, tarn_delta_listing listing,
                                          int64_t version);
/* The parts of the newest whole checkpoint up to `version`; none if there is no such checkpoint. */
tarn_delta_listing tarn_delta_log_checkpoint(tarn_delta_listing listing, int64_t version);
/* The version in _last_checkpoint, or TARN_UNKNOWN if that file is absent or makes no sense. */
tarn_error *tarn_delta_log_hint(const tarn_table_ref *ref, int64_t *out);

/* The actions of one commit, compaction or checkpoint. Each JSON member is NULL where there is no such action. */
typedef struct {
    tarn_arena *arena; // shared: see tarn_shared_object_new
    tarn_delta_log_file file;
    tarn_str text;
    tarn_str info; // commitInfo, raw
    json_t *protocol, *metadata;
    json_t *transactions, *domains, *sidecars; // objects, keyed by application id, domain and path
    tarn_delta_actions actions;
    int64_t confirmed_ms; // atomic: a modification time at which the stored file was seen to have this text
} tarn_delta_entry;
typedef LIST(tarn_delta_entry *) tarn_delta_entries;

/* An entry without actions, which `holder` holds. */
tarn_delta_entry *tarn_delta_entry_new(tarn_arena *holder, const tarn_delta_log_file *file);
/* Adds the actions in `text`, which must lie in the entry's own arena. */
tarn_error *tarn_delta_entry_parse(tarn_delta_entry *entry, tarn_str text);
/* Reads and parses the files, several at a time, and appends them to `out`. A missing one is TARN_DAMAGED. */
tarn_error *tarn_delta_entries_read(tarn_arena *holder, const tarn_table_ref *ref, tarn_delta_listing files,
                                    tarn_delta_entries *out);
/* Reads only each commit's commitInfo, into entries that have nothing else. */
tarn_error *tarn_delta_entries_read_info(tarn_arena *holder, const tarn_table_ref *ref, tarn_delta_listing files,
                                         tarn_delta_entries *out);
