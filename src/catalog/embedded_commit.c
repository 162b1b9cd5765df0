/* Commits in the embedded lake. One database transaction decides all the steps: until then nobody can find a new
 * table's files, or a staged commit. Only a table whose own log decides its commits is beyond its reach. */
#include "catalog/internal/embedded_commit.h"
#include "base/log.h"
#include "base/url.h"
#include "catalog/internal/lineage.h"

#include <assert.h>

static bool is_by_store(const tarn_step *step) {
    return step->kind == TARN_COMMIT_TABLE && step->entry.ref.arbiter == TARN_BY_STORE;
}

static tarn_error *stands_alone(const tarn_step *by_store, const tarn_step *other) {
    SCOPED(tarn_arena) arena = {0};
    tarn_error *err =
        tarn_fail(TARN_UNSUPPORTED,
                  "cannot %s and %s in one transaction: that table's commits are decided by its own files, "
                  "not by the catalog",
                  tarn_step_describe(&arena, other), tarn_step_describe(&arena, by_store));
    return tarn_error_hint(err, "Commit them one by one, or create the tables WITH (format = 'iceberg') or "
                                "WITH ('delta.feature.catalogManaged' = 'supported').");
}

tarn_error *tarn_embedded_check_atomic(tarn_catalog *catalog, tarn_steps steps) {
    (void)catalog;
    EACH(step, steps) {
        if (step->kind == TARN_DROP_ENTRY && tarn_text_equal(step->entry.id, TARN_DEFAULT_NAMESPACE))
            return tarn_fail(TARN_INVALID, "cannot drop schema \"" TARN_DEFAULT_NAMESPACE "\": every lake has it");
        TRY(tarn_check_no_pointer(step));
        if (is_by_store(step) && steps.count > 1) return stands_alone(step, &steps.items[step == steps.items]);
    }
    return NULL;
}

static tarn_error *conflict(const recorder *r, const char *deed, const char *kind, tarn_strings name) {
    tarn_error *err = tarn_fail(TARN_CONFLICT, "conflict: another transaction %s %s \"%s\"", deed, kind,
                                tarn_name_text(r->arena, name));
    return tarn_error_hint(err, "Run the transaction again.");
}

static tarn_error *entry_conflict(const recorder *r, const char *deed, const tarn_entry *entry) {
    return conflict(r, deed, tarn_entry_kind_name(entry->kind), entry->name);
}

/* The record that the entry's name still leads to. */
static tarn_error *stored(const recorder *r, const tarn_entry *entry, tarn_record **out) {
    TRY(tarn_embedded_resolve(r->session, r->arena, entry->name, entry->kind == TARN_NAMESPACE, out, NULL));
    return *out && tarn_text_equal((*out)->id, entry->id) ? NULL : entry_conflict(r, "dropped or renamed", entry);
}

static tarn_error *put_as(const recorder *r, tarn_record *record, tarn_entry_kind kind, tarn_strings name) {
    tarn_record *parent = NULL;
    TRY(tarn_embedded_resolve(r->session, r->arena, tarn_name_parent(name), true, &parent, NULL));
    if (!parent) return conflict(r, "dropped", "schema", tarn_name_parent(name));
    record->parent_id = parent->id;
    record->name = tarn_name_last(name);
    tarn_error *err = tarn_record_put(r->session, record);
    return tarn_error_catch(&err, TARN_EXISTS) ? conflict(r, "created", tarn_entry_kind_name(kind), name) : err;
}

static tarn_error *ratify(const recorder *r, tarn_record *table, const tarn_step *step) {
    const tarn_ratified *file = &step->commit->file;
    // A file that follows another holds the table's whole state.
    if (step->commit->previous_url) TRY(tarn_record_forget_commits(r->session, table->id, file->number));
    tarn_commit_record commit = {file->number, tarn_embedded_relative(step->entry.ref.location, file->url),
                                 (int64_t)file->content.size, file->timestamp_ms};
    TRY(tarn_record_add_commit(r->session, table->id, &commit));
    table->latest_number = file->number;
    return tarn_record_put(r->session, table);
}

static void describe(const recorder *r, const tarn_entry *entry, tarn_record *record) {
    json_auto_t *properties = tarn_json_from_properties(&entry->properties);
    record->properties = entry->properties.count ? tarn_json_dump(r->arena, properties) : NULL;
    record->comment = entry->comment;
    if (entry->kind == TARN_VIEW) record->definition = tarn_view_text(r->arena, &entry->view);
}

static tarn_error *record_create(const recorder *r, const tarn_step *step) {
    static const tarn_record_kind kinds[] = {
        [TARN_NAMESPACE] = TARN_NAMESPACE_RECORD, [TARN_TABLE] = TARN_TABLE_RECORD, [TARN_VIEW] = TARN_VIEW_RECORD};
    const tarn_entry *entry = &step->entry;
    tarn_record record = {.id = entry->id, .kind = kinds[entry->kind], .is_external = entry->is_external};
    describe(r, entry, &record);
    if (entry->kind != TARN_TABLE) return put_as(r, &record, entry->kind, entry->name);

    record.format = entry->format->name;
    record.location = tarn_embedded_relative(r->lake->folder, entry->ref.location);
    record.first_location = entry->ref.location;
    record.ratifies = entry->ref.arbiter == TARN_BY_CATALOG;
    TRY(put_as(r, &record, entry->kind, entry->name));
    if (entry->is_external) TRY(tarn_embedded_check_location(r, entry));
    return record.ratifies ? ratify(r, &record, step) : NULL;
}

static tarn_error *record_update(const recorder *r, const tarn_step *step) {
    tarn_record *record = NULL;
    TRY(stored(r, &step->entry, &record));
    describe(r, &step->entry, record);
    return tarn_record_put(r->session, record);
}

static tarn_error *record_rename(const recorder *r, const tarn_step *step) {
    tarn_record *record = NULL;
    TRY(stored(r, &step->entry, &record));
    return put_as(r, record, step->entry.kind, step->new_name);
}

static tarn_error *record_drop(const recorder *r, const tarn_step *step) {
    tarn_record *record = NULL;
    TRY(stored(r, &step->entry, &record));
    for (int namespaces = 0; namespaces <= 1; namespaces++) {
        tarn_records children;
        TRY(tarn_record_list(r->session, record->id, namespaces, &children));
        if (children.count) return entry_conflict(r, "added to", &step->entry);
    }
    return tarn_record_delete(r->session, record->id);
}

static tarn_error *record_commit(const recorder *r, const tarn_step *step) {
    assert(step->commit);
    tarn_record *record = NULL;
    TRY(stored(r, &step->entry, &record));
    if (step->commit->file.number != record->latest_number + 1) return entry_conflict(r, "changed", &step->entry);
    return ratify(r, record, step);
}

static tarn_error *record_steps(tarn_embedded *self, tarn_steps steps) {
    static tarn_error *(*const record[])(const recorder *, const tarn_step *) = {
        [TARN_CREATE_ENTRY] = record_create, [TARN_UPDATE_ENTRY] = record_update, [TARN_RENAME_ENTRY] = record_rename,
        [TARN_DROP_ENTRY] = record_drop,     [TARN_COMMIT_TABLE] = record_commit,
    };
    SCOPED(tarn_arena) arena = {0};
    tarn_store *disk = NULL;
    TRY(tarn_store_pool_get(&self->stores, &arena, self->folder, &disk));
    TRY(disk->ops->make_folder(disk, self->folder));
    OWNED(tarn_session) session = NULL;
    TRY(tarn_metastore_write(self->metastore, &arena, &session));
    recorder r = {self, &arena, session};
    EACH(step, steps) TRY(tarn_embedded_note_drop(&r, steps, step) ?: record[step->kind](&r, step));
    TRY(tarn_embedded_pass_on_policies(&r));
    TRY(tarn_embedded_link_steps(self, &arena, session, steps));
    return tarn_session_commit(session);
}

tarn_error *tarn_embedded_commit(tarn_catalog *catalog, tarn_steps steps) {
    TRY(tarn_embedded_check_atomic(catalog, steps));
    EACH(step, steps)
        if (step->commit) TRY(tarn_commit_by_store(step));
    if (is_by_store(steps.items)) {
        tarn_embedded_link_later((tarn_embedded *)catalog, steps.items->lineage);
        return NULL;
    }
    TRY(record_steps((tarn_embedded *)catalog, steps));
    EACH(step, steps)
        if (step->kind == TARN_DROP_ENTRY && step->entry.kind == TARN_TABLE && !step->entry.is_external)
            tarn_remove_dropped_table(&step->entry);
    return NULL;
}

tarn_error *tarn_embedded_published(tarn_catalog *catalog, const tarn_entry *entry, int64_t number) {
    if (entry->ref.arbiter != TARN_BY_CATALOG) return NULL;
    SCOPED(tarn_arena) arena = {0};
    OWNED(tarn_session) session = NULL;
    TRY(tarn_metastore_write(((tarn_embedded *)catalog)->metastore, &arena, &session));
    TRY(tarn_record_forget_commits(session, entry->id, number));
    return tarn_session_commit(session);
}
