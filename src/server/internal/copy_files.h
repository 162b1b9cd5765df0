/* Copies of a table's data files, with only what a caller's policies leave of their rows.
 *
 * A copy is made from one data file, or from several small ones, and serves for as long as all of them are in the table
 * with the same rows deleted. One expiring key, the index, lists the copies of a table under one set of policies and
 * one schema. It expires an hour after its first copy, which bounds the age of now() in a policy.
 *
 * Which files a plan has, and which copies exist, depends only on rows that the caller may see. A data file's
 * statistics also tell of hidden rows, so they only spare work. */
#pragma once

#include "server/internal/planning.h"

enum { TARN_COPY_REUSE_MS = 3600 * 1000 };

typedef struct {
    const tarn_source *source;
    tarn_snapshot *table;
    const tarn_redacted_table *redacted;
    const char *index_name;       // of that expiring key
    const tarn_predicate *filter; // the scan's, over the table's columns as the caller sees them
} tarn_copy_request;

/* The files for the scan. It first makes the copies that are missing. Needs no session. */
tarn_error *tarn_copy_files(tarn_call *call, const tarn_copy_request *request, tarn_files *out);

/* copy_json.c: a copy's file as JSON, with its statistics, and back. */
json_t *tarn_copy_file_json(tarn_arena *arena, const tarn_file *file);
const tarn_file *tarn_copy_file_from_json(tarn_arena *arena, const json_t *json);
