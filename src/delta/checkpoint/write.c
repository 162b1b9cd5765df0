/* Writes a checkpoint of a snapshot:
 *
 *   1. Stream its actions to a temporary file in the log, as lines of JSON: the table's own actions, an add for each
 *      live file, and the tombstones that haven't expired. The Parquet schema grows on the way, to hold members that
 *      other writers added and Tarn doesn't know (schema.h).
 *   2. Have DuckDB turn those lines into a second temporary file, in Parquet.
 *   3. Copy that to <version>.checkpoint.parquet with one upload, so that readers see all of it or none.
 *   4. Point _last_checkpoint at it. That file is only a hint, so a crash before this step loses nothing.
 *
 * The checkpoint is always one file with this classic name, which the protocol allows for V2 checkpoints too. The
 * temporary files are removed whether or not the write succeeds. */
#include "base/log.h"
#include "base/random.h"
#include "base/time.h"
#include "delta/checkpoint/schema.h"
#include "delta/internal/log_maintenance.h"
#include "delta/log/checksum.h"
#include "delta/log/stats.h"
#include "engine/sql.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { BUFFER_BYTES = 1 << 20 };

typedef struct {
    tarn_snapshot *snapshot;
    const tarn_delta_layout *layout;
    tarn_engine *engine;
    tarn_arena *arena;
    tarn_upload *upload;
    tarn_buf lines; // not yet uploaded
    json_t *columns;
    int64_t action_count;
    size_t longest_line_bytes;
    tarn_delta_totals totals;
} writer;

static void close_upload(void *resource) {
    tarn_upload *upload = resource;
    upload->ops->close(upload);
}

static tarn_error *begin_upload(tarn_arena *arena, tarn_store *store, const char *url, tarn_upload **out) {
    TRY(store->ops->upload(store, url, out));
    tarn_arena_defer(arena, close_upload, *out);
    return NULL;
}

static tarn_error *flush(writer *out) {
    tarn_str bytes = tarn_buf_bytes(&out->lines);
    out->lines.size = 0;
    return out->upload->ops->write(out->upload, bytes);
}

static tarn_error *end_line(writer *out, size_t began_at) {
    tarn_buf_text(&out->lines, "}\n");
    out->action_count++;
    out->longest_line_bytes = MAX(out->longest_line_bytes, out->lines.size - began_at);
    return out->lines.size >= BUFFER_BYTES ? flush(out) : NULL;
}

static tarn_error *put_tree(writer *out, const char *name, const json_t *action) {
    size_t began_at = out->lines.size;
    tarn_delta_columns_cover(out->columns, name, action);
    tarn_buf_format(&out->lines, "{\"%s\":%s", name, tarn_json_dump(out->arena, action));
    return end_line(out, began_at);
}

static tarn_error *put_table_actions(writer *out) {
    const tarn_delta_state *state = tarn_delta_state_of(out->snapshot);
    if (tarn_delta_supports(out->layout, DELTA_V2_CHECKPOINT))
        TRY(put_tree(out, "checkpointMetadata",
                     tarn_json_keep(out->arena, json_pack("{sI}", "version", (json_int_t)state->version))));
    TRY(put_tree(out, "protocol", out->layout->protocol_action));
    TRY(put_tree(out, "metaData", out->layout->metadata_action));
    int64_t retention_ms = out->layout->settings.transaction_retention_ms;
    const char *key;
    json_t *action;
    json_object_foreach(state->transactions, key, action) {
        const json_t *updated = json_object_get(action, "lastUpdated");
        bool has_expired = retention_ms != TARN_UNKNOWN && json_is_integer(updated) &&
                           json_integer_value(updated) < tarn_time_now_ms() - retention_ms;
        if (!has_expired) TRY(put_tree(out, "txn", action));
    }
    json_object_foreach(state->domains, key, action) TRY(put_tree(out, "domainMetadata", action));
    return NULL;
}

// As text, which DuckDB casts to the column's type with every digit.
static void put_typed(tarn_buf *json, tarn_arena *scratch, const tarn_field *field, tarn_value value) {
    if (value.form == TARN_NULL) return;
    tarn_buf text = {.arena = scratch};
    for (size_t i = 0; field->type.kind == TARN_BINARY && i < value.bytes.size; i++)
        tarn_buf_format(&text, "\\x%02X", (unsigned char)value.bytes.data[i]);
    if (field->type.kind != TARN_BINARY) tarn_buf_add(&text, tarn_value_format(scratch, &field->type, value));
    if (field->type.kind == TARN_TIMESTAMPTZ) tarn_buf_text(&text, "+00");
    tarn_json_raw_key(json, field->stored_name);
    tarn_json_quote(json, tarn_buf_bytes(&text));
}

static void put_bounds(tarn_buf *json, tarn_arena *scratch, const char *key, tarn_str bounds, tarn_fields fields,
                       bool upper) {
    size_t opened_at = tarn_json_raw_open(json, key);
    EACH(field, fields) {
        tarn_str raw = tarn_json_raw_member(bounds, field->stored_name);
        if (raw.data && field->type.kind == TARN_STRUCT)
            put_bounds(json, scratch, field->stored_name, raw, field->type.children, upper);
        else
            put_typed(json, scratch, field, tarn_delta_stats_bound(scratch, field, raw, upper));
    }
    tarn_json_raw_close(json, opened_at);
}

static void put_counts(tarn_buf *json, const char *key, tarn_str counts, tarn_fields fields) {
    size_t opened_at = tarn_json_raw_open(json, key);
    EACH(field, fields) {
        tarn_str raw = tarn_json_raw_member(counts, field->stored_name);
        int64_t count = tarn_json_raw_i64(raw, TARN_UNKNOWN);
        if (field->type.kind == TARN_STRUCT)
            put_counts(json, field->stored_name, raw, field->type.children);
        else if (count != TARN_UNKNOWN)
            tarn_json_raw_put_i64(json, field->stored_name, count);
    }
    tarn_json_raw_close(json, opened_at);
}

// Adds the statistics and partition values again as typed structs, for delta.checkpoint.writeStatsAsStruct.
static tarn_error *put_parsed(writer *out, const tarn_delta_action *action) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_buf *json = &out->lines;
    size_t opened_at = tarn_json_raw_open(json, "stats_parsed");
    tarn_json_raw_put(json, "numRecords", tarn_json_raw_member(action->stats, "numRecords"));
    put_bounds(json, &scratch, "minValues", tarn_json_raw_member(action->stats, "minValues"),
               out->layout->schema.fields, false);
    put_bounds(json, &scratch, "maxValues", tarn_json_raw_member(action->stats, "maxValues"),
               out->layout->schema.fields, true);
    put_counts(json, "nullCount", tarn_json_raw_member(action->stats, "nullCount"), out->layout->schema.fields);
    tarn_json_raw_put(json, "tightBounds", tarn_json_raw_member(action->stats, "tightBounds"));
    tarn_json_raw_close(json, opened_at);

    const tarn_partitioning *partitioning = &out->layout->partitioning;
    const tarn_value *values;
    TRY(tarn_delta_partition_parse(&scratch, partitioning, action, &values));
    opened_at = tarn_json_raw_open(json, "partitionValues_parsed");
    for (size_t i = 0; i < partitioning->fields.count; i++)
        put_typed(json, &scratch, partitioning->fields.items[i].source, values[i]);
    tarn_json_raw_close(json, opened_at);
    return NULL;
}

// Adds the action's unknown members to the schema. Most actions have none, and are passed over without being parsed.
static void cover_extra(writer *out, const tarn_delta_action *action) {
    for (tarn_json_members member = tarn_json_members_of(action->extra); tarn_json_members_next(&member);) {
        if (tarn_json_members_at(&member, "tags") || tarn_json_members_at(&member, "clusteringProvider")) continue;
        json_auto_t *extra = json_loadb(action->extra.data, action->extra.size, 0, NULL);
        json_object_del(extra, "tags");
        tarn_delta_columns_cover(out->columns, tarn_delta_action_names[action->kind], extra);
        return;
    }
}

static tarn_error *put_file_action(writer *out, const tarn_delta_action *action) {
    tarn_delta_action kept = *action;
    kept.data_change = false;
    if (kept.kind == DELTA_REMOVE) kept.stats = (tarn_str){0};
    cover_extra(out, action);
    size_t began_at = out->lines.size;
    tarn_buf_char(&out->lines, '{');
    tarn_json_raw_open(&out->lines, tarn_delta_action_names[kept.kind]);
    tarn_delta_action_put_members(&out->lines, &kept);
    if (kept.kind == DELTA_ADD && out->layout->settings.stats_as_struct) TRY(put_parsed(out, action));
    tarn_buf_char(&out->lines, '}');
    return end_line(out, began_at);
}

static tarn_error *write_lines(writer *out, const char *url) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_delta_actions live, tombstones;
    TRY(tarn_delta_reconcile(out->snapshot, out->engine, &scratch, DELTA_ADD, &live));
    TRY(tarn_delta_reconcile(out->snapshot, out->engine, &scratch, DELTA_REMOVE, &tombstones));
    TRY(begin_upload(&scratch, out->snapshot->ref.store, url, &out->upload));
    TRY(put_table_actions(out));
    EACH(action, live) {
        out->totals.file_count++;
        out->totals.size_bytes += (*action)->size_bytes;
        TRY(put_file_action(out, *action));
    }
    int64_t expired_before_ms = tarn_time_now_ms() - out->layout->settings.file_retention_ms;
    EACH(action, tombstones)
        if ((*action)->time_ms >= expired_before_ms) TRY(put_file_action(out, *action));
    TRY(flush(out));
    return out->upload->ops->finish(out->upload);
}

static tarn_error *convert(const writer *out, const char *lines_url, const char *parquet_url) {
    tarn_arena *arena = out->arena;
    const tarn_table_ref *ref = &out->snapshot->ref;
    const char *sql = tarn_text_format(arena,
                                       "COPY (FROM read_json(%s, format = 'newline_delimited', compression = "
                                       "'uncompressed', hive_partitioning = false, "
                                       "maximum_object_size = %zu, columns = %s)) TO %s (FORMAT parquet, COMPRESSION "
                                       "'%s', ROW_GROUP_SIZE 32768, USE_TMP_FILE false)",
                                       tarn_delta_engine_path_sql(arena, ref, lines_url),
                                       MAX(out->longest_line_bytes * 2, (size_t)BUFFER_BYTES),
                                       tarn_delta_columns_sql(arena, out->columns),
                                       tarn_sql_literal(arena, tarn_store_engine_path(ref->store, arena, parquet_url)),
                                       out->layout->settings.compression);
    return tarn_engine_run(out->engine, sql);
}

static tarn_error *copy(tarn_store *store, const char *from, const char *to, int64_t *size_bytes) {
    enum { COPIED_AT_ONCE_BYTES = 8 * BUFFER_BYTES };
    SCOPED(tarn_arena) scratch = {0};
    tarn_object source;
    tarn_upload *upload;
    TRY(store->ops->stat(store, from, &source));
    TRY(begin_upload(&scratch, store, to, &upload));
    *size_bytes = source.size_bytes;
    char *buffer = NEW_ARRAY(&scratch, char, (size_t)MIN(source.size_bytes, COPIED_AT_ONCE_BYTES));
    for (int64_t offset = 0; offset < source.size_bytes; offset += COPIED_AT_ONCE_BYTES) {
        size_t size = (size_t)MIN(source.size_bytes - offset, COPIED_AT_ONCE_BYTES);
        TRY(store->ops->read(store, from, offset, size, buffer));
        TRY(upload->ops->write(upload, (tarn_str){buffer, size}));
    }
    return upload->ops->finish(upload);
}

static tarn_error *write_checkpoint(writer *out, const char *lines_url, const char *parquet_url) {
    tarn_snapshot *snapshot = out->snapshot;
    tarn_store *store = snapshot->ref.store;
    const char *url = tarn_delta_log_version_url(out->arena, &snapshot->ref, snapshot->version, "checkpoint.parquet");
    // Readers cache a file by its name, so one that is there stays as it is.
    tarn_error *err = store->ops->stat(store, url, &(tarn_object){0});
    if (!tarn_error_catch(&err, TARN_NOT_FOUND)) return err;
    int64_t size_bytes;
    TRY(write_lines(out, lines_url));
    TRY(convert(out, lines_url, parquet_url));
    TRY(copy(store, parquet_url, url, &size_bytes));
    const char *hint = tarn_text_format(out->arena,
                                        "{\"version\":%" PRId64 ",\"size\":%" PRId64 ",\"sizeInBytes\":%" PRId64
                                        ",\"numOfAddFiles\":%" PRId64 "}\n",
                                        snapshot->version, out->action_count, size_bytes, out->totals.file_count);
    TRY(store->ops->put(store, tarn_delta_log_url(out->arena, &snapshot->ref, "_last_checkpoint"), tarn_str_of(hint)));
    // With every file at hand, checksums can resume where a writer without them broke the chain.
    bool resumes = !tarn_delta_state_of(snapshot)->totals.known && tarn_delta_checksum_is_cheap(&snapshot->ref);
    return resumes ? tarn_delta_checksum_write(snapshot, out->totals) : NULL;
}

tarn_error *tarn_delta_checkpoint_write(tarn_snapshot *snapshot, tarn_engine *engine) {
    SCOPED(tarn_arena) arena = {0};
    const tarn_delta_layout *layout = tarn_delta_state_of(snapshot)->layout;
    writer out = {.snapshot = snapshot,
                  .layout = layout,
                  .engine = engine,
                  .arena = &arena,
                  .lines = {.arena = &arena},
                  .columns = tarn_delta_columns_new(&arena, layout)};
    tarn_strings scratch = {0};
    for (int i = 0; i < 2; i++)
        PUSH(&arena, &scratch,
             tarn_delta_log_url(&arena, &snapshot->ref,
                                tarn_text_format(&arena, ".tarn-%s.tmp", tarn_random_uuid(&arena))));
    tarn_error *err = write_checkpoint(&out, scratch.items[0], scratch.items[1]);
    tarn_warn_error(snapshot->ref.store->ops->remove(snapshot->ref.store, scratch));
    TRY_CTX(err, "writing a checkpoint of table \"%s\"", snapshot->ref.name);
    return NULL;
}
