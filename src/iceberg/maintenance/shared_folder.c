/* Two tables can have one folder. A catalog that names folders after tables gives a renamed table's to the next table
 * of that name, and only the UUID in their metadata files tells them apart. */
#include "avro/compression.h"
#include "base/url.h"
#include "iceberg/manifest/manifest.h"
#include "iceberg/metadata/table.h"
#include "iceberg/rest/common.h"
#include "store/parallel.h"

#include <string.h>
#include <sys/param.h>

enum { HEAD_BYTES = 256 }; // writers put the UUID near the start

typedef struct {
    const tarn_iceberg_table *table;
    tarn_objects files;
} search;

static tarn_error *read_is_foreign(const tarn_iceberg_table *table, const tarn_object *file, bool *out) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_store *store = table->base.ref.store;
    const char *own = table->metadata->uuid;
    char head[HEAD_BYTES + 1] = "";
    if (!file->size_bytes) return NULL;
    TRY(store->ops->read(store, file->url, 0, MIN((size_t)file->size_bytes, (size_t)HEAD_BYTES), head));
    if (own && strstr(head, tarn_text_format(&scratch, "\"%s\"", own))) return NULL;
    tarn_str text = {0};
    json_auto_t *json = NULL;
    TRY(store->ops->get(store, &scratch, file->url, &text));
    TRY(tarn_gunzip(&scratch, text, ICEBERG_MAX_DOCUMENT_BYTES, &text));
    TRY(tarn_json_parse(text, &json));
    const char *uuid = json_string_value(json_object_get(json, "table-uuid"));
    *out = uuid && !tarn_text_equal(uuid, own);
    return NULL;
}

static tarn_error *check_file(void *context, size_t index) {
    const search *self = context;
    const tarn_object *file = &self->files.items[index];
    bool is_foreign = false;
    tarn_error *err = read_is_foreign(self->table, file, &is_foreign);
    if (tarn_error_catch(&err, TARN_NOT_FOUND) || tarn_error_catch(&err, TARN_DAMAGED) || !is_foreign) return err;
    return tarn_fail(TARN_EXISTS, "\"%s\" belongs to another table in the same folder", file->url);
}

tarn_error *tarn_iceberg_check_alone(tarn_snapshot *snapshot, tarn_objects files) {
    SCOPED(tarn_arena) scratch = {0};
    search self = {tarn_iceberg_table_of(snapshot)};
    EACH(file, files)
        if (tarn_iceberg_file_name_parse(file->url).naming != ICEBERG_NOT_METADATA) PUSH(&scratch, &self.files, *file);
    return tarn_in_parallel(self.files.count, tarn_iceberg_read_width(self.table), check_file, &self);
}
