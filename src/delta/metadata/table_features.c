#include "delta/metadata/table_features.h"

#include <string.h>
#include <strings.h>
#include <sys/param.h>

// Delta protocol, "Valid Feature Names in Table Features" and "Writer Version Requirements".
static const struct {
    const char *name;
    int32_t reader_version, writer_version; // the lowest that have it
    tarn_delta_features needs;
    const char *preview; // an earlier name of the same thing
} features[DELTA_FEATURE_COUNT] = {
    [DELTA_APPEND_ONLY] = {"appendOnly", 1, 2, 0, NULL},
    [DELTA_INVARIANTS] = {"invariants", 1, 2, 0, NULL},
    [DELTA_CHECK_CONSTRAINTS] = {"checkConstraints", 1, 3, 0, NULL},
    [DELTA_CHANGE_DATA_FEED] = {"changeDataFeed", 1, 4, 0, NULL},
    [DELTA_GENERATED_COLUMNS] = {"generatedColumns", 1, 4, 0, NULL},
    [DELTA_COLUMN_MAPPING] = {"columnMapping", 2, 5, 0, NULL},
    [DELTA_IDENTITY_COLUMNS] = {"identityColumns", 1, 6, 0, NULL},
    [DELTA_COLUMN_DEFAULTS] = {"allowColumnDefaults", 1, 7, 0, NULL},
    [DELTA_DELETION_VECTORS] = {"deletionVectors", 3, 7, 0, NULL},
    [DELTA_TIMESTAMP_NTZ] = {"timestampNtz", 3, 7, 0, NULL},
    [DELTA_TYPE_WIDENING] = {"typeWidening", 3, 7, 0, "typeWidening-preview"},
    [DELTA_VARIANT_TYPE] = {"variantType", 3, 7, 0, "variantType-preview"},
    [DELTA_VARIANT_SHREDDING] = {"variantShredding", 3, 7, FEATURE(DELTA_VARIANT_TYPE), "variantShredding-preview"},
    [DELTA_DOMAIN_METADATA] = {"domainMetadata", 1, 7, 0, NULL},
    [DELTA_ROW_TRACKING] = {"rowTracking", 1, 7, FEATURE(DELTA_DOMAIN_METADATA), NULL},
    [DELTA_CLUSTERING] = {"clustering", 1, 7, FEATURE(DELTA_DOMAIN_METADATA), NULL},
    [DELTA_IN_COMMIT_TIMESTAMP] = {"inCommitTimestamp", 1, 7, 0, NULL},
    [DELTA_V2_CHECKPOINT] = {"v2Checkpoint", 3, 7, 0, NULL},
    [DELTA_CHECKPOINT_PROTECTION] = {"checkpointProtection", 1, 7, 0, NULL},
    [DELTA_VACUUM_PROTOCOL_CHECK] = {"vacuumProtocolCheck", 3, 7, 0, NULL},
    [DELTA_CATALOG_MANAGED] = {"catalogManaged", 3, 7,
                               FEATURE(DELTA_IN_COMMIT_TIMESTAMP) | FEATURE(DELTA_VACUUM_PROTOCOL_CHECK), NULL},
    [DELTA_ICEBERG_COMPAT_V1] = {"icebergCompatV1", 1, 7, FEATURE(DELTA_COLUMN_MAPPING), NULL},
    [DELTA_ICEBERG_COMPAT_V2] = {"icebergCompatV2", 1, 7, FEATURE(DELTA_COLUMN_MAPPING), NULL},
    [DELTA_MATERIALIZE_PARTITION_COLUMNS] = {"materializePartitionColumns", 1, 7, 0, NULL},
};

static const tarn_json_field protocol_fields[] = {
    FIELD(tarn_delta_protocol, reader_version, "minReaderVersion", REQUIRED),
    FIELD(tarn_delta_protocol, writer_version, "minWriterVersion", REQUIRED),
    FIELD(tarn_delta_protocol, reader_names, "readerFeatures", OPTIONAL),
    FIELD(tarn_delta_protocol, writer_names, "writerFeatures", OPTIONAL),
    {0},
};

tarn_delta_features tarn_delta_feature_named(const char *name) {
    for (tarn_delta_feature i = 0; i < DELTA_FEATURE_COUNT; i++)
        if (strcasecmp(name, features[i].name) == 0 ||
            (features[i].preview && strcasecmp(name, features[i].preview) == 0))
            return FEATURE(i);
    return 0;
}

static tarn_delta_features listed(tarn_strings names) {
    tarn_delta_features found = 0;
    EACH(name, names) found |= tarn_delta_feature_named(*name);
    return found;
}

static tarn_delta_features supported(const tarn_delta_protocol *protocol) {
    tarn_delta_features found = listed(protocol->reader_names) | listed(protocol->writer_names);
    if (protocol->reader_version == 2) found |= FEATURE(DELTA_COLUMN_MAPPING);
    if (protocol->writer_version >= DELTA_LISTING_WRITER) return found;
    for (tarn_delta_feature i = 0; i < DELTA_FEATURE_COUNT; i++)
        if (features[i].writer_version <= protocol->writer_version &&
            features[i].reader_version <= protocol->reader_version)
            found |= FEATURE(i);
    return found;
}

static tarn_error *check_known(const char *verb, const char *table, const char *role, tarn_strings names,
                               int32_t version, int32_t highest) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_strings unknown = {0};
    EACH(name, names)
        if (!tarn_delta_feature_named(*name)) PUSH(&scratch, &unknown, *name);
    if (unknown.count)
        return tarn_fail(TARN_UNSUPPORTED, "cannot %s table \"%s\": Tarn does not support the %s feature \"%s\"", verb,
                         table, role, tarn_text_join(&scratch, unknown, "\" or \""));
    if (version <= highest) return NULL;
    return tarn_fail(TARN_UNSUPPORTED, "cannot %s table \"%s\": it needs %s version %d, and Tarn supports up to %d",
                     verb, table, role, version, highest);
}

tarn_error *tarn_delta_protocol_parse(tarn_arena *arena, const char *table, json_t *action, tarn_delta_protocol *out) {
    *out = (tarn_delta_protocol){0};
    TRY_CTX(tarn_json_bind(arena, action, protocol_fields, out), "reading the protocol of table \"%s\"", table);
    out->features = supported(out);
    return check_known("read", table, "reader", out->reader_names, out->reader_version, DELTA_LISTING_READER);
}

tarn_error *tarn_delta_protocol_check_writable(const tarn_delta_protocol *protocol, const char *table) {
    return check_known("write to", table, "writer", protocol->writer_names, protocol->writer_version,
                       DELTA_LISTING_WRITER);
}

// A copy of the names, with those of the features that they lack.
static tarn_strings with_names(tarn_arena *arena, tarn_strings names, tarn_delta_features wanted,
                               int32_t lowest_reader) {
    tarn_strings all = {0};
    EACH(name, names) PUSH(arena, &all, *name);
    wanted &= ~listed(names);
    for (tarn_delta_feature i = 0; i < DELTA_FEATURE_COUNT; i++)
        if (wanted & FEATURE(i) && features[i].reader_version >= lowest_reader) PUSH(arena, &all, features[i].name);
    return all;
}

tarn_delta_protocol tarn_delta_protocol_raise(tarn_arena *arena, tarn_delta_protocol protocol,
                                              tarn_delta_features needed, int32_t reader_version,
                                              int32_t writer_version) {
    needed &= ~(protocol.writer_version == DELTA_LISTING_WRITER ? listed(protocol.writer_names) : protocol.features);
    for (tarn_delta_feature i = 0; i < DELTA_FEATURE_COUNT; i++)
        if (needed & FEATURE(i)) needed |= features[i].needs;
    for (tarn_delta_feature i = 0; i < DELTA_FEATURE_COUNT; i++) {
        if (!(needed & FEATURE(i))) continue;
        reader_version = MAX(reader_version, features[i].reader_version);
        writer_version = MAX(writer_version, features[i].writer_version);
    }
    if (reader_version == DELTA_LISTING_READER) writer_version = DELTA_LISTING_WRITER;
    if (!needed && reader_version <= protocol.reader_version && writer_version <= protocol.writer_version)
        return protocol;

    // "Table Features for New and Existing Tables": what the old versions implied may have been used, so it is listed.
    tarn_delta_features all = protocol.features | needed;
    protocol.reader_version = MAX(protocol.reader_version, reader_version);
    protocol.writer_version = MAX(protocol.writer_version, writer_version);
    if (protocol.reader_version == DELTA_LISTING_READER)
        protocol.reader_names = with_names(arena, protocol.reader_names, all, 2);
    if (protocol.writer_version == DELTA_LISTING_WRITER)
        protocol.writer_names = with_names(arena, protocol.writer_names, all, 1);
    protocol.features = supported(&protocol);
    return protocol;
}

static json_t *names_json(tarn_strings names) {
    json_t *array = json_array();
    EACH(name, names) json_array_append_new(array, json_string(*name));
    return array;
}

json_t *tarn_delta_protocol_json(tarn_arena *arena, const tarn_delta_protocol *protocol) {
    json_t *action = json_pack("{si si}", "minReaderVersion", protocol->reader_version, "minWriterVersion",
                               protocol->writer_version);
    if (protocol->reader_version == DELTA_LISTING_READER)
        json_object_set_new(action, "readerFeatures", names_json(protocol->reader_names));
    if (protocol->writer_version == DELTA_LISTING_WRITER)
        json_object_set_new(action, "writerFeatures", names_json(protocol->writer_names));
    return tarn_json_keep(arena, action);
}

tarn_strings tarn_delta_protocol_describe(tarn_arena *arena, const tarn_delta_protocol *protocol) {
    tarn_strings lines = {0};
    PUSH(arena, &lines, tarn_text_format(arena, "reader version %d", protocol->reader_version));
    PUSH(arena, &lines, tarn_text_format(arena, "writer version %d", protocol->writer_version));
    EACH(name, protocol->writer_names) PUSH(arena, &lines, *name);
    return lines;
}
