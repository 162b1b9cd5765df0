/* Opening a lake for the server, and for the commands that administer it through its folder. */
#pragma once

#include "catalog/embedded.h"
#include "metastore/access/secrets.h"
#include "metastore/apply.h"

/* A record's name within its catalog, which has none itself. */
tarn_error *tarn_record_path(tarn_session *session, tarn_arena *arena, const char *id, const tarn_record **record,
                             tarn_strings *path);

/* The lake in this folder. It lives as long as `arena`. With `creates`, the folder is made. */
tarn_error *tarn_access_open(tarn_arena *arena, const char *lake, const tarn_properties *options, bool creates,
                             tarn_catalog **out);
