"""PySpark from the peers' folder, for `lake.spark()` and `--engine spark`, with no downloads and on loopback only."""

import subprocess
import sys
from pathlib import Path

from harness.isolation import USER_ENVIRONMENT
from harness.peers import SCRIPTS

FOLDER = Path(USER_ENVIRONMENT.get("XDG_CACHE_HOME") or Path(USER_ENVIRONMENT["HOME"], ".cache"), "tarn/peers/spark")
# Tests are short, so the optimising compiler costs more than it returns.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"


def environment():
    subprocess.run([SCRIPTS / "install", "spark"], env=USER_ENVIRONMENT, check=True)
    return {
        "SPARK_HOME": str(FOLDER / "python/pyspark"),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "PYSPARK_PYTHON": sys.executable,
    }


def s3_settings(endpoint):
    """For Hadoop's connector, whose SDK can't be loaded beside the one in Iceberg's bundle."""
    subprocess.run([SCRIPTS / "install", "hadoop-aws"], env=USER_ENVIRONMENT, check=True)
    jars = [*FOLDER.glob("jars/*.jar"), *FOLDER.with_name("hadoop-aws").glob("jars/*.jar")]
    return {
        "spark.jars": ",".join(sorted(str(jar) for jar in jars if "aws-bundle" not in jar.name)),
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "spark.hadoop.fs.s3a.endpoint": endpoint,
        "spark.hadoop.fs.s3a.endpoint.region": "us-east-1",
        "spark.hadoop.fs.s3a.cross.region.access.enabled": "false",
        "spark.hadoop.fs.s3a.path.style.access": "true",
        "spark.hadoop.fs.s3a.connection.expect.continue": "false",
        "spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "spark.hadoop.fs.s3a.access.key": "tarn",
        "spark.hadoop.fs.s3a.secret.key": "tarn-secret",
    }


def settings(folder):
    return {
        "spark.jars.packages": "",
        "spark.jars": ",".join(sorted(map(str, FOLDER.glob("jars/*.jar")))),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.local.dir": f"{folder}/scratch",
        "spark.sql.warehouse.dir": f"{folder}/warehouse",
        # The tables are tiny, so planning and compiling are all that a query costs.
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.databricks.delta.writeChecksumFile.enabled": "false",
        "spark.databricks.delta.merge.materializeSource": "none",
    }
