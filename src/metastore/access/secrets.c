#include "metastore/access/secrets.h"

#include "auth/digest.h"
#include "base/random.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

enum {
    SECRET_BYTES = 24,
    SALT_BYTES = 16,
    HASH_BYTES = 32,
    CHOSEN_SECRET_ROUNDS = 600000, // slows down guessing, which a generated secret needn't fear
};

const char *tarn_secret_random_text(tarn_arena *arena, size_t size_bytes) {
    char *bytes = NEW_ARRAY(arena, char, size_bytes);
    tarn_random_bytes(bytes, size_bytes);
    return tarn_digest_hex(arena, (tarn_str){bytes, size_bytes});
}

/* pbkdf2-sha256$ROUNDS$SALT$HASH, or NULL if OpenSSL fails. */
static const char *hash_secret(tarn_arena *arena, const char *secret, int rounds, const char *salt) {
    unsigned char hash[HASH_BYTES];
    if (!PKCS5_PBKDF2_HMAC(secret, -1, (const unsigned char *)salt, (int)strlen(salt), rounds, EVP_sha256(),
                           sizeof hash, hash))
        return NULL;
    return tarn_text_format(arena, "pbkdf2-sha256$%d$%s$%s", rounds, salt,
                            tarn_digest_hex(arena, (tarn_str){(const char *)hash, sizeof hash}));
}

tarn_error *tarn_secret_set(tarn_arena *arena, tarn_grantee *principal, const char **secret) {
    int rounds = *secret ? CHOSEN_SECRET_ROUNDS : 1;
    if (!*secret) *secret = tarn_secret_random_text(arena, SECRET_BYTES);
    principal->secret_hash = hash_secret(arena, *secret, rounds, tarn_secret_random_text(arena, SALT_BYTES));
    return principal->secret_hash ? NULL : tarn_fail(TARN_UNSUPPORTED, "cannot hash a secret: OpenSSL lacks PBKDF2");
}

bool tarn_secret_matches(const tarn_grantee *principal, const char *secret) {
    SCOPED(tarn_arena) scratch = {0};
    const char *stored = principal->secret_hash ?: "";
    tarn_strings parts = tarn_text_split(&scratch, stored, '$');
    if (parts.count != 4) return false;
    const char *hash = hash_secret(&scratch, secret, (int)strtol(parts.items[1], NULL, 10), parts.items[2]);
    return hash && strlen(hash) == strlen(stored) && !CRYPTO_memcmp(hash, stored, strlen(hash));
}
