/* Other tables that someone has put inside a table's folder. */
#pragma once

#include "base/map.h"
#include "store/store.h"

/* Their folders, relative to `folder`, of which `listed` is a recursive listing. */
tarn_map tarn_nested_tables(tarn_arena *arena, const char *folder, tarn_objects listed);
bool tarn_nested_tables_hold(const tarn_map *nested, const char *relative_path);
