#include "iceberg/manifest/values.h"
#include "support/check.h"

static tarn_value parsed(const tarn_type *type, const char *text) {
    tarn_value value;
    assert_succeeds(tarn_value_parse(test_arena, type, tarn_str_of(text), &value));
    return value;
}

static void assert_value(const tarn_type *type, tarn_value value, const char *want) {
    assert_string_equal(
        value.form == TARN_NULL ? "NULL" : tarn_str_copy(test_arena, tarn_value_format(test_arena, type, value)).data,
        want);
}

static tarn_value decoded(const tarn_type *type, tarn_str bytes) {
    return tarn_iceberg_bound_decode(type, (tarn_avro_value){&(tarn_avro_type){TARN_AVRO_FIXED}, bytes});
}

static void bounds_have_the_specs_bytes(void **state) { // Appendix D
    const struct {
        tarn_type type;
        const char *text;
        tarn_str bytes;
    } cases[] = {
        {{TARN_BOOLEAN}, "true", STR("\1")},
        {{TARN_INT32}, "-2", STR("\xfe\xff\xff\xff")},
        {{TARN_DATE}, "1970-01-13", STR("\x0c\0\0\0")},
        {{TARN_INT64}, "9007199254740993", STR("\1\0\0\0\0\0\x20\0")},
        {{TARN_FLOAT}, "1.5", STR("\0\0\xc0\x3f")},
        {{TARN_DECIMAL, 9, 2}, "14.20", STR("\x05\x8c")},
        {{TARN_DECIMAL, 9, 2}, "1.28", STR("\0\x80")},
        {{TARN_DECIMAL, 9, 2}, "-1.28", STR("\x80")},
        {{TARN_DECIMAL, 20, 2}, "12345678901234567.89", STR("\x11\x22\x10\xf4\x7d\xe9\x81\x15")},
    };
    EACH_CASE(each, cases) {
        assert_true(tarn_str_equal(
            tarn_iceberg_bound_encode(test_arena, &each->type, parsed(&each->type, each->text), false), each->bytes));
        assert_value(&each->type, decoded(&each->type, each->bytes), each->text);
    }
}

static void a_bound_keeps_the_width_of_its_old_type(void **state) { // "Schema Evolution"
    const struct {
        tarn_type type;
        tarn_str bytes;
        const char *want;
    } cases[] = {
        {{TARN_INT64}, STR("\xf4\xff\xff\xff"), "-12"},
        {{TARN_DOUBLE}, STR("\0\0\xc0\x3f"), "1.5"},
        {{TARN_TIMESTAMP}, STR("\1\0\0\0"), "1970-01-02 00:00:00.000000"},
        {{TARN_TIMESTAMPTZ}, STR("\1\0\0\0"), "NULL"},
        {{TARN_INT32}, STR("\1\0"), "NULL"},
    };
    EACH_CASE(each, cases) assert_value(&each->type, decoded(&each->type, each->bytes), each->want);
}

static void a_zero_bound_covers_both_zeros(void **state) {
    const tarn_type type = {TARN_FLOAT};
    assert_true(
        tarn_str_equal(tarn_iceberg_bound_encode(test_arena, &type, tarn_value_real(0.0), false), STR("\0\0\0\x80")));
    assert_true(
        tarn_str_equal(tarn_iceberg_bound_encode(test_arena, &type, tarn_value_real(-0.0), true), STR("\0\0\0\0")));
}

static void a_literal_default_becomes_the_specs_json(void **state) { // Appendix D
    static const struct {
        tarn_type type;
        const char *sql, *json;
    } cases[] = {
        {{TARN_BOOLEAN}, "true", "true"},
        {{TARN_BOOLEAN}, "CAST('f' AS BOOLEAN)", "false"},
        {{TARN_INT64}, "(-34)", "-34"},
        {{TARN_DECIMAL, 9, 2}, "CAST(14.2 AS DECIMAL(9, 2))", "\"14.20\""},
        {{TARN_STRING}, "'o''brien'", "\"o'brien\""},
        {{TARN_BINARY}, "'\\x00\\xFFa'::BLOB", "\"00ff61\""},
        {{TARN_DATE}, "'2017-11-16'::DATE", "\"2017-11-16\""},
        {{TARN_TIMESTAMPTZ},
         "CAST('2017-11-16 14:31:08.123456-08' AS TIMESTAMP WITH TIME ZONE)",
         "\"2017-11-16T22:31:08.123456+00:00\""},
    };
    EACH_CASE(each, cases) {
        tarn_value value, again;
        assert_succeeds(tarn_iceberg_value_from_sql(test_arena, &each->type, each->sql, &value));
        json_auto_t *json = tarn_iceberg_value_to_json(test_arena, &each->type, value);
        assert_string_equal(tarn_json_dump(test_arena, json), each->json);
        assert_succeeds(tarn_iceberg_value_from_json(test_arena, &each->type, json, &again));
        assert_int_equal(tarn_value_compare(value, again), 0);
    }
}

static void an_expression_is_no_default(void **state) {
    static const char *const cases[] = {"now()", "current_user", "(1 + 2)", "'a' || 'b'", "('a'::VARCHAR || 'b')", ""};
    EACH_CASE(sql, cases)
        assert_fails(tarn_iceberg_value_from_sql(test_arena, &(tarn_type){TARN_STRING}, *sql, &(tarn_value){0}),
                     TARN_UNSUPPORTED, "write a constant");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_have_the_specs_bytes),    cmocka_unit_test(a_bound_keeps_the_width_of_its_old_type),
        cmocka_unit_test(a_zero_bound_covers_both_zeros), cmocka_unit_test(a_literal_default_becomes_the_specs_json),
        cmocka_unit_test(an_expression_is_no_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
