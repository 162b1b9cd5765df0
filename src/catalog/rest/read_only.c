/* Iceberg REST: catalogs that only show what another catalog owns, such as Polaris's external ones. */
#include "catalog/rest/rest.h"
#include "iceberg/iceberg.h"

#include <string.h>

#define READ_ONLY_HINT "This catalog is read-only. Change the table in the catalog or engine that owns it."

tarn_error *tarn_rest_permit(tarn_catalog *catalog, const tarn_entry *entry, tarn_access access) {
    (void)access;
    const tarn_rest *self = (tarn_rest *)catalog;
    if (entry->format != &tarn_iceberg_format || !self->endpoints.count ||
        tarn_rest_offers(self, "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}"))
        return NULL;
    return tarn_error_hint(
        tarn_fail(TARN_UNSUPPORTED, "cannot change table \"%s\": its catalog takes no commits", entry->ref.name),
        READ_ONLY_HINT);
}

/* Polaris lists the same endpoints for every catalog, and gives these refusals no type of their own. */
tarn_error *tarn_rest_explain(tarn_error *err) {
    if (err && err->code == TARN_INVALID && strstr(err->message, " external catalogs")) {
        err->code = TARN_UNSUPPORTED;
        return tarn_error_hint(err, READ_ONLY_HINT);
    }
    if (err && err->code == TARN_DENIED && strstr(err->message, "Access Delegation is not enabled"))
        return tarn_error_hint(err, "Have credential vending turned on for the catalog, or attach it with "
                                    "vended_credentials=false to use your own storage credentials.");
    return err;
}
