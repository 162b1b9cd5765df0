/* Storage credentials for a caller, through any of the APIs. */
#pragma once

#include "server/internal/call.h"

typedef struct {
    tarn_strings folders; // from the catalog's record, and never from a file that a writer could have replaced
    bool may_write;
} tarn_key_request;

/* The caller has been found to hold what it asks for. Gives nothing for a folder on this machine, or in a cloud for
 * which the server vends nothing. Closes the session. */
tarn_error *tarn_call_vend(tarn_call *call, const tarn_key_request *request, tarn_vended_list *out);
