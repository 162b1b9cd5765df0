/* Each catalog's way to keep lineage. */
#pragma once

#include "catalog/embedded/embedded.h"
#include "catalog/lineage.h"
#include "catalog/remote/client.h"

/* embedded.c. In these two, a failure to keep lineage is only a warning. */
tarn_error *tarn_embedded_link_steps(const tarn_embedded *lake, tarn_arena *arena, tarn_session *session,
                                     tarn_steps steps);
void tarn_embedded_link_later(const tarn_embedded *lake, const tarn_lineage *write);
tarn_error *tarn_embedded_trace(tarn_catalog *catalog, tarn_arena *arena, const tarn_entry *table, int depth,
                                tarn_trace *out);

/* remote.c */
tarn_error *tarn_rest_report(tarn_catalog *catalog, const tarn_lineage *write);
tarn_error *tarn_unity_report(tarn_catalog *catalog, const tarn_lineage *write);
tarn_error *tarn_rest_trace(tarn_catalog *catalog, tarn_arena *arena, const tarn_entry *table, int depth,
                            tarn_trace *out);
tarn_error *tarn_unity_trace(tarn_catalog *catalog, tarn_arena *arena, const tarn_entry *table, int depth,
                             tarn_trace *out);

/* databricks.c */
tarn_error *tarn_databricks_report(tarn_catalog *catalog, const tarn_lineage *write);
