#include "table/drop_marker.h"

#include "base/url.h"

#include <string.h>

tarn_error *tarn_check_not_dropped(const tarn_table_ref *ref, tarn_objects listed) {
    if (ref->ignores_drop) return NULL;
    EACH(file, listed) {
        if (strcmp(tarn_url_file_name(file->url), TARN_DROP_MARKER) != 0) continue;
        tarn_error *err = tarn_fail(TARN_NOT_FOUND, "table \"%s\" has been dropped", ref->name ?: ref->location);
        return tarn_error_hint(err, "Bring it back with tarn undrop. If this is a copy of its folder, remove \"%s\".",
                               file->url);
    }
    return NULL;
}
