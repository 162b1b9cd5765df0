#include "delta/log/snapshot.h"

#include "base/url.h"
#include "delta/delta.h"

#include <string.h>

tarn_table_ref tarn_delta_ref_ready(tarn_arena *arena, const tarn_table_ref *ref) {
    tarn_table_ref ready = *ref;
    ready.location = tarn_url_normalize(arena, ref->location);
    if (!ready.name) ready.name = ready.location;
    return ready;
}

const char *tarn_delta_domain_get(const json_t *domains, const char *domain) {
    return json_string_value(json_object_get(json_object_get(domains, domain), "configuration"));
}

json_t *tarn_delta_domain_action(const char *domain, const char *configuration) {
    return json_pack("{ss ss sb}", "domain", domain, "configuration", configuration, "removed", false);
}

static const tarn_field *find_stored(tarn_fields fields, const json_t *name) {
    EACH(field, fields)
        if (tarn_text_equal(field->stored_name, json_string_value(name))) return field;
    return NULL;
}

// The protocol's example has a name for each column; Spark writes a path of names.
static const tarn_field *find_clustering_column(const tarn_schema *schema, const json_t *path) {
    const tarn_field *field = find_stored(schema->fields, json_is_array(path) ? json_array_get(path, 0) : path);
    for (size_t i = 1; field && i < json_array_size(path); i++)
        field = find_stored(field->type.children, json_array_get(path, i));
    return field;
}

tarn_sort_order tarn_delta_clustering(tarn_arena *arena, const tarn_delta_layout *layout, const json_t *domains) {
    tarn_sort_order order = {0};
    const char *text = tarn_delta_domain_get(domains, DELTA_CLUSTERING_DOMAIN);
    if (!text || !tarn_delta_supports(layout, DELTA_CLUSTERING)) return order;
    json_auto_t *configuration = json_loads(text, 0, NULL);
    json_t *columns = json_object_get(configuration, "clusteringColumns"), *path;
    size_t index;
    json_array_foreach(columns, index, path) {
        const tarn_field *field = find_clustering_column(&layout->schema, path);
        if (field) PUSH(arena, &order, (tarn_sort_field){.source = field});
    }
    return order;
}

static tarn_delta_state hold_state(tarn_arena *arena, tarn_delta_state state) {
    tarn_shared_object_hold(arena, state.layout);
    tarn_shared_object_hold(arena, (tarn_delta_layout *)state.logged);
    tarn_shared_object_hold(arena, state.segment.checkpoint);
    tarn_shared_object_hold(arena, state.tip);
    tarn_delta_entries *entries = &state.segment.entries;
    entries->items = tarn_arena_copy(arena, (const void *)entries->items, entries->count * sizeof(tarn_delta_entry *));
    entries->capacity = entries->count;
    EACH(entry, *entries) tarn_shared_object_hold(arena, *entry);
    tarn_json_keep(arena, json_incref(state.transactions));
    tarn_json_keep(arena, json_incref(state.domains));
    return state;
}

tarn_snapshot *tarn_delta_snapshot_new(const tarn_table_ref *ref, const tarn_delta_state *state) {
    tarn_arena first = {0};
    tarn_delta_snapshot *snapshot = NEW(&first, tarn_delta_snapshot);
    snapshot->arena = first;
    tarn_arena *arena = &snapshot->arena;
    snapshot->state = hold_state(arena, *state);
    const tarn_delta_layout *layout = state->layout;
    bool is_empty = !state->segment.checkpoint && state->segment.entries.count == 0;
    snapshot->base = (tarn_snapshot){
        .format = &tarn_delta_format,
        .references = 1,
        .ref = tarn_table_ref_copy(arena, ref),
        .table_id = layout->table_id,
        .version = state->version,
        .snapshot_id = TARN_UNKNOWN,
        .row_count = is_empty ? 0 : TARN_UNKNOWN,
        .schema = layout->schema,
        .partitioning = layout->partitioning,
        .properties = layout->properties,
        .comment = layout->comment,
        .features = layout->features,
        .rules = layout->rules,
    };
    if (ref->coordinator == TARN_BY_EITHER) snapshot->base.ref.coordinator = TARN_BY_STORE;
    tarn_write_rules *rules = &snapshot->base.rules;
    rules->data_folder = snapshot->base.ref.location;
    if (tarn_delta_is_active(layout, DELTA_CHANGE_DATA_FEED))
        rules->change_folder = tarn_url_join(arena, ref->location, "_change_data");
    rules->clustering = tarn_delta_clustering(arena, layout, state->domains);
    return &snapshot->base;
}

void tarn_delta_destroy(tarn_snapshot *snapshot) {
    tarn_arena arena = ((tarn_delta_snapshot *)snapshot)->arena;
    tarn_arena_release(&arena);
}

// Successive states share an object until a commit changes it.
static json_t *updated(tarn_arena *arena, json_t *actions, const json_t *shared, json_t *newer) {
    if (!newer) return actions;
    if (actions == shared) actions = tarn_json_keep(arena, actions ? json_copy(actions) : json_object());
    const char *key;
    json_t *action;
    json_object_foreach(newer, key, action) {
        if (json_is_true(json_object_get(action, "removed")))
            json_object_del(actions, key);
        else
            json_object_set(actions, key, action);
    }
    return actions;
}

tarn_error *tarn_delta_state_advance(tarn_arena *arena, const char *table, tarn_delta_state *state,
                                     const tarn_delta_entry *head, tarn_delta_entries entries) {
    const tarn_delta_state before = *state;
    json_t *protocol = before.layout ? before.layout->protocol_action : NULL;
    json_t *metadata = before.layout ? before.layout->metadata_action : NULL;
    state->segment.entries = (tarn_delta_entries){0};
    EACH(entry, before.segment.entries) PUSH(arena, &state->segment.entries, *entry);
    EACH(entry, entries) PUSH(arena, &state->segment.entries, *entry);
    for (size_t i = head ? 0 : 1; i <= entries.count; i++) {
        const tarn_delta_entry *entry = i ? entries.items[i - 1] : head;
        protocol = entry->protocol ?: protocol;
        metadata = entry->metadata ?: metadata;
        state->transactions = updated(arena, state->transactions, before.transactions, entry->transactions);
        state->domains = updated(arena, state->domains, before.domains, entry->domains);
        state->version = entry->file.last_version;
        state->tip = i && entry->file.kind == DELTA_COMMIT ? entries.items[i - 1] : NULL;
        state->totals = (tarn_delta_totals){0};
        state->sought_totals = false;
    }
    if (before.layout && protocol == before.layout->protocol_action && metadata == before.layout->metadata_action)
        return NULL;
    return tarn_delta_layout_parse(arena, table, protocol, metadata, &state->layout);
}
