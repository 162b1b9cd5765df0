#include "lake/statement_changes.h"

#include "base/map.h"

void tarn_outcome_release(tarn_outcome *outcome) {
    tarn_arena_release(&outcome->arena);
    *outcome = (tarn_outcome){0};
}

static void release_arena(void *arena) {
    tarn_arena_release(arena);
}

void tarn_table_adopt(tarn_table *table, tarn_arena *arena) {
    pthread_mutex_lock(&table->lock);
    tarn_arena_defer(&table->arena, release_arena, tarn_arena_copy(&table->arena, arena, sizeof(*arena)));
    pthread_mutex_unlock(&table->lock);
    *arena = (tarn_arena){0};
}

/* A file that the transaction itself added just drops out of the change. */
static void remove_files(tarn_table *table, tarn_files removed) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_change *change = &table->change;
    tarn_map gone = {.arena = &scratch};
    EACH(file, removed) {
        tarn_map_put(&gone, tarn_str_of((*file)->url), *file);
        if ((*file)->origin) PUSH(&table->arena, &change->removed, *file);
    }
    size_t kept = 0;
    EACH(file, change->added) {
        if (!tarn_map_get(&gone, tarn_str_of((*file)->url))) change->added.items[kept++] = *file;
    }
    change->added.count = kept;
    kept = 0;
    EACH(deletion, change->deletions) {
        if (!tarn_map_get(&gone, tarn_str_of(deletion->file->url))) change->deletions.items[kept++] = *deletion;
    }
    change->deletions.count = kept;
}

/* A running scan may hold the earlier set, so it is replaced and not changed. */
static void add_deletions(tarn_table *table, const tarn_outcome *outcome) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_change *change = &table->change;
    tarn_map earlier = {.arena = &scratch};
    EACH(deletion, change->deletions) tarn_map_put(&earlier, tarn_str_of(deletion->file->url), deletion);
    EACH(deletion, outcome->deletions) {
        tarn_deletion *before = tarn_map_get(&earlier, tarn_str_of(deletion->file->url));
        if (!before) continue;
        tarn_positions *both = tarn_positions_new(&table->arena);
        tarn_positions_add_all(both, before->rows);
        tarn_positions_add_all(both, deletion->rows);
        before->rows = both;
    }
    EACH(deletion, outcome->deletions) {
        if (!tarn_map_get(&earlier, tarn_str_of(deletion->file->url)))
            PUSH(&table->arena, &change->deletions, *deletion);
    }
}

void tarn_table_apply(tarn_table *table, tarn_outcome *outcome) {
    tarn_table_adopt(table, &outcome->arena);
    pthread_mutex_lock(&table->lock);
    tarn_change *change = &table->change;
    if (outcome->removed.count) remove_files(table, outcome->removed);
    add_deletions(table, outcome);
    EACH(file, outcome->added) PUSH(&table->arena, &change->added, *file);
    EACH(file, outcome->change_files) PUSH(&table->arena, &change->change_files, *file);
    change->counts.inserted += outcome->counts.inserted;
    change->counts.updated += outcome->counts.updated;
    change->counts.deleted += outcome->counts.deleted;
    change->counts.copied += outcome->counts.copied;
    pthread_mutex_unlock(&table->lock);
    tarn_outcome_release(outcome);
}
