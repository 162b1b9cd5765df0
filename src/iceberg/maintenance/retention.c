/* Which snapshots and files a table keeps (spec, "Snapshot Retention Policy"). */
#include "base/time.h"
#include "base/url.h"
#include "iceberg/commit/draft.h"

#include <string.h>

static const int64_t DEFAULT_RETENTION_MS = 5 * 24 * 60 * 60 * 1000L;

tarn_error *tarn_iceberg_retention_ms(tarn_snapshot *snapshot, int64_t *out) {
    *out = DEFAULT_RETENTION_MS;
    return tarn_properties_i64(&snapshot->properties, "history.expire.max-snapshot-age-ms", out);
}

typedef struct {
    const tarn_iceberg_metadata *metadata;
    int64_t now_ms, min_snapshots, max_ref_age_ms;
    bool *kept; // one for each snapshot
} policy;

static void keep(policy *rules, const tarn_iceberg_snapshot *snapshot) {
    if (snapshot) rules->kept[snapshot - rules->metadata->snapshots.items] = true;
}

static bool ref_has_expired(const policy *rules, const tarn_iceberg_ref *ref) {
    int64_t age_ms = ref->max_ref_age_ms != TARN_UNKNOWN ? ref->max_ref_age_ms : rules->max_ref_age_ms;
    return age_ms >= 0 && strcmp(ref->name, ICEBERG_MAIN) != 0 &&
           tarn_iceberg_find_snapshot(rules->metadata, ref->snapshot_id)->timestamp_ms < rules->now_ms - age_ms;
}

/* Age runs from when a snapshot stopped being current, so that a query that began on it has the whole period. */
static void keep_branch(policy *rules, tarn_arena *arena, const tarn_iceberg_ref *ref, int64_t since_ms) {
    int64_t min_count = ref->min_snapshots_to_keep != TARN_UNKNOWN ? ref->min_snapshots_to_keep : rules->min_snapshots;
    if (ref->max_snapshot_age_ms >= 0) since_ms = rules->now_ms - ref->max_snapshot_age_ms;
    tarn_iceberg_snapshots lineage =
        tarn_iceberg_lineage(arena, rules->metadata, tarn_iceberg_find_snapshot(rules->metadata, ref->snapshot_id));
    for (size_t i = 1; i < lineage.count && ((int64_t)i < min_count || lineage.items[i - 1]->timestamp_ms >= since_ms);
         i++)
        keep(rules, lineage.items[i]);
}

static tarn_error *apply_policy(const tarn_iceberg_table *table, tarn_arena *arena, int64_t since_ms, policy *out) {
    const tarn_iceberg_metadata *metadata = table->metadata;
    *out = (policy){metadata, tarn_time_now_ms(), 1, TARN_UNKNOWN, NEW_ARRAY(arena, bool, metadata->snapshots.count)};
    TRY(tarn_properties_i64(&metadata->properties, "history.expire.min-snapshots-to-keep", &out->min_snapshots));
    TRY(tarn_properties_i64(&metadata->properties, "history.expire.max-ref-age-ms", &out->max_ref_age_ms));
    keep(out, table->head);
    EACH(ref, metadata->refs) {
        if (ref_has_expired(out, ref)) continue;
        keep(out, tarn_iceberg_find_snapshot(metadata, ref->snapshot_id));
        if (!strcmp(ref->type, "branch")) keep_branch(out, arena, ref, since_ms);
    }
    // Those that were rolled back, and those staged on no branch.
    for (size_t i = 1; i < metadata->log.count; i++)
        if (metadata->log.items[i].timestamp_ms >= since_ms)
            keep(out, tarn_iceberg_find_snapshot(metadata, metadata->log.items[i - 1].snapshot_id));
    EACH(snapshot, metadata->snapshots)
        if (snapshot->timestamp_ms >= since_ms) keep(out, snapshot);
    return NULL;
}

bool tarn_iceberg_collects_garbage(const tarn_snapshot *snapshot) {
    bool enabled = true;
    tarn_error *malformed = tarn_properties_bool(&snapshot->properties, "gc.enabled", &enabled);
    enabled &= !malformed;
    tarn_error_free(malformed);
    return enabled;
}

tarn_error *tarn_iceberg_draft_expiry(tarn_iceberg_draft *draft, int64_t before_ms) {
    const tarn_iceberg_metadata *metadata = draft->metadata;
    policy rules;
    TRY(apply_policy(draft->from, &draft->arena, before_ms, &rules));
    json_auto_t *ids = json_array();
    for (size_t i = 0; i < metadata->snapshots.count; i++)
        if (!rules.kept[i]) json_array_append_new(ids, json_integer(metadata->snapshots.items[i].id));
    EACH(ref, metadata->refs) {
        if (!ref_has_expired(&rules, ref) || tarn_text_equal(ref->name, draft->from->branch)) continue;
        tarn_iceberg_require_ref(draft->requirements, metadata, ref->name);
        tarn_iceberg_draft_update(draft, "remove-snapshot-ref", "ref-name", json_string(ref->name));
    }
    if (json_array_size(ids)) tarn_iceberg_draft_update(draft, "remove-snapshots", "snapshot-ids", json_incref(ids));
    return NULL;
}

bool tarn_iceberg_may_vacuum(tarn_snapshot *snapshot, const char *relative_path) {
    const char *name = tarn_url_file_name(relative_path);
    bool is_ours = tarn_text_starts(relative_path, "data/") || tarn_text_starts(relative_path, "metadata/");
    if (!tarn_iceberg_collects_garbage(snapshot) || !strcmp(name, ICEBERG_VERSION_HINT) ||
        !strcmp(name, ICEBERG_SUCCESSOR_NOTE))
        return false;
    // A later metadata file may be a commit that has just landed.
    tarn_iceberg_file_name parsed = tarn_iceberg_file_name_parse(name);
    if (parsed.naming != ICEBERG_NOT_METADATA)
        return is_ours && snapshot->metadata_url &&
               parsed.number < tarn_iceberg_file_name_parse(snapshot->metadata_url).number;
    return is_ours || (*relative_path != '_' && *relative_path != '.' && tarn_text_ends(name, ".parquet"));
}
