/* What lies inside a table's folder: its own files, and other tables that someone has put there. */
#pragma once

#include "base/map.h"
#include "store/store.h"

/* Whether the file really lies below the folder: neither a link nor ".." leads out of it. */
bool tarn_folder_contains(const char *folder, const char *url);

/* The folders of other tables, relative to `folder`, of which `listed` is a recursive listing. */
tarn_map tarn_nested_tables(tarn_arena *arena, const char *folder, tarn_objects listed);
bool tarn_nested_tables_hold(const tarn_map *nested, const char *relative_path);
