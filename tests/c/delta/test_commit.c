/* The protocol that a table gets, and what its commits say. */
#include "base/time.h"
#include "base/url.h"
#include "fixture.h"
#include "support/database.h"

#include <string.h>

static const char *features_of(const tarn_snapshot *snapshot) {
    return tarn_text_join(arena, snapshot->features, ", ");
}

static tarn_snapshot *alter(tarn_snapshot *base, tarn_alteration alteration) {
    tarn_snapshot *draft = NULL;
    assert_succeeds(delta->alter(base, test_engine(), &alteration, &draft));
    return commit((tarn_change){.base = base, .draft = tarn_snapshot_keep(arena, draft)});
}

static tarn_snapshot *set(tarn_snapshot *base, const char *key, const char *value) {
    tarn_alteration alteration = {TARN_SET_PROPERTIES};
    PUSH(arena, &alteration.properties, (tarn_property){key, value});
    return alter(base, alteration);
}

#define LISTING "writer version 7, appendOnly, invariants, "

static void a_new_table_gets_the_lowest_protocol_that_it_needs(void **state) {
    static const char *const cases[][2] = {
        {"", "reader version 1, writer version 2"},
        {"delta.enableDeletionVectors=false&delta.columnMapping.mode=none", "reader version 1, writer version 2"},
        {"delta.constraints.c=id > 0", "reader version 1, writer version 3"},
        {"DELTA.enablechangedatafeed=TRUE", "reader version 1, writer version 4"},
        {"delta.columnMapping.mode=id", "reader version 2, writer version 5"},
        {"delta.minReaderVersion=2&delta.minWriterVersion=6", "reader version 2, writer version 6"},
        {"delta.enableRowTracking=true", "reader version 1, " LISTING "domainMetadata, rowTracking"},
        {"delta.checkpointPolicy=v2", "reader version 3, " LISTING "v2Checkpoint"},
        {"delta.feature.typeWidening=supported", "reader version 3, " LISTING "typeWidening"},
        {"delta.universalFormat.enabledFormats=iceberg", "reader version 2, " LISTING "columnMapping, icebergCompatV2"},
    };
    EACH_CASE(item, cases) {
        tarn_snapshot *draft = NULL;
        assert_succeeds(try_define(NULL, (*item)[0], &draft));
        assert_string_equal(features_of(draft), (*item)[1]);
    }
}

static void an_upgrade_lists_what_the_old_versions_implied(void **state) {
    tarn_snapshot *snapshot = set(create("delta.columnMapping.mode=name"), "delta.enableDeletionVectors", "true");
    assert_string_equal(features_of(snapshot),
                        "reader version 3, " LISTING
                        "checkConstraints, changeDataFeed, generatedColumns, columnMapping, deletionVectors");
    assert_non_null(strstr(get_log(1, "json"), json("'readerFeatures':['columnMapping','deletionVectors']")));
    assert_string_equal(features_of(set(snapshot, "delta.enableDeletionVectors", NULL)), features_of(snapshot));
}

static void catalog_managed_commits_are_asked_for_by_a_property(void **state) {
    tarn_snapshot *draft = NULL;
    assert_fails(try_define(NULL, "delta.feature.catalogManaged=supported", &draft), TARN_UNSUPPORTED,
                 "does not decide commits");
    table.coordinator = TARN_BY_EITHER;
    assert_succeeds(try_define(NULL, "", &draft));
    assert_int_equal(draft->ref.coordinator, TARN_BY_STORE);
    assert_succeeds(try_define(NULL, "delta.feature.catalogManaged=supported", &draft));
    assert_int_equal(draft->ref.coordinator, TARN_BY_CATALOG);
    assert_string_equal(features_of(draft),
                        "reader version 3, " LISTING "inCommitTimestamp, vacuumProtocolCheck, catalogManaged");
}

static void what_is_unknown_is_refused_by_name(void **state) {
    static const struct {
        const char *log;
        bool is_readable;
        const char *message;
    } cases[] = {
        {PROTOCOL("'teleport'", "'teleport'"), false, "reader feature \"teleport\""},
        {"{'protocol':{'minReaderVersion':4,'minWriterVersion':7}}", false, "reader version 4"},
        {METADATA(COLUMN("id", "interval year"), "", ""), false, "type \"interval year\""},
        {METADATA(
             "{`name`:`x`,`type`:`string`,`metadata`:{`delta.typeChanges`:[{`fromType`:`long`,`toType`:`string`}]}}",
             "", ""),
         false, "from \"long\" to \"string\""},
        {PROTOCOL("", "'appendOnly','teleport'"), true, "writer feature \"teleport\""},
        {"{'protocol':{'minReaderVersion':1,'minWriterVersion':8}}", true, "writer version 8"},
        {METADATA(COLUMN("id", "long"), "", "'delta.constraints.c':'my_udf(id)'"), true, "function my_udf"},
    };
    put_commit(0, PLAIN_TABLE);
    EACH_CASE(item, cases) {
        put_commit(1, item->log);
        tarn_error *err =
            item->is_readable ? delta->check_writable(open_latest(NULL)) : try_open((tarn_as_of){0}, NULL, NULL);
        assert_fails(err, TARN_UNSUPPORTED, item->message);
    }
    assert_succeeds(delta->check_writable(alter(open_latest(NULL), (tarn_alteration){TARN_DROP_CHECK, .name = "C"})));
}

static void invariants_and_features_that_only_other_engines_set_are_obeyed(void **state) {
    put_commit(0, PROTOCOL("'vacuumProtocolCheck'",
                           "'invariants','materializePartitionColumns','vacuumProtocolCheck','checkpointProtection'")
                      METADATA("{`name`:`x`,`type`:`long`,`metadata`:{`delta.invariants`:`{\\\\`expression\\\\`:{\\\\`"
                               "expression\\\\`:\\\\`x > 3\\\\`}}`}}," COLUMN("p", "long"),
                               "'p'", ""));
    put_commit(1, ADD("a"));
    tarn_snapshot *snapshot = open_latest(NULL);
    assert_succeeds(delta->check_writable(snapshot));
    assert_string_equal(snapshot->rules.checks.items[0].sql, "(\"x\" > 3)");
    assert_true(snapshot->partitioning.sources_in_files);
    for (int version = 0; version <= 1; version++) set_modified_ms(log_url(version, "json"), 1000);
    assert_succeeds(delta->checkpoint(snapshot, test_engine()));
    assert_true(has_log(0, "json"));

    put_commit(2, PROTOCOL("'columnMapping'", "'icebergCompatV1'") METADATA(
                      COLUMN("p", "long") "," COLUMN("x", "long"), "'p'", "'delta.enableIcebergCompatV1':'true'"));
    assert_fails(delta->check_writable(open_latest(NULL)), TARN_UNSUPPORTED, "partition column \"p\" is not last");
}

static void a_vacuum_stops_at_an_unknown_writer_feature(void **state) {
    put_commit(0, PROTOCOL("", "'teleport'") METADATA(COLUMN("id", "long"), "", ""));
    assert_succeeds(delta->needed_files(open_latest(NULL), test_engine(), arena, TARN_UNKNOWN, &(tarn_objects){0}));
    assert_fails(delta->needed_files(open_latest(NULL), test_engine(), arena, 0, &(tarn_objects){0}), TARN_UNSUPPORTED,
                 "teleport");
}

static void an_append_needs_neither_a_request_nor_a_file_list(void **state) {
    assert_succeeds(delta->checkpoint(
        append(create("delta.enableRowTracking=true&delta.enableInCommitTimestamps=true"), "a"), test_engine()));
    tarn_snapshot *snapshot = open_latest(NULL);
    remove_log(1, "checkpoint.parquet");
    request_count = 0;
    append(snapshot, "b");
    assert_int_equal(request_count, 0);
    assert_non_null(strstr(get_log(2, "json"), json("'baseRowId':10,'defaultRowCommitVersion':2")));
    assert_non_null(strstr(get_log(2, "crc"), json("'tableSizeBytes':200,'numFiles':2")));
}

static void enabling_row_tracking_numbers_the_stored_rows(void **state) {
    tarn_snapshot *before = append(append(create(""), "a"), "b");
    tarn_snapshot *after = append(set(before, "delta.enableRowTracking", "true"), "c");
    tarn_files files = list_files(after);
    assert_int_equal(files.count, 3);
    for (size_t i = 0; i < files.count; i++) assert_int_equal(files.items[i]->first_row_id, i * 10);
    tarn_effects effects;
    assert_succeeds(delta->effects(after, test_engine(), arena, before, &effects));
    assert_true(effects.items[0].alters && effects.items[0].rearranges);
    assert_false(effects.items[1].alters || effects.items[1].rearranges);
}

static void in_commit_timestamps_begin_after_the_last_file_time(void **state) {
    create("");
    set_modified_ms(log_url(0, "json"), 4000000000000);
    tarn_snapshot *snapshot = append(set(open_latest(NULL), "delta.enableInCommitTimestamps", "true"), "a");
    assert_string_equal(tarn_properties_get(&snapshot->properties, "delta.inCommitTimestampEnablementVersion"), "1");
    assert_string_equal(tarn_properties_get(&snapshot->properties, "delta.inCommitTimestampEnablementTimestamp"),
                        "4000000000001");
    assert_true(tarn_text_starts(get_log(2, "json"), json("{'commitInfo':{'inCommitTimestamp':4000000000002,")));
}

static void an_identity_moves_past_every_value_that_is_written(void **state) {
    static const struct {
        int64_t step, furthest, next;
    } cases[] = {{10, 100, 110}, {10, 131, 150}, {10, 50, 100}, {-10, 100, 90}, {-10, 69, 50}, {-10, 150, 100}};
    EACH_CASE(item, cases) {
        tarn_identity identity = {100, item->step, true};
        tarn_definition definition = {0};
        PUSH(arena, &definition.schema.fields, (tarn_field){.name = "id", .type = {TARN_INT64}, .identity = &identity});
        tarn_change change = {0};
        assert_succeeds(tarn_store_remove_folder(table.store, table.location));
        assert_succeeds(delta->define(&table, NULL, &definition, &change.draft));
        tarn_file *file = written_file(tarn_snapshot_keep(arena, change.draft), "a");
        tarn_value value = tarn_value_integer(item->furthest);
        PUSH(arena, &file->written_stats, (tarn_column_stats){change.draft->schema.fields.items, {value, value}});
        PUSH(arena, &change.added, file);
        assert_int_equal(commit(change)->schema.fields.items[0].identity->next, item->next);
    }
}

static void a_replacement_keeps_the_identity_of_the_table_and_of_unchanged_columns(void **state) {
    tarn_snapshot *before = append(create("delta.columnMapping.mode=name&owner=ana"), "a"), *draft = NULL;
    tarn_definition definition = {0};
    PUSH(arena, &definition.schema.fields, (tarn_field){.name = "note", .id = TARN_NO_ID, .type = {TARN_STRING}});
    PUSH(arena, &definition.schema.fields, (tarn_field){.name = "id", .id = TARN_NO_ID, .type = {TARN_STRING}});
    assert_succeeds(delta->define(&table, before, &definition, &draft));
    assert_int_equal(list_files(tarn_snapshot_keep(arena, draft)).count, 0);
    tarn_snapshot *after = commit((tarn_change){.base = before, .draft = draft, .replaces = true});
    assert_string_equal(after->table_id, before->table_id);
    assert_string_equal(after->schema.fields.items[0].stored_name, before->schema.fields.items[1].stored_name);
    assert_int_equal(after->schema.fields.items[0].id, 2);
    assert_int_equal(after->schema.fields.items[1].id, 3);
    assert_null(tarn_properties_get(&after->properties, "owner"));
    assert_int_equal(list_files(after).count, 0);
}

static void a_restore_commits_only_the_difference(void **state) {
    tarn_snapshot *past = append(append(create(""), "a"), "b");
    tarn_change change = {.base = append(past, "c")};
    PUSH(arena, &change.removed, list_files(past).items[1]);
    tarn_snapshot *present = commit(change), *draft = NULL;
    assert_succeeds(delta->alter(present, test_engine(), &(tarn_alteration){TARN_RESTORE, .target = past}, &draft));
    change = (tarn_change){.base = present, .draft = tarn_snapshot_keep(arena, draft)};
    assert_fails(delta->prepare(present, test_engine(), arena, &change, &(tarn_commit){0}), TARN_INVALID,
                 "/b\" is gone");
    assert_succeeds(table.store->ops->put(table.store, list_files(past).items[1]->url, STR("rows")));
    tarn_effects effects;
    assert_succeeds(delta->effects(commit(change), test_engine(), arena, present, &effects));
    assert_string_equal(names_of(effects.items[0].added), "b");
    assert_string_equal(names_of(effects.items[0].removed), "c");
}

static void a_bare_removal_still_has_its_partition(void **state) {
    put_commit(0, LEGACY_PROTOCOL METADATA(COLUMN("id", "long") "," COLUMN("p", "integer"), "'p'", "")
                      ADD_WITH("a", "'partitionValues':{'P':'7'}"));
    put_commit(1, REMOVE("a"));
    tarn_effects effects;
    assert_succeeds(delta->effects(open_latest(NULL), test_engine(), arena, NULL, &effects));
    assert_int_equal(effects.items[1].removed.items[0]->partition[0].integer, 7);
}

static bool is_needed(tarn_snapshot *snapshot, int64_t since_ms, const char *name) {
    tarn_objects needed;
    assert_succeeds(delta->needed_files(snapshot, test_engine(), arena, since_ms, &needed));
    EACH(object, needed)
        if (tarn_text_equal(tarn_url_below(table.location, object->url), name)) return true;
    return false;
}

static void a_removed_file_is_needed_from_its_removal_on(void **state) {
    tarn_snapshot *snapshot = append(create("delta.checkpointInterval=2"), "old");
    set_modified_ms(log_url(1, "json"), 1000);
    tarn_change change = {.base = snapshot, .removed = list_files(snapshot)};
    PUSH(arena, &change.added, written_file(snapshot, "new"));
    PUSH(arena, &change.change_files, written_file(snapshot, "_change_data/c"));
    commit(change);
    snapshot = open_latest(NULL);
    int64_t now_ms = tarn_time_now_ms();
    assert_true(is_needed(snapshot, now_ms - 60000, "old") && is_needed(snapshot, now_ms - 60000, "_change_data/c"));
    assert_false(is_needed(snapshot, now_ms + 60000, "old") || is_needed(snapshot, now_ms + 60000, "_change_data/c"));
    assert_true(is_needed(snapshot, now_ms + 60000, "new"));
    remove_log(2, "json"); // the checkpoint's tombstone is enough
    assert_true(is_needed(open_latest(NULL), now_ms - 60000, "old"));
}

static void vacuum_leaves_hidden_files_alone(void **state) {
    put_commit(0, LEGACY_PROTOCOL METADATA(COLUMN("id", "long") "," COLUMN("_p", "integer"), "'_p'", ""));
    static const char *const data[] = {"a.parquet", "_p=1/a.parquet", "_change_data/_p=1/a.parquet",
                                       "deletion_vector_1.bin", "_delta_log/.tarn-1.tmp"};
    static const char *const hidden[] = {"_delta_log/0.json", "_checkpoints/a", "x/.keep", "_p=1/_SUCCESS",
                                         "metadata/v1.metadata.json"};
    EACH_CASE(path, data) assert_true(delta->may_vacuum(open_latest(NULL), *path));
    EACH_CASE(path, hidden) assert_false(delta->may_vacuum(open_latest(NULL), *path));
}

static void history_reads_the_metrics_of_other_engines(void **state) {
    static const struct {
        const char *info;
        tarn_row_counts want;
    } cases[] = {
        {"'operation':'WRITE','operationParameters':{'mode':'Append'},'operationMetrics':{'numOutputRows':'5'}",
         {5, 0, 0, 0}},
        {"'operation':'WRITE','operationParameters':{'mode':'Overwrite'},'operationMetrics':{'num_added_rows':5}",
         {5, 0, -1, -1}},
        {"'operation':'DELETE','operationMetrics':{'numDeletedRows':'2','numCopiedRows':'8'}", {0, 0, 2, 8}},
        {"'operation':'UPDATE','operationMetrics':{'num_updated_rows':3,'num_copied_rows':7}", {0, 3, 0, 7}},
        {"'operation':'MERGE','operationMetrics':{'numOutputRows':'9','numTargetRowsInserted':'1','"
         "numTargetRowsUpdated':'2','numTargetRowsDeleted':'3'}",
         {1, 2, 3, -1}},
        {"'operation':['odd'],'operationMetrics':7,'big':1e999", {-1, -1, -1, -1}},
    };
    put_commit(0, PLAIN_TABLE);
    EACH_CASE(item, cases) {
        put_commit(1, tarn_text_format(arena, "{'commitInfo':{%s}}", item->info));
        tarn_history history;
        assert_succeeds(delta->history(open_latest(NULL), arena, TARN_UNKNOWN, &history));
        assert_int_equal(history.count, 2);
        assert_memory_equal(&history.items[0].counts, &item->want, sizeof(item->want));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TABLE_TEST(a_new_table_gets_the_lowest_protocol_that_it_needs),
        TABLE_TEST(an_upgrade_lists_what_the_old_versions_implied),
        TABLE_TEST(catalog_managed_commits_are_asked_for_by_a_property),
        TABLE_TEST(what_is_unknown_is_refused_by_name),
        TABLE_TEST(invariants_and_features_that_only_other_engines_set_are_obeyed),
        TABLE_TEST(a_vacuum_stops_at_an_unknown_writer_feature),
        TABLE_TEST(an_append_needs_neither_a_request_nor_a_file_list),
        TABLE_TEST(enabling_row_tracking_numbers_the_stored_rows),
        TABLE_TEST(in_commit_timestamps_begin_after_the_last_file_time),
        TABLE_TEST(an_identity_moves_past_every_value_that_is_written),
        TABLE_TEST(a_replacement_keeps_the_identity_of_the_table_and_of_unchanged_columns),
        TABLE_TEST(a_restore_commits_only_the_difference),
        TABLE_TEST(a_bare_removal_still_has_its_partition),
        TABLE_TEST(a_removed_file_is_needed_from_its_removal_on),
        TABLE_TEST(vacuum_leaves_hidden_files_alone),
        TABLE_TEST(history_reads_the_metrics_of_other_engines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
