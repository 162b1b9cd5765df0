#include "http/internal/transfer.h"

#include "base/interrupt.h"
#include "base/log.h"
#include "base/time.h"
#include "base/url.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum { ATTEMPTS = 8, FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 10000, LONGEST_RETRY_AFTER_MS = 60000 };

static bool is_passing_fault(int status) {
    return status == 408 || status == 500 || status == 502 || status == 503 || status == 504;
}

/* Whether the status says if the request was carried out. A proxy that gave up waiting for the server answers with a
 * status of its own, such as Cloudflare's 524 or nginx's 499, so only those that are known to be final count. */
static bool tells_outcome(int status) {
    return (status <= 451 && status != 408) || status == 501;
}

/* RFC 9110, "Retry-After": a number of seconds, or a date. */
static int64_t retry_after_ms(const tarn_http_response *response) {
    const char *text = tarn_properties_get(&response->headers, "retry-after") ?: "";
    int64_t value;
    if (tarn_str_to_i64(tarn_str_of(text), &value)) return MAX(MIN(value, INT32_MAX), 0) * 1000;
    return tarn_http_parse_time(text, &value) ? value - tarn_time_now_ms() : 0;
}

static bool deserves_retry(const tarn_http_request *request, const tarn_http_response *response) {
    if (retry_after_ms(response) > LONGEST_RETRY_AFTER_MS) return false;
    if (response->status == 429) return !request->takes_429;
    if (is_passing_fault(response->status)) return true;
    return request->should_retry && request->should_retry(request->context, response);
}

static tarn_error *unsure(tarn_error *err, const char *url, int status) {
    if (!err) return tarn_fail(TARN_UNSURE, "could not get an outcome from \"%s\": it answered HTTP %d", url, status);
    err->code = TARN_UNSURE;
    return err;
}

/* Sets `out->in_doubt` if this attempt adds a doubt, and leaves an earlier one. */
static tarn_error *attempt_once(tarn_arena *arena, const tarn_http_request *request, tarn_http_response *out,
                                tarn_transfer *transfer) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_http_request attempt = *request;
    attempt.method = request->method ?: "GET";
    attempt.headers = tarn_properties_copy(&scratch, &request->headers);
    TRY(tarn_interrupt_check());
    if (request->authorize) TRY(request->authorize(request->context, &scratch, &attempt));

    bool in_doubt = out->in_doubt;
    int64_t started_ms = tarn_time_now_ms();
    tarn_error *err = tarn_transfer_run(arena, &attempt, out, transfer);
    bool answered = !err && tells_outcome(out->status);
    out->in_doubt = in_doubt || transfer->times_sent > (answered ? 1 : 0);

    const char *url = tarn_http_printable_url(&scratch, attempt.url);
    tarn_debug("%s %s: %s in %d ms", attempt.method, url,
               err ? "no answer" : tarn_text_format(&scratch, "%d", out->status),
               (int)(tarn_time_now_ms() - started_ms));
    return request->at_most_once && out->in_doubt ? unsure(err, url, out->status) : err;
}

tarn_error *tarn_http_send(tarn_arena *arena, const tarn_http_request *request, tarn_http_response *out) {
    int64_t attempts = request->attempts ?: tarn_http_setting("TARN_HTTP_ATTEMPTS", ATTEMPTS);
    *out = (tarn_http_response){.body = STR("")};
    for (int made = 1;; made++) {
        tarn_transfer transfer = {0};
        tarn_error *err = attempt_once(arena, request, out, &transfer);
        bool again = err ? err->code == TARN_IO && made < transfer.most_attempts : deserves_retry(request, out);
        if (!again || made >= attempts) return err;
        tarn_error_free(err);
        TRY(tarn_sleep_ms(MIN(retry_after_ms(out), LONGEST_RETRY_AFTER_MS)));
        TRY(tarn_back_off(made - 1, FIRST_PAUSE_MS, LONGEST_PAUSE_MS));
    }
}

const char *tarn_http_form(tarn_arena *arena, const tarn_property *pairs, size_t count) {
    tarn_buf form = {.arena = arena};
    for (const tarn_property *pair = pairs; pair < pairs + count; pair++)
        if (pair->value)
            tarn_buf_format(&form, "%s%s=%s", form.size ? "&" : "", tarn_url_encode(arena, pair->key, NULL),
                            tarn_url_encode(arena, pair->value, NULL));
    return tarn_buf_finish(&form);
}

const char *tarn_http_printable_url(tarn_arena *arena, const char *url) {
    const char *separator = strstr(url, "://"), *authority = separator ? separator + 3 : url;
    const char *at = memrchr(authority, '@', strcspn(authority, "/?#")), *host = at ? at + 1 : authority;
    return tarn_text_format(arena, "%.*s%.*s", (int)(authority - url), url, (int)strcspn(host, "?#"), host);
}

const char *tarn_http_reason(tarn_arena *arena, const char *message) {
    enum { LONGEST_BYTES = 400 };
    size_t size = MIN(strcspn(message, "\r\n"), LONGEST_BYTES);
    while (size && (message[size] & 0xc0) == 0x80) size--; // not inside a character
    return tarn_text_format(arena, "%.*s", (int)(size - (size && message[size - 1] == '.')), message);
}

static bool parse_rfc3339(const char *text, int64_t *out_ms) {
    struct tm time = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (!rest) return false;
    *out_ms = timegm(&time) * 1000;
    if (*rest == '.') rest++;
    for (int64_t weight = 100; isdigit((unsigned char)*rest); weight /= 10) *out_ms += weight * (*rest++ - '0');
    if (!*rest || strcmp(rest, "UTC") == 0) return true;
    rest = strptime(rest, "%z", &time);
    *out_ms -= time.tm_gmtoff * 1000;
    return rest && !*rest;
}

bool tarn_http_parse_time(const char *text, int64_t *out_ms) {
    if (!text || !*text) return false;
    if (isdigit((unsigned char)*text)) return parse_rfc3339(text, out_ms);
    *out_ms = (int64_t)curl_getdate(text, NULL) * 1000;
    return *out_ms >= 0;
}

const char *tarn_http_date(tarn_arena *arena, int64_t time_ms) {
    struct tm time;
    gmtime_r(&(time_t){time_ms / 1000}, &time);
    // strftime would use the locale's names.
    return tarn_text_format(arena, "%.3s, %02d %.3s %d %02d:%02d:%02d GMT", &"SunMonTueWedThuFriSat"[3L * time.tm_wday],
                            time.tm_mday, &"JanFebMarAprMayJunJulAugSepOctNovDec"[3L * time.tm_mon],
                            time.tm_year + 1900, time.tm_hour, time.tm_min, time.tm_sec);
}
