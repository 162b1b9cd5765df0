/* The rows that a range of commits changed, as one query with at most four scans, however many commits there are. */
#include "base/map.h"
#include "engine/sql.h"
#include "lake/procedures/call.h"
#include "lake/scan.h"

#include <inttypes.h>
#include <string.h>

enum { FROM, TO };

/* Slices, and for each run of them, a row of VALUES that tells their commit. */
typedef struct {
    tarn_slices slices;
    tarn_strings runs;
} source;

typedef struct {
    tarn_call *call;
    tarn_snapshot *table; // at the end of the range
    tarn_history history; // newest first, back to before the range
    source recorded;      // change files
    source one_way;       // of commits that only added rows, or only removed them
    source came, went;    // of commits that did both: a row in both was merely copied
} feed;

static void add_run(tarn_arena *arena, source *to, tarn_slices slices, const tarn_effect *commit, const char *type) {
    if (!slices.count) return;
    size_t first = to->slices.count;
    EACH(slice, slices) PUSH(arena, &to->slices, *slice);
    PUSH(arena, &to->runs,
         tarn_text_format(arena, "(%zu, %zu, '%s', %" PRId64 ", %" PRId64 ")", first, to->slices.count, type,
                          commit->version, commit->timestamp_ms));
}

/* The rows that are live in one of `files`, and not in the same file among `others`. */
static tarn_error *rows_only_in(const feed *f, tarn_files files, tarn_files others, tarn_slices *out) {
    tarn_arena *arena = f->call->arena;
    tarn_map by_url = {.arena = arena};
    EACH(other, others) tarn_map_put(&by_url, tarn_str_of((*other)->url), *other);
    EACH(file, files) {
        const tarn_file *other = tarn_map_get(&by_url, tarn_str_of((*file)->url));
        tarn_positions *only = NULL;
        if (other) {
            const tarn_positions *here, *there;
            TRY(tarn_deleted_rows(f->table, f->call->engine, arena, *file, &here));
            TRY(tarn_deleted_rows(f->table, f->call->engine, arena, other, &there));
            only = tarn_positions_new(arena);
            tarn_positions_add_all(only, there);
            tarn_positions_remove_all(only, here);
        }
        if (!other || tarn_positions_count(only)) PUSH(arena, out, (tarn_slice){.file = *file, .only = only});
    }
    return NULL;
}

/* `*out` is NULL if the history holds nothing before that version. */
static tarn_error *open_before(const feed *f, int64_t version, tarn_snapshot **out) {
    *out = NULL;
    EACH(entry, f->history) {
        if (entry->version >= version) continue;
        tarn_as_of as_of = {TARN_AT_SNAPSHOT, entry->snapshot_id};
        if (entry->snapshot_id == TARN_UNKNOWN) as_of = (tarn_as_of){TARN_AT_VERSION, entry->version};
        TRY(f->table->format->open(f->call->engine, &f->table->ref, as_of, NULL, out));
        tarn_snapshot_keep(f->call->arena, *out);
        break;
    }
    return NULL;
}

/* Rows that a replacement removed would read as NULLs, or not at all, under other columns. */
static tarn_error *check_same_columns(const feed *f, const tarn_effect *replacement) {
    tarn_arena *arena = f->call->arena;
    tarn_snapshot *before;
    TRY(open_before(f, replacement->version, &before));
    if (!before) return NULL;
    EACH(old, before->schema.fields) {
        const tarn_field *now = NULL;
        EACH(field, f->table->schema.fields)
            if (tarn_field_same(old, field)) now = field;
        if (now && tarn_text_equal(tarn_type_sql(arena, &old->type), tarn_type_sql(arena, &now->type))) continue;
        tarn_error *err = tarn_fail(
            TARN_INVALID, "cannot list changes across version %" PRId64 " of table \"%s\": it replaced column \"%s\"",
            replacement->version, f->table->ref.name, old->name);
        return tarn_error_hint(err, "Choose a range that ends before that version, or starts after it.");
    }
    return NULL;
}

static tarn_error *add_commit(feed *f, const tarn_effect *commit) {
    tarn_arena *arena = f->call->arena;
    bool may_replace = commit->alters || strstr(commit->operation ?: "", "REPLACE");
    if (may_replace && commit->removed.count) TRY(check_same_columns(f, commit));
    tarn_slices came = {0}, went = {0};
    if (commit->change_files.count) {
        EACH(file, commit->change_files) PUSH(arena, &came, (tarn_slice){.file = *file});
        add_run(arena, &f->recorded, came, commit, "");
    } else if (!commit->rearranges) {
        TRY(rows_only_in(f, commit->added, commit->removed, &came));
        TRY(rows_only_in(f, commit->removed, commit->added, &went));
        add_run(arena, went.count ? &f->came : &f->one_way, came, commit, "insert");
        add_run(arena, came.count ? &f->went : &f->one_way, went, commit, "delete");
    }
    return NULL;
}

static const char *select_sql(const feed *f, const source *from, const tarn_schema *schema, const char *type_sql) {
    tarn_arena *arena = f->call->arena;
    tarn_buf sql = {.arena = arena};
    tarn_buf_text(&sql, "SELECT ");
    EACH(field, f->table->schema.fields) tarn_buf_format(&sql, "data.%s, ", tarn_sql_identifier(arena, field->name));
    tarn_buf_format(&sql,
                    "%s AS _change_type, run.version::BIGINT AS _commit_version, "
                    "make_timestamptz(run.ms::BIGINT * 1000) AS _commit_timestamp "
                    "FROM (SELECT *, " TARN_FILE_COLUMN " AS _tarn$slice FROM %s) data "
                    "JOIN (SELECT *, unnest(range(start, stop)) AS slice FROM (VALUES %s) runs(start, stop, type, "
                    "version, ms)) run "
                    "ON data._tarn$slice = run.slice",
                    type_sql, tarn_scan_slices_sql(arena, f->table, schema, from->slices),
                    from->runs.count ? tarn_text_join(arena, from->runs, ", ") : "(0, 0, '', 0, 0)");
    return tarn_buf_finish(&sql);
}

static const tarn_schema *change_file_schema(tarn_arena *arena, const tarn_schema *columns) {
    tarn_schema *schema = NEW(arena, tarn_schema);
    *schema = tarn_schema_copy(arena, columns);
    tarn_field *type =
        PUSH(arena, &schema->fields, (tarn_field){.name = "_change_type", .id = TARN_NO_ID, .type = {TARN_STRING}});
    PUSH(arena, &type->aliases, type->name);
    tarn_schema_link(schema);
    return schema;
}

static const char *feed_sql(const feed *f) {
    tarn_arena *arena = f->call->arena;
    const tarn_schema *schema = &f->table->schema;
    tarn_strings parts = {0};
    PUSH(arena, &parts, select_sql(f, &f->one_way, schema, "run.type"));
    if (f->recorded.slices.count)
        PUSH(arena, &parts, select_sql(f, &f->recorded, change_file_schema(arena, schema), "data._change_type"));
    for (int removed = 0; removed <= 1 && f->came.slices.count; removed++) {
        const char *type = removed ? "'delete'" : "'insert'";
        PUSH(arena, &parts,
             tarn_text_format(arena, "(%s EXCEPT ALL %s)", select_sql(f, removed ? &f->went : &f->came, schema, type),
                              select_sql(f, removed ? &f->came : &f->went, schema, type)));
    }
    return tarn_text_join(arena, parts, " UNION ALL ");
}

/* Reads the history that the range needs, and turns a snapshot id into its version. */
static tarn_error *find_start(feed *f, int64_t *from) {
    int64_t last = f->table->version;
    bool is_version = *from <= last + 1; // one past the end is an empty range, as a follower that is up to date asks
    if (*from < 0) return tarn_fail(TARN_INVALID, "a version cannot be negative");
    TRY(f->table->format->history(f->table, f->call->arena, is_version ? last - *from + 2 : TARN_UNKNOWN, &f->history));
    if (is_version) return NULL;
    EACH(entry, f->history) {
        if (entry->snapshot_id != *from) continue;
        *from = entry->version;
        return NULL;
    }
    return tarn_fail(TARN_INVALID,
                     "cannot list changes of table \"%s\" from version %" PRId64 ": the range ends at %" PRId64,
                     f->table->ref.name, *from, last);
}

static tarn_error *changes(tarn_call *call, const char **sql) {
    tarn_table *table;
    TRY(tarn_call_open(call, tarn_call_version(call, TO), &table));
    if (!table->change.base)
        return tarn_fail(TARN_INVALID, "table \"%s\" has no commit yet", table->change.draft->ref.name);
    feed f = {call, tarn_snapshot_keep(call->arena, tarn_snapshot_retain(table->change.base))};

    int64_t from = tarn_call_i64(call, FROM, 0);
    tarn_snapshot *since;
    tarn_effects commits = {0};
    TRY(find_start(&f, &from));
    TRY(open_before(&f, from, &since));
    TRY(f.table->format->effects(f.table, call->engine, call->arena, since, &commits));
    EACH(commit, commits) {
        if (commit->version >= from) TRY(add_commit(&f, commit));
    }
    *sql = feed_sql(&f);
    return NULL;
}

const tarn_procedure tarn_changes_procedure = {
    .name = "tarn_changes",
    .summary = "The rows that a range of versions inserted, updated and deleted",
    .parameters = SLOTS({"from", TARN_INT64}, {"to", TARN_INT64}),
    .columns = NO_SLOTS,
    .expand = changes,
};
