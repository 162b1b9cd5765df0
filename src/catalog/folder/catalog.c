/* The folder catalog: opening it, and finding what it holds. */
#include "catalog/folder/folder.h"

#include "base/json.h"
#include "base/lock.h"
#include "base/url.h"
#include "store/parallel.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

enum { PARALLEL_LOOKS = 16 };

const char *tarn_folder_url(const tarn_folder *self, tarn_arena *arena, tarn_entry_kind kind, tarn_strings name) {
    const char *url = tarn_url_join(arena, self->root, tarn_text_join(arena, name, "/"));
    return kind == TARN_VIEW ? tarn_text_format(arena, "%s" TARN_VIEW_SUFFIX, url) : url;
}

tarn_entry tarn_folder_table(const tarn_folder *self, tarn_arena *arena, tarn_strings name, const tarn_format *format) {
    tarn_table_ref ref = {.name = tarn_name_text(arena, name),
                          .location = tarn_folder_url(self, arena, TARN_TABLE, name),
                          .store = self->store,
                          .coordinator = TARN_BY_STORE};
    return (tarn_entry){.kind = TARN_TABLE,
                        .name = tarn_name_copy(arena, name),
                        .id = ref.location,
                        .format = format,
                        .ref = tarn_table_ref_copy(arena, &ref)};
}

const char *tarn_folder_name_fault(const char *part) {
    if (!*part || *part == '.' || *part == '_') return "a folder whose name starts with \".\" or \"_\" is hidden";
    for (const char *c = part; *c; c++)
        if (strchr("/\\?*[", *c) || iscntrl((unsigned char)*c))
            return "a folder's name can't hold a slash, a wildcard or a control character";
    return tarn_text_ends(part, TARN_VIEW_SUFFIX) ? "that ending marks a view's file" : NULL;
}

static tarn_str key_of(tarn_arena *arena, tarn_strings name) {
    return tarn_str_of(tarn_text_format(arena, "%zu %s", name.count, tarn_text_join(arena, name, "/")));
}

static bool is_same(const tarn_entry *a, const tarn_entry *b) {
    return a && b ? a->format == b->format && tarn_text_equal(a->id, b->id) && tarn_text_equal(a->comment, b->comment)
                  : a == b;
}

static tarn_entry copy_of(tarn_arena *arena, const tarn_entry *entry) {
    return (tarn_entry){.kind = entry->kind,
                        .name = tarn_name_copy(arena, entry->name),
                        .id = tarn_text_copy(arena, entry->id),
                        .comment = tarn_text_copy(arena, entry->comment),
                        .format = entry->format};
}

void tarn_folder_note(tarn_folder *self, tarn_strings name, const tarn_entry *entry) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_str key = key_of(&scratch, name);
    if (entry && entry->kind == TARN_VIEW) entry = NULL; // nothing would show that it had changed
    LOCKED(&self->lock);
    if (is_same(tarn_map_get(&self->last_seen, key), entry)) return;
    tarn_entry *kept = entry ? NEW(&self->memory, tarn_entry) : NULL;
    if (entry) *kept = copy_of(&self->memory, entry);
    tarn_map_put(&self->last_seen, tarn_str_copy(&self->memory, key), kept);
}

static bool folder_guess(tarn_catalog *catalog, tarn_arena *arena, tarn_strings name, bool is_namespace,
                         tarn_entry *out) {
    tarn_folder *self = (tarn_folder *)catalog;
    LOCKED(&self->lock);
    const tarn_entry *seen = tarn_map_get(&self->last_seen, key_of(arena, name));
    if (!seen || is_namespace != (seen->kind == TARN_NAMESPACE)) return false;
    *out = is_namespace ? copy_of(arena, seen) : tarn_folder_table(self, arena, seen->name, seen->format);
    return true;
}

typedef struct {
    tarn_table_ref ref;
    const tarn_format *format;
    bool has_marker[TARN_MARKER_PLACES];
} inspection;

static tarn_error *inspect(void *context, size_t index) {
    inspection *self = context;
    if (index == TARN_MARKER_PLACES) return tarn_format_detect(&self->ref, &self->format);
    SCOPED(tarn_arena) scratch = {0};
    tarn_store *store = self->ref.store;
    tarn_error *err =
        store->ops->stat(store, tarn_folder_marker_url(&scratch, self->ref.location, index), &(tarn_object){0});
    self->has_marker[index] = !err;
    return tarn_error_catch(&err, TARN_NOT_FOUND) ? NULL : err;
}

/* NULL if the folder holds no table, or a dropped one. */
static tarn_error *detect_live(tarn_folder *self, tarn_strings name, const tarn_format **out) {
    SCOPED(tarn_arena) scratch = {0};
    inspection found = {tarn_folder_table(self, &scratch, name, NULL).ref};
    size_t count = TARN_MARKER_PLACES + 1;
    TRY(tarn_in_parallel(count, self->base.local_folder ? 1 : count, inspect, &found));
    const char *drop_id = NULL;
    for (size_t i = 0; i < TARN_MARKER_PLACES; i++)
        if (found.has_marker[i]) TRY(tarn_folder_find_drop(self, &scratch, name, &drop_id));
    *out = drop_id ? NULL : found.format;
    return NULL;
}

/* What the folder of `parent` seems to hold, by names alone. */
static tarn_error *list_names(const tarn_folder *self, tarn_arena *arena, tarn_strings parent, tarn_entries *out) {
    tarn_objects objects;
    tarn_listing listing = {.folder = tarn_folder_url(self, arena, TARN_NAMESPACE, parent)};
    TRY(self->store->ops->list(self->store, arena, listing, &objects));
    *out = (tarn_entries){0};
    bool lacks_default = parent.count == 0;
    EACH(object, objects) {
        char *part = tarn_text_copy(arena, tarn_url_file_name(object->url));
        bool is_view = parent.count && !object->is_folder && tarn_text_ends(part, TARN_VIEW_SUFFIX);
        if (is_view) part[strlen(part) - strlen(TARN_VIEW_SUFFIX)] = '\0';
        if ((!object->is_folder && !is_view) || tarn_folder_name_fault(part)) continue;
        tarn_entry_kind kind = is_view ? TARN_VIEW : parent.count ? TARN_TABLE : TARN_NAMESPACE;
        PUSH(arena, out, (tarn_entry){kind, tarn_name_child(arena, parent, part), object->url});
        lacks_default &= strcmp(part, self->base.default_namespace) != 0;
    }
    if (!lacks_default) return NULL;
    tarn_strings name = tarn_name_child(arena, parent, self->base.default_namespace);
    PUSH(arena, out, (tarn_entry){TARN_NAMESPACE, name, tarn_folder_url(self, arena, TARN_NAMESPACE, name)});
    return NULL;
}

static tarn_error *read_description(const tarn_folder *self, tarn_arena *arena, tarn_entry *entry, bool *exists) {
    static const tarn_json_field fields[] = {FIELD(tarn_entry, comment, "comment", OPTIONAL), {0}};
    const char *url = entry->kind == TARN_VIEW ? entry->id : tarn_url_join(arena, entry->id, TARN_SCHEMA_FILE);
    tarn_str text;
    tarn_error *err = self->store->ops->get(self->store, arena, url, &text);
    *exists = !err || entry->kind == TARN_NAMESPACE;
    if (tarn_error_catch(&err, TARN_NOT_FOUND)) return NULL;
    json_auto_t *json = NULL;
    TRY(err);
    err = tarn_json_parse(text, &json);
    if (!err) err = tarn_json_bind(arena, json, fields, entry);
    if (!err && entry->kind == TARN_VIEW) err = tarn_view_parse(arena, tarn_json_dump(arena, json), &entry->view);
    return tarn_error_context(err, "reading \"%s\"", url);
}

static tarn_error *complete(tarn_folder *self, tarn_arena *arena, tarn_entry *entry, bool *exists) {
    if (entry->kind != TARN_TABLE) return read_description(self, arena, entry, exists);
    *entry = tarn_folder_table(self, arena, entry->name, NULL);
    TRY(detect_live(self, entry->name, &entry->format));
    *exists = entry->format != NULL;
    return NULL;
}

/* A store tells "Orders" from "orders", so both may be there. The exact spelling comes first. */
static tarn_error *find_in(tarn_folder *self, tarn_arena *arena, tarn_strings parent, tarn_strings name,
                           tarn_entry *out) {
    tarn_entries candidates;
    TRY(list_names(self, arena, parent, &candidates));
    tarn_folder_note(self, name, NULL);
    for (int exact = 1; exact >= 0; exact--) {
        EACH(candidate, candidates) {
            bool exists = false, is_exact = strcmp(tarn_name_last(candidate->name), tarn_name_last(name)) == 0;
            if (is_exact == exact && tarn_name_equal(candidate->name, name))
                TRY(complete(self, arena, candidate, &exists));
            if (!exists) continue;
            *out = *candidate;
            tarn_folder_note(self, out->name, out);
            return NULL;
        }
    }
    return tarn_entry_not_found(name, parent.count == 0);
}

/* The name of the schema as its folder spells it. */
static tarn_error *spell_schema(tarn_folder *self, tarn_arena *arena, tarn_strings name, tarn_strings *out) {
    tarn_entry schema = {0};
    if (!folder_guess(&self->base, arena, name, true, &schema))
        TRY(find_in(self, arena, (tarn_strings){0}, name, &schema));
    *out = schema.name;
    return NULL;
}

static tarn_error *folder_find(tarn_catalog *catalog, tarn_arena *arena, tarn_strings name, bool is_namespace,
                               tarn_entry *out) {
    tarn_folder *self = (tarn_folder *)catalog;
    if (name.count != (is_namespace ? 1 : 2) || tarn_folder_name_fault(tarn_name_last(name)))
        return tarn_entry_not_found(name, is_namespace);
    tarn_strings parent = {0};
    if (!is_namespace) TRY(spell_schema(self, arena, tarn_name_parent(name), &parent));
    return find_in(self, arena, parent, name, out);
}

typedef struct {
    tarn_folder *catalog;
    tarn_entries entries;
} survey;

static tarn_error *detect_format(void *context, size_t index) {
    const survey *all = context;
    tarn_entry *entry = &all->entries.items[index];
    return entry->kind == TARN_TABLE ? detect_live(all->catalog, entry->name, &entry->format) : NULL;
}

static tarn_error *folder_list(tarn_catalog *catalog, tarn_arena *arena, tarn_strings parent, bool namespaces,
                               tarn_entries *out) {
    tarn_folder *self = (tarn_folder *)catalog;
    *out = (tarn_entries){0};
    if (parent.count != (namespaces ? 0 : 1)) return NULL;
    if (!namespaces) TRY(spell_schema(self, arena, parent, &parent));
    survey all = {self};
    TRY(list_names(self, arena, parent, &all.entries));
    if (!namespaces) TRY(tarn_in_parallel(all.entries.count, PARALLEL_LOOKS, detect_format, &all));
    EACH(entry, all.entries) {
        tarn_folder_note(self, entry->name, entry->format ? entry : NULL); // a schema's comment is read afresh
        if (entry->format || entry->kind != TARN_TABLE) PUSH(arena, out, *entry);
    }
    return NULL;
}

static void folder_destroy(tarn_catalog *catalog) {
    tarn_folder *self = (tarn_folder *)catalog;
    tarn_store_close(self->store);
    pthread_mutex_destroy(&self->lock);
    tarn_arena_release(&self->memory);
    tarn_arena arena = self->arena;
    tarn_arena_release(&arena);
}

static const tarn_catalog_ops folder_ops = {
    .find = folder_find,
    .guess = folder_guess,
    .list = folder_list,
    .stage = tarn_folder_stage,
    .check_atomic = tarn_folder_check_atomic,
    .commit = tarn_folder_commit,
    .published = tarn_nothing_to_forget,
    .user = tarn_local_user,
    .list_dropped = tarn_folder_list_dropped,
    .undrop = tarn_folder_undrop,
    .purge = tarn_folder_purge_dropped,
    .destroy = folder_destroy,
};

tarn_error *tarn_folder_catalog_open(const char *uri, const tarn_properties *options, tarn_catalog **out) {
    SCOPED(tarn_arena) arena = {0};
    tarn_folder *self = NEW(&arena, tarn_folder);
    self->root = tarn_url_normalize(&arena, uri);
    bool is_local = tarn_url_is_local(self->root);
    // Commits made behind its database's back would be lost.
    if (is_local && access(tarn_url_join(&arena, self->root, "catalog.db"), F_OK) == 0)
        return tarn_error_hint(
            tarn_fail(TARN_INVALID, "cannot open \"%s\" as a folder catalog: it is an embedded lake", uri),
            "Write it as %s, without file://.", self->root);
    self->base =
        (tarn_catalog){.ops = &folder_ops, .default_namespace = "main", .local_folder = is_local ? self->root : NULL};
    TRY(tarn_format_named("delta", &self->base.default_format));
    TRY(tarn_store_open(self->root, options, &self->store));
    pthread_mutex_init(&self->lock, NULL);
    self->last_seen.arena = &self->memory;
    // So that USE costs no request.
    tarn_strings name = tarn_name_child(&arena, (tarn_strings){0}, self->base.default_namespace);
    tarn_folder_note(self, name,
                     &(tarn_entry){TARN_NAMESPACE, name, tarn_folder_url(self, &arena, TARN_NAMESPACE, name)});
    self->arena = arena;
    arena = (tarn_arena){0};
    *out = &self->base;
    return NULL;
}
