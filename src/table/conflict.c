#include "table/conflict.h"

#include "base/map.h"

#include <inttypes.h>

/* A change against one concurrent commit. */
typedef struct {
    tarn_change *change;
    const tarn_effect *other;
    tarn_inspector *inspector;
    tarn_arena *arena;
    tarn_map added, removed; // the concurrent commit's files, by URL
} contest;

static tarn_error *conflict(const contest *c, const char *action) {
    const tarn_snapshot *table = c->change->draft;
    tarn_error *err = tarn_fail(TARN_CONFLICT, "conflict: version %" PRId64 " of table \"%s\" (%s) %s",
                                c->other->version, table->ref.name, c->other->operation ?: "by another writer", action);
    return tarn_error_hint(err, "Run the transaction again.");
}

static tarn_map index_by_url(tarn_arena *arena, tarn_files files) {
    tarn_map map = {.arena = arena};
    EACH(file, files) tarn_map_put(&map, tarn_str_of((*file)->url), *file);
    return map;
}

static const tarn_file *counterpart(const tarn_map *files, const tarn_file *file) {
    return tarn_map_get(files, tarn_str_of(file->url));
}

/* The rows that are live in one state of a file, and deleted in another. */
static tarn_error *rows_lost(const contest *c, const tarn_file *live, const tarn_file *deleted, tarn_positions **out) {
    const tarn_positions *few = NULL, *many = NULL;
    *out = tarn_positions_new(c->arena);
    if (deleted->deleted_count == 0) return NULL;
    TRY(c->inspector->deleted_rows(c->inspector, c->arena, deleted, &many));
    if (live->deleted_count != 0) TRY(c->inspector->deleted_rows(c->inspector, c->arena, live, &few));
    tarn_positions_add_all(*out, many);
    tarn_positions_remove_all(*out, few);
    return NULL;
}

static tarn_error *check_table(const contest *c) {
    const tarn_change *change = c->change;
    if (!change->base) return conflict(c, "created the table first");
    if (c->other->alters) return conflict(c, "changed the table's definition");
    EACH(app_id, c->other->app_ids) {
        if (tarn_text_equal(*app_id, change->app_id))
            return conflict(c, tarn_text_format(c->arena, "committed a batch of application \"%s\"", *app_id));
    }
    // These remove the files of their base, so even a compaction would leave rows behind.
    bool sets_all_rows = change->replaces || tarn_text_equal(change->operation, "RESTORE");
    if (sets_all_rows && (c->added.count || c->removed.count))
        return conflict(c, "changed the files that this transaction replaces");
    return NULL;
}

static tarn_error *check_writes(const contest *c) {
    EACH(file, c->change->removed) {
        if (counterpart(&c->removed, *file))
            return conflict(c, "changed a file that this transaction rewrites or removes");
    }
    EACH(deletion, c->change->deletions) {
        const tarn_file *was = counterpart(&c->removed, deletion->file), *is = counterpart(&c->added, deletion->file);
        if (!was) continue;
        if (!is) return conflict(c, "removed a file in which this transaction changes rows");
        tarn_positions *gone;
        TRY(rows_lost(c, was, is, &gone));
        if (tarn_positions_overlap(gone, deletion->rows)) return conflict(c, "changed the same rows");
        deletion->file = is;
    }
    return NULL;
}

static bool holds_for_all(const tarn_predicate *reads) {
    EACH(read, reads->children) {
        if (!*read) return true;
    }
    return false;
}

/* Checks the rows that are live in one of `files`, and not in the same file among `others`. */
static tarn_error *check_reads(const contest *c, tarn_files files, const tarn_map *others, const char *action) {
    tarn_predicate reads = {.op = TARN_OR, .children = c->change->reads};
    EACH(file, files) {
        if ((*file)->row_count == 0 || !tarn_file_may_match(*file, &reads)) continue;
        tarn_positions *only = NULL;
        const tarn_file *other = counterpart(others, *file);
        if (other) TRY(rows_lost(c, *file, other, &only));
        if (other && !tarn_positions_count(only)) continue;
        bool matches = holds_for_all(&reads);
        if (!matches) TRY(c->inspector->any_match(c->inspector, *file, only, &reads, &matches));
        if (matches) return conflict(c, action);
    }
    return NULL;
}

tarn_error *tarn_change_rebase(tarn_change *change, tarn_effects concurrent, tarn_inspector *inspector) {
    EACH(other, concurrent) {
        SCOPED(tarn_arena) scratch = {0};
        contest c = {change,
                     other,
                     inspector,
                     &scratch,
                     index_by_url(&scratch, other->added),
                     index_by_url(&scratch, other->removed)};
        TRY(check_table(&c));
        TRY(check_writes(&c));
        // Rows that only move change no answer, and moving them depends on no other rows.
        if (other->rearranges || change->rearranges) continue;
        TRY(check_reads(&c, other->added, &c.removed, "added rows that this transaction would have read"));
        TRY(check_reads(&c, other->removed, &c.added, "changed rows that this transaction read"));
    }
    return NULL;
}
