#include "metastore/internal/writers.h"
#include "support/check.h"
#include "support/folder.h"

#include <sqlite3.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *database_in(const char *folder) {
    return tarn_text_format(test_arena, "%s/catalog.db", folder);
}

static tarn_record table_named(const char *name) {
    return (tarn_record){.id = name, .parent_id = TARN_DEFAULT_NAMESPACE, .name = name, .kind = TARN_TABLE_RECORD};
}

static tarn_error *put(tarn_metastore *metastore, tarn_record record) {
    OWNED(tarn_session) session = NULL;
    TRY(tarn_metastore_write(metastore, test_arena, &session));
    TRY(tarn_record_put(session, &record));
    return tarn_session_commit(session);
}

static tarn_records tables_of(tarn_metastore *metastore) {
    OWNED(tarn_session) session = NULL;
    tarn_records tables;
    assert_succeeds(tarn_metastore_read(metastore, test_arena, &session));
    assert_succeeds(tarn_record_list(session, TARN_DEFAULT_NAMESPACE, false, &tables));
    return tables;
}

static void run_in_sqlite(const char *path, const char *sql) {
    sqlite3 *db = NULL;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static void reading_creates_nothing(void **state) {
    OWNED(tarn_metastore) metastore = tarn_metastore_open(database_in(*state), *state);
    OWNED(tarn_session) session = NULL;
    tarn_record *found = NULL;
    assert_succeeds(tarn_metastore_read(metastore, test_arena, &session));
    assert_succeeds(tarn_record_find(session, TARN_ROOT_ID, "MAIN", true, &found));
    assert_string_equal(found->name, "main");
    assert_int_not_equal(access(database_in(*state), F_OK), 0);
}

static void a_name_is_taken_in_every_letter_case_but_only_among_its_kind(void **state) {
    OWNED(tarn_metastore) metastore = tarn_metastore_open(database_in(*state), *state);
    assert_succeeds(put(metastore, table_named("Öl")));
    assert_fails(put(metastore, table_named("ÖL")), TARN_EXISTS, "");
    assert_succeeds(put(metastore, table_named("öl")));
    assert_fails(put(metastore, (tarn_record){"v", TARN_DEFAULT_NAMESPACE, "Öl", TARN_VIEW_RECORD}), TARN_EXISTS, "");
    assert_succeeds(put(metastore, (tarn_record){"n", TARN_DEFAULT_NAMESPACE, "Öl", TARN_NAMESPACE_RECORD}));
    assert_int_equal(tables_of(metastore).count, 2);
}

static void a_session_that_does_not_commit_changes_nothing(void **state) {
    OWNED(tarn_metastore) metastore = tarn_metastore_open(database_in(*state), *state);
    assert_succeeds(put(metastore, table_named("kept")));
    tarn_session *session = NULL;
    assert_succeeds(tarn_metastore_write(metastore, test_arena, &session));
    assert_succeeds(tarn_record_delete(session, "kept"));
    assert_int_equal(tables_of(metastore).count, 1);
    tarn_session_close(session);
    assert_int_equal(tables_of(metastore).count, 1);
}

static void commits_are_in_numeric_order_and_go_with_their_table(void **state) {
    OWNED(tarn_metastore) metastore = tarn_metastore_open(database_in(*state), *state);
    assert_succeeds(put(metastore, table_named("t")));
    OWNED(tarn_session) session = NULL;
    assert_succeeds(tarn_metastore_write(metastore, test_arena, &session));
    static const int64_t numbers[] = {10, INT64_MAX, 9, 100};
    EACH_CASE(number, numbers)
        assert_succeeds(tarn_record_add_commit(session, "t", &(tarn_commit_record){*number, "f"}));
    assert_fails(tarn_record_add_commit(session, "t", &(tarn_commit_record){10, "rival"}), TARN_EXISTS, "");

    tarn_commit_records commits;
    assert_succeeds(tarn_record_forget_commits(session, "t", 9));
    assert_succeeds(tarn_record_commits(session, "t", &commits));
    assert_int_equal(commits.count, 3);
    assert_true(commits.items[0].number == 10 && commits.items[2].number == INT64_MAX);
    assert_succeeds(tarn_record_delete(session, "t"));
    assert_succeeds(tarn_record_commits(session, "t", &commits));
    assert_int_equal(commits.count, 0);
}

static void processes_that_create_the_database_at_once_all_land(void **state) {
    enum { PROCESSES = 8 };
    OWNED(tarn_metastore) metastore = tarn_metastore_open(database_in(*state), *state);
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    for (int i = 0; i < PROCESSES; i++) {
        if (fork() != 0) continue;
        char byte = 0;
        close(gate[1]);
        _exit(read(gate[0], &byte, 1) != 0 ||
              put(metastore, table_named(tarn_text_format(test_arena, "t%d", i))) != NULL);
    }
    close(gate[0]);
    close(gate[1]);
    for (int i = 0, status = 0; i < PROCESSES; i++) {
        assert_in_range(tables_of(metastore).count, i, PROCESSES);
        assert_true(wait(&status) > 0 && status == 0);
    }
    assert_int_equal(tables_of(metastore).count, PROCESSES);
}

static void a_database_that_is_not_this_versions_is_refused_untouched(void **state) {
    OWNED(tarn_metastore) metastore = tarn_metastore_open(database_in(*state), *state);
    tarn_session *session = NULL;
    assert_succeeds(put(metastore, table_named("t")));
    run_in_sqlite(database_in(*state), "PRAGMA user_version = 99");
    assert_fails(tarn_metastore_read(metastore, test_arena, &session), TARN_UNSUPPORTED, "schema version 99");
    assert_fails(put(metastore, table_named("u")), TARN_UNSUPPORTED, "Upgrade Tarn");
    run_in_sqlite(database_in(*state), "PRAGMA user_version = 0; PRAGMA application_id = 0");
    assert_fails(put(metastore, table_named("u")), TARN_INVALID, "belongs to another program");

    FILE *file = fopen(database_in(*state), "w");
    assert_true(file && fputs("a file of text, which is no database", file) >= 0 && fclose(file) == 0);
    assert_fails(tarn_metastore_read(metastore, test_arena, &session), TARN_DAMAGED, "catalog.db");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(reading_creates_nothing),
        FOLDER_TEST(a_name_is_taken_in_every_letter_case_but_only_among_its_kind),
        FOLDER_TEST(a_session_that_does_not_commit_changes_nothing),
        FOLDER_TEST(commits_are_in_numeric_order_and_go_with_their_table),
        FOLDER_TEST(processes_that_create_the_database_at_once_all_land),
        FOLDER_TEST(a_database_that_is_not_this_versions_is_refused_untouched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
