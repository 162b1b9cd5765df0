/* A file as blocks of whole records in UTF-8: read through DuckDB's file system, gunzipped, and converted from its
 * encoding. One thread at a time takes blocks; each can then be read on its own. */
#pragma once

#include "load/csv/csv.h"

typedef struct load_stream load_stream;

typedef struct {
    char *text; // followed by a line feed; NULL after the last block
    size_t size;
    int64_t line;
    bool is_last;
} load_block;

/* `encoding` is iconv's name for it, or NULL for UTF-8. */
tarn_error *tarn_load_stream_open(duckdb_file_system files, load_file file, const char *encoding, load_stream **out);
void load_stream_close(load_stream *stream);
TARN_OWNABLE(load_stream)

/* The file's first bytes as they are stored, until something is read. */
tarn_str tarn_load_stream_magic(const load_stream *stream);
/* In stored bytes. */
int64_t tarn_load_stream_size(const load_stream *stream);
int64_t tarn_load_stream_position(const load_stream *stream);

/* About `size_bytes` of what comes next, without a byte-order mark. */
tarn_error *tarn_load_stream_peek(load_stream *stream, size_t size_bytes, load_block *out);
/* Goes to a place in the text, which is on this line. Only before the first block. */
tarn_error *tarn_load_stream_skip(load_stream *stream, size_t offset, int64_t line);
/* The caller releases the block. */
tarn_error *tarn_load_stream_next(load_stream *stream, const load_dialect *dialect, size_t size_bytes, load_block *out);
void load_block_release(load_block *block);

/* Refuses what is not UTF-8 text, naming the line. */
tarn_error *tarn_load_check_text(load_file file, const load_block *block);
