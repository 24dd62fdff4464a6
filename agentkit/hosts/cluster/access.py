"""A cluster's address and certificates. Dask runs whatever a client sends, so TLS is required.

Only an address on loopback may go without it.
"""

import ipaddress
import ssl
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from agentkit.core.errors import UsageError

DEFAULT_PORT = 8786


class Certificates(NamedTuple):
    """The folder with the TLS files that every member of a cluster has."""

    folder: Path

    @property
    def authority(self) -> Path:
        return self.folder / "ca.pem"

    @property
    def certificate(self) -> Path:
        return self.folder / "cert.pem"

    @property
    def key(self) -> Path:
        return self.folder / "key.pem"

    @property
    def files(self) -> tuple[Path, Path, Path]:
        return self.authority, self.certificate, self.key

    def client_context(self) -> ssl.SSLContext:
        """Return the TLS settings for a connection. The certificate names no machine."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.load_verify_locations(self.authority)
        context.load_cert_chain(self.certificate, self.key, password="")
        return context

    def require_usable(self) -> None:
        hint = (
            "create certificates once with `agentkit cluster certs`, "
            "and copy their folder to each machine"
        )
        for file in self.files:
            if not file.is_file():
                raise UsageError("no-certificates", f"TLS needs {file}, which is missing", hint)
        try:
            self.client_context()
        except OSError as error:
            message = f"the certificates in {self.folder} are unusable: {error.strerror or error}"
            raise UsageError("bad-certificates", message, hint) from None


class Access(NamedTuple):
    """A validated address of a scheduler, with its certificates if it uses TLS."""

    host: str
    port: int
    tls: Certificates | None

    @property
    def protocol(self) -> str:
        return "tls" if self.tls else "tcp"

    @property
    def context(self) -> ssl.SSLContext | None:
        return self.tls.client_context() if self.tls else None

    @property
    def address(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.protocol}://{host}:{self.port}"


def parse_address(address: str, certificates: Certificates) -> Access:
    """Parse `HOST`, `HOST:PORT`, `tls://HOST:PORT`, or on loopback `tcp://HOST:PORT`."""
    try:
        parts = urlsplit(address if "://" in address else f"tls://{address}")
        host = parts.hostname
        port = DEFAULT_PORT if parts.port is None else parts.port
        has_extras = parts.path not in ("", "/") or parts.query or parts.fragment or parts.username
        if not host or has_extras or parts.scheme not in ("tcp", "tls") or " " in host:
            raise ValueError(address)
    except ValueError:
        message = f"{address!r} is not the address of a Dask scheduler"
        raise UsageError("invalid-address", message, "write it as tls://HOST:8786") from None
    if parts.scheme == "tls":
        certificates.require_usable()
        return Access(host, port, certificates)
    if is_exposed(address):
        raise UsageError(
            "tls-required",
            f"{address} is not a loopback address and has no TLS, "
            "so anyone who can reach it can run commands",
            "use tls://, with certificates from `agentkit cluster certs`",
        )
    return Access(host, port, None)


def is_exposed(address: str) -> bool:
    """Whether other machines could use a Dask address with no certificate. No name is looked up."""
    try:
        parts = urlsplit(address)
        if parts.scheme == "tls" or parts.hostname == "localhost":
            return False
        return not ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return True


def require_extra() -> None:
    """Raise unless the packages of the `cluster` extra are installed."""
    if not all(map(find_spec, ("distributed", "cryptography"))):
        raise UsageError(
            "no-cluster-extra",
            "agentkit was installed without its `cluster` extra",
            "reinstall with the extra; in a clone of agentkit, run: "
            "uv tool install --force '.[cluster]'",
        )
