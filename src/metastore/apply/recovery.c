/* Changes to a catalog that was restored from a backup, or copied. */
#include "base/time.h"
#include "metastore/audit.h"
#include "metastore/backup.h"
#include "metastore/internal/applier.h"
#include "metastore/internal/writers.h"

#include <sys/param.h>

tarn_error *tarn_apply_roll_forward(const tarn_applier *self) {
    const tarn_catalog_change *change = self->change;
    tarn_record *table = NULL;
    TRY(tarn_apply_needs(self, NULL, SERVICE_MANAGE_ACCESS));
    TRY(tarn_record_get(self->session, change->record.id, &table));
    if (!table || table->latest_number != change->record.latest_number) return NULL; // another process has done it
    TRY(tarn_record_set_latest(self->session, table->id, change->commit.number));
    TRY(tarn_record_forget_commits(self->session, table->id, INT64_MAX));
    if (change->commit.path) TRY(tarn_record_add_commit(self->session, table->id, &change->commit));
    return tarn_apply_audit_record(
        self, "roll forward", table,
        json_pack("{s:I, s:I}", "from", (json_int_t)table->latest_number, "to", (json_int_t)change->commit.number));
}

tarn_error *tarn_apply_keep_dropped(const tarn_applier *self) {
    tarn_dropped_list all;
    TRY(tarn_apply_needs(self, NULL, SERVICE_MANAGE_ACCESS));
    TRY(tarn_dropped_list_all(self->session, &all));
    EACH(table, all) {
        const char *id = self->change->record.id;
        if (table->is_clearing || (id && !tarn_text_equal(id, table->record.id))) continue;
        table->expires_ms = MAX(table->expires_ms, tarn_time_now_ms() + TARN_DROPPED_KEPT_MS);
        TRY(tarn_dropped_put(self->session, table));
        TRY(tarn_apply_audit(self, "keep dropped table", tarn_text_join(self->arena, table->name, "."), NULL));
    }
    return NULL;
}

tarn_error *tarn_apply_restore(const tarn_applier *self) {
    TRY(tarn_apply_needs(self, NULL, SERVICE_MANAGE_ACCESS));
    int64_t undone = 0;
    TRY(tarn_session_restore(self->session, self->change->url, &undone));
    TRY(tarn_home_record(self->session));
    return tarn_apply_audit(
        self, TARN_RESTORE_ACTION, TARN_ROOT_NAME,
        json_pack("{s:s?, s:I}", "backup", self->change->url, "undone_entries", (json_int_t)undone));
}

tarn_error *tarn_apply_take_over(const tarn_applier *self) {
    TRY(tarn_apply_needs(self, NULL, SERVICE_MANAGE_ACCESS));
    TRY(tarn_borrowed_take_over(self->session));
    return tarn_apply_audit(self, "take over", TARN_ROOT_NAME, NULL);
}

tarn_error *tarn_apply_reserve_folder(const tarn_applier *self) {
    const char *url = self->change->url;
    TRY(tarn_apply_needs(self, NULL, SERVICE_MANAGE_ACCESS));
    TRY(tarn_forgotten_folder_put(self->session, tarn_location_relative(tarn_session_folder(self->session), url)));
    return tarn_apply_audit(self, "reserve folder", url, NULL);
}
