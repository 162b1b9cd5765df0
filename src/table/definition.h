/* What CREATE TABLE and ALTER TABLE ask for. */
#pragma once

#include "table/snapshot.h"

/* A term of PARTITIONED BY or SORTED BY. */
typedef struct {
    tarn_strings column;
    tarn_transform transform;
    bool descending, nulls_first;
} tarn_term;
typedef LIST(tarn_term) tarn_terms;

typedef struct {
    tarn_schema schema; // names, types, NOT NULL, comments and defaults; the format assigns ids and stored names
    tarn_terms partition_by, sort_by;
    tarn_checks checks; // a NULL name asks for one
    tarn_properties properties;
    const char *comment;
    /* Optional: a table whose properties the format keeps, with what else only it knows of that table's columns. */
    const tarn_snapshot *inherits;
} tarn_definition;

typedef struct {
    enum {
        TARN_ADD_COLUMN,       // `field`, under the struct at `column`, or at the top if that is empty
        TARN_DROP_COLUMN,      // `column`
        TARN_RENAME_COLUMN,    // `column`, to `name`
        TARN_WIDEN_COLUMN,     // `column`, to `field.type`
        TARN_SET_REQUIRED,     // `column`, to `field.required`
        TARN_SET_DEFAULT,      // `column`, to `field.default_sql`
        TARN_COMMENT_COLUMN,   // `column`, to `text`
        TARN_COMMENT_TABLE,    // `text`
        TARN_SET_PROPERTIES,   // `properties`; a NULL value unsets
        TARN_ADD_CHECK,        // `name`, `text`
        TARN_DROP_CHECK,       // `name`
        TARN_SET_PARTITIONING, // `terms`
        TARN_SET_SORT_ORDER,   // `terms`
        TARN_RESTORE,          // make the rows those of `target` again
        TARN_CREATE_BRANCH,    // `name`, at `target`
        TARN_CREATE_TAG,       // `name`, at `target`
        TARN_FAST_FORWARD,     // branch `name`, to `target`, which must descend from it
        TARN_DROP_REF,         // `name`
        TARN_EXPIRE,           // forget versions that ended before `before_ms`, where that takes a commit
        TARN_COMPACT_METADATA, // gather small metadata files, where that takes a commit
    } kind;
    tarn_strings column;
    tarn_field field; // a new column's `initial_default` is the value of its `default_sql`
    const char *name, *text;
    tarn_properties properties;
    tarn_terms terms;
    tarn_snapshot *target;
    int64_t before_ms;
} tarn_alteration;

/* Whether every value of a primitive type is also one of the other. */
bool tarn_type_widens(const tarn_type *from, const tarn_type *to);
/* Applies a column alteration to a copy of the schema, with the checks that both formats share. `*changed` is the
 * field in the copy, or NULL if it was dropped. */
tarn_error *tarn_schema_alter(tarn_arena *arena, const tarn_schema *schema, const tarn_alteration *alteration,
                              tarn_schema *out, tarn_field **changed);
/* Finds each term's column, and checks that its transform applies. */
tarn_error *tarn_terms_resolve(tarn_arena *arena, const tarn_schema *schema, tarn_terms terms, tarn_sort_order *out);
