/* A table that takes another's place has the grants of the same schema, which would show all its rows. So it takes the
 * other's policies too. */
#include "catalog/internal/embedded_commit.h"

tarn_error *tarn_embedded_note_drop(recorder *r, tarn_steps steps, const tarn_step *step) {
    if (step->kind != TARN_DROP_ENTRY || step->entry.kind != TARN_TABLE) return NULL;
    tarn_policies policies;
    TRY(tarn_policy_list_on(r->session, step->entry.id, &policies));
    const tarn_step *first = steps.items;
    while (!tarn_text_equal(first->entry.id, step->entry.id)) first++;
    PUSH(r->arena, &r->dropped, (dropped_table){&step->entry, first->entry.name, policies});
    return NULL;
}

/* Beside the heir's own policies, which may have the same names. */
static tarn_error *inherit(const recorder *r, const char *heir_id, tarn_policy policy) {
    tarn_policies own;
    TRY(tarn_policy_list_on(r->session, heir_id, &own));
    EACH(other, own) {
        if (!tarn_text_equal(other->name, policy.name)) continue;
        if (tarn_text_equal(other->role_id, policy.role_id) && tarn_text_equal(other->column, policy.column) &&
            tarn_text_equal(other->expression, policy.expression))
            return NULL;
        policy.name = tarn_text_format(r->arena, "%s_inherited", policy.name);
        return inherit(r, heir_id, policy);
    }
    policy.record_id = heir_id;
    return tarn_policy_put(r->session, &policy);
}

tarn_error *tarn_embedded_pass_on_policies(const recorder *r) {
    EACH(left, r->dropped) {
        tarn_record *heir = NULL;
        TRY(tarn_embedded_resolve(r->session, r->arena, left->first_name, false, &heir, NULL));
        if (!heir || heir->kind != TARN_TABLE_RECORD) continue;
        EACH(policy, left->policies) TRY(inherit(r, heir->id, *policy));
    }
    return NULL;
}
