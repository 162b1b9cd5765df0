/* Where an external table may lie in the embedded lake. */
#include "base/url.h"
#include "catalog/internal/embedded_commit.h"
#include "metastore/locations.h"

#include <limits.h>
#include <stdlib.h>

/* A link may lead to a managed table's folder under another name. */
static const char *as_warehouse_spells(const recorder *r, const char *location) {
    char real[PATH_MAX], real_warehouse[PATH_MAX];
    if (!tarn_url_is_local(location) || !realpath(location, real) || !realpath(r->lake->warehouse, real_warehouse))
        return location;
    const char *below = tarn_url_below(real_warehouse, real);
    return below ? tarn_url_join(r->arena, r->lake->warehouse, below) : location;
}

static bool overlap(const char *a, const char *b) {
    return tarn_url_below(a, b) || tarn_url_below(b, a);
}

static tarn_error *check_spelling(const recorder *r, const tarn_entry *entry, const char *location) {
    const char *other = tarn_url_below(location, r->lake->folder) ? "the lake" : NULL;
    if (tarn_url_below(location, r->lake->warehouse)) other = "the lake";
    tarn_records tables;
    TRY(tarn_record_list_tables(r->session, &tables));
    EACH(table, tables) {
        const char *taken = tarn_embedded_location(r->lake, r->arena, table);
        if (!tarn_text_equal(table->id, entry->id) && overlap(location, taken))
            other = tarn_text_format(r->arena, "table \"%s\"", table->name);
    }
    EACH(table, r->dropped)
        if (!table->entry->is_external && overlap(location, table->entry->ref.location))
            other = tarn_text_format(r->arena, "table \"%s\", whose files go with it", table->entry->ref.name);
    bool is_claimed;
    TRY(tarn_record_overlaps(r->session, tarn_embedded_relative(r->lake->folder, location), entry->id, &is_claimed));
    if (is_claimed && !other) other = "a view, or of a table that has moved and may still have files there";
    if (!other) return NULL;
    tarn_error *err = tarn_fail(TARN_INVALID, "cannot put table \"%s\" at \"%s\": that overlaps the folder of %s",
                                entry->ref.name, location, other);
    return tarn_error_hint(err, "Choose a folder of its own, since a drop or a vacuum clears a table's whole folder.");
}

tarn_error *tarn_embedded_check_location(const recorder *r, const tarn_entry *entry) {
    const char *other = as_warehouse_spells(r, entry->ref.location);
    TRY(check_spelling(r, entry, entry->ref.location));
    return tarn_text_equal(other, entry->ref.location) ? NULL : check_spelling(r, entry, other);
}
