#include "delta/metadata/properties.h"

#include "base/suggest.h"
#include "table/file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DAY_MS INT64_C(86400000)
#define MIB (INT64_C(1) << 20)

static const tarn_delta_settings defaults = {
    .stats_as_json = true,
    .cleans_log = true,
    .checkpoint_interval = 100,
    .indexed_columns = 32,
    .target_file_bytes = 128 * MIB,
    .file_retention_ms = 7 * DAY_MS,
    .log_retention_ms = 30 * DAY_MS,
    .transaction_retention_ms = TARN_UNKNOWN,
    .compression = "snappy",
};

typedef enum { SWITCH, FLAG, NUMBER, SIZE, DURATION, CODEC, CHOICE, TEXT } setting_kind;

static const char *const expected[] = {
    [SWITCH] = "true or false",
    [FLAG] = "true or false",
    [NUMBER] = "a whole number in range",
    [SIZE] = "a size such as '128mb'",
    [DURATION] = "a time such as 'interval 7 days'",
    [CODEC] = "uncompressed, snappy, gzip, lz4_raw or zstd",
    [CHOICE] = "one of ",
    [TEXT] = "text",
};

typedef struct {
    const char *key;
    setting_kind kind;
    size_t offset;                // of the member that takes the value
    int64_t lowest;               // of a NUMBER
    tarn_delta_features features; // that a SWITCH turns on, or the last word of a CHOICE
    const char *words;            // of a CHOICE
    bool internal;
    tarn_delta_lasting lasting;
} setting;

#define INTO(member) .offset = offsetof(tarn_delta_settings, member)
#define INTERNAL .internal = true, .lasting = DELTA_OUTLASTS_RESTORE
#define TURNS_ON(feature) .kind = SWITCH, .features = FEATURE(feature)

static const setting settings[] = {
    {"delta.appendOnly", TURNS_ON(DELTA_APPEND_ONLY)},
    {"delta.enableChangeDataFeed", TURNS_ON(DELTA_CHANGE_DATA_FEED)},
    {"delta.enableDeletionVectors", TURNS_ON(DELTA_DELETION_VECTORS)},
    {"delta.enableRowTracking", TURNS_ON(DELTA_ROW_TRACKING)},
    {"delta.enableTypeWidening", TURNS_ON(DELTA_TYPE_WIDENING)},
    {"delta.enableVariantShredding", TURNS_ON(DELTA_VARIANT_SHREDDING)},
    {"delta.enableIcebergCompatV1", TURNS_ON(DELTA_ICEBERG_COMPAT_V1), .lasting = DELTA_OUTLASTS_REPLACE},
    {DELTA_ENABLE_ICEBERG_V2, TURNS_ON(DELTA_ICEBERG_COMPAT_V2), .lasting = DELTA_OUTLASTS_REPLACE},
    {DELTA_ENABLE_TIMESTAMPS, TURNS_ON(DELTA_IN_COMMIT_TIMESTAMP), .lasting = DELTA_OUTLASTS_RESTORE},
    {DELTA_UNIVERSAL_FORMATS, .kind = TEXT, .lasting = DELTA_OUTLASTS_REPLACE},
    {DELTA_MAPPING_MODE, .kind = CHOICE, .words = "none, name, id", .lasting = DELTA_OUTLASTS_REPLACE},
    {"delta.checkpointPolicy", .kind = CHOICE, .words = "classic, v2", .features = FEATURE(DELTA_V2_CHECKPOINT)},
    {"delta.checkpointInterval", .kind = NUMBER, INTO(checkpoint_interval), .lowest = 1},
    {"delta.checkpoint.writeStatsAsJson", .kind = FLAG, INTO(stats_as_json)},
    {"delta.checkpoint.writeStatsAsStruct", .kind = FLAG, INTO(stats_as_struct)},
    {"delta.dataSkippingNumIndexedCols", .kind = NUMBER, INTO(indexed_columns), .lowest = -1},
    {DELTA_STATS_COLUMNS, .kind = TEXT},
    {"delta.targetFileSize", .kind = SIZE, INTO(target_file_bytes)},
    {"delta.parquet.compression.codec", .kind = CODEC, INTO(compression)},
    {"delta.deletedFileRetentionDuration", .kind = DURATION, INTO(file_retention_ms)},
    {"delta.logRetentionDuration", .kind = DURATION, INTO(log_retention_ms)},
    {"delta.setTransactionRetentionDuration", .kind = DURATION, INTO(transaction_retention_ms)},
    {"delta.enableExpiredLogCleanup", .kind = FLAG, INTO(cleans_log)},
    {"delta.rowTrackingSuspended", .kind = FLAG, INTO(row_tracking_suspended)},
    {"delta.writePartitionColumnsToParquet", .kind = FLAG, INTO(partitions_in_files)},
    {"delta.minReaderVersion", .kind = NUMBER, INTO(reader_version), .lowest = 1},
    {"delta.minWriterVersion", .kind = NUMBER, INTO(writer_version), .lowest = 1},

    {DELTA_MAX_COLUMN_ID, .kind = NUMBER, INTO(max_column_id), INTERNAL},
    {DELTA_TIMESTAMPS_SINCE_VERSION, .kind = NUMBER, INTO(timestamps_since_version), INTERNAL},
    {DELTA_TIMESTAMPS_SINCE_MS, .kind = NUMBER, INTO(timestamps_since_ms), INTERNAL},
    {DELTA_ROW_ID_COLUMN, .kind = TEXT, INTERNAL},
    {DELTA_ROW_VERSION_COLUMN, .kind = TEXT, INTERNAL},
    {"delta.requireCheckpointProtectionBeforeVersion", .kind = TEXT, INTERNAL},
    {"io.unitycatalog.tableId", .kind = TEXT, .lasting = DELTA_OUTLASTS_RESTORE},

    // Advice to other engines, which asks nothing of Tarn.
    {"delta.autoOptimize.autoCompact", .kind = TEXT},
    {"delta.autoOptimize.optimizeWrite", .kind = TEXT},
    {"delta.checkpointRetentionDuration", .kind = TEXT},
    {"delta.dataSkippingStringPrefixLength", .kind = TEXT},
    {"delta.isolationLevel", .kind = TEXT},
    {"delta.parquet.format.version", .kind = TEXT},
    {"delta.randomPrefixLength", .kind = TEXT},
    {"delta.randomizeFilePrefixes", .kind = TEXT},
    {"delta.tuneFileSizesForRewrites", .kind = TEXT},
};

typedef struct {
    const char *name;
    int64_t worth;
} unit;

static const unit size_units[] = {{"", 1},     {"b", 1},         {"k", 1024},       {"kb", 1024}, {"m", MIB},
                                  {"mb", MIB}, {"g", MIB << 10}, {"gb", MIB << 10}, {0}};
static const unit time_units[] = {{"microsecond", 0}, {"millisecond", 1}, {"second", 1000},     {"minute", 60000},
                                  {"hour", 3600000},  {"day", DAY_MS},    {"week", 7 * DAY_MS}, {0}};

// Sums amounts such as "1 week 2 days".
static bool parse_amounts(const char *text, const unit *units, int64_t *out) {
    int64_t sum = 0;
    do {
        text += strspn(text, " ");
        size_t digits = strspn(text, "0123456789");
        int64_t amount;
        if (!tarn_str_to_i64((tarn_str){text, digits}, &amount)) return false;
        text += digits + strspn(text + digits, " ");
        size_t word = strcspn(text, " "), singular = word - (word > 1 && tolower(text[word - 1]) == 's');
        const unit *found = units;
        while (found->name && (strlen(found->name) != singular || strncasecmp(found->name, text, singular) != 0))
            found++;
        if (!found->name || __builtin_mul_overflow(amount, found->worth, &amount) ||
            __builtin_add_overflow(sum, amount, &sum))
            return false;
        text += word + strspn(text + word, " ");
    } while (*text);
    *out = sum;
    return true;
}

static bool parse_codec(const char *text, const char **out) {
    // Hadoop's framing of LZ4 is deprecated, and DuckDB doesn't write it.
    static const char *const codecs[][2] = {{"uncompressed", "uncompressed"},
                                            {"none", "uncompressed"},
                                            {"snappy", "snappy"},
                                            {"gzip", "gzip"},
                                            {"zstd", "zstd"},
                                            {"lz4_raw", "lz4_raw"},
                                            {"lz4", "lz4_raw"}};
    for (size_t i = 0; i < COUNT(codecs); i++) {
        if (strcasecmp(text, codecs[i][0]) != 0) continue;
        *out = codecs[i][1];
        return true;
    }
    return false;
}

static bool parse_choice(const setting *row, const char *text, tarn_delta_settings *out) {
    size_t length = strlen(text);
    for (const char *word = row->words; *word; word += strspn(word, ", ")) {
        size_t word_length = strcspn(word, ",");
        bool matches = word_length == length && strncasecmp(word, text, length) == 0;
        word += word_length;
        if (matches && !*word) out->enabled |= row->features;
        if (matches) return true;
    }
    return false;
}

static bool parse_value(const setting *row, const char *text, tarn_delta_settings *out) {
    void *member = (char *)out + row->offset;
    bool is_true = strcasecmp(text, "true") == 0, is_boolean = is_true || strcasecmp(text, "false") == 0;
    int64_t number = 0;
    switch (row->kind) {
    case SWITCH: out->enabled |= is_true ? row->features : 0; return is_boolean;
    case FLAG: *(bool *)member = is_true; return is_boolean;
    case CODEC: return parse_codec(text, (const char **)member);
    case CHOICE: return parse_choice(row, text, out);
    case TEXT: return true;
    case DURATION: return parse_amounts(text + (strncasecmp(text, "interval", 8) == 0 ? 8 : 0), time_units, member);
    case SIZE:
        if (!parse_amounts(text, size_units, &number) || number == 0) return false;
        break;
    case NUMBER:
        if (!tarn_str_to_i64(tarn_str_of(text), &number) || number < row->lowest) return false;
        break;
    }
    *(int64_t *)member = number;
    return true;
}

static tarn_error *check_value(const setting *row, const char *text, tarn_delta_settings *out) {
    if (parse_value(row, text, out)) return NULL;
    return tarn_fail(TARN_INVALID, "cannot use \"%s\" as table property \"%s\": it must be %s%s", text, row->key,
                     expected[row->kind], row->words ?: "");
}

tarn_error *tarn_delta_settings_parse(const tarn_properties *properties, tarn_delta_settings *out) {
    *out = defaults;
    tarn_error *first = NULL;
    for (const setting *row = settings; row < settings + COUNT(settings); row++) {
        const char *text = tarn_properties_get(properties, row->key);
        tarn_error *err = text ? check_value(row, text, out) : NULL;
        if (first)
            tarn_error_free(err);
        else
            first = err;
    }
    return first;
}

static const setting *find_setting(const char *key) {
    for (size_t i = 0; i < COUNT(settings); i++)
        if (strcasecmp(key, settings[i].key) == 0) return &settings[i];
    return NULL;
}

static bool starts_in_any_case(const char *text, const char *prefix) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static const char *lower_case(tarn_arena *arena, const char *text) {
    char *copy = tarn_text_copy(arena, text);
    for (char *c = copy; c && *c; c++) *c = (char)tolower((unsigned char)*c);
    return copy;
}

static tarn_error *unknown_key(tarn_arena *arena, const char *key) {
    tarn_strings known = {0};
    for (size_t i = 0; i < COUNT(settings); i++) PUSH(arena, &known, settings[i].key);
    const char *nearest = tarn_suggest(key, known);
    tarn_error *err = tarn_fail(TARN_UNSUPPORTED, "cannot set table property \"%s\": Tarn does not know it", key);
    if (nearest) return tarn_error_hint(err, "Did you mean \"%s\"?", nearest);
    return tarn_error_hint(err, "See docs/delta.md. Your own properties must not start with \"delta.\".");
}

tarn_error *tarn_delta_settings_set(tarn_arena *arena, tarn_properties *properties, const char *key,
                                    const char *value) {
    const setting *row = find_setting(key);
    if (row && row->internal)
        return tarn_fail(TARN_INVALID, "cannot change table property \"%s\": the table maintains it", row->key);
    if (row) {
        key = row->key;
        if (row->kind == SWITCH || row->kind == FLAG || row->kind == CHOICE) value = lower_case(arena, value);
        if (value) TRY(check_value(row, value, &(tarn_delta_settings){0}));
    } else if (starts_in_any_case(key, DELTA_CONSTRAINT_PREFIX) || starts_in_any_case(key, DELTA_FEATURE_PREFIX)) {
        key = lower_case(arena, key);
    } else if (value && starts_in_any_case(key, "delta.")) {
        return unknown_key(arena, key);
    }
    tarn_properties_set(arena, properties, key, value);
    return NULL;
}

void tarn_delta_settings_carry(tarn_arena *arena, const tarn_properties *from, tarn_delta_lasting lasting,
                               tarn_properties *to) {
    for (const setting *row = settings; row < settings + COUNT(settings); row++)
        if (row->lasting >= lasting) tarn_properties_set(arena, to, row->key, tarn_properties_get(from, row->key));
}
