/* Z-order over ranks, not raw bits, so that columns of any type and skew weigh the same. A sample gives each column's
 * quantiles, and a CASE tree searches them, which leaves DuckDB a single sort. */
#include "engine/sql.h"
#include "lake/procedures/call.h"

#include <inttypes.h>

enum { RANK_BITS = 7, RANKS = 1 << RANK_BITS, MOST_COLUMNS = 63 / RANK_BITS, SAMPLE_ROWS = 100000 };

typedef struct {
    const char *column, *type;
    const char *quantiles[RANKS]; // as text: the lowest value of each rank
    size_t index, of;             // among the columns
} dimension;

static tarn_error *find_quantiles(tarn_procedure_call *call, const char *from_sql, dimension *dimensions,
                                  size_t count) {
    tarn_buf sql = {.arena = call->arena};
    for (size_t i = 0; i < count; i++)
        tarn_buf_format(
            &sql, "%s unnest(quantile_disc(%s, list_transform(range(%d), lambda rank: (rank + 0.5) / %d)))::VARCHAR",
            i ? "," : "SELECT", dimensions[i].column, RANKS, RANKS);
    tarn_buf_format(&sql, " FROM %s USING SAMPLE reservoir(%d ROWS) REPEATABLE (0)", from_sql, SAMPLE_ROWS);
    OWNED(tarn_rows) rows = NULL;
    TRY(tarn_engine_query(call->engine, tarn_buf_finish(&sql), NO_PARAMETERS, &rows));
    for (size_t rank = 0; rank < RANKS && tarn_rows_next(rows); rank++)
        for (size_t i = 0; i < count; i++)
            dimensions[i].quantiles[rank] = tarn_cell_text(call->arena, tarn_rows_cell(rows, i));
    return NULL;
}

/* The rank's bits, in this column's places of the key. */
static int64_t spread(const dimension *d, size_t rank) {
    int64_t key = 0;
    for (size_t bit = 0; bit < RANK_BITS; bit++)
        key |= (int64_t)(rank >> bit & 1) << (bit * d->of + d->of - 1 - d->index);
    return key;
}

static void add_search(tarn_buf *sql, const dimension *d, size_t first_rank, size_t ranks) {
    if (ranks == 1) {
        tarn_buf_format(sql, "%" PRId64 "::BIGINT", spread(d, first_rank));
        return;
    }
    size_t middle = first_rank + ranks / 2;
    tarn_buf_format(sql, "CASE WHEN %s >= %s::%s THEN ", d->column, tarn_sql_literal(sql->arena, d->quantiles[middle]),
                    d->type);
    add_search(sql, d, middle, ranks / 2);
    tarn_buf_text(sql, " ELSE ");
    add_search(sql, d, first_rank, ranks / 2);
    tarn_buf_text(sql, " END");
}

tarn_error *tarn_zorder_sql(tarn_procedure_call *call, const char *from_sql, tarn_sort_order columns,
                            const char **out) {
    if (columns.count > MOST_COLUMNS)
        return tarn_fail(TARN_INVALID, "cannot Z-order by more than %d columns", MOST_COLUMNS);
    dimension *dimensions = NEW_ARRAY(call->arena, dimension, columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        const tarn_field *source = columns.items[i].source;
        dimensions[i] = (dimension){tarn_field_sql(call->arena, source), tarn_type_sql(call->arena, &source->type),
                                    .index = i, .of = columns.count};
    }
    TRY(find_quantiles(call, from_sql, dimensions, columns.count));

    tarn_buf sql = {.arena = call->arena};
    for (size_t i = 0; i < columns.count; i++) {
        if (i) tarn_buf_text(&sql, " + ");
        add_search(&sql, &dimensions[i], 0, RANKS);
    }
    tarn_buf_format(&sql, ", %s", dimensions[0].column);
    *out = tarn_buf_finish(&sql);
    return NULL;
}
