#include "base/url.h"
#include "fixture.h"
#include "iceberg/metadata/locate.h"
#include "support/database.h"

#include <stdio.h>
#include <string.h>
#include <utime.h>

#define LATEST ((tarn_as_of){TARN_LATEST})

static const char *metadata_url(fixture *f, const char *name) {
    return tarn_text_format(&f->arena, "%s/metadata/%s", f->ref.location, name);
}

static void put(fixture *f, const char *url, tarn_str bytes) {
    assert_succeeds(f->ops.put(&f->store, url, bytes));
}

static tarn_error *read_afresh(fixture *f) {
    SCOPED(tarn_arena) arena = {0};
    OWNED(tarn_snapshot) table = NULL;
    tarn_files files;
    TRY(iceberg->open(test_engine(), &f->ref, LATEST, NULL, &table));
    TRY(iceberg->list_files(table, test_engine(), &arena, NULL, &files));
    EACH(file, files) {
        tarn_file_stats(*file, table->schema.fields.items, &arena);
        TRY(iceberg->deletes(table, test_engine(), &arena, *file, &(tarn_deletes){0}));
    }
    return NULL;
}

static void a_name_tells_who_decides_commits(void **state) {
    static const struct {
        const char *name;
        int naming;
        int64_t number;
    } cases[] = {
        {"v12.metadata.json", ICEBERG_BY_STORE, 12},
        {"v2.gz.metadata.json", ICEBERG_BY_STORE, 2},
        {"v2.metadata.json.gz", ICEBERG_BY_STORE, 2},
        {"00007-3f1801a5-7dfb-4072-b14a-39cd12f9279b.metadata.json", ICEBERG_BY_CATALOG, 7},
        {"12345678-7dfb-4072-b14a-39cd12f9279b.metadata.json", ICEBERG_BY_CATALOG, TARN_UNKNOWN},
        {".v3.metadata.json.crc", ICEBERG_NOT_METADATA, TARN_UNKNOWN},
    };
    EACH_CASE(each, cases) {
        assert_int_equal(tarn_iceberg_file_name_parse(each->name).naming, each->naming);
        assert_int_equal(tarn_iceberg_file_name_parse(each->name).number, each->number);
    }
}

static void the_hint_may_lag_but_not_lead(void **state) {
    fixture *f = *state;
    assert_fails(read_afresh(f), TARN_NOT_FOUND, "no Iceberg table");
    create_table(f, "");
    for (int i = 0; i < 10; i++) append(f, tarn_text_format(&f->arena, "f%d", i), "x", 0);
    put(f, metadata_url(f, ICEBERG_VERSION_HINT), STR("9\n"));
    assert_int_equal(open_table(f, LATEST, NULL)->version, 10);
    put(f, metadata_url(f, ICEBERG_VERSION_HINT), STR("12"));
    assert_fails(read_afresh(f), TARN_DAMAGED, "\"12\"");
}

static void rival_files_without_a_hint_are_refused(void **state) {
    fixture *f = *state;
    f->ref.coordinator = TARN_BY_CATALOG;
    create_table(f, "");
    f->ref.coordinator = TARN_BY_STORE;
    assert_int_equal(remove(metadata_url(f, ICEBERG_VERSION_HINT)), 0);
    assert_succeeds(read_afresh(f));
    put(f, metadata_url(f, "00000-rival.metadata.json"), f->commit.file.content);
    assert_fails(read_afresh(f), TARN_INVALID, "cannot tell whether");
}

static void an_unchanged_table_costs_one_request_and_a_commit_only_its_own_files(void **state) {
    fixture *f = *state;
    create_table(f, "");
    append(f, "a", "x", 0);
    assert_int_equal(utime(f->table->metadata_url, &(struct utimbuf){1, 1}), 0);
    tarn_snapshot *known = open_table(f, LATEST, NULL);
    listing(f, known, NULL);
    f->requests = 0;
    assert_ptr_equal(open_table(f, LATEST, known), known);
    assert_string_equal(listing(f, known, NULL), "a");
    assert_int_equal(f->requests, 1);

    for (int i = 0; i < 8; i++) {
        append(f, tarn_text_format(&f->arena, "f%d", i), "x", 0);
        f->requests = 0;
        listing(f, known = open_table(f, LATEST, known), NULL);
        assert_int_equal(f->requests, 5); // the listing, hint, metadata file, manifest list and new manifest
    }
}

static void a_table_made_again_is_not_taken_for_the_known_one(void **state) {
    fixture *f = *state;
    create_table(f, "");
    tarn_snapshot *known = open_table(f, LATEST, NULL);
    assert_succeeds(tarn_store_remove_folder(f->local, f->ref.location));
    f->table = NULL;
    create_table(f, "");
    assert_string_equal(open_table(f, LATEST, known)->table_id, f->table->table_id);
    assert_string_not_equal(known->table_id, f->table->table_id);
}

static void a_filter_skips_manifests_and_files(void **state) {
    fixture *f = *state;
    create_table(f, "");
    append(f, "a", "x", 0);
    append(f, "b", "y", 0);
    append(f, "c", "y", 10);
    append(f, "d", NULL, 20);
    tarn_snapshot *table = open_table(f, LATEST, NULL);
    const tarn_field *id = table->schema.fields.items, *shop = id + 1;
    tarn_value y = tarn_value_text("y"), ten = tarn_value_integer(10);
    f->requests = 0;
    assert_string_equal(listing(f, table, &(tarn_predicate){TARN_IN, .field = shop, .values = {&y, 1}}), "b c");
    assert_int_equal(f->requests, 3); // the list and two manifests
    assert_string_equal(listing(f, table, &(tarn_predicate){TARN_IS_NULL, .field = shop}), "d");
    assert_string_equal(listing(f, table, &(tarn_predicate){TARN_LESS, .field = id, .values = {&ten, 1}}), "a b");
}

static void a_moved_table_is_read_and_written_where_it_is(void **state) {
    fixture *f = *state;
    create_table(f, "format-version=3");
    append(f, "a", "x", 0);
    for (uint32_t move = 0; move < 2; move++) {
        const char *elsewhere = tarn_text_format(&f->arena, "%s-moved", f->ref.location);
        assert_int_equal(rename(f->ref.location, elsewhere), 0);
        f->ref.location = elsewhere;
        f->table = open_table(f, LATEST, NULL);
        delete_row(f, "a", move);
    }
    assert_string_equal(listing(f, open_table(f, LATEST, NULL), NULL), "a-0-1");
    assert_non_null(tarn_url_below(f->ref.location, find_file(f, "a")->url));
}

static void a_missing_or_short_file_is_named_and_other_damage_does_no_harm(void **state) {
    fixture *f = *state;
    create_table(f, "format-version=3");
    append(f, "a", "x", 0);
    delete_row(f, "a", 1);
    tarn_objects needed;
    assert_succeeds(iceberg->needed_files(f->table, test_engine(), &f->arena, TARN_UNKNOWN, &needed));
    assert_int_equal(needed.count, 6);
    EACH(file, needed) {
        const char *name = tarn_url_file_name(file->url);
        tarn_str whole;
        if (!strcmp(name, "a")) continue;
        assert_succeeds(f->local->ops->get(f->local, &f->arena, file->url, &whole));
        assert_int_equal(remove(file->url), 0);
        assert_fails(read_afresh(f), TARN_DAMAGED, *name == 'v' ? "is missing" : name);
        // Cut in the middle of things, and in an Avro file where its only block begins.
        const char *sync = memmem(whole.data, whole.size, whole.data + whole.size - 16, 16);
        size_t sizes[] = {0, 10, tarn_text_ends(name, ".avro") ? (size_t)(sync - whole.data) + 16 : 20};
        EACH_CASE(size, sizes) {
            put(f, file->url, (tarn_str){whole.data, *size});
            assert_fails(read_afresh(f), TARN_DAMAGED, name);
        }
        for (int i = 0; i < 300; i++) {
            char *bytes = tarn_arena_copy(&f->arena, whole.data, whole.size);
            bytes[seeded_below(whole.size)] = (char)(i % 2 ? seeded_below(256) : '0' + seeded_below(10));
            put(f, file->url, (tarn_str){bytes, whole.size});
            tarn_error_free(read_afresh(f));
        }
        put(f, file->url, whole);
        assert_succeeds(read_afresh(f));
    }
}

static void what_is_not_supported_is_refused_by_name(void **state) {
    fixture *f = *state;
    create_table(f, "");
    append(f, "a", "x", 0);
    static const struct {
        const char *was, *is, *reason;
    } cases[] = {
        {"\"format-version\":2", "\"format-version\":4", "format version 4"},
        {"\"long\"", "\"geometry(srid:4326)\"", "geometry(srid:4326)"},
        {"\"manifest-list\"", "\"key-id\":\"k\",\"manifest-list\"", "encryption"},
    };
    const char *text = f->commit.file.content.data;
    EACH_CASE(each, cases) {
        const char *at = strstr(text, each->was);
        put(f, f->commit.file.url,
            tarn_str_of(
                tarn_text_format(&f->arena, "%.*s%s%s", (int)(at - text), text, each->is, at + strlen(each->was))));
        assert_fails(read_afresh(f), TARN_UNSUPPORTED, each->reason);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_tells_who_decides_commits),
        TABLE_TEST(the_hint_may_lag_but_not_lead),
        TABLE_TEST(rival_files_without_a_hint_are_refused),
        TABLE_TEST(an_unchanged_table_costs_one_request_and_a_commit_only_its_own_files),
        TABLE_TEST(a_table_made_again_is_not_taken_for_the_known_one),
        TABLE_TEST(a_filter_skips_manifests_and_files),
        TABLE_TEST(a_moved_table_is_read_and_written_where_it_is),
        TABLE_TEST(a_missing_or_short_file_is_named_and_other_damage_does_no_harm),
        TABLE_TEST(what_is_not_supported_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
