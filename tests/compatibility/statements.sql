-- Every query must give true.
ATTACH 'tarn:./second' AS second;
CREATE SCHEMA second.shop;
CREATE TABLE second.shop.orders PARTITIONED BY (day)
    WITH (format = 'delta', 'delta.enableDeletionVectors' = 'true') AS FROM lake.shop.delta;
CREATE TABLE second.shop.items WITH (format = 'iceberg', 'format-version' = '3', location = './items') AS FROM lake.shop.delta;
MERGE INTO second.shop.orders USING (SELECT 2 AS id) USING (id) WHEN MATCHED THEN DELETE;
SELECT count(*) = 2 FROM second.shop.orders AT (TIMESTAMP => now());
CREATE OR REPLACE TABLE second.shop.orders WITH ('tarn.inherit' = true) AS FROM lake.shop.delta;
SELECT bool_and(partition <> '{}') FROM tarn_files('second.shop.orders');
ATTACH 'tarn:./items' AS one (TABLE 't');
SELECT count(*) = 3 FROM one.t;

-- The columns of results.
SELECT count(*) > 0 FROM (DESCRIBE SELECT version, timestamp, operation, "user", engine, inserted, updated, deleted, snapshot_id, details FROM tarn_history('shop.delta'));
SELECT count(*) > 0 FROM (DESCRIBE SELECT path, size_bytes, rows, deleted_rows, partition FROM tarn_files('shop.delta'));
SELECT count(*) > 0 FROM (DESCRIBE SELECT _change_type, _commit_version, _commit_timestamp FROM tarn_changes('shop.delta'));
SELECT count(*) > 0 FROM (DESCRIBE SELECT version, files, size_bytes, rows FROM tarn_check('shop.delta'));
SELECT count(*) > 0 FROM (DESCRIBE SELECT version, files_removed, files_added, bytes_removed, bytes_added FROM tarn_optimize('shop.delta'));
SELECT count(*) > 0 FROM (DESCRIBE SELECT path, size_bytes FROM tarn_vacuum('shop.delta'));
SELECT count(*) > 0 FROM (DESCRIBE SELECT version, restored_version FROM tarn_restore('shop.delta', 0));
SELECT count(*) > 0 FROM (DESCRIBE SELECT "table", version, inserted, updated, deleted FROM tarn_last_commit());
SELECT list_has_all(json_keys(description), ['name', 'format', 'location', 'metadata_location', 'id', 'version',
    'snapshot_id', 'comment', 'columns', 'partition_by', 'sort_by', 'constraints', 'properties', 'features', 'files',
    'size_bytes', 'rows']) FROM tarn_describe('shop.delta');
