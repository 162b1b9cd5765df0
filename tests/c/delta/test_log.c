/* Which log files make up a version, and what a damaged log does. */
#include "base/time.h"
#include "fixture.h"
#include "support/database.h"

#include <stdio.h>
#include <string.h>

static const tarn_as_of latest = {TARN_LATEST};

// Versions 0 to `last`. Each after the first adds the file that is named by its number.
static tarn_snapshot *grow(const char *properties, int last) {
    tarn_snapshot *snapshot = create(properties);
    for (int i = 1; i <= last; i++) snapshot = append(open_latest(snapshot), tarn_text_format(arena, "%d", i));
    return snapshot;
}

static void put_hint(const char *text) {
    const char *url = tarn_text_format(arena, "%s/_delta_log/_last_checkpoint", table.location);
    assert_succeeds(table.store->ops->put(table.store, url, tarn_str_of(json(text))));
}

static void an_empty_folder_is_no_table(void **state) {
    bool found = true;
    assert_succeeds(delta->detect(&table, &found));
    assert_false(found);
    assert_fails(try_open(latest, NULL, NULL), TARN_NOT_FOUND, "no Delta table");
    put_commit(0, PLAIN_TABLE);
    assert_succeeds(delta->detect(&table, &found));
    assert_true(found);
}

static void the_last_action_on_a_file_wins_however_its_path_is_spelt(void **state) {
    put_commit(0, PLAIN_TABLE ADD("a%20b") ADD("c") ADD("d") "{'future':{'x':1}}\n");
    put_commit(1, tarn_text_format(arena, REMOVE("%%61 b") REMOVE("file://%s/c"), table.location));
    put_commit(2, ADD("c"));
    assert_string_equal(names_of(list_files(open_version(0))), "a b|c|d");
    assert_string_equal(names_of(list_files(open_version(1))), "d");
    assert_string_equal(names_of(list_files(open_version(2))), "d|c");
}

static void a_path_is_decoded_once_and_says_nothing_of_the_partition(void **state) {
    put_commit(0, LEGACY_PROTOCOL METADATA(COLUMN("id", "long") "," COLUMN("city", "string"), "'city'", "")
                      ADD_WITH("city=San%2520Jose/a.parquet", "'partitionValues':{'city':'K\\u00f6ln \\ud83d\\ude00'}")
                          ADD_WITH("file:/elsewhere/b%20c", "'partitionValues':{'city':''}"));
    tarn_files files = list_files(open_latest(NULL));
    assert_string_equal(names_of(files), "city=San%20Jose/a.parquet|/elsewhere/b c");
    assert_true(tarn_str_equal(files.items[0]->partition[0].bytes, STR("Köln 😀")));
    assert_int_equal(files.items[1]->partition[0].form, TARN_NULL);
}

static void a_checkpoint_that_lacks_a_part_is_passed_over(void **state) {
    grow("delta.checkpointInterval=4", 6);
    put_log(6, "checkpoint.0000000001.0000000003.parquet", "part");
    put_log(6, "checkpoint.0000000003.0000000003.parquet", "part");
    for (int version = 0; version < 4; version++) remove_log(version, "json");
    static const char *const hints[] = {"{'version':6,'parts':3}", "{'version':2}", "{'vers", ""};
    EACH_CASE(hint, hints) {
        put_hint(*hint);
        assert_string_equal(names_of(list_files(open_latest(NULL))), "1|2|3|4|5|6");
    }
    assert_fails(try_open((tarn_as_of){TARN_AT_VERSION, 2}, NULL, NULL), TARN_INVALID, "cleaned up");
    remove_log(5, "json");
    assert_fails(try_open(latest, NULL, NULL), TARN_DAMAGED, "version 5 is missing");
    remove_log(6, "json"); // the parts still show that it was committed
    assert_fails(try_open(latest, NULL, NULL), TARN_DAMAGED, "is missing");
}

static void a_log_that_ends_before_its_last_checkpoint_is_damaged(void **state) {
    put_commit(0, PLAIN_TABLE);
    put_hint("{'version':10}");
    assert_fails(try_open(latest, NULL, NULL), TARN_DAMAGED, "names version 10");
}

static void a_malformed_commit_is_an_error(void **state) {
    static const char *const cases[][2] = {
        {"", "is empty"},
        {ADD("a") "{'add':{'path':'b','si", "line 2 is not whole"},
        {"[]", "line 1 is not whole"},
        {"{'add':{'size':1}}", "has no path"},
        {"{'add':{'path':'a','size':'big'}}", "\"size\" is malformed"},
        {"{'add':{'path':'a','deletionVector':{'storageType':'u'}}}", "\"deletionVector\" is malformed"},
        {"{'metaData':{'id':'t'}}", "schemaString"},
        {"{'txn':{'version':1}}", "has no appId"},
    };
    put_commit(0, PLAIN_TABLE);
    EACH_CASE(item, cases) {
        put_commit(1, (*item)[0]);
        assert_fails(try_open(latest, NULL, NULL), TARN_DAMAGED, (*item)[1]);
    }
}

static void no_mangling_of_a_commit_crashes(void **state) {
    const char *whole = json(PLAIN_TABLE ADD_WITH(
        "a%20b", "'partitionValues':{'k':'\\u00e9'},'tags':{'t':'u'},"
                 "'stats':'{`numRecords`:9,`minValues`:{`id`:1}}','deletionVector':{'storageType':'i','pathOrInlineDv':"
                 "'^Bg9^0rr910000000000iXQKl0rr91000315c8Xg000r9','sizeInBytes':36,'cardinality':2}"));
    table.coordinator = TARN_BY_CATALOG; // so that the text comes from memory
    int opened = 0;
    for (int round = 0; round < 3000; round++) {
        char *text = tarn_text_copy(arena, whole);
        text[seeded_below(strlen(whole))] = "\"\\{}[]:,%u0 "[seeded_below(12)];
        table.ratified.count = 0;
        PUSH(arena, &table.ratified,
             (tarn_ratified){.url = "0.json", .content = {text, strlen(text) - seeded_below(2) * seeded_below(9)}});
        tarn_snapshot *snapshot;
        tarn_files files = {0};
        tarn_error *err = try_open(latest, NULL, &snapshot) ?: delta->list_files(snapshot, NULL, arena, NULL, &files);
        for (size_t i = 0; !err && i < files.count && snapshot->schema.fields.count; i++) {
            tarn_file_stats(files.items[i], snapshot->schema.fields.items, arena);
            err = delta->deletes(snapshot, NULL, arena, files.items[i], &(tarn_deletes){0});
        }
        if (err && err->code != TARN_UNSUPPORTED) assert_int_equal(err->code, TARN_DAMAGED);
        opened += !err;
        tarn_error_free(err);
    }
    assert_in_range(opened, 100, 2900);
}

static void a_checksum_file_exposes_a_commit_that_lost_lines(void **state) {
    grow("", 2);
    const char *text = get_log(1, "json");
    put_commit(1, tarn_str_copy(arena, (tarn_str){text, strcspn(text, "\n")}).data);
    assert_fails(delta->list_files(open_latest(NULL), test_engine(), arena, NULL, &(tarn_files){0}), TARN_DAMAGED,
                 "checksum file of that version says 2");
    // A checksum that another commit left behind proves nothing.
    put_commit(2, "{'commitInfo':{'txnId':'other'}}\n" ADD("x"));
    assert_string_equal(names_of(list_files(open_latest(NULL))), "x");
}

static void a_compaction_stands_in_for_its_commits(void **state) {
    put_commit(0, PLAIN_TABLE ADD("a"));
    put_commit(1, ADD("b"));
    put_log(1, "00000000000000000003.compacted.json", REMOVE("a") ADD("b") ADD("c"));
    put_commit(4, ADD("d"));
    assert_string_equal(names_of(list_files(open_latest(NULL))), "b|c|d");
    assert_string_equal(names_of(list_files(open_version(1))), "a|b");
    assert_fails(try_open((tarn_as_of){TARN_AT_VERSION, 5}, NULL, NULL), TARN_INVALID, "latest version is 4");
}

static void a_known_snapshot_advances_by_the_new_commits_alone(void **state) {
    tarn_snapshot *known = open_latest(grow("delta.checkpointInterval=2", 3));
    request_count = 0;
    assert_ptr_equal(open_latest(known), known);
    assert_int_equal(request_count, 1);

    list_files(known);
    remove_log(2, "checkpoint.parquet");
    put_commit(4, ADD("4"));
    request_count = 0;
    assert_string_equal(names_of(list_files(open_latest(known))), "1|2|3|4");
    assert_int_equal(request_count, 2);
}

static void a_table_that_was_made_again_is_not_taken_for_the_known_one(void **state) {
    put_commit(0, PLAIN_TABLE ADD("a"));
    set_modified_ms(log_url(0, "json"), 1001);
    tarn_snapshot *known = open_latest(NULL);
    put_commit(0, PLAIN_TABLE ADD("b"));
    assert_string_equal(names_of(list_files(open_latest(known))), "b");
    remove_log(0, "json");
    assert_fails(try_open(latest, known, NULL), TARN_NOT_FOUND, "no Delta table");

    // Where times are whole seconds, an equal one proves nothing at first.
    int64_t second_ms = tarn_time_now_ms() / 1000 * 1000 + 60000;
    static const char *const incarnations[][2] = {{PLAIN_TABLE ADD("c"), "c"}, {PLAIN_TABLE ADD("d"), "d"}};
    EACH_CASE(item, incarnations) {
        put_commit(0, (*item)[0]);
        set_modified_ms(log_url(0, "json"), second_ms);
        known = open_latest(known);
        assert_string_equal(names_of(list_files(known)), (*item)[1]);
    }
}

static int64_t version_at_hour(int hour) {
    tarn_snapshot *snapshot = NULL;
    assert_succeeds(try_open((tarn_as_of){TARN_AT_TIME, hour * INT64_C(3600000000)}, NULL, &snapshot));
    return snapshot->version;
}

static void time_travel_prefers_in_commit_timestamps_to_file_times(void **state) {
    put_commit(0, PLAIN_TABLE);
    put_commit(
        1,
        "{'commitInfo':{'inCommitTimestamp':32400000}}\n" PROTOCOL("", "'inCommitTimestamp'") METADATA(
            COLUMN("id", "long"), "",
            "'delta.enableInCommitTimestamps':'true',"
            "'delta.inCommitTimestampEnablementVersion':'1','delta.inCommitTimestampEnablementTimestamp':'32400000'"));
    put_commit(2, "{'commitInfo':{'inCommitTimestamp':39600000}}\n");
    set_modified_ms(log_url(0, "json"), 7 * 3600000);
    assert_int_equal(version_at_hour(8), 0);
    assert_fails(try_open((tarn_as_of){TARN_AT_TIME, 0}, NULL, NULL), TARN_INVALID, "before its earliest version");
    for (int version = 0; version <= 2; version++) set_modified_ms(log_url(version, "json"), 15 * 3600000); // a copy
    assert_int_equal(version_at_hour(9), 1);
    assert_int_equal(version_at_hour(10), 1);
    assert_int_equal(version_at_hour(11), 2);
    tarn_history history;
    assert_succeeds(delta->history(open_latest(NULL), arena, 2, &history));
    assert_int_equal(history.count, 2);
    assert_int_equal(history.items[1].timestamp_ms, 32400000);
}

static void only_the_catalog_says_which_commits_count(void **state) {
    put_commit(0, "{'commitInfo':{'inCommitTimestamp':1}}\n" PROTOCOL("'catalogManaged'",
                                                                      "'catalogManaged','inCommitTimestamp'")
                      METADATA(COLUMN("id", "long"), "", "'delta.enableInCommitTimestamps':'true'"));
    assert_fails(try_open(latest, NULL, NULL), TARN_UNSUPPORTED, "catalogManaged");

    const char *staged = tarn_text_format(arena, "%s/_delta_log/_staged_commits/00000000000000000001", table.location);
    static const char *const attempts[][2] = {{".won.json", ADD("won")}, {".lost.json", ADD("lost")}};
    EACH_CASE(item, attempts)
        assert_succeeds(table.store->ops->put(table.store, tarn_text_format(arena, "%s%s", staged, (*item)[0]),
                                              tarn_str_of(json((*item)[1]))));
    put_commit(4, ADD("beyond"));
    table.coordinator = TARN_BY_CATALOG;
    table.latest_number = 2;
    PUSH(arena, &table.ratified, (tarn_ratified){1, tarn_text_format(arena, "%s.won.json", staged), 1});
    PUSH(arena, &table.ratified,
         (tarn_ratified){2, "inline", 1, 0,
                         tarn_str_of(json("{'commitInfo':{'inCommitTimestamp':4000000000000}}\n" ADD("inline")))});
    tarn_snapshot *snapshot = open_latest(NULL);
    assert_string_equal(names_of(list_files(snapshot)), "won|inline");

    tarn_commit prepared;
    assert_succeeds(delta->prepare(snapshot, test_engine(), arena,
                                   &(tarn_change){.base = snapshot, .draft = snapshot, .id = "x"}, &prepared));
    assert_non_null(strstr(prepared.file.url, "/_staged_commits/00000000000000000003."));
    assert_int_equal(prepared.file.timestamp_ms, 4000000000001);
    assert_false(has_log(1, "json"));
    int64_t published = -1;
    assert_succeeds(delta->post_commit(prepared.result, test_engine(), &published));
    assert_int_equal(published, 3);
    assert_string_equal(get_log(1, "json"), json(ADD("won")));
    assert_string_equal(get_log(3, "json"), prepared.file.content.data);
}

static void clean_up_keeps_what_the_oldest_retained_version_needs(void **state) {
    tarn_snapshot *snapshot = grow("delta.checkpointInterval=3", 7);
    for (int version = 0; version <= 5; version++) set_modified_ms(log_url(version, "json"), 1000 + version);
    assert_succeeds(delta->checkpoint(snapshot, test_engine()));
    assert_false(has_log(2, "json") || has_log(2, "crc"));
    assert_true(has_log(3, "json") && has_log(7, "checkpoint.parquet"));
    assert_string_equal(names_of(list_files(open_version(5))), "1|2|3|4|5");
}

static void unknown_members_and_properties_survive_checkpoints(void **state) {
    put_commit(
        0,
        LEGACY_PROTOCOL METADATA(COLUMN("id", "long"), "", "'delta.future':'kept'") ADD_WITH(
            "a", "'partitionValues':{},'tags':{'k':'v'},'future':{'n':7,'list':['x']}") "{'txn':{'appId':'job','"
                                                                                        "version':3,'why':'because'}}");
    assert_succeeds(delta->checkpoint(open_latest(NULL), test_engine()));
    put_commit(1, ADD("b"));
    remove_log(0, "json");
    assert_succeeds(delta->checkpoint(open_latest(NULL), test_engine()));
    assert_string_equal(test_query("SELECT concat_ws(' ', max(\"add\".future), max(\"add\".tags['k']), max(txn.why), "
                                   "max(metaData.configuration['delta.future'])) FROM '%s'",
                                   log_url(1, "checkpoint.parquet")),
                        "{'n': 7, 'list': [x]} v because kept");
    int64_t batch;
    assert_succeeds(delta->app_version(open_latest(NULL), test_engine(), "job", &batch));
    assert_int_equal(batch, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TABLE_TEST(an_empty_folder_is_no_table),
        TABLE_TEST(the_last_action_on_a_file_wins_however_its_path_is_spelt),
        TABLE_TEST(a_path_is_decoded_once_and_says_nothing_of_the_partition),
        TABLE_TEST(a_checkpoint_that_lacks_a_part_is_passed_over),
        TABLE_TEST(a_log_that_ends_before_its_last_checkpoint_is_damaged),
        TABLE_TEST(a_malformed_commit_is_an_error),
        TABLE_TEST(no_mangling_of_a_commit_crashes),
        TABLE_TEST(a_checksum_file_exposes_a_commit_that_lost_lines),
        TABLE_TEST(a_compaction_stands_in_for_its_commits),
        TABLE_TEST(a_known_snapshot_advances_by_the_new_commits_alone),
        TABLE_TEST(a_table_that_was_made_again_is_not_taken_for_the_known_one),
        TABLE_TEST(time_travel_prefers_in_commit_timestamps_to_file_times),
        TABLE_TEST(only_the_catalog_says_which_commits_count),
        TABLE_TEST(clean_up_keeps_what_the_oldest_retained_version_needs),
        TABLE_TEST(unknown_members_and_properties_survive_checkpoints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
