"""Who may do what through the Unity Catalog API of `tarn serve`."""

import duckdb
import pytest
from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service.catalog import PermissionsChange, Privilege, TableOperation

from harness.catalogs import attach, one
from harness.server import identifier, path_of, serve
from harness.unity_server import (
    API,
    DELTA,
    MANAGED,
    connect,
    delta_path,
    folder_of,
    info,
    path_keys,
    permit,
    table_keys,
    try_create,
)

READ = ["SELECT", "EXTERNAL_USE_SCHEMA"]


@pytest.fixture(scope="module")
def landing(tmp_path_factory):
    return tmp_path_factory.mktemp("landing")


@pytest.fixture(scope="module")
def server(tmp_path_factory, landing):
    with serve(tmp_path_factory.mktemp("server"), "--allow-location", landing) as running:
        yield running


@pytest.fixture(scope="module")
def root(server):
    client = server.root()
    db = connect(client).execute("CREATE SCHEMA lake.s; CREATE TABLE lake.s.a AS SELECT 1 AS id")
    db.execute("CREATE TABLE lake.s.b AS SELECT 2 AS id")
    client.create("s.berg")
    return client


def test_the_databricks_sdk_signs_in_and_gets_a_table_and_its_credentials(root):
    def workspace(client):
        client_id, secret = client.credential.split(":")
        return WorkspaceClient(host=client.url, client_id=client_id, client_secret=secret, auth_type="oauth-m2m")

    admin, ana = workspace(root), workspace(root.new_principal("sdk"))
    assert (ana.current_user.me().user_name, list(ana.catalogs.list())) == ("sdk", [])
    admin.grants.update("table", "lake.s.a", changes=[PermissionsChange(add=[Privilege.SELECT], principal="sdk")])
    [assignment] = admin.grants.get("table", "lake.s.a", principal="sdk").privilege_assignments
    assert assignment.privileges == [Privilege.SELECT]
    [table] = ana.tables.list("lake", "s")
    assert (table, table.columns[0].type_text) == (ana.tables.get("lake.s.a"), "int")
    assert ana.tables.exists("lake.s.a").table_exists

    listed = root.manage("GET", "/catalogs/lake/catalog-roles/sdk/grants")
    assert (listed["grants"], [grant["privilege"] for grant in listed["unityGrants"]]) == ([], ["SELECT"])

    ask = ana.temporary_table_credentials.generate_temporary_table_credentials
    with pytest.raises(errors.PermissionDenied):
        ask(table_id=table.table_id, operation=TableOperation.READ)
    permit(root, "sdk", "schema", "lake.s", ["EXTERNAL USE SCHEMA"])
    assert ask(table_id=table.table_id, operation=TableOperation.READ).url == table.storage_location

    admin.catalogs.create("made", comment="new")
    admin.schemas.create("one", "made", properties={"a": "b"})
    admin.catalogs.update("made", new_name="kept")
    assert admin.schemas.update("kept.one", new_name="two").properties == {"a": "b"}
    assert root.manage("GET", "/catalogs/kept")["type"] == "INTERNAL"
    admin.catalogs.delete("kept", force=True)
    with pytest.raises(errors.NotFound):
        admin.schemas.get("kept.two")


def test_unitys_privileges_reach_rows_only_together_and_in_every_api(root):
    bo, table = root.new_principal("bo"), info(root, "s.a")

    def reach():
        statuses = [
            bo.send("GET", f"{API}/tables/lake.s.a")[0],
            table_keys(bo, table)[0],
            table_keys(bo, table, "READ_WRITE")[0],
        ]
        assert statuses == [
            bo.send("GET", path_of("s.berg"))[0],
            bo.send("GET", path_of("s.berg") + "/credentials")[0],
            bo.send("POST", path_of("s.berg"), {"updates": []})[0],
        ]
        return statuses.count(200)

    for privileges, wanted in (
        (["USE_SCHEMA", "EXTERNAL_USE_SCHEMA"], 0),
        (["SELECT", "MODIFY"], 1),
        (["ALL_PRIVILEGES"], 1),
        (["MODIFY", "EXTERNAL_USE_SCHEMA"], 0),
        (READ, 2),
        ([*READ, "MODIFY"], 3),
        (["ALL_PRIVILEGES", "EXTERNAL_USE_SCHEMA"], 3),
    ):
        permit(root, "bo", "schema", "lake.s", privileges)
        assert reach() == wanted, privileges
        permit(root, "bo", "schema", "lake.s", remove=privileges)

    # What another API granted is shown, and revoked, under Unity's name.
    root.grant("bo", "TABLE_READ_DATA", "s", "namespace")
    shown = root.call("GET", f"{API}/permissions/schema/lake.s?principal=bo")["privilege_assignments"]
    assert (shown, reach()) == ([{"principal": "bo", "privileges": ["SELECT"]}], 2)
    permit(root, "bo", "schema", "lake.s", ["USE_SCHEMA"], remove=["SELECT"])
    assert (reach(), bo.call("GET", f"{API}/tables?catalog_name=lake&schema_name=s")["tables"]) == (0, [])


def test_revoking_all_privileges_revokes_those_that_it_implies(root):
    root.new_principal("leaver")
    permit(root, "leaver", "schema", "lake.s", [*READ, "MODIFY", "CREATE_TABLE", "MANAGE"])
    root.grant("leaver", "TABLE_READ_DATA", "s", "namespace")
    left = permit(root, "leaver", "schema", "lake.s", remove=["ALL PRIVILEGES"])["privilege_assignments"]
    [held] = [each["privileges"] for each in left if each["principal"] == "leaver"]
    assert sorted(held) == ["EXTERNAL_USE_SCHEMA", "MANAGE"]


def test_a_grant_is_for_one_table_and_ends_at_once(root):
    cy, db = root.new_principal("cy"), connect(root)
    db.execute("CREATE TABLE lake.s.again AS SELECT 1 AS id")
    permit(root, "cy", "schema", "lake.s", ["EXTERNAL_USE_SCHEMA"])
    for name in ("a", "again"):
        permit(root, "cy", "table", f"lake.s.{name}", ["SELECT"])
    listed = cy.call("GET", f"{API}/tables?catalog_name=lake&schema_name=s")["tables"]
    assert [table["name"] for table in listed if "storage_location" in table] == ["a", "again"]
    reader = connect(cy)
    assert one(reader, "FROM lake.s.a") == 1
    for statement in ("FROM lake.s.b", "DELETE FROM lake.s.a"):
        with pytest.raises(duckdb.PermissionException):
            reader.execute(statement)
    for path in (delta_path("s.b"), delta_path("s.b") + "/credentials?operation=READ"):
        assert cy.send("GET", path)[0] == 403
    assert table_keys(cy, info(root, "s.b"))[0] == 403

    permit(root, "cy", "table", "lake.s.a", remove=["SELECT"])
    db.execute("DROP TABLE lake.s.again; CREATE TABLE lake.s.again AS SELECT 1 AS id")
    for name in ("a", "again"):
        with pytest.raises(duckdb.PermissionException):
            reader.execute(f"FROM lake.s.{name}")


def test_a_managed_table_made_without_the_server_logs_its_id(server, root):
    with attach(str(server.lake)) as direct:
        direct.execute(f"CREATE TABLE lake.s.direct WITH ({MANAGED}) AS SELECT 1 AS id")
    table = info(root, "s.direct")
    log = (folder_of(table) / "_delta_log" / f"{0:020}.json").read_text()
    assert f'"io.unitycatalog.tableId":"{table["table_id"]}"' in log


def test_a_forced_drop_needs_the_right_to_drop_all_that_goes(root):
    di = root.new_principal("di")
    connect(root).execute("CREATE SCHEMA lake.full_; CREATE TABLE lake.full_.t(id INT)")
    for privilege in ("NAMESPACE_DROP", "TABLE_DROP", "TABLE_WRITE_DATA"):
        assert di.send("DELETE", f"{API}/schemas/lake.full_?force=true")[0] == 403
        root.grant("di", privilege, "full_", "namespace")
    di.call("DELETE", f"{API}/schemas/lake.full_?force=true")


@pytest.mark.parametrize("privilege", ["EXTERNAL_USE_SCHEMA", "MANAGE"])
def test_a_rename_gives_no_rows_through_unitys_privileges(root, privilege):
    name = privilege.lower()
    caller = root.new_principal(name)
    root.create_namespace(name)
    root.create(f"s.{name}")
    root.grant(name, "TABLE_DROP", f"s.{name}")
    permit(root, name, "table", f"lake.s.{name}", ["SELECT"])
    permit(root, name, "schema", f"lake.{name}", ["CREATE_TABLE", privilege])
    names = {"source": identifier(f"s.{name}"), "destination": identifier(f"{name}.t")}
    assert caller.send("POST", "/api/catalog/v1/lake/tables/rename", names)[0] == 403
    root.grant(name, "TABLE_WRITE_DATA", f"s.{name}")
    assert caller.send("POST", "/api/catalog/v1/lake/tables/rename", names)[0] == 204


def test_a_new_table_cannot_take_anothers_folder(server, root):
    ed, fay = root.new_principal("ed"), root.new_principal("fay")
    for name in ("ed", "fay"):
        permit(root, name, "schema", "lake.main", ["ALL_PRIVILEGES", "EXTERNAL_USE_SCHEMA"])
    taken = folder_of(info(root, "s.b"))
    for location in (taken, taken / "in", taken.parent, server.lake / f"x/../{taken.name}", "/elsewhere"):
        for kind in ("EXTERNAL", "MANAGED"):
            assert try_create(ed, "main.tmp", location, table_type=kind)[0] in (400, 403), location

    # A staged table is its creator's, and its folder is the server's choice.
    staged = ed.call("POST", f"{DELTA}/schemas/main/staging-tables", {"name": "q*", "location": str(taken)})
    assert staged["location"].startswith(f"file://{server.lake}/q_-")
    keys = f"{API}/delta/v1/staging-tables/{staged['table-id']}/credentials"
    assert [client.send("GET", keys)[0] for client in (ed, fay)] == [200, 403]
    refusals = [try_create(client, "main.tmp", staged["location"], table_type="MANAGED")[1] for client in (ed, fay)]
    assert "version 0 is missing" in refusals[0]["message"]
    assert "a table that is being created" in refusals[1]["message"]


def test_path_credentials_go_by_whole_segments(root, landing):
    gil = root.new_principal("gil")
    root.call("POST", f"{API}/credentials", {"name": "own"})
    for name in ("sales", "hr"):
        place = {"name": name, "url": str(landing / name), "credential_name": "own"}
        root.call("POST", f"{API}/external-locations", place)
    assert root.send("POST", f"{API}/external-locations", place | {"name": "all", "url": str(landing)})[0] == 400
    assert root.send("DELETE", f"{API}/storage-credentials/own")[1]["error_code"] == "FAILED_PRECONDITION"

    permit(root, "gil", "external_location", "sales", ["ALL_PRIVILEGES"])
    assert path_keys(gil, landing / "sales/x")[0] == 403
    permit(root, "gil", "external_location", "sales", ["READ_FILES", "EXTERNAL_USE_LOCATION"], ["ALL_PRIVILEGES"])
    assert path_keys(gil, landing / "sales/x")[0] == 200
    for path in ("sales_eu", "sales/../hr", "hr", ""):
        assert path_keys(gil, landing / path)[0] in (400, 403), path
    for operation in ("PATH_READ_WRITE", "PATH_CREATE_TABLE"):
        assert path_keys(gil, landing / "sales/x", operation)[0] == 403

    # Files in a table are the table's, whoever may read the location around it.
    assert try_create(root, "s.landed", landing / "sales/in/t")[0] == 200
    for path in ("sales/in", "sales/in/t", "sales/in/t/_delta_log"):
        assert path_keys(gil, landing / path)[0] == 403, path
    root.grant("gil", "TABLE_READ_DATA", "s.landed")
    assert [path_keys(gil, landing / "sales/in/t/x", name)[0] for name in ("PATH_READ", "PATH_READ_WRITE")] == [
        200,
        403,
    ]

    # No API makes a table there without the location's leave.
    permit(root, "gil", "schema", "lake.main", ["CREATE_TABLE"])
    assert gil.try_create("main.ice", location=str(landing / "hr/t"))[0] == 403
    assert try_create(gil, "main.del", landing / "hr/t")[0] == 403
    permit(root, "gil", "external_location", "hr", ["CREATE_EXTERNAL_TABLE"])
    assert try_create(gil, "main.del", landing / "hr/t")[0] == 200


def test_a_caller_under_a_policy_gets_no_way_to_the_files(server, root, cli):
    hal = root.new_principal("hal")
    connect(root).execute("CREATE SCHEMA lake.pay; CREATE TABLE lake.pay.t AS FROM (VALUES (1, 10), (2, 20)) v(id, n)")
    permit(root, "hal", "schema", "lake.pay", ["ALL_PRIVILEGES", "EXTERNAL_USE_SCHEMA", "MANAGE"])
    table = info(hal, "pay.t")
    cli("policy", "filter", "pay.t", "hal", "id = 1", "--catalog", server.lake)
    cli("policy", "mask", "pay.t", "n", "hal", "0", "--catalog", server.lake)

    [listed] = hal.call("GET", f"{API}/tables?catalog_name=lake&schema_name=pay")["tables"]
    assert listed == info(hal, "pay.t")
    assert (listed["row_filter"], listed["columns"][1]["mask"]) == (
        {"function_name": "hal_rows"},
        {"function_name": "hal_n"},
    )
    assert ("storage_location" in listed, listed["properties"]) == (False, {})
    refusals = [
        table_keys(hal, table),
        path_keys(hal, table["storage_location"] + "/_delta_log"),
        hal.send("GET", delta_path("pay.t")),
        hal.send("GET", delta_path("pay.t") + "/credentials?operation=READ"),
        hal.send("GET", f"{API}/delta/preview/commits", {"table_id": table["table_id"]}),
        hal.send("DELETE", f"{API}/schemas/lake.pay?force=true"),
    ]
    assert [status for status, _ in refusals] == [403] * len(refusals)
    assert connect(hal).execute("FROM lake.pay.t").fetchall() == [(1, 0)]
