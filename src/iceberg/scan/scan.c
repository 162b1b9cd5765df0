#include "iceberg/scan/scan.h"

#include "iceberg/manifest/values.h"

#include <math.h>
#include <strings.h>

static int64_t count_in(tarn_avro_value counts, int32_t id) {
    int64_t count;
    return tarn_avro_integer(tarn_avro_lookup(counts, id), &count) && count >= 0 ? count : TARN_UNKNOWN;
}

static bool is_real(const tarn_type *type) {
    return type->kind == TARN_FLOAT || type->kind == TARN_DOUBLE;
}

static bool is_nan(tarn_value value) {
    return value.form == TARN_REAL && isnan(value.real);
}

/* Early writers let NaN into bounds, and some order UUIDs as signed numbers. */
static void drop_unsound_bounds(const tarn_type *type, tarn_stats *stats) {
    bool both = stats->min.form != TARN_NULL && stats->max.form != TARN_NULL;
    bool crossed = both && tarn_value_compare(stats->min, stats->max) > 0;
    if (both && type->kind == TARN_UUID) crossed |= ((stats->min.bytes.data[8] ^ stats->max.bytes.data[8]) & 0x80) != 0;
    if (crossed || is_nan(stats->min) || is_nan(stats->max)) stats->min = stats->max = (tarn_value){0};
}

static void read_stats(const tarn_file *file, const tarn_field *field, tarn_arena *arena, tarn_stats *out) {
    (void)arena;
    const tarn_iceberg_entry *entry = ((const tarn_iceberg_file *)file->origin)->entry;
    *out =
        (tarn_stats){.min = tarn_iceberg_bound_decode(&field->type, tarn_avro_lookup(entry->lower_bounds, field->id)),
                     .max = tarn_iceberg_bound_decode(&field->type, tarn_avro_lookup(entry->upper_bounds, field->id)),
                     .value_count = count_in(entry->value_counts, field->id),
                     .null_count = count_in(entry->null_counts, field->id),
                     .nan_count = is_real(&field->type) ? count_in(entry->nan_counts, field->id) : 0,
                     .size_bytes = count_in(entry->column_sizes, field->id)};
    drop_unsound_bounds(&field->type, out);
}

tarn_iceberg_file tarn_iceberg_file_of(const tarn_iceberg_table *table, const tarn_iceberg_entry *entry) {
    bool has_lineage = entry->first_row_id != TARN_UNKNOWN;
    return (tarn_iceberg_file){.file = {.url = entry->url,
                                        .size_bytes = entry->size_bytes,
                                        .row_count = entry->row_count,
                                        .partitioning = tarn_iceberg_partitioning(table, entry->spec_id),
                                        .partition = entry->partition.items,
                                        .first_row_id = entry->first_row_id,
                                        .row_version = has_lineage ? entry->sequence_number : TARN_UNKNOWN,
                                        .read_stats = read_stats},
                               .entry = entry};
}

const tarn_iceberg_file *tarn_iceberg_origin(const tarn_file *file) {
    return file->read_stats == read_stats ? file->origin : NULL;
}

tarn_error *tarn_iceberg_check_parquet(const tarn_iceberg_entry *entry) {
    if (entry->format.size == 7 && !strncasecmp(entry->format.data, "parquet", 7)) return NULL;
    tarn_error *err = tarn_fail(TARN_UNSUPPORTED, "cannot read file \"%s\": the format %.*s is not supported",
                                entry->url, STR_ARG(entry->format));
    return tarn_error_hint(err, "Rewrite the table's files as Parquet with the engine that wrote them.");
}

static int64_t count_of_flag(tarn_avro_value flag) {
    int64_t is_set;
    return tarn_avro_integer(flag, &is_set) && !is_set ? 0 : TARN_UNKNOWN;
}

// "Manifest Lists", field_summary: there are no bounds where all values are null or NaN.
static tarn_stats stats_of_summary(const tarn_type *type, tarn_avro_value summary) {
    tarn_avro_value lower = tarn_avro_member(summary, 510, "lower_bound"),
                    upper = tarn_avro_member(summary, 511, "upper_bound");
    tarn_stats stats = {.min = tarn_iceberg_bound_decode(type, lower),
                        .max = tarn_iceberg_bound_decode(type, upper),
                        .value_count = TARN_UNKNOWN,
                        .null_count = count_of_flag(tarn_avro_member(summary, 509, "contains_null")),
                        .nan_count = is_real(type) ? count_of_flag(tarn_avro_member(summary, 518, "contains_nan")) : 0};
    if (summary.type && !lower.type && !upper.type && stats.null_count && !stats.nan_count)
        stats.value_count = stats.null_count = 1;
    drop_unsound_bounds(type, &stats);
    return stats;
}

static bool manifest_may_match(const tarn_iceberg_table *table, const tarn_iceberg_manifest *manifest,
                               const tarn_predicate *filter) {
    const tarn_iceberg_spec *spec = tarn_iceberg_find_spec(table->metadata, manifest->spec_id);
    if (!filter || !spec) return true;
    SCOPED(tarn_arena) scratch = {0};
    tarn_stats *summaries = NEW_ARRAY(&scratch, tarn_stats, spec->fields.count);
    tarn_avro_items items = {.rest = manifest->summaries};
    for (size_t i = 0; i < spec->fields.count; i++) {
        tarn_avro_value summary;
        if (!tarn_avro_next(&items, &summary)) return true;
        summaries[i] = stats_of_summary(&spec->fields.items[i].type, summary);
    }
    return tarn_partitions_may_match(tarn_iceberg_partitioning(table, spec->id), summaries, filter);
}

static int64_t deleted_count(tarn_iceberg_entries deletes) {
    if (!deletes.count) return 0;
    bool is_exact = deletes.count == 1 && tarn_iceberg_is_vector(deletes.items[0]) && deletes.items[0]->row_count > 0;
    return is_exact ? deletes.items[0]->row_count : TARN_UNKNOWN;
}

tarn_error *tarn_iceberg_list_manifest(const tarn_iceberg_delete_index *index, tarn_arena *arena,
                                       const tarn_iceberg_manifest *manifest, const tarn_predicate *filter,
                                       tarn_files *out) {
    tarn_iceberg_entries entries;
    if (manifest->content != ICEBERG_DATA || !tarn_iceberg_live_files(manifest)) return NULL;
    TRY(tarn_iceberg_entries_of(index->table, arena, manifest, &entries));
    EACH(entry, entries) {
        if ((*entry)->status == ICEBERG_DELETED) continue;
        tarn_iceberg_file candidate = tarn_iceberg_file_of(index->table, *entry);
        candidate.file.origin = &candidate;
        if (filter && !tarn_file_may_match(&candidate.file, filter)) continue;
        TRY(tarn_iceberg_check_parquet(*entry));
        tarn_iceberg_file *listed = tarn_arena_copy(arena, &candidate, sizeof candidate);
        listed->file.origin = listed;
        listed->manifest_path = manifest->path;
        listed->deletes = tarn_iceberg_deletes_for(index, arena, *entry);
        listed->file.deleted_count = deleted_count(listed->deletes);
        PUSH(arena, out, &listed->file);
    }
    return NULL;
}

tarn_error *tarn_iceberg_list_files(tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena,
                                    const tarn_predicate *filter, tarn_files *out) {
    (void)engine;
    const tarn_iceberg_table *table = tarn_iceberg_table_of(snapshot);
    tarn_iceberg_manifests all, manifests = {0};
    tarn_iceberg_delete_index index;
    *out = (tarn_files){0};
    if (snapshot->ref.planner) return tarn_iceberg_list_planned(table, arena, filter, out);
    TRY(tarn_iceberg_manifests_of(table, arena, table->head, &all));
    EACH(manifest, all)
        if (tarn_iceberg_live_files(manifest) && manifest_may_match(table, manifest, filter))
            PUSH(arena, &manifests, *manifest);
    TRY(tarn_iceberg_prefetch(table, manifests));
    TRY(tarn_iceberg_index_deletes(table, arena, manifests, &index));
    // Oldest first, so that rows come back in the order in which they were added.
    for (size_t i = manifests.count; i--;)
        TRY(tarn_iceberg_list_manifest(&index, arena, &manifests.items[i], filter, out));
    return NULL;
}
