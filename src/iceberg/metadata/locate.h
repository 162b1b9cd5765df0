/* Finding and reading a table's current metadata file. */
#pragma once

#include "table/snapshot.h"

#define ICEBERG_VERSION_HINT "version-hint.text"
#define ICEBERG_SUCCESSOR_NOTE "tarn-successor.text" // see later_commits.c

/* What a metadata file's name says: v3.metadata.json is committed by its creation, and 00003-UUID.metadata.json by a
 * catalog. */
typedef struct {
    enum { ICEBERG_NOT_METADATA, ICEBERG_BY_STORE, ICEBERG_BY_CATALOG } naming;
    int64_t number; // TARN_UNKNOWN if the name has none
} tarn_iceberg_file_name;
tarn_iceberg_file_name tarn_iceberg_file_name_parse(const char *url);

typedef struct {
    const char *url;
    int64_t size_bytes, modified_ms; // TARN_UNKNOWN unless the file was listed
    tarn_str content;                // if the catalog sent it along
    bool is_pinned;                  // the user named this file, not its table
} tarn_iceberg_metadata_file;

const char *tarn_iceberg_metadata_folder(tarn_arena *arena, const char *location);

/* Whether a file that metadata names may be deleted: it lies next to the current metadata file, in the table's own
 * folder. Metadata can name any file, and claim any location. */
bool tarn_iceberg_may_delete(const char *folder, const char *current_url, const char *url);

/* TARN_NOT_FOUND if there is no table. If `known_url` is still the answer, finding that out takes one request. */
tarn_error *tarn_iceberg_locate(tarn_arena *arena, const tarn_table_ref *ref, const char *known_url,
                                tarn_iceberg_metadata_file *out);
/* The file with the highest number among those named in one way. Its URL is NULL if there is none. */
tarn_error *tarn_iceberg_locate_highest(tarn_arena *arena, const tarn_table_ref *ref, int naming,
                                        tarn_iceberg_metadata_file *out);
/* The URL that the version hint in a metadata folder stands for, or NULL if there is no hint. */
tarn_error *tarn_iceberg_locate_hinted(tarn_arena *arena, tarn_store *store, const char *folder, const char **out);
/* Points the version hint at a committed file, unless it is already further on. */
tarn_error *tarn_iceberg_write_hint(tarn_store *store, const char *url);
