#include "lake/sync/grants.h"

#include <string.h>

static bool has(tarn_strings principals, const char *principal) {
    EACH(each, principals)
        if (strcmp(*each, principal) == 0) return true;
    return false;
}

tarn_error *tarn_sync_check_grants(const tarn_sync *sync) {
    if (!sync->principals || (sync->source->ops->readers && sync->target->ops->set_reader)) return NULL;
    tarn_error *err = tarn_fail(TARN_UNSUPPORTED, "cannot mirror grants: Tarn can't %s",
                                sync->source->ops->readers ? "set the target's" : "read the source's");
    return tarn_error_hint(err, "Grants go from Unity Catalog or Glue, to Glue's Lake Formation.");
}

tarn_error *tarn_sync_mirror_grants(const tarn_sync *sync, tarn_arena *arena, tarn_strings name, tarn_strings readers,
                                    bool is_stored, tarn_strings *changes, tarn_strings *unmapped) {
    tarn_strings wanted = {0};
    EACH(reader, readers) {
        const char *mapped = tarn_properties_get(sync->principals, *reader);
        PUSH(arena, mapped ? &wanted : unmapped, mapped ?: *reader);
    }
    tarn_strings present = {0};
    tarn_strings seen = {0}; // several of the source's principals may map to one
    if (is_stored) TRY(sync->target->ops->readers(sync->target, arena, name, &present));
    // Revoking comes first, so that a grant that fails can't keep anyone in.
    for (int may_read = 0; may_read <= 1; may_read++) {
        EACH(pair, *sync->principals) {
            const char *principal = pair->value;
            if (has(wanted, principal) != may_read || has(present, principal) == may_read || has(seen, principal))
                continue;
            if (!sync->dry_run) TRY(sync->target->ops->set_reader(sync->target, name, principal, may_read));
            PUSH(arena, &seen, principal);
            PUSH(arena, changes, tarn_text_format(arena, "%s %s", may_read ? "granted to" : "revoked from", principal));
        }
    }
    return NULL;
}
