/* Drops in a folder catalog under faults, and freeing space on a full disk. */
#include "base/url.h"
#include "lake/calls.h"
#include "lake/disk.h"
#include "lake/faults.h"
#include "lake/fixture.h"
#include "support/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const lake_kind kinds[] = {
    {"Delta in a folder", FOLDER, "delta"},
    {"Iceberg in a folder", FOLDER, "iceberg"},
    {"embedded Delta", EMBEDDED, "delta"},
    {"embedded Iceberg", EMBEDDED, "iceberg"},
};

#define OLD_ROWS "[0, 1, 2, 3]"
#define NEW_ROWS "[9]"

static tarn_connection *connection;
static const char *disk_folder, *lake_folder;

static void start_from(const lake_kind *kind, disk_picture picture) {
    assert_succeeds(lake_detach(connection));
    disk_restore(disk_folder, picture);
    assert_succeeds(lake_attach(connection, kind, lake_folder));
}

static void create_table(const lake_kind *kind) {
    start_from(kind, (disk_picture){0});
    assert_succeeds(lake_run(connection, "CREATE TABLE t %s AS SELECT id, id %% 2 AS p FROM range(4) r(id)",
                             lake_table_clauses(test_arena, kind)));
}

static const char *rows_of(const char *table) {
    tarn_buf rows = {.arena = test_arena};
    assert_succeeds(lake_ask(connection, &rows, "SELECT list(id ORDER BY id)::TEXT FROM %s", table));
    return tarn_buf_finish(&rows);
}

static bool has_table(const char *table) {
    tarn_buf count = {.arena = test_arena};
    assert_succeeds(
        lake_ask(connection, &count, "SELECT count(*)::TEXT FROM duckdb_tables() WHERE table_name = '%s'", table));
    return strcmp(tarn_buf_finish(&count), "0") != 0;
}

static size_t count_data_files(void) {
    disk_picture now = disk_read(test_arena, disk_folder);
    size_t count = 0;
    EACH(item, now) count += tarn_text_ends(item->path, ".parquet") && !strstr(item->path, "checkpoint");
    return count;
}

/* The disk is full until this many files have been removed. */
static int removals_to_go;

static int refuse_while_full(const disk_call *call) {
    if (tarn_text_ends(call->path, ".parquet") && call->changes && !call->needs_space) removals_to_go--;
    return call->needs_space && removals_to_go > 0 ? ENOSPC : 0;
}

static tarn_error *run_on_full_disk(int removals, const char *sql) {
    removals_to_go = removals;
    disk_watch(disk_folder, refuse_while_full);
    tarn_error *err = lake_run(connection, "%s", sql);
    disk_unwatch();
    return err;
}

static void vacuum_frees_space_on_a_full_disk(void **state) {
    EACH_CASE(kind, kinds) {
        create_table(kind);
        assert_succeeds(lake_run(connection, "DELETE FROM t WHERE p = 0"));
        assert_int_equal(count_data_files(), 2);
        assert_succeeds(run_on_full_disk(1, "CALL tarn_vacuum('t', 0, force := true)"));
        assert_int_equal(count_data_files(), 1);
        assert_succeeds(lake_run(connection, "CALL tarn_check('t')"));
        assert_string_equal(rows_of("t"), "[1, 3]");
    }
}

static void a_purge_in_a_folder_needs_no_space(void **state) {
    EACH_CASE(kind, kinds) {
        for (int is_aside = 0; is_aside <= 1 && kind->catalog == FOLDER; is_aside++) {
            create_table(kind);
            assert_succeeds(lake_run(connection, "DROP TABLE t; %s", is_aside ? "CREATE TABLE t (id INT)" : ""));
            assert_int_equal(count_data_files(), 2);
            assert_succeeds(run_on_full_disk(INT32_MAX, "CALL tarn_purge('t')"));
            assert_int_equal(count_data_files(), 0);
            assert_int_equal(has_table("t"), is_aside);
        }
    }
}

/* Jobs that move a dropped table's files. However far one got, the old rows are in a table, or can be undropped. */
typedef struct {
    const char *preparation, *sql;
} job;

static void require_old_rows_survive(void) {
    if (has_table("t") && !strcmp(rows_of("t"), OLD_ROWS)) return;
    if (has_table("t")) assert_string_equal(rows_of("t"), NEW_ROWS);
    if (!has_table("old")) {
        tarn_buf name = {.arena = test_arena};
        assert_succeeds(lake_ask(connection, &name, "SELECT name FROM tarn_dropped()"));
        assert_succeeds(lake_run(connection, "CALL tarn_undrop('%s', new_name := 'old')", tarn_buf_finish(&name)));
    }
    assert_succeeds(lake_run(connection, "CALL tarn_check('old')"));
    assert_string_equal(rows_of("old"), OLD_ROWS);
}

static LIST(disk_picture) crashes;

static int crash_before(const disk_call *call) {
    if (call->changes && (tests_all() || !seeded_below(12)))
        PUSH(test_arena, &crashes, disk_after(test_arena, seeded_below(2) ? DISK_KEEPS_ALL : DISK_KEEPS_SYNCED));
    return 0;
}

static void try_job(const lake_kind *kind, job each) {
    create_table(kind);
    assert_succeeds(lake_run(connection, "%s", each.preparation));
    disk_picture start = disk_read(test_arena, disk_folder);

    crashes.count = 0;
    disk_watch(disk_folder, crash_before);
    assert_succeeds(lake_run(connection, "%s", each.sql));
    disk_unwatch();
    EACH(crash, crashes) {
        start_from(kind, *crash);
        require_old_rows_survive();
    }

    for (int nth = 1;; nth += tests_all() ? 1 : 1 + (int)seeded_below(12)) {
        start_from(kind, start);
        fault_arm(connection, disk_folder, FAILED_CALL, nth);
        tarn_error_free(lake_run(connection, "%s", each.sql));
        fault_report fault = fault_disarm();
        disk_unwatch();
        require_old_rows_survive();
        if (!*fault.victim) break;
    }
}

static void no_failure_or_crash_loses_a_dropped_table(void **state) {
    EACH_CASE(kind, kinds) {
        if (kind->catalog != FOLDER) continue;
        const char *other = strcmp(kind->format, "delta") ? "delta" : "iceberg";
        const job jobs[] = {
            {"DROP TABLE t", "CREATE TABLE t AS SELECT 9 AS id"},
            {"DROP TABLE t", "CALL tarn_undrop('t', new_name := 'old')"},
            {"SELECT 1",
             tarn_text_format(test_arena, "CREATE OR REPLACE TABLE t WITH (format = '%s') AS SELECT 9 AS id", other)},
        };
        EACH_CASE(each, jobs) try_job(kind, *each);
    }
}

static int set_up(void **state) {
    if (folder_setup(state)) return -1;
    disk_folder = tarn_url_join(test_arena, *state, "disk");
    lake_folder = tarn_url_join(test_arena, disk_folder, "lake");
    setenv("TARN_LOG", "off", 1);
    calls_hook(NULL, NULL);
    connection = lake_connect("1");
    return mkdir(disk_folder, 0777);
}

static int tear_down(void **state) {
    tarn_disconnect(connection);
    return folder_teardown(state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vacuum_frees_space_on_a_full_disk),
        cmocka_unit_test(a_purge_in_a_folder_needs_no_space),
        cmocka_unit_test(no_failure_or_crash_loses_a_dropped_table),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
