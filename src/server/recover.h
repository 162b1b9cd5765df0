/* Restoring an embedded lake's catalog, and reconciling it with storage. */
#pragma once

#include "base/properties.h"
#include "tarn.h"

typedef struct {
    const char *lake; // its folder
    tarn_properties options;
    const char *backup;   // NULL to keep the catalog as it is
    bool takes_over;      // the tables that a copy has on loan: see metastore/ownership.h
    tarn_strings adopted; // each is NAME=FOLDER, of a table that the catalog lacks
} tarn_recovery;

typedef struct {
    const char *object; // a table's name, or a URL
    const char *state;  // one or two words
    const char *detail;
} tarn_finding;
typedef LIST(tarn_finding) tarn_findings;

/* Deletes nothing. A table that can't be opened is a finding, and no error. */
tarn_error *tarn_recover(tarn_arena *arena, const tarn_recovery *recovery, tarn_findings *out);
/* Refuses a lake that has no catalog yet, since its path is likely to be a slip. */
tarn_error *tarn_back_up(const char *lake, const tarn_properties *options, const char *file);

/* The same two for the Python package, with a catalog and options as tarn_connect takes them. Exported, but not stable.
 */
TARN_API tarn_error *tarn_hosted_back_up(const char *uri, const char *const *options, const char *file);
TARN_API tarn_error *tarn_hosted_recover(const char *uri, const char *const *options, const char *file, bool takes_over,
                                         const char *const *adopted,
                                         void (*found)(const char *object, const char *state, const char *detail));
