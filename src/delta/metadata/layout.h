/* What a table's protocol and metadata say, parsed once for all the versions that have them. */
#pragma once

#include "base/shared.h"
#include "delta/metadata/properties.h"
#include "delta/metadata/schema.h"
#include "table/snapshot.h"

typedef struct {
    tarn_arena *arena; // shared: see tarn_shared_object_new
    json_t *protocol_action, *metadata_action;
    tarn_delta_protocol protocol;
    const char *table_id, *comment;
    tarn_properties properties;
    tarn_delta_settings settings;
    tarn_delta_features active; // supported by the protocol, and turned on by a property
    tarn_delta_mapping mapping;
    tarn_schema schema;
    tarn_partitioning partitioning;
    tarn_strings features;

    tarn_write_rules rules;              // all but folders and clustering, which depend on more than this
    tarn_delta_field_list rule_uses;     // the columns that constraints and generated columns refer to
    tarn_delta_field_list indexed;       // those that get statistics
    tarn_delta_field_list stats_columns; // those that the property of that name lists
    tarn_error *refusal;                 // why rows can't be written, if they can't
} tarn_delta_layout;

/* `table` is its name, for messages. The layout is held by `holder`. */
tarn_error *tarn_delta_layout_parse(tarn_arena *holder, const char *table, json_t *protocol, json_t *metadata,
                                    tarn_delta_layout **out);
/* Fills in what only writers need, in a layout whose schema is parsed. */
tarn_error *tarn_delta_layout_parse_rules(tarn_delta_layout *layout);
/* Whether Tarn can write rows under this layout. */
tarn_error *tarn_delta_layout_check_writable(const tarn_delta_layout *layout, const char *table);

static inline bool tarn_delta_supports(const tarn_delta_layout *layout, tarn_delta_feature feature) {
    return layout->protocol.features & FEATURE(feature);
}

static inline bool tarn_delta_is_active(const tarn_delta_layout *layout, tarn_delta_feature feature) {
    return layout->active & FEATURE(feature);
}

/* The features under which a table promises to be readable as Iceberg. */
#define DELTA_ICEBERG_COMPAT (FEATURE(DELTA_ICEBERG_COMPAT_V1) | FEATURE(DELTA_ICEBERG_COMPAT_V2))
