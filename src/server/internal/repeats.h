/* A request that is repeated with the same token gets the same reply, without being handled again, for as long as all
 * that the reply came from stands: nobody has committed to the catalog's database, the token has not expired, and one
 * file is unchanged. So a revoke holds from the next request. */
#pragma once

#include "server/internal/call.h"
#include "store/witness.h"

/* Call it before the call opens a session. If it is true, the call has its reply, and all that the log tells of it. */
bool tarn_call_repeat(tarn_call *call);
/* For a handler whose reply came from the database and this file alone. */
void tarn_call_offer_repeats(tarn_call *call, const tarn_witness *file);
