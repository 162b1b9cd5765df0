#include "parquet/internal/fields.h"
#include "parquet/splice.h"
#include "support/check.h"
#include "support/database.h"

#include <stdlib.h>
#include <string.h>

static tarn_store *store;
static char folder[] = "/tmp/tarn-parquet-XXXXXX";

static int make_folder(void **state) {
    assert_non_null(mkdtemp(folder));
    assert_succeeds(tarn_store_open(folder, NULL, &store));
    return 0;
}

static int remove_folder(void **state) {
    assert_succeeds(tarn_store_remove_folder(store, folder));
    tarn_store_close(store);
    return 0;
}

/* 6,144 rows, in three row groups. */
static tarn_parquet_footer write_file(const char *name, const char *select_list) {
    const char *url = tarn_text_format(test_arena, "%s/%s.parquet", folder, name);
    const char *sql = tarn_text_format(
        test_arena, "COPY (SELECT %s FROM range(6144) t(i)) TO '%s' (ROW_GROUP_SIZE 2048)", select_list, url);
    tarn_object object;
    tarn_parquet_footer footer;
    assert_succeeds(tarn_engine_run(test_engine(), sql));
    assert_succeeds(store->ops->stat(store, url, &object));
    assert_succeeds(tarn_parquet_read_footer(store, test_arena, url, object.size_bytes, &footer));
    assert_int_equal(footer.groups.count, 3);
    return footer;
}

static void a_spliced_file_has_the_chosen_chunks(void **state) {
    tarn_parquet_footer old = write_file("old", "i, 'a' || i % 3 AS tag, [{'x': i}, NULL] AS nested");
    tarn_parquet_footer patch = write_file("patch", "'b' || i % 3 AS other_name");
    assert_string_equal(tarn_text_join(test_arena, old.columns.items[2].path, "."), "nested.list.element.x");
    assert_string_equal(old.columns.items[1].layout, patch.columns.items[0].layout);
    old.groups.items[0].chunks[1] = patch.groups.items[0].chunks[0];
    tarn_parquet_group chosen[] = {old.groups.items[2], old.groups.items[0]};

    const char *url = tarn_text_format(test_arena, "%s/new.parquet", folder);
    int64_t size_bytes;
    tarn_parquet_footer spliced;
    SCOPED(tarn_arena) arena = {0};
    tarn_parquet_splice *file;
    assert_succeeds(tarn_parquet_splice_begin(store, &arena, url, &old, &file));
    EACH_CASE(group, chosen) assert_succeeds(tarn_parquet_splice_add(file, group));
    assert_succeeds(tarn_parquet_splice_finish(file, &size_bytes));
    assert_succeeds(tarn_parquet_read_footer(store, test_arena, url, size_bytes, &spliced));
    assert_int_equal(spliced.row_count, 4096);
    assert_string_equal(
        test_query("SELECT list(DISTINCT path_in_schema)::VARCHAR FROM parquet_metadata('%s') WHERE column_id = 1",
                   url),
        "[tag]");
    assert_string_equal(test_query("SELECT count(*)::VARCHAR FROM '%s' WHERE nested = [{'x': i}, NULL] AND "
                                   "i = (file_row_number + 4096) %% 6144 AND tag = if(i < 2048, 'b', 'a') || i %% 3",
                                   url),
                        "4096");
    assert_string_equal(test_query("SELECT list(bloom_filter_excludes ORDER BY row_group_id)::VARCHAR "
                                   "FROM parquet_bloom_probe('%s', 'tag', 'b1')",
                                   url),
                        "[true, false]");
}

static void types_that_share_bytes_differ_in_layout(void **state) {
    tarn_parquet_footer footer =
        write_file("types", "i, i::UBIGINT, i::DECIMAL(15,2), i::DECIMAL(15,3), make_timestamp(i), "
                            "make_timestamp_ns(i), make_timestamptz(i), i::INT, DATE '2024-01-01', [i], {'x': i}, "
                            "1::TINYINT, 1::SMALLINT, 1::UTINYINT, [1::SMALLINT], [1], 'a', 'b'::BLOB, '1'::JSON");
    EACH(a, footer.columns) {
        EACH(b, footer.columns) assert_int_equal(tarn_text_equal(a->layout, b->layout), a == b);
    }
}

/* Of a lone INT32 column whose schema element also has this field. */
static const char *layout_with(tarn_thrift field) {
    tarn_thrift root[] = {{THRIFT_I32, .id = ELEMENT_NUM_CHILDREN, .integer = 1}};
    tarn_thrift leaf[] = {{THRIFT_I32, .id = ELEMENT_TYPE, .integer = PARQUET_INT32}, field};
    tarn_thrift elements[] = {{THRIFT_STRUCT, .children = {root, 1}}, {THRIFT_STRUCT, .children = {leaf, 2}}};
    tarn_parquet_columns columns = {0};
    assert_true(tarn_parquet_read_columns(test_arena, (tarn_thrifts){elements, 2}, &columns));
    return columns.items[0].layout;
}

static void what_tarn_does_not_know_of_a_column_makes_its_layout_differ(void **state) {
    const char *plain = layout_with((tarn_thrift){THRIFT_BINARY, .id = ELEMENT_NAME, .bytes = STR("n")});
    assert_string_equal(
        plain, layout_with((tarn_thrift){THRIFT_I32, .id = ELEMENT_CONVERTED_TYPE, .integer = CONVERTED_INT_32}));
    tarn_thrift future_type = {THRIFT_STRUCT, .id = 99};
    tarn_thrift unknown[] = {{THRIFT_I32, .id = ELEMENT_CONVERTED_TYPE, .integer = 99},
                             {THRIFT_STRUCT, .id = ELEMENT_LOGICAL_TYPE, .children = {&future_type, 1}},
                             {THRIFT_BINARY, .id = 99, .bytes = STR("new")}};
    EACH_CASE(field, unknown) assert_string_not_equal(plain, layout_with(*field));
}

static void thrift_is_written_back_as_it_was_read(void **state) {
    // A false, a far id, a list of booleans, a map, a double, and a struct that holds -1.
    tarn_str bytes = STR("\x12"
                         "\x03\xc8\x01\xff"
                         "\x19\x21\x01\x02"
                         "\x1b\x01\x85\x01k\x04"
                         "\x17"
                         "12345678"
                         "\x1c\x16\x01\0"
                         "\0");
    tarn_thrift value;
    assert_succeeds(tarn_thrift_parse(test_arena, bytes, &value));
    assert_int_equal(tarn_thrift_integer(&value, 100, 0), -1);
    assert_int_equal(tarn_thrift_integer(tarn_thrift_field(&value, 104, THRIFT_STRUCT), 1, 0), -1);
    tarn_buf out = {.arena = test_arena};
    tarn_thrift_write(&out, &value);
    assert_true(tarn_str_equal(tarn_buf_bytes(&out), bytes));

    char nested[1000];
    memset(nested, 0x1c, sizeof(nested));
    assert_fails(tarn_thrift_parse(test_arena, (tarn_str){nested, sizeof(nested)}, &value), TARN_DAMAGED, "malformed");
    assert_fails(tarn_thrift_parse(test_arena, STR("\x19\xfc\xff\xff\xff\xff\x07"), &value), TARN_DAMAGED, "malformed");
}

static void a_small_footer_cannot_ask_for_much_memory(void **state) {
    tarn_buf flat = {.arena = test_arena};
    tarn_buf_text(&flat, "\x19\xf1\x80\x80\x80\x04"); // a list of 2^23 booleans
    tarn_buf_add(&flat, (tarn_str){NEW_ARRAY(test_arena, char, 1 << 23), 1 << 23});
    assert_fails(tarn_thrift_parse(test_arena, tarn_buf_bytes(&flat), &(tarn_thrift){0}), TARN_UNSUPPORTED, "values");

    enum { LEAVES = 100000, NAME_BYTES = 100000 };
    SCOPED(tarn_arena) arena = {0};
    char *name = memset(NEW_ARRAY(&arena, char, NAME_BYTES), 'n', NAME_BYTES);
    tarn_thrift outer[] = {{THRIFT_I32, .id = ELEMENT_NUM_CHILDREN, .integer = 1}},
                inner[] = {{THRIFT_I32, .id = ELEMENT_NUM_CHILDREN, .integer = LEAVES},
                           {THRIFT_BINARY, .id = ELEMENT_NAME, .bytes = {name, NAME_BYTES}}},
                leaf[] = {{THRIFT_I32, .id = ELEMENT_TYPE}};
    tarn_thrifts elements = {0};
    for (int i = 0; i < LEAVES + 3; i++)
        PUSH(&arena, &elements,
             (tarn_thrift){THRIFT_STRUCT, .children = {i < 2    ? outer
                                                       : i == 2 ? inner
                                                                : leaf,
                                                       1 + (i == 2)}});
    assert_false(tarn_parquet_read_columns(&arena, elements, &(tarn_parquet_columns){0}));
}

static tarn_str in_memory;

static tarn_error *read_memory(tarn_store *self, const char *url, int64_t offset, size_t size_bytes, void *out) {
    assert_true(offset >= 0 && (size_t)offset + size_bytes <= in_memory.size);
    memcpy(out, in_memory.data + offset, size_bytes);
    return NULL;
}

static void a_damaged_footer_never_points_outside_the_file(void **state) {
    tarn_parquet_footer footer = write_file("whole", "i % 2 AS i, {'s': 'a'} AS s");
    tarn_str whole;
    assert_succeeds(store->ops->get(store, test_arena, footer.groups.items[0].chunks[0].url, &whole));
    tarn_store memory = {.ops = &(tarn_store_ops){.read = read_memory}};
    int refused = 0;
    for (int round = 0; round < 10000; round++) {
        SCOPED(tarn_arena) arena = {0};
        char *bytes = tarn_arena_copy(&arena, whole.data, whole.size);
        for (uint64_t n = 1 + seeded_below(3); n; n--)
            bytes[whole.size - 1 - seeded_below(600)] = (char)seeded_below(256);
        in_memory = (tarn_str){bytes, round % 50 ? whole.size : seeded_below(whole.size)};
        tarn_error *err = tarn_parquet_read_footer(&memory, &arena, "f", (int64_t)in_memory.size, &footer);
        refused += err != NULL;
        for (size_t i = 0; !err && i < footer.groups.count * footer.columns.count; i++) {
            const tarn_parquet_chunk *chunk =
                &footer.groups.items[i / footer.columns.count].chunks[i % footer.columns.count];
            assert_in_range(chunk->offset + chunk->size_bytes, chunk->offset, in_memory.size);
        }
        tarn_error_free(err);
    }
    assert_in_range(refused, 2500, 9999);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spliced_file_has_the_chosen_chunks),
        cmocka_unit_test(types_that_share_bytes_differ_in_layout),
        cmocka_unit_test(what_tarn_does_not_know_of_a_column_makes_its_layout_differ),
        cmocka_unit_test(thrift_is_written_back_as_it_was_read),
        cmocka_unit_test(a_small_footer_cannot_ask_for_much_memory),
        cmocka_unit_test(a_damaged_footer_never_points_outside_the_file),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
