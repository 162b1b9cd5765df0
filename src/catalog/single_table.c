/* One table, known only by its location. Its own files decide its commits. */
#include "base/url.h"
#include "catalog/internal/shared.h"
#include "delta/delta.h"

typedef struct {
    tarn_catalog base;
    tarn_arena arena;
    tarn_strings name;
    tarn_table_ref ref;
} location_catalog;

static tarn_entry table_entry(const location_catalog *self, tarn_arena *arena, const tarn_format *format) {
    tarn_entry entry = {.kind = TARN_TABLE, .format = format, .is_external = true};
    entry.name = tarn_name_copy(arena, self->name);
    entry.ref = tarn_table_ref_copy(arena, &self->ref);
    entry.id = entry.ref.location;
    return entry;
}

/* The one namespace or the one table, if it is there. */
static tarn_error *location_list(tarn_catalog *catalog, tarn_arena *arena, tarn_strings parent, bool namespaces,
                                 tarn_entries *out) {
    const location_catalog *self = (location_catalog *)catalog;
    tarn_strings namespace = tarn_name_parent(self->name);
    *out = (tarn_entries){0};
    if (namespaces && parent.count == 0)
        PUSH(arena, out, (tarn_entry){.kind = TARN_NAMESPACE, .name = tarn_name_copy(arena, namespace), .id = ""});
    if (namespaces || !tarn_name_equal(parent, namespace)) return NULL;
    const tarn_format *format = NULL;
    TRY(tarn_format_detect(&self->ref, &format));
    if (format) PUSH(arena, out, table_entry(self, arena, format));
    return NULL;
}

static tarn_error *location_find(tarn_catalog *catalog, tarn_arena *arena, tarn_strings name, bool is_namespace,
                                 tarn_entry *out) {
    const location_catalog *self = (location_catalog *)catalog;
    tarn_entries found = {0};
    if (tarn_name_equal(name, is_namespace ? tarn_name_parent(self->name) : self->name))
        TRY(location_list(catalog, arena, tarn_name_parent(name), is_namespace, &found));
    if (!found.count && !is_namespace && tarn_name_equal(name, self->name))
        return tarn_fail(TARN_NOT_FOUND, "a Delta or Iceberg table does not exist at \"%s\"", self->ref.location);
    if (!found.count) return tarn_entry_not_found(name, is_namespace);
    *out = found.items[0];
    return NULL;
}

static tarn_error *refuse(const location_catalog *self, const tarn_step *step) {
    SCOPED(tarn_arena) arena = {0};
    tarn_error *err =
        tarn_fail(TARN_UNSUPPORTED, "cannot %s: \"%s\" is attached as the one table \"%s\", with no catalog",
                  tarn_step_describe(&arena, step), self->ref.location, tarn_name_last(self->name));
    return tarn_error_hint(err, "Use a lake for schemas, views and names. To remove this table, delete its folder.");
}

static tarn_error *location_stage(tarn_catalog *catalog, tarn_arena *arena, tarn_definition *definition,
                                  tarn_entry *entry) {
    (void)definition;
    const location_catalog *self = (location_catalog *)catalog;
    if (!tarn_name_equal(entry->name, self->name))
        return refuse(self, &(tarn_step){.kind = TARN_CREATE_ENTRY, .entry = *entry});
    if (entry->ref.location && !tarn_text_equal(entry->ref.location, self->ref.location))
        return tarn_fail(TARN_INVALID, "cannot create a table at \"%s\": the attached location is \"%s\"",
                         entry->ref.location, self->ref.location);
    *entry = table_entry(self, arena, entry->format);
    return tarn_check_vacant(&entry->ref);
}

static tarn_error *location_check_atomic(tarn_catalog *catalog, tarn_steps steps) {
    EACH(step, steps) {
        bool writes = step->kind == TARN_COMMIT_TABLE || step->kind == TARN_CREATE_ENTRY;
        if (!writes || step->entry.kind != TARN_TABLE) return refuse((location_catalog *)catalog, step);
    }
    return tarn_check_single_step(catalog, steps);
}

static tarn_error *location_commit(tarn_catalog *catalog, tarn_steps steps) {
    (void)catalog;
    return steps.items[0].commit ? tarn_commit_by_store(&steps.items[0]) : NULL;
}

static void location_destroy(tarn_catalog *catalog) {
    tarn_arena arena = ((location_catalog *)catalog)->arena;
    tarn_arena_release(&arena);
}

static const tarn_catalog_ops location_ops = {
    .find = location_find,
    .list = location_list,
    .stage = location_stage,
    .check_atomic = location_check_atomic,
    .commit = location_commit,
    .published = tarn_nothing_to_forget,
    .user = tarn_local_user,
    .destroy = location_destroy,
};

tarn_error *tarn_location_catalog_open(const char *uri, const tarn_properties *options, tarn_catalog **out) {
    const char *table = tarn_properties_get(options, "table");
    if (!*table) return tarn_fail(TARN_INVALID, "the option \"table\" is empty, but must give the table a name");
    SCOPED(tarn_arena) scratch = {0};
    const char *location = tarn_url_normalize(&scratch, uri);
    const char *moved_from = tarn_properties_get(options, "moved_from");
    OWNED(tarn_store) store = NULL;
    TRY(tarn_store_open(location, options, &store));

    tarn_arena arena = {0};
    location_catalog *self = NEW(&arena, location_catalog);
    self->ref =
        tarn_table_ref_copy(&arena, &(tarn_table_ref){
                                        .name = location,
                                        .location = location,
                                        .moved_from = moved_from ? tarn_url_normalize(&scratch, moved_from) : NULL,
                                        .store = store,
                                        .coordinator = TARN_BY_STORE,
                                    });
    self->base = (tarn_catalog){
        .ops = &location_ops,
        .default_format = &tarn_delta_format,
        .default_namespace = "main",
        .local_folder = tarn_url_is_local(location) ? self->ref.location : NULL,
    };
    PUSH(&arena, &self->name, self->base.default_namespace);
    PUSH(&arena, &self->name, tarn_text_copy(&arena, table));
    self->arena = arena;
    *out = &self->base;
    return NULL;
}
