/* Old dates. Tables count days in the proleptic Gregorian calendar, but some of Spark's files use the hybrid one, which
 * is Julian before October 1582. */
#pragma once

#include "table/format.h"

typedef struct {
    bool hybrid, hybrid_int96; // Spark decides apart for timestamps that are stored as INT96
    const char *zone;          // the writer's
} tarn_calendar;

/* False if metadata shows that the column has no value on which the calendars differ. */
bool tarn_calendar_matters(const tarn_file *file, const tarn_field *field);
/* Reads the file's footer. */
tarn_error *tarn_calendar_of(const tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena,
                             const tarn_file *file, tarn_calendar *out);
/* SQL for the table's value of a stored `value`, or `value` itself. */
const char *tarn_calendar_convert_sql(const tarn_calendar *calendar, tarn_arena *arena, tarn_kind kind, bool is_int96,
                                      const char *value);
/* The proleptic Gregorian day that has the same year, month and day. */
int64_t tarn_day_from_hybrid_calendar(int64_t days_since_1970);
