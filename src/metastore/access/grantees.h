/* Who may do what, in Apache Polaris's model: a principal is a member of principal roles, a principal role of catalog
 * roles, and a catalog role holds privileges on records. What refers to a deleted grantee or record goes with it. */
#pragma once

#include "metastore/metastore.h"

#define TARN_ADMIN_ROLE "service_admin" // the id and name of a principal role that is in every database

typedef enum { TARN_PRINCIPAL, TARN_PRINCIPAL_ROLE, TARN_CATALOG_ROLE } tarn_grantee_kind;
extern const char *const tarn_grantee_kind_names[3];

typedef struct {
    const char *id;
    tarn_grantee_kind kind;
    const char *catalog_id; // TARN_ROOT_ID, except for a role of another catalog
    const char *name;
    const char *properties;              // JSON; may be NULL
    const char *client_id, *secret_hash; // of a principal
    int64_t version;
    bool is_disabled;         // of a principal: it keeps its roles, and can't sign in
    int64_t groups_issued_ms; // of a principal: when the token that last changed its claimed roles was issued
} tarn_grantee;
typedef LIST(tarn_grantee) tarn_grantees;

/* In these three, `*out` is NULL if there is none. */
tarn_error *tarn_grantee_get(tarn_session *session, const char *id, tarn_grantee **out);
tarn_error *tarn_grantee_find(tarn_session *session, tarn_grantee_kind kind, const char *catalog_id, const char *name,
                              tarn_grantee **out);
tarn_error *tarn_grantee_find_client(tarn_session *session, const char *client_id, tarn_grantee **out);
/* TARN_NOT_FOUND if there is none. */
tarn_error *tarn_grantee_require(tarn_session *session, tarn_grantee_kind kind, const char *catalog_id,
                                 const char *name, tarn_grantee **out);
/* Lists are sorted by name. */
tarn_error *tarn_grantee_list(tarn_session *session, tarn_grantee_kind kind, const char *catalog_id,
                              tarn_grantees *out);
tarn_error *tarn_grantee_roles(tarn_session *session, const char *member_id, tarn_grantees *out);
/* Those of a principal's roles that it has only because its identity provider's token named them as groups. */
tarn_error *tarn_grantee_claimed_roles(tarn_session *session, const char *principal_id, tarn_grantees *out);
tarn_error *tarn_grantee_members(tarn_session *session, const char *role_id, tarn_grantees *out);

typedef struct {
    const char *record_id, *privilege;
} tarn_granted_privilege;
typedef LIST(tarn_granted_privilege) tarn_grants;

/* A catalog role's, without those that dropped tables keep. */
tarn_error *tarn_grant_list(tarn_session *session, const char *role_id, tarn_grants *out);

typedef struct {
    const char *hash, *principal_id;
    const char *role_id; // the one principal role that it is limited to, or NULL
    int64_t expires_ms;
    const char *principal_name; // set by `find`
} tarn_token;

/* Also forgets the tokens that have expired. */
tarn_error *tarn_token_add(tarn_session *session, const tarn_token *token);
/* `*out` is NULL unless the token is known and has not expired. */
tarn_error *tarn_token_find(tarn_session *session, const char *hash, tarn_token **out);
tarn_error *tarn_token_revoke(tarn_session *session, const char *hash);
