/* Links: which table or file fed which. A link follows its tables through a rename, and is hidden while
 * one is dropped. */
#pragma once

#include "metastore/metastore.h"

/* A table's id with an empty URL, or TARN_ROOT_ID with the URL of something outside the catalog. */
typedef struct {
    const char *id, *url;
} tarn_link_end;

typedef struct {
    tarn_link_end source, target;
    const char *job, *user, *operation;
    int64_t timestamp_ms;
} tarn_link;
typedef LIST(tarn_link) tarn_links;

/* Of two links between the same ends, the later is kept. */
tarn_error *tarn_link_put(tarn_session *session, const tarn_link *link);
tarn_error *tarn_link_forget_into(tarn_session *session, tarn_link_end target, int64_t up_to_ms);
/* The newest `limit` links into an end, or else out of it. */
tarn_error *tarn_link_list(tarn_session *session, tarn_link_end end, bool into, int limit, tarn_links *out);

/* Runs `work`. If that fails, it is undone and `*failure` says why, and the session can go on. */
tarn_error *tarn_session_attempt(tarn_session *session, tarn_error *(*work)(void *context), void *context,
                                 tarn_error **failure);
