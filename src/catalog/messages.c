/* Refusals that several catalogs give, and the words in them. */
#include "catalog/internal/shared.h"

const char *tarn_step_describe(tarn_arena *arena, const tarn_step *step) {
    static const char *const verbs[] = {[TARN_CREATE_ENTRY] = "create",
                                        [TARN_UPDATE_ENTRY] = "alter",
                                        [TARN_RENAME_ENTRY] = "rename",
                                        [TARN_DROP_ENTRY] = "drop",
                                        [TARN_COMMIT_TABLE] = "change"};
    return tarn_action_text(arena, verbs[step->kind], step->entry.kind, step->entry.name);
}

const char *tarn_action_text(tarn_arena *arena, const char *verb, tarn_entry_kind kind, tarn_strings name) {
    if (!name.count) return tarn_text_format(arena, "%s the catalog", verb);
    return tarn_text_format(arena, "%s %s \"%s\"", verb, tarn_entry_kind_name(kind), tarn_name_text(arena, name));
}

tarn_error *tarn_check_no_pointer(const tarn_step *step) {
    bool is_copy = tarn_properties_get(&step->entry.properties, TARN_SYNC_SOURCE);
    if (!is_copy || !step->table || !step->table->metadata_url) return NULL;
    return tarn_fail(TARN_UNSUPPORTED, "the target can't follow an Iceberg table of another catalog");
}

tarn_error *tarn_no_views(const tarn_step *step) {
    SCOPED(tarn_arena) arena = {0};
    tarn_error *err = tarn_fail(TARN_UNSUPPORTED, "cannot %s: this catalog keeps no views for DuckDB",
                                tarn_step_describe(&arena, step));
    return tarn_error_hint(err, "Use CREATE TEMPORARY VIEW, or make a table.");
}

tarn_error *tarn_keeps_no_dropped_tables(void) {
    return tarn_error_hint(tarn_fail(TARN_UNSUPPORTED, "cannot reach the dropped tables of this catalog"),
                           "Only an embedded lake, a folder catalog and \"tarn serve\" keep them for Tarn.");
}

const char *tarn_entry_kind_name(tarn_entry_kind kind) {
    static const char *const names[] = {[TARN_NAMESPACE] = "schema", [TARN_TABLE] = "table", [TARN_VIEW] = "view"};
    return names[kind];
}

tarn_error *tarn_check_single_step(tarn_catalog *catalog, tarn_steps steps) {
    (void)catalog;
    if (steps.count <= 1) return NULL;
    SCOPED(tarn_arena) arena = {0};
    tarn_error *err =
        tarn_fail(TARN_UNSUPPORTED, "cannot %s and %s in one transaction: this catalog commits one change at a time",
                  tarn_step_describe(&arena, &steps.items[0]), tarn_step_describe(&arena, &steps.items[1]));
    const tarn_step *last = &steps.items[steps.count - 1];
    if (last->kind == TARN_DROP_ENTRY && last->entry.kind == TARN_NAMESPACE)
        return tarn_error_hint(err,
                               "Drop each thing that the schema holds in a statement of its own, and then the schema.");
    return tarn_error_hint(err, "Commit the first before starting the second.");
}

tarn_error *tarn_entry_not_found(tarn_strings name, bool is_namespace) {
    SCOPED(tarn_arena) arena = {0};
    return tarn_fail(TARN_NOT_FOUND, "%s \"%s\" does not exist", is_namespace ? "schema" : "table",
                     tarn_name_text(&arena, name));
}
