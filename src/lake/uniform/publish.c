#include "lake/uniform.h"

#include "base/interrupt.h"
#include "base/log.h"
#include "base/map.h"
#include "iceberg/iceberg.h"
#include "parquet/footer.h"

#include <inttypes.h>
#include <string.h>

// The properties in which Delta's own converter says what it last converted.
#define VERSION_KEY "delta-version"
#define TIMESTAMP_KEY "delta-timestamp"
// Absent from metadata whose manifests may hold loose bounds, and are to be written again.
#define EXACT_BOUNDS_KEY "tarn.uniform.exact-bounds"

enum { MOST_VERSIONS_TO_REPLAY = 100, MOST_ATTEMPTS = 10, FIRST_PAUSE_MS = 10, LONGEST_PAUSE_MS = 500 };

bool tarn_uniform_is_enabled(const tarn_snapshot *table) {
    const char *formats = tarn_properties_get(&table->properties, "delta.universalFormat.enabledFormats");
    return formats && strstr(formats, "iceberg") && !table->metadata_url;
}

/* Files of which each may be taken back. */
typedef struct {
    tarn_files files;
    tarn_map present;
} file_set;

static bool holds(const file_set *set, const tarn_file *file) {
    return tarn_map_get(&set->present, tarn_str_of(file->url)) == file;
}

/* Adds each file to `to`, unless that only undoes its place in `opposite`. */
static void move_files(tarn_files files, file_set *to, file_set *opposite) {
    EACH(file, files) {
        tarn_str url = tarn_str_of((*file)->url);
        if (tarn_map_get(&opposite->present, url))
            tarn_map_put(&opposite->present, url, NULL);
        else
            tarn_map_put(&to->present, url, *PUSH(to->present.arena, &to->files, *file));
    }
}

static tarn_files remaining(const file_set *set) {
    tarn_files files = {0};
    EACH(file, set->files)
        if (holds(set, *file)) PUSH(set->present.arena, &files, *file);
    return files;
}

/* What the versions after `since` did, in all. */
static tarn_error *replay(tarn_snapshot *table, tarn_engine *engine, tarn_arena *arena, int64_t since,
                          tarn_change *change) {
    OWNED(tarn_snapshot) earlier = NULL;
    tarn_effects effects;
    TRY(table->format->open(engine, &table->ref, (tarn_as_of){TARN_AT_VERSION, since}, table, &earlier));
    TRY(table->format->effects(table, engine, arena, tarn_snapshot_keep(arena, STEAL(earlier)), &effects));
    file_set added = {.present = {arena}}, removed = {.present = {arena}};
    change->rearranges = true;
    EACH(effect, effects) {
        // Both add files that Iceberg's metadata has, or has had: a restore, and a commit that only restates files.
        change->replaces |= tarn_text_equal(effect->operation, "RESTORE") ||
                            (effect->rearranges && effect->added.count && !effect->removed.count);
        change->rearranges &= effect->rearranges;
        move_files(effect->removed, &removed, &added);
        move_files(effect->added, &added, &removed);
    }
    change->added = remaining(&added);
    change->removed = remaining(&removed);
    return NULL;
}

/* A copy of a listed file, with its writer's statistics for the columns whose bounds in the log may be loose. */
static const tarn_file *with_exact_bounds(tarn_arena *arena, const tarn_file *listed, const tarn_file *written) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_file *copy = tarn_arena_copy(arena, listed, sizeof *listed);
    EACH(column, written->written_stats) {
        tarn_stats logged = tarn_file_stats(listed, column->field, &scratch);
        if (logged.min_is_loose || logged.max_is_loose) PUSH(arena, &copy->written_stats, *column);
    }
    return copy;
}

static void tighten_bounds(tarn_arena *arena, tarn_files listed, tarn_files written) {
    tarn_map by_url = {.arena = arena};
    EACH(file, written) tarn_map_put(&by_url, tarn_str_of((*file)->url), *file);
    EACH(file, listed) {
        const tarn_file *same = tarn_map_get(&by_url, tarn_str_of((*file)->url));
        if (same) *file = with_exact_bounds(arena, *file, same);
    }
}

/* Iceberg needs each file's row count, and Delta's log may have no statistics. */
static tarn_error *count_rows(tarn_store *store, tarn_arena *arena, tarn_files files) {
    EACH(file, files) {
        if ((*file)->row_count != TARN_UNKNOWN) continue;
        SCOPED(tarn_arena) scratch = {0};
        tarn_parquet_footer footer;
        TRY_CTX(tarn_parquet_read_footer(store, &scratch, (*file)->url, (*file)->size_bytes, &footer),
                "reading file \"%s\"", (*file)->url);
        tarn_file *counted = tarn_arena_copy(arena, *file, sizeof **file);
        counted->row_count = footer.row_count;
        *file = counted;
    }
    return NULL;
}

/* `since` is TARN_UNKNOWN to list every file again. */
static tarn_error *convert(tarn_snapshot *table, tarn_engine *engine, tarn_files written, tarn_snapshot *uniform,
                           int64_t since) {
    SCOPED(tarn_arena) arena = {0};
    tarn_history last;
    TRY(table->format->history(table, &arena, 1, &last));
    tarn_history_entry commit = last.count ? last.items[0] : (tarn_history_entry){0};
    tarn_change change = {.draft = table,
                          .replaces = since == TARN_UNKNOWN,
                          .operation = commit.operation,
                          .user = commit.user,
                          .counts = {TARN_UNKNOWN, TARN_UNKNOWN, TARN_UNKNOWN, TARN_UNKNOWN}};
    if (!change.replaces) TRY(replay(table, engine, &arena, since, &change));
    if (change.replaces) {
        change.rearranges = false;
        change.removed = (tarn_files){0};
        TRY(table->format->list_files(table, engine, &arena, NULL, &change.added));
    }
    EACH(file, change.added)
        if ((*file)->deleted_count)
            return tarn_fail(TARN_UNSUPPORTED, "file \"%s\" has a deletion vector", (*file)->url);
    TRY(count_rows(table->ref.store, &arena, change.added));
    tighten_bounds(&arena, change.added, written);
    tarn_property properties[] = {{EXACT_BOUNDS_KEY, "true"},
                                  {VERSION_KEY, tarn_text_format(&arena, "%" PRId64, table->version)},
                                  {TIMESTAMP_KEY, tarn_text_format(&arena, "%" PRId64, commit.timestamp_ms)}};
    return tarn_iceberg_uniform_commit(uniform, engine, &change, (tarn_properties){properties, COUNT(properties)});
}

/* `*version` is that of the Delta table which the UniForm metadata shows, or TARN_UNKNOWN. */
static tarn_error *open_uniform(const tarn_snapshot *table, bool own, tarn_snapshot **out, int64_t *version) {
    *version = TARN_UNKNOWN;
    TRY(tarn_iceberg_uniform_open(&table->ref, own, out));
    return *out ? tarn_properties_i64(&(*out)->properties, VERSION_KEY, version) : NULL;
}

/* Iceberg 1.7 for Java can't scan a snapshot that so much as deletes a file whose partition column is gone. */
static bool lost_partition_column(const tarn_snapshot *table, const tarn_snapshot *uniform) {
    EACH(field, uniform->partitioning.fields)
        if (!field->source || !tarn_schema_find_id(&table->schema, field->source->id)) return true;
    return false;
}

static tarn_error *catch_up(tarn_snapshot *table, tarn_engine *engine, tarn_files written) {
    OWNED(tarn_snapshot) uniform = NULL;
    int64_t converted;
    TRY(open_uniform(table, true, &uniform, &converted));
    // Spark converts before it commits, so its metadata may be that of an attempt that lost. Its identity and history
    // are continued, but not its list of files.
    if (!uniform) TRY(tarn_iceberg_uniform_open(&table->ref, false, &uniform));
    if (converted > table->version) return NULL;
    if (uniform && !tarn_properties_get(&uniform->properties, EXACT_BOUNDS_KEY)) converted = TARN_UNKNOWN;
    if (converted == table->version) return NULL;
    if (converted >= 0 && table->version - converted <= MOST_VERSIONS_TO_REPLAY &&
        !lost_partition_column(table, uniform)) {
        tarn_error *err = convert(table, engine, written, uniform, converted);
        if (!err || err->code == TARN_EXISTS) return err;
        // The log may have been cleaned since.
        tarn_debug("converting all of table \"%s\" to Iceberg again: %s", table->ref.name, err->message);
        tarn_error_free(err);
    }
    return convert(table, engine, written, uniform, TARN_UNKNOWN);
}

tarn_error *tarn_uniform_follow(tarn_snapshot *table, tarn_engine *engine, tarn_files written) {
    if (!tarn_uniform_is_enabled(table)) return NULL;
    tarn_error *err = catch_up(table, engine, written);
    for (int attempt = 0; attempt < MOST_ATTEMPTS && tarn_error_catch(&err, TARN_EXISTS); attempt++) {
        err = tarn_back_off(attempt, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
        if (!err) err = catch_up(table, engine, written);
    }
    if (!err) return NULL;
    return tarn_error_hint(tarn_error_context(err, "writing the Iceberg metadata of version %" PRId64, table->version),
                           "Iceberg's readers see an older version until the table's next commit.");
}

tarn_error *tarn_uniform_metadata_url(tarn_snapshot *table, tarn_arena *arena, const char **out) {
    OWNED(tarn_snapshot) ours = NULL;
    OWNED(tarn_snapshot) theirs = NULL;
    int64_t our_version = TARN_UNKNOWN, their_version = TARN_UNKNOWN;
    if (tarn_uniform_is_enabled(table)) TRY(open_uniform(table, true, &ours, &our_version));
    if (tarn_uniform_is_enabled(table) && our_version < table->version)
        TRY(open_uniform(table, false, &theirs, &their_version));
    bool theirs_is_newer = theirs && their_version > our_version && their_version <= table->version;
    *out = tarn_text_copy(arena, (theirs_is_newer ? theirs : ours ?: table)->metadata_url);
    return NULL;
}
