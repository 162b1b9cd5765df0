#include "server/internal/metadata_cache.h"

#include "base/url.h"
#include "server/internal/stores.h"

#include <string.h>
#include <sys/param.h>

enum { TREE_BYTES_PER_BYTE = 16 }; // about what metadata takes once it is parsed, indexed and written

typedef struct {
    tarn_file_stamp file;
    tarn_iceberg_document document;
} known_file;

static tarn_str folder_of(const char *url) {
    return (tarn_str){url, (size_t)(tarn_url_file_name(url) - url)};
}

bool tarn_document_is_lasting(const tarn_relation *relation) {
    return relation->target->kind == TARN_TABLE_RECORD && tarn_iceberg_rest_is_unique(relation->url);
}

static void remember(tarn_call *call, const tarn_file_stamp *file, tarn_iceberg_document document, tarn_arena *shared,
                     size_t cost_bytes) {
    known_file *known = NEW(shared, known_file);
    *known = (known_file){tarn_file_stamp_copy(shared, file), document};
    tarn_cache_put(call->server->documents, folder_of(file->url), known, shared, cost_bytes);
}

void tarn_document_remember_text(tarn_call *call, const tarn_relation *relation) {
    if (!tarn_document_is_lasting(relation)) return;
    tarn_arena *shared = tarn_shared_new(call->arena);
    tarn_iceberg_document brief = {tarn_str_copy(shared, relation->document.text),
                                   .location = tarn_text_copy(shared, relation->document.location)};
    remember(call, &relation->file, brief, shared, brief.text.size);
}

/* The tree may hold on to what the commit removed, be that the earlier file's or the request's own. */
void tarn_document_remember_tree(tarn_call *call, const tarn_relation *before, const tarn_relation *after,
                                 tarn_arena *shared) {
    size_t json_bytes = MAX(after->document.text.size, before->document.text.size + call->content.size);
    remember(call, &after->file, after->document, shared, json_bytes * TREE_BYTES_PER_BYTE);
}

tarn_error *tarn_document_load(tarn_call *call, tarn_relation *relation, bool needs_tree) {
    if (!tarn_document_is_lasting(relation)) return tarn_relation_read(call, relation);
    tarn_store *store;
    TRY(tarn_call_store(call, relation->url, &store));
    const known_file *known = tarn_cache_get(call->server->documents, call->arena, folder_of(relation->url));
    // Catalogs can have the same URL at different endpoints.
    if (known && known->file.store == store && !strcmp(known->file.url, relation->url) &&
        (known->document.parsed || !needs_tree) && tarn_file_stamp_holds(&known->file)) {
        relation->file = known->file;
        relation->document = known->document;
        return NULL;
    }
    TRY(tarn_relation_read(call, relation));
    if (!needs_tree) tarn_document_remember_text(call, relation);
    return NULL;
}
