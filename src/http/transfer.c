#include "http/internal/transfer.h"

#include "base/interrupt.h"

#include <ctype.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    STALL_SECONDS = 30,
    CONNECT_SECONDS = 10,
    INTERRUPT_EVERY_MS = 50,
    POOL_SIZE = 64,
    HOSTS_PER_HANDLE = 4,
    BUFFER_BYTES = 256 << 10,
    ATTEMPTS_TO_CONNECT = 4, // a mistyped address should fail soon
};
static const size_t LONGEST_BODY_BYTES = (size_t)2 << 30;

/* A multi handle owns its connections, and serves one thread at a time. */
static struct {
    pthread_mutex_t lock;
    CURLM *idle[POOL_SIZE];
    size_t count;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_pool(void) {
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void) {
    pthread_mutex_unlock(&pool.lock);
}

/* Using an inherited connection, or even closing it politely, would garble the parent's. */
static void abandon_pool(void) {
    pool.count = 0;
    unlock_pool();
}

static void start(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_atfork(lock_pool, unlock_pool, abandon_pool);
}

static CURLM *borrow_connections(void) {
    lock_pool();
    CURLM *multi = pool.count ? pool.idle[--pool.count] : NULL;
    unlock_pool();
    if (multi) return multi;
    multi = curl_multi_init();
    if (!multi) abort();
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)HOSTS_PER_HANDLE);
    return multi;
}

static void return_connections(CURLM *multi) {
    lock_pool();
    if (pool.count < POOL_SIZE) pool.idle[pool.count++] = STEAL(multi);
    unlock_pool();
    if (multi) curl_multi_cleanup(multi);
}

int64_t tarn_http_setting(const char *variable, int64_t otherwise) {
    int64_t value;
    return tarn_str_to_i64(tarn_str_of(getenv(variable) ?: ""), &value) && value > 0 ? MIN(value, INT_MAX) : otherwise;
}

/* libcurl knows only the path on the machine that built it. */
static const char *find_certificates(void) {
    static const char *const variables[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"};
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",                // Debian, Ubuntu (and so Databricks), Alpine
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Red Hat, Fedora, Amazon Linux
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem", // SUSE
        "/etc/ssl/cert.pem",
    };
    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *path = getenv(variables[i]);
        if (path && *path) return path;
    }
    for (size_t i = 0; i < COUNT(bundles); i++)
        if (access(bundles[i], R_OK) == 0) return bundles[i];
    return NULL;
}

typedef struct {
    tarn_arena *arena;
    const tarn_http_request *request;
    tarn_http_response *response;
    tarn_transfer *outcome;
    CURL *easy;
    char *body; // unless it goes to the request's `into`
    size_t size, capacity;
} exchange;

static size_t on_header(char *line, size_t one, size_t size, void *context) {
    (void)one;
    exchange *self = context;
    long status = 0;
    curl_easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &status);
    self->response->status = (int)status;
    const char *colon = memchr(line, ':', size), *end = line + size;
    if (!colon) return size;
    char *name = tarn_text_format(self->arena, "%.*s", (int)(colon - line), line);
    for (char *c = name; *c; c++) *c = (char)tolower((unsigned char)*c);
    const char *value = colon + 1;
    while (value < end && isspace((unsigned char)*value)) value++;
    while (value < end && isspace((unsigned char)end[-1])) end--;
    PUSH(self->arena, &self->response->headers,
         (tarn_property){name, tarn_str_copy(self->arena, (tarn_str){value, (size_t)(end - value)}).data});
    return size;
}

static bool fills_callers_room(const exchange *self) {
    return self->request->into && tarn_http_succeeded(self->response);
}

static bool is_too_long(const exchange *self, size_t more_bytes) {
    size_t limit = LONGEST_BODY_BYTES;
    if (fills_callers_room(self))
        limit = self->request->into_bytes;
    else if (self->request->limit_bytes && tarn_http_succeeded(self->response))
        limit = self->request->limit_bytes;
    curl_off_t stated = -1;
    curl_easy_getinfo(self->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &stated);
    return stated > (curl_off_t)limit || more_bytes > limit - self->size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context) {
    (void)one;
    exchange *self = context;
    bool direct = fills_callers_room(self);
    self->response->is_too_long = is_too_long(self, size);
    if (self->response->is_too_long) return 0;
    if (!direct && self->size + size >= self->capacity) {
        self->capacity = MAX(self->size + size + 1, 2 * self->capacity);
        char *larger = realloc(self->body, self->capacity);
        if (!larger) return 0;
        self->body = larger;
    }
    memcpy((direct ? (char *)self->request->into : self->body) + self->size, bytes, size);
    self->size += size;
    return size;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's
static int before_sending(void *context, char *peer, char *local, int peer_port, int local_port) {
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    exchange *self = context;
    if (self->outcome->times_sent && self->request->at_most_once) return CURL_PREREQFUNC_ABORT;
    self->outcome->times_sent++;
    return CURL_PREREQFUNC_OK;
}

static int close_on_exec(void *context, curl_socket_t socket, curlsocktype purpose) {
    (void)context, (void)purpose;
    return fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

static struct curl_slist *header_lines(tarn_arena *arena, const tarn_properties *headers) {
    // A name with no value turns off the header that libcurl would add.
    struct curl_slist *lines = curl_slist_append(NULL, "Expect:");
    bool typed = false;
    EACH(header, *headers) {
        typed |= strcasecmp(header->key, "content-type") == 0;
        lines = curl_slist_append(lines, tarn_text_format(arena, "%s: %s", header->key, header->value));
    }
    return typed ? lines : curl_slist_append(lines, "Content-Type:");
}

static void describe_request(CURL *easy, const tarn_http_request *request) {
    const char *method = request->method;
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "tarn/" TARN_VERSION);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)(strcmp(method, "HEAD") == 0));
    if (request->body.size || *method == 'P') { // POST, PUT and PATCH state a length even if it is 0
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.size ? request->body.data : "");
    }
}

static void describe_connection(CURL *easy, const tarn_http_request *request) {
    long stall_seconds = tarn_http_setting("TARN_HTTP_STALL_SECONDS", STALL_SECONDS);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, stall_seconds);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, MIN(stall_seconds, CONNECT_SECONDS));
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->limit_ms);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (request->into_bytes > BUFFER_BYTES) curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    if (request->without_proxy) curl_easy_setopt(easy, CURLOPT_PROXY, "");
    const char *certificates = request->ca_file ?: find_certificates();
    curl_easy_setopt(easy, CURLOPT_CAINFO, certificates);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, certificates);
    curl_easy_setopt(easy, CURLOPT_CAPATH, getenv("SSL_CERT_DIR"));
}

static tarn_error *perform(CURL *easy, CURLcode *result) {
    CURLM *multi = borrow_connections();
    tarn_error *err = NULL;
    CURLMcode code = curl_multi_add_handle(multi, easy);
    for (int running = 1; !code && !err;) {
        code = curl_multi_perform(multi, &running);
        if (code || !running) break;
        code = curl_multi_poll(multi, NULL, 0, INTERRUPT_EVERY_MS, NULL);
        err = tarn_interrupt_check();
    }
    const CURLMsg *done = curl_multi_info_read(multi, &(int){0});
    *result = done ? done->data.result : CURLE_FAILED_INIT;
    curl_multi_remove_handle(multi, easy);
    return_connections(multi);
    return err;
}

static tarn_error *failure(const exchange *self, CURLcode result, const char *detail) {
    const char *url = tarn_http_printable_url(self->arena, self->request->url);
    if (self->response->is_too_long)
        return tarn_fail(TARN_DAMAGED, "the answer from \"%s\" is longer than expected", url);
    if (result == CURLE_URL_MALFORMAT) return tarn_fail(TARN_INVALID, "cannot reach \"%s\": the URL is malformed", url);
    // libcurl quotes a proxy's URL, password and all, when it can't parse it.
    const char *reason = *detail && !strchr(detail, '@') ? detail : curl_easy_strerror(result);
    if (result == CURLE_ABORTED_BY_CALLBACK) reason = "the connection was closed";
    tarn_error *err = tarn_fail(TARN_IO, "could not get an answer from \"%s\": %s", url, reason);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return tarn_error_hint(err, "If you trust this server, name its CA's certificate file in SSL_CERT_FILE.");
    self->outcome->most_attempts = self->outcome->times_sent ? INT_MAX : ATTEMPTS_TO_CONNECT;
    return err;
}

static tarn_error *check_request(tarn_arena *arena, const tarn_http_request *request) {
    if (!tarn_text_starts(request->url, "https://") && !tarn_text_starts(request->url, "http://"))
        return tarn_fail(TARN_INVALID, "cannot reach \"%s\": the URL must start with https:// or http://",
                         tarn_http_printable_url(arena, request->url));
    EACH(header, request->headers)
        if (strpbrk(header->value, "\r\n"))
            return tarn_fail(TARN_INVALID, "cannot send header \"%s\": its value holds a line break", header->key);
    return NULL;
}

tarn_error *tarn_transfer_run(tarn_arena *arena, const tarn_http_request *request, tarn_http_response *response,
                              tarn_transfer *out) {
    *response = (tarn_http_response){.body = STR("")};
    *out = (tarn_transfer){.most_attempts = 1};
    TRY(check_request(arena, request));
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    exchange self = {arena, request, response, out, curl_easy_init()};
    if (!self.easy) abort();
    char detail[CURL_ERROR_SIZE] = "";
    struct curl_slist *headers = header_lines(arena, &request->headers);
    describe_request(self.easy, request);
    describe_connection(self.easy, request);
    curl_easy_setopt(self.easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(self.easy, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(self.easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(self.easy, CURLOPT_PREREQDATA, &self);
    curl_easy_setopt(self.easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(self.easy, CURLOPT_HEADERDATA, &self);
    curl_easy_setopt(self.easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(self.easy, CURLOPT_WRITEDATA, &self);

    CURLcode result;
    tarn_error *err = perform(self.easy, &result);
    if (!err && result != CURLE_OK) err = failure(&self, result, detail);
    curl_easy_cleanup(self.easy);
    curl_slist_free_all(headers);
    if (err) {
        free(self.body);
    } else if (self.body) {
        self.body[self.size] = '\0';
        response->body = (tarn_str){self.body, self.size};
        tarn_arena_defer(arena, free, self.body);
    } else if (fills_callers_room(&self)) {
        response->body = (tarn_str){request->into, self.size};
    }
    return err;
}
