/* From the arguments to the files, in the order that decides between rows with one key. */
#include "base/interrupt.h"
#include "base/map.h"
#include "base/url.h"
#include "engine/sql.h"
#include "load/input/stream.h"
#include "load/internal/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPY_BYTES = 1 << 16, INTERRUPT_EVERY_MS = 50 };

static void remove_temporary_file(void *resource) {
    load_temporary_file *file = resource;
    close(file->descriptor);
    unlink(file->path);
}

tarn_error *tarn_load_temporary_file(tarn_arena *arena, load_temporary_file **out) {
    const char *folder = getenv("TMPDIR");
    char *path = tarn_text_format(arena, "%s/tarn-load-XXXXXX", folder && *folder ? folder : "/tmp");
    *out = NEW(arena, load_temporary_file);
    **out = (load_temporary_file){path, mkostemp(path, O_CLOEXEC)};
    if ((*out)->descriptor < 0) return tarn_fail_errno("could not create temporary file \"%s\"", path);
    tarn_arena_defer(arena, remove_temporary_file, *out);
    return NULL;
}

static tarn_error *append(const load_temporary_file *file, const char *bytes, ssize_t size) {
    for (ssize_t written; size > 0; bytes += written, size -= written)
        if ((written = write(file->descriptor, bytes, (size_t)size)) < 0)
            return tarn_fail_errno("could not write temporary file \"%s\"", file->path);
    return NULL;
}

static void close_descriptor(const int *descriptor) {
    if (*descriptor >= 0) close(*descriptor);
}

/* A file is read more than once, and a pipe can't be. */
static tarn_error *copy_pipe(tarn_arena *arena, load_file *file) {
    __attribute__((cleanup(close_descriptor))) int source =
        strcmp(file->url, "-") ? open(file->url, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : dup(STDIN_FILENO);
    if (source < 0) return tarn_fail_errno("could not open \"%s\"", file->path);
    load_temporary_file *copy;
    TRY(tarn_load_temporary_file(arena, &copy));
    file->url = copy->path;
    for (char bytes[COPY_BYTES];;) {
        TRY(tarn_interrupt_check());
        if (poll(&(struct pollfd){source, POLLIN}, 1, INTERRUPT_EVERY_MS) < 1) continue;
        ssize_t size = read(source, bytes, sizeof(bytes));
        if (size < 0 && errno != EINTR && errno != EAGAIN) return tarn_fail_errno("could not read \"%s\"", file->path);
        if (!size) return NULL;
        TRY(append(copy, bytes, size));
    }
}

tarn_error *tarn_load_unpack(load_call *call, load_file *file) {
    OWNED(load_stream) stream = NULL;
    load_temporary_file *copy;
    TRY(tarn_load_stream_open(call->file_system, *file, NULL, &stream));
    TRY(tarn_load_temporary_file(call->arena, &copy));
    for (load_block bytes = {0}; !bytes.is_last;) {
        TRY(tarn_interrupt_check());
        TRY(tarn_load_stream_skip(stream, bytes.size, 1));
        TRY(tarn_load_stream_peek(stream, COPY_BYTES, &bytes));
        TRY(append(copy, bytes.text, (ssize_t)bytes.size));
    }
    file->url = copy->path;
    return NULL;
}

/* This runs under the user's settings, for `file_search_path`, so it spells its order out. */
static tarn_error *add_matches(tarn_engine *engine, tarn_arena *arena, const char *pattern, tarn_strings *paths) {
    OWNED(tarn_rows) rows = NULL;
    const char *sql =
        tarn_text_format(arena, "FROM glob(%s) ORDER BY encode(file) ASC", tarn_sql_literal(arena, pattern));
    TRY(tarn_engine_query(engine, sql, NO_PARAMETERS, &rows));
    while (tarn_rows_next(rows)) PUSH(arena, paths, tarn_cell_text(arena, tarn_rows_cell(rows, 0)));
    return NULL;
}

static tarn_error *expand(tarn_engine *engine, tarn_arena *arena, const char *argument, tarn_strings *paths) {
    struct stat status;
    bool is_local = !stat(argument, &status);
    if (is_local && S_ISDIR(status.st_mode))
        return tarn_error_hint(tarn_load_fail((load_file){argument}, 0, "it is a folder"),
                               "Name its files, as in '%s%s*.csv'.", argument,
                               tarn_text_ends(argument, "/") ? "" : "/");
    if (is_local || !strcmp(argument, "-")) {
        PUSH(arena, paths, argument);
        return NULL;
    }
    size_t before = paths->count;
    const char *literally = tarn_sql_unglobbed(arena, argument);
    bool is_pattern = strcmp(literally, argument) != 0;
    TRY(add_matches(engine, arena, literally, paths));
    if (paths->count == before && is_pattern) TRY(add_matches(engine, arena, argument, paths));
    if (paths->count > before) return NULL;
    const char *reason = is_pattern ? "no file matches it" : "there is no such file";
    return tarn_error_hint(tarn_fail(TARN_NOT_FOUND, "cannot load \"%s\": %s", argument, reason),
                           "Check the path, which is relative to the current folder.");
}

/* `tarn load *.csv` would make a table of the first file's name, from the other files. */
static tarn_error *check_table_is_no_file(const char *table) {
    struct stat status;
    if (!strchr(table, '.') || stat(table, &status) || !S_ISREG(status.st_mode)) return NULL;
    return REFUSE("Name the table first, as in: tarn load shop.orders orders_*.csv",
                  "cannot load into \"%s\": it is a file, not a table", table);
}

tarn_error *tarn_load_list_files(tarn_engine *engine, load_call *call) {
    tarn_arena *arena = call->arena;
    tarn_strings paths = {0};
    TRY(check_table_is_no_file(call->request->table));
    EACH(argument, call->request->files) TRY(expand(engine, arena, *argument, &paths));

    // A file that two arguments name is loaded once, in its last place.
    tarn_map last = {.arena = arena};
    EACH(path, paths) tarn_map_put(&last, tarn_str_of(tarn_url_normalize(arena, *path)), (const void *)path);
    EACH(path, paths) {
        if (tarn_map_get(&last, tarn_str_of(tarn_url_normalize(arena, *path))) != (const void *)path) continue;
        bool is_standard_input = !strcmp(*path, "-");
        load_file *file = PUSH(arena, &call->files, (load_file){is_standard_input ? "standard input" : *path, *path});
        struct stat status;
        if (is_standard_input || (!stat(*path, &status) && !S_ISREG(status.st_mode))) TRY(copy_pipe(arena, file));
    }
    return NULL;
}
