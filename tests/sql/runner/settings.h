/* The unusual values of tests/sql/settings.tsv. */
#pragma once

#include "database.h"

/* Sets them for the whole database, except those that the script names, since it may set them itself. */
void settings_make_unusual(database *db, text_list script);
/* As database_run. A setting that would change what the script's own SQL means has its usual value meanwhile, on that
 * connection alone. */
outcome settings_run(database *db, const char *connection_name, const char *sql, bool want_rows);
