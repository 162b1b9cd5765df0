"""Who may do what through `tarn serve`, and what an operator sees of it."""

import base64
import json
import re
import signal
import ssl
import subprocess
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.server import SCHEMA, VIEW_VERSION, Client, identifier, path_of, serve
from harness.unity_server import API, info

CATALOG = "/api/catalog/v1/{catalog}"
NAMESPACE = f"{CATALOG}/namespaces/{{namespace}}"
TABLE, VIEW = f"{NAMESPACE}/tables/{{table}}", f"{NAMESPACE}/views/{{view}}"
OPEN_ROUTES = {("GET", "/health"), ("GET", "/metrics"), ("POST", "/api/catalog/v1/oauth/tokens")}
OPEN_ROUTES |= {("GET", "/.well-known/databricks-config"), ("GET", "/oidc/.well-known/oauth-authorization-server")}
OPEN_ROUTES |= {("GET", "/"), ("GET", "/web/{file}")}
TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
NAMES = {"catalog": "lake", "namespace": "s", "table": "a", "view": "v"}
NAMES |= {
    "schema_full_name": "lake.s",
    "table_full_name": "lake.s.a",
    "securable_type": "table",
    "full_name": "lake.s.a",
}

# One body that names an object for every route.
BODY = {
    "namespace": ["s", "new"],
    "name": "new",
    "schema": SCHEMA,
    "view-version": VIEW_VERSION,
    "metadata-location": "/nowhere",
    "updates": [],
    "source": identifier("s.a"),
    "destination": identifier("s.new"),
    "table-changes": [{"identifier": identifier("s.a"), "updates": []}],
    "grant": {"type": "catalog", "privilege": "TABLE_READ_DATA"},
    "new-name": "new",
}

# For each route that needs more than a look into the namespace: the privileges, any of which would be enough.
WRITES_TABLE = {"TABLE_WRITE_PROPERTIES", "TABLE_WRITE_DATA"}
READS_TABLE = {"TABLE_READ_PROPERTIES", "TABLE_READ_DATA"} | WRITES_TABLE
READS_ROWS = {"TABLE_READ_DATA", "TABLE_WRITE_DATA"}
READS_VIEW = {"VIEW_READ_PROPERTIES", "VIEW_WRITE_PROPERTIES"}
NEEDS = {
    ("POST", f"{CATALOG}/namespaces"): {"NAMESPACE_CREATE"},
    ("DELETE", NAMESPACE): {"NAMESPACE_DROP"},
    ("POST", f"{NAMESPACE}/properties"): {"NAMESPACE_WRITE_PROPERTIES"},
    ("POST", f"{NAMESPACE}/tables"): {"TABLE_CREATE"},
    ("POST", f"{NAMESPACE}/register"): {"TABLE_CREATE"},
    ("GET", TABLE): READS_TABLE,
    ("HEAD", TABLE): READS_TABLE,
    ("POST", TABLE): WRITES_TABLE,
    ("DELETE", TABLE): {"TABLE_DROP"},
    ("GET", f"{TABLE}/credentials"): READS_ROWS,
    ("GET", f"{TABLE}/policy-names"): READS_TABLE,
    ("POST", f"{TABLE}/plan"): READS_ROWS,
    ("GET", f"{TABLE}/plan/{{plan-id}}"): READS_ROWS,
    ("DELETE", f"{TABLE}/plan/{{plan-id}}"): READS_ROWS,
    ("POST", f"{TABLE}/tasks"): READS_ROWS,
    ("POST", f"{TABLE}/notifications"): {"TABLE_DROP"},
    ("POST", f"{CATALOG}/tables/rename"): {"TABLE_DROP"},
    ("POST", f"{CATALOG}/transactions/commit"): WRITES_TABLE,
    ("POST", f"{NAMESPACE}/views"): {"VIEW_CREATE"},
    ("POST", f"{NAMESPACE}/register-view"): {"VIEW_CREATE"},
    ("GET", VIEW): READS_VIEW,
    ("HEAD", VIEW): READS_VIEW,
    ("POST", VIEW): {"VIEW_WRITE_PROPERTIES"},
    ("DELETE", VIEW): {"VIEW_DROP"},
    ("POST", f"{CATALOG}/views/rename"): {"VIEW_DROP"},
}
BROWSING = {("GET", "/api/catalog/v1/config"), ("GET", f"{CATALOG}/namespaces"), ("HEAD", NAMESPACE)}
BROWSING |= {("GET", NAMESPACE + tail) for tail in ("", "/tables", "/views")}

DELTA = f"{API}/delta/v1/catalogs/{{catalog}}"
DELTA_SCHEMA = f"{DELTA}/schemas/{{namespace}}"
DELTA_TABLE = f"{DELTA_SCHEMA}/tables/{{table}}"
NAMED_SCHEMA, NAMED_TABLE = f"{API}/schemas/{{schema_full_name}}", f"{API}/tables/{{table_full_name}}"
NEEDS |= {
    ("PATCH", f"{API}/catalogs/{{catalog}}"): {"CATALOG_WRITE_PROPERTIES"},
    **{(verb, "/api/management/v1/catalogs/{catalog}"): {"CATALOG_WRITE_PROPERTIES"} for verb in ("GET", "PUT")},
    ("POST", f"{API}/schemas"): {"NAMESPACE_CREATE"},
    ("PATCH", NAMED_SCHEMA): {"NAMESPACE_WRITE_PROPERTIES"},
    ("DELETE", NAMED_SCHEMA): {"NAMESPACE_DROP"},
    **{("POST", f"{at}/{kind}tables"): {"TABLE_CREATE"} for at in (API, DELTA_SCHEMA) for kind in ("", "staging-")},
    **{("GET", path): READS_TABLE for path in (NAMED_TABLE, DELTA_TABLE, f"{API}/delta/preview/commits")},
    ("HEAD", DELTA_TABLE): READS_TABLE,
    ("DELETE", NAMED_TABLE): {"TABLE_DROP"},
    ("DELETE", DELTA_TABLE): {"TABLE_DROP"},
    ("POST", f"{DELTA_TABLE}/rename"): {"TABLE_DROP"},
    ("POST", f"{API}/delta/preview/commits"): WRITES_TABLE,
    **{
        ("POST", path): WRITES_TABLE for path in (DELTA_TABLE, f"{DELTA_TABLE}/metrics", f"{DELTA}/transactions/commit")
    },
    **{("POST", f"{API}/temporary-{kind}-credentials"): READS_ROWS for kind in ("table", "path")},
    ("GET", f"{DELTA_TABLE}/credentials"): READS_ROWS,
    ("GET", f"{API}/delta/v1/temporary-path-credentials"): READS_ROWS,
    ("GET", f"{API}/delta/v1/staging-tables/{{table_id}}/credentials"): {"TABLE_WRITE_DATA"},
}
BROWSING |= {("GET", f"{API}/{tail}") for tail in ("catalogs/{catalog}", "schemas", "tables", "delta/v1/config")}
BROWSING |= {("GET", NAMED_SCHEMA), ("GET", f"{NAMED_TABLE}/exists")}
# It changes only views, and test_server_unity.py tries it with one.
BROWSING |= {("PATCH", NAMED_TABLE)}
# test_server_lineage.py tries these with names that exist.
BROWSING |= {("POST", "/api/v1/lineage"), ("GET", "/api/v1/lineage")}
BROWSING |= {("GET", f"/api/web/v1/{what}") for what in ("names", "table", "view", "history", "grants")}
# test_dropped_tables.py tries these with tables that were dropped.
DROPPED = "/api/catalog/tarn/v1/dropped-tables"
BROWSING |= {("GET", DROPPED), ("DELETE", f"{DROPPED}/{{id}}"), ("POST", f"{DROPPED}/{{id}}/undrop")}
# These show a caller only itself, and what it may see.
NO_GRANT_ROUTES = {("GET", f"{API}/catalogs"), ("GET", "/api/2.0/preview/scim/v2/Me")}
# test_server_administration.py tries each operation of the first. The second ends the token that it is sent with.
ADMIN_ROUTES = {("POST", f"/api/catalog/tarn/v1/{what}") for what in ("admin", "sign-out")}
NO_GRANT_ROUTES |= ADMIN_ROUTES
MANAGING = re.compile(rf"/api/management/|{API}/(catalogs|(storage-)?credentials|external-locations|permissions)")
PRIVILEGES = set().union(*NEEDS.values())


@pytest.fixture(scope="module")
def root(server):
    client = server.root()
    client.create_namespace("s")
    client.create("s.a")
    client.create("s.b")
    client.create_view("s.v")
    return client


@pytest.fixture(scope="module")
def routes(server, root):
    """As the server's own table has them."""
    metrics = server.anonymous.call("GET", "/metrics")
    found = set(re.findall(r'tarn_request_seconds_total\{method="(\w+)",route="(.+?)"\}', metrics))
    assert found > OPEN_ROUTES | BROWSING | NEEDS.keys()
    table = info(root, "s.a")
    NAMES.update(table_id=table["table_id"], location=table["storage_location"])
    return sorted(found - OPEN_ROUTES)


def status_of(client, method, route):
    path = re.sub(r"\{(.+?)\}", lambda slot: NAMES.get(slot[1], "root"), route)
    body = BODY | {"source": identifier("s.v")} if route.endswith("views/rename") else BODY
    if route.startswith(API):
        named = {"catalog": "lake", "catalog_name": "lake", "schema_name": "s", "operation": "READ"}
        named |= {"table_id": NAMES["table_id"], "url": NAMES["location"], "location": NAMES["location"]}
        body = body | named | ({"operation": "PATH_READ"} if route == f"{API}/temporary-path-credentials" else {})
        return client.send(method, f"{path}?{urllib.parse.urlencode(named)}", body)[0]
    return client.send(method, path, body if method in ("POST", "PUT") else None)[0]


def test_every_route_needs_a_token(server, routes):
    for client in (server.anonymous, Client(server.url, "0" * 64)):
        assert dict.fromkeys(routes, 401) == {route: status_of(client, *route) for route in routes}


def test_every_route_needs_a_grant(root, routes):
    nobody, routes = root.new_principal("nobody"), set(routes) - NO_GRANT_ROUTES
    assert dict.fromkeys(routes, 403) == {route: status_of(nobody, *route) for route in routes}


def test_no_other_privilege_stands_in_for_the_one_a_route_needs(root, routes):
    client = root.new_principal("almost")
    held = set()
    for route in sorted(set(routes) - BROWSING - NO_GRANT_ROUTES):
        assert route in NEEDS or MANAGING.match(route[1]), "say what the new route needs"
        wanted = PRIVILEGES - NEEDS.get(route, set())
        for privilege in held ^ wanted:
            root.grant("almost", privilege, method="PUT" if privilege in wanted else "POST")
        held = wanted
        assert status_of(client, *route) == 403, route


def test_from_nothing_to_a_read_only_analyst(server, root, cli):
    def tarn(*arguments, **options):
        return cli(*arguments, "--catalog", server.lake, "--output", "json", **options)

    tarn("role", "create", "analyst")
    tarn("grant", "read", "s.a", "analyst")
    [keys] = json.loads(tarn("principal", "create", "ana", "--role", "analyst").stdout)
    ana = server.anonymous.sign_in(f"{keys['client_id']}:{keys['client_secret']}")
    catalog = ana.pyiceberg()
    assert (catalog.list_namespaces(), catalog.list_tables("s")) == ([("s",)], [("s", "a")])
    assert catalog.load_table("s.a").scan().to_arrow().num_rows == 0
    for path in (path_of("s.b"), path_of("s.b") + "/credentials", path_of("main.missing")):
        assert ana.send("GET", path)[0] == 403
    assert ana.send("POST", path_of("s.a"), {"updates": []})[0] == 403
    assert json.loads(tarn("role", "grants", "analyst").stdout) == [
        {"privilege": "TABLE_READ_DATA", "object": "lake.s.a", "catalog_role": "analyst"}
    ]
    assert {"role": "analyst", "principals": "ana"} in json.loads(tarn("role", "list").stdout)
    assert "was not granted" in tarn("revoke", "read", "s", "analyst", status=1).stderr
    assert 'Did you mean "TABLE_DROP"' in tarn("grant", "TABLE_DORP", "s", "analyst", status=1).stderr

    tarn("revoke", "read", "lake.s.a", "analyst")
    assert ana.send("GET", path_of("s.a"))[0] == 403
    tarn("principal", "rotate", "ana")
    assert ana.send("GET", path_of("s.a"))[0] == 401
    assert ana.ask_token(ana.credential)[0] == 401


def test_a_grant_follows_the_table_and_not_its_name(root):
    bo = root.new_principal("bo")
    root.create("s.first")
    root.grant("bo", "TABLE_READ_DATA", "s.first")
    names = {"source": identifier("s.first"), "destination": identifier("s.second")}
    root.call("POST", "/api/catalog/v1/lake/tables/rename", names)
    assert bo.send("GET", path_of("s.second"))[0] == 200
    root.call("DELETE", path_of("s.second"))
    root.create("s.second")
    assert bo.send("GET", path_of("s.second"))[0] == 403


def test_a_grant_covers_what_is_inside_a_namespace_and_no_namesake(root):
    cy = root.new_principal("cy")
    for namespace in ("sales", "sales.eu", "sales_eu"):
        root.create_namespace(namespace)
        root.create(f"{namespace}.t")
    root.grant("cy", "CATALOG_MANAGE_CONTENT", "sales", "namespace")
    assert [cy.send("GET", path_of(f"{name}.t"))[0] for name in ("sales", "sales.eu", "sales_eu")] == [200, 200, 403]
    changes = [{"identifier": identifier(name), "updates": []} for name in ("sales.t", "sales_eu.t")]
    assert cy.send("POST", "/api/catalog/v1/lake/transactions/commit", {"table-changes": changes})[0] == 403

    root.grant("cy", "TABLE_DROP", "sales_eu.t")
    names = {"source": identifier("sales_eu.t"), "destination": identifier("sales.taken")}
    assert cy.send("POST", "/api/catalog/v1/lake/tables/rename", names)[0] == 403
    assert cy.send("DELETE", path_of("sales_eu.t") + "?purgeRequested=true")[0] == 403


def test_a_scope_limits_a_token_to_one_role(root):
    di = root.new_principal("di")
    root.manage("PUT", "/principals/di/principal-roles", {"principalRole": {"name": "service_admin"}})
    root.grant("di", "TABLE_READ_DATA", "s.a")
    limited = di.sign_in(di.credential, scope="PRINCIPAL_ROLE:di")
    exchange = {"grant_type": TOKEN_EXCHANGE, "subject_token": limited.token}
    form = "&".join(f"{key}={value}" for key, value in exchange.items())
    renewed = Client(di.url, di.call("POST", "/api/catalog/v1/oauth/tokens", form)["access_token"])
    for client, statuses in ((di, [200, 200]), (limited, [200, 403]), (renewed, [200, 403])):
        assert [client.send("GET", path_of(name))[0] for name in ("s.a", "s.b")] == statuses
    assert limited.send("POST", "/api/management/v1/principals/di/rotate")[0] == 403
    assert di.ask_token(di.credential, scope="PRINCIPAL_ROLE:other")[1]["error"] == "invalid_scope"


def test_an_exchange_can_narrow_a_token_but_not_change_its_role(root):
    def exchange(client, role):
        form = f"grant_type={TOKEN_EXCHANGE}&subject_token={client.token}&scope=PRINCIPAL_ROLE:{role}"
        return client.send("POST", "/api/catalog/v1/oauth/tokens", form)[1]

    hal = root.new_principal("hal")
    root.manage("PUT", "/principals/hal/principal-roles", {"principalRole": {"name": "service_admin"}})
    limited = Client(hal.url, exchange(hal, "hal")["access_token"])
    still_limited = [Client(hal.url, exchange(limited, role)["access_token"]) for role in ("hal", "ALL")]
    assert [client.send("GET", path_of("s.a"))[0] for client in (hal, limited, *still_limited)] == [200, 403, 403, 403]
    assert exchange(limited, "service_admin")["error"] == "invalid_scope"


def test_a_rename_gives_no_rows_to_another_of_the_callers_roles(root):
    ida = root.new_principal("ida")
    root.new_principal("reader")
    root.manage("PUT", "/principals/ida/principal-roles", {"principalRole": {"name": "reader"}})
    root.create_namespace("open")
    root.create("s.secret")
    root.grant("ida", "TABLE_DROP", "s.secret")
    root.grant("ida", "TABLE_CREATE", "open", "namespace")
    root.grant("reader", "TABLE_READ_DATA", "open", "namespace")
    limited = ida.sign_in(ida.credential, scope="PRINCIPAL_ROLE:ida")
    names = {"source": identifier("s.secret"), "destination": identifier("open.secret")}
    assert limited.send("POST", "/api/catalog/v1/lake/tables/rename", names)[0] == 403
    root.grant("reader", "TABLE_READ_DATA", "open", "namespace", method="POST")
    assert limited.send("POST", "/api/catalog/v1/lake/tables/rename", names)[0] == 204


def test_only_one_who_may_create_a_table_can_move_one_onto_unclaimed_files(root):
    jo = root.new_principal("jo")
    root.create("s.own")
    root.grant("jo", "CATALOG_MANAGE_CONTENT", "s.own")
    unclaimed = root.create("s.dropped")["metadata"]["location"]
    root.call("DELETE", path_of("s.dropped"))
    move = {"updates": [{"action": "set-location", "location": unclaimed}]}
    status, answer = jo.send("POST", path_of("s.own"), move)
    assert (status, 'lacks TABLE_CREATE on "s"' in answer["error"]["message"]) == (403, True)
    root.grant("jo", "TABLE_CREATE", "s", "namespace")
    status, answer = jo.send("POST", path_of("s.own"), move)
    assert (status, "overlaps the folder of a dropped table" in answer["error"]["message"]) == (403, True)
    root.grant("jo", "TABLE_READ_DATA", "s", "namespace")
    assert jo.send("POST", path_of("s.own"), move)[0] == 200


def test_an_expired_token_is_refused(server, root):
    ed = root.new_principal("ed")
    server.change_database(
        "UPDATE tokens SET expires_ms = expires_ms - 3600000"
        " WHERE principal_id IN (SELECT id FROM grantees WHERE name = 'ed')"
    )
    assert ed.send("GET", path_of("s.a"))[0] == 401


def test_guessing_a_secret_is_cut_short(root):
    fay = root.new_principal("fay")
    assert [fay.ask_token(fay.credential + "x")[0] for _ in range(11)] == [401] * 10 + [429]
    assert fay.ask_token(fay.credential)[0] == 429
    assert root.ask_token(root.credential)[0] == 200


def test_guesses_made_at_once_are_cut_short_too(tmp_path):
    chosen = {"TARN_ROOT_CLIENT_ID": "me", "TARN_ROOT_CLIENT_SECRET": "s3cret"}  # slow to check, so guesses overlap
    with serve(tmp_path, environment=chosen) as server, ThreadPoolExecutor(16) as pool:
        statuses = pool.map(lambda n: server.anonymous.ask_token(f"me:guess{n}")[0], range(16))
        assert sorted(statuses) == [401] * 10 + [429] * 6


def test_the_audit_log_has_changes_and_refusals_and_no_secret_is_kept(server, root):
    gus = root.new_principal("gus")
    gus.send("GET", path_of("s.a"))
    root.create("s.audited")
    lines = [json.loads(line) for line in (server.lake / "audit.jsonl").read_text().splitlines()]
    assert [(line["principal"], line["status"], line.get("objects")) for line in lines[-3:]] == [
        ("gus", 200, None),
        ("gus", 403, ["s.a"]),
        ("root", 200, ["s.audited"]),
    ]
    assert lines[-1]["catalog"] == "lake"
    kept = b"".join(
        path.read_bytes() for path in (server.log, server.lake / "audit.jsonl", *server.lake.glob("catalog.db*"))
    )
    for secret in (gus.token, gus.credential.split(":")[1], root.credential.split(":")[1]):
        assert secret.encode() not in kept


def test_root_comes_from_the_environment_and_sigterm_stops_cleanly(tmp_path):
    with serve(tmp_path, environment={"TARN_ROOT_CLIENT_ID": "me", "TARN_ROOT_CLIENT_SECRET": "s3cret"}) as server:
        assert server.credential is None
        basic = {"Authorization": "Basic " + base64.b64encode(b"me:s3cret").decode()}
        server.anonymous.call("POST", "/api/catalog/v1/oauth/tokens", "grant_type=client_credentials", basic)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
    assert [json.loads(line)["event"] for line in server.log.read_text().splitlines()] == [
        "listening",
        "request",
        "stopped",
    ]


def test_tls(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tarn -addext"
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key], check=True)
    with serve(tmp_path, "--tls-cert", cert, "--tls-key", key) as server:
        handlers = (
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=cert)),
        )
        with urllib.request.build_opener(*handlers).open(f"{server.url}/health") as answer:
            assert json.load(answer) == {"status": "ok"}


def test_plain_http_stays_on_loopback(cli):
    # An address reserved for documentation, which no machine has: even without the check, nothing would listen.
    assert "--allow-http" in cli("serve", "--listen", "192.0.2.1:8181", status=1).stderr
