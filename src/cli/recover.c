/* tarn backup and tarn recover. */
#include "server/recover.h"
#include "cli/internal/server.h"

tarn_error *tarn_run_backup(tarn_invocation *call) {
    return tarn_back_up(tarn_catalog_uri(call->catalog), &call->options, call->operands.items[0]);
}

tarn_error *tarn_run_recover(tarn_invocation *call) {
    tarn_recovery recovery = {
        .lake = tarn_catalog_uri(call->catalog),
        .options = call->options,
        .backup = call->operands.count ? call->operands.items[0] : NULL,
    };
    TRY(tarn_properties_bool(&call->flags, "take_over", &recovery.takes_over));
    EACH(flag, call->flags)
        if (tarn_text_equal(flag->key, "adopt")) PUSH(call->arena, &recovery.adopted, flag->value);
    tarn_findings findings;
    TRY(tarn_recover(call->arena, &recovery, &findings));

    tarn_output_column columns[] = {{"object"}, {"state"}, {"detail"}};
    SCOPED(tarn_output) output = {stdout, call->format, columns, COUNT(columns)};
    EACH(finding, findings)
        tarn_output_row(&output, (tarn_str[]){tarn_str_of(finding->object), tarn_str_of(finding->state),
                                              tarn_str_of(finding->detail)});
    return tarn_output_finish(&output);
}
