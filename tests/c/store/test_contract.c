/* What store.h promises. tests/interop runs this same program on each cloud store. */
#include "fixture.h"

#include "base/time.h"

#include <pthread.h>
#include <stdlib.h>

static void put_replaces_and_get_returns_every_byte(void **state) {
    fixture *f = *state;
    const tarn_str contents[] = {STR("first, and longer"), STR("a\0\xff\r\n"), STR("")};
    for (size_t i = 0; i < COUNT(contents); i++) {
        tarn_str found;
        assert_succeeds(f->store->ops->put(f->store, url_of(f, "a/b/c"), contents[i]));
        assert_succeeds(f->store->ops->get(f->store, &f->arena, url_of(f, "a/b/c"), &found));
        assert_true(tarn_str_equal(found, contents[i]));
    }
}

static void an_object_over_the_limit_is_neither_read_nor_written(void **state) {
    fixture *f = *state;
    put_text(f, "digits", "0123456789");
    const char *url = url_of(f, "digits");
    tarn_str found, huge = {"", (size_t)TARN_MAX_WHOLE_BYTES + 1}; // refused by its size, before a byte is touched
    assert_fails(f->store->ops->get_at_most(f->store, &f->arena, url, 9, &found), TARN_UNSUPPORTED, "over the limit");
    assert_fails(f->store->ops->get_at_most(f->store, &f->arena, url_of(f, "none"), 9, &found), TARN_NOT_FOUND, "");
    assert_fails(f->store->ops->put(f->store, url, huge), TARN_UNSUPPORTED, "limit of 1024 MiB");
    assert_fails(f->store->ops->create(f->store, url_of(f, "new"), huge), TARN_UNSUPPORTED, "limit of 1024 MiB");
    assert_succeeds(f->store->ops->get_at_most(f->store, &f->arena, url, 10, &found));
    assert_string_equal(found.data, "0123456789");
}

static void a_missing_object_is_not_found(void **state) {
    fixture *f = *state;
    put_text(f, "folder/file", "x");
    const char *names[] = {"nothing", "nothing/below", "folder/file/below"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *url = url_of(f, names[i]);
        char byte;
        assert_fails(f->store->ops->get(f->store, &f->arena, url, &(tarn_str){0}), TARN_NOT_FOUND, "");
        assert_fails(f->store->ops->read(f->store, url, 0, 1, &byte), TARN_NOT_FOUND, "");
        assert_fails(f->store->ops->stat(f->store, url, &(tarn_object){0}), TARN_NOT_FOUND, "");
        assert_string_equal(list_text(f, (tarn_listing){.folder = url}), "");
    }
}

static void a_range_is_read_exactly_or_not_at_all(void **state) {
    fixture *f = *state;
    put_text(f, "digits", "0123456789");
    const char *url = url_of(f, "digits");
    char bytes[16] = {0};
    assert_succeeds(f->store->ops->read(f->store, url, 3, 4, bytes));
    assert_string_equal(bytes, "3456");
    assert_succeeds(f->store->ops->read(f->store, url, 0, 10, bytes));
    assert_string_equal(bytes, "0123456789");
    assert_succeeds(f->store->ops->read(f->store, url, 10, 0, bytes));
    assert_fails(f->store->ops->read(f->store, url, 8, 3, bytes), TARN_DAMAGED, "");
    assert_fails(f->store->ops->read(f->store, url, 20, 1, bytes), TARN_DAMAGED, "");
}

static void stat_and_list_give_size_and_time(void **state) {
    fixture *f = *state;
    put_text(f, "file", "12345");
    tarn_object object;
    tarn_objects listed;
    assert_succeeds(f->store->ops->stat(f->store, url_of(f, "file"), &object));
    assert_succeeds(f->store->ops->list(f->store, &f->arena, (tarn_listing){.folder = f->folder}, &listed));
    assert_int_equal(listed.count, 1);
    PUSH(&f->arena, &listed, object);
    EACH(each, listed) {
        assert_string_equal(each->url, url_of(f, "file"));
        assert_int_equal(each->size_bytes, 5);
        assert_false(each->is_folder);
        assert_true(llabs(each->modified_ms - tarn_time_now_ms()) < 600000);
    }
}

static void listings_are_sorted_and_go_by_whole_segments(void **state) {
    fixture *f = *state;
    const char *names[] = {"t/b", "t/a/2", "t/a/1", "t/a.x", "t/c/d/e", "t/C", "t_eu/z"};
    for (size_t i = 0; i < COUNT(names); i++) put_text(f, names[i], "x");
    const struct {
        const char *after;
        bool recursive;
        const char *want;
    } cases[] = {
        {NULL, false, "t/C|t/a/|t/a.x|t/b|t/c/"},
        {NULL, true, "t/C|t/a.x|t/a/1|t/a/2|t/b|t/c/d/e"},
        {"a.x", false, "t/b|t/c/"},
        {"aa", false, "t/b|t/c/"},
        {"a/1", true, "t/a/2|t/b|t/c/d/e"},
        {"z", true, ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        tarn_listing listing = {.folder = url_of(f, "t"), .after = cases[i].after, .recursive = cases[i].recursive};
        assert_string_equal(list_text(f, listing), cases[i].want);
    }
}

static void names_are_taken_literally(void **state) {
    fixture *f = *state;
    const char *names[] = {"city=San%20Jose/a b+c", "Köln/雪", "q?x=1&y#z", "<a>'\"&amp;", "[*]~$@:;,"};
    for (size_t i = 0; i < COUNT(names); i++) {
        put_text(f, names[i], names[i]);
        assert_string_equal(get_text(f, names[i]), names[i]);
        assert_string_equal(list_text(f, (tarn_listing){.folder = f->folder, .recursive = true}), names[i]);
        assert_succeeds(tarn_store_remove_folder(f->store, f->folder));
    }
}

static void create_keeps_what_is_there(void **state) {
    fixture *f = *state;
    assert_succeeds(f->store->ops->create(f->store, url_of(f, "log/1"), STR("mine")));
    assert_fails(f->store->ops->create(f->store, url_of(f, "log/1"), STR("theirs")), TARN_EXISTS, "already exists");
    assert_string_equal(get_text(f, "log/1"), "mine");
    assert_string_equal(list_text(f, (tarn_listing){.folder = f->folder, .recursive = true}), "log/1");
}

typedef struct {
    tarn_store *store;
    const char *url, *text;
    pthread_t thread;
} racer;

static void *race(void *argument) {
    racer *self = argument;
    return self->store->ops->create(self->store, self->url, tarn_str_of(self->text));
}

static void one_of_racing_creates_wins(void **state) {
    fixture *f = *state;
    racer racers[8];
    for (size_t i = 0; i < COUNT(racers); i++) {
        racers[i] = (racer){f->store, url_of(f, "new/prize"), tarn_text_format(&f->arena, "racer %zu", i)};
        pthread_create(&racers[i].thread, NULL, race, &racers[i]);
    }
    int winners = 0;
    for (size_t i = 0; i < COUNT(racers); i++) {
        void *err;
        pthread_join(racers[i].thread, &err);
        winners += !err;
        if (err) assert_fails(err, TARN_EXISTS, "already exists");
        if (!err) assert_string_equal(get_text(f, "new/prize"), racers[i].text);
    }
    assert_int_equal(winners, 1);
}

static tarn_str patterned(fixture *f, size_t size_bytes) {
    char *bytes = tarn_arena_alloc(&f->arena, size_bytes + 1, 1);
    for (size_t i = 0; i < size_bytes; i++) bytes[i] = (char)(i % 251);
    return (tarn_str){bytes, size_bytes};
}

static tarn_upload *upload_in_pieces(fixture *f, const char *url, tarn_str bytes) {
    enum { PIECE_BYTES = 3000017 };
    tarn_upload *upload;
    assert_succeeds(f->store->ops->upload(f->store, url, &upload));
    for (size_t at = 0; at < bytes.size; at += PIECE_BYTES) {
        size_t left = bytes.size - at;
        assert_succeeds(
            upload->ops->write(upload, (tarn_str){bytes.data + at, left < PIECE_BYTES ? left : PIECE_BYTES}));
    }
    return upload;
}

static void an_upload_appears_whole_when_it_is_finished(void **state) {
    fixture *f = *state;
    const size_t sizes[] = {0, 10, 8 << 20, 16 << 20, (17 << 20) + 1};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        const char *url = url_of(f, tarn_text_format(&f->arena, "data/%zu", i));
        tarn_str bytes = patterned(f, sizes[i]), found;
        tarn_upload *upload = upload_in_pieces(f, url, bytes);
        assert_fails(f->store->ops->stat(f->store, url, &(tarn_object){0}), TARN_NOT_FOUND, "");
        assert_succeeds(upload->ops->finish(upload));
        upload->ops->close(upload);
        assert_succeeds(f->store->ops->get(f->store, &f->arena, url, &found));
        assert_true(tarn_str_equal(found, bytes));

        size_t skipped = bytes.size / 100;
        char *range = tarn_arena_alloc(&f->arena, bytes.size + 1, 1);
        assert_succeeds(f->store->ops->read(f->store, url, (int64_t)skipped, bytes.size - skipped, range));
        assert_true(tarn_str_equal((tarn_str){range, bytes.size - skipped},
                                   (tarn_str){bytes.data + skipped, bytes.size - skipped}));
    }
}

static void an_unfinished_upload_leaves_nothing(void **state) {
    fixture *f = *state;
    put_text(f, "old", "kept");
    tarn_upload *small = upload_in_pieces(f, url_of(f, "old"), STR("lost"));
    tarn_upload *large = upload_in_pieces(f, url_of(f, "new"), patterned(f, 9 << 20));
    small->ops->close(small);
    large->ops->close(large);
    assert_string_equal(list_text(f, (tarn_listing){.folder = f->folder, .recursive = true}), "old");
    assert_string_equal(get_text(f, "old"), "kept");
}

static void remove_takes_only_what_is_named(void **state) {
    fixture *f = *state;
    const char *names[] = {"t/a", "t/b", "t/c/d", "t_eu/a"};
    for (size_t i = 0; i < COUNT(names); i++) put_text(f, names[i], "x");
    tarn_strings urls = {0};
    assert_succeeds(f->store->ops->remove(f->store, urls));
    PUSH(&f->arena, &urls, url_of(f, "t/a"));
    PUSH(&f->arena, &urls, url_of(f, "t/never"));
    assert_succeeds(f->store->ops->remove(f->store, urls));
    assert_succeeds(f->store->ops->remove(f->store, urls));
    assert_string_equal(list_text(f, (tarn_listing){.folder = f->folder, .recursive = true}), "t/b|t/c/d|t_eu/a");
    assert_succeeds(tarn_store_remove_folder(f->store, url_of(f, "t")));
    assert_succeeds(tarn_store_remove_folder(f->store, url_of(f, "t")));
    assert_string_equal(list_text(f, (tarn_listing){.folder = f->folder}), "t_eu/");
}

static void written_files_can_be_synced(void **state) {
    fixture *f = *state;
    assert_succeeds(f->store->ops->make_folder(f->store, url_of(f, "t/day=1")));
    assert_succeeds(f->store->ops->make_folder(f->store, url_of(f, "t/day=1")));
    tarn_strings urls = {0};
    const char *names[] = {"t/day=1/a", "t/day=2/shop=3/b"};
    for (size_t i = 0; i < COUNT(names); i++) {
        put_text(f, names[i], "x");
        PUSH(&f->arena, &urls, url_of(f, names[i]));
    }
    assert_succeeds(f->store->ops->sync(f->store, urls));
    assert_string_equal(list_text(f, (tarn_listing){.folder = url_of(f, "t")}), "t/day=1/|t/day=2/");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(put_replaces_and_get_returns_every_byte),
        STORE_TEST(an_object_over_the_limit_is_neither_read_nor_written),
        STORE_TEST(a_missing_object_is_not_found),
        STORE_TEST(a_range_is_read_exactly_or_not_at_all),
        STORE_TEST(stat_and_list_give_size_and_time),
        STORE_TEST(listings_are_sorted_and_go_by_whole_segments),
        STORE_TEST(names_are_taken_literally),
        STORE_TEST(create_keeps_what_is_there),
        STORE_TEST(one_of_racing_creates_wins),
        STORE_TEST(an_upload_appears_whole_when_it_is_finished),
        STORE_TEST(an_unfinished_upload_leaves_nothing),
        STORE_TEST(remove_takes_only_what_is_named),
        STORE_TEST(written_files_can_be_synced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
