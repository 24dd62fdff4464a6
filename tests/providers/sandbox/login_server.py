"""A proxy on loopback that answers for the vendors' token services, and forwards nothing."""

import json
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

OLD_TOKEN, NEW_TOKEN = "made-up-old-token", "made-up-new-token"
_HOSTS = ("platform.claude.com", "auth.openai.com", "oauth2.googleapis.com")


class LoginServer(ThreadingHTTPServer):
    """It exchanges `OLD_TOKEN` for `NEW_TOKEN`. A CLI reaches it at `url`, or through `env`."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        key, certificate = _write_certificate(folder)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.env = {
            "HTTPS_PROXY": self.url,
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(certificate),
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _write_certificate(folder):
    """Write a key and a self-signed certificate for `_HOSTS`, and return their files."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=made-up")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    hosts = x509.SubjectAlternativeName(map(x509.DNSName, _HOSTS))
    certificate = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    key_file, certificate_file = folder / "login-key.pem", folder / "login-certificate.pem"
    key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    certificate_file.write_bytes(certificate.public_bytes(Encoding.PEM))
    return key_file, certificate_file


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(OSError):  # a CLI may exit in mid-request
            super().handle()

    def do_CONNECT(self):
        if self.path.partition(":")[0] not in _HOSTS:
            self._reply(403, {})
            return
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)

    def do_GET(self):
        if not self.path.endswith("/openid-configuration"):
            self._reply(404, {})
            return
        url = self.server.url
        endpoints = {f"{name}_endpoint": f"{url}/{name}" for name in ("authorization", "token")}
        self._reply(200, {"issuer": url, "jwks_uri": f"{url}/keys", **endpoints})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if OLD_TOKEN.encode() not in body:
            self._reply(400, {"error": "invalid_grant"})
            return
        tokens = {"access_token": NEW_TOKEN, "refresh_token": NEW_TOKEN, "scope": "user:inference"}
        self._reply(200, tokens | {"token_type": "Bearer", "expires_in": 36000})

    def _reply(self, status, content):
        data = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        """Keep the tests' output clean."""
