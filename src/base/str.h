/* Text and bytes. Names, URLs and SQL are C strings in an arena; `tarn_str` borrows bytes that may hold anything. */
#pragma once

#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *data;
    size_t size;
} tarn_str;

#define STR(literal) ((tarn_str){"" literal, sizeof(literal) - 1})
#define STR_ARG(str) (int)(str).size, (str).data // for "%.*s"

tarn_str tarn_str_of(const char *text);
bool tarn_str_equal(tarn_str a, tarn_str b);
int tarn_str_compare(tarn_str a, tarn_str b); // by unsigned byte
uint64_t tarn_str_hash(tarn_str str);         // for tables in memory
/* The copy ends in a NUL that `size` doesn't count. */
tarn_str tarn_str_copy(tarn_arena *arena, tarn_str str);
/* Whether all of `text` is a decimal integer in range. */
bool tarn_str_to_i64(tarn_str text, int64_t *out);

char *tarn_text_copy(tarn_arena *arena, const char *text); // NULL gives NULL
TARN_PRINTF(2, 3) char *tarn_text_format(tarn_arena *arena, const char *format, ...);
bool tarn_text_equal(const char *a, const char *b); // NULL equals NULL
bool tarn_text_starts(const char *text, const char *prefix);
bool tarn_text_ends(const char *text, const char *suffix);
tarn_strings tarn_text_split(tarn_arena *arena, const char *text, char separator);
char *tarn_text_join(tarn_arena *arena, tarn_strings parts, const char *separator);

/* Builds text or bytes: `tarn_buf out = {.arena = arena};` */
typedef struct {
    tarn_arena *arena;
    char *data;
    size_t size, capacity;
} tarn_buf;

void tarn_buf_add(tarn_buf *buf, tarn_str bytes);
void tarn_buf_text(tarn_buf *buf, const char *text);
void tarn_buf_char(tarn_buf *buf, char c);
TARN_PRINTF(2, 3) void tarn_buf_format(tarn_buf *buf, const char *format, ...);
/* What was built, ending in a NUL. Never NULL. */
const char *tarn_buf_finish(tarn_buf *buf);
tarn_str tarn_buf_bytes(tarn_buf *buf);
