#include "fixture.h"

#include "base/random.h"
#include "base/url.h"
#include "support/database.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static tarn_arena memory;
tarn_arena *const arena = &memory;
tarn_table_ref table;
const tarn_format *const delta = &tarn_delta_format;
int request_count;

static const tarn_store_ops *real_ops;
static tarn_store_ops counting_ops;

static tarn_error *counted_get(tarn_store *store, tarn_arena *into, const char *url, tarn_str *out) {
    request_count++;
    return real_ops->get(store, into, url, out);
}

static tarn_error *counted_get_at_most(tarn_store *store, tarn_arena *into, const char *url, size_t limit_bytes,
                                       tarn_str *out) {
    request_count++;
    return real_ops->get_at_most(store, into, url, limit_bytes, out);
}

static tarn_error *counted_list(tarn_store *store, tarn_arena *into, tarn_listing listing, tarn_objects *out) {
    request_count++;
    return real_ops->list(store, into, listing, out);
}

int fixture_open(void **state) {
    char *folder = tarn_text_format(arena, "%s/tarn-delta-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    assert_non_null(mkdtemp(folder));
    table = (tarn_table_ref){.name = "t", .location = tarn_url_normalize(arena, folder)};
    assert_succeeds(tarn_store_open(folder, NULL, &table.store));
    real_ops = table.store->ops;
    counting_ops = *real_ops;
    counting_ops.get = counted_get;
    counting_ops.get_at_most = counted_get_at_most;
    counting_ops.list = counted_list;
    static tarn_store counting = {.ops = &counting_ops, .references = 1};
    tarn_store_close(table.store);
    table.store = &counting;
    request_count = 0;
    return 0;
}

int fixture_close(void **state) {
    assert_succeeds(tarn_store_remove_folder(table.store, table.location));
    tarn_arena_release(arena);
    return 0;
}

const char *json(const char *text) {
    tarn_buf out = {.arena = arena};
    for (; *text; text++) tarn_buf_text(&out, *text == '`' ? "\\\"" : *text == '\'' ? "\"" : (char[]){*text, '\0'});
    return tarn_buf_finish(&out);
}

const char *log_url(int64_t version, const char *suffix) {
    return tarn_text_format(arena, "%s/_delta_log/%020" PRId64 ".%s", table.location, version, suffix);
}

void put_log(int64_t version, const char *suffix, const char *lines) {
    assert_succeeds(real_ops->put(table.store, log_url(version, suffix), tarn_str_of(json(lines))));
}

void put_commit(int64_t version, const char *lines) {
    put_log(version, "json", lines);
}

const char *get_log(int64_t version, const char *suffix) {
    tarn_str text;
    assert_succeeds(real_ops->get(table.store, arena, log_url(version, suffix), &text));
    return tarn_str_copy(arena, text).data;
}

bool has_log(int64_t version, const char *suffix) {
    return access(log_url(version, suffix), F_OK) == 0;
}

void remove_log(int64_t version, const char *suffix) {
    assert_int_equal(unlink(log_url(version, suffix)), 0);
}

void set_modified_ms(const char *url, int64_t time_ms) {
    struct timespec time = {.tv_sec = time_ms / 1000, .tv_nsec = time_ms % 1000 * 1000000};
    assert_int_equal(utimensat(AT_FDCWD, url, (struct timespec[]){time, time}, 0), 0);
}

tarn_error *try_open(tarn_as_of as_of, tarn_snapshot *known, tarn_snapshot **out) {
    tarn_snapshot *snapshot;
    TRY(delta->open(test_engine(), &table, as_of, known, &snapshot));
    tarn_snapshot_keep(arena, snapshot);
    if (out) *out = snapshot;
    return NULL;
}

tarn_snapshot *open_latest(tarn_snapshot *known) {
    tarn_snapshot *snapshot = NULL;
    assert_succeeds(try_open((tarn_as_of){TARN_LATEST}, known, &snapshot));
    return snapshot;
}

tarn_snapshot *open_version(int64_t version) {
    tarn_snapshot *snapshot = NULL;
    assert_succeeds(try_open((tarn_as_of){TARN_AT_VERSION, version}, NULL, &snapshot));
    return snapshot;
}

tarn_files list_files(tarn_snapshot *snapshot) {
    tarn_files files;
    assert_succeeds(delta->list_files(snapshot, test_engine(), arena, NULL, &files));
    return files;
}

const char *names_of(tarn_files files) {
    tarn_strings names = {0};
    EACH(file, files) PUSH(arena, &names, tarn_url_below(table.location, (*file)->url) ?: (*file)->url);
    return tarn_text_join(arena, names, "|");
}

tarn_error *try_define(tarn_snapshot *replaced, const char *properties, tarn_snapshot **out) {
    tarn_definition definition = {0};
    PUSH(arena, &definition.schema.fields, (tarn_field){.name = "id", .id = TARN_NO_ID, .type = {TARN_INT64}});
    PUSH(arena, &definition.schema.fields, (tarn_field){.name = "note", .id = TARN_NO_ID, .type = {TARN_STRING}});
    TRY(tarn_url_parse_query(arena, properties, &definition.properties));
    TRY(delta->define(&table, replaced, &definition, out));
    tarn_snapshot_keep(arena, *out);
    return NULL;
}

tarn_snapshot *create(const char *properties) {
    tarn_snapshot *draft = NULL;
    assert_succeeds(try_define(NULL, properties, &draft));
    return commit((tarn_change){.draft = draft, .operation = "CREATE TABLE"});
}

tarn_file *written_file(tarn_snapshot *snapshot, const char *name) {
    tarn_file *file = NEW(arena, tarn_file);
    *file = (tarn_file){.url = tarn_url_join(arena, table.location, name),
                        .size_bytes = 100,
                        .row_count = 10,
                        .partitioning = &snapshot->partitioning};
    return file;
}

tarn_snapshot *commit(tarn_change change) {
    change.draft = change.draft ?: change.base;
    change.id = tarn_random_uuid(arena);
    tarn_commit prepared;
    assert_succeeds(delta->prepare(change.base, test_engine(), arena, &change, &prepared));
    assert_succeeds(real_ops->create(table.store, prepared.file.url, prepared.file.content));
    assert_succeeds(delta->post_commit(prepared.result, test_engine(), &(int64_t){-1}));
    return prepared.result;
}

tarn_snapshot *append(tarn_snapshot *base, const char *name) {
    tarn_change change = {.base = base, .operation = "WRITE", .counts = {.inserted = 10}};
    PUSH(arena, &change.added, written_file(base, name));
    return commit(change);
}
