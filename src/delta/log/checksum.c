#include "delta/log/checksum.h"

#include "base/url.h"

bool tarn_delta_checksum_is_cheap(const tarn_table_ref *ref) {
    return tarn_url_is_local(ref->location);
}

tarn_error *tarn_delta_checksum_read(const tarn_table_ref *ref, const char *url, tarn_delta_state *state) {
    state->sought_totals = true;
    tarn_str id = state->tip ? tarn_json_raw_member(state->tip->info, "txnId") : (tarn_str){0};
    if (!id.data) return NULL;
    SCOPED(tarn_arena) scratch = {0};
    tarn_str text;
    TRY(tarn_store_get_hint(ref->store, &scratch, url, &text));
    if (!text.size) return NULL;
    tarn_delta_totals totals = {.file_count = tarn_json_raw_i64(tarn_json_raw_member(text, "numFiles"), TARN_UNKNOWN),
                                .size_bytes =
                                    tarn_json_raw_i64(tarn_json_raw_member(text, "tableSizeBytes"), TARN_UNKNOWN)};
    totals.known =
        totals.file_count >= 0 && totals.size_bytes >= 0 && tarn_str_equal(id, tarn_json_raw_member(text, "txnId"));
    state->totals = totals;
    return NULL;
}

static void put_tree(tarn_buf *out, const char *key, const json_t *tree) {
    tarn_json_raw_put(out, key, tarn_str_of(tarn_json_dump(out->arena, tree)));
}

static void put_values(tarn_buf *out, const char *key, json_t *actions) {
    json_auto_t *array = json_array();
    const char *name;
    json_t *action;
    json_object_foreach(actions, name, action) json_array_append(array, action);
    put_tree(out, key, array);
}

tarn_error *tarn_delta_checksum_write(tarn_snapshot *snapshot, tarn_delta_totals totals) {
    const tarn_delta_state *state = tarn_delta_state_of(snapshot);
    if (!state->tip || !state->tip->info.data) return NULL;
    SCOPED(tarn_arena) scratch = {0};
    tarn_buf out = {.arena = &scratch};
    tarn_buf_char(&out, '{');
    tarn_json_raw_put(&out, "txnId", tarn_json_raw_member(state->tip->info, "txnId"));
    tarn_json_raw_put_i64(&out, "tableSizeBytes", totals.size_bytes);
    tarn_json_raw_put_i64(&out, "numFiles", totals.file_count);
    tarn_json_raw_put_i64(&out, "numMetadata", 1);
    tarn_json_raw_put_i64(&out, "numProtocol", 1);
    if (tarn_delta_is_active(state->layout, DELTA_IN_COMMIT_TIMESTAMP))
        tarn_json_raw_put(&out, "inCommitTimestampOpt", tarn_json_raw_member(state->tip->info, "inCommitTimestamp"));
    put_values(&out, "setTransactions", state->transactions);
    put_values(&out, "domainMetadata", state->domains);
    put_tree(&out, "metadata", state->layout->metadata_action);
    put_tree(&out, "protocol", state->layout->protocol_action);
    tarn_buf_text(&out, "}\n");

    tarn_store *store = snapshot->ref.store;
    tarn_error *err = store->ops->create(
        store, tarn_delta_log_version_url(&scratch, &snapshot->ref, state->version, "crc"), tarn_buf_bytes(&out));
    tarn_error_catch(&err, TARN_EXISTS);
    return err;
}
