"""Polaris's external catalogs, a catalog's own storage, and resetting credentials."""

import time

import pytest

from harness.server import SCHEMA, path_of, serve
from harness.web import Answer, WebServer

SET_PROPERTY = {"updates": [{"action": "set-properties", "updates": {"changed": "yes"}}]}


def in_catalog(catalog, name):
    return path_of(name).replace("/lake/", f"/{catalog}/")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("source")) as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, source):
    with serve(tmp_path_factory.mktemp("server"), "--allow-location", source.lake) as running:
        yield running


def test_notifications_feed_a_catalog_that_nobody_can_write_to(source, server):
    owner, root = source.root(), server.root()
    catalog = {"name": "ext", "type": "EXTERNAL", "properties": {"default-base-location": str(source.lake)}}
    catalog["storageConfigInfo"] = {"storageType": "FILE"}
    assert root.manage("POST", "/catalogs", {"catalog": catalog})["type"] == "EXTERNAL"
    table = in_catalog("ext", "a.b.t")

    def notify(kind, timestamp, location, path=table):
        payload = {"table-name": "t", "timestamp": timestamp, "table-uuid": "u", "metadata-location": location}
        return root.send("POST", f"{path}/notifications", {"notification-type": kind, "payload": payload})[0]

    first = owner.create("main.fed")["metadata-location"]
    second = owner.call("POST", path_of("main.fed"), SET_PROPERTY)["metadata-location"]
    assert [notify("VALIDATE", 1, url) for url in (first, f"{server.lake}/t/x.json")] == [204, 403]
    assert root.call("GET", "/api/catalog/v1/ext/namespaces")["namespaces"] == []
    assert [notify("CREATE", 1, first, path_of("main.t")), notify("UNKNOWN", 1, first)] == [400, 400]
    assert [notify("CREATE", 1, first), notify("UPDATE", 3, second), notify("VALIDATE", 4, second)] == [204] * 3
    assert [notify("UPDATE", 2, first), notify("UPDATE", 3, first), notify("DROP", 2, first)] == [409] * 3
    assert notify("CREATE", 5, second, in_catalog("ext", "a.twin")) == 403
    assert root.pyiceberg("ext").load_table("a.b.t").metadata_location == second

    files = set(source.lake.glob("*/**/*"))
    for method, path, body in [
        ("POST", table, SET_PROPERTY),
        ("POST", table.removesuffix("/t"), {"name": "new", "schema": SCHEMA}),
        ("DELETE", f"{table}?purgeRequested=true", None),
    ]:
        status, answer = root.send(method, path, body)
        assert (status, "is external" in answer["error"]["message"]) == (403, True)
    assert [notify("DROP", 6, second), notify("DROP", 7, second), root.send("GET", table)[0]] == [204, 404, 404]
    assert set(source.lake.glob("*/**/*")) == files


def test_a_catalog_follows_another_server(source, tmp_path):
    owner = source.root()
    owner.create_namespace("up")
    first = owner.create("up.t")["metadata-location"]
    owner.create("up.gone")
    flags = ["--follow", f"copy=iceberg+{source.url}/api/catalog", "--follow-seconds", 1]
    flags += ["--allow-location", source.lake]
    with serve(tmp_path, *flags, environment={"TARN_CREDENTIAL": source.credential}) as server:
        root = server.root()

        def wait_for(name, location):
            deadline = time.monotonic() + 60
            while root.send("GET", in_catalog("copy", name))[1].get("metadata-location") != location:
                assert time.monotonic() < deadline, server.log.read_text()[-2000:]
                time.sleep(0.1)

        wait_for("up.t", first)
        assert root.send("GET", in_catalog("copy", "up.gone"))[0] == 200
        assert root.send("POST", in_catalog("copy", "up.t"), SET_PROPERTY)[0] == 403
        assert root.manage("GET", "/catalogs/copy")["type"] == "EXTERNAL"
        owner.call("DELETE", path_of("up.gone"))
        wait_for("up.t", owner.call("POST", path_of("up.t"), SET_PROPERTY)["metadata-location"])
        wait_for("up.gone", None)
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_a_reset_replaces_the_id_and_the_secret_and_logs_neither(server):
    root = server.root()
    ana = root.new_principal("ana")
    path = "/api/management/v1/principals/ana/reset"
    assert ana.send("POST", path)[0] == 403
    assert root.send("POST", path, {"clientId": root.credential.split(":")[0]})[0] == 409
    root.call("POST", path, {"clientId": "chosen", "clientSecret": "a-chosen-secret"})
    assert [ana.send("GET", "/api/catalog/v1/config")[0], ana.ask_token(ana.credential)[0]] == [401, 401]
    ana.sign_in("chosen:a-chosen-secret")
    keys = root.call("POST", path)["credentials"]
    ana.sign_in(f"chosen:{keys['clientSecret']}")
    assert "a-chosen-secret" not in server.log.read_text() + (server.lake / "audit.jsonl").read_text()


def create_catalog(root, name, base, **storage):
    catalog = {"name": name, "properties": {"default-base-location": base}, "storageConfigInfo": storage}
    return root.send("POST", "/api/management/v1/catalogs", {"catalog": catalog})


def test_a_catalogs_keys_come_from_its_own_role_and_region(tmp_path):
    keys = "<AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey><SessionToken>c</SessionToken>"
    keys = f"<Credentials>{keys}<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials>"
    answer = Answer(body=f"<AssumeRoleResponse><AssumeRoleResult>{keys}</AssumeRoleResult></AssumeRoleResponse>")
    roles = {name: f"arn:aws:iam::123456789012:role/{name}" for name in ("lake", "sales")}
    with WebServer(lambda _: answer) as sts, WebServer(lambda _: answer) as own_sts:
        environment = {"AWS_ENDPOINT_URL": sts.url, "AWS_ACCESS_KEY_ID": "k", "AWS_SECRET_ACCESS_KEY": "s"}
        flags = ("--warehouse", "s3://b/wh", "--aws-role", roles["lake"], "--vend-minutes", 15)
        with serve(tmp_path, *flags, environment=environment) as server:
            root = server.root()

            def config_in(name, **storage):
                if storage:
                    assert create_catalog(root, name, f"s3://b/wh/{name}", storageType="S3", **storage)[0] == 201
                    root.call("POST", f"/api/catalog/v1/{name}/namespaces", {"namespace": ["main"]})
                table = {"name": "t", "schema": SCHEMA, "stage-create": True}
                vended = {"X-Iceberg-Access-Delegation": "vended-credentials"}
                config = root.call("POST", f"/api/catalog/v1/{name}/namespaces/main/tables", table, vended)["config"]
                return [config.get(f"s3.{key}") for key in ("access-key-id", "region", "endpoint")]

            own = {"roleArn": roles["sales"], "externalId": "x1", "region": "eu-west-1", "stsEndpoint": own_sts.url}
            assert config_in("lake") == ["a", "us-east-1", sts.url]
            assert config_in("sales", **own) == ["a", "eu-west-1", sts.url]
            assert config_in("bare", stsUnavailable=True, endpoint=own_sts.url) == [None, None, own_sts.url]
    asked = [[(each.form["RoleArn"], each.form.get("ExternalId")) for each in mock.requests] for mock in (sts, own_sts)]
    assert asked == [[(roles["lake"], None)], [(roles["sales"], "x1")]]
    assert {each.form["DurationSeconds"] for each in sts.requests + own_sts.requests} == {"900"}


def test_a_lifetime_of_keys_that_a_cloud_would_not_keep_is_refused(cli):
    for flags, complaint in [(["14"], "from 15 to 720"), (["721"], "from 15 to 720"), (["30", "--vend", "gcs"], "GCS")]:
        assert complaint in cli("serve", "--listen", "127.0.0.1:0", "--vend-minutes", *flags, status=1).stderr


def test_a_storage_setting_is_used_or_refused(tmp_path):
    base = "abfss://c@a.dfs.core.windows.net/wh"
    environment = {"AZURE_TENANT_ID": "ours", "AZURE_STORAGE_SERVICE_ENDPOINT": "http://127.0.0.1:9"}
    with serve(tmp_path, "--allow-location", base, environment=environment) as server:
        root = server.root()
        for setting, complaint in [
            ({"tenantId": "theirs"}, "signs in to"),
            ({"currentKmsKey": "k"}, "is not supported"),
            ({"region": "eu/west"}, "not a region's name"),
            ({"endpointInternal": "127.0.0.1:9"}, "not a plain HTTP URL"),
            ({"endpoint": 9}, "endpoint"),
        ]:
            status, answer = create_catalog(root, "c", base, storageType="AZURE", **setting)
            assert (status, complaint in answer["error"]["message"]) == (400, True)
        assert create_catalog(root, "c", base, storageType="AZURE", tenantId="ours", hierarchical=True)[0] == 201
