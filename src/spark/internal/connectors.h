/* Which of Spark's connectors reaches which catalog, and how it is set up. */
#pragma once

#include "load/spark.h"

/* Spark's name for the catalog's Iceberg tables, except in Unity Catalog, whose catalogs keep their own names. */
#define TARN_SPARK_CATALOG "lake"

typedef struct {
    tarn_arena *arena;
    const char *uri;
    const tarn_properties *options;
    const char *server_url, *server_credential; // of the server of an embedded lake; the second may be NULL
    bool has_tarn_classes;                      // those of python/tarn/_java, which the Python package gives to Spark
} tarn_spark_catalog;

/* With no `uri`, only what every session needs. */
tarn_error *tarn_spark_configure(tarn_spark_catalog catalog, const tarn_properties *given, tarn_properties *out);
tarn_error *tarn_spark_table_sql(tarn_spark_catalog catalog, const tarn_spark_table *table, const char **out);
/* Whether Spark finds the catalog's Delta tables only by their locations. */
bool tarn_spark_lacks_delta_catalog(tarn_spark_catalog catalog);
bool tarn_spark_needs_server(tarn_spark_catalog catalog);
