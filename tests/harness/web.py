"""Loopback HTTP servers for tests: a scripted one, and a proxy that records requests and spoils some."""

import contextlib
import http.client
import http.server
import json
import socket
import threading
import time
import urllib.parse
from dataclasses import dataclass, field


@dataclass
class Request:
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def path(self):
        return urllib.parse.unquote(urllib.parse.urlsplit(self.target).path)

    @property
    def query(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self):
        return dict(urllib.parse.parse_qsl(self.body.decode()))

    def __repr__(self):
        return f"{self.method} {urllib.parse.unquote(self.target)}"


@dataclass
class Answer:
    status: int = 200
    body: bytes | str | dict = b""
    headers: dict = field(default_factory=dict)
    cut_after_bytes: int | None = None


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(length))
        if len(request.body) < length:
            self.close_connection = True
            return
        self.server.requests.append(request)
        answer = self.server.respond(request)
        if length > 1 << 20:
            request.body = b""  # the record would hold every upload
        self.close_connection |= answer is None or answer.cut_after_bytes is not None
        if answer:
            with contextlib.suppress(ConnectionError):
                self.send(answer)

    def send(self, answer):
        body = json.dumps(answer.body) if isinstance(answer.body, dict) else answer.body
        body = body.encode() if isinstance(body, str) else body
        self.send_response_only(answer.status)
        for name, value in {"content-length": len(body), **{k.lower(): v for k, v in answer.headers.items()}}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: answer.cut_after_bytes])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


class WebServer(http.server.ThreadingHTTPServer):
    """Answers each request with `respond(request)`, or closes the connection if that gives None."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self, respond, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.requests = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        with contextlib.suppress(OSError):  # a client may hang up at any time
            raise

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Proxy(WebServer):
    """Forwards to a loopback port. Set `rule` to a function (request, forward) -> answer to interfere."""

    def __init__(self, port, delay_seconds=0):
        self.rule = pass_on
        self._port = port
        self._delay_seconds = delay_seconds
        super().__init__(lambda request: self.rule(request, self._forward))

    def _forward(self, request):
        time.sleep(self._delay_seconds)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=120)) as connection:
            connection.putrequest(request.method, request.target, skip_host=True, skip_accept_encoding=True)
            for name, value in request.headers.items():
                connection.putheader(name, value)
            connection.endheaders(request.body)
            response = connection.getresponse()
            headers = {k: v for k, v in response.getheaders() if k.lower() not in ("connection", "transfer-encoding")}
            return Answer(response.status, response.read(), headers)

    @contextlib.contextmanager
    def recording(self):
        """Yields a list that ends up holding the requests made meanwhile."""
        start, made = len(self.requests), []
        yield made
        made += self.requests[start:]


def pass_on(request, forward):
    return forward(request)


def drop(request, forward):
    return None


def lose_reply(request, forward):
    forward(request)


def unavailable(request, forward):
    return Answer(503)


def unavailable_after_doing_it(request, forward):
    forward(request)
    return Answer(503)


def proxy_timeout_after_doing_it(request, forward):
    forward(request)
    return Answer(524)  # Cloudflare's


def glue_timeout_after_doing_it(request, forward):
    forward(request)
    return Answer(400, {"__type": "OperationTimeoutException", "Message": "Operation timed out"})


def truncate(request, forward):
    answer = forward(request)
    answer.cut_after_bytes = len(answer.body) // 2
    return answer


def when(condition, fault, times=float("inf")):
    """A rule that applies `fault` to the first `times` requests that meet the condition, and counts them."""

    def rule(request, forward):
        if rule.count >= times or not condition(request):
            return forward(request)
        rule.count += 1
        return fault(request, forward)

    rule.count = 0
    return rule
