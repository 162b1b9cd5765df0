/* Iceberg REST: asking for storage credentials, and choosing among them. */
#include "catalog/rest/rest.h"

#include <string.h>

const tarn_property tarn_rest_delegation = {"X-Iceberg-Access-Delegation", "vended-credentials"};

json_t *tarn_rest_credentials_for(json_t *credentials, const char *url) {
    json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(credentials); i++) {
        json_t *item = json_array_get(credentials, i);
        const char *prefix = tarn_member(item, "prefix") ?: "";
        if (tarn_text_starts(url, prefix) && strlen(prefix) >= strlen(tarn_member(best, "prefix") ?: "")) best = item;
    }
    return best;
}
