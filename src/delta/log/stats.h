/* A file's statistics and partition values, to and from their JSON (Delta protocol, "Per-file Statistics" and
 * "Partition Value Serialization"). Both are keyed by physical name. */
#pragma once

#include "delta/log/action.h"
#include "delta/metadata/layout.h"

/* Or TARN_UNKNOWN. */
int64_t tarn_delta_stats_row_count(tarn_str stats);
/* The `read_stats` of a file whose origin is its action. */
void tarn_delta_stats_read(const tarn_file *file, const tarn_field *field, tarn_arena *arena, tarn_stats *out);
/* A bound as its writer meant it, or NULL. */
tarn_value tarn_delta_stats_bound(tarn_arena *arena, const tarn_field *field, tarn_str raw, bool upper);

/* Of a file that Tarn wrote, for the indexed columns and those of the clustering. */
tarn_str tarn_delta_stats_write(tarn_arena *arena, const tarn_delta_layout *layout, tarn_sort_order clustering,
                                const tarn_file *file);
/* The same statistics with a row count; `loosened` says that rows have been deleted since they were taken. */
tarn_str tarn_delta_stats_amend(tarn_arena *arena, tarn_str stats, int64_t row_count, bool loosened);

/* Adds a value as Spark's JSON has it. Returns false, having added nothing, if it has no safe spelling. */
bool tarn_delta_value_json(tarn_buf *out, const tarn_type *type, tarn_value value);

/* One value for each field of the partitioning. */
tarn_error *tarn_delta_partition_parse(tarn_arena *arena, const tarn_partitioning *partitioning,
                                       const tarn_delta_action *action, const tarn_value **out);
/* A file's values under the table's partitioning, whose columns may be wider than the file's own. */
const tarn_value *tarn_delta_partition_widen(tarn_arena *arena, const tarn_partitioning *partitioning,
                                             const tarn_file *file);
tarn_error *tarn_delta_partition_write(tarn_arena *arena, const tarn_partitioning *partitioning, const tarn_file *file,
                                       tarn_str *out);
