/* What row filters and column masks may say, and the rows that they leave. See docs/policies.md. */
#pragma once

#include "engine/engine.h"
#include "metastore/access/policies.h"
#include "table/schema.h"

enum { TARN_MAX_POLICY_BYTES = 16 << 10 };

/* Refuses all but one scalar expression over the table's columns. Sets `bindings`, and the spelling of `column`.
 * Without a schema, it checks only what doesn't depend on the columns. */
tarn_error *tarn_policy_bind(tarn_arena *arena, const tarn_schema *schema, tarn_policy *policy);
/* Refuses a policy with a column that has since been dropped, renamed or replaced. */
tarn_error *tarn_policy_check_bindings(const tarn_schema *schema, const tarn_policy *policy);
/* A FROM item for what the policies, sorted by role, leave of `rows_sql`. */
const char *tarn_policies_sql(tarn_arena *arena, const tarn_schema *schema, tarn_policies policies,
                              const char *rows_sql);
