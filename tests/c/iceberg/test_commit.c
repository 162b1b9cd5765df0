#include "base/json.h"
#include "base/time.h"
#include "base/url.h"
#include "fixture.h"
#include "support/database.h"

#include <string.h>

#define LATEST ((tarn_as_of){TARN_LATEST})

static const char *fresh_listing(fixture *f) {
    return listing(f, open_table(f, LATEST, NULL), NULL);
}

static size_t count_needed(fixture *f, int64_t since_ms, const char *part) {
    tarn_objects needed;
    size_t count = 0;
    assert_succeeds(iceberg->needed_files(f->table, test_engine(), &f->arena, since_ms, &needed));
    EACH(file, needed) count += strstr(tarn_url_file_name(file->url), part) != NULL;
    return count;
}

static size_t manifest_count(fixture *f) {
    return count_needed(f, TARN_UNKNOWN, "-m");
}

static void successive_deletes_are_united_and_leave_with_their_file(void **state) {
    fixture *f = *state;
    static const char *const versions[] = {"format-version=2", "format-version=3"};
    EACH_CASE(version, versions) {
        create_table(f, *version);
        append(f, "a", "x", 0);
        append(f, "b", "x", 10);
        delete_row(f, "a", 2);
        delete_row(f, "b", 0);
        delete_row(f, "a", 6);
        assert_string_equal(fresh_listing(f), "a-2-6 b-0");
        assert_string_equal(summary(f, "total-delete-files"), "2");
        assert_string_equal(summary(f, "total-position-deletes"), "3");
        assert_string_equal(listing(f, open_table(f, (tarn_as_of){TARN_AT_VERSION, f->table->version - 2}, NULL), NULL),
                            "a-2 b");
        remove_file(f, "a");
        assert_string_equal(fresh_listing(f), "b-0");
        assert_string_equal(summary(f, "total-delete-files"), "1");
        for (uint32_t row = 1; row < 10; row++) delete_row(f, "b", row);
        assert_string_equal(fresh_listing(f), "");
        assert_string_equal(summary(f, "total-files-size"), "0");
    }
}

static void an_upgrade_turns_position_files_into_a_vector_and_gives_rows_ids(void **state) {
    fixture *f = *state;
    create_table(f, "format-version=1");
    append(f, "a", "x", 0);
    alter(f, (tarn_alteration){TARN_SET_PROPERTIES, .properties = {&(tarn_property){"format-version", "2"}, 1}});
    delete_row(f, "a", 1);
    alter(f, (tarn_alteration){TARN_SET_PROPERTIES, .properties = {&(tarn_property){"format-version", "3"}, 1}});
    assert_int_equal(find_file(f, "a")->first_row_id, TARN_UNKNOWN);
    delete_row(f, "a", 3);
    assert_string_equal(fresh_listing(f), "a-1-3");
    assert_string_equal(summary(f, "removed-position-delete-files"), "1");
    assert_int_equal(find_file(f, "a")->deleted_count, 2);
    assert_int_equal(find_file(f, "a")->first_row_id, 0);
}

static void merging_bounds_the_manifests_and_keeps_what_entries_inherited(void **state) {
    fixture *f = *state;
    create_table(f, "format-version=3&commit.manifest.min-count-to-merge=4");
    for (int64_t i = 0; i < 30; i++) {
        append(f, tarn_text_format(&f->arena, "f%d", (int)i), "x", i * 10);
        assert_in_range(manifest_count(f), 1, 3);
    }
    alter(f, (tarn_alteration){TARN_COMPACT_METADATA});
    assert_int_equal(manifest_count(f), 1);
    assert_string_equal(summary(f, "operation"), "replace");
    assert_ptr_equal(draft_of(f, (tarn_alteration){TARN_COMPACT_METADATA}), f->table);

    tarn_files files;
    assert_succeeds(iceberg->list_files(open_table(f, LATEST, NULL), test_engine(), &f->arena, NULL, &files));
    assert_int_equal(files.count, 30);
    for (size_t i = 0; i < files.count; i++) {
        assert_int_equal(files.items[i]->first_row_id, i * 10);
        assert_int_equal(files.items[i]->row_version, i + 1);
    }
}

static void a_large_commit_is_split_among_manifests(void **state) {
    fixture *f = *state;
    create_table(f, "commit.manifest.target-size-bytes=1");
    const tarn_file *files[] = {new_file(f, "a", "x", 0), new_file(f, "b", "y", 0), new_file(f, "c", NULL, 0)};
    assert_succeeds(try_commit(f, (tarn_change){.added = {files, COUNT(files)}}));
    assert_int_equal(manifest_count(f), 3);
    assert_string_equal(fresh_listing(f), "a b c");
    assert_string_equal(summary(f, "changed-partition-count"), "3");
}

static void effects_tell_each_commit_by_the_files_that_changed(void **state) {
    fixture *f = *state;
    create_table(f, "format-version=3&commit.manifest.min-count-to-merge=2");
    append(f, "a", "x", 0);
    tarn_snapshot *since = f->table;
    append(f, "b", "x", 10);
    delete_row(f, "a", 4);
    remove_file(f, "b");
    alter(f, (tarn_alteration){TARN_RESTORE, .target = since});
    alter(f, (tarn_alteration){TARN_RENAME_COLUMN, PARAMETERS("id"), .name = "key"});
    static const struct {
        int64_t version;
        const char *removed, *added;
        bool alters;
    } want[] = {{2, "", "b"}, {3, "a", "a-4"}, {4, "b", ""}, {5, "a-4", "a"}, {5, "", "", true}};
    tarn_effects effects;
    assert_succeeds(iceberg->effects(f->table, test_engine(), &f->arena, since, &effects));
    assert_int_equal(effects.count, COUNT(want));
    for (size_t i = 0; i < COUNT(want); i++) {
        assert_int_equal(effects.items[i].version, want[i].version);
        assert_string_equal(describe_files(f, f->table, effects.items[i].removed), want[i].removed);
        assert_string_equal(describe_files(f, f->table, effects.items[i].added), want[i].added);
        assert_int_equal(effects.items[i].alters, want[i].alters);
        assert_non_null(effects.items[i].change_id);
    }
}

static void a_draft_follows_a_rival_unless_what_it_relied_on_moved(void **state) {
    fixture *f = *state;
    create_table(f, "");
    append(f, "a", "x", 0);
    tarn_snapshot *first = f->table;
    append(f, "b", "x", 10);
    tarn_snapshot *base = f->table;
    tarn_snapshot *renamed = draft_of(f, (tarn_alteration){TARN_RENAME_COLUMN, PARAMETERS("id"), .name = "key"});
    tarn_snapshot *tagged = draft_of(f, (tarn_alteration){TARN_CREATE_TAG, .name = "v", .target = base});
    tarn_snapshot *expired = draft_of(f, (tarn_alteration){TARN_EXPIRE, .before_ms = INT64_MAX});
    const tarn_file *removed = find_file(f, "a");
    alter(f, (tarn_alteration){TARN_CREATE_TAG, .name = "v", .target = first});
    remove_file(f, "a");

    assert_fails(try_commit(f, (tarn_change){base, tagged}), TARN_CONFLICT, "branch or tag \"v\"");
    assert_fails(try_commit(f, (tarn_change){base, expired}), TARN_CONFLICT, "was to expire");
    assert_fails(try_commit(f, (tarn_change){base, .removed = {&removed, 1}}), TARN_CONFLICT, "no longer in table");
    assert_succeeds(try_commit(f, (tarn_change){base, renamed}));
    assert_string_equal(f->table->schema.fields.items[0].name, "key");
    assert_string_equal(fresh_listing(f), "b");
}

static void expiry_keeps_refs_and_batches(void **state) {
    fixture *f = *state;
    create_table(f, "");
    append(f, "tagged", "x", 0);
    alter(f, (tarn_alteration){TARN_CREATE_TAG, .name = "v", .target = f->table});
    const tarn_file *file = new_file(f, "passing", "x", 0);
    assert_succeeds(try_commit(f, (tarn_change){.added = {&file, 1}, .app_id = "feed", .app_version = 7}));
    remove_file(f, "passing");
    remove_file(f, "tagged");
    assert_ptr_equal(draft_of(f, (tarn_alteration){TARN_EXPIRE, .before_ms = tarn_time_now_ms() - 3600000}), f->table);
    assert_int_equal(count_needed(f, 0, "passing"), 1);

    alter(f, (tarn_alteration){TARN_EXPIRE, .before_ms = INT64_MAX});
    assert_int_equal(count_needed(f, 0, "passing"), 0);
    assert_int_equal(count_needed(f, 0, "tagged"), 1);
    assert_int_equal(count_needed(f, 0, "snap-"), 2);
    int64_t batch;
    assert_succeeds(iceberg->app_version(open_table(f, LATEST, NULL), test_engine(), "feed", &batch));
    assert_int_equal(batch, 7);
    assert_fails(iceberg->open(test_engine(), &f->ref, (tarn_as_of){TARN_AT_VERSION, 2}, NULL, &(tarn_snapshot *){0}),
                 TARN_NOT_FOUND, "no version 2");
}

static void a_writer_far_behind_cannot_reuse_a_deleted_version(void **state) {
    fixture *f = *state;
    create_table(f, "write.metadata.previous-versions-max=1&write.metadata.delete-after-commit.enabled=true");
    tarn_snapshot *stale = f->table;
    for (int i = 0; i < 4; i++) append(f, tarn_text_format(&f->arena, "f%d", i), "x", 0);
    tarn_objects files;
    assert_succeeds(f->local->ops->list(
        f->local, &f->arena, (tarn_listing){tarn_url_join(&f->arena, f->ref.location, "metadata"), "v"}, &files));
    assert_int_equal(files.count, 3); // v4, v5 and the hint
    f->table = stale;
    const tarn_file *file = new_file(f, "late", "x", 0);
    assert_fails(try_commit(f, (tarn_change){.added = {&file, 1}}), TARN_CONFLICT, "has moved on");
}

static const char *request_names(fixture *f, const char *list, const char *key) {
    json_auto_t *request = NULL;
    tarn_strings names = {0};
    assert_succeeds(tarn_json_parse(tarn_str_of(f->commit.request), &request));
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(request, list), i, item)
        PUSH(&f->arena, &names, json_string_value(json_object_get(item, key)));
    return tarn_text_join(&f->arena, names, " ");
}

static void a_catalog_gets_a_request_and_numbered_files(void **state) {
    fixture *f = *state;
    f->ref.coordinator = TARN_BY_EITHER;
    create_table(f, "");
    assert_string_equal(request_names(f, "requirements", "type"), "assert-create");
    assert_true(tarn_text_starts(tarn_url_file_name(f->commit.file.url), "00000-"));
    append(f, "a", "x", 0);
    assert_int_equal(f->commit.file.number, 1);
    assert_string_equal(request_names(f, "requirements", "type"),
                        "assert-table-uuid assert-current-schema-id assert-ref-snapshot-id");
    assert_string_equal(request_names(f, "updates", "action"), "add-snapshot set-snapshot-ref");

    // A file that the catalog never accepted is not the table, even to one who has only the folder.
    const tarn_file *file = new_file(f, "lost", "x", 0);
    tarn_commit lost;
    assert_succeeds(iceberg->prepare(f->table, test_engine(), &f->arena,
                                     &(tarn_change){f->table, f->table, .added = {&file, 1}}, &lost));
    assert_succeeds(f->local->ops->create(f->local, lost.file.url, lost.file.content));
    f->ref.coordinator = TARN_BY_STORE;
    assert_string_equal(fresh_listing(f), "a");
    assert_fails(iceberg->check_writable(open_table(f, LATEST, NULL)), TARN_UNSUPPORTED, "a catalog decides");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TABLE_TEST(successive_deletes_are_united_and_leave_with_their_file),
        TABLE_TEST(an_upgrade_turns_position_files_into_a_vector_and_gives_rows_ids),
        TABLE_TEST(merging_bounds_the_manifests_and_keeps_what_entries_inherited),
        TABLE_TEST(a_large_commit_is_split_among_manifests),
        TABLE_TEST(effects_tell_each_commit_by_the_files_that_changed),
        TABLE_TEST(a_draft_follows_a_rival_unless_what_it_relied_on_moved),
        TABLE_TEST(expiry_keeps_refs_and_batches),
        TABLE_TEST(a_writer_far_behind_cannot_reuse_a_deleted_version),
        TABLE_TEST(a_catalog_gets_a_request_and_numbered_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
