"""Spark's commits to a folder catalog in S3, with Tarn's commit forced in between its check and its write."""

import json
import os
import re
import subprocess
import sys

import tarn
from harness import clouds, spark
from harness.web import Proxy

FORMATS = "delta", "iceberg"
# A process has one Spark application, and this one needs other jars than the rest.
LOADS = """
import json, sys, tarn
settings, options, *uris = map(json.loads, sys.argv[1:])
for uri in uris:
    with tarn.connect(uri, **options) as lake:
        for table in "s.delta", "s.iceberg":
            try:
                print(lake.write(table, lake.sql("SELECT 'spark' AS who"), engine="spark", spark=settings).inserted)
            except tarn.UnsupportedError as error:
                print(error.message.partition(": ")[2])
"""


def test_spark_commits_after_a_concurrent_commit_and_once_or_is_refused(minio, s3, tmp_path):
    unconditional = clouds.new_bucket("s3", minio)
    lake, other = (tarn.connect(bucket.url, **s3.options) for bucket in (s3, unconditional))
    for each in lake, other:
        for name in FORMATS:
            each.write(f"s.{name}", each.sql("SELECT 'first' AS who"), format=name)
    attempts = dict.fromkeys(FORMATS, 0)

    def commit_first_and_then_lose_the_reply(request, forward):
        commit = re.search(r"/s/(\w+)/(_delta_log/\d+|metadata/v\d+\.metadata)\.json$", request.path)
        if request.method != "PUT" or not commit:
            return forward(request)
        attempts[commit[1]] += 1
        if attempts[commit[1]] == 1:
            lake.sql(f"INSERT INTO s.{commit[1]} VALUES ('tarn')")
        answer = forward(request)
        return None if answer.status == 200 else answer

    with lake, other, Proxy(minio.port) as proxy:
        proxy.rule = commit_first_and_then_lose_the_reply
        settings = {"spark.master": "local[1]", **spark.settings(tmp_path), **spark.s3_settings(proxy.url)}
        settings[f"spark.hadoop.fs.s3a.bucket.{unconditional.name}.create.conditional.enabled"] = "false"
        variables = os.environ | spark.environment()
        variables["PYTHONPATH"] = f"{variables.get('PYTHONPATH', '')}:{spark.FOLDER / 'python'}"
        arguments = map(json.dumps, (settings, s3.options, s3.url, unconditional.url))
        done = subprocess.run([sys.executable, "-c", LOADS, *arguments], env=variables, capture_output=True, text=True)

        refusal = "its Hadoop connector has no conditional write, so it could overwrite a concurrent commit"
        assert done.stdout.splitlines() == ["1", "1", refusal, refusal], done.stderr
        for name in FORMATS:
            assert lake.sql(f"FROM s.{name} ORDER BY who").fetchall() == [("first",), ("spark",), ("tarn",)]
            assert other.sql(f"FROM s.{name}").fetchall() == [("first",)]
