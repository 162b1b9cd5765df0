/* Storage credentials for one table, as Iceberg's clients take them. */
#include "server/internal/credentials.h"

#include "server/internal/iceberg.h"

tarn_error *tarn_serve_add_credentials(tarn_call *call, const tarn_relation *table, json_t *reply) {
    const tarn_target *target = table->target;
    if (!(target->rights.held & TABLE_READ_DATA)) return NULL;
    tarn_vended_list all;
    TRY(tarn_call_vend(call, &(tarn_key_request){table->folders, target->rights.held & TABLE_WRITE_DATA}, &all));
    if (!all.count) return NULL;
    json_t *credentials = json_array();
    EACH(each, all)
        json_array_append_new(credentials, json_pack("{s:s, s:o}", "prefix", each->folder, "config",
                                                     tarn_json_from_properties(&each->settings)));
    json_object_set_new(reply, "storage-credentials", credentials);
    json_object_set_new(reply, "config", tarn_json_from_properties(&all.items->settings)); // where older clients look
    return NULL;
}
