#include "lake/julian_rebase.h"

#include "base/time.h"
#include "engine/sql.h"

#include <string.h>

enum {
    FIRST_GREGORIAN_DAY = -141427, // 15 October 1582
    JULIAN_MARCH_OF_YEAR_0 = -719470,
    DAYS_IN_FOUR_YEARS = 1461,
};

int64_t tarn_day_from_hybrid_calendar(int64_t days_since_1970) {
    if (days_since_1970 >= FIRST_GREGORIAN_DAY) return days_since_1970;
    // Years are counted from March, which puts the leap day last.
    int64_t days = days_since_1970 - JULIAN_MARCH_OF_YEAR_0;
    int64_t year = tarn_floor_div(4 * days + 3, DAYS_IN_FOUR_YEARS);
    int day_of_year = (int)(days - tarn_floor_div(year * DAYS_IN_FOUR_YEARS, 4));
    int month = (5 * day_of_year + 2) / 153;
    int day_of_month = day_of_year - (153 * month + 2) / 5;
    // Counting on from the first makes 29 February of a year that has none the 1st of March, as it is in Spark.
    tarn_date first = {.year = year + (month >= 10), .month = (month + 2) % 12 + 1, .day = 1};
    return tarn_date_to_days(first) + day_of_month;
}

/* Before 1900, java.util.TimeZone gives a zone today's standard offset, where java.time gives it local mean time. */
static const char *rebased_timestamp_sql(tarn_arena *arena, const char *value, const char *zone) {
    const char *name = tarn_sql_literal(arena, zone);
    const char *standard_offset =
        tarn_text_format(arena,
                         "least(timezone(%s, TIMESTAMPTZ '2030-01-01 00:00:00+00') - TIMESTAMP '2030-01-01',"
                         " timezone(%s, TIMESTAMPTZ '2030-07-01 00:00:00+00') - TIMESTAMP '2030-07-01')",
                         name, name);
    const char *wall_clock = tarn_text_format(arena, "(make_timestamp(epoch_us(%s)) + %s)", value, standard_offset);
    return tarn_text_format(arena,
                            "CASE WHEN %s < TIMESTAMPTZ '1900-01-01 00:00:00+00'"
                            " THEN timezone(%s, tarn_from_hybrid_calendar(%s::DATE) + %s::TIME) ELSE %s END",
                            value, name, wall_clock, wall_clock, value);
}

const char *tarn_calendar_convert_sql(const tarn_calendar *calendar, tarn_arena *arena, tarn_kind kind, bool is_int96,
                                      const char *value) {
    if (kind == TARN_DATE && calendar->hybrid) return tarn_text_format(arena, "tarn_from_hybrid_calendar(%s)", value);
    if (kind != TARN_TIMESTAMPTZ || !(is_int96 ? calendar->hybrid_int96 : calendar->hybrid)) return value;
    return rebased_timestamp_sql(arena, value, calendar->zone);
}

bool tarn_calendar_matters(const tarn_file *file, const tarn_field *field) {
    static const int64_t micros_of_1900 = -2208988800000000;
    if (!file->origin) return false; // Tarn wrote it
    EACH(child, field->type.children) {
        if (tarn_calendar_matters(file, child)) return true;
    }
    if (field->type.kind != TARN_DATE && field->type.kind != TARN_TIMESTAMPTZ) return false;
    if (tarn_field_repeats(field)) return true;
    if (tarn_file_constant(file, field, &(tarn_value){0})) return false;
    SCOPED(tarn_arena) scratch = {0};
    tarn_stats stats = tarn_file_stats(file, field, &scratch);
    if (stats.min.form != TARN_INTEGER) return stats.null_count == TARN_UNKNOWN || stats.null_count != file->row_count;
    return stats.min.integer < (field->type.kind == TARN_DATE ? FIRST_GREGORIAN_DAY : micros_of_1900);
}

/* Spark's DataSourceUtils: a file is hybrid if it says so, or comes from a Spark that knew no other calendar. */
tarn_error *tarn_calendar_of(const tarn_snapshot *snapshot, tarn_engine *engine, tarn_arena *arena,
                             const tarn_file *file, tarn_calendar *out) {
    const char *path = tarn_sql_unglobbed(arena, tarn_store_engine_path(snapshot->ref.store, arena, file->url));
    const char *sql = tarn_text_format(arena,
                                       "SELECT key::VARCHAR, value::VARCHAR FROM parquet_kv_metadata(%s)"
                                       " WHERE key::VARCHAR LIKE 'org.apache.spark.%%' AND octet_length(value) < 100",
                                       tarn_sql_literal(arena, path));
    OWNED(tarn_rows) rows = NULL;
    TRY(tarn_engine_query(engine, sql, NO_PARAMETERS, &rows));
    tarn_properties marks = {0};
    while (tarn_rows_next(rows)) {
        tarn_properties_set(arena, &marks, tarn_cell_text(arena, tarn_rows_cell(rows, 0)),
                            tarn_cell_text(arena, tarn_rows_cell(rows, 1)));
    }
    const char *version = tarn_properties_get(&marks, "org.apache.spark.version");
    const char *zone = tarn_properties_get(&marks, "org.apache.spark.timeZone");
    *out = (tarn_calendar){.hybrid = tarn_properties_get(&marks, "org.apache.spark.legacyDateTime") ||
                                     (version && strverscmp(version, "3.0.0") < 0),
                           .hybrid_int96 = tarn_properties_get(&marks, "org.apache.spark.legacyINT96") ||
                                           (version && strverscmp(version, "3.1.0") < 0),
                           .zone = zone ? zone : "UTC"};
    return NULL;
}
