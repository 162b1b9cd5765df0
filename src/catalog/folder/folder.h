/* The folder catalog: ROOT/SCHEMA/TABLE in any store, with no state besides the files. */
#pragma once

#include "base/map.h"
#include "catalog/internal/shared.h"

#define TARN_SCHEMA_FILE "_schema.json"   // lets a schema exist while it is empty, and holds its comment
#define TARN_CREATED_FILE "_tarn_created" // in a table's folder: Tarn made the folder for that table
#define TARN_VIEW_SUFFIX ".view.json"

typedef struct {
    tarn_catalog base;
    tarn_arena arena;
    const char *root;
    tarn_store *store;
    _Atomic int64_t next_expiry_ms; // when a commit next looks for dropped tables that have expired

    pthread_mutex_t lock;
    tarn_arena memory;
    tarn_map last_seen; // from a name, spelt exactly, to its schema or table
} tarn_folder;

/* A schema's or a table's folder, or a view's file. */
const char *tarn_folder_url(const tarn_folder *self, tarn_arena *arena, tarn_entry_kind kind, tarn_strings name);
tarn_entry tarn_folder_table(const tarn_folder *self, tarn_arena *arena, tarn_strings name, const tarn_format *format);
/* NULL if the text can be a name, and otherwise why not. */
const char *tarn_folder_name_fault(const char *part);
tarn_error *tarn_folder_check_name(tarn_entry_kind kind, tarn_strings name);
/* Notes what a name was last seen to be. NULL forgets it. */
void tarn_folder_note(tarn_folder *self, tarn_strings name, const tarn_entry *entry);

tarn_error *tarn_folder_stage(tarn_catalog *catalog, tarn_arena *arena, tarn_definition *definition, tarn_entry *entry);
tarn_error *tarn_folder_check_atomic(tarn_catalog *catalog, tarn_steps steps);
tarn_error *tarn_folder_commit(tarn_catalog *catalog, tarn_steps steps);

/* folder/dropped.c */
enum { TARN_DELTA_MARKER, TARN_ICEBERG_MARKER, TARN_MARKER_PLACES };
/* Where the marker of a dropped table in `folder` is, for one of those formats. */
const char *tarn_folder_marker_url(tarn_arena *arena, const char *folder, size_t place);
tarn_error *tarn_folder_drop_table(tarn_folder *self, tarn_arena *arena, const tarn_entry *entry);
/* The id of the dropped table whose files are in this name's folder, or NULL. */
tarn_error *tarn_folder_find_drop(tarn_folder *self, tarn_arena *arena, tarn_strings name, const char **id);
/* Empties that folder of all but the files in `staying`. The table can still be undropped. */
tarn_error *tarn_folder_move_aside(tarn_folder *self, tarn_arena *arena, const char *id, tarn_strings staying);
/* For a commit that failed after its drop. Does nothing if another table has taken the name. */
tarn_error *tarn_folder_undo_drop(tarn_folder *self, tarn_arena *arena, const char *id);
/* Purges what has expired, unless it looked within the last hour. A failure is only a warning. */
void tarn_folder_expire_drops(tarn_folder *self);
tarn_error *tarn_folder_list_dropped(tarn_catalog *catalog, tarn_arena *arena, tarn_dropped_tables *out);
tarn_error *tarn_folder_undrop(tarn_catalog *catalog, const tarn_dropped_table *dropped, tarn_strings name);
tarn_error *tarn_folder_purge_dropped(tarn_catalog *catalog, const tarn_dropped_table *dropped);
