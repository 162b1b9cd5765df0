/* Dropping a catalog, schema, table or view. A table's files go when it expires only if it is shown as MANAGED, since
 * Unity's clients count on those of an EXTERNAL one to stay. */
#include "server/internal/unity.h"

static tarn_error *drop(tarn_call *call, const tarn_record *record) {
    bool drops_children = record->kind == TARN_NAMESPACE_RECORD && tarn_uc_flag(call, "force");
    for (int namespaces = 0; drops_children && namespaces <= 1; namespaces++) {
        tarn_records children;
        TRY(tarn_record_list(call->session, record->id, namespaces, &children));
        EACH(child, children) TRY(drop(call, child));
    }
    tarn_files_fate files = record->ratifies ? TARN_DELETE_AT_EXPIRY : TARN_LEAVE_FILES;
    return tarn_call_apply(call, &(tarn_catalog_change){TARN_DROP_RECORD, *record, .files = files});
}

tarn_error *tarn_uc_drop(tarn_call *call) {
    tarn_error *err = drop(call, call->targets.items->record);
    if (err && tarn_text_equal(call->error_type, "NamespaceNotEmptyException"))
        return tarn_error_hint(err, "Add force=true to drop all that it holds.");
    TRY(err);
    return call->endpoint->api == &tarn_unity_api ? tarn_call_reply(call, json_object()) : NULL;
}
