/* The one HTTP client. Safe across threads and fork. Connections are pooled, redirects aren't followed, and a call ends
 * at the thread's interrupt. No message or log line holds a header, a body, a query string or a URL's password. */
#pragma once

#include "base/properties.h"

typedef struct {
    int status;
    tarn_properties headers; // names in lower case
    tarn_str body;           // followed by a NUL, unless it lies in the request's `into`
    bool in_doubt;           // an attempt may have been carried out: it got no answer, or one that doesn't tell
    bool is_too_long;        // the call failed because the body is longer than the request allows
} tarn_http_response;

typedef struct tarn_http_request tarn_http_request;
struct tarn_http_request {
    const char *method; // GET if NULL
    const char *url;    // percent-encoded
    tarn_properties headers;
    tarn_str body;

    /* For a request that must not be carried out twice. It is sent again only if it surely had no effect. */
    bool at_most_once;
    bool takes_429; // as the answer, where it may mean more than "wait"
    /* Optional. Completes a copy of the request before each attempt, so that tokens and signatures are fresh. */
    tarn_error *(*authorize)(void *context, tarn_arena *arena, tarn_http_request *attempt);
    /* Optional. Whether to try again after an answer that HTTP alone calls final, and that had no effect. */
    bool (*should_retry)(void *context, const tarn_http_response *response);
    void *context;

    /* Optional room for the body of a 2xx answer. A longer body is TARN_DAMAGED. */
    void *into;
    size_t into_bytes;
    /* Optional, without `into`: the longest body of a 2xx answer. One that states a longer length isn't downloaded. */
    size_t limit_bytes;

    int attempts;        // 0 for the default
    int64_t limit_ms;    // for each attempt; with 0, only a stalled transfer is ended
    bool without_proxy;  // for a service of this machine
    const char *ca_file; // NULL for the system's certificates
};

/* Retries broken transfers and the statuses 408, 429, 500, 502, 503 and 504, with jitter, and as Retry-After asks.
 * The last answer is a success whatever its status. No answer is TARN_IO. If an `at_most_once` request is left in
 * doubt, that is TARN_UNSURE. `out->in_doubt` is set even on failure. */
tarn_error *tarn_http_send(tarn_arena *arena, const tarn_http_request *request, tarn_http_response *out);

static inline bool tarn_http_succeeded(const tarn_http_response *response) {
    return response->status >= 200 && response->status < 300;
}

/* "a=1&b=2", percent-encoded, for a query string or a form. Pairs with a NULL value are left out. */
const char *tarn_http_form(tarn_arena *arena, const tarn_property *pairs, size_t count);
#define FORM(arena, ...) tarn_http_form(arena, (tarn_property[]){__VA_ARGS__}, COUNT(((tarn_property[]){__VA_ARGS__})))

/* The URL without its user, password and query string. */
const char *tarn_http_printable_url(tarn_arena *arena, const char *url);
/* The start of a service's error message. Later lines tend to quote the request, tokens and all. */
const char *tarn_http_reason(tarn_arena *arena, const char *message);

/* Reads an HTTP date or an RFC 3339 time. */
bool tarn_http_parse_time(const char *text, int64_t *out_ms);
const char *tarn_http_date(tarn_arena *arena, int64_t time_ms);
