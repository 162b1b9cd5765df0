"""Tokens of an OpenID Connect issuer, which is a stand-in."""

import base64
import hmac
import json
import time

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

from harness.server import Client, path_of, serve
from harness.web import Answer, WebServer

KEYS = {"rsa": rsa.generate_private_key(65537, 2048), "short": rsa.generate_private_key(65537, 1024)}
KEYS |= {name: ec.generate_private_key(ec.SECP256R1()) for name in ("ec", "later", "foreign")}


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def is_rsa(name):
    return isinstance(KEYS[name], rsa.RSAPrivateKey)


def public_jwk(name):
    numbers = KEYS[name].public_key().public_numbers()
    if is_rsa(name):
        return {"kid": name, "kty": "RSA", "n": base64url(numbers.n.to_bytes(KEYS[name].key_size // 8)), "e": "AQAB"}
    x, y = (base64url(number.to_bytes(32)) for number in (numbers.x, numbers.y))
    return {"kid": name, "kty": "EC", "crv": "P-256", "x": x, "y": y}


def signature(name, text):
    if is_rsa(name):
        return KEYS[name].sign(text, padding.PKCS1v15(), hashes.SHA256())
    return b"".join(
        n.to_bytes(32) for n in utils.decode_dss_signature(KEYS[name].sign(text, ec.ECDSA(hashes.SHA256())))
    )


def encode(header, claims, sign):
    signed = ".".join(base64url(json.dumps(part).encode()) for part in (header, claims))
    return f"{signed}.{base64url(sign(signed.encode()))}"


class Issuer(WebServer):
    def __init__(self, *published):
        self.published = list(published)
        super().__init__(self.answer)

    def answer(self, request):
        if not self.published:
            return Answer(500)
        if request.path == "/.well-known/openid-configuration":
            return Answer(body={"issuer": self.url, "jwks_uri": f"{self.url}/keys"})
        return Answer(body={"keys": [public_jwk(name) for name in self.published]})

    def claims(self, **changes):
        claims = {"iss": self.url, "aud": "tarn", "sub": "ana", "exp": time.time() + 600} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def sign(self, key="rsa", headers=None, **changes):
        header = {"alg": "RS256" if is_rsa(key) else "ES256", "kid": key} | (headers or {})
        return encode(header, self.claims(**changes), lambda text: signature(key, text))

    @property
    def flags(self):
        return "--oidc-issuer", self.url, "--oidc-audience", "tarn"


def test_only_the_issuers_tokens_for_this_server_are_taken(tmp_path, cli):
    with Issuer("rsa", "ec", "short") as issuer, Issuer("later") as other, serve(tmp_path, *issuer.flags) as server:

        def status(token, name="main.a"):
            return Client(server.url, token).send("GET", path_of(name))[0]

        root = server.root()
        root.create("main.a")
        root.create("main.b")
        for line in ("role create analyst", "grant read main.a analyst", "principal create ana --oidc --role analyst"):
            cli(*line.split())

        assert [status(other.sign(key)) for key in ("later", "rsa")] == [401, 401]
        assert issuer.requests == []
        assert [status(issuer.sign()), status(issuer.sign("ec", aud=["x", "tarn"]))] == [200, 200]
        assert status(issuer.sign(roles=["service_admin"]), "main.b") == 403
        issuer.published.append("later")
        assert status(issuer.sign("later")) == 200
        assert len(issuer.requests) == 4

        pem = KEYS["rsa"].public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.PKCS1)
        refused = {
            "audience": issuer.sign(aud="another"),
            "no audience": issuer.sign(aud=None),
            "expired": issuer.sign(exp=time.time() - 1),
            "never expiring": issuer.sign(exp=None),
            "early": issuer.sign(nbf=time.time() + 600),
            "nobody": issuer.sign(sub=None),
            "stranger": issuer.sign(sub="bo"),
            "one with a secret": issuer.sign(sub="root"),
            "weak key": issuer.sign("short"),
            "another key's id": issuer.sign("ec", {"kid": "later"}),
            "unknown extension": issuer.sign(headers={"crit": ["x"], "x": 1}),
            "its own key": issuer.sign("foreign", {"jwk": public_jwk("foreign"), "jku": other.url}),
            "another algorithm": issuer.sign(headers={"alg": "RS512"}),
            "unsigned": encode({"alg": "none"}, issuer.claims(), lambda _: b""),
            "hmac": encode({"alg": "HS256"}, issuer.claims(), lambda text: hmac.digest(pem, text, "sha256")),
            "other claims": issuer.sign(x=1).rpartition(".")[0] + "." + issuer.sign().rpartition(".")[2],
            "malformed": "a.b.c",
        }
        assert {reason: status(token) for reason, token in refused.items()} == dict.fromkeys(refused, 401)
        assert other.requests == []
        assert len(issuer.requests) < 10

        ana = Client(server.url, issuer.sign())
        assert ana.send("POST", "/api/management/v1/principals/ana/rotate")[0] == 403
        cli("principal", "drop", "ana")
        assert status(ana.token) == 401


def test_an_issuer_that_is_down_stops_only_its_own_users(tmp_path):
    with Issuer() as issuer, serve(tmp_path, *issuer.flags) as server:
        assert Client(server.url, issuer.sign()).send("GET", "/api/catalog/v1/config")[0] == 503
        server.root().call("GET", "/api/catalog/v1/config")


def test_an_issuer_needs_an_audience(cli):
    done = cli("serve", "--listen", "127.0.0.1:0", "--oidc-issuer", "http://127.0.0.1:1", status=1)
    assert "--oidc-audience" in done.stderr


def administer(client, operation, **arguments):
    return client.call("POST", "/api/catalog/tarn/v1/admin", {"operation": operation, "arguments": arguments})["rows"]


def test_an_issuers_user_administers_until_it_is_disabled_or_signs_out(tmp_path, cli):
    with Issuer("ec") as issuer, serve(tmp_path, *issuer.flags) as server:

        def status(token):
            return Client(server.url, token).send("GET", "/api/catalog/v1/config")[0]

        cli("principal", "create", "ana", "--oidc", "--role", "service_admin")
        ana, bo = issuer.sign("ec"), issuer.sign("ec", sub="bo")
        as_ana = ("--catalog", f"unity+{server.url}", "--option", f"token={ana}")
        cli("principal", "create", "bo", "--oidc", "--role", "service_admin", *as_ana)
        assert status(bo) == 200
        cli("principal", "disable", "bo", *as_ana)
        assert status(bo) == 401
        cli("principal", "enable", "bo", *as_ana)
        assert status(bo) == 200
        assert administer(server.root(), "audit")[-1][1:4] == ["ana", "enable principal", "bo"]

        Client(server.url, ana).call("POST", "/api/catalog/tarn/v1/sign-out")
        signed = ana.rpartition(".")[0]
        signed_again = f"{signed}.{base64url(signature('ec', signed.encode()))}"
        assert [status(ana), status(signed_again), status(issuer.sign("ec", jti="next"))] == [401, 401, 200]


def test_a_tokens_groups_are_roles_if_the_server_is_told_to_take_them(tmp_path):
    with Issuer("ec") as issuer:

        def status(name, issued, groups):
            return Client(server.url, issuer.sign("ec", iat=issued, groups=groups)).send("GET", path_of(name))[0]

        with serve(tmp_path, *issuer.flags) as server:
            root = server.root()
            for name in ("a", "b"):
                root.create(f"main.{name}")
                administer(root, "role create", name=name)
                administer(root, "grant", privilege="read", object=name, role=name)
            administer(root, "principal create", name="ana", oidc="true", role="b")
            assert status("main.a", 1, ["a"]) == 403

        with serve(tmp_path, *issuer.flags, "--oidc-groups", "groups") as server:
            root = Client(server.url, root.token)
            assert status("main.a", 2, ["a", "b", "unknown", "service_admin"]) == 200
            assert administer(root, "principal list")[0][:2] == ["ana", "a, b"]
            assert administer(root, "access", table="a")[0][:3] == ["ana", "read", "a"]

            # A role that was given here stays. An older token doesn't bring a group back.
            assert [status("main.a", 3, []), status("main.b", 3, []), status("main.a", 2, ["a"])] == [403, 200, 403]
            assert status("main.a", 4, "a") == 200

            # A group's policy holds, and can't be left behind with the claim.
            administer(root, "policy filter", table="b", role="a", condition="false")
            ana = Client(server.url, issuer.sign("ec", iat=5, groups=["a"]))
            assert ana.call("GET", path_of("main.b"))["config"]["scan-planning-mode"] == "server"
            assert status("main.b", 6, None) == 401

            changes = [row[2] for row in administer(root, "audit") if row[5] == "oidc" and row[3] == "a"]
            assert changes == ["add to role", "remove from role", "add to role"]
