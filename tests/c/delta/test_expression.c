/* Spark SQL to DuckDB's and back. The expected values are what Spark gives, with its time zone set to UTC. */
#include "delta/spark_sql/parser.h"
#include "support/check.h"
#include "support/database.h"

#include <string.h>

#define FIELD_JSON(name, type) "{\"name\": \"" name "\", \"type\": " type "}"
static const char schema_text[] = "{\"fields\": [" FIELD_JSON("n", "\"integer\"") "," FIELD_JSON("none", "\"string\"") "," FIELD_JSON(
    "f",
    "\"float"
    "\"") "," FIELD_JSON("price",
                         "\"decimal(6,2)\"") "," FIELD_JSON("Odd `name",
                                                            "\"string\"") "," FIELD_JSON("d",
                                                                                         "\"date\"") "," FIELD_JSON("t"
                                                                                                                    "s",
                                                                                                                    "\""
                                                                                                                    "ti"
                                                                                                                    "me"
                                                                                                                    "st"
                                                                                                                    "am"
                                                                                                                    "p"
                                                                                                                    "\"") "," FIELD_JSON("ntz",
                                                                                                                                         "\"timestamp_"
                                                                                                                                         "ntz\"") "," FIELD_JSON("s",
                                                                                                                                                                 "{\"type\": \"struct\", \"fields\": [" FIELD_JSON(
                                                                                                                                                                     "x",
                                                                                                                                                                     "\"long\"") "]}") "]}";
static const char row_sql[] =
    "SELECT 7 AS n, NULL::VARCHAR AS none, 0.1::FLOAT AS f, 19.99::DECIMAL(6,2) AS price, "
    "' it''s 5% ' AS \"Odd `name\", DATE '2024-01-31' AS d, TIMESTAMPTZ '2024-01-31 23:30:00+00' AS ts, "
    "TIMESTAMP '2024-01-31 23:30:00' AS ntz, {'x': 3} AS s";

static tarn_error *translate(tarn_delta_dialect from, tarn_kind kind, const char *sql, const char **out) {
    tarn_schema schema;
    TRY(tarn_delta_schema_parse(test_arena, schema_text, DELTA_UNMAPPED, &schema));
    tarn_delta_translation translation = {.from = from, .schema = &schema, .type = &(tarn_type){.kind = kind}};
    return tarn_delta_translate(test_arena, &translation, sql, out);
}

static const char *evaluate(const char *duckdb_sql) {
    return test_query("SELECT (%s)::VARCHAR FROM (%s)", duckdb_sql, row_sql) ?: "NULL";
}

static void spark_sql_means_the_same_in_any_time_zone(void **state) {
    static const char *const truths[] = {
        "n > 0 AND NOT (n == 8 OR n != 7)",
        "N + 1 * 2 = 9",
        "-n % 4 = -3",
        "n / 2 = 3.5",
        "(n / 0) IS NULL",
        "n <=> 7L",
        "none <=> NULL",
        "n NOT IN (1, 2) AND n BETWEEN 1 AND 7",
        "f > 0.1",
        "CAST(price AS INT) = 19",
        "s.x = '3'",
        "`Odd ``name` = \" it\\'s 5% \"",
        "trim(`Odd ``name`) LIKE 'it_s 5\\%'",
        "`odd ``name` RLIKE '\\\\d%'",
        "concat('a', none) IS NULL",
        "concat_ws('', 'a', NULL) = 'a'",
        "'a' || n = 'a7'",
        "substring('hello', 0, 2) = 'he'",
        "nvl(none, 'x') = 'x'",
        "CASE n WHEN 7 THEN true END",
        "IF(n > 1, d, '2000-01-01') = DATE '2024-01-31'",
        "d + 1 > '2024-01-31'",
        "CAST(ts AS DATE) = d",
        "hour(ts) = 23 AND day(ts) = 31",
        "ts = ntz AND ts > d",
        "ts = '2024-01-31 23:30:00'",
        "date_format(ts, 'yyyy-MM-dd-HH') = '2024-01-31-23'",
        "date_trunc('DAY', ts) = TIMESTAMP '2024-01-31 00:00:00'",
        "trunc(d, 'month') = '2024-01-01'",
        "d < current_date() AND ts < current_timestamp",
        "NOT isnan(f)",
    };
    test_query("SET TimeZone = 'Asia/Kathmandu'");
    EACH_CASE(truth, truths) {
        const char *sql = NULL;
        assert_succeeds(translate(DELTA_SPARK, TARN_BOOLEAN, *truth, &sql));
        if (strcmp(evaluate(sql), "true") != 0) fail_msg("%s became %s", *truth, sql);
    }
    test_query("SET TimeZone = 'UTC'");
}

static void duckdb_sql_is_stored_as_spark_sql_and_comes_back_the_same(void **state) {
    static const struct {
        tarn_kind kind;
        const char *duckdb, *spark;
    } cases[] = {
        {TARN_BOOLEAN, "((n > 0) AND (s.x != -1))", "(n > 0) AND (s.x != (-1))"},
        {TARN_BOOLEAN, "(\"Odd `name\" !~~ 'it''s%')", "NOT (`Odd ``name` LIKE 'it\\'s%')"},
        {TARN_BOOLEAN, "CAST('t' AS BOOLEAN)", "true"},
        {TARN_BOOLEAN, "(ts > '2024-01-01 01:00:00+01')", "ts > TIMESTAMP '2024-01-01 00:00:00.000000Z'"},
        {TARN_STRING, "concat('a\\b', none)", "concat_ws('', 'a\\\\b', none)"},
        {TARN_STRING, "main.\"trim\"(strftime(d, '%Y-%m'))", "trim(date_format(d, 'yyyy-MM'))"},
        {TARN_INT32, "price::INTEGER", "CAST(round(price) AS INT)"},
        {TARN_INT32, "CAST(2.5::DOUBLE AS INTEGER)", "CAST(bround(CAST(2.5 AS DOUBLE)) AS INT)"},
        {TARN_INT64, "\"year\"(d)", "CAST(year(d) AS BIGINT)"},
        {TARN_DOUBLE, "(price / 2)", "CAST(price AS DOUBLE) / 2"},
        {TARN_DATE, "CAST(ts AS DATE)", "CAST(ts AS DATE)"},
        {TARN_TIMESTAMP, "'2024-01-31 08:15:00'", "TIMESTAMP_NTZ '2024-01-31 08:15:00.000000'"},
    };
    EACH_CASE(item, cases) {
        const char *stored = NULL, *back = NULL;
        assert_succeeds(translate(DELTA_DUCKDB, item->kind, item->duckdb, &stored));
        assert_string_equal(stored, item->spark);
        assert_succeeds(translate(DELTA_SPARK, item->kind, stored, &back));
        assert_string_equal(evaluate(back), evaluate(item->duckdb));
    }
}

static void a_form_that_might_differ_is_refused(void **state) {
    static const char *const cases[][2] = {
        {"hash(n) = 1", "the function hash"},
        {"read_text('/etc/passwd') IS NULL", "the function read_text"},
        {"n > (SELECT 1)", "unknown column SELECT"},
        {"n > 0; DROP TABLE t", "the syntax at ;"},
        {"n > 0 -- why", "the syntax at --"},
        {"price / 3 > 1", "\"price\" / 3"},
        {"CAST(f AS STRING) = '0.1'", "\"f\" as a VARCHAR"},
        {"substring(none, -2) = ''", "substring with these arguments"},
        {"date_format(d, 'MMMM') = ''", "date_format with these arguments"},
        {"none = 1", "the type of"},
        {"d > 'soon'", "'soon' as a DATE"},
        {"n + 1", "as a condition"},
        {"none = 'open", "the syntax at 'open"},
    };
    const char *sql;
    EACH_CASE(item, cases)
        assert_fails(translate(DELTA_SPARK, TARN_BOOLEAN, (*item)[0], &sql), TARN_UNSUPPORTED, (*item)[1]);
    char *deep = NEW_ARRAY(test_arena, char, 10001);
    memset(deep, '(', 10000);
    assert_fails(translate(DELTA_SPARK, TARN_BOOLEAN, deep, &sql), TARN_UNSUPPORTED, "nesting this deep");
    const char *doubling = "n";
    for (int level = 0; level < 60; level++)
        doubling = tarn_text_format(test_arena, "CASE %s WHEN 1 THEN 1 WHEN 2 THEN 2 END", doubling);
    assert_fails(translate(DELTA_SPARK, TARN_INT32, doubling, &sql), TARN_UNSUPPORTED, "grows this large");
}

static void any_run_of_tokens_is_translated_or_refused(void **state) {
    static const char *const tokens[] = {
        "n",    "d",   "ts",   "s",       ".",        "x",       "1",    "2.5",  "'a'",  "'2024-01-31'",
        "NULL", "(",   ")",    ",",       "=",        "+",       "-",    "/",    "||",   "::",
        "NOT",  "AND", "IS",   "IN",      "LIKE",     "BETWEEN", "CASE", "WHEN", "THEN", "END",
        "CAST", "AS",  "DATE", "DECIMAL", "coalesce", "`",       "\\"};
    int translated = 0;
    for (int round = 0; round < 20000; round++) {
        tarn_buf text = {.arena = test_arena};
        for (uint64_t left = 1 + seeded_below(6); left > 0; left--)
            tarn_buf_format(&text, "%s ", tokens[seeded_below(COUNT(tokens))]);
        SCOPED(tarn_arena) scratch = {0};
        static tarn_schema schema;
        if (round == 0) assert_succeeds(tarn_delta_schema_parse(test_arena, schema_text, DELTA_UNMAPPED, &schema));
        tarn_delta_translation translation = {
            .from = round % 2, .schema = &schema, .type = &(tarn_type){.kind = TARN_STRING}};
        const char *sql;
        tarn_error *err = tarn_delta_translate(&scratch, &translation, tarn_buf_finish(&text), &sql);
        if (err) assert_fails(err, TARN_UNSUPPORTED, "cannot translate");
        translated += !err;
    }
    assert_true(translated > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spark_sql_means_the_same_in_any_time_zone),
        cmocka_unit_test(duckdb_sql_is_stored_as_spark_sql_and_comes_back_the_same),
        cmocka_unit_test(a_form_that_might_differ_is_refused),
        cmocka_unit_test(any_run_of_tokens_is_translated_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
