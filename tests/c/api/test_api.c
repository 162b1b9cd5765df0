/* include/tarn.h, as a program outside the project would call it. */
#include "tarn.h"

#include "store/store.h"
#include "support/check.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    char folder[32];
    tarn_connection *lake, *other; // two connections to one catalog
} fixture;

static int set_up(void **state) {
    fixture *self = *state = NEW(test_arena, fixture);
    *self = (fixture){"/tmp/tarn-api-XXXXXX"};
    assert_non_null(mkdtemp(self->folder));
    assert_succeeds(tarn_connect(self->folder, NULL, &self->lake));
    assert_succeeds(tarn_connect(self->folder, STRINGS("threads", "1"), &self->other));
    return 0;
}

static int tear_down(void **state) {
    fixture *self = *state;
    tarn_disconnect(self->lake);
    tarn_disconnect(self->other);
    OWNED(tarn_store) store = NULL;
    assert_succeeds(tarn_store_open(self->folder, NULL, &store));
    assert_succeeds(tarn_store_remove_folder(store, self->folder));
    return 0;
}

/* The sum of a query's first column, a BIGINT. */
static int64_t sum(tarn_connection *lake, const char *sql, const char *const *parameters) {
    struct ArrowArrayStream rows;
    assert_succeeds(tarn_query(lake, sql, parameters, &rows));
    int64_t total = 0;
    for (struct ArrowArray batch;; batch.release(&batch)) {
        assert_int_equal(rows.get_next(&rows, &batch), 0);
        if (!batch.release) break;
        for (int64_t i = 0; i < batch.length; i++) total += ((const int64_t *)batch.children[0]->buffers[1])[i];
    }
    rows.release(&rows);
    assert_null(rows.release);
    return total;
}

static void a_query_is_an_arrow_stream(void **state) {
    tarn_connection *lake = ((fixture *)*state)->lake;
    assert_int_equal(sum(lake, "CREATE TABLE t AS FROM range(10000) r(n); SELECT 7; FROM t", NULL), 49995000);
    assert_int_equal(sum(lake, "FROM t WHERE n < $1::INT AND $2 = 'it''s'", STRINGS("4", "it's")), 6);
    assert_int_equal(sum(lake, "DELETE FROM t WHERE n < 5", NULL), 5);

    struct ArrowArrayStream rows;
    struct ArrowSchema schema;
    assert_succeeds(tarn_query(lake, "SELECT range AS n, 'x' AS s FROM range(1e18::BIGINT)", NULL, &rows));
    assert_int_equal(rows.get_schema(&rows, &schema), 0);
    assert_int_equal(schema.n_children, 2);
    assert_string_equal(schema.children[1]->name, "s");
    assert_string_equal(schema.children[0]->format, "l");
    schema.release(&schema);
    rows.release(&rows); // unread, which ends the query
    assert_int_equal(sum(lake, "SELECT count(*) FROM t", NULL), 9995);
}

static void an_error_has_a_code_and_parts(void **state) {
    tarn_connection *lake = ((fixture *)*state)->lake, *none;
    assert_fails(tarn_query(lake, "FROM missing", NULL, NULL), TARN_NOT_FOUND, "missing");
    assert_fails(tarn_query(lake, " ; ", NULL, NULL), TARN_INVALID, "no statement");
    assert_fails(tarn_query(lake, "SELECT $1; SELECT 2", STRINGS("1"), NULL), TARN_INVALID, "several statements");
    assert_fails(tarn_query(lake, "SELECT error('early'); SELECT 2", NULL, NULL), TARN_INVALID, "early");
    assert_fails(tarn_load(lake, "t", STRINGS("a.csv"), STRINGS("key"), NULL), TARN_INVALID, "\"key\" has no value");

    tarn_error *error = tarn_connect("unknown://catalog", NULL, &none);
    assert_null(none);
    assert_non_null(strstr(tarn_error_get_message(error), "unknown"));
    assert_non_null(tarn_error_get_hint(error));
    tarn_error_destroy(error);
    error = tarn_connect(NULL, STRINGS("threads", "many"), &none);
    assert_int_equal(tarn_error_get_code(error), TARN_ERROR_INVALID);
    assert_string_equal(tarn_error_get_context(error), "setting \"threads\"");
    tarn_error_destroy(error);
}

static void a_stream_that_fails_late_says_why(void **state) {
    struct ArrowArrayStream rows;
    struct ArrowArray batch;
    const char *sql = "SELECT if(range < 3000000, 0, error('late')) FROM range(4000000)";
    assert_succeeds(tarn_query(((fixture *)*state)->lake, sql, NULL, &rows));
    while (rows.get_next(&rows, &batch) == 0) {
        assert_non_null(batch.release);
        batch.release(&batch);
    }
    assert_int_equal(rows.get_next(&rows, &batch), EIO);
    assert_string_equal(rows.get_last_error(&rows), "late");
    rows.release(&rows);
}

static void files_and_streams_merge_by_key(void **state) {
    fixture *self = *state;
    const char *path = tarn_text_format(test_arena, "%s/a.csv", self->folder);
    FILE *file = fopen(path, "w");
    assert_true(file && fputs("id,qty\n0,0\n1,5\n", file) >= 0 && fclose(file) == 0);
    assert_succeeds(tarn_load(self->lake, "shop.t", STRINGS(path), STRINGS("format", "iceberg"), NULL));

    struct ArrowArrayStream rows;
    tarn_report *report;
    assert_succeeds(
        tarn_query(self->other, "SELECT range id, range qty, NULL::INT note FROM range(5000)", NULL, &rows));
    assert_succeeds(tarn_write(self->lake, "shop.t", &rows, STRINGS("key", "id"), &report));
    assert_null(rows.release);
    static const struct {
        const char *name;
        int64_t want;
    } numbers[] = {{"inserted", 4998}, {"updated", 1}, {"unchanged", 1}, {"created", 0}, {"committed", 1}, {"odd", -1}};
    EACH_CASE(number, numbers) assert_int_equal(tarn_report_number(report, number->name), number->want);
    assert_string_equal(tarn_report_item(report, "added_columns", 0), "note");
    assert_null(tarn_report_item(report, "added_columns", 1));
    assert_null(tarn_report_item(report, "added_columns", -1));
    tarn_report_destroy(report);
    assert_int_equal(sum(self->other, "SELECT qty::BIGINT FROM shop.t", NULL), 12497500);
}

static void a_stream_that_fails_writes_nothing(void **state) {
    fixture *self = *state;
    struct ArrowArrayStream rows;
    const char *sql = "SELECT if(range < 3000000, 0, error('late')) AS n FROM range(4000000)";
    assert_succeeds(tarn_query(self->other, sql, NULL, &rows));
    assert_fails(tarn_write(self->lake, "t", &rows, NULL, NULL), TARN_INVALID, "late");
    assert_null(rows.release);
    assert_fails(tarn_write(self->lake, "t", &rows, NULL, NULL), TARN_INVALID, "was released");
    assert_fails(tarn_query(self->lake, "FROM t", NULL, NULL), TARN_NOT_FOUND, "");
}

static void *count_up(void *lake) {
    tarn_error *err = NULL;
    for (int i = 0; i < 10 && !err; i++) err = tarn_query(lake, "UPDATE t SET n = n + 1", NULL, NULL);
    return err;
}

static void a_conflict_is_retried_only_outside_a_transaction(void **state) {
    fixture *self = *state;
    assert_succeeds(tarn_query(self->lake, "CREATE TABLE t AS SELECT 0::BIGINT AS n", NULL, NULL));
    pthread_t rival;
    void *rivals_error;
    assert_int_equal(pthread_create(&rival, NULL, count_up, self->other), 0);
    assert_succeeds(count_up(self->lake));
    pthread_join(rival, &rivals_error);
    assert_succeeds(rivals_error);

    assert_succeeds(tarn_query(self->lake, "BEGIN; UPDATE t SET n = 0", NULL, NULL));
    assert_succeeds(tarn_query(self->other, "UPDATE t SET n = n + 1", NULL, NULL));
    assert_fails(tarn_query(self->lake, "COMMIT", NULL, NULL), TARN_CONFLICT, "conflict");
    assert_int_equal(sum(self->lake, "FROM t", NULL), 21);
}

static atomic_bool has_returned;

static void *keep_cancelling(void *lake) {
    for (; !has_returned; usleep(50000)) tarn_cancel(lake);
    return NULL;
}

static void another_thread_cancels_a_call_and_only_that(void **state) {
    tarn_connection *lake = ((fixture *)*state)->lake;
    pthread_t canceller;
    assert_int_equal(pthread_create(&canceller, NULL, keep_cancelling, lake), 0);
    tarn_error *err = tarn_query(lake, "CREATE TABLE t AS FROM range(1e18::BIGINT) WHERE hash(range) = 1", NULL, NULL);
    has_returned = true;
    pthread_join(canceller, NULL);
    assert_fails(err, TARN_INTERRUPTED, "interrupted");
    assert_fails(tarn_query(lake, "FROM t", NULL, NULL), TARN_NOT_FOUND, "");
}

typedef struct {
    tarn_connection *lake;
    const char *sql;
} query;

static void *run_query(void *argument) {
    query *call = argument;
    return tarn_query(call->lake, call->sql, NULL, NULL);
}

static void disconnecting_stops_another_threads_call_and_waits_for_it(void **state) {
    fixture *self = *state;
    const char *started = tarn_text_format(test_arena, "%s/started.csv", self->folder);
    const char *endless = "CREATE TABLE t AS FROM range(1e18::BIGINT) WHERE hash(range) = 1";
    query call = {STEAL(self->lake), tarn_text_format(test_arena, "COPY (SELECT 1) TO '%s'; %s", started, endless)};
    pthread_t caller;
    assert_int_equal(pthread_create(&caller, NULL, run_query, &call), 0);
    while (access(started, F_OK)) usleep(1000);
    tarn_disconnect(call.lake);
    void *err;
    pthread_join(caller, &err);
    assert_fails(err, TARN_INTERRUPTED, "interrupted");
    assert_fails(tarn_query(self->other, "FROM t", NULL, NULL), TARN_NOT_FOUND, "");
}

static void a_forked_child_is_refused(void **state) {
    tarn_connection *lake = ((fixture *)*state)->lake;
    pid_t child = fork();
    if (child == 0) {
        tarn_error *error = tarn_query(lake, "SELECT 1", NULL, NULL);
        tarn_disconnect(lake);
        _exit(error ? tarn_error_get_code(error) : 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), TARN_ERROR_INVALID);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_query_is_an_arrow_stream),
        TEST(an_error_has_a_code_and_parts),
        TEST(a_stream_that_fails_late_says_why),
        TEST(files_and_streams_merge_by_key),
        TEST(a_stream_that_fails_writes_nothing),
        TEST(a_conflict_is_retried_only_outside_a_transaction),
        TEST(another_thread_cancels_a_call_and_only_that),
        TEST(disconnecting_stops_another_threads_call_and_waits_for_it),
        TEST(a_forked_child_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
