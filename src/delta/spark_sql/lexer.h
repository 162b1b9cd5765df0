/* The tokens of an SQL expression, in either dialect. */
#pragma once

#include "delta/spark_sql/parser.h"

typedef struct {
    enum { DELTA_END, DELTA_WORD, DELTA_QUOTED_NAME, DELTA_NUMBER, DELTA_STRING, DELTA_SYMBOL, DELTA_UNREADABLE } kind;
    const char *text; // without quotes or escapes
} tarn_delta_token;
typedef LIST(tarn_delta_token) tarn_delta_tokens;

/* The last token is DELTA_END. */
tarn_delta_tokens tarn_delta_tokenize(tarn_arena *arena, tarn_delta_dialect dialect, const char *sql);
/* Spell a name and a string so that the dialect reads them back as they are. */
const char *tarn_delta_quote_name(tarn_arena *arena, tarn_delta_dialect dialect, const char *name);
const char *tarn_delta_quote_string(tarn_arena *arena, tarn_delta_dialect dialect, const char *text);
