/* Writing a metadata file. Nearly all of it is history that the previous file had too, so each item of that is turned
 * into text once, and later commits copy the bytes. */
#include "iceberg/metadata/metadata.h"

#include <inttypes.h>

enum { LONGEST_LOG_ENTRY_BYTES = 80, LIST_FRAME_BYTES = 32 };

static const char *const long_lists[] = {"schemas", "partition-specs", "sort-orders", "metadata-log"};

static json_t *text_of(json_t *item) {
    SCOPED(tarn_arena) scratch = {0};
    return json_string_nocheck(tarn_json_dump(&scratch, item));
}

/* Lists lose items anywhere, and gain them at the end. */
static json_t *texts_of(json_t *list, json_t *old_list, json_t *old_texts) {
    json_t *texts = json_array(), *item;
    size_t i, old = 0;
    json_array_foreach(list, i, item) {
        while (old < json_array_size(old_list) && json_array_get(old_list, old) != item) old++;
        json_array_append_new(texts, json_incref(json_array_get(old_texts, old)) ?: text_of(item));
    }
    return texts;
}

void tarn_iceberg_keep_texts(tarn_arena *arena, const tarn_iceberg_metadata *base, tarn_iceberg_metadata *metadata) {
    EACH(snapshot, metadata->snapshots)
        if (!snapshot->text) snapshot->text = tarn_json_keep(arena, text_of(snapshot->json));
    metadata->item_texts = tarn_json_keep(arena, json_object());
    for (const char *const *key = long_lists; key < long_lists + COUNT(long_lists); key++) {
        json_t *list = json_object_get(metadata->json, *key);
        json_object_set_new(
            metadata->item_texts, *key,
            base ? texts_of(list, json_object_get(base->json, *key), json_object_get(base->item_texts, *key))
                 : texts_of(list, NULL, NULL));
    }
}

/* All but the long lists. */
static tarn_str head_of(tarn_arena *arena, const tarn_iceberg_metadata *metadata) {
    json_auto_t *json = json_copy(metadata->json);
    for (size_t i = 0; i < COUNT(long_lists); i++) json_object_del(json, long_lists[i]);
    const tarn_iceberg_snapshot *current = tarn_iceberg_ref_snapshot(metadata, ICEBERG_MAIN);
    // Appendix F: readers of versions 1 and 2 may expect -1 for no snapshot.
    if (current || metadata->format_version < 3)
        json_object_set_new(json, "current-snapshot-id", json_integer(current ? current->id : -1));
    if (metadata->format_version == 1) {
        json_object_set(json, "schema", tarn_iceberg_find_schema(metadata, metadata->schema_id));
        json_object_set(json, "partition-spec", tarn_iceberg_find_spec(metadata, metadata->spec_id)->json);
    }
    return tarn_str_of(tarn_json_dump(arena, json));
}

/* Growing the buffer instead would copy an old table's history several times in each commit. */
static size_t room_for_lists(const tarn_iceberg_metadata *metadata) {
    size_t i, bytes = metadata->log.count * LONGEST_LOG_ENTRY_BYTES + (COUNT(long_lists) + 2) * LIST_FRAME_BYTES;
    EACH(snapshot, metadata->snapshots) bytes += json_string_length(snapshot->text) + 2;
    const char *key;
    json_t *texts, *text;
    json_object_foreach(metadata->item_texts, key, texts)
        json_array_foreach(texts, i, text) bytes += json_string_length(text) + 2;
    return bytes;
}

static void add_item(tarn_buf *out, bool is_first, json_t *text) {
    tarn_buf_add(out, is_first ? STR("\n") : STR(",\n"));
    tarn_buf_add(out, (tarn_str){json_string_value(text), json_string_length(text)});
}

tarn_str tarn_iceberg_metadata_text(tarn_arena *arena, const tarn_iceberg_metadata *metadata) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_str head = head_of(&scratch, metadata);
    size_t i, capacity = head.size + room_for_lists(metadata);
    tarn_buf out = {arena, NEW_ARRAY(arena, char, capacity), .capacity = capacity};
    tarn_buf_add(&out, (tarn_str){head.data, head.size - 1});
    const char *key;
    json_t *texts, *text;
    json_object_foreach(metadata->item_texts, key, texts) {
        tarn_buf_format(&out, ",\"%s\":[", key);
        json_array_foreach(texts, i, text) add_item(&out, i == 0, text);
        tarn_buf_char(&out, ']');
    }
    tarn_buf_text(&out, ",\"snapshots\":[");
    EACH(snapshot, metadata->snapshots) add_item(&out, snapshot == metadata->snapshots.items, snapshot->text);
    tarn_buf_text(&out, "],\"snapshot-log\":[");
    EACH(entry, metadata->log)
        tarn_buf_format(&out, "%s{\"timestamp-ms\":%" PRId64 ",\"snapshot-id\":%" PRId64 "}",
                        entry == metadata->log.items ? "" : ",", entry->timestamp_ms, entry->snapshot_id);
    tarn_buf_text(&out, "]}\n");
    return tarn_buf_bytes(&out);
}
