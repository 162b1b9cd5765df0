#include "base/str.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

tarn_str tarn_str_of(const char *text) {
    return (tarn_str){text, text ? strlen(text) : 0};
}

bool tarn_str_equal(tarn_str a, tarn_str b) {
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

int tarn_str_compare(tarn_str a, tarn_str b) {
    int order = a.size && b.size ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;
    return order ? (order > 0) - (order < 0) : (a.size > b.size) - (a.size < b.size);
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t tarn_str_hash(tarn_str str) {
    uint64_t hash = mix(0, str.size), word;
    size_t at = 0;
    for (; at + sizeof(word) <= str.size; at += sizeof(word)) {
        memcpy(&word, str.data + at, sizeof(word));
        hash = mix(hash, word);
    }
    for (word = 0; at < str.size; at++) word = word << 8 | (uint8_t)str.data[at];
    return mix(hash, word);
}

tarn_str tarn_str_copy(tarn_arena *arena, tarn_str str) {
    char *copy = NEW_ARRAY(arena, char, str.size + 1);
    if (str.size) memcpy(copy, str.data, str.size);
    return (tarn_str){copy, str.size};
}

bool tarn_str_to_i64(tarn_str text, int64_t *out) {
    bool negative = text.size && text.data[0] == '-';
    size_t at = negative || (text.size && text.data[0] == '+');
    if (at == text.size) return false;
    int64_t number = 0;
    for (; at < text.size; at++) {
        int digit = text.data[at] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, negative ? -digit : digit, &number))
            return false;
    }
    *out = number;
    return true;
}

char *tarn_text_copy(tarn_arena *arena, const char *text) {
    return text ? tarn_arena_copy(arena, text, strlen(text) + 1) : NULL;
}

/* Makes room for `more` bytes and a NUL. */
static void reserve(tarn_buf *buf, size_t more) {
    if (buf->size + more < buf->capacity) return;
    buf->capacity = MAX(buf->size + more + 1, MAX(buf->capacity * 2, 32));
    char *larger = NEW_ARRAY(buf->arena, char, buf->capacity);
    buf->data = buf->size ? memcpy(larger, buf->data, buf->size) : larger;
}

static void add_formatted(tarn_buf *buf, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    char small[256];
    int size = vsnprintf(small, sizeof(small), format, arguments);
    if (size < 0) abort();
    if ((size_t)size < sizeof(small)) {
        tarn_buf_add(buf, (tarn_str){small, (size_t)size});
    } else {
        // An argument may point into the buffer, so the text is made apart from it.
        char *large;
        if (vasprintf(&large, format, again) < 0) abort();
        tarn_buf_add(buf, (tarn_str){large, (size_t)size});
        free(large);
    }
    va_end(again);
}

char *tarn_text_format(tarn_arena *arena, const char *format, ...) {
    tarn_buf out = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    add_formatted(&out, format, arguments);
    va_end(arguments);
    return (char *)tarn_buf_finish(&out);
}

bool tarn_text_equal(const char *a, const char *b) {
    return a && b ? !strcmp(a, b) : a == b;
}

bool tarn_text_starts(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

bool tarn_text_ends(const char *text, const char *suffix) {
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && !strcmp(text + size - suffix_size, suffix);
}

/* Empty text has no parts; otherwise empty parts are kept. */
tarn_strings tarn_text_split(tarn_arena *arena, const char *text, char separator) {
    tarn_strings parts = {0};
    char *rest = text && *text ? tarn_text_copy(arena, text) : NULL;
    while (rest) PUSH(arena, &parts, strsep(&rest, (char[]){separator, '\0'}));
    return parts;
}

char *tarn_text_join(tarn_arena *arena, tarn_strings parts, const char *separator) {
    tarn_buf out = {.arena = arena};
    for (size_t i = 0; i < parts.count; i++) {
        if (i) tarn_buf_text(&out, separator);
        tarn_buf_text(&out, parts.items[i]);
    }
    return (char *)tarn_buf_finish(&out);
}

void tarn_buf_add(tarn_buf *buf, tarn_str bytes) {
    if (!bytes.size) return;
    reserve(buf, bytes.size);
    memcpy(buf->data + buf->size, bytes.data, bytes.size);
    buf->size += bytes.size;
}

void tarn_buf_text(tarn_buf *buf, const char *text) {
    tarn_buf_add(buf, tarn_str_of(text));
}

void tarn_buf_char(tarn_buf *buf, char c) {
    reserve(buf, 1);
    buf->data[buf->size++] = c;
}

void tarn_buf_format(tarn_buf *buf, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_formatted(buf, format, arguments);
    va_end(arguments);
}

const char *tarn_buf_finish(tarn_buf *buf) {
    reserve(buf, 0);
    buf->data[buf->size] = '\0';
    return buf->data;
}

tarn_str tarn_buf_bytes(tarn_buf *buf) {
    return (tarn_str){tarn_buf_finish(buf), buf->size};
}
