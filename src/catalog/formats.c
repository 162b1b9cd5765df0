#include "catalog/catalog.h"
#include "delta/delta.h"
#include "iceberg/iceberg.h"

#include <strings.h>

/* Delta is first, since a UniForm table also looks like Iceberg. */
static const tarn_format *volatile const formats[] = {&tarn_delta_format, &tarn_iceberg_format};

tarn_error *tarn_format_named(const char *name, const tarn_format **out) {
    for (size_t i = 0; i < COUNT(formats); i++) {
        *out = formats[i];
        if (*out && strcasecmp((*out)->name, name) == 0) return NULL;
    }
    tarn_error *err = tarn_fail(TARN_UNSUPPORTED, "unknown table format \"%s\"", name);
    return tarn_error_hint(err, "Use 'delta' or 'iceberg'.");
}

tarn_error *tarn_format_detect(const tarn_table_ref *ref, const tarn_format **out) {
    tarn_table_ref files = *ref;
    files.ignores_drop = true;
    *out = NULL;
    for (size_t i = 0; i < COUNT(formats) && !*out; i++) {
        bool found = false;
        if (formats[i]) TRY(formats[i]->detect(&files, &found));
        if (found) *out = formats[i];
    }
    return NULL;
}
