/* Who may use a table, where its catalog keeps that. */
#include "lake/procedures/call.h"

#include <ctype.h>

enum { PRIVILEGE, GRANTEE };

static tarn_error *find_table(tarn_procedure_call *call, tarn_catalog **catalog, tarn_strings *out) {
    *catalog = (tarn_catalog *)tarn_lake_catalog(call->lake);
    const char *name = tarn_text_join(call->arena, call->name, ".");
    if (!(*catalog)->ops->grants)
        return tarn_error_hint(tarn_fail(TARN_UNSUPPORTED, "cannot reach the grants on \"%s\" in this catalog", name),
                               "That takes Unity Catalog's API. On an embedded lake, use \"tarn grant\".");
    const tarn_entry *table;
    TRY(tarn_txn_find(call->txn, call->name, false, &table));
    if (!table) return tarn_fail(TARN_NOT_FOUND, "table \"%s\" does not exist", name);
    *out = table->name;
    return NULL;
}

static tarn_error *list(tarn_procedure_call *call) {
    tarn_catalog *catalog;
    tarn_strings table = {0};
    tarn_properties grants;
    TRY(find_table(call, &catalog, &table));
    TRY(catalog->ops->grants(catalog, call->arena, table, &grants));
    EACH(grant, grants) ADD_ROW(call, tarn_value_text(grant->key), tarn_value_text(grant->value));
    return NULL;
}

static tarn_error *change(tarn_procedure_call *call, bool is_granted) {
    tarn_catalog *catalog;
    tarn_strings table = {0};
    TRY(tarn_procedure_require(call, is_granted ? &tarn_grant_procedure : &tarn_revoke_procedure, 2));
    if (call->in_transaction)
        return tarn_fail(TARN_INVALID, "cannot change grants inside a transaction: a rollback wouldn't undo that");
    TRY(find_table(call, &catalog, &table));
    char *privilege = tarn_text_copy(call->arena, tarn_argument_text(call, PRIVILEGE));
    for (char *c = privilege; *c; c++) *c = (char)toupper((unsigned char)*c);
    tarn_property grant = {privilege, tarn_argument_text(call, GRANTEE)};
    TRY(catalog->ops->set_grant(catalog, table, grant, is_granted));
    ADD_ROW(call, tarn_value_text(grant.key), tarn_value_text(grant.value));
    return NULL;
}

static tarn_error *grant(tarn_procedure_call *call) {
    return change(call, true);
}

static tarn_error *take_back(tarn_procedure_call *call) {
    return change(call, false);
}

static const tarn_slot one_grant[] = {{"privilege", TARN_STRING}, {"grantee", TARN_STRING}, {0}};

const tarn_procedure tarn_grants_procedure = {
    .name = "tarn_grants",
    .summary = "The privileges that are granted on a table itself",
    .parameters = NO_SLOTS,
    .columns = one_grant,
    .run = list,
};

const tarn_procedure tarn_grant_procedure = {
    .name = "tarn_grant",
    .summary = "Grants a privilege on a table",
    .parameters = one_grant,
    .columns = one_grant,
    .writes = true,
    .run = grant,
};

const tarn_procedure tarn_revoke_procedure = {
    .name = "tarn_revoke",
    .summary = "Revokes a privilege on a table",
    .parameters = one_grant,
    .columns = one_grant,
    .writes = true,
    .run = take_back,
};
