/* Removing a dropped table's files. */
#include "base/log.h"
#include "base/url.h"
#include "catalog/internal/shared.h"
#include "table/neighbours.h"

/* A server doesn't keep external tables out of each other's folders. */
static tarn_error *check_folder_is_its_own(const tarn_entry *entry) {
    SCOPED(tarn_arena) scratch = {0};
    const tarn_table_ref *ref = &entry->ref;
    tarn_objects listed = {0};
    TRY(ref->store->ops->list(ref->store, &scratch, (tarn_listing){.folder = ref->location, .recursive = true},
                              &listed));
    tarn_map nested = tarn_nested_tables(&scratch, ref->location, listed);
    EACH(file, listed)
        if (tarn_nested_tables_hold(&nested, tarn_url_below(ref->location, file->url) ?: ""))
            return tarn_fail(TARN_EXISTS, "\"%s\" belongs to another table inside its folder", file->url);
    if (!entry->format || !entry->format->check_alone || !listed.count) return NULL;

    OWNED(tarn_snapshot) table = NULL;
    bool is_collected = true;
    TRY(entry->format->open(NULL, ref, (tarn_as_of){TARN_LATEST}, NULL, &table));
    TRY(tarn_properties_bool(&table->properties, "gc.enabled", &is_collected));
    if (!is_collected) return tarn_fail(TARN_EXISTS, "its property gc.enabled says that other tables may share them");
    return entry->format->check_alone(table, listed);
}

void tarn_remove_dropped_table(const tarn_entry *entry) {
    tarn_error *err = entry->is_external ? check_folder_is_its_own(entry) : NULL;
    if (!err) err = tarn_store_remove_folder(entry->ref.store, entry->ref.location);
    if (err) tarn_warn_error(tarn_error_context(err, "removing the files of dropped table \"%s\"", entry->ref.name));
}
