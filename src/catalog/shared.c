#include "catalog/internal/shared.h"

#include "base/interrupt.h"
#include "base/lock.h"
#include "base/url.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

enum { PUT_ATTEMPTS = 5, FOLDER_NAME_BYTES = 40, FOLDER_ID_BYTES = 13 };

/* Whether the file that is there is this commit's. Each commit holds its change's id, so no other writer's is equal. */
static tarn_error *read_back(const tarn_step *step, bool *is_ours) {
    SCOPED(tarn_arena) arena = {0};
    tarn_store *store = step->entry.ref.store;
    tarn_str found;
    TRY(store->ops->get(store, &arena, step->commit->file.url, &found));
    *is_ours = tarn_str_equal(found, step->commit->file.content);
    return NULL;
}

static tarn_error *unsure(const tarn_step *step, tarn_error *cause) {
    tarn_error *err = tarn_fail(TARN_UNSURE, "could not tell whether commit file \"%s\" was written: %s",
                                step->commit->file.url, cause->message);
    tarn_error_free(cause);
    return err;
}

/* On a local disk, what went wrong may have been the sync. */
static tarn_error *make_durable(const tarn_step *step) {
    tarn_store *store = step->entry.ref.store;
    tarn_error *err = store->ops->sync(store, PARAMETERS(step->commit->file.url));
    return err ? unsure(step, err) : NULL;
}

tarn_error *tarn_commit_by_store(const tarn_step *step) {
    tarn_store *store = step->entry.ref.store;
    const tarn_ratified *file = &step->commit->file;
    for (int attempt = 1;; attempt++) {
        tarn_error *err = store->ops->create(store, file->url, file->content);
        if (!err) return NULL;
        // Even "exists" may be the answer to the store's own retry of a request that landed.
        if (!tarn_error_catch(&err, TARN_EXISTS) && !tarn_error_catch(&err, TARN_UNSURE))
            return attempt == 1 ? err : unsure(step, err);

        bool is_ours = false;
        err = read_back(step, &is_ours);
        if (!err && is_ours) return make_durable(step);
        if (!err)
            return tarn_fail(TARN_CONFLICT, "conflict: another writer committed to table \"%s\" first",
                             step->entry.ref.name);
        // A request still on its way holds the same bytes, so sending it again is safe.
        if (attempt < PUT_ATTEMPTS && tarn_error_catch(&err, TARN_NOT_FOUND)) err = tarn_back_off(attempt, 50, 2000);
        if (err) return unsure(step, err);
    }
}

bool tarn_owns_files(const tarn_entry *entry) {
    return entry->is_external && !tarn_properties_get(&entry->properties, TARN_SYNC_SOURCE);
}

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

tarn_error *tarn_local_user(tarn_catalog *catalog, tarn_arena *arena, const char **out) {
    (void)catalog;
    struct passwd account;
    struct passwd *found = NULL;
    char strings[4096];
    getpwuid_r(geteuid(), &account, strings, sizeof strings, &found);
    *out = found ? tarn_text_copy(arena, found->pw_name) : tarn_text_format(arena, "uid %u", geteuid());
    return NULL;
}

tarn_error *tarn_nothing_to_forget(tarn_catalog *catalog, const tarn_entry *entry, int64_t number) {
    (void)catalog, (void)entry, (void)number;
    return NULL;
}

json_t *tarn_json_from_strings(tarn_strings strings) {
    json_t *array = json_array();
    EACH(text, strings) json_array_append_new(array, json_string(*text));
    return array;
}

const char *tarn_view_text(tarn_arena *arena, const tarn_view *view) {
    json_auto_t *json = json_pack("{s:s, s:o, s:o}", "sql", view->sql, "aliases", tarn_json_from_strings(view->aliases),
                                  "column_comments", tarn_json_from_properties(&view->column_comments));
    return tarn_json_dump(arena, json);
}

tarn_error *tarn_view_parse(tarn_arena *arena, const char *text, tarn_view *out) {
    static const tarn_json_field fields[] = {
        FIELD(tarn_view, sql, "sql", REQUIRED),
        FIELD(tarn_view, aliases, "aliases", OPTIONAL),
        FIELD(tarn_view, column_comments, "column_comments", OPTIONAL),
        {0},
    };
    json_auto_t *json = NULL;
    TRY(tarn_json_parse(tarn_str_of(text), &json));
    return tarn_json_bind(arena, json, fields, out);
}

const char *tarn_table_folder_name(tarn_arena *arena, const char *table, const char *uuid) {
    tarn_buf name = {.arena = arena};
    for (const char *c = table; *c && name.size < FOLDER_NAME_BYTES; c++) {
        if (*c >= 'A' && *c <= 'Z')
            tarn_buf_char(&name, (char)(*c - 'A' + 'a'));
        else if ((*c >= 'a' && *c <= 'z') || (*c >= '0' && *c <= '9'))
            tarn_buf_char(&name, *c);
        else if (name.size && name.data[name.size - 1] != '_')
            tarn_buf_char(&name, '_'); // Spark hides a leading _
    }
    tarn_buf_format(&name, "%s-%.*s", name.size ? "" : "table", FOLDER_ID_BYTES, uuid);
    return tarn_buf_finish(&name);
}

int64_t tarn_metadata_file_number(const char *url) {
    const char *name = tarn_url_file_name(url);
    int64_t number = 0;
    return tarn_str_to_i64((tarn_str){name, strcspn(name, "-")}, &number) && number < INT32_MAX ? number : 0;
}

struct tarn_pooled_store {
    const char *bucket;
    tarn_store *store;
};

void tarn_store_pool_init(tarn_store_pool *pool, const tarn_properties *options) {
    *pool = (tarn_store_pool){.lock = PTHREAD_MUTEX_INITIALIZER};
    pool->options = tarn_properties_copy(&pool->arena, options);
}

tarn_error *tarn_store_pool_get(tarn_store_pool *pool, tarn_arena *arena, const char *url, tarn_store **out) {
    tarn_url parts = tarn_url_split(arena, url);
    const char *bucket = tarn_text_format(arena, "%s://%s", parts.scheme, parts.authority);
    LOCKED(&pool->lock);
    *out = NULL;
    EACH(pooled, pool->stores)
        if (strcmp(pooled->bucket, bucket) == 0) *out = pooled->store;
    if (!*out) {
        TRY(tarn_store_open(url, &pool->options, out));
        tarn_store_keep(&pool->arena, *out);
        PUSH(&pool->arena, &pool->stores, (struct tarn_pooled_store){tarn_text_copy(&pool->arena, bucket), *out});
    }
    tarn_store_keep(arena, tarn_store_retain(*out));
    return NULL;
}

void tarn_store_pool_release(tarn_store_pool *pool) {
    tarn_arena_release(&pool->arena);
    pthread_mutex_destroy(&pool->lock);
}
