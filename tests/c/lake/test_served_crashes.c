/* A commit through the server is cut off at each system call of the client and the server, which share this process.
 * The lake is then wholly old or wholly new, and new once the commit has been acknowledged. */
#include "base/url.h"
#include "catalog/embedded.h"
#include "lake/disk.h"
#include "lake/fixture.h"
#include "server/access.h"
#include "server/server.h"
#include "support/folder.h"

#include <string.h>

static const lake_kind embedded = {"embedded", EMBEDDED};
static LIST(disk_picture) wrecks;
static tarn_arena wreckage; // the hook runs on the server's threads
static _Atomic bool is_committing;

static void add_root(const char *lake) {
    SCOPED(tarn_arena) arena = {0};
    tarn_catalog *catalog = NULL;
    tarn_grantee root = {"root", TARN_PRINCIPAL, TARN_ROOT_ID, "root", .client_id = LAKE_CLIENT_ID};
    assert_succeeds(tarn_access_open(&arena, lake, &(tarn_properties){0}, true, &catalog));
    assert_succeeds(tarn_secret_set(&arena, &root, &(const char *){LAKE_CLIENT_SECRET}));
    tarn_catalog_change changes[] = {{TARN_CREATE_GRANTEE, .grantee = root},
                                     {TARN_ADD_MEMBER, .role_id = TARN_ADMIN_ROLE, .member_id = root.id}};
    tarn_actor owner = tarn_actor_owner("test", "cli");
    assert_succeeds(tarn_embedded_apply(catalog, &arena, &owner, (tarn_catalog_changes){changes, COUNT(changes)}));
}

static void add_wrecks(void) {
    for (disk_crash crash = DISK_KEEPS_ALL; crash <= DISK_KEEPS_SOME; crash++)
        PUSH(&wreckage, &wrecks, disk_after(&wreckage, crash));
}

static int crash_before(const disk_call *call) {
    if (is_committing && call->changes && (tests_all() || !strcmp(call->name, "fsync"))) add_wrecks();
    return 0;
}

/* Returns how many of the wrecks are from before the acknowledgement. */
static size_t insert_through_server(tarn_connection *connection, const lake_kind *kind, const char *lake) {
    OWNED(tarn_server) server = NULL;
    assert_succeeds(tarn_server_start(&(tarn_server_settings){lake, .listen = "127.0.0.1:0"}, &server));
    assert_succeeds(lake_attach(connection, kind, tarn_server_url(server)));
    assert_succeeds(lake_run(connection, "CREATE TABLE t %s AS SELECT 1 AS id, 1 AS p; INSERT INTO t VALUES (2, 1)",
                             lake_table_clauses(test_arena, kind)));
    is_committing = true;
    disk_watch(lake, crash_before);
    assert_succeeds(lake_run(connection, "INSERT INTO t VALUES (4, 1), (8, 2)"));
    is_committing = false;
    size_t unacknowledged = wrecks.count;
    add_wrecks();
    assert_succeeds(lake_detach(connection));
    return unacknowledged;
}

static void crash_in_a_commit(const char *folder, const lake_kind *kind) {
    const char *lake = tarn_url_join(test_arena, folder, "lake");
    tarn_connection *connection = lake_connect("1");
    add_root(lake);
    size_t unacknowledged = insert_through_server(connection, kind, lake), old_count = 0;
    disk_unwatch();
    for (size_t i = 0; i < wrecks.count; i++) {
        disk_restore(lake, wrecks.items[i]);
        disk_age(lake);
        tarn_buf sum = {.arena = test_arena};
        assert_succeeds(lake_attach(connection, &embedded, lake));
        assert_succeeds(lake_run(connection, "CALL tarn_check('t')"));
        assert_succeeds(lake_ask(connection, &sum, "SELECT sum(id)::TEXT FROM t"));
        assert_succeeds(lake_detach(connection));
        bool is_old = i < unacknowledged && !strcmp(tarn_buf_finish(&sum), "3");
        if (!is_old) assert_string_equal(tarn_buf_finish(&sum), "15");
        old_count += is_old;
    }
    assert_in_range(old_count, 1, unacknowledged - 1);
    tarn_disconnect(connection);
    tarn_arena_release(&wreckage);
    wrecks = (__typeof__(wrecks)){0};
}

static void the_power_may_fail_in_an_iceberg_commit(void **state) {
    crash_in_a_commit(*state, &(lake_kind){"Iceberg REST", ICEBERG_REST, "iceberg"});
}

static void the_power_may_fail_in_a_unity_commit(void **state) {
    crash_in_a_commit(*state, &(lake_kind){"Unity", UNITY, "delta"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(the_power_may_fail_in_an_iceberg_commit),
        FOLDER_TEST(the_power_may_fail_in_a_unity_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
