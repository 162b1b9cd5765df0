"""`tarn serve` behind a proxy, and with a certificate that is renewed."""

import contextlib
import http.client
import json
import shutil
import signal
import ssl
import subprocess
import time
import urllib.parse

import pytest

from harness.server import serve


def sign_in(server, secret, *forwarded_for):
    """Returns the status, and the address in the audit log."""
    client_id = server.credential.split(":")[0]
    form = urllib.parse.urlencode({"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret})
    with contextlib.closing(http.client.HTTPConnection(server.url.partition("//")[2])) as connection:
        connection.putrequest("POST", "/api/catalog/v1/oauth/tokens")
        connection.putheader("Content-Length", len(form))
        for line in forwarded_for:
            connection.putheader("X-Forwarded-For", line)
        connection.endheaders(form.encode())
        status = connection.getresponse().status
    return status, json.loads((server.lake / "audit.jsonl").read_text().splitlines()[-1])["address"]


def test_a_trusted_proxy_names_the_caller(tmp_path):
    with serve(tmp_path, "--trusted-proxy", "127.0.0.1", "--trusted-proxy", "198.51.100.0/25") as server:
        for lines, caller in [
            ([], "127.0.0.1"),
            (["192.0.2.1"], "192.0.2.1"),
            (["203.0.113.9, 192.0.2.2"], "192.0.2.2"),  # the first is the caller's own claim
            (["203.0.113.9", "192.0.2.3:4711 , 198.51.100.127"], "192.0.2.3"),
            (["192.0.2.4, 198.51.100.128"], "198.51.100.128"),
            (["[2001:DB8::1]:4711"], "2001:db8::1"),
            (["192.0.2.5, unknown"], "127.0.0.1"),
        ]:
            assert sign_in(server, "wrong", *lines) == (401, caller)

        secret = server.credential.split(":")[1]
        assert [sign_in(server, "wrong", f"203.0.113.{n}, 192.0.2.6")[0] for n in range(11)] == [401] * 10 + [429]
        assert sign_in(server, secret, "192.0.2.7")[0] == 200


@pytest.mark.parametrize("flags", [[], ["--trusted-proxy", "127.0.0.2/31"]])
def test_nobody_else_can_name_a_caller(tmp_path, flags):
    with serve(tmp_path, *flags) as server:
        assert sign_in(server, "wrong", "192.0.2.1") == (401, "127.0.0.1")


@pytest.mark.parametrize("proxy", ["proxy.example", "10.0.0.0/33", "10.0.0.0/"])
def test_a_proxy_is_an_address_or_a_network(cli, proxy):
    assert "10.0.0.0/8" in cli("serve", "--listen", "127.0.0.1:0", "--trusted-proxy", proxy, status=1).stderr


def test_sighup_reloads_the_certificate_and_keeps_connections(tmp_path):
    def connect(trusted):
        context = ssl.create_default_context(cafile=tmp_path / f"{trusted}.pem")
        return contextlib.closing(http.client.HTTPSConnection(server.url.partition("//")[2], context=context))

    def is_healthy(connection):
        connection.request("GET", "/health")
        return json.load(connection.getresponse()) == {"status": "ok"}

    def install(cert, key):
        shutil.copy(tmp_path / f"{cert}.pem", tmp_path / "cert")
        shutil.copy(tmp_path / f"{key}.key", tmp_path / "key")

    def reload():
        def events():
            lines = [json.loads(line)["event"] for line in server.log.read_text().splitlines()]
            return [event for event in lines if event.startswith("certificate")]

        count, deadline = len(events()), time.monotonic() + 60
        server.process.send_signal(signal.SIGHUP)
        while len(events()) == count:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return events()[-1]

    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    for name in ("old", "new"):
        files = ["-subj", f"/CN={name}", "-out", f"{name}.pem", "-keyout", f"{name}.key"]
        subprocess.run([*request.split(), *files], cwd=tmp_path, check=True, capture_output=True)
    install("old", "old")
    with serve(tmp_path, "--tls-cert", "cert", "--tls-key", "key") as server, connect("old") as kept:
        assert is_healthy(kept)
        install("new", "old")
        assert reload() == "certificate not reloaded"
        with connect("old") as connection:
            assert is_healthy(connection)

        install("new", "new")
        assert [reload() for _ in range(4)] == ["certificate reloaded"] * 4
        with connect("new") as connection:
            assert is_healthy(connection)
        with connect("old") as connection, pytest.raises(ssl.SSLCertVerificationError):
            is_healthy(connection)
        assert is_healthy(kept)
        server.process.terminate()
        assert server.process.wait() == 0
