"""The policies that a dropped table keeps."""

import pytest

import tarn
from harness.server import serve


@pytest.fixture
def root(tmp_path):
    with serve(tmp_path) as server:
        client = server.root()
        for name in ("hr", "own"):
            client.create_namespace(name)
        yield client


def connect(client):
    return tarn.connect(f"unity+{client.url}?catalog=lake", token=client.token)


def test_a_dropped_table_keeps_its_policies_when_its_name_loses_them(root, cli):
    ana = root.new_principal("ana")
    root.grant("ana", "CATALOG_MANAGE_CONTENT")
    cli("policy", "filter", "hr.pay", "ana", "n = 1")
    assert ana.try_create("hr.pay")[0] == 403
    with connect(root) as lake, connect(ana) as restricted:
        rows = "WITH (format = 'iceberg') AS FROM range(3) r(n)"
        lake.sql(f"CREATE TABLE hr.pay {rows}")
        register = {"name": "mine", "metadata-location": lake.describe("hr.pay")["metadata_location"]}
        lake.sql(f"DROP TABLE hr.pay; CREATE TABLE hr.pay {rows}")
        cli("policy", "drop", "hr.pay", "ana_rows")
        assert restricted.sql("SELECT count(*) FROM hr.pay").fetchall() == [(3,)]

        assert '"ana_rows" on dropped table "lake.hr.pay"' in cli("role", "drop", "ana", status=1).stderr
        assert [table["location"] for table in restricted.dropped()] == [None]
        assert ana.send("POST", "/api/catalog/v1/lake/namespaces/own/register", register)[0] == 403
        with pytest.raises(tarn.Error, match="is under the row filter"):
            restricted.undrop("hr.pay", "own.mine")
        lake.undrop("hr.pay", "own.old")
        assert restricted.sql("FROM own.old").fetchall() == [(1,)]
