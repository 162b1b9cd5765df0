/* The rows that a range of commits changed, as one query with at most four scans, however many commits there are. */
#include "engine/sql.h"
#include "lake/procedures/call.h"
#include "lake/scan/difference.h"

#include <inttypes.h>
#include <string.h>

enum { FROM, TO };

/* Slices, and for each run of them, a row of VALUES that tells their commit. */
typedef struct {
    tarn_slices slices;
    tarn_strings runs;
} source;

typedef struct {
    tarn_procedure_call *call;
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

static bool survives_alteration(const tarn_field *old, const tarn_fields *fields);

/* A restore can narrow a type. An integer that then doesn't fit is an error to read, never another value. */
static bool reads_exactly(const tarn_type *old, const tarn_type *now) {
    if (tarn_type_widens(old, now) || (old->kind <= TARN_INT64 && tarn_type_widens(now, old))) return true;
    EACH(child, old->children)
        if (!survives_alteration(child, &now->children)) return false;
    return old->kind == now->kind && old->scale == now->scale;
}

/* A column may go, as by DROP COLUMN or a restore, but no other may take its place. */
static bool survives_alteration(const tarn_field *old, const tarn_fields *fields) {
    EACH(field, *fields)
        if (tarn_field_same(old, field)) return reads_exactly(&old->type, &field->type);
    return !tarn_fields_find(fields, old->name);
}

static bool survives_replacement(tarn_arena *arena, const tarn_field *old, const tarn_fields *fields) {
    EACH(field, *fields)
        if (tarn_field_same(old, field))
            return !strcmp(tarn_type_sql(arena, &old->type), tarn_type_sql(arena, &field->type));
    return false;
}

static bool replaces(const tarn_effect *commit) {
    return strstr(commit->operation ?: "", "REPLACE");
}

/* Rows that the commit removed would read as NULLs, or not at all, under other columns. */
static tarn_error *check_same_columns(const feed *f, const tarn_effect *commit) {
    const tarn_fields *fields = &f->table->schema.fields;
    tarn_snapshot *before;
    TRY(open_before(f, commit->version, &before));
    if (!before) return NULL;
    EACH(old, before->schema.fields) {
        if (replaces(commit) ? survives_replacement(f->call->arena, old, fields) : survives_alteration(old, fields))
            continue;
        tarn_error *err = tarn_fail(
            TARN_INVALID, "cannot list changes across version %" PRId64 " of table \"%s\": it replaced column \"%s\"",
            commit->version, f->table->ref.name, old->name);
        return tarn_error_hint(err, "Read all of the table at that version, in place of the rows that you have. Then "
                                    "list the changes after it.");
    }
    return NULL;
}

static tarn_error *add_commit(feed *f, const tarn_effect *commit) {
    tarn_arena *arena = f->call->arena;
    if ((commit->alters || replaces(commit)) && commit->removed.count) TRY(check_same_columns(f, commit));
    tarn_slices came = {0}, went = {0};
    if (commit->change_files.count) {
        EACH(file, commit->change_files) PUSH(arena, &came, (tarn_slice){.file = *file});
        add_run(arena, &f->recorded, came, commit, "");
    } else if (!commit->rearranges) {
        TRY(tarn_rows_only_in(f->table, f->call->engine, arena, commit->added, commit->removed, &came));
        TRY(tarn_rows_only_in(f->table, f->call->engine, arena, commit->removed, commit->added, &went));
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
             tarn_text_format(arena,
                              "SELECT * EXCLUDE (_tarn$tiebreak) FROM (SELECT *, %1$s AS _tarn$tiebreak FROM (%2$s) "
                              "EXCEPT ALL SELECT *, %1$s FROM (%3$s))",
                              tarn_tiebreak_sql(arena, schema),
                              select_sql(f, removed ? &f->went : &f->came, schema, type),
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

static tarn_error *check_column_names(const tarn_snapshot *table) {
    static const char *const added[] = {"_change_type", "_commit_version", "_commit_timestamp"};
    for (size_t i = 0; i < COUNT(added); i++) {
        if (!tarn_fields_find(&table->schema.fields, added[i])) continue;
        tarn_error *err =
            tarn_fail(TARN_INVALID,
                      "cannot list changes of table \"%s\": it has a column \"%s\", which the result needs for itself",
                      table->ref.name, added[i]);
        return tarn_error_hint(err, "Rename the column.");
    }
    return NULL;
}

static tarn_error *changes(tarn_procedure_call *call, const char **sql) {
    tarn_table *table;
    TRY(tarn_procedure_open(call, tarn_argument_version(call, TO), &table));
    if (!table->change.base)
        return tarn_fail(TARN_INVALID, "table \"%s\" has no commit yet", table->change.draft->ref.name);
    feed f = {call, tarn_snapshot_keep(call->arena, tarn_snapshot_retain(table->change.base))};

    int64_t from = tarn_argument_i64(call, FROM, 0);
    tarn_snapshot *since;
    tarn_effects commits = {0};
    TRY(check_column_names(f.table));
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
