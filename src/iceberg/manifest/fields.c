/* The fields of manifest lists and manifests, declared once for reading and writing. */
#include "iceberg/manifest/manifest.h"
#include "iceberg/manifest/values.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

typedef struct {
    tarn_avro_binding binding;
    const char *type; // NULL for the partition tuple
    /* For each format version: 'R' if writers must give it, 'o' if they may, and '-' if they must not. */
    const char *presence;
} column;

#define INT "\"int\""
#define LONG "\"long\""
#define STRING "\"string\""
#define BYTES "\"bytes\""
#define MEMBER(id, name, type) "{\"name\":\"" name "\",\"type\":" type ",\"field-id\":" #id "}"
#define OPTIONAL_MEMBER(id, name, type) \
    "{\"name\":\"" name "\",\"type\":[\"null\"," type "],\"default\":null,\"field-id\":" #id "}"
#define RECORD(name, members) "{\"type\":\"record\",\"name\":\"" name "\",\"fields\":[" members "]}"
#define LIST_OF(id, type) "{\"type\":\"array\",\"items\":" type ",\"element-id\":" #id "}"
#define MAP_OF(key, value, type) \
    "{\"type\":\"array\",\"logicalType\":\"map\",\"items\":" RECORD( \
        "k" #key "_v" #value, MEMBER(key, "key", INT) "," MEMBER(value, "value", type)) "}"

// clang-format off
#define SUMMARY RECORD("r508", MEMBER(509, "contains_null", "\"boolean\"") "," \
                               OPTIONAL_MEMBER(518, "contains_nan", "\"boolean\"") "," \
                               OPTIONAL_MEMBER(510, "lower_bound", BYTES) "," OPTIONAL_MEMBER(511, "upper_bound", BYTES))

#define COLUMN(id, name, member, needed, type, presence) {AVRO_FIELD(ROW, member, id, name, needed), type, presence}
#define ROW tarn_iceberg_manifest
static const column manifest_columns[] = {
    COLUMN(500, "manifest_path",        path,                true,  STRING, "RRR"),
    COLUMN(501, "manifest_length",      size_bytes,          true,  LONG,   "RRR"),
    COLUMN(502, "partition_spec_id",    spec_id,             true,  INT,    "RRR"),
    COLUMN(517, "content",              content,             false, INT,    "-RR"),
    COLUMN(515, "sequence_number",      sequence_number,     false, LONG,   "-RR"),
    COLUMN(516, "min_sequence_number",  min_sequence_number, false, LONG,   "-RR"),
    COLUMN(503, "added_snapshot_id",    snapshot_id,         false, LONG,   "RRR"),
    COLUMN(504, "added_files_count",    files[ICEBERG_ADDED],    false, INT,    "oRR"),
    COLUMN(505, "existing_files_count", files[ICEBERG_EXISTING], false, INT,    "oRR"),
    COLUMN(506, "deleted_files_count",  files[ICEBERG_DELETED],  false, INT,    "oRR"),
    COLUMN(512, "added_rows_count",     rows[ICEBERG_ADDED],     false, LONG,   "oRR"),
    COLUMN(513, "existing_rows_count",  rows[ICEBERG_EXISTING],  false, LONG,   "oRR"),
    COLUMN(514, "deleted_rows_count",   rows[ICEBERG_DELETED],   false, LONG,   "oRR"),
    COLUMN(507, "partitions",           summaries,           false, LIST_OF(508, SUMMARY), "ooo"),
    COLUMN(519, "key_metadata",         key_metadata,        false, BYTES,  "ooo"),
    COLUMN(520, "first_row_id",         first_row_id,        false, LONG,   "--o"),
};
#undef ROW

#define ROW tarn_iceberg_entry
static const column entry_columns[] = {
    COLUMN(0,   "status",               status,               true,  INT,  "RRR"),
    COLUMN(1,   "snapshot_id",          snapshot_id,          false, LONG, "Roo"),
    COLUMN(3,   "sequence_number",      sequence_number,      false, LONG, "-oo"),
    COLUMN(4,   "file_sequence_number", file_sequence_number, false, LONG, "-oo"),
};
static const column file_columns[] = {
    COLUMN(134, "content",               content,           false, INT,    "-RR"),
    COLUMN(100, "file_path",             path,              true,  STRING, "RRR"),
    COLUMN(101, "file_format",           format,            true,  STRING, "RRR"),
    COLUMN(102, "partition",             tuple,             false, NULL,   "RRR"),
    COLUMN(103, "record_count",          row_count,         true,  LONG,   "RRR"),
    COLUMN(104, "file_size_in_bytes",    size_bytes,        true,  LONG,   "RRR"),
    COLUMN(105, "block_size_in_bytes",   block_size_bytes,  false, LONG,   "R--"),
    COLUMN(108, "column_sizes",          column_sizes,      false, MAP_OF(117, 118, LONG),  "ooo"),
    COLUMN(109, "value_counts",          value_counts,      false, MAP_OF(119, 120, LONG),  "ooo"),
    COLUMN(110, "null_value_counts",     null_counts,       false, MAP_OF(121, 122, LONG),  "ooo"),
    COLUMN(137, "nan_value_counts",      nan_counts,        false, MAP_OF(138, 139, LONG),  "ooo"),
    COLUMN(125, "lower_bounds",          lower_bounds,      false, MAP_OF(126, 127, BYTES), "ooo"),
    COLUMN(128, "upper_bounds",          upper_bounds,      false, MAP_OF(129, 130, BYTES), "ooo"),
    COLUMN(131, "key_metadata",          key_metadata,      false, BYTES,  "ooo"),
    COLUMN(132, "split_offsets",         split_offsets,     false, LIST_OF(133, LONG), "ooo"),
    COLUMN(135, "equality_ids",          equality_ids,      false, LIST_OF(136, INT),  "-oo"),
    COLUMN(140, "sort_order_id",         sort_order_id,     false, INT,    "ooo"),
    COLUMN(142, "first_row_id",          first_row_id,      false, LONG,   "--o"),
    COLUMN(143, "referenced_data_file",  referenced_path,   false, STRING, "-oo"),
    COLUMN(144, "content_offset",        vector_offset,     false, LONG,   "--o"),
    COLUMN(145, "content_size_in_bytes", vector_size_bytes, false, LONG,   "--o"),
};
// clang-format on

#define COLUMNS(array) array, COUNT(array)

static void add_bindings(tarn_arena *arena, tarn_avro_layout *layout, const column *columns, size_t count) {
    for (size_t i = 0; i < count; i++) PUSH(arena, &layout->bindings, columns[i].binding);
}

tarn_avro_layout tarn_iceberg_manifest_layout(tarn_arena *arena) {
    tarn_avro_layout layout = {.struct_bytes = sizeof(tarn_iceberg_manifest)};
    add_bindings(arena, &layout, COLUMNS(manifest_columns));
    return layout;
}

tarn_avro_layout tarn_iceberg_entry_layout(tarn_arena *arena) {
    tarn_avro_layout layout = {.struct_bytes = sizeof(tarn_iceberg_entry)};
    add_bindings(arena, &layout, COLUMNS(entry_columns));
    add_bindings(arena, &layout, COLUMNS(file_columns));
    return layout;
}

static const char *member(tarn_arena *arena, int64_t id, const char *name, const char *type, bool required) {
    if (!required) type = tarn_text_format(arena, "[\"null\",%s],\"default\":null", type);
    return tarn_text_format(arena, "{\"name\":\"%s\",\"type\":%s,\"field-id\":%" PRId64 "}", name, type, id);
}

static const char *record(tarn_arena *arena, const char *name, tarn_strings parts) {
    return tarn_text_format(arena, RECORD("%s", "%s"), name, tarn_text_join(arena, parts, ","));
}

static tarn_strings members(tarn_arena *arena, const column *columns, size_t count, int format_version,
                            const char *tuple) {
    tarn_strings parts = {0};
    for (const column *each = columns; each < columns + count; each++) {
        char presence = each->presence[format_version - 1];
        if (presence != '-')
            PUSH(arena, &parts,
                 member(arena, each->binding.id, each->binding.name, each->type ?: tuple, presence == 'R'));
    }
    return parts;
}

const char *tarn_iceberg_manifest_schema(tarn_arena *arena, int format_version) {
    return record(arena, "manifest_file", members(arena, COLUMNS(manifest_columns), format_version, NULL));
}

/* Avro allows only ASCII letters, digits and underscores in a name, and no digit first. */
static const char *avro_name(tarn_arena *arena, const char *name) {
    tarn_buf out = {.arena = arena};
    if (!*name || isdigit((unsigned char)*name)) tarn_buf_char(&out, '_');
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        tarn_buf_format(&out, *c < 0x80 && (isalnum(*c) || *c == '_') ? "%c" : "_x%X", *c);
    return tarn_buf_finish(&out);
}

const char *tarn_iceberg_entry_schema(tarn_arena *arena, int format_version, const tarn_iceberg_spec *spec) {
    tarn_strings tuple = {0};
    EACH(field, spec->fields)
        PUSH(arena, &tuple,
             member(arena, field->id, avro_name(arena, field->name),
                    tarn_iceberg_avro_type(arena, &field->type, field->id), false));
    tarn_strings file = members(arena, COLUMNS(file_columns), format_version, record(arena, "r102", tuple));
    tarn_strings entry = members(arena, COLUMNS(entry_columns), format_version, NULL);
    PUSH(arena, &entry, member(arena, 2, "data_file", record(arena, "r2", file), true));
    return record(arena, "manifest_entry", entry);
}
