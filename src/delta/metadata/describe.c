#include "delta/describe.h"

#include "delta/log/snapshot.h"

tarn_error *tarn_delta_describe(tarn_arena *arena, const tarn_snapshot *snapshot, tarn_delta_description *out) {
    // Unity Catalog refuses any other member, such as the "domainName" that writers put beside the columns.
    static const struct {
        const char *name, *member;
    } domains[] = {{DELTA_CLUSTERING_DOMAIN, "clusteringColumns"}, {DELTA_ROW_TRACKING_DOMAIN, "rowIdHighWaterMark"}};
    const tarn_delta_state *state = tarn_delta_state_of(snapshot);
    const json_t *metadata = state->layout->metadata_action;
    *out = (tarn_delta_description){.protocol = state->layout->protocol_action,
                                    .partition_columns = json_object_get(metadata, "partitionColumns"),
                                    .domains = tarn_json_keep(arena, json_object()),
                                    .created_ms = json_integer_value(json_object_get(metadata, "createdTime"))};
    TRY(tarn_json_parse(tarn_str_of(json_string_value(json_object_get(metadata, "schemaString"))), &out->schema));
    tarn_json_keep(arena, out->schema);
    for (size_t i = 0; i < COUNT(domains); i++) {
        const char *text = tarn_delta_domain_get(state->domains, domains[i].name);
        json_auto_t *configuration = NULL;
        if (text) TRY(tarn_json_parse(tarn_str_of(text), &configuration));
        json_t *value = json_object_get(configuration, domains[i].member);
        if (value) json_object_set_new(out->domains, domains[i].name, json_pack("{s:O}", domains[i].member, value));
    }
    return NULL;
}
