#pragma once

#include "catalog/catalog.h"

/* Names a table that the lake made after the backup from which its catalog was restored. `folder` is normalized. */
tarn_error *tarn_adopt(tarn_catalog *lake, tarn_engine *engine, tarn_strings name, const char *folder);
