"""Finding out whether an address has a scheduler that accepts this machine's certificates.

Dask would retry for a long time, or wait for ever, without saying why.
"""

import socket
import ssl
import time
from contextlib import suppress
from urllib.parse import urlsplit

from agentkit.core.errors import AgentkitError
from agentkit.hosts.cluster.access import DEFAULT_PORT

_CODE = "cluster-unreachable"
_ANSWER_SECONDS = 10.0
_GREETING_SECONDS = 1.0
"""Dask speaks first. A server that is silent for this long may be waiting for a TLS handshake."""
_RETRY_SECONDS = 0.2
_COPY_CERTIFICATES = (
    "copy the certificates (by default ~/.config/agentkit/cluster) from the scheduler's machine; "
    "if they were replaced there, restart the scheduler"
)


class NoScheduler(AgentkitError):
    """Nothing answers at the address, which may change."""

    @classmethod
    def at(cls, address: str, cause: object) -> "NoScheduler":
        hint = "check that `agentkit cluster scheduler` is running there"
        return cls(_CODE, f"no scheduler answers at {address}: {cause}", hint)


def require_scheduler(address: str, tls: ssl.SSLContext | None, *, wait: float = 0) -> None:
    """Raise unless Dask could connect. A scheduler that is starting gets `wait` seconds."""
    place = urlsplit(address)
    deadline = time.monotonic() + wait
    while True:
        try:
            with socket.create_connection(
                (place.hostname, place.port or DEFAULT_PORT), _ANSWER_SECONDS
            ) as stream:
                if tls and place.scheme == "tls":
                    _try_tls(stream, address, tls)
                else:
                    _try_plain(stream, address)
                return
        except OSError as error:
            if time.monotonic() >= deadline:
                raise NoScheduler.at(address, error.strerror or error) from None
        time.sleep(_RETRY_SECONDS)


def _try_tls(stream: socket.socket, address: str, tls: ssl.SSLContext) -> None:
    try:
        secured = tls.wrap_socket(stream)
    except ssl.SSLCertVerificationError as error:
        raise _untrusted(address, error) from None
    except ssl.SSLEOFError:  # it is starting or stopping
        raise
    except ssl.SSLError:
        hint = f"start the scheduler on {address}, or use {address.replace('tls:', 'tcp:')}"
        raise AgentkitError(_CODE, f"the scheduler at {address} does not use TLS", hint) from None
    # With TLS 1.3, the server judges the client's certificate only after the handshake.
    with secured, suppress(ssl.SSLError, ConnectionResetError):
        if secured.recv(1):
            return
    message = f"the scheduler at {address} refused this machine's certificate"
    raise AgentkitError(_CODE, message, _COPY_CERTIFICATES)


def _try_plain(stream: socket.socket, address: str) -> None:
    stream.settimeout(_GREETING_SECONDS)
    with suppress(TimeoutError):
        stream.recv(1)
        return
    stream.settimeout(_ANSWER_SECONDS)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(stream, server_hostname="dask").close()
    except ssl.SSLCertVerificationError:  # so it has sent a certificate
        hint = f"use {address.replace('tcp:', 'tls:')}, with the scheduler's certificates"
        raise AgentkitError(_CODE, f"the scheduler at {address} requires TLS", hint) from None
    except ssl.SSLError:  # it was only slow
        return


def _untrusted(address: str, error: ssl.SSLCertVerificationError) -> Exception:
    cause = error.verify_message
    if "expired" in cause or "not yet valid" in cause:
        hint = (
            "check this machine's clock, or create new certificates with `agentkit cluster certs`"
        )
        return AgentkitError(_CODE, f"cannot trust the scheduler at {address}: {cause}", hint)
    message = f"the scheduler at {address} has other certificates than this machine"
    return AgentkitError(_CODE, message, _COPY_CERTIFICATES)
