/* Schemas and transforms to and from their JSON (spec, Appendix C). */
#pragma once

#include "base/json.h"
#include "table/partition.h"

#define ICEBERG_NAME_MAPPING "schema.name-mapping.default"

/* Reserved ids. */
enum {
    ICEBERG_FILE_PATH_ID = 2147483546,
    ICEBERG_POS_ID = 2147483545,
    ICEBERG_ROW_ID_ID = 2147483540,
    ICEBERG_ROW_VERSION_ID = 2147483539,
    ICEBERG_POSITION_ID = 2147483645,
};

/* `name_mapping` is the table's property, or NULL. */
tarn_error *tarn_iceberg_schema_parse(tarn_arena *arena, json_t *json, const char *name_mapping, tarn_schema *out);
/* A struct type, held by the arena. Refuses what this version of the format can't hold. */
tarn_error *tarn_iceberg_schema_json(tarn_arena *arena, const tarn_schema *schema, int format_version, json_t **out);
/* Maps each field's stored name to its id, and keeps what the `earlier` mapping, if any, says of dropped fields. */
const char *tarn_iceberg_name_mapping(tarn_arena *arena, const tarn_fields *fields, const char *earlier);

/* The type of a primitive field at any depth of structs. False if there is none, or none that Tarn knows. */
bool tarn_iceberg_schema_find_type(json_t *schema, int32_t id, tarn_type *out);
/* The highest field id in a type. */
int64_t tarn_iceberg_highest_id(json_t *type);

/* TARN_OPAQUE for "void", and for a transform that Tarn doesn't know. */
tarn_transform tarn_iceberg_transform_parse(const char *text);
const char *tarn_iceberg_transform_text(tarn_arena *arena, tarn_transform transform);
