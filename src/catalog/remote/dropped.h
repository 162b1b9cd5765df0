/* Dropped tables in Tarn's own server, whichever protocol it is spoken to in. Other servers have no such routes. */
#pragma once

#include "catalog/internal/shared.h"

tarn_error *tarn_rest_list_dropped(tarn_catalog *catalog, tarn_arena *arena, tarn_dropped_tables *out);
tarn_error *tarn_rest_undrop(tarn_catalog *catalog, const tarn_dropped_table *table, tarn_strings name);
tarn_error *tarn_rest_purge(tarn_catalog *catalog, const tarn_dropped_table *table);
tarn_error *tarn_unity_list_dropped(tarn_catalog *catalog, tarn_arena *arena, tarn_dropped_tables *out);
tarn_error *tarn_unity_undrop(tarn_catalog *catalog, const tarn_dropped_table *table, tarn_strings name);
tarn_error *tarn_unity_purge(tarn_catalog *catalog, const tarn_dropped_table *table);
