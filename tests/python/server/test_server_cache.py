"""The server remembers metadata files. No client can tell, however often it loads a table."""

import json
import os
import time
from pathlib import Path

import pytest

import tarn
from harness.server import path_of


@pytest.fixture
def name(request):
    return "".join(filter(str.isalnum, request.node.name))


@pytest.fixture
def path(name):
    return path_of(f"main.{name}")


@pytest.fixture
def reader(root, name):
    root.create(f"main.{name}")
    reader = root.new_principal(name)
    root.grant(name, "TABLE_READ_DATA", f"main.{name}")
    return reader


def load_often(client, path):
    first, *later = (client.call("GET", path) for _ in range(3))
    assert later == [first, first]
    return first


def commit(client, path, *updates):
    return client.call("POST", path, {"updates": updates})


def set_properties(**properties):
    return {"action": "set-properties", "updates": properties}


def test_a_commit_shows_at_once_whoever_made_it(server, root, reader, name, path):
    load_often(reader, path)
    commit(root, path, set_properties(by="server"))
    assert load_often(reader, path)["metadata"]["properties"]["by"] == "server"
    with tarn.connect(str(server.lake)) as lake:
        lake.sql(f"ALTER TABLE {name} SET (by = 'sql')")
    assert reader.call("GET", path)["metadata"]["properties"]["by"] == "sql"
    assert commit(root, path, set_properties(then="x"))["metadata"]["properties"]["by"] == "sql"


def test_a_reply_is_only_for_its_own_token(server, root, reader, name, path):
    stranger = root.new_principal(f"not{name}")
    load_often(reader, path)
    assert stranger.send("GET", path)[0] == 403
    assert server.anonymous.send("GET", path)[0] == 401


def test_a_revoke_by_another_process_holds_at_once(server, reader, name, path):
    load_often(reader, path)
    server.change_database(f"DELETE FROM grants WHERE role_id IN (SELECT id FROM grantees WHERE name = '{name}')")
    assert reader.send("GET", path)[0] == 403


def test_a_token_expires_while_nothing_else_changes(server, reader, name, path):
    expiry = time.time() + 2
    server.change_database(
        f"UPDATE tokens SET expires_ms = {int(expiry * 1000)}"
        f" WHERE principal_id IN (SELECT id FROM grantees WHERE name = '{name}')"
    )
    while time.time() < expiry:
        reader.send("GET", path)
        time.sleep(0.1)
    assert reader.send("GET", path)[0] == 401


def test_a_file_that_is_cut_short_or_gone_is_reported(root, reader, path):
    file = Path(commit(root, path, set_properties(a="b"))["metadata-location"])
    whole, content = load_often(reader, path), file.read_bytes()
    for damage, status in [(lambda: file.write_bytes(content[:-9]), 500), (file.unlink, 404)]:
        damage()
        assert reader.send("GET", path)[0] == status
        assert root.send("POST", path, {"updates": [set_properties(a="c")]})[0] == status
        file.write_bytes(content)
        assert load_often(reader, path) == whole


def register(root, name, file):
    root.call("POST", "/api/catalog/v1/lake/namespaces/main/register", {"name": name, "metadata-location": str(file)})


def edit(file, seconds_later):
    """From n = 1 to n = 2, which keeps its size."""
    time_then = file.stat().st_mtime + seconds_later
    file.write_text(file.read_text().replace('"n":"1"', '"n":"2"'))
    os.utime(file, (time_then, time_then))


@pytest.fixture
def file(root, name, path):
    root.create(f"main.{name}")
    return Path(commit(root, path, set_properties(n="1"))["metadata-location"])


def test_a_file_that_was_edited_is_read_again(root, path, file):
    load_often(root, path)
    edit(file, seconds_later=600)
    assert root.call("GET", path)["metadata"]["properties"]["n"] == "2"


def test_a_file_that_is_registered_is_read_again(root, name, path, file):
    root.call("DELETE", path)
    edit(file, seconds_later=0)
    register(root, name, file)
    assert root.call("GET", path)["metadata"]["properties"]["n"] == "2"
    assert commit(root, path, set_properties(m="1"))["metadata"]["properties"]["n"] == "2"


def test_a_file_without_a_uuid_in_its_name_is_read_each_time(root, name, path, file):
    root.call("DELETE", path)
    file = file.rename(file.with_name("v1.metadata.json"))
    register(root, name, file)
    load_often(root, path)
    edit(file, seconds_later=0)
    assert root.call("GET", path)["metadata"]["properties"]["n"] == "2"


def test_a_repeat_is_logged_like_the_first(server, reader, path):
    load_often(reader, path)
    lines = [json.loads(line) | {"time": 0, "micros": 0} for line in server.log.read_text().splitlines()]
    first, *later = (line for line in lines if line.get("path") == path)
    assert later == [first, first]
    assert {"principal", "catalog", "objects"} <= first.keys()


def test_a_refused_commit_leaves_no_trace_in_the_next(root, name, path):
    root.create(f"main.{name}")
    before = commit(root, path, set_properties(a="1"))["metadata"]
    schema = before["schemas"][0] | {"schema-id": 1, "identifier-field-ids": []}
    updates = [set_properties(b="2"), {"action": "add-schema", "schema": schema}, {"action": "no-such-thing"}]
    assert root.send("POST", path, {"updates": updates})[0] == 400
    answer = commit(root, path, set_properties(a="1"))
    assert answer["metadata"] == json.loads(Path(answer["metadata-location"]).read_text())
    for metadata in (before, answer["metadata"]):
        del metadata["last-updated-ms"], metadata["metadata-log"]
    assert answer["metadata"] == before


def test_lists_stay_right_as_they_lose_and_gain_items(root, name, path):
    answer = root.create(f"main.{name}", properties={"write.metadata.previous-versions-max": "3"})
    schemas, files = answer["metadata"]["schemas"], []
    for n in range(1, 8):
        files.append(answer["metadata-location"])
        schemas.append(schemas[0] | {"schema-id": n, "fields": [schemas[0]["fields"][0] | {"name": f"c{n}"}]})
        updates = [{"action": "add-schema", "schema": schemas[-1]}, {"action": "set-current-schema", "schema-id": -1}]
        if n > 2:
            updates.append({"action": "remove-schemas", "schema-ids": [schemas.pop(n % 3)["schema-id"]]})
        answer = commit(root, path, *updates)
        assert answer["metadata"]["schemas"] == schemas
        assert [entry["metadata-file"] for entry in answer["metadata"]["metadata-log"]] == files[-3:]
