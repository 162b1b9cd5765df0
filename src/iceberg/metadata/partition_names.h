/* Iceberg's Java library binds every partition spec, however old, to the current schema, and can't load a table in
 * which a partition field has the name of a column other than its source. Such a field is "shadowed". Manifests refer
 * to partition fields by id, so another name is all that it needs. */
#pragma once

#include "iceberg/metadata/metadata.h"

/* Appends its id to the name of each shadowed field. The specs that change are replaced by copies. */
void tarn_iceberg_rename_shadowed_fields(json_t *metadata);
/* The name of a partition field of `before` that only the schema of `after` shadows, or NULL. */
const char *tarn_iceberg_newly_shadowed_field(const tarn_iceberg_metadata *before, const tarn_iceberg_metadata *after);
