"""A company's OpenID Connect issuer on loopback: a discovery document, a key set, and tokens signed with its keys."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

AUDIENCE = "keepmind-api"


def new_key(algorithm):
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    return ec.generate_private_key(ec.SECP256R1()) if algorithm == "ES256" else rsa.generate_private_key(65537, 2048)


class Issuer:
    """`status` other than 200 is an outage, and clearing `answering` makes it hang. `asked` has each request's path."""

    def __init__(self):
        self.asked, self.published, self.status, self.answering = [], [], 200, threading.Event()
        self.answering.set()
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                issuer.asked.append(self.path)
                issuer.answering.wait()
                documents = {"/realm/.well-known/openid-configuration": issuer.discovery}
                body = (documents | {"/keys": {"keys": issuer.published}}).get(self.path)
                self.send_response(issuer.status if body else 404)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *arguments):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        root = f"http://127.0.0.1:{self._http.server_port}"
        self.url, self.jwks_url = f"{root}/realm", f"{root}/keys"
        self.discovery = {"issuer": self.url, "jwks_uri": self.jwks_url}
        self.settings = {"issuer": self.url, "audience": AUDIENCE}
        self.rotate()

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.answering.set()
        self._http.shutdown()
        self._http.server_close()

    def rotate(self, algorithm="ES256", **fields):
        """Sign with a new key from now on, and publish it beside the others."""
        self.key, self.algorithm = new_key(algorithm), algorithm
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(self.key.public_key(), as_dict=True)
        self.published.append(without_none(public | {"kid": secrets.token_hex(4), "use": "sig"} | fields))
        self.kid = self.published[-1].get("kid")

    def token(self, subject, *, key=None, algorithm=None, header=None, **claims):
        """A claim that is given as `None` is left out."""
        now = int(time.time())
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": subject, "iat": now, "exp": now + 3600}
        payload = json.dumps(without_none(usual | claims)).encode()
        headers = without_none({"kid": self.kid} | (header or {}))
        return jwt.api_jws.encode(payload, self.key if key is None else key, algorithm or self.algorithm, headers)


def without_none(values):
    return {name: value for name, value in values.items() if value is not None}


def signed_in(server, token):
    client = server.client(None)
    client.headers["Authorization"] = f"Bearer {token}"
    return client
