#include "metastore/locations.h"

#include "base/json.h"
#include "base/time.h"
#include "base/url.h"
#include "metastore/internal/database.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

const char *tarn_location_relative(const char *folder, const char *url) {
    const char *below = tarn_url_below(folder, url);
    return below && !strstr(below, "://") ? below : url;
}

const char *tarn_location_absolute(tarn_arena *arena, const char *folder, const char *stored) {
    return stored[0] == '/' || strstr(stored, "://") ? stored : tarn_url_join(arena, folder, stored);
}

static const char *absolute(tarn_session *session, const char *stored) {
    return tarn_location_absolute(tarn_session_arena(session), tarn_session_folder(session), stored);
}

tarn_error *tarn_lake_warehouse(tarn_session *session, const char **out) {
    const char *stored = NULL;
    TRY(tarn_lake_setting(session, TARN_WAREHOUSE_SETTING, &stored));
    *out = stored && *stored ? absolute(session, stored) : tarn_session_folder(session);
    return NULL;
}

const char *tarn_catalog_base_location(tarn_arena *arena, const tarn_record *catalog, const char *warehouse) {
    json_auto_t *settings = catalog->settings ? json_loads(catalog->settings, 0, NULL) : NULL;
    const char *own = json_string_value(json_object_get(json_object_get(settings, "properties"), TARN_BASE_LOCATION));
    return own ? tarn_url_normalize(arena, own) : warehouse;
}

tarn_error *tarn_record_former_locations(tarn_session *session, const char *id, tarn_strings *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session, "SELECT location FROM former_locations WHERE record_id = $1", VALUES(id), &rows));
    *out = (tarn_strings){0};
    EACH(row, rows) PUSH(tarn_session_arena(session), out, (*row)[0]);
    return NULL;
}

tarn_error *tarn_record_folders(tarn_session *session, const tarn_record *record, tarn_strings *out) {
    tarn_strings former;
    TRY(tarn_record_former_locations(session, record->id, &former));
    *out = (tarn_strings){0};
    PUSH(tarn_session_arena(session), out, absolute(session, record->location));
    EACH(stored, former)
        if (strcmp(*stored, record->location) != 0) PUSH(tarn_session_arena(session), out, absolute(session, *stored));
    return NULL;
}

typedef struct {
    const char *record_id, *location;
} claim;
typedef LIST(claim) claims;

static tarn_error *add_between(tarn_session *session, const char *first, const char *end, claims *out) {
    tarn_result_rows rows;
    TRY(tarn_session_query(session,
                           "SELECT id, location FROM records WHERE location >= $1 AND location < $2 UNION ALL"
                           " SELECT record_id, location FROM former_locations WHERE location >= $1 AND location < $2",
                           VALUES(first, end), &rows));
    EACH(row, rows) PUSH(tarn_session_arena(session), out, (claim){(*row)[0], (*row)[1]});
    return NULL;
}

/* `location` is spelt as in records. Nearest first. */
static tarn_error *add_at_or_above(tarn_session *session, const char *location, claims *out) {
    tarn_arena *arena = tarn_session_arena(session);
    char *folder = tarn_text_copy(arena, location);
    for (char *end = folder + strlen(folder); end; end = strrchr(folder, '/')) {
        *end = '\0';
        if (*folder) TRY(add_between(session, folder, tarn_text_format(arena, "%s\x01", folder), out));
    }
    return NULL;
}

static tarn_error *add_below(tarn_session *session, const char *location, claims *out) {
    tarn_arena *arena = tarn_session_arena(session);
    // "0" is the character after "/".
    return add_between(session, tarn_text_format(arena, "%s/", location), tarn_text_format(arena, "%s0", location),
                       out);
}

tarn_error *tarn_record_containing(tarn_session *session, const char *url, tarn_record **out) {
    claims found = {0};
    TRY(add_at_or_above(session, tarn_location_relative(tarn_session_folder(session), url), &found));
    *out = NULL;
    EACH(each, found)
        if (!*out) TRY(tarn_record_get(session, each->record_id, out));
    return NULL;
}

tarn_error *tarn_external_location_at(tarn_session *session, const char *url, const tarn_storage_object **out) {
    tarn_storage_objects locations;
    TRY(tarn_storage_list(session, TARN_EXTERNAL_LOCATION, &locations));
    *out = NULL;
    EACH(location, locations)
        if (tarn_url_below(location->url, url)) *out = location;
    return NULL;
}

tarn_error *tarn_location_other_claims(tarn_session *session, const tarn_record *table, tarn_strings *out) {
    tarn_arena *arena = tarn_session_arena(session);
    tarn_result_rows rows;
    tarn_storage_objects locations;
    TRY(tarn_session_query(session,
                           "SELECT location FROM records WHERE location IS NOT NULL AND id <> $1"
                           " UNION ALL SELECT location FROM former_locations WHERE record_id <> $1",
                           VALUES(table->id), &rows));
    TRY(tarn_storage_list(session, TARN_EXTERNAL_LOCATION, &locations));
    *out = (tarn_strings){0};
    EACH(row, rows) PUSH(arena, out, absolute(session, (*row)[0]));
    EACH(location, locations)
        if (!tarn_url_below(location->url, absolute(session, table->location))) PUSH(arena, out, location->url);
    return NULL;
}

/* One location that is being checked. */
typedef struct {
    tarn_session *session;
    tarn_arena *arena;
    const tarn_actor *actor;
    const char *url, *owner_id;
    tarn_yielding_claims yielding;
} check;

static tarn_error *overlaps(const check *self, const char *other) {
    tarn_error *err =
        tarn_fail(TARN_INVALID, "cannot use location \"%s\": it overlaps the folder of %s", self->url, other);
    err =
        tarn_error_hint(err, "Choose a folder of its own, since a table's keys and its vacuum reach its whole folder.");
    return tarn_session_refuse(self->session, TARN_FORBIDDEN, err);
}

/* The lake's own files, and the folders where other tables are going to be. */
static tarn_error *check_reserved(const check *self, const char *url, const char *warehouse) {
    const char *lake = tarn_session_folder(self->session), *in_lake = tarn_url_below(lake, url) ?: "";
    bool is_reserved = tarn_url_below(url, lake) || tarn_text_starts(in_lake, TARN_DATABASE_FILE) ||
                       tarn_text_starts(in_lake, TARN_AUDIT_FILE);
    tarn_records catalogs;
    TRY(tarn_record_list(self->session, TARN_CATALOGS_ID, true, &catalogs));
    EACH(catalog, catalogs)
        is_reserved |= tarn_url_below(url, tarn_catalog_base_location(self->arena, catalog, warehouse)) != NULL;
    return is_reserved ? overlaps(self, "the lake") : NULL;
}

/* Its keys would reach the files that the external location guards. */
static tarn_error *check_holds_no_external_location(const check *self, const char *url) {
    tarn_storage_objects locations;
    TRY(tarn_storage_list(self->session, TARN_EXTERNAL_LOCATION, &locations));
    EACH(location, locations) {
        const char *below = tarn_url_below(url, location->url);
        if (below && *below) return overlaps(self, "an external location");
    }
    return NULL;
}

static tarn_error *check_not_staged(const check *self, const char *url) {
    tarn_result_rows rows;
    TRY(tarn_session_query(self->session,
                           "SELECT location, principal_id FROM staged_tables WHERE expires_ms > $1"
                           " AND (substr($2, 1, length(location)) = location OR substr(location, 1, length($2)) = $2)",
                           VALUES(tarn_session_number(self->session, tarn_time_now_ms()), url), &rows));
    EACH(row, rows) {
        const char *staged = (*row)[0];
        bool is_own = tarn_text_equal((*row)[1], self->actor->principal_id) && tarn_url_below(staged, url);
        if (!is_own && (tarn_url_below(staged, url) || tarn_url_below(url, staged)))
            return overlaps(self, "a table that is being created");
    }
    return NULL;
}

/* A mirror's source may drop a table and notify of it again, under any name. */
static tarn_error *could_read(const check *self, const tarn_dropped *table, bool *out) {
    tarn_permissions permissions;
    tarn_record *catalog = NULL;
    TRY(tarn_actor_permissions(self->session, self->actor, &table->record, &permissions));
    if (table->catalog_id) TRY(tarn_record_get(self->session, table->catalog_id, &catalog));
    bool is_its_source = self->actor->feeds_mirror && catalog && catalog->is_mirror && permissions.held & TABLE_DROP;
    *out = permissions.held & TABLE_READ_DATA || is_its_source;
    return NULL;
}

static tarn_error *check_dropped(check *self, const char *url, claim taken, tarn_dropped *table) {
    bool may_have = false, is_same_folder = !strcmp(absolute(self->session, taken.location), url);
    TRY(could_read(self, table, &may_have));
    if (!may_have) return overlaps(self, "a dropped table");
    // Whoever is deleting its files has already decided which they are.
    bool is_being_deleted = table->deletes_files && !tarn_dropped_is_kept(table);
    if (is_being_deleted) {
        const char *name = tarn_text_join(self->arena, table->name, ".");
        tarn_error *err =
            overlaps(self, tarn_text_format(self->arena, "dropped table \"%s\", whose files are being deleted", name));
        return tarn_error_hint(err, "Finish that with \"tarn purge\".");
    }
    EACH(known, self->yielding)
        if (!strcmp(known->location, taken.location)) return NULL;
    PUSH(self->arena, &self->yielding, (tarn_yielding_claim){table, taken.location, is_same_folder});
    return NULL;
}

/* Nothing says any more who could read the files there. `location` is spelt as in records. */
static tarn_error *check_not_forgotten(const check *self, const char *location) {
    if (self->actor->is_admin) return NULL;
    tarn_result_rows rows;
    TRY(tarn_session_query(self->session,
                           "SELECT 1 FROM forgotten_folders WHERE substr($1, 1, length(location) + 1) = location || '/'"
                           " OR substr(location, 1, length($1)) = $1 LIMIT 1",
                           VALUES(tarn_text_format(self->arena, "%s/", location)), &rows));
    if (!rows.count) return NULL;
    return tarn_error_hint(overlaps(self, "a table whose drop has expired"),
                           "Choose another folder, or have an administrator register that table.");
}

static tarn_error *check_records(check *self, const char *url) {
    claims found = {0};
    const char *relative = tarn_location_relative(tarn_session_folder(self->session), url);
    TRY(add_at_or_above(self->session, relative, &found));
    TRY(add_below(self->session, relative, &found));
    // A lake that has moved may now lie around a table that was recorded as being elsewhere.
    if (relative != url) {
        TRY(add_at_or_above(self->session, url, &found));
        TRY(add_below(self->session, url, &found));
    }
    if (!found.count) return check_not_forgotten(self, relative);
    EACH(taken, found) {
        if (tarn_text_equal(taken->record_id, self->owner_id)) continue;
        tarn_dropped *dropped = NULL;
        tarn_record *live = NULL;
        TRY(tarn_dropped_get(self->session, taken->record_id, &dropped));
        if (dropped) {
            TRY(check_dropped(self, url, *taken, dropped));
            continue;
        }
        if (self->actor->is_owner) TRY(tarn_record_get(self->session, taken->record_id, &live));
        return overlaps(self, live ? tarn_text_format(self->arena, "%s \"%s\"", tarn_record_noun(live), live->name)
                                   : "another table or view");
    }
    return NULL;
}

static tarn_error *check_spelling(check *self, const char *url, const char *warehouse) {
    TRY(check_reserved(self, url, warehouse));
    TRY(check_holds_no_external_location(self, url));
    TRY(check_not_staged(self, url));
    return check_records(self, url);
}

/* A link may lead to a managed table's folder under another name. */
static const char *as_warehouse_spells(tarn_arena *arena, const char *url, const char *warehouse) {
    char real[PATH_MAX], real_warehouse[PATH_MAX];
    if (!tarn_url_is_local(url) || !realpath(url, real) || !realpath(warehouse, real_warehouse)) return url;
    const char *below = tarn_url_below(real_warehouse, real);
    return below ? tarn_url_join(arena, warehouse, below) : url;
}

tarn_error *tarn_location_check_unclaimed(tarn_session *session, const tarn_actor *actor, const char *url,
                                          const char *owner_id, tarn_yielding_claims *yielding) {
    check self = {session, tarn_session_arena(session), actor, url, owner_id};
    const char *warehouse = NULL;
    TRY(tarn_lake_warehouse(session, &warehouse));
    TRY(check_spelling(&self, url, warehouse));
    const char *other = as_warehouse_spells(self.arena, url, warehouse);
    if (strcmp(other, url) != 0) TRY(check_spelling(&self, other, warehouse));
    if (yielding) *yielding = self.yielding;
    return NULL;
}

/* A catalog without storage settings, such as the lake's own, is confined only by the server. */
static bool is_in_catalog(tarn_arena *arena, const tarn_record *catalog, const char *url) {
    json_auto_t *settings = catalog->settings ? json_loads(catalog->settings, 0, NULL) : NULL;
    json_t *storage = json_object_get(settings, "storageConfigInfo"), *allowed;
    size_t i;
    json_array_foreach(json_object_get(storage, "allowedLocations"), i, allowed)
        if (tarn_url_below(tarn_url_normalize(arena, json_string_value(allowed)), url)) return true;
    return !storage;
}

/* Outside the place for the catalog's own tables, an external location says who may have tables in it. */
tarn_error *tarn_location_check_claim(tarn_session *session, const tarn_actor *actor, const tarn_record *catalog,
                                      const char *url, const char *owner_id, tarn_yielding_claims *yielding) {
    tarn_arena *arena = tarn_session_arena(session);
    const char *warehouse = NULL;
    TRY(tarn_lake_warehouse(session, &warehouse));
    if (!tarn_url_below(tarn_catalog_base_location(arena, catalog, warehouse), url)) {
        if (!is_in_catalog(arena, catalog, url))
            return tarn_session_refuse(
                session, TARN_FORBIDDEN,
                tarn_fail(TARN_INVALID, "location \"%s\" is outside those of catalog \"%s\"", url, catalog->name));
        const tarn_storage_object *location = NULL;
        TRY(tarn_external_location_at(session, url, &location));
        if (location) TRY(tarn_actor_check_location(session, actor, location, "CREATE_EXTERNAL_TABLE"));
    }
    return tarn_location_check_unclaimed(session, actor, url, owner_id, yielding);
}

tarn_error *tarn_location_check_external(tarn_session *session, const tarn_storage_object *location) {
    tarn_storage_objects others;
    TRY(tarn_storage_list(session, TARN_EXTERNAL_LOCATION, &others));
    EACH(other, others) {
        bool is_itself = !strcmp(other->id, location->id);
        if (is_itself && !strcmp(other->url, location->url)) return NULL;
        if (!is_itself && (tarn_url_below(other->url, location->url) || tarn_url_below(location->url, other->url)))
            return tarn_fail(TARN_INVALID, "\"%s\" overlaps external location \"%s\"", location->url, other->name);
    }
    claims found = {0};
    TRY(add_at_or_above(session, tarn_location_relative(tarn_session_folder(session), location->url), &found));
    EACH(taken, found)
        if (strcmp(absolute(session, taken->location), location->url) != 0)
            return tarn_fail(TARN_INVALID, "\"%s\" lies in the folder of a table, whose keys reach it", location->url);
    return NULL;
}
