/* Azure: a user-delegation SAS for one directory. The account needs a hierarchical namespace. See "Get User Delegation
 * Key" and "Create a user delegation SAS" in the Azure Storage REST API. */
#include "auth/azure.h"

#include "auth/digest.h"
#include "auth/settings.h"
#include "base/time.h"
#include "base/url.h"
#include "http/xml.h"
#include "vend/internal/clouds.h"

#include <string.h>
#include <time.h>

#define VERSION "2023-11-03" // fixes the fields of the text to sign

enum { CLOCK_SKEW_MS = 15 * 60 * 1000 };

static tarn_error *sign_in(tarn_arena *arena, const tarn_properties *options, tarn_credential *out) {
    // Neither an account's key nor a SAS can delegate.
    const char *token = tarn_setting(options, "AZURE_STORAGE_TOKEN");
    if (!token) return tarn_azure_token(arena, options, "https://storage.azure.com", out);
    *out = (tarn_credential){.identity = "the given Azure token"};
    tarn_properties_set(arena, &out->values, TARN_BEARER_TOKEN, token);
    return NULL;
}

static const char *time_text(tarn_arena *arena, int64_t time_ms) {
    char text[sizeof "2000-01-01T00:00:00Z"];
    (void)strftime(text, sizeof text, "%FT%TZ", gmtime_r(&(time_t){time_ms / 1000}, &(struct tm){0}));
    return tarn_text_copy(arena, text);
}

static tarn_error *get_key(tarn_arena *arena, const tarn_azure_account *account, const tarn_credential *identity,
                           int64_t expires_ms, const tarn_xml **out) {
    tarn_buf body = {.arena = arena};
    tarn_buf_text(&body, "<?xml version=\"1.0\" encoding=\"utf-8\"?><KeyInfo>");
    tarn_xml_add(&body, "Start", time_text(arena, tarn_time_now_ms() - CLOCK_SKEW_MS));
    tarn_xml_add(&body, "Expiry", time_text(arena, expires_ms));
    tarn_buf_text(&body, "</KeyInfo>");
    tarn_http_request request = {
        .method = "POST",
        .url = tarn_text_format(arena, "%s/?restype=service&comp=userdelegationkey", account->endpoint),
        .body = tarn_buf_bytes(&body),
    };
    tarn_properties_set(arena, &request.headers, "x-ms-version", VERSION);
    tarn_properties_set(arena, &request.headers, "Content-Type", "application/xml");
    tarn_credential_add_bearer(arena, identity, &request.headers);
    tarn_http_response answer;
    TRY(tarn_http_send(arena, &request, &answer));
    *out = NULL;
    tarn_error_free(tarn_xml_parse(arena, answer.body, out));
    if (tarn_http_succeeded(&answer) && tarn_xml_text(*out, "Value")) return NULL;
    return tarn_fail(TARN_IO, "could not get a delegation key of Azure account \"%s\": %s (HTTP %d)", account->name,
                     tarn_http_reason(arena, tarn_xml_text(*out, "Message") ?: "no key was given"), answer.status);
}

static tarn_error *sign(tarn_arena *arena, const tarn_xml *key, const char *resource, const char *directory,
                        bool may_write, const char *expiry, const char **out) {
    // In the order in which they are signed. One without a name is not sent.
    const tarn_property fields[] = {
        {"sp", may_write ? "racwdl" : "rl"},
        {"st"},
        {"se", expiry},
        {NULL, resource},
        {"skoid", tarn_xml_text(key, "SignedOid")},
        {"sktid", tarn_xml_text(key, "SignedTid")},
        {"skt", tarn_xml_text(key, "SignedStart")},
        {"ske", tarn_xml_text(key, "SignedExpiry")},
        {"sks", tarn_xml_text(key, "SignedService")},
        {"skv", tarn_xml_text(key, "SignedVersion")},
        {"saoid"},
        {"suoid"},
        {"scid"},
        {"sip"},
        {"spr"},
        {"sv", VERSION},
        {"sr", "d"},
        {"snapshot"},
        {"ses"},
        {"rscc"},
        {"rscd"},
        {"rsce"},
        {"rscl"},
        {"rsct"},
    };
    tarn_strings lines = {0};
    tarn_properties query = {0};
    for (size_t i = 0; i < COUNT(fields); i++) {
        PUSH(arena, &lines, fields[i].value ?: "");
        if (fields[i].key) PUSH(arena, &query, fields[i]);
    }
    tarn_str secret;
    if (!tarn_digest_from_base64(arena, tarn_xml_text(key, "Value"), &secret))
        return tarn_fail(TARN_IO, "could not use Azure's delegation key: it is not base64");
    tarn_str signature = tarn_digest_hmac_sha256(arena, secret, tarn_str_of(tarn_text_join(arena, lines, "\n")));
    size_t depth = tarn_text_split(arena, directory, '/').count;
    PUSH(arena, &query, (tarn_property){"sdd", tarn_text_format(arena, "%zu", depth)});
    PUSH(arena, &query, (tarn_property){"sig", tarn_digest_base64(arena, signature)});
    *out = tarn_http_form(arena, query.items, query.count);
    return NULL;
}

static tarn_error *vend(tarn_arena *arena, const tarn_properties *options, const tarn_credential *identity,
                        const tarn_vend_request *request, tarn_vended_list *out) {
    int64_t expires_ms = (tarn_time_now_ms() / 1000 + (request->lifetime_seconds ?: TARN_VENDED_SECONDS)) * 1000;
    EACH(folder, request->folders) {
        tarn_url url = tarn_url_split(arena, *folder); // abfss://CONTAINER@HOST/DIRECTORY
        const char *at = strchrnul(url.authority, '@'), *sas = NULL;
        tarn_azure_account account;
        const tarn_xml *key;
        TRY(tarn_azure_configure(arena, options, *at ? at + 1 : NULL, &account));
        TRY(get_key(arena, &account, identity, expires_ms, &key));
        const char *resource = tarn_text_format(arena, "/blob/%s/%.*s%s", account.name, (int)(at - url.authority),
                                                url.authority, url.path);
        TRY(sign(arena, key, resource, url.path + 1, request->may_write, time_text(arena, expires_ms), &sas));

        const char *host = *at ? at + 1 : account.name;
        tarn_properties settings = {0};
        tarn_properties_set(arena, &settings, tarn_text_format(arena, "adls.sas-token.%s", host), sas);
        tarn_properties_set(arena, &settings, "adls.sas-token", sas); // where PyIceberg looks
        tarn_vended_add(arena, (tarn_strings){folder, 1}, settings,
                        tarn_text_format(arena, "adls.sas-token-expires-at-ms.%s", host), expires_ms, out);
    }
    return NULL;
}

const tarn_vend_ops tarn_vend_azure = {"azure", "abfss://", sign_in, vend};
