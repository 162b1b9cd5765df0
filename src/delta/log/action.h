/* Actions on files, as the log spells them (Delta protocol, "Add File and Remove File"). They know no schema, so
 * every snapshot that a file is part of can share them. */
#pragma once

#include "base/json_scan.h"
#include "table/file.h"
#include "table/snapshot.h"

/* Delta protocol, "Deletion Vector Descriptor Schema". */
typedef struct {
    char storage; // 'u' by UUID, 'p' by path, 'i' inline
    const char *place;
    int64_t offset; // may be TARN_UNKNOWN
    int64_t size_bytes, cardinality;
} tarn_delta_vector;

typedef enum { DELTA_ADD, DELTA_REMOVE, DELTA_CDC, DELTA_ACTION_KINDS } tarn_delta_action_kind;

/* What the log leaves out is NULL, `{0}` or TARN_UNKNOWN. */
typedef struct {
    tarn_delta_action_kind kind;
    bool data_change;
    const char *path; // a URI
    int64_t size_bytes;
    int64_t time_ms; // of the file's making, or of its removal
    int64_t base_row_id, row_version;
    const tarn_delta_vector *vector;
    tarn_str partition_values, stats; // JSON objects
    tarn_str extra;                   // a JSON object of the members that Tarn only passes on, such as tags
} tarn_delta_action;
typedef LIST(const tarn_delta_action *) tarn_delta_actions;

extern const char *const tarn_delta_action_names[DELTA_ACTION_KINDS];

tarn_delta_action tarn_delta_action_blank(tarn_delta_action_kind kind);
/* Fills a blank action from its JSON object, from which it may borrow. */
tarn_error *tarn_delta_action_parse(tarn_arena *arena, tarn_str object, tarn_delta_action *action);
/* Takes in one member of that object. `extra` gathers those that Tarn has no use for, without braces. */
tarn_error *tarn_delta_action_set(tarn_arena *arena, const tarn_json_members *member, tarn_buf *extra,
                                  tarn_delta_action *action);
/* Adds the action's members to the object that `out` has open. */
void tarn_delta_action_put_members(tarn_buf *out, const tarn_delta_action *action);
/* Adds the action as a line of a commit. */
void tarn_delta_action_put_line(tarn_buf *out, const tarn_delta_action *action);

/* Equal for actions on the same logical file: one data file with one deletion vector. */
tarn_error *tarn_delta_action_key(tarn_arena *arena, const tarn_table_ref *ref, const tarn_delta_action *action,
                                  tarn_str *out);

/* From a URI in the log, which is absolute or relative to the table's folder, to a URL; and back. */
tarn_error *tarn_delta_path_to_url(tarn_arena *arena, const tarn_table_ref *ref, const char *path, const char **out);
const char *tarn_delta_url_to_path(tarn_arena *arena, const tarn_table_ref *ref, const char *url);
