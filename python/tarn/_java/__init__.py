"""The classes through which Spark commits in a table's folder.

Delta's and Iceberg's own check that a version is free and then write it, which on a disk or in S3 can overwrite a
concurrent commit. Their replacements must be Java classes. Janino, the compiler that is part of Spark, compiles them
when Spark starts, so neither building nor running Tarn needs a JDK. Janino has no generics and no lambdas.
"""

import functools
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# Each source, and a class of the connector that it extends. An application may have only one of the connectors.
_SOURCES = {
    "Commits.java": "org.apache.hadoop.fs.FileSystem",
    "DeltaLogStores.java": "io.delta.storage.LogStore",
    "IcebergFolderCatalog.java": "org.apache.iceberg.hadoop.HadoopCatalog",
}


@functools.lru_cache(maxsize=1)
def install(context: Any) -> None:
    """Gives the classes to the driver and the executors of a SparkContext."""
    jar = _load_in_driver(context._gateway)
    context._jsc.addJar(jar)


def set_log_stores(context: Any, settings: Mapping[str, str]) -> None:
    """For an application that was started without them: Delta takes them from no session's settings."""
    running = context._jsc.sc().conf()
    missing = [key for key in settings if key.startswith("spark.delta.logStore.") and not running.contains(key)]
    for key in missing:
        running.set(key, settings[key])
    if missing and _has_class(context._gateway, "org.apache.spark.sql.delta.DeltaLog"):
        context._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()  # an open table keeps its log store


def _loader(gateway: Any) -> Any:
    return gateway.jvm.java.lang.Thread.currentThread().getContextClassLoader()


def _has_class(gateway: Any, name: str) -> bool:
    return _loader(gateway).getResource(f"{name.replace('.', '/')}.class") is not None


@functools.lru_cache(maxsize=1)
def _load_in_driver(gateway: Any) -> str:
    java, loader = gateway.jvm.java, _loader(gateway)
    sources = [name for name, base in _SOURCES.items() if _has_class(gateway, base)]
    files = gateway.new_array(java.io.File, len(sources))
    for i, name in enumerate(sources):
        files[i] = java.io.File(str(Path(__file__).with_name(name)))

    # Spark removes this folder when its process ends.
    utilities = gateway.jvm.org.apache.spark.util.Utils
    folder = utilities.createTempDir(java.lang.System.getProperty("java.io.tmpdir"), "tarn").getPath()
    janino = gateway.jvm.org.codehaus.janino
    compiler = janino.Compiler()
    compiler.setIClassLoader(janino.ClassLoaderIClassLoader(loader))
    compiler.setDestinationDirectory(java.io.File(folder, "classes"), True)
    compiler.setTargetVersion(11)
    compiler.compile(files)

    jar = Path(shutil.make_archive(f"{folder}/tarn", "zip", f"{folder}/classes")).rename(f"{folder}/tarn.jar")
    loader.addURL(java.io.File(str(jar)).toURI().toURL())
    return str(jar)
