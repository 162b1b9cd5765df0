#include "base/cache.h"
#include "base/map.h"
#include "base/properties.h"
#include "support/check.h"

#include <stdalign.h>
#include <string.h>

static void allocations_are_zeroed_aligned_and_apart(void **state) {
    SCOPED(tarn_arena) arena = {0};
    LIST(tarn_str) filled = {0};
    for (size_t i = 0; i < 300; i++) {
        size_t size = seeded_below(i % 50 ? 700 : 600000);
        char *bytes = tarn_arena_alloc(&arena, size, 1);
        assert_int_equal((uintptr_t)bytes % alignof(max_align_t), 0);
        for (size_t at = 0; at < size; at++) assert_true(!bytes[at]);
        PUSH(&arena, &filled, (tarn_str){memset(bytes, (int)(i % 100 + 1), size), size});
    }
    for (size_t i = 0; i < filled.count; i++)
        for (size_t at = 0; at < filled.items[i].size; at++)
            assert_true(filled.items[i].data[at] == (char)(i % 100 + 1));
}

static tarn_buf cleaned;

static void note_cleanup(void *name) {
    tarn_buf_text(&cleaned, name);
}

static void cleanups_run_once_and_last_first(void **state) {
    cleaned = (tarn_buf){.arena = test_arena};
    tarn_arena arena = {0};
    tarn_arena_defer(&arena, note_cleanup, "a");
    tarn_arena_defer(&arena, note_cleanup, "b");
    tarn_arena_release(&arena);
    tarn_arena_release(&arena);
    assert_string_equal(tarn_buf_finish(&cleaned), "ba");
}

/* Two of these fit. Its value is noted once nobody holds it. */
static void put_large(tarn_cache *cache, const char *key, char *value) {
    SCOPED(tarn_arena) holder = {0};
    tarn_arena *shared = tarn_shared_new(&holder);
    tarn_arena_defer(shared, note_cleanup, value);
    tarn_cache_put(cache, tarn_str_of(key), value, shared, 400000);
}

static void a_cache_drops_the_longest_unused_but_not_under_a_reader(void **state) {
    cleaned = (tarn_buf){.arena = test_arena};
    tarn_arena arena = {0}, reader = {0};
    tarn_cache *cache = tarn_cache_new(&arena, 1000000);
    put_large(cache, "a", "1");
    put_large(cache, "b", "2");
    assert_string_equal(tarn_cache_get(cache, &reader, STR("a")), "1");
    put_large(cache, "c", "3");
    assert_null(tarn_cache_get(cache, &reader, STR("b")));
    put_large(cache, "a", "4");
    assert_string_equal(tarn_buf_finish(&cleaned), "2");
    tarn_arena_release(&reader);
    assert_string_equal(tarn_buf_finish(&cleaned), "21");

    tarn_cache_put(cache, STR("a"), "too large", tarn_shared_new(&reader), 1000001);
    assert_null(tarn_cache_get(cache, &reader, STR("a")));
    assert_string_equal(tarn_cache_get(cache, &reader, STR("c")), "3");
    tarn_arena_release(&arena);
    assert_string_equal(tarn_buf_finish(&cleaned), "214");
    tarn_arena_release(&reader);
    assert_string_equal(tarn_buf_finish(&cleaned), "2143");
}

static void a_map_keeps_the_last_value_of_each_key(void **state) {
    static char values[2][5000];
    tarn_map map = {.arena = test_arena};
    assert_null(tarn_map_get(&map, STR("")));
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < 5000; i++)
            tarn_map_put(&map, tarn_str_of(tarn_text_format(test_arena, "file-%d", i)), &values[round][i]);
    assert_int_equal(map.count, 5000);
    for (int i = 0; i < 5000; i++)
        assert_ptr_equal(tarn_map_get(&map, tarn_str_of(tarn_text_format(test_arena, "file-%d", i))), &values[1][i]);
    assert_null(tarn_map_get(&map, STR("file-1\0")));
}

static void properties_keep_their_order_and_name_a_bad_value(void **state) {
    tarn_properties properties = {0};
    const char *steps[][2] = {{"a", "1"}, {"b", "2"}, {"c", "TRUE"}, {"a", "x"}, {"b", NULL}, {"absent", NULL}};
    EACH_CASE(step, steps) tarn_properties_set(test_arena, &properties, (*step)[0], (*step)[1]);
    assert_int_equal(properties.count, 2);
    assert_string_equal(properties.items[1].key, "c");
    bool flag = false;
    int64_t number = 7;
    assert_succeeds(tarn_properties_bool(&properties, "c", &flag));
    assert_succeeds(tarn_properties_i64(&properties, "b", &number));
    assert_true(flag && number == 7);
    assert_fails(tarn_properties_i64(&properties, "a", &number), TARN_INVALID, "\"a\" must be a whole number");
    assert_fails(tarn_properties_bool(&properties, "a", &flag), TARN_INVALID, "\"a\" must be true or false");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_are_zeroed_aligned_and_apart),
        cmocka_unit_test(cleanups_run_once_and_last_first),
        cmocka_unit_test(a_cache_drops_the_longest_unused_but_not_under_a_reader),
        cmocka_unit_test(a_map_keeps_the_last_value_of_each_key),
        cmocka_unit_test(properties_keep_their_order_and_name_a_bad_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
