"""Writes served-0.1.tar.gz, when run with release 0.1's `build/bin/python`: the same served lake twice, with its
catalog in SQLite and in PostgreSQL, and what the server answered about it. harness/migration.py has the checks."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from harness import migration, postgres, unity_server  # noqa: E402
from harness.server import TARN, serve  # noqa: E402

FOLDER = Path("/tmp/tarn-compatibility")  # some answers hold it, so it is the same everywhere
ROWS = "FROM (VALUES (1, 'eu', 'ana@x.example'), (2, 'us', 'bo@x.example')) v(id, region, email)"


def fill(folder):
    def command(*words):
        subprocess.run([*TARN, *words], cwd=folder, check=True)

    with serve(folder) as server:
        root = server.root()
        root.call("POST", "/api/catalog/v1/lake/namespaces", {"namespace": ["Shop"], "properties": {"team": "sales"}})
        command("sql", f'CREATE TABLE shop.orders AS {ROWS}; CREATE SCHEMA shop."Old ""Ö"""')
        command("sql", f'CREATE TABLE shop."Old ""Ö""".T AS {ROWS}; CREATE VIEW shop.answer AS SELECT 42 AS n')
        with unity_server.connect(root) as connection:
            connection.execute(f"CREATE TABLE lake.Shop.managed AS {ROWS}")
        assert unity_server.try_create(root, "shop.unwritten", server.lake / "unwritten")[0] == 200
        for name, kind in (("other", "INTERNAL"), ("mirror", "EXTERNAL")):
            properties = {"default-base-location": str(server.lake / name), "owner": name}
            catalog = {"name": name, "type": kind, "properties": properties}
            root.manage("POST", "/catalogs", {"catalog": catalog | {"storageConfigInfo": {"storageType": "FILE"}}})
        ana = root.new_principal("ana")
        command("grant", "read", "shop", "ana")
        command("policy", "filter", "shop.orders", "ana", "region = 'eu'")
        command("policy", "mask", 'shop."Old ""Ö""".T', "email", "ana", "'***'")
        kept = {"root": server.credential, "ana": ana.credential, "answers": migration.answers(root, server.lake)}
        (folder / "before.json").write_text(json.dumps(kept, indent=1))
    for name in ("server.log", "server.out", "lake/audit.jsonl"):
        (folder / name).unlink()


def write():
    for kind in ("sqlite", "postgres"):
        (FOLDER / kind).mkdir()
    fill(FOLDER / "sqlite")
    with postgres.cluster() as cluster:
        os.environ["TARN_METASTORE"] = database = cluster.new_database()
        fill(FOLDER / "postgres")
        (FOLDER / "postgres/dump.sql").write_text(postgres.dump(database))
    with tarfile.open(HERE / "served-0.1.tar.gz", "w:gz") as archive:
        for kind in ("sqlite", "postgres"):
            archive.add(
                FOLDER / kind, kind, filter=lambda member: member.replace(uid=0, gid=0, uname="", gname="", deep=False)
            )


FOLDER.mkdir()
try:
    write()
finally:
    shutil.rmtree(FOLDER)
