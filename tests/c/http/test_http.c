#include "base/interrupt.h"
#include "http/http.h"
#include "http/xml.h"
#include "support/check.h"
#include "support/web.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK "HTTP/1.1 200 OK\r\nX-Name:  value \r\nContent-Length: 2\r\n\r\nok"
#define STATUS(code) "HTTP/1.1 " #code " Oh\r\nContent-Length: 0\r\n\r\n"
#define SHORT "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 9\r\n\r\nok"

static void only_transient_failures_are_retried(void **state) {
    static const struct {
        const char *first;
        int status, requests;
        bool in_doubt;
    } cases[] = {
        {OK, 200, 1, false},
        {STATUS(404), 404, 1, false},
        {STATUS(302), 302, 1, false},
        {STATUS(429), 200, 2, false},
        {STATUS(503), 200, 2, true},
        {WEB_HANG_UP, 200, 2, true},
        {SHORT, 200, 2, true},
        {"HTTP/1.1 429 Oh\r\nRetry-After: 86400\r\nContent-Length: 0\r\n\r\n", 429, 1, false},
    };
    EACH_CASE(c, cases) {
        OWNED(web_server) server = WEB_SERVER(c->first, OK);
        tarn_http_response response;
        assert_succeeds(tarn_http_send(test_arena, &(tarn_http_request){.url = server->url}, &response));
        assert_int_equal(response.status, c->status);
        assert_int_equal(response.in_doubt, c->in_doubt);
        assert_int_equal(server->request_count, c->requests);
        if (c->status != 200) continue;
        assert_string_equal(response.body.data, "ok");
        assert_string_equal(tarn_properties_get(&response.headers, "x-name"), "value");
    }
}

/* On a reused connection, libcurl would send it again unasked. */
static void a_request_that_may_have_arrived_is_not_sent_twice(void **state) {
    static const char *const faults[] = {WEB_HANG_UP, STATUS(502), STATUS(408), STATUS(499),
                                         STATUS(507), STATUS(524), SHORT};
    EACH_CASE(fault, faults) {
        OWNED(web_server) server = WEB_SERVER(STATUS(429), OK, *fault, OK);
        tarn_http_request commit = {"POST", server->url, .body = STR("x"), .at_most_once = true};
        assert_succeeds(tarn_http_send(test_arena, &commit, &(tarn_http_response){0}));
        assert_fails(tarn_http_send(test_arena, &commit, &(tarn_http_response){0}), TARN_UNSURE, server->url);
        assert_int_equal(server->request_count, 3);
    }
}

static void a_resend_by_libcurl_leaves_a_doubt(void **state) {
    OWNED(web_server) server = WEB_SERVER(OK, WEB_HANG_UP, STATUS(412));
    tarn_http_request put = {"PUT", server->url, .body = STR("x"), .attempts = 1};
    tarn_http_response response;
    assert_succeeds(tarn_http_send(test_arena, &put, &response));
    assert_succeeds(tarn_http_send(test_arena, &put, &response));
    assert_int_equal(response.status, 412);
    assert_true(response.in_doubt);
}

static void a_connection_is_reused_but_not_by_a_forked_child(void **state) {
    OWNED(web_server) server = WEB_SERVER(OK, OK, OK, OK);
    tarn_http_request request = {.url = server->url};
    assert_succeeds(tarn_http_send(test_arena, &request, &(tarn_http_response){0}));
    assert_succeeds(tarn_http_send(test_arena, &request, &(tarn_http_response){0}));
    assert_int_equal(server->connection_count, 1);
    int status = -1;
    pid_t child = fork();
    if (child == 0) _exit(tarn_http_send(test_arena, &request, &(tarn_http_response){0}) != NULL);
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    assert_succeeds(tarn_http_send(test_arena, &request, &(tarn_http_response){0}));
    assert_int_equal(server->connection_count, 2);
}

static bool has_request(void *server) {
    return ((web_server *)server)->request_count > 0;
}

static void an_interrupt_ends_a_wait(void **state) {
    static const char *const waits[] = {WEB_SILENCE, "HTTP/1.1 503 Oh\r\nRetry-After: 50\r\nContent-Length: 0\r\n\r\n"};
    EACH_CASE(wait, waits) {
        OWNED(web_server) server = WEB_SERVER(*wait);
        tarn_interrupt previous = tarn_interrupt_swap((tarn_interrupt){has_request, server});
        tarn_error *err =
            tarn_http_send(test_arena, &(tarn_http_request){.url = server->url}, &(tarn_http_response){0});
        tarn_interrupt_swap(previous);
        assert_fails(err, TARN_INTERRUPTED, "");
    }
}

static void a_stalled_transfer_fails_without_showing_secrets(void **state) {
    OWNED(web_server) server = WEB_SERVER(WEB_SILENCE);
    const char *url =
        tarn_text_format(test_arena, "http://me:secret@%s/file?sig=secret", server->url + strlen("http://"));
    setenv("TARN_HTTP_STALL_SECONDS", "1", 1);
    tarn_error *err =
        tarn_http_send(test_arena, &(tarn_http_request){.url = url, .attempts = 1}, &(tarn_http_response){0});
    unsetenv("TARN_HTTP_STALL_SECONDS");
    assert_null(strstr(err->message, "secret"));
    assert_fails(err, TARN_IO, tarn_text_format(test_arena, "\"%s/file\"", server->url));
}

static void malformed_requests_are_not_sent(void **state) {
    OWNED(web_server) server = WEB_SERVER(OK);
    tarn_http_request request = {.url = server->url};
    PUSH(test_arena, &request.headers, (tarn_property){"Authorization", "a\r\nX-Other: b"});
    assert_fails(tarn_http_send(test_arena, &request, &(tarn_http_response){0}), TARN_INVALID, "line break");
    request = (tarn_http_request){.url = "file:///dev/null"};
    assert_fails(tarn_http_send(test_arena, &request, &(tarn_http_response){0}), TARN_INVALID, "must start with");
    assert_int_equal(server->request_count, 0);
}

static void a_body_never_overruns_the_callers_room(void **state) {
    OWNED(web_server) server = WEB_SERVER(OK);
    char room[2] = "..";
    tarn_http_request request = {.url = server->url, .into = room, .into_bytes = 1};
    assert_fails(tarn_http_send(test_arena, &request, &(tarn_http_response){0}), TARN_DAMAGED, "longer than expected");
    assert_int_equal(room[1], '.');
}

static void times_are_read_in_both_forms(void **state) {
    static const struct {
        const char *text;
        int64_t want_ms;
    } cases[] = {
        {"Fri, 24 May 2013 00:00:00 GMT", 1369353600000},
        {"2013-05-24T00:00:00Z", 1369353600000},
        {"2013-05-24T02:00:00.123456+02:00", 1369353600123},
        {"2013-05-24", -1},
        {"2013-05-24T00:00:00 or so", -1},
        {"soon", -1},
    };
    EACH_CASE(c, cases) {
        int64_t found_ms;
        assert_int_equal(tarn_http_parse_time(c->text, &found_ms) ? found_ms : -1, c->want_ms);
    }
    assert_string_equal(tarn_http_date(test_arena, cases[0].want_ms), cases[0].text);
}

static void text_survives_xml(void **state) {
    static const char text[] = " a<b>&amp;\r\n雪";
    tarn_buf document = {.arena = test_arena};
    tarn_buf_text(&document, "<r><a/><b>");
    tarn_xml_add(&document, "c", text);
    const tarn_xml *root;
    assert_fails(tarn_xml_parse(test_arena, tarn_buf_bytes(&document), &root), TARN_DAMAGED, "malformed XML");
    tarn_buf_text(&document, "</b></r>");
    assert_succeeds(tarn_xml_parse(test_arena, tarn_buf_bytes(&document), &root));
    assert_string_equal(tarn_xml_text(root, "b/c"), text);
    assert_null(tarn_xml_text(root, "a/c"));
}

int main(void) {
    clearenv();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_transient_failures_are_retried),
        cmocka_unit_test(a_request_that_may_have_arrived_is_not_sent_twice),
        cmocka_unit_test(a_resend_by_libcurl_leaves_a_doubt),
        cmocka_unit_test(a_connection_is_reused_but_not_by_a_forked_child),
        cmocka_unit_test(an_interrupt_ends_a_wait),
        cmocka_unit_test(a_stalled_transfer_fails_without_showing_secrets),
        cmocka_unit_test(malformed_requests_are_not_sent),
        cmocka_unit_test(a_body_never_overruns_the_callers_room),
        cmocka_unit_test(times_are_read_in_both_forms),
        cmocka_unit_test(text_survives_xml),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
