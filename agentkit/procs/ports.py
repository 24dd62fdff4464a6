"""Lease blocks of ten loopback ports, so that the servers of different workers do not collide.

A lease is a socket bound to the port after the block. It excludes every process and repository on
the machine, and the kernel ends it when its last holder exits.
"""

import errno
import socket
from pathlib import Path
from typing import Self

from agentkit.core.errors import AgentkitError

PORTS = 10
_STRIDE = 20
_PREFERRED_PORTS = range(20_000, 32_768)
_EPHEMERAL_RANGE_FILE = Path("/proc/sys/net/ipv4/ip_local_port_range")


class PortLease:
    """The right to use `PORTS` ports, starting at `first`."""

    def __init__(self, first: int, lease_socket: socket.socket) -> None:
        self.first = first
        self._socket = lease_socket

    def fileno(self) -> int:
        """Return the lease's descriptor. A child that inherits it keeps the lease alive."""
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def lease_ports() -> PortLease:
    """Lease the first block in which every port is free."""
    candidates = _candidates()
    for first in candidates:
        lease_socket = socket.socket()
        try:
            lease_socket.bind(("127.0.0.1", first + PORTS))
            if all(_is_free(port) for port in range(first, first + PORTS)):
                return PortLease(first, lease_socket)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                lease_socket.close()
                raise AgentkitError(
                    "no-ports",
                    f"cannot reserve a port on 127.0.0.1: {error.strerror}",
                    "agentkit needs loopback ports; if it is inside a sandbox, run it outside",
                ) from error
        lease_socket.close()
    raise AgentkitError(
        "no-ports",
        f"no {PORTS} consecutive ports are free from {candidates.start} to {candidates.stop}",
        "stop servers that are no longer needed, or run fewer jobs",
    )


def _candidates() -> range:
    """Return each block's first port. They lie below the ephemeral ports, if there is room."""
    try:
        end = min(int(_EPHEMERAL_RANGE_FILE.read_text().split()[0]), _PREFERRED_PORTS.stop)
    except OSError:
        end = _PREFERRED_PORTS.stop
    for start in (_PREFERRED_PORTS.start, 10_000, 2_000):
        if end - start >= 100 * _STRIDE:
            return range(start, end - PORTS, _STRIDE)
    return _PREFERRED_PORTS[:-PORTS:_STRIDE]


def _is_free(port: int) -> bool:
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as probe:
                probe.bind((host, port))
        except OSError as error:
            if family == socket.AF_INET or error.errno == errno.EADDRINUSE:  # IPv6 may be off
                return False
    return True
