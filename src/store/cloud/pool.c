/* Cloud stores outlive their users for a while, so that a statement on a location signs in no more often than one on an
 * attached lake, and finds its files in DuckDB's cache. */
#include "auth/digest.h"
#include "auth/settings.h"
#include "base/lock.h"
#include "base/url.h"
#include "store/cloud/cloud.h"
#include "store/internal/stores.h"

#include <openssl/sha.h>
#include <string.h>
#include <unistd.h>

enum { KEPT_STORES = 16 };

typedef struct {
    char settings[SHA256_DIGEST_LENGTH];
    tarn_store *store;
} kept_store;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kept_store kept[KEPT_STORES]; // the latest used first

static void forget_all(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    memset(kept, 0, sizeof kept);
}

__attribute__((constructor)) static void survive_fork(void) {
    pthread_atfork(NULL, NULL, forget_all);
}

/* All that decides who the store is and where it goes, short of the vendors' files. */
static tarn_str hash_settings(tarn_arena *arena, const char *url, const tarn_properties *options) {
    tarn_url parts = tarn_url_split(arena, url);
    tarn_buf text = {.arena = arena};
    tarn_buf_format(&text, "%s://%s%c", parts.scheme, parts.authority, '\0');
    EACH(option, *options)
        if (tarn_setting_exists(option->key)) tarn_buf_format(&text, "%s=%s%c", option->key, option->value, '\0');
    tarn_buf_char(&text, '\0');
    for (char **variable = environ; variable && *variable; variable++) tarn_buf_format(&text, "%s%c", *variable, '\0');
    return tarn_digest_sha256(arena, tarn_buf_bytes(&text));
}

tarn_error *tarn_cloud_reuse(const char *url, const tarn_properties *options, tarn_store **out) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_str settings = hash_settings(&scratch, url, options ?: &(tarn_properties){0});
    LOCKED(&lock);
    size_t place = 0;
    while (place + 1 < KEPT_STORES && memcmp(kept[place].settings, settings.data, settings.size) != 0) place++;
    kept_store found = kept[place];
    if (memcmp(found.settings, settings.data, settings.size) != 0) {
        TRY(tarn_cloud_open(url, options, (tarn_vendor){0}, &found.store));
        memcpy(found.settings, settings.data, settings.size);
        tarn_store_close(kept[place].store);
    } else if (!tarn_store_is_shared(found.store)) { // a new connection sees a key that was changed in a file
        tarn_renewing_drop_if_lasting(((tarn_cloud *)found.store)->access);
    }
    memmove(kept + 1, kept, place * sizeof *kept);
    kept[0] = found;
    *out = tarn_store_retain(found.store);
    return NULL;
}
