#pragma once

#include "load/load.h"

extern const tarn_load_client tarn_duckdb_load_client;
