/* Names in a catalog: namespaces, and then the entry's own part. As in DuckDB, the case of ASCII letters is ignored. */
#pragma once

#include "base/str.h"

/* The default namespace of a catalog that has none, since DuckDB's USE needs one. It is empty, and the catalog is never
 * asked about it. */
#define TARN_NO_NAMESPACE "(none)"

/* shop.orders, for messages. */
const char *tarn_name_text(tarn_arena *arena, tarn_strings name);
/* The same with quotes where a command or a function needs them to read it back. */
const char *tarn_name_as_typed(tarn_arena *arena, tarn_strings name);
bool tarn_name_equal(tarn_strings a, tarn_strings b);
/* Bytes that are the same for equal names. */
tarn_str tarn_name_key(tarn_arena *arena, tarn_strings name);
const char *tarn_name_last(tarn_strings name);
/* Borrows from `name`. */
tarn_strings tarn_name_parent(tarn_strings name);
/* Both copy every part. */
tarn_strings tarn_name_copy(tarn_arena *arena, tarn_strings name);
tarn_strings tarn_name_child(tarn_arena *arena, tarn_strings parent, const char *part);
