/* Each catalog's `administer`. Of servers, only Tarn's own has the route, whichever protocol it is spoken to in. */
#pragma once

#include "catalog/catalog.h"

typedef tarn_error *tarn_administer(tarn_catalog *catalog, tarn_arena *arena, const tarn_admin_request *request,
                                    tarn_admin_report *out);
tarn_administer tarn_embedded_administer, tarn_rest_administer, tarn_unity_administer;
