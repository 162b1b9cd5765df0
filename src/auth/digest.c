#include "auth/digest.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static tarn_str digest(tarn_arena *arena, const EVP_MD *kind, tarn_str bytes) {
    unsigned char *out = NEW_ARRAY(arena, unsigned char, EVP_MAX_MD_SIZE);
    unsigned size = 0;
    if (!EVP_Digest(bytes.data, bytes.size, out, &size, kind, NULL)) ERR_clear_error(); // MD5 in FIPS mode
    return (tarn_str){(char *)out, size};
}

tarn_str tarn_digest_md5(tarn_arena *arena, tarn_str bytes) {
    return digest(arena, EVP_md5(), bytes);
}

static const EVP_MD *sha256;

/* Looking the algorithm up takes longer than hashing a token does. */
static void fetch_sha256(void) {
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

tarn_str tarn_digest_sha256(tarn_arena *arena, tarn_str bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_sha256);
    return digest(arena, sha256, bytes);
}

tarn_str tarn_digest_hmac_sha256(tarn_arena *arena, tarn_str key, tarn_str bytes) {
    unsigned char *out = NEW_ARRAY(arena, unsigned char, EVP_MAX_MD_SIZE);
    unsigned size = 0;
    if (!HMAC(EVP_sha256(), key.data, (int)key.size, (const unsigned char *)bytes.data, bytes.size, out, &size))
        abort();
    return (tarn_str){(char *)out, size};
}

tarn_error *tarn_digest_rs256(tarn_arena *arena, const char *private_key_pem, tarn_str bytes, tarn_str *out) {
    BIO *pem = BIO_new_mem_buf(private_key_pem, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, ""); // an empty password, so that none is asked for
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    size_t size = key ? (size_t)EVP_PKEY_size(key) : 0;
    unsigned char *signature = NEW_ARRAY(arena, unsigned char, size + 1);
    bool done = key && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                EVP_DigestSign(context, signature, &size, (const unsigned char *)bytes.data, bytes.size) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(pem);
    ERR_clear_error();
    *out = (tarn_str){(char *)signature, size};
    return done ? NULL : tarn_fail(TARN_INVALID, "cannot sign with the private key: it is not an RSA key in PEM form");
}

const char *tarn_digest_hex(tarn_arena *arena, tarn_str bytes) {
    char *text = NEW_ARRAY(arena, char, 2 * bytes.size + 1);
    for (size_t i = 0; i < bytes.size; i++) {
        text[2 * i] = "0123456789abcdef"[(unsigned char)bytes.data[i] >> 4];
        text[2 * i + 1] = "0123456789abcdef"[bytes.data[i] & 0xf];
    }
    return text;
}

const char *tarn_digest_base64(tarn_arena *arena, tarn_str bytes) {
    unsigned char *text = NEW_ARRAY(arena, unsigned char, (bytes.size + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(text, (const unsigned char *)bytes.data, (int)bytes.size);
    return (char *)text;
}

const char *tarn_digest_base64url(tarn_arena *arena, tarn_str bytes) {
    char *text = (char *)tarn_digest_base64(arena, bytes);
    text[strcspn(text, "=")] = '\0';
    for (char *c = text; (c = strpbrk(c, "+/"));) *c = *c == '+' ? '-' : '_';
    return text;
}

bool tarn_digest_from_base64(tarn_arena *arena, const char *text, tarn_str *out) {
    size_t length = strlen(text), padding = length - strcspn(text, "=");
    unsigned char *bytes = NEW_ARRAY(arena, unsigned char, length + 1);
    int size = EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)length);
    if (size < 0 || padding > 2 || (size_t)size < padding) return false;
    *out = (tarn_str){(char *)bytes, (size_t)size - padding};
    return true;
}
