/* Requests of an administrator, from the dispatcher on: libmicrohttpd parses HTTP itself. The input is requests with a
 * blank line between them, each "METHOD URI", a line feed and a body. It starts with an empty lake in $TMPDIR. */
#include "base/time.h"
#include "base/url.h"
#include "fuzz.h"
#include "server/internal/call.h"

#include <assert.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

#define TOKEN "fuzz"

static tarn_server *server;
static sqlite3 *stored, *pristine;

static void copy_database(sqlite3 *to, sqlite3 *from) {
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    int status = sqlite3_backup_step(backup, -1);
    assert(sqlite3_backup_finish(backup) == SQLITE_OK && status == SQLITE_DONE);
}

static tarn_error *start(tarn_arena *arena) {
    char *lake = tarn_text_format(arena, "%s/lake-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    if (!mkdtemp(lake)) return tarn_fail_errno("could not create \"%s\"", lake);
    TRY(tarn_server_start(&(tarn_server_settings){.lake = lake, .listen = "127.0.0.1:0"}, &server));
    OWNED(tarn_session) session = NULL;
    tarn_grantee root = {.id = "root", .kind = TARN_PRINCIPAL, .catalog_id = TARN_ROOT_ID, .name = "root"};
    TRY(tarn_metastore_write(server->metastore, arena, &session));
    tarn_actor owner = tarn_actor_owner("fuzzer", "cli");
    tarn_catalog_change changes[] = {{TARN_CREATE_GRANTEE, .grantee = root},
                                     {TARN_ADD_MEMBER, .role_id = TARN_ADMIN_ROLE, .member_id = root.id}};
    TRY(tarn_metastore_apply(session, &owner, (tarn_catalog_changes){changes, COUNT(changes)}));
    TRY(tarn_token_add(
        session,
        &(tarn_token){.hash = tarn_token_hash(arena, TOKEN), .principal_id = root.id, .expires_ms = INT64_MAX}));
    TRY(tarn_session_commit(session));
    sqlite3_open(tarn_url_join(arena, lake, "catalog.db"), &stored);
    sqlite3_open(":memory:", &pristine);
    sqlite3_exec(stored, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
    copy_database(pristine, stored);
    return NULL;
}

static tarn_error *request(char *text, bool *has_changed) {
    SCOPED(tarn_arena) arena = {0};
    char *uri = strsep(&text, "\n"), *method = strsep(&uri, " ");
    tarn_call call = {.server = server,
                      .arena = &arena,
                      .method = method,
                      .uri = uri ?: "",
                      .address = "127.0.0.1",
                      .authorization = "Bearer " TOKEN,
                      .content = tarn_str_of(text ?: "")};
    tarn_call_dispatch(&call);
    touch(call.reply);
    *has_changed |= call.status < 300 && strcmp(method, "GET") != 0;
    if (call.status < 400) return NULL;
    return tarn_fail(TARN_INVALID, "%s %s: %d %.*s", method, call.uri, call.status, STR_ARG(call.reply));
}

tarn_error *fuzz_server(tarn_arena *arena, tarn_str input) {
    if (!server) must(start(arena));
    bool has_changed = false;
    tarn_error *err = NULL;
    for (char *at = (char *)tarn_str_copy(arena, input).data, *end; at && !err; at = end ? end + 2 : NULL) {
        if ((end = strstr(at, "\n\n"))) *end = '\0';
        err = request(at, &has_changed);
    }
    if (has_changed) copy_database(stored, pristine);
    return err;
}
