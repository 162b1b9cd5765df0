/* What the servers of one lake tell each other for a while: that a request was carried out, a copy made, or a table's
 * maintenance taken on. */
#pragma once

#include "base/properties.h"
#include "metastore/metastore.h"

/* The kind that is keyed by the hash of an identity provider's token, until that expires. A restore keeps these. */
#define TARN_KEY_SIGNED_OUT "signed out"

typedef struct {
    const char *kind, *name, *content;
    int64_t expires_ms;
} tarn_expiring_key;

/* `*out` is NULL if there is none, or it has expired. */
tarn_error *tarn_expiring_key_get(tarn_session *session, const char *kind, const char *name, tarn_expiring_key **out);
/* Inserts the key, or replaces the one with its kind and name. */
tarn_error *tarn_expiring_key_put(tarn_session *session, const tarn_expiring_key *key);
/* The names and contents of those that had expired at this time. */
tarn_error *tarn_expiring_key_list_expired(tarn_session *session, const char *kind, int64_t at_ms,
                                           tarn_properties *out);
tarn_error *tarn_expiring_key_delete_expired(tarn_session *session, const char *kind, int64_t at_ms);
