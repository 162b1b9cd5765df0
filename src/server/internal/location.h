/* Where tables and views lie. The server writes to a location, deletes it and hands out keys to it, so one that a
 * client supplies is confined to the allowed roots, and overlaps no other's. */
#pragma once

#include "server/internal/call.h"

/* Refuses a normalized URL that has a second spelling, or that an access policy would misread. */
tarn_error *tarn_location_check_spelling(const char *url);
/* Normalizes a client's URL, and refuses it unless it is at or below one of the server's roots. */
tarn_error *tarn_location_confine(tarn_call *call, const char *given, const char **out);
/* The same for a new location in the call's catalog, or a file there, as a change would check it.
 * `owner_id` may be NULL. Needs a session. */
tarn_error *tarn_location_claim(tarn_call *call, const char *given, const char *owner_id, const char **out);
/* The part of that which refuses a normalized URL at, above or below what is taken or reserved. */
tarn_error *tarn_location_check_free(tarn_call *call, const char *url);
/* A new folder in the call's catalog. `*uuid` is part of its name. */
const char *tarn_location_new(tarn_call *call, const char *name, const char **uuid);

const char *tarn_record_location(tarn_call *call, const tarn_record *record);

/* What the management API was told of a catalog: "properties", "storageConfigInfo" and "entityVersion". Never NULL. */
json_t *tarn_catalog_settings(tarn_call *call, const tarn_record *catalog);
