/* Server-side scan planning (rest-catalog-open-api.yaml, planTableScan), from both ends. Results live in the caller's
 * arena. */
#pragma once

#include "base/json.h"
#include "table/format.h"

/* The catalog, for a client. A table whose ref has one lists its files through it, and is read-only. */
typedef struct tarn_planner tarn_planner;
struct tarn_planner {
    /* From a PlanTableScanRequest to an array of ScanTasks, whose files the table's store can then read. May be called
     * by any thread. */
    tarn_error *(*plan)(tarn_planner *planner, tarn_arena *arena, json_t *request, json_t **pages);
};

/* A PlanTableScanRequest, for a server. Absent numbers are TARN_UNKNOWN. */
typedef struct {
    int64_t snapshot_id, start_snapshot_id, end_snapshot_id;
    bool is_case_sensitive, uses_snapshot_schema;
    json_t *filter;
    tarn_strings stats_fields;
} tarn_plan_request;

/* `json` may be NULL. */
tarn_error *tarn_plan_request_parse(tarn_arena *arena, json_t *json, tarn_plan_request *out);
/* What is known of the request's filter, over these columns. */
tarn_error *tarn_plan_request_filter(tarn_arena *arena, const tarn_plan_request *request, const tarn_schema *schema,
                                     const tarn_predicate **out);
/* The ScanTasks of an Iceberg table. */
tarn_error *tarn_iceberg_plan(tarn_arena *arena, const tarn_table_ref *ref, const tarn_plan_request *request,
                              json_t **out);
/* Gives each of the ScanTasks the request's whole filter to apply. */
void tarn_iceberg_leave_filter(json_t *tasks, const tarn_plan_request *request);

/* Redacted metadata is Iceberg metadata that tells a table's columns and comment, and no more, whatever its format. It
 * has one snapshot, whose manifest list needn't exist. */
typedef struct {
    const char *uuid, *location, *manifest_list;
    int64_t snapshot_id;
    tarn_strings nullable; // columns that may be NULL, at any depth, whatever the table says
} tarn_redacted_table;
tarn_error *tarn_iceberg_redacted_metadata(tarn_arena *arena, const tarn_snapshot *table,
                                           const tarn_redacted_table *redacted, json_t **out);
/* The ScanTasks for files that were written for redacted metadata. */
json_t *tarn_iceberg_redacted_tasks(tarn_arena *arena, tarn_files files);
