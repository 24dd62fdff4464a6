"""Edit files in a provider's home, and keep a receipt of what agentkit added there."""

import fcntl
import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from agentkit.core.errors import AgentkitError
from agentkit.files import private_folder, rewrite, write_atomically
from agentkit.providers.base import Provider

_RECEIPT = "agentkit-hook.json"


class Undo(Struct, frozen=True):
    """Reverts one edit exactly, as long as the text has not changed since that edit."""

    digest: str
    start: int
    end: int
    replaced: str

    @classmethod
    def of(cls, old: str, new: str) -> "Undo":
        start = _common_prefix_length(old, new)
        suffix = _common_prefix_length(old[start:][::-1], new[start:][::-1])
        return cls(_digest(new), start, len(new) - suffix, old[start : len(old) - suffix])

    def apply(self, text: str) -> str | None:
        """Return the text from before the edit. None if the text has changed since."""
        if _digest(text) != self.digest:
            return None
        return text[: self.start] + self.replaced + text[self.end :]


def _common_prefix_length(a: str, b: str) -> int:
    shorter = min(len(a), len(b))
    return next((at for at in range(shorter) if a[at] != b[at]), shorter)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


class Receipt(Struct, omit_defaults=True):
    """What an uninstall needs to know and cannot tell from the files.

    The receipt is saved before the edit that it describes.
    """

    folders: int = 0
    """How many folders agentkit created, counting from the home up through its parents."""
    files: set[str] = set()
    """The files and subfolders that agentkit created in the home."""
    blank: bool = False
    """Whether the hook file was missing or blank."""
    empty: set[str] = set()
    """The keys that the user's file already had, with empty values."""
    trusted: dict[str, str] = {}
    """The trust records that agentkit wrote for Codex: a hash for each key."""
    untrust: Undo | None = None
    """Restores config.toml where a record replaced an old one, or went into an inline table."""
    confirmed: str = ""
    """A digest of the hooks and their positions, from when Codex confirmed its trust."""


class Home:
    """The home folder of a provider, as `env` selects it."""

    def __init__(self, provider: Provider, env: Mapping[str, str]) -> None:
        path = provider.home(env)
        if path is None:
            message = f"neither {provider.home_variable} nor HOME is set"
            raise AgentkitError("no-home", message, "set one of these variables")
        self.path = path.absolute()

    def read(self, name: str) -> str:
        """Return a file's text, or "" if it is missing. Bytes that are not UTF-8 are kept."""
        try:
            return (self.path / name).read_bytes().decode(errors="surrogateescape")
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise AgentkitError.of(error) from error

    def receipt(self) -> Receipt:
        try:
            return msgspec.json.decode(self.read(_RECEIPT), type=Receipt)
        except ValueError:  # without one, an uninstall only leaves an empty file behind
            return Receipt()

    def save_receipt(self, receipt: Receipt) -> None:
        write_atomically(self.path / _RECEIPT, msgspec.json.encode(receipt), sync=True)

    def write(self, name: str, text: str, receipt: Receipt) -> None:
        """Replace a file's text. A file that agentkit created is deleted when it becomes empty."""
        real = Path(os.path.realpath(self.path / name))
        if not real.exists():
            receipt.files.add(name)
        elif not os.access(real, os.W_OK):
            hint = "make it writable, or set [hooks] install = false"
            raise AgentkitError("read-only-settings", f"{self.path / name} is read-only", hint)
        self.save_receipt(receipt)
        if not text and name in receipt.files:
            real.unlink(missing_ok=True)
        else:
            rewrite(real, text.encode(errors="surrogateescape"), 0o600)

    @contextmanager
    def editing(self) -> Iterator[Receipt]:
        """Create and lock the home, and yield its receipt.

        The lock is on the folder itself, because a lock file would stay behind.
        """
        try:
            missing = sum(not folder.exists() for folder in (self.path, *self.path.parents))
            descriptor = os.open(private_folder(self.path), os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                receipt = self.receipt()
                if missing > receipt.folders:  # a racing install may have made some already
                    receipt.folders = missing
                    self.save_receipt(receipt)
                yield receipt
            finally:
                os.close(descriptor)
        except OSError as error:
            raise AgentkitError.of(error) from error

    def clean_up(self, receipt: Receipt) -> None:
        """Delete the receipt, and the folders that agentkit created if they are empty."""
        (self.path / _RECEIPT).unlink(missing_ok=True)
        with suppress(OSError):  # the provider has put files of its own there since
            for folder in (self.path, *self.path.parents)[: receipt.folders]:
                folder.rmdir()
