/* Who claims which folder. A location overlaps no other claim, from above or below: that of a table or view, now or
 * before it moved; of a dropped table; of a staged one; or of an external location. URLs are normalized.
 * A folder that the lake made, and left files in when it forgot the table, is for administrators only. */
#pragma once

#include "metastore/access/actor.h"
#include "metastore/dropped.h"

#define TARN_DATABASE_FILE "catalog.db" // in the lake's folder
#define TARN_AUDIT_FILE "audit.jsonl"
#define TARN_BASE_LOCATION "default-base-location" // among a catalog's properties

/* What lies below `folder` is stored relative to it, so that it can move. */
const char *tarn_location_relative(const char *folder, const char *url);
const char *tarn_location_absolute(tarn_arena *arena, const char *folder, const char *stored);

/* Where new tables go: the warehouse that the lake remembers, or else its folder. */
tarn_error *tarn_lake_warehouse(tarn_session *session, const char **out);
/* The same for one catalog, which may have a place of its own. */
const char *tarn_catalog_base_location(tarn_arena *arena, const tarn_record *catalog, const char *warehouse);

/* A table that was given a new location still has files in the old one. These are spelt as in records. */
tarn_error *tarn_record_former_locations(tarn_session *session, const char *id, tarn_strings *out);
/* The URLs of its location, and then of those. */
tarn_error *tarn_record_folders(tarn_session *session, const tarn_record *record, tarn_strings *out);
/* The URLs of every other claim, except an external location that holds the table. */
tarn_error *tarn_location_other_claims(tarn_session *session, const tarn_record *table, tarn_strings *out);

/* The table or view that has a folder at or above the URL. `*out` is NULL if none has. */
tarn_error *tarn_record_containing(tarn_session *session, const char *url, tarn_record **out);
/* Likewise the external location. */
tarn_error *tarn_external_location_at(tarn_session *session, const char *url, const tarn_storage_object **out);

/* A dropped table's claim on one of its folders, which yields to an actor who could read the whole table. */
typedef struct {
    tarn_dropped *table;
    const char *location; // spelt as in records
    bool is_same_folder;
} tarn_yielding_claim;
typedef LIST(tarn_yielding_claim) tarn_yielding_claims;

/* These refuse with TARN_FORBIDDEN. The first is for a URL at, above or below what is taken or reserved. The claims of
 * `owner_id`, which may be NULL, don't count, nor the actor's own staged tables. `yielding` may be NULL. */
tarn_error *tarn_location_check_unclaimed(tarn_session *session, const tarn_actor *actor, const char *url,
                                          const char *owner_id, tarn_yielding_claims *yielding);
/* The same, and that the actor may put one of this catalog's tables there. */
tarn_error *tarn_location_check_claim(tarn_session *session, const tarn_actor *actor, const tarn_record *catalog,
                                      const char *url, const char *owner_id, tarn_yielding_claims *yielding);
/* An external location may hold tables, but lies in none, and overlaps no other. */
tarn_error *tarn_location_check_external(tarn_session *session, const tarn_storage_object *location);
