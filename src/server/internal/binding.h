/* Fitting policies to the columns of a table that they were not set on. */
#pragma once

#include "server/internal/planning.h"

/* Gives each of the caller's policies on the source its bindings, or refuses the call. Needs the session closed. */
tarn_error *tarn_source_bind_policies(tarn_call *call, const tarn_source *source);
