"""docs/administration.md: its commands run in order on an empty bucket, and its table of clients is true."""

import json
import os
import re
import shlex
import socket
import subprocess
from pathlib import Path

import polars as pl

import tarn
from harness.server import TARN, serve
from harness.unity_server import MANAGED

PAGE = (Path(__file__).parents[2] / "docs/administration.md").read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_its_commands_run(s3, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    (tmp_path / "orders.csv").write_text("id,region,email\n1,EU,ana@x\n2,US,bo@x\n")
    (tmp_path / "more_orders.csv").write_text("id,region,email\n3,EU,cy@x\n")
    (tmp_path / "tarn").write_text(f'#!/bin/sh\nexec {shlex.join(TARN)} "$@"\n')
    (tmp_path / "tarn").chmod(0o755)

    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    script = script.replace("s3://acme", s3.url).replace("127.0.0.1:8181", address)
    script = script.replace(" &\n", f" &\nuntil curl -sf {address}/health; do kill -0 $!; sleep 0.1; done\n")
    script = script.replace("--role analyst ", "--role analyst --output json > ana.json ")
    as_ana = """--option "credential=$(tr -d ' \\n' < ana.json | cut -d'"' -f8,12 --output-delimiter=:)" """
    reads = f'tarn sql "FROM shop.orders ORDER BY id" --output csv {as_ana}'
    script = script.replace("tarn principal disable", f"{reads} > seen.csv\ntarn principal disable")
    script += f"if {reads} 2> refusal.txt; then exit 1; fi\n"
    done = subprocess.run(
        ["bash", "-ec", f"trap 'kill $!; wait' EXIT\n{script}"],
        cwd=tmp_path,
        env=os.environ | s3.environment | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + re.sub(r'.*"status":2.*\n', "", done.stderr)
    assert (tmp_path / "seen.csv").read_text() == "id,region,email\n1,EU,a***\n3,EU,c***\n"
    assert 'principal "ana" is disabled' in (tmp_path / "refusal.txt").read_text()
    assert json.loads((tmp_path / "ana.json").read_text())[0]["principal"] == "ana"
    for quoted in re.findall(r"`((?:TABLE_READ_DATA on|rows where) .*?)`", PAGE):
        assert quoted in done.stdout
    assert "disable principal" in done.stdout


def test_its_table_of_clients(tmp_path):
    kinds = {
        "iceberg": "format = 'iceberg'",
        "delta": "format = 'delta'",
        "managed": MANAGED,
        "uniform": "'delta.universalFormat.enabledFormats' = 'iceberg'",
        "filtered_iceberg": "format = 'iceberg'",
        "filtered_delta": "format = 'delta'",
    }
    with serve(tmp_path) as server, tarn.connect(str(server.lake)) as lake:
        root = server.root()
        ana = root.new_principal("ana")
        root.grant("ana", "TABLE_READ_DATA")
        for name, options in kinds.items():
            lake.sql(f"CREATE TABLE main.{name} WITH ({options}) AS SELECT 7 AS id")
            if name.startswith("filtered"):
                policy = {"table": name, "role": "ana", "condition": "id > 0"}
                root.call("POST", "/api/catalog/tarn/v1/admin", {"operation": "policy filter", "arguments": policy})

        def by_tarn(uri):
            return lambda name: tarn.connect(uri, token=ana.token).sql(f"FROM lake.main.{name}").to_arrow_table()

        polars = pl.Catalog(server.url, bearer_token=ana.token, require_https=False)
        clients = [
            by_tarn(f"unity+{server.url}?catalog=lake"),
            by_tarn(f"iceberg+{server.url}/api/catalog"),
            lambda name: ana.pyiceberg().load_table(f"main.{name}").scan().to_arrow(),
            lambda name: polars.scan_table("lake", "main", name).collect().to_arrow(),
        ]

        def reads(client, name):
            try:
                rows = client(name)
            except Exception:  # each client has errors of its own
                return "no"
            assert rows.to_pylist() == [{"id": 7}]
            return "yes"

        stated = [re.findall(r"yes|no", cells) for cells in re.findall(r"((?:\| (?:yes|no) )+)\|\n", PAGE)]
        assert [[reads(client, name) for name in kinds] for client in clients] == [[*row, row[-1]] for row in stated]
