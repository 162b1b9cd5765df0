/* What past commits did. */
#include "iceberg/scan/scan.h"

#include <inttypes.h>
#include <string.h>

/* Tarn's own name for the operation, or else the spec's. */
static const char *operation_of(const tarn_iceberg_snapshot *snapshot) {
    return tarn_iceberg_summary_text(snapshot, ICEBERG_OPERATION) ?: tarn_iceberg_summary_text(snapshot, "operation");
}

static tarn_row_counts counts_of(const tarn_iceberg_snapshot *snapshot) {
    if (tarn_text_equal(operation_of(snapshot), "append"))
        return (tarn_row_counts){.inserted = tarn_iceberg_summary_number(snapshot, "added-records")};
    return (tarn_row_counts){tarn_iceberg_summary_number(snapshot, ICEBERG_OWN_PREFIX "rows-inserted"),
                             tarn_iceberg_summary_number(snapshot, ICEBERG_OWN_PREFIX "rows-updated"),
                             tarn_iceberg_summary_number(snapshot, ICEBERG_OWN_PREFIX "rows-deleted"),
                             tarn_iceberg_summary_number(snapshot, ICEBERG_OWN_PREFIX "rows-copied")};
}

static tarn_history_entry history_entry(tarn_arena *arena, const tarn_iceberg_snapshot *snapshot) {
    const char *engine = tarn_iceberg_summary_text(snapshot, "engine-name"),
               *version = tarn_iceberg_summary_text(snapshot, "engine-version");
    tarn_history_entry entry = {.version = snapshot->sequence_number,
                                .snapshot_id = snapshot->id,
                                .timestamp_ms = snapshot->timestamp_ms,
                                .operation = operation_of(snapshot),
                                .user = tarn_iceberg_summary_text(snapshot, ICEBERG_USER),
                                .engine =
                                    engine && version ? tarn_text_format(arena, "%s/%s", engine, version) : engine,
                                .counts = counts_of(snapshot)};
    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(snapshot->json, "summary"), key, value)
        if (json_is_string(value) && !tarn_text_starts(key, ICEBERG_OWN_PREFIX) && !tarn_text_starts(key, "engine-"))
            PUSH(arena, &entry.details, (tarn_property){key, json_string_value(value)});
    return entry;
}

tarn_error *tarn_iceberg_history(tarn_snapshot *snapshot, tarn_arena *arena, int64_t limit, tarn_history *out) {
    const tarn_iceberg_table *table = tarn_iceberg_table_of(snapshot);
    tarn_iceberg_snapshots lineage = tarn_iceberg_lineage(arena, table->metadata, table->head);
    *out = (tarn_history){0};
    for (size_t i = 0; i < lineage.count && (int64_t)i != limit; i++)
        PUSH(arena, out, history_entry(arena, lineage.items[i]));
    return NULL;
}

/* One side of a difference between two snapshots. */
typedef struct {
    tarn_iceberg_manifests manifests;
    tarn_map paths;
    tarn_files files;
    tarn_map files_by_url;
} side;

static tarn_error *open_side(const tarn_iceberg_table *table, tarn_arena *arena, const tarn_iceberg_snapshot *snapshot,
                             side *out) {
    *out = (side){.paths = {.arena = arena}, .files_by_url = {.arena = arena}};
    TRY(tarn_iceberg_manifests_of(table, arena, snapshot, &out->manifests));
    EACH(manifest, out->manifests) tarn_map_put(&out->paths, manifest->path, manifest);
    return NULL;
}

static bool has_own_deletes(const side *one, const side *other) {
    EACH(manifest, one->manifests)
        if (manifest->content != ICEBERG_DATA && tarn_iceberg_live_files(manifest) &&
            !tarn_map_get(&other->paths, manifest->path))
            return true;
    return false;
}

/* The files of a manifest that both sides have can differ only in their deletes. */
static tarn_error *list_side(const tarn_iceberg_table *table, tarn_arena *arena, side *one, const side *other,
                             bool all) {
    tarn_iceberg_delete_index index;
    TRY(tarn_iceberg_index_deletes(table, arena, one->manifests, &index));
    for (size_t i = one->manifests.count; i--;)
        if (all || !tarn_map_get(&other->paths, one->manifests.items[i].path))
            TRY(tarn_iceberg_list_manifest(&index, arena, &one->manifests.items[i], NULL, &one->files));
    EACH(file, one->files) tarn_map_put(&one->files_by_url, tarn_str_of((*file)->url), *file);
    return NULL;
}

static bool same_deletes(const tarn_iceberg_file *a, const tarn_iceberg_file *b) {
    EACH(ours, a->deletes) {
        bool found = false;
        EACH(theirs, b->deletes)
            found |= (*ours)->vector_offset == (*theirs)->vector_offset && !strcmp((*ours)->url, (*theirs)->url);
        if (!found) return false;
    }
    return a->deletes.count == b->deletes.count;
}

static tarn_files only_in(tarn_arena *arena, const side *one, const side *other) {
    tarn_files files = {0};
    EACH(file, one->files) {
        const tarn_file *in_other = tarn_map_get(&other->files_by_url, tarn_str_of((*file)->url));
        if (!in_other || !same_deletes((*file)->origin, in_other->origin)) PUSH(arena, &files, *file);
    }
    return files;
}

/* Comparing the two states holds for any pair of snapshots: across a rollback, a replacement or an expired stretch. */
static tarn_error *effect_between(const tarn_iceberg_table *table, tarn_arena *arena, const tarn_iceberg_snapshot *from,
                                  const tarn_iceberg_snapshot *to, tarn_effect *out) {
    side before, after;
    TRY(open_side(table, arena, from, &before));
    TRY(open_side(table, arena, to, &after));
    bool deletes_differ = has_own_deletes(&before, &after) || has_own_deletes(&after, &before);
    TRY(list_side(table, arena, &before, &after, deletes_differ));
    TRY(list_side(table, arena, &after, &before, deletes_differ));
    *out = (tarn_effect){.added = only_in(arena, &after, &before), .removed = only_in(arena, &before, &after)};
    if (!to) return NULL;
    out->version = to->sequence_number;
    out->timestamp_ms = to->timestamp_ms;
    out->change_id = tarn_iceberg_summary_text(to, ICEBERG_CHANGE_ID);
    out->operation = operation_of(to);
    out->alters = from && to->parent_id != from->id && to->schema_id != from->schema_id; // replaced or restored
    out->rearranges =
        from && to->parent_id == from->id && tarn_text_equal(tarn_iceberg_summary_text(to, "operation"), "replace");
    if (tarn_iceberg_summary_text(to, ICEBERG_APP_ID))
        PUSH(arena, &out->app_ids, tarn_iceberg_summary_text(to, ICEBERG_APP_ID));
    return NULL;
}

static bool same_rules(const tarn_iceberg_table *a, const tarn_iceberg_table *b) {
    const tarn_iceberg_metadata *ours = a->metadata, *theirs = b->metadata;
    if (ours->format_version != theirs->format_version || ours->schema_id != theirs->schema_id ||
        ours->spec_id != theirs->spec_id || a->base.properties.count != b->base.properties.count)
        return false;
    EACH(property, a->base.properties)
        if (!tarn_text_equal(property->value, tarn_properties_get(&theirs->properties, property->key))) return false;
    return true;
}

/* A commit that only alters the table makes no snapshot, so all such are told as one, last. */
static void add_alteration(const tarn_iceberg_table *table, tarn_arena *arena, const tarn_iceberg_table *since,
                           tarn_effects *out) {
    const char *id = tarn_properties_get(&table->metadata->properties, ICEBERG_CHANGE_ID);
    if (since && tarn_text_equal(id, tarn_properties_get(&since->metadata->properties, ICEBERG_CHANGE_ID))) id = NULL;
    bool alters = since ? !same_rules(table, since) : !out->count;
    if (!alters && !id) return;
    PUSH(arena, out,
         (tarn_effect){.version = table->base.version,
                       .timestamp_ms = table->metadata->last_updated_ms,
                       .change_id = id,
                       .operation = since ? "ALTER TABLE" : "CREATE TABLE",
                       .alters = alters});
}

/* The snapshots to tell, newest first. */
static tarn_error *snapshots_after(const tarn_iceberg_table *table, tarn_arena *arena, const tarn_iceberg_table *since,
                                   tarn_iceberg_snapshots *out) {
    const tarn_iceberg_snapshot *start = since ? since->head : NULL;
    tarn_iceberg_snapshots lineage = tarn_iceberg_lineage(arena, table->metadata, table->head);
    *out = lineage;
    for (out->count = 0; out->count < lineage.count; out->count++) {
        const tarn_iceberg_snapshot *each = lineage.items[out->count];
        if (start && (each->id == start->id || each->sequence_number < start->sequence_number)) return NULL;
    }
    if (since || !out->count ||
        tarn_iceberg_predecessor_id(table->metadata, out->items[out->count - 1]) == TARN_UNKNOWN)
        return NULL;
    int64_t oldest = out->items[out->count - 1]->sequence_number;
    return tarn_error_hint(tarn_fail(TARN_NOT_FOUND, "the versions of table \"%s\" before %" PRId64 " have expired",
                                     table->base.ref.name, oldest),
                           "Changes can be listed from version %" PRId64 " on.", oldest + 1);
}

tarn_error *tarn_iceberg_effects(tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena, tarn_snapshot *since,
                                 tarn_effects *out) {
    (void)engine;
    const tarn_iceberg_table *table = tarn_iceberg_table_of(snapshot), *earlier = tarn_iceberg_table_of(since);
    const tarn_iceberg_snapshot *previous = earlier ? earlier->head : NULL;
    tarn_iceberg_snapshots snapshots;
    *out = (tarn_effects){0};
    TRY(snapshots_after(table, arena, earlier, &snapshots));
    if (since && !snapshots.count && since->snapshot_id != snapshot->snapshot_id) // rolled back
        snapshots = (tarn_iceberg_snapshots){(const tarn_iceberg_snapshot **)&table->head, 1};
    for (size_t i = snapshots.count; i--; previous = snapshots.items[i])
        TRY(effect_between(table, arena, previous, snapshots.items[i], PUSH(arena, out, (tarn_effect){0})));
    add_alteration(table, arena, earlier, out);
    return NULL;
}
