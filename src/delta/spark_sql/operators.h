/* The meaning of each translated form. spark_sql/parser.c parses; these build the other dialect's text, from the leaves
 * up. A form that wouldn't mean the same is noted in `problem`, and translation goes on with a placeholder. */
#pragma once

#include "delta/spark_sql/lexer.h"

typedef struct {
    tarn_arena *arena;
    tarn_delta_dialect from, to;
    const char *problem; // the first
    size_t built_bytes;
} tarn_delta_translator;

typedef struct {
    const char *sql;     // one operand: it needs no parentheses
    tarn_kind kind;      // TARN_VOID for NULL
    const char *literal; // the value, if it is a string or a number as written
} tarn_delta_term;
typedef LIST(tarn_delta_term) tarn_delta_terms;

TARN_PRINTF(3, 4)
tarn_delta_term tarn_delta_term_of(tarn_delta_translator *translator, tarn_kind kind, const char *format, ...);
tarn_delta_term tarn_delta_term_refuse(tarn_delta_translator *translator, const char *what);

tarn_delta_term tarn_delta_term_number(tarn_delta_translator *translator, const char *text);
tarn_delta_term tarn_delta_term_cast(tarn_delta_translator *translator, tarn_delta_term value, const tarn_type *type);
/* Brings values that are compared, or chosen among, to one type, and returns it. */
tarn_kind tarn_delta_terms_unify(tarn_delta_translator *translator, tarn_delta_term *terms, size_t count);
/* One of + - * / % ||. */
tarn_delta_term tarn_delta_term_operate(tarn_delta_translator *translator, tarn_delta_term left, const char *symbol,
                                        tarn_delta_term right);
tarn_delta_term tarn_delta_term_like(tarn_delta_translator *translator, tarn_delta_term text, tarn_delta_term pattern);
tarn_delta_term tarn_delta_term_call(tarn_delta_translator *translator, const char *name, tarn_delta_terms arguments);

static inline bool tarn_delta_kind_is_integer(tarn_kind kind) {
    return kind >= TARN_INT8 && kind <= TARN_INT64;
}

static inline bool tarn_delta_kind_is_number(tarn_kind kind) {
    return kind >= TARN_INT8 && kind <= TARN_DECIMAL;
}

static inline bool tarn_delta_kind_is_time(tarn_kind kind) {
    return kind == TARN_DATE || kind == TARN_TIMESTAMP || kind == TARN_TIMESTAMPTZ;
}
