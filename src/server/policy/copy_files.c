/* The index is a JSON array of copies, oldest first:
 *   {"sources": {DATA FILE'S KEY: DIGEST OF ITS DELETED ROWS}, "files": [FILE]} */
#include "server/internal/copy_files.h"

#include "auth/digest.h"
#include "base/lock.h"
#include "base/random.h"
#include "base/time.h"
#include "base/url.h"
#include "iceberg/iceberg.h"
#include "lake/write.h"
#include "server/internal/background.h"
#include "server/policy.h"
#include "table/neighbours.h"

#include <string.h>
#include <strings.h>

enum {
    READING_MS = 3600 * 1000,        // how long a copy's files stay after it was last handed out
    ABANDONED_MS = 24 * 3600 * 1000, // when the files of an unfinished one go
    // Each copy costs a statement, so beyond this many at once small data files share one.
    USUAL_COPIES = 64,
    SHARED_COPY_BYTES = 128 << 20,
};

typedef struct {
    const tarn_file *file;
    const char *key;     // its URL, with a "+" for each earlier time that the table lists it
    const char *deletes; // a digest, once it was needed
    bool may_match, is_covered;
} data_file;
typedef LIST(data_file *) data_files;

typedef struct {
    tarn_call *call;
    tarn_arena *arena;
    const tarn_copy_request *request;
    tarn_policies policies;
    const tarn_predicate *stored_filter; // what the scan's filter says of the values in the data files
    data_files all;
    tarn_map by_key;
    tarn_files result;
} planner;

/* What a filter says of a masked column, it says of the mask's values. */
static const tarn_predicate *without_masked(tarn_arena *arena, const tarn_predicate *filter, tarn_policies policies) {
    if (!filter) return NULL;
    const tarn_field *column = filter->field;
    while (column && column->parent) column = column->parent;
    EACH(policy, policies)
        if (column && policy->column && !strcasecmp(policy->column, column->name)) return NULL;
    tarn_predicate *kept = tarn_arena_copy(arena, filter, sizeof *filter);
    kept->children = (tarn_predicates){0};
    EACH(child, filter->children) PUSH(arena, &kept->children, without_masked(arena, *child, policies));
    return kept;
}

static tarn_error *list_data_files(planner *self) {
    tarn_snapshot *table = self->request->table;
    tarn_files files = {0};
    // All of them, since a copy may also hold rows of files that this scan doesn't need.
    TRY(table->format->list_files(table, self->request->source->engine, self->arena, NULL, &files));
    EACH(file, files) {
        data_file *each = *PUSH(self->arena, &self->all, NEW(self->arena, data_file));
        *each = (data_file){*file, (*file)->url, .may_match = tarn_file_may_match(*file, self->stored_filter)};
        while (tarn_map_get(&self->by_key, tarn_str_of(each->key)))
            each->key = tarn_text_format(self->arena, "%s+", each->key);
        tarn_map_put(&self->by_key, tarn_str_of(each->key), each);
    }
    return NULL;
}

static tarn_error *digest_deletes(const planner *self, data_file *data) {
    if (data->file->deleted_count == 0) data->deletes = "";
    if (data->deletes) return NULL;
    SCOPED(tarn_arena) scratch = {0};
    tarn_snapshot *table = self->request->table;
    tarn_deletes deletes = {0};
    TRY(table->format->deletes(table, self->request->source->engine, &scratch, data->file, &deletes));
    tarn_buf state = {.arena = &scratch};
    if (tarn_positions_count(deletes.positions))
        tarn_buf_add(&state, tarn_positions_encode(&scratch, deletes.positions));
    EACH(equality, deletes.equalities) tarn_buf_format(&state, "\n%s", equality->file->url);
    data->deletes =
        state.size ? tarn_digest_hex(self->arena, tarn_digest_sha256(&scratch, tarn_buf_bytes(&state))) : "";
    return NULL;
}

/* Adds the copy's files that may match, if it is current and no other copy has supplied its rows. */
static tarn_error *use_copy(planner *self, const json_t *copy) {
    json_t *sources = json_object_get(copy, "sources"), *json;
    tarn_files matching = {0};
    size_t i;
    json_array_foreach(json_object_get(copy, "files"), i, json) {
        const tarn_file *file = tarn_copy_file_from_json(self->arena, json);
        if (tarn_file_may_match(file, self->request->filter)) PUSH(self->arena, &matching, file);
    }
    bool is_needed = matching.count > 0;
    data_files members = {0};
    const char *key;
    json_object_foreach(sources, key, json) {
        data_file *data = tarn_map_get(&self->by_key, tarn_str_of(key));
        if (!data || data->is_covered) return NULL;
        is_needed |= data->may_match;
        PUSH(self->arena, &members, data);
    }
    if (!is_needed) return NULL;
    EACH(data, members) {
        TRY(digest_deletes(self, *data));
        if (!tarn_text_equal((*data)->deletes, json_string_value(json_object_get(sources, (*data)->key)))) return NULL;
    }
    EACH(data, members) (*data)->is_covered = true;
    EACH(file, matching) PUSH(self->arena, &self->result, *file);
    return NULL;
}

static tarn_error *use_copies(planner *self, const json_t *copies) {
    for (size_t i = 0; i < json_array_size(copies); i++) TRY(use_copy(self, json_array_get(copies, i)));
    return NULL;
}

/* `*missing` gets the files that may match, and have no copy. */
static tarn_error *use_stored_copies(planner *self, data_files *missing) {
    const char *text = NULL;
    json_t *copies = NULL;
    TRY(tarn_call_recall(self->call, TARN_KEY_COPY, self->request->index_name, &text));
    TRY(tarn_json_parse(tarn_str_of(text ?: "[]"), &copies));
    TRY(use_copies(self, tarn_json_keep(self->arena, copies)));
    *missing = (data_files){0};
    EACH(data, self->all)
        if ((*data)->may_match && !(*data)->is_covered) PUSH(self->arena, missing, *data);
    return NULL;
}

static tarn_error *check_inside(const planner *self, const tarn_file *file) {
    EACH(folder, self->request->source->folders)
        if (tarn_folder_contains(*folder, file->url)) return NULL;
    return tarn_fail(TARN_DENIED, "cannot open \"%s\": it is outside the table's folder", file->url);
}

static const char *rows_sql(const planner *self, data_files files) {
    tarn_snapshot *table = self->request->table;
    tarn_slices slices = {0};
    EACH(data, files) PUSH(self->arena, &slices, (tarn_slice){(*data)->file});
    return tarn_scan_slices_sql(self->arena, table, &table->schema, slices);
}

/* A caller can list its copies. One that was made because of a hidden row's value would give that value away, so only
 * files with a visible row that matches are copied. */
static tarn_error *keep_visibly_matching(const planner *self, data_files *files) {
    bool hides_rows = false;
    EACH(policy, self->policies) hides_rows |= !policy->column;
    if (!hides_rows || !self->request->filter) return NULL;
    tarn_arena *arena = self->arena;
    tarn_schema numbered = tarn_schema_copy(arena, &self->request->table->schema);
    PUSH(arena, &numbered.fields, (tarn_field){.name = TARN_FILE_COLUMN});
    const char *visible =
        tarn_policies_sql(arena, &numbered, self->policies,
                          tarn_text_format(arena, "(SELECT *, " TARN_FILE_COLUMN " FROM %s)", rows_sql(self, *files)));
    const char *sql =
        tarn_text_format(arena, "SELECT DISTINCT " TARN_FILE_COLUMN "::BIGINT FROM %s WHERE %s ORDER BY 1", visible,
                         tarn_predicate_sql(arena, self->request->filter));
    OWNED(tarn_rows) rows = NULL;
    TRY(tarn_engine_query(self->request->source->engine, sql, NO_PARAMETERS, &rows));
    data_files matching = {0};
    while (tarn_rows_next(rows)) {
        size_t index = (size_t)tarn_cell_i64(tarn_rows_cell(rows, 0));
        if (index >= files->count) return tarn_fail(TARN_ENGINE, "a scan reported a file that it was not given");
        PUSH(arena, &matching, files->items[index]);
    }
    *files = matching;
    return NULL;
}

/* An empty table at `folder`. Writing for the redacted metadata gives the files its field ids and types. */
static tarn_error *open_destination(const planner *self, const char *folder, tarn_snapshot **out) {
    tarn_arena *arena = self->arena;
    const tarn_snapshot *table = self->request->table;
    tarn_redacted_table redacted = *self->request->redacted;
    redacted.location = folder;
    json_t *metadata = NULL;
    TRY(tarn_iceberg_redacted_metadata(arena, table, &redacted, &metadata));
    tarn_table_ref ref = {table->ref.name, folder, .store = table->ref.store, .coordinator = TARN_BY_CATALOG};
    PUSH(arena, &ref.ratified,
         (tarn_ratified){.url = tarn_url_join(arena, folder, "metadata/00000-copy.metadata.json"),
                         .content = tarn_str_of(tarn_json_dump(arena, metadata))});
    TRY(tarn_iceberg_format.open(self->request->source->engine, &ref, (tarn_as_of){TARN_LATEST}, NULL, out));
    tarn_snapshot_keep(arena, *out);
    return NULL;
}

static tarn_error *write_copy(const planner *self, tarn_snapshot *destination, data_files group, json_t *copies) {
    tarn_arena *arena = self->arena;
    json_t *sources = json_object(), *files = json_array();
    json_array_append_new(copies, json_pack("{s:o, s:o}", "sources", sources, "files", files));
    EACH(data, group) {
        TRY(digest_deletes(self, *data));
        if (json_object_set_new(sources, (*data)->key, json_string((*data)->deletes)))
            return tarn_fail(TARN_DAMAGED, "the path of a data file is not UTF-8");
    }
    const tarn_schema *schema = &self->request->table->schema;
    tarn_file_write write = {destination, tarn_policies_sql(arena, schema, self->policies, rows_sql(self, group))};
    tarn_table owner = {.lock = PTHREAD_MUTEX_INITIALIZER};
    tarn_files written = {0};
    tarn_error *err = tarn_write_run(&write, &owner, self->request->source->engine, arena, &written);
    tarn_arena_release(&owner.arena);
    EACH(file, written) json_array_append_new(files, tarn_copy_file_json(arena, *file));
    return err;
}

static tarn_error *write_copies(const planner *self, const char *folder, data_files files, json_t *copies) {
    tarn_snapshot *destination = NULL;
    TRY(open_destination(self, folder, &destination));
    size_t most_files = (files.count + USUAL_COPIES - 1) / USUAL_COPIES;
    for (size_t next = 0; next < files.count;) {
        data_files group = {.items = files.items + next};
        for (int64_t bytes = 0; next < files.count && group.count < most_files && bytes < SHARED_COPY_BYTES;
             group.count++)
            bytes += files.items[next++]->file->size_bytes;
        TRY(write_copy(self, destination, group, copies));
    }
    return NULL;
}

/* Another server may have added copies of its own meanwhile. */
static tarn_error *add_to_index(const planner *self, json_t *copies, tarn_expiring_key *removal) {
    tarn_call *call = self->call;
    tarn_expiring_key index = {TARN_KEY_COPY, self->request->index_name, "[]", tarn_time_now_ms() + TARN_COPY_REUSE_MS};
    tarn_expiring_key *stored = NULL;
    TRY(tarn_call_open_session(call, true));
    TRY(tarn_expiring_key_get(call->session, index.kind, index.name, &stored));
    if (stored) index = *stored;
    json_auto_t *all = NULL;
    TRY(tarn_json_parse(tarn_str_of(index.content), &all));
    json_array_extend(all, copies);
    index.content = tarn_json_dump(self->arena, all);
    removal->expires_ms = index.expires_ms + READING_MS;
    TRY(tarn_expiring_key_put(call->session, &index));
    TRY(tarn_expiring_key_put(call->session, removal));
    return tarn_session_commit(call->session);
}

/* The folder is on record before it has a file, so that a crash leaves nothing for good. */
static tarn_error *make_copies(planner *self, data_files files) {
    tarn_call *call = self->call;
    EACH(data, files) TRY(check_inside(self, (*data)->file));
    TRY(keep_visibly_matching(self, &files));
    if (!files.count) return NULL;
    const char *folder = tarn_url_join(self->arena, self->request->redacted->location, tarn_random_uuid(self->arena));
    tarn_expiring_key removal = {TARN_KEY_FOLDER, folder, call->catalog->settings ?: "",
                                 tarn_time_now_ms() + ABANDONED_MS};
    TRY(tarn_call_remember(call, &removal));
    json_t *copies = tarn_json_keep(self->arena, json_array());
    tarn_error *err = write_copies(self, folder, files, copies);
    if (err) {
        removal.expires_ms = tarn_time_now_ms();
        tarn_server_log_error("cleanup failed", tarn_call_remember(call, &removal));
        return err;
    }
    err = add_to_index(self, copies, &removal);
    tarn_call_close_session(call);
    TRY(err);
    return use_copies(self, copies);
}

/* Callers who miss copies from one index take turns, so that the second uses what the first has made. */
typedef struct turn {
    const char *index_name;
    struct turn *next;
} turn;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    turn *first;
} turns = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static turn **find_turn(const char *index_name) {
    turn **link = &turns.first;
    while (*link && strcmp((*link)->index_name, index_name) != 0) link = &(*link)->next;
    return link;
}

static void take_turn(turn *self) {
    LOCKED(&turns.lock);
    while (*find_turn(self->index_name)) pthread_cond_wait(&turns.ended, &turns.lock);
    *find_turn(self->index_name) = self;
}

static void turn_release(turn *self) {
    LOCKED(&turns.lock);
    *find_turn(self->index_name) = self->next;
    pthread_cond_broadcast(&turns.ended);
}

static tarn_error *copy_missing(planner *self) {
    SCOPED(turn) mine = {self->request->index_name};
    take_turn(&mine);
    data_files missing = {0};
    TRY(use_stored_copies(self, &missing));
    return missing.count ? make_copies(self, missing) : NULL;
}

tarn_error *tarn_copy_files(tarn_call *call, const tarn_copy_request *request, tarn_files *out) {
    planner self = {call, call->arena, request, request->source->target->policies, .by_key.arena = call->arena};
    self.stored_filter = without_masked(call->arena, request->filter, self.policies);
    data_files missing = {0};
    TRY(list_data_files(&self));
    TRY(use_stored_copies(&self, &missing));
    if (missing.count) {
        tarn_interrupt interrupt = tarn_interrupt_swap(tarn_server_interrupt(call->server));
        tarn_error *err = copy_missing(&self);
        tarn_interrupt_swap(interrupt);
        TRY(err);
    }
    *out = self.result;
    return NULL;
}
