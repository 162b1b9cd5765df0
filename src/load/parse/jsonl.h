/* JSON Lines: the members of one object. jansson would turn 19.90 and long ids into doubles, so numbers stay text. */
#pragma once

#include "load/csv/csv.h"

typedef struct {
    tarn_str name;
    load_cell cell;
} load_member;
typedef LIST(load_member) load_members;

/* Reads the line at the cursor, decoding its strings in place. Returns NULL, or what is wrong with it. */
const char *tarn_load_split_json(tarn_arena *arena, load_cursor *cursor, load_members *out);
