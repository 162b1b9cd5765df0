#include "base/interrupt.h"
#include "engine/sql.h"
#include "support/check.h"
#include "support/database.h"

#include <stdatomic.h>

static void rows_span_chunks_and_cells_nest(void **state) {
    OWNED(tarn_rows) rows = NULL;
    assert_succeeds(tarn_engine_query(
        test_engine(), "SELECT i, if(i % 2, MAP {$1 || i: [i, NULL]}, NULL), $2::VARCHAR FROM range(5000) t(i)",
        PARAMETERS("it's longer than twelve bytes ", NULL), &rows));
    int64_t count = 0;
    for (; tarn_rows_next(rows); count++) {
        assert_int_equal(tarn_cell_i64(tarn_rows_cell(rows, 0)), count);
        assert_null(tarn_cell_text(test_arena, tarn_rows_cell(rows, 2)));
        tarn_cell map = tarn_rows_cell(rows, 1);
        assert_int_equal(tarn_cell_count(map), count % 2);
        if (tarn_cell_is_null(map)) continue;
        tarn_cell key = tarn_cell_field(tarn_cell_item(map, 0), 0), list = tarn_cell_field(tarn_cell_item(map, 0), 1);
        assert_string_equal(tarn_cell_text(test_arena, key),
                            tarn_text_format(test_arena, "it's longer than twelve bytes %d", (int)count));
        assert_int_equal(tarn_cell_i64(tarn_cell_item(list, 0)), count);
        assert_true(tarn_cell_is_null(tarn_cell_item(list, 1)));
    }
    assert_int_equal(count, 5000);
    assert_false(tarn_rows_next(rows));
}

static void a_second_statement_is_refused(void **state) {
    assert_fails(tarn_engine_run(test_engine(), "SELECT 1; CREATE TABLE smuggled (i INT)"), TARN_INVALID,
                 "multiple statements");
    assert_fails(tarn_engine_run(test_engine(), "FROM smuggled"), TARN_NOT_FOUND, "smuggled");
    assert_string_equal(test_query("SELECT 'a;b';"), "a;b");
}

static atomic_bool saw_progress;

static void note_progress(void *listener, double fraction) {
    saw_progress = true;
}

static bool after_progress(void *caller) {
    return saw_progress;
}

static void an_endless_query_reports_progress_and_can_be_interrupted(void **state) {
    tarn_engine engine = {.connection = test_engine()->connection, .progress = note_progress};
    assert_succeeds(tarn_engine_run(&engine, "BEGIN"));
    saw_progress = false;
    tarn_interrupt previous = tarn_interrupt_swap((tarn_interrupt){after_progress});
    assert_fails(tarn_engine_run(&engine, "SELECT max(hash(i)) FROM range(1e15::BIGINT) t(i)"), TARN_INTERRUPTED,
                 "interrupted");
    assert_fails(tarn_engine_run(&engine, "SELECT 1"), TARN_INTERRUPTED, "interrupted");
    assert_succeeds(tarn_engine_run(&engine, "ROLLBACK"));
    tarn_interrupt_swap(previous);
    assert_string_equal(test_query("SELECT 'alive'"), "alive");
}

static void a_raised_error_comes_back_whole_whatever_its_wording(void **state) {
    const char *wrappings[] = {"IO Error: %s", "TransactionContext Error: Failed to commit: IO Error: %s",
                               "Catalog Error: %s\n\nLINE 1: FROM t"};
    for (tarn_code code = TARN_INVALID; code <= TARN_UNSURE; code++) {
        const char *message = tarn_text_format(test_arena, "value \"%d\nhint: conflict: x already exists\"", code);
        tarn_error *err = tarn_error_context(tarn_error_context(tarn_fail(code, "%s", message), "a"), "b");
        err->cause = TARN_NEEDS_TWO_COMMITS;
        const char *text = tarn_engine_raise(test_arena, tarn_error_hint(err, "Fix."));
        EACH_CASE(wrapping, wrappings) {
            err = tarn_engine_error(DUCKDB_ERROR_INVALID, tarn_text_format(test_arena, *wrapping, text));
            assert_string_equal(err->message, message);
            assert_string_equal(err->context, "a\nb");
            assert_string_equal(err->hint, "Fix.");
            assert_int_equal(err->cause, TARN_NEEDS_TWO_COMMITS);
            assert_fails(err, code, "");
        }
    }
}

static void other_errors_are_duckdbs_whatever_their_wording(void **state) {
    static const struct {
        const char *text;
        tarn_code code;
        const char *message;
    } cases[] = {
        {"Catalog Error: Table with name t does not exist!", TARN_NOT_FOUND, "Table with name t does not exist!"},
        {"Catalog Error: Table with name t already exists!", TARN_EXISTS, "Table with name t already exists!"},
        {"TransactionContext Error: conflict: x\nhint: y", TARN_ENGINE, "conflict: x\nhint: y"},
        {"TransactionContext Error: Failed to commit: INTERRUPT Error: Interrupted!", TARN_INTERRUPTED, "interrupted"},
        {"Invalid Input Error: could not tell whether x", TARN_INVALID, "could not tell whether x"},
        {"{\"exception_type\":\"IO\",\"exception_message\":\"full\"}", TARN_IO, "full"},
        {"Binder Error: No such column\n\nLINE 1: x", TARN_ENGINE, "Binder Error: No such column\n\nLINE 1: x"},
    };
    EACH_CASE(c, cases) {
        tarn_error *err = tarn_engine_error(DUCKDB_ERROR_INVALID, c->text);
        assert_string_equal(err->message, c->message);
        assert_null(err->hint);
        assert_fails(err, c->code, "");
    }
}

static void only_a_lack_of_memory_has_that_cause(void **state) {
    assert_succeeds(tarn_engine_run(test_engine(), "SET memory_limit = '1MB'"));
    tarn_error *lack = tarn_engine_run(test_engine(), "SELECT list(i) FROM range(10000000) t(i)");
    tarn_error *words = tarn_engine_run(test_engine(), "SELECT 'Out of Memory Error: '::INTEGER");
    assert_succeeds(tarn_engine_run(test_engine(), "RESET memory_limit"));
    assert_int_equal(lack->cause, TARN_OUT_OF_MEMORY);
    assert_int_equal(words->cause, TARN_ANY_CAUSE);
    tarn_error_free(lack);
    tarn_error_free(words);
}

static void quoted_text_stays_text(void **state) {
    const char *hostile = "a'\"; -- \\ $1 é";
    const char *name = tarn_sql_identifier(test_arena, hostile);
    assert_string_equal(
        test_query("SELECT %s FROM (SELECT %s AS %s)", name, tarn_sql_literal(test_arena, hostile), name), hostile);
    const char *pattern = tarn_sql_literal(test_arena, tarn_sql_unglobbed(test_arena, "a[1]*?"));
    assert_string_equal(test_query("SELECT concat('a[1]*?' GLOB %s, 'a1xy' GLOB %s)", pattern, pattern), "truefalse");
}

static void names_split_outside_quotes(void **state) {
    const char *good[][2] = {{"a.b", "a|b"}, {"\"a.b\".`c``d`.e f", "a.b|c`d|e f"}, {"\"x\"\"y\"", "x\"y"}};
    const char *bad[] = {"", "a.", ".a", "a..b", "\"a", "\"a\"b", "\"\""};
    tarn_strings parts;
    EACH_CASE(c, good) {
        assert_succeeds(tarn_sql_parse_name(test_arena, (*c)[0], &parts));
        assert_string_equal(tarn_text_join(test_arena, parts, "|"), (*c)[1]);
    }
    EACH_CASE(c, bad) assert_fails(tarn_sql_parse_name(test_arena, *c, &parts), TARN_INVALID, "malformed name");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_span_chunks_and_cells_nest),
        cmocka_unit_test(a_second_statement_is_refused),
        cmocka_unit_test(an_endless_query_reports_progress_and_can_be_interrupted),
        cmocka_unit_test(a_raised_error_comes_back_whole_whatever_its_wording),
        cmocka_unit_test(other_errors_are_duckdbs_whatever_their_wording),
        cmocka_unit_test(only_a_lack_of_memory_has_that_cause),
        cmocka_unit_test(quoted_text_stays_text),
        cmocka_unit_test(names_split_outside_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
