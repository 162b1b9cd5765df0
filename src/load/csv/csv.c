/* RFC 4180, with any delimiter and line end. A quote has a meaning only at the start of a cell. */
#include "load/csv/csv.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool ends_line(char c) {
    return c == '\n' || c == '\r';
}

static int64_t count_bytes(tarn_str text, char byte, char unless_next) {
    const char *at = text.data, *end = at + text.size;
    int64_t count = 0;
    while ((at = memchr(at, byte, (size_t)(end - at)))) count += ++at == end || *at != unless_next;
    return count;
}

int64_t tarn_load_count_lines(tarn_str text) {
    return count_bytes(text, '\n', '\0') + count_bytes(text, '\r', '\n');
}

/* `at` is past the opening quote. NULL if the cell is never closed. */
static const char *closing_quote(const char *at, const char *end, const load_dialect *dialect, bool *has_escapes) {
    for (const char *start = at; (at = memchr(at, dialect->quote, (size_t)(end - at)));) {
        const char *run = at;
        while (dialect->escape != dialect->quote && run > start && run[-1] == dialect->escape) run--;
        if ((at - run) % 2)
            at++;
        else if (at + 1 < end && at[1] == dialect->quote)
            at += 2;
        else
            break;
        *has_escapes = true;
    }
    return at;
}

static size_t unescape(char *text, size_t size, const load_dialect *dialect) {
    size_t kept = 0;
    for (size_t at = 0; at < size; at++) {
        bool escapes = text[at] == dialect->quote || text[at] == dialect->escape;
        char next = escapes && at + 1 < size ? text[at + 1] : '\0';
        bool is_line_end = dialect->escapes_line_ends && (next == 'n' || next == 'r');
        if (is_line_end || next == dialect->quote || next == dialect->escape) at++;
        text[kept++] = !is_line_end ? text[at] : next == 'n' ? '\n' : '\r';
    }
    return kept;
}

static const char *split_quoted(load_cursor *cursor, const load_dialect *dialect, tarn_str *out) {
    char *start = cursor->at + 1;
    bool has_escapes = dialect->escape != dialect->quote;
    const char *close = closing_quote(start, cursor->end, dialect, &has_escapes);
    if (!close) return "a quote is never closed";
    *out = (tarn_str){start, (size_t)(close - start)};
    cursor->line += tarn_load_count_lines(*out);
    cursor->at = start + out->size + 1;
    if (has_escapes) out->size = unescape(start, out->size, dialect);
    while (*cursor->at == ' ' && dialect->delimiter != ' ') cursor->at++;
    return *cursor->at == dialect->delimiter || ends_line(*cursor->at) ? NULL : "text follows a closing quote";
}

/* The top bit of the first byte in `word` that equals `byte`, and perhaps of later ones. */
static uint64_t find_in_word(uint64_t word, char byte) {
    const uint64_t ones = 0x0101010101010101;
    word ^= ones * (unsigned char)byte;
    return (word - ones) & ~word & ones << 7;
}

/* Eight bytes at a time, most cells end without a branch that the processor would mispredict. */
static char *end_of_cell(char *at, const char *end, char delimiter) {
    for (uint64_t word; end - at >= (ptrdiff_t)sizeof(word); at += sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        word = le64toh(word);
        uint64_t found = find_in_word(word, delimiter) | find_in_word(word, '\n') | find_in_word(word, '\r');
        if (found) return at + __builtin_ctzll(found) / 8;
    }
    while (*at != delimiter && !ends_line(*at)) at++;
    return at;
}

static tarn_str split_plain(load_cursor *cursor, const load_dialect *dialect) {
    char *start = cursor->at, *at = cursor->at = end_of_cell(start, cursor->end, dialect->delimiter);
    while (dialect->padded && at > start && at[-1] == ' ') at--;
    return (tarn_str){start, (size_t)(at - start)};
}

const char *tarn_load_split(load_cursor *cursor, const load_dialect *dialect, load_record *out) {
    out->line = cursor->line;
    out->count = 0;
    do {
        load_cell spare, *cell = out->count < out->capacity ? &out->cells[out->count] : &spare;
        *cell = (load_cell){.follows_space = *cursor->at == ' '};
        while (dialect->padded && *cursor->at == ' ') cursor->at++;
        cell->is_quoted = *cursor->at == dialect->quote;
        if (cell->is_quoted) {
            const char *problem = split_quoted(cursor, dialect, &cell->text);
            if (problem) return problem;
        } else {
            cell->text = split_plain(cursor, dialect);
        }
        if (!cell->text.size) cell->text.data = NULL;
        out->count++;
    } while (*cursor->at++ == dialect->delimiter);
    if (cursor->at < cursor->end && cursor->at[-1] == '\r' && *cursor->at == '\n') cursor->at++;
    if (cursor->at > cursor->end) cursor->at = cursor->end;
    cursor->line++;
    return NULL;
}

static bool opens_cell(const char *start, const char *quote, const load_dialect *dialect) {
    while (dialect->padded && quote > start && quote[-1] == ' ') quote--;
    return quote == start || quote[-1] == dialect->delimiter || ends_line(quote[-1]);
}

/* Skips from quote to quote: this part of reading a file is not shared between threads. */
size_t tarn_load_whole_records(tarn_str text, const load_dialect *dialect) {
    const char *at = text.data, *end = at + text.size, *whole = at;
    if (text.size && end[-1] == '\r') end--; // its line feed may be still to come
    while (at) {
        const char *quote = dialect->quote ? memchr(at, dialect->quote, (size_t)(end - at)) : NULL;
        const char *last = memrchr(at, '\n', (size_t)((quote ? quote : end) - at));
        if (!last) last = memrchr(at, '\r', (size_t)((quote ? quote : end) - at));
        if (last) whole = last + 1;
        if (!quote) break;
        bool has_escapes;
        if (opens_cell(text.data, quote, dialect)) quote = closing_quote(quote + 1, end, dialect, &has_escapes);
        at = quote ? quote + 1 : NULL;
    }
    return (size_t)(whole - text.data);
}

bool tarn_load_at_end(const load_cursor *cursor, const load_dialect *dialect) {
    const char *at = cursor->at;
    while (at < cursor->end && (ends_line(*at) || *at == ' ' || *at == '\t' || *at == dialect->delimiter)) at++;
    return at == cursor->end;
}

bool tarn_load_is_blank(const load_cell *cell) {
    return !cell->text.data || !tarn_load_trim(cell->text).size;
}

bool tarn_load_has_line(load_lines lines, int64_t line, bool is_last) {
    EACH(listed, lines)
        if (*listed == line || *listed == LOAD_EVERY_LINE || (is_last && *listed == LOAD_LAST_LINE)) return true;
    return false;
}

tarn_error *tarn_load_fail(load_file file, int64_t line, const char *format, ...) {
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    if (!line) return tarn_fail(TARN_INVALID, "cannot load \"%s\": %s", file.path, reason);
    return tarn_fail(TARN_INVALID, "cannot load \"%s\": %s %lld: %s", file.path, load_line_word(file), (long long)line,
                     reason);
}
