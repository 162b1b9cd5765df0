/* A view as JSON, and back. */
#pragma once

#include "catalog/catalog.h"

const char *tarn_view_text(tarn_arena *arena, const tarn_view *view);
tarn_error *tarn_view_parse(tarn_arena *arena, const char *text, tarn_view *out);
