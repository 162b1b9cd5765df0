/* Lineage in the embedded lake. A commit that the database decides adds its links in that same transaction. One that
 * a table's own log decides must not pay for the database's syncs, so it appends a line to a file of pending writes.
 * Adding a write's links twice changes nothing, so a crash while gathering them is harmless. */
#include "base/log.h"
#include "base/url.h"
#include "catalog/lineage/lineage.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PENDING_FILE "catalog.db-lineage"

enum { MOST_PENDING_BYTES = 256 << 10 };

/* A dataset that has a name, but is no table by now, has been dropped. */
static tarn_error *add_write(const tarn_graph *graph, const tarn_lineage *write) {
    tarn_link_end target, source;
    TRY(tarn_graph_locate(graph, write->output.url, &target));
    if (*target.url) return NULL;
    LIST(tarn_link_end) sources = {0};
    EACH(input, write->inputs) {
        TRY(tarn_graph_locate(graph, input->url, &source));
        if (!*source.url || !input->name.count) PUSH(graph->arena, &sources, source);
    }
    return tarn_graph_link(graph, write, sources.items, sources.count, target);
}

static bool changes_links(const tarn_lineage *write) {
    return write && (write->inputs.count || write->replaces);
}

static void warn(tarn_error *err, const tarn_lineage *write) {
    SCOPED(tarn_arena) scratch = {0};
    if (err)
        tarn_warn_error(tarn_error_context(err, "recording the lineage of table \"%s\"",
                                           tarn_name_text(&scratch, write->output.name)));
}

typedef struct {
    tarn_graph graph;
    const tarn_lineage *write;
} addition;

static tarn_error *add(void *context) {
    const addition *self = context;
    return add_write(&self->graph, self->write);
}

tarn_error *tarn_embedded_link_steps(const tarn_embedded *lake, tarn_arena *arena, tarn_session *session,
                                     tarn_steps steps) {
    EACH(step, steps) {
        if (!changes_links(step->lineage)) continue;
        tarn_error *failure = NULL;
        tarn_error *err =
            tarn_session_attempt(session, add, &(addition){{session, arena, lake->folder}, step->lineage}, &failure);
        warn(failure, step->lineage);
        TRY(err);
    }
    return NULL;
}

/* Locked until the arena is released. */
typedef struct {
    const char *path;
    int descriptor;
    size_t size_bytes;
} pending_file;

static void close_pending(void *file) {
    int descriptor = ((pending_file *)file)->descriptor;
    flock(descriptor, LOCK_UN); // a forked child may share the lock
    close(descriptor);
}

static tarn_error *open_pending(tarn_arena *arena, const char *folder, pending_file **out) {
    pending_file *file = *out = NEW(arena, pending_file);
    file->path = tarn_url_join(arena, folder, PENDING_FILE);
    file->descriptor = open(file->path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file->descriptor < 0) return tarn_fail_errno("cannot open \"%s\"", file->path);
    tarn_arena_defer(arena, close_pending, file);
    struct stat status;
    if (TEMP_FAILURE_RETRY(flock(file->descriptor, LOCK_EX)) != 0 || fstat(file->descriptor, &status) != 0)
        return tarn_fail_errno("could not lock \"%s\"", file->path);
    file->size_bytes = (size_t)status.st_size;
    return NULL;
}

/* URLs are relative to the lake, which may be moved before they are read. */
static const char *line_of(tarn_arena *arena, const char *folder, const tarn_lineage *write) {
    json_t *tables = json_array(), *files = json_array();
    EACH(input, write->inputs)
        json_array_append_new(input->name.count ? tables : files,
                              json_string(tarn_location_relative(folder, input->url)));
    json_auto_t *json = json_pack("{s:s, s:o, s:o, s:s*, s:s*, s:s*, s:I, s:b}", "output",
                                  tarn_location_relative(folder, write->output.url), "tables", tables, "files", files,
                                  "job", write->job, "user", write->user, "operation", write->operation, "timestamp_ms",
                                  (json_int_t)write->timestamp_ms, "replaces", write->replaces);
    // The line break comes first, to end a line that a crash cut short.
    return json ? tarn_text_format(arena, "\n%s", tarn_json_dump(arena, json)) : NULL;
}

typedef struct {
    tarn_lineage write;
    tarn_strings tables, files;
} pending_line;

static tarn_error *read_line(tarn_arena *arena, const char *folder, tarn_str text, tarn_lineage *out) {
    static const tarn_json_field fields[] = {
        FIELD(pending_line, write.output.url, "output", REQUIRED),
        FIELD(pending_line, tables, "tables", REQUIRED),
        FIELD(pending_line, files, "files", REQUIRED),
        FIELD(pending_line, write.job, "job", OPTIONAL),
        FIELD(pending_line, write.user, "user", OPTIONAL),
        FIELD(pending_line, write.operation, "operation", OPTIONAL),
        FIELD(pending_line, write.timestamp_ms, "timestamp_ms", REQUIRED),
        FIELD(pending_line, write.replaces, "replaces", REQUIRED),
        {0},
    };
    json_auto_t *json = NULL;
    pending_line line = {0};
    TRY(tarn_json_parse(text, &json));
    TRY(tarn_json_bind(arena, json, fields, &line));
    *out = line.write;
    out->output.url = tarn_location_absolute(arena, folder, out->output.url);
    EACH(url, line.tables)
        PUSH(arena, &out->inputs, (tarn_dataset){tarn_location_absolute(arena, folder, *url), .name = {url, 1}});
    EACH(url, line.files) PUSH(arena, &out->inputs, (tarn_dataset){tarn_location_absolute(arena, folder, *url)});
    return NULL;
}

static tarn_error *gather(tarn_metastore *metastore, tarn_arena *arena, const char *folder, const pending_file *file) {
    char *text = NEW_ARRAY(arena, char, file->size_bytes);
    ssize_t size = pread(file->descriptor, text, file->size_bytes, 0);
    if (size != (ssize_t)file->size_bytes) return tarn_fail_errno("could not read \"%s\"", file->path);
    OWNED(tarn_session) session = NULL;
    TRY(tarn_metastore_write(metastore, arena, &session));
    for (const char *line = text, *end; line < text + size; line = end + 1) {
        end = memchr(line, '\n', (size_t)(text + size - line)) ?: text + size;
        tarn_lineage write;
        tarn_error *err = read_line(arena, folder, (tarn_str){line, (size_t)(end - line)}, &write);
        if (!err) TRY(add_write(&(tarn_graph){session, arena, folder}, &write));
        if (!tarn_error_catch(&err, TARN_DAMAGED)) TRY(err);
    }
    TRY(tarn_session_commit(session));
    return ftruncate(file->descriptor, 0) == 0 ? NULL : tarn_fail_errno("could not empty \"%s\"", file->path);
}

tarn_error *tarn_lineage_gather(tarn_metastore *metastore, const char *folder) {
    SCOPED(tarn_arena) arena = {0};
    struct stat status;
    if (stat(tarn_url_join(&arena, folder, PENDING_FILE), &status) != 0 || !status.st_size) return NULL;
    pending_file *file = NULL;
    TRY(open_pending(&arena, folder, &file));
    return file->size_bytes ? gather(metastore, &arena, folder, file) : NULL;
}

static tarn_error *append(const tarn_embedded *lake, const tarn_lineage *lineage) {
    SCOPED(tarn_arena) arena = {0};
    const char *line = line_of(&arena, lake->folder, lineage);
    if (!line) return tarn_fail(TARN_INVALID, "cannot record a name that is not UTF-8");
    pending_file *file = NULL;
    TRY(open_pending(&arena, lake->folder, &file));
    errno = ENOSPC; // if the write is short
    if (write(file->descriptor, line, strlen(line)) != (ssize_t)strlen(line))
        return tarn_fail_errno("could not write \"%s\"", file->path);
    file->size_bytes += strlen(line);
    return file->size_bytes > MOST_PENDING_BYTES ? gather(lake->metastore, &arena, lake->folder, file) : NULL;
}

void tarn_embedded_link_later(const tarn_embedded *lake, const tarn_lineage *write) {
    if (changes_links(write)) warn(append(lake, write), write);
}

tarn_error *tarn_embedded_trace(tarn_catalog *catalog, tarn_arena *arena, const tarn_entry *table, int depth,
                                tarn_trace *out) {
    const tarn_embedded *lake = (tarn_embedded *)catalog;
    tarn_error *err = tarn_lineage_gather(lake->metastore, lake->folder);
    if (err) tarn_warn_error(tarn_error_context(err, "adding the lineage of the latest writes, which is left out"));
    OWNED(tarn_session) session = NULL;
    TRY(tarn_metastore_read(lake->metastore, arena, &session));
    tarn_record *record = NULL;
    TRY(tarn_record_get(session, table->id, &record));
    *out = (tarn_trace){0};
    return record ? tarn_graph_trace(&(tarn_graph){session, arena, lake->folder}, table->id, depth, out) : NULL;
}
