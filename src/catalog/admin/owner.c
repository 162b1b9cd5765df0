/* Operations on a lake's folder, by whoever can open it. */
#include "catalog/admin.h"
#include "catalog/embedded.h"
#include "catalog/internal/administer.h"

typedef struct {
    tarn_admin_host base;
    tarn_metastore *metastore;
} owner_host;

static tarn_error *begin(tarn_admin_host *host, bool writes) {
    tarn_metastore *metastore = ((owner_host *)host)->metastore;
    if (host->session) tarn_session_close(STEAL(host->session));
    TRY((writes ? tarn_metastore_write : tarn_metastore_read)(metastore, host->arena, &host->session));
    return tarn_actor_load(host->session, host->actor);
}

tarn_error *tarn_admin_run_as_owner(tarn_catalog *lake, tarn_admin_host host, const char *via,
                                    const tarn_admin_request *request, tarn_admin_report *out) {
    tarn_actor owner = tarn_embedded_owner(host.arena, via);
    owner_host self = {host, tarn_embedded_metastore(lake)};
    self.base.begin = begin;
    self.base.actor = &owner;
    tarn_error *err = tarn_admin_run(&self.base, request, out);
    if (self.base.session) tarn_session_close(self.base.session);
    return err;
}

tarn_error *tarn_embedded_administer(tarn_catalog *catalog, tarn_arena *arena, const tarn_admin_request *request,
                                     tarn_admin_report *out) {
    tarn_admin_request own = {request->operation, request->arguments, TARN_ROOT_NAME};
    return tarn_admin_run_as_owner(catalog, (tarn_admin_host){arena}, "sql", &own, out);
}
