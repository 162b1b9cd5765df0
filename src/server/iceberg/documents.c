#include "server/internal/documents.h"

#include "base/url.h"
#include "server/internal/repeats.h"
#include "server/internal/stores.h"

#include <string.h>

enum { TREE_BYTES_PER_BYTE = 10 }; // about what JSON takes once it is parsed

typedef struct {
    const char *url;
    tarn_iceberg_document document;
} known_file;

static tarn_str folder_of(const char *url) {
    return (tarn_str){url, (size_t)(tarn_url_file_name(url) - url)};
}

static bool is_memorable(const tarn_relation *relation) {
    return relation->target->kind == TARN_TABLE_RECORD && tarn_iceberg_rest_is_unique(relation->url);
}

static void remember(tarn_call *call, const char *url, tarn_iceberg_document document, tarn_arena *shared) {
    known_file *known = NEW(shared, known_file);
    *known = (known_file){tarn_text_copy(shared, url), document};
    size_t cost_bytes = document.text.size * (document.parsed ? 1 + TREE_BYTES_PER_BYTE : 1);
    tarn_cache_put(call->server->documents, folder_of(url), known, shared, cost_bytes);
}

void tarn_document_remember(tarn_call *call, const tarn_relation *table, tarn_arena *shared) {
    if (is_memorable(table)) remember(call, table->url, table->document, shared);
}

static void remember_text(tarn_call *call, const tarn_relation *table) {
    tarn_arena *shared = tarn_shared_new(call->arena);
    tarn_iceberg_document brief = {tarn_str_copy(shared, table->document.text),
                                   .location = tarn_text_copy(shared, table->document.location)};
    remember(call, table->url, brief, shared);
}

/* A file that has gone, or been cut short, is reported as if it had never been seen. A compressed one is read each
 * time, since its size tells nothing. */
tarn_error *tarn_document_load(tarn_call *call, tarn_relation *table, bool needs_tree) {
    if (!is_memorable(table)) return tarn_relation_read(call, table);
    table->file.url = table->url;
    TRY(tarn_call_store(call, table->url, &table->file.store));
    const known_file *known = tarn_cache_get(call->server->documents, call->arena, folder_of(table->url));
    if (known && !strcmp(known->url, table->url) && (known->document.parsed || !needs_tree)) {
        table->document = known->document;
        table->file.size_bytes = known->document.text.size;
        if (tarn_witness_stands(&table->file)) return NULL;
    }
    TRY(tarn_relation_read(call, table));
    table->file.size_bytes = table->document.text.size;
    if (!needs_tree) remember_text(call, table);
    return NULL;
}
