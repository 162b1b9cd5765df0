/* Reads the log's JSON files. */
#include "delta/log/listing.h"

#include "base/interrupt.h"
#include "base/url.h"
#include "store/parallel.h"

#include <inttypes.h>
#include <string.h>

tarn_delta_entry *tarn_delta_entry_new(tarn_arena *holder, const tarn_delta_log_file *file) {
    tarn_delta_entry *entry = tarn_shared_object_new(holder, sizeof(tarn_delta_entry));
    entry->file = *file;
    entry->file.object.url = tarn_text_copy(entry->arena, file->object.url);
    entry->file.content = (tarn_str){0};
    return entry;
}

// The actions that are few enough to be trees. A later one replaces an earlier one with the same key.
static const struct {
    const char *name, *key;
    size_t offset;
} trees[] = {
    {"protocol", NULL, offsetof(tarn_delta_entry, protocol)},
    {"metaData", NULL, offsetof(tarn_delta_entry, metadata)},
    {"txn", "appId", offsetof(tarn_delta_entry, transactions)},
    {"domainMetadata", "domain", offsetof(tarn_delta_entry, domains)},
    {"sidecar", "path", offsetof(tarn_delta_entry, sidecars)},
};

static tarn_error *add_tree(tarn_delta_entry *entry, size_t kind, tarn_str raw) {
    tarn_arena *arena = entry->arena;
    json_t **slot = (json_t **)((char *)entry + trees[kind].offset), *action;
    TRY(tarn_json_parse(raw, &action));
    tarn_json_keep(arena, action);
    if (!trees[kind].key) {
        *slot = action;
        return NULL;
    }
    const char *key = json_string_value(json_object_get(action, trees[kind].key));
    if (!key)
        return tarn_fail(TARN_DAMAGED, "cannot read action \"%s\": it has no %s", trees[kind].name, trees[kind].key);
    if (!*slot) *slot = tarn_json_keep(arena, json_object());
    json_object_set(*slot, key, action);
    return NULL;
}

static tarn_error *add_action(tarn_delta_entry *entry, const tarn_json_members *line) {
    tarn_arena *arena = entry->arena;
    for (tarn_delta_action_kind kind = 0; kind < DELTA_ACTION_KINDS; kind++) {
        if (!tarn_json_members_at(line, tarn_delta_action_names[kind])) continue;
        tarn_delta_action *action = NEW(arena, tarn_delta_action);
        *action = tarn_delta_action_blank(kind);
        PUSH(arena, &entry->actions, action);
        return tarn_delta_action_parse(arena, line->raw, action);
    }
    for (size_t kind = 0; kind < COUNT(trees); kind++)
        if (tarn_json_members_at(line, trees[kind].name)) return add_tree(entry, kind, line->raw);
    if (tarn_json_members_at(line, "commitInfo")) entry->info = line->raw;
    return NULL; // Delta protocol, "Protocol Evolution": an unknown action is never needed
}

// Moves past blank space, and says whether anything follows it.
static bool has_more(tarn_str *text) {
    while (text->size && *text->data && strchr(" \t\r\n", *text->data))
        *text = (tarn_str){text->data + 1, text->size - 1};
    return text->size > 0;
}

static tarn_error *parse_lines(tarn_delta_entry *entry, tarn_str text, bool only_info) {
    for (size_t number = 1; has_more(&text) && !(only_info && entry->info.data); number++) {
        tarn_json_members line = tarn_json_members_of(text);
        while (tarn_json_members_next(&line)) {
            if (tarn_json_raw_is_null(line.raw) || (only_info && !tarn_json_members_at(&line, "commitInfo"))) continue;
            TRY_CTX(add_action(entry, &line), "reading line %zu of log file \"%s\"", number, entry->file.object.url);
        }
        if (line.malformed)
            return tarn_fail(TARN_DAMAGED, "cannot read log file \"%s\": line %zu is not whole, valid JSON",
                             entry->file.object.url, number);
        text = (tarn_str){line.at, (size_t)(line.end - line.at)};
    }
    return NULL;
}

tarn_error *tarn_delta_entry_parse(tarn_delta_entry *entry, tarn_str text) {
    entry->text = text;
    return parse_lines(entry, text, false);
}

static tarn_error *fetch(tarn_arena *arena, const tarn_table_ref *ref, const tarn_delta_log_file *file, tarn_str *out) {
    if (file->content.size) {
        *out = tarn_str_copy(arena, file->content);
        return NULL;
    }
    tarn_error *err = ref->store->ops->get(ref->store, arena, file->object.url, out);
    if (tarn_error_catch(&err, TARN_NOT_FOUND))
        return tarn_fail(TARN_DAMAGED, "cannot read table \"%s\": version %" PRId64 " is missing from its log (\"%s\")",
                         ref->name, file->version, file->object.url);
    TRY(err);
    // No writer commits nothing: this is what a crash leaves where a file system renames before it writes.
    if (!has_more(&(tarn_str){out->data, out->size}))
        return tarn_fail(TARN_DAMAGED, "cannot read log file \"%s\": it is empty", file->object.url);
    return NULL;
}

typedef struct {
    const tarn_table_ref *ref;
    tarn_delta_listing files;
    tarn_delta_entry **entries; // one for each file
    bool only_info;
} batch;

static tarn_error *read_one(void *argument, size_t index) {
    const batch *work = argument;
    tarn_delta_entry *entry = work->entries[index];
    SCOPED(tarn_arena) scratch = {0};
    tarn_str text = {0};
    TRY(tarn_interrupt_check());
    TRY(fetch(work->only_info ? &scratch : entry->arena, work->ref, &work->files.items[index], &text));
    if (!work->only_info) return tarn_delta_entry_parse(entry, text);
    TRY(parse_lines(entry, text, true));
    if (entry->info.data) entry->info = tarn_str_copy(entry->arena, entry->info);
    return NULL;
}

// A request to a cloud store is mostly waiting, so many run at once.
static tarn_error *read_batch(tarn_arena *holder, batch work, tarn_delta_entries *out) {
    if (work.files.count == 0) return NULL;
    size_t first = out->count;
    EACH(file, work.files) PUSH(holder, out, tarn_delta_entry_new(holder, file));
    work.entries = out->items + first;
    enum { CLOUD_REQUESTS = 50 }; // two rounds for the commits between checkpoints
    return tarn_in_parallel(work.files.count, tarn_url_is_local(work.ref->location) ? 1 : CLOUD_REQUESTS, read_one,
                            &work);
}

tarn_error *tarn_delta_entries_read(tarn_arena *holder, const tarn_table_ref *ref, tarn_delta_listing files,
                                    tarn_delta_entries *out) {
    return read_batch(holder, (batch){.ref = ref, .files = files}, out);
}

tarn_error *tarn_delta_entries_read_info(tarn_arena *holder, const tarn_table_ref *ref, tarn_delta_listing files,
                                         tarn_delta_entries *out) {
    return read_batch(holder, (batch){.ref = ref, .files = files, .only_info = true}, out);
}
