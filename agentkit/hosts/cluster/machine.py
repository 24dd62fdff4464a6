"""Identifying this machine. Names and addresses cannot, because of tunnels and aliases."""

import hashlib
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_FILES = ("/etc/machine-id", "/var/lib/dbus/machine-id")
_IOREG = ("/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice")


def identity() -> str | None:
    """Return a digest of the system's machine id, if it has one. The id itself is private."""
    machine_id = _mac_id() if sys.platform == "darwin" else _linux_id()
    if not machine_id:
        return None
    return hashlib.sha256(f"agentkit {machine_id}".encode()).hexdigest()[:32]


def _linux_id() -> str | None:
    for name in _FILES:
        with suppress(OSError):
            text = Path(name).read_text(errors="replace").strip()
            if re.fullmatch(r"[0-9a-f]{32}", text) and text.strip("0"):
                return text
    return None


def _mac_id() -> str | None:
    try:
        listing = subprocess.run(_IOREG, capture_output=True, text=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r'"IOPlatformUUID" = "([0-9A-F-]{36})"', listing)
    return found[1] if found else None
