/* Loans let Tarn's own SQL name something in memory. The token can't be guessed, so nobody else's SQL can. */
#pragma once

#include "base/arena.h"

typedef enum { TARN_LOAN_SLICES, TARN_LOAN_ROWS, TARN_LOAN_CONNECTION } tarn_loan_kind;

/* The token is good until the arena is released. */
const char *tarn_loan_make(tarn_arena *arena, tarn_loan_kind kind, const void *object);
/* NULL if there is no such loan. */
const void *tarn_loan_find(tarn_loan_kind kind, const char *token);
