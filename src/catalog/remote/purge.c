/* Removing the files of tables that were dropped from a remote catalog with the option `purge`. */
#include "base/log.h"
#include "catalog/internal/shared.h"
#include "table/folder_guard.h"

/* A catalog that hides a name from the caller gives no way to learn its location. */
static tarn_error *unless_hidden(tarn_error *err) {
    bool is_hidden = tarn_error_catch(&err, TARN_DENIED) || tarn_error_catch(&err, TARN_NOT_FOUND) ||
                     tarn_error_catch(&err, TARN_UNSUPPORTED);
    return is_hidden ? NULL : err;
}

static tarn_error *gather_locations(tarn_catalog *catalog, tarn_arena *arena, tarn_strings parent, tarn_strings *out) {
    tarn_entries tables = {0}, namespaces = {0};
    TRY(unless_hidden(catalog->ops->list(catalog, arena, parent, false, &tables)));
    EACH(table, tables) {
        if (table->kind != TARN_TABLE) continue;
        if (!table->ref.location && !table->is_foreign)
            TRY(unless_hidden(catalog->ops->find(catalog, arena, table->name, false, table)));
        if (table->ref.location) PUSH(arena, out, table->ref.location);
    }
    TRY(unless_hidden(catalog->ops->list(catalog, arena, parent, true, &namespaces)));
    EACH(namespace, namespaces) TRY(gather_locations(catalog, arena, namespace->name, out));
    return NULL;
}

static void warn_of(const tarn_entry *entry, tarn_error *err) {
    if (err) tarn_warn_error(tarn_error_context(err, "removing the files of dropped table \"%s\"", entry->ref.name));
}

void tarn_purge_dropped_tables(tarn_catalog *catalog, tarn_steps steps, bool may_overlap) {
    SCOPED(tarn_arena) arena = {0};
    tarn_strings claims = {0};
    bool knows_claims = !may_overlap;
    EACH(step, steps) {
        const tarn_entry *entry = &step->entry;
        if (step->kind != TARN_DROP_ENTRY || !tarn_owns_files(entry)) continue;
        tarn_error *err = knows_claims ? NULL : gather_locations(catalog, &arena, (tarn_strings){0}, &claims);
        knows_claims = !err;
        if (!err) err = tarn_folder_purge(&(tarn_purge){entry->format, entry->ref, .other_claims = claims});
        warn_of(entry, err);
    }
}
