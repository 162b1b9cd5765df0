/* tarn ls --dropped, tarn undrop and tarn purge. */
#include "cli/internal/command.h"
#include "engine/sql.h"

static const char *operand(const tarn_invocation *call) {
    return tarn_sql_literal(call->arena, call->operands.count ? call->operands.items[0] : NULL);
}

static const char *flag(const tarn_invocation *call, const char *name) {
    return tarn_sql_literal(call->arena, tarn_properties_get(&call->flags, name));
}

static tarn_error *run(tarn_invocation *call, const char *sql) {
    TRY(tarn_command_connect(call, NULL));
    return tarn_script_run(call, sql);
}

tarn_error *tarn_run_ls_dropped(tarn_invocation *call) {
    const char *brief = "name, format, date_trunc('second', dropped_at) AS dropped_at, dropped_by, "
                        "date_trunc('second', expires_at) AS expires_at, id";
    return run(call, tarn_text_format(call->arena, "SELECT %s FROM tarn_dropped(%s)",
                                      call->format == TARN_OUTPUT_TABLE ? brief : "*", operand(call)));
}

tarn_error *tarn_run_undrop(tarn_invocation *call) {
    return run(call, tarn_text_format(call->arena, "FROM tarn_undrop(%s, new_name := %s, id := %s)", operand(call),
                                      flag(call, "as"), flag(call, "id")));
}

tarn_error *tarn_run_purge(tarn_invocation *call) {
    return run(call, tarn_text_format(call->arena, "FROM tarn_purge(%s, id := %s)", operand(call), flag(call, "id")));
}
