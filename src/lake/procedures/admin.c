/* Reports for whoever manages access: who can do what to a table, and the audit log. */
#include "catalog/admin.h"

#include "base/time.h"
#include "catalog/name.h"
#include "lake/procedures/call.h"

#include <inttypes.h>

/* Adds the report's rows, page after page. They have the procedure's columns, with times in milliseconds. */
static tarn_error *add_report(tarn_procedure_call *call, const tarn_procedure *procedure, tarn_admin_request request) {
    tarn_catalog *catalog = (tarn_catalog *)tarn_lake_catalog(call->lake);
    if (!catalog->ops->administer) return tarn_has_no_principals();
    size_t width = 0;
    while (procedure->columns[width].name) width++;
    for (;;) {
        SCOPED(tarn_arena) page = {0};
        tarn_admin_report report;
        TRY(catalog->ops->administer(catalog, &page, &request, &report));
        if (report.columns.count < width)
            return tarn_fail(TARN_DAMAGED, "the server's answer to \"%s\" lacks columns", request.operation);
        tarn_value *values = NEW_ARRAY(&page, tarn_value, width);
        for (size_t start = 0; start < report.cells.count; start += report.columns.count) {
            for (size_t i = 0; i < width; i++) {
                const char *cell = report.cells.items[start + i];
                int64_t ms;
                if (procedure->columns[i].kind != TARN_TIMESTAMPTZ)
                    values[i] = tarn_value_text(cell);
                else if (cell && tarn_str_to_i64(tarn_str_of(cell), &ms))
                    values[i] = tarn_value_integer((__int128)ms * 1000);
                else
                    return tarn_fail(TARN_DAMAGED, "the server's answer to \"%s\" lacks a time", request.operation);
            }
            tarn_procedure_add_row(call, values, width);
        }
        if (!report.next) return NULL;
        tarn_properties_set(call->arena, &request.arguments, "after", tarn_text_copy(call->arena, report.next));
    }
}

static tarn_error *list_access(tarn_procedure_call *call) {
    tarn_admin_request request = {"access"};
    size_t skipped = tarn_text_equal(call->name.items[0], TARN_NO_NAMESPACE);
    tarn_strings name = {call->name.items + skipped, call->name.count - skipped};
    tarn_properties_set(call->arena, &request.arguments, "table", tarn_name_as_typed(call->arena, name));
    return add_report(call, &tarn_access_procedure, request);
}

static tarn_error *list_audit(tarn_procedure_call *call) {
    tarn_admin_request request = {"audit"};
    int64_t since_ms = tarn_floor_div(tarn_argument_i64(call, 0, 0), 1000);
    tarn_properties_set(call->arena, &request.arguments, "since_ms",
                        tarn_text_format(call->arena, "%" PRId64, since_ms));
    if (call->name.count)
        tarn_properties_set(call->arena, &request.arguments, "within", tarn_name_as_typed(call->arena, call->name));
    return add_report(call, &tarn_audit_procedure, request);
}

const tarn_procedure tarn_access_procedure = {
    .name = "tarn_access",
    .summary = "Who can do what to a table or view, through which roles, and under which policies",
    .subject = TARN_OF_NAME,
    .parameters = NO_SLOTS,
    .columns = SLOTS({"principal", TARN_STRING}, {"can", TARN_STRING}, {"roles", TARN_STRING},
                     {"policies", TARN_STRING}, {"grants", TARN_STRING}),
    .run = list_access,
};

const tarn_procedure tarn_audit_procedure = {
    .name = "tarn_audit",
    .summary = "The changes that were made to the catalog, oldest first",
    .subject = TARN_OF_SCOPE,
    .parameters = SLOTS({"since", TARN_TIMESTAMPTZ}),
    .columns = SLOTS({"timestamp", TARN_TIMESTAMPTZ}, {"actor", TARN_STRING}, {"action", TARN_STRING},
                     {"object", TARN_STRING}, {"details", TARN_STRING}, {"via", TARN_STRING}, {"address", TARN_STRING}),
    .run = list_audit,
};
