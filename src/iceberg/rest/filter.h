/* Filters as the REST protocol's Expression. Each way, what can't be said with the same meaning holds for all rows. */
#pragma once

#include "base/json.h"
#include "table/predicate.h"

/* NULL if it holds for all rows. The caller takes the reference. */
json_t *tarn_iceberg_filter_json(tarn_arena *arena, const tarn_predicate *predicate);
/* A column that the schema lacks is TARN_INVALID. `json` may be NULL. */
tarn_error *tarn_iceberg_filter_parse(tarn_arena *arena, const tarn_schema *schema, bool is_case_sensitive,
                                      json_t *json, const tarn_predicate **out);
/* Whether `residual` could be what is left of `filter`: it compares no other columns. Either may be NULL. */
bool tarn_iceberg_filter_covers(json_t *filter, json_t *residual);

/* By its dotted name, in which a part may itself hold dots. NULL if there is none. */
const tarn_field *tarn_iceberg_find_named(const tarn_fields *fields, const char *name, bool is_case_sensitive);
