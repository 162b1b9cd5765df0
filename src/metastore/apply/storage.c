/* Changes to storage credentials, external locations and the lake's warehouse. */
#include "metastore/internal/applier.h"
#include "metastore/internal/writers.h"

#include <string.h>

static const char *noun_of(const tarn_storage_object *object) {
    return object->url ? "external location" : "storage credential";
}

static tarn_error *audit(const tarn_applier *self, const char *verb, const tarn_storage_object *object) {
    return tarn_apply_audit(self, tarn_text_format(self->arena, "%s %s", verb, noun_of(object)), object->name,
                            json_pack("{s:s*, s:s*, s:s*}", "url", object->url, "credential", object->credential_name,
                                      "aws_role", object->url ? NULL : object->aws_role));
}

tarn_error *tarn_apply_put_storage(const tarn_applier *self) {
    const tarn_storage_object *object = &self->change->storage;
    TRY(tarn_apply_needs(self, NULL, SERVICE_MANAGE_ACCESS));
    TRY(tarn_check_name(noun_of(object), object->name));
    if (object->url) TRY(tarn_location_check_external(self->session, object));
    tarn_error *err =
        tarn_storage_put(self->session, object->url ? TARN_EXTERNAL_LOCATION : TARN_STORAGE_CREDENTIAL, object);
    if (tarn_error_catch(&err, TARN_EXISTS))
        return tarn_fail(TARN_EXISTS, "%s \"%s\" already exists", noun_of(object), object->name);
    TRY(err);
    return audit(self, "set", object);
}

tarn_error *tarn_apply_drop_storage(const tarn_applier *self) {
    const tarn_storage_object *object = &self->change->storage;
    tarn_storage_objects locations;
    TRY(tarn_apply_needs(self, NULL, SERVICE_MANAGE_ACCESS));
    TRY(tarn_storage_list(self->session, TARN_EXTERNAL_LOCATION, &locations));
    EACH(location, locations)
        if (tarn_text_equal(location->credential_id, object->id))
            return tarn_session_refuse(
                self->session, TARN_NOT_EMPTY,
                tarn_fail(TARN_INVALID, "cannot drop storage credential \"%s\": external location \"%s\" uses it",
                          object->name, location->name));
    TRY(tarn_storage_delete(self->session, object->id));
    return audit(self, "drop", object);
}

tarn_error *tarn_apply_set_warehouse(const tarn_applier *self) {
    const char *url = self->change->url, *known = NULL;
    TRY(tarn_apply_needs(self, NULL, SERVICE_MANAGE_ACCESS));
    TRY(tarn_lake_warehouse(self->session, &known));
    if (!strcmp(known, url)) return NULL;
    TRY(tarn_lake_setting_put(self->session, TARN_WAREHOUSE_SETTING,
                              tarn_location_relative(tarn_session_folder(self->session), url)));
    return tarn_apply_audit(self, "set warehouse", url, NULL);
}
