/* Iceberg REST: the endpoints that a server offers, and the paths of names. */
#include "base/url.h"
#include "catalog/rest/rest.h"

#include <string.h>

bool tarn_rest_offers(const tarn_rest *self, const char *endpoint) {
    EACH(offered, self->endpoints)
        if (strcmp(*offered, endpoint) == 0) return true;
    return false;
}

const char *tarn_rest_encode_namespace(const tarn_rest *self, tarn_arena *arena, tarn_strings namespace) {
    tarn_strings parts = {0};
    EACH(part, namespace) PUSH(arena, &parts, tarn_url_encode(arena, *part, NULL));
    return tarn_text_join(arena, parts, self->separator);
}

const char *tarn_rest_namespace_path(const tarn_rest *self, tarn_arena *arena, tarn_strings namespace,
                                     const char *rest) {
    return tarn_text_format(arena, "%s/namespaces/%s%s", self->root, tarn_rest_encode_namespace(self, arena, namespace),
                            rest);
}

const char *tarn_rest_entry_path(const tarn_rest *self, tarn_arena *arena, tarn_entry_kind kind, tarn_strings name) {
    if (kind == TARN_NAMESPACE) return tarn_rest_namespace_path(self, arena, name, "");
    const char *rest = tarn_text_format(arena, "/%s/%s", kind == TARN_VIEW ? "views" : "tables",
                                        tarn_url_encode(arena, tarn_name_last(name), NULL));
    return tarn_rest_namespace_path(self, arena, tarn_name_parent(name), rest);
}
