#include "spark/internal/private_server.h"

#include "base/log.h"
#include "base/random.h"
#include "catalog/embedded.h"
#include "server/access.h"
#include "server/server.h"

/* A principal with a role of its own. It is no administrator, or `tarn serve` would see no need to make the first. */
typedef struct {
    tarn_catalog *lake;
    tarn_grantee principal, role;
} client;

static tarn_error *enrol(client *self, tarn_arena *arena, const char **secret) {
    const char *name = tarn_text_format(arena, "spark-%.8s", tarn_random_uuid(arena));
    self->principal = (tarn_grantee){tarn_random_uuid(arena), TARN_PRINCIPAL, TARN_ROOT_ID, name, .client_id = name};
    self->role = (tarn_grantee){tarn_random_uuid(arena), TARN_PRINCIPAL_ROLE, TARN_ROOT_ID, name};
    TRY(tarn_secret_set(arena, &self->principal, secret));
    tarn_catalog_change changes[] = {
        {TARN_CREATE_GRANTEE, .grantee = self->principal},
        {TARN_CREATE_GRANTEE, .grantee = self->role},
        {TARN_ADD_MEMBER, .role_id = self->role.id, .member_id = self->principal.id},
        {TARN_GRANT, .role_id = self->role.id, .grant = {TARN_ROOT_ID, "CATALOG_MANAGE_CONTENT"}},
    };
    tarn_actor owner = tarn_embedded_owner(arena, "spark");
    return tarn_embedded_apply(self->lake, arena, &owner, (tarn_catalog_changes){changes, COUNT(changes)});
}

static tarn_error *drop(const client *self) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_catalog_change changes[] = {{TARN_DROP_GRANTEE, .grantee = self->principal},
                                     {TARN_DROP_GRANTEE, .grantee = self->role}};
    tarn_actor owner = tarn_embedded_owner(&scratch, "spark");
    return tarn_embedded_apply(self->lake, &scratch, &owner, (tarn_catalog_changes){changes, COUNT(changes)});
}

static void drop_client(void *self) {
    tarn_warn_error(drop(self));
}

static void stop_server(void *server) {
    tarn_server_close(server);
}

tarn_error *tarn_private_server_start(tarn_arena *arena, const char *lake, const tarn_properties *options,
                                      tarn_private_server *out) {
    client *spark = NEW(arena, client);
    const char *secret = NULL;
    TRY(tarn_access_open(arena, lake, options, true, &spark->lake));
    TRY(enrol(spark, arena, &secret));
    tarn_arena_defer(arena, drop_client, spark);

    tarn_server *server;
    tarn_server_settings settings = {.lake = lake, .options = *options, .listen = "127.0.0.1:0", .is_private = true};
    TRY(tarn_server_start(&settings, &server));
    tarn_arena_defer(arena, stop_server, server);
    out->url = tarn_server_url(server);
    out->credential = tarn_text_format(arena, "%s:%s", spark->principal.client_id, secret);
    return NULL;
}
