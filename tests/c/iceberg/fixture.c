#include "fixture.h"

#include "base/random.h"
#include "base/url.h"
#include "support/database.h"

#include <stdio.h>
#include <stdlib.h>

const tarn_format *const iceberg = &tarn_iceberg_format;

static tarn_store *counted(tarn_store *store) {
    __atomic_add_fetch(&((fixture *)store)->requests, 1, __ATOMIC_RELAXED);
    return ((fixture *)store)->local;
}

static tarn_error *counted_get(tarn_store *store, tarn_arena *arena, const char *url, tarn_str *out) {
    store = counted(store);
    return store->ops->get(store, arena, url, out);
}

static tarn_error *counted_get_at_most(tarn_store *store, tarn_arena *arena, const char *url, size_t limit_bytes,
                                       tarn_str *out) {
    store = counted(store);
    return store->ops->get_at_most(store, arena, url, limit_bytes, out);
}

static tarn_error *counted_stat(tarn_store *store, const char *url, tarn_object *out) {
    store = counted(store);
    return store->ops->stat(store, url, out);
}

static tarn_error *counted_list(tarn_store *store, tarn_arena *arena, tarn_listing wanted, tarn_objects *out) {
    store = counted(store);
    return store->ops->list(store, arena, wanted, out);
}

/* Nothing here need survive a crash, and syncing would take most of the time. */
static tarn_error *quick_put(tarn_store *store, const char *url, tarn_str bytes) {
    FILE *file = fopen(url, "wb");
    if (!file) return ((fixture *)store)->local->ops->put(store, url, bytes);
    assert_int_equal(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    assert_int_equal(fclose(file), 0);
    return NULL;
}

int fixture_open(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    char *folder = tarn_text_format(&f->arena, "%s/tarn-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    assert_non_null(mkdtemp(folder));
    assert_succeeds(tarn_store_open(folder, NULL, &f->local));
    f->ops = *f->local->ops;
    f->ops.get = counted_get;
    f->ops.get_at_most = counted_get_at_most;
    f->ops.stat = counted_stat;
    f->ops.list = counted_list;
    f->ops.put = quick_put;
    f->store = (tarn_store){&f->ops, .references = 1};
    f->ref = (tarn_table_ref){"t", tarn_url_normalize(&f->arena, folder), .store = &f->store};
    return 0;
}

int fixture_close(void **state) {
    fixture *f = *state;
    assert_succeeds(tarn_store_remove_folder(f->local, f->ref.location));
    tarn_arena_release(&f->arena);
    assert_int_equal(f->store.references, 1);
    tarn_store_close(f->local);
    free(f);
    return 0;
}

void create_table(fixture *f, const char *properties) {
    tarn_field fields[] = {{"id", .type = {TARN_INT64}}, {"shop", .type = {TARN_STRING}}};
    tarn_definition definition = {.schema = {{fields, COUNT(fields)}}};
    tarn_snapshot *draft;
    PUSH(&f->arena, &definition.partition_by, (tarn_term){.column = tarn_text_split(&f->arena, "shop", '.')});
    assert_succeeds(tarn_url_parse_query(&f->arena, properties, &definition.properties));
    assert_succeeds(iceberg->define(&f->ref, f->table, &definition, &draft));
    assert_succeeds(
        try_commit(f, (tarn_change){.draft = tarn_snapshot_keep(&f->arena, draft), .replaces = f->table != NULL}));
}

tarn_snapshot *open_table(fixture *f, tarn_as_of as_of, tarn_snapshot *known) {
    tarn_snapshot *table;
    assert_succeeds(iceberg->open(test_engine(), &f->ref, as_of, known, &table));
    return tarn_snapshot_keep(&f->arena, table);
}

const tarn_file *new_file(fixture *f, const char *name, const char *shop, int64_t first_id) {
    tarn_file *file = NEW(&f->arena, tarn_file);
    tarn_value partition = tarn_value_text(shop);
    *file = (tarn_file){.url = tarn_url_join(&f->arena, f->table->rules.data_folder, name),
                        .size_bytes = 100,
                        .row_count = 10,
                        .partitioning = &f->table->partitioning,
                        .partition = tarn_arena_copy(&f->arena, &partition, sizeof partition)};
    tarn_stats ids = {tarn_value_integer(first_id), tarn_value_integer(first_id + 9), .value_count = 10};
    PUSH(&f->arena, &file->written_stats, (tarn_column_stats){f->table->schema.fields.items, ids});
    return file;
}

tarn_error *try_commit(fixture *f, tarn_change change) {
    if (!change.base) change.base = f->table;
    if (!change.draft) change.draft = change.base;
    change.id = tarn_random_uuid(&f->arena);
    TRY(iceberg->prepare(f->table, test_engine(), &f->arena, &change, &f->commit));
    TRY(f->local->ops->create(f->local, f->commit.file.url, f->commit.file.content));
    f->table = f->commit.result;
    return iceberg->post_commit(f->table, test_engine(), &(int64_t){0});
}

void append(fixture *f, const char *name, const char *shop, int64_t first_id) {
    const tarn_file *file = new_file(f, name, shop, first_id);
    assert_succeeds(try_commit(f, (tarn_change){.added = {&file, 1}}));
}

void delete_row(fixture *f, const char *name, uint32_t position) {
    tarn_positions *rows = tarn_positions_new(&f->arena);
    tarn_positions_add(rows, position);
    assert_succeeds(try_commit(f, (tarn_change){.deletions = {&(tarn_deletion){find_file(f, name), rows}, 1}}));
}

void remove_file(fixture *f, const char *name) {
    const tarn_file *file = find_file(f, name);
    assert_succeeds(try_commit(f, (tarn_change){.removed = {&file, 1}}));
}

tarn_snapshot *draft_of(fixture *f, tarn_alteration alteration) {
    tarn_snapshot *draft;
    assert_succeeds(iceberg->alter(f->table, test_engine(), &alteration, &draft));
    return tarn_snapshot_keep(&f->arena, draft);
}

void alter(fixture *f, tarn_alteration alteration) {
    assert_succeeds(try_commit(f, (tarn_change){.draft = draft_of(f, alteration)}));
}

const tarn_file *find_file(fixture *f, const char *name) {
    tarn_files files;
    assert_succeeds(iceberg->list_files(f->table, test_engine(), &f->arena, NULL, &files));
    EACH(file, files)
        if (tarn_text_equal(tarn_url_file_name((*file)->url), name)) return *file;
    fail_msg("no file %s", name);
    return NULL;
}

const char *describe_files(fixture *f, tarn_snapshot *table, tarn_files files) {
    tarn_buf text = {.arena = &f->arena};
    EACH(file, files) {
        tarn_deletes deletes;
        assert_succeeds(iceberg->deletes(table, test_engine(), &f->arena, *file, &deletes));
        tarn_buf_format(&text, "%s%s", text.size ? " " : "", tarn_url_file_name((*file)->url));
        for (int64_t i = 0; i < tarn_positions_count(deletes.positions); i++)
            tarn_buf_format(&text, "-%u", tarn_positions_array(&f->arena, deletes.positions)[i]);
    }
    return tarn_buf_finish(&text);
}

const char *listing(fixture *f, tarn_snapshot *table, const tarn_predicate *filter) {
    tarn_files files;
    assert_succeeds(iceberg->list_files(table, test_engine(), &f->arena, filter, &files));
    return describe_files(f, table, files);
}

const char *summary(fixture *f, const char *key) {
    tarn_history history;
    assert_succeeds(iceberg->history(f->table, &f->arena, 1, &history));
    return tarn_properties_get(&history.items[0].details, key) ?: "";
}
