"""The data that a watcher and its supervisor exchange. The watcher imports this module."""

import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

MARKER = "AGENTKIT_WATCH"
"""The variable that marks every process below a watcher. Its value is the watcher's folder."""
LOG = "output"
COMMAND = "command"
EXIT = "exit"
DISK_FULL = "the disk was full"
"""The error in the exit record of a command that failed with under 1 MB free in its folder."""
_RECORD_BYTES = 2048

KernelRules = dict[str, list[bytes]]
"""Paths by rule: `writable` and `hidden` for Landlock, `read_only` and `covered` for mounts."""


class WatchSpec:
    """What a watcher is to run. It holds credentials, so it is sent on a pipe and never stored."""

    def __init__(
        self,
        *,
        folder: bytes,
        argv: list[bytes],
        cwd: bytes,
        env: dict[bytes, bytes],
        stdin: bytes,
        timeout: float,
        stop_signal: int,
        rules: KernelRules | None,
        lifeline: int,
        stop_bell: int,
        output_bell: int,
        kept: list[int],
    ) -> None:
        self.folder = folder
        self.argv = argv
        self.cwd = cwd
        self.env = env
        self.stdin = stdin
        self.timeout = timeout
        self.stop_signal = stop_signal
        self.rules = rules
        self.lifeline = lifeline
        self.stop_bell = stop_bell
        self.output_bell = output_bell
        self.kept = kept

    @property
    def descriptors(self) -> list[int]:
        return [*self.kept, self.stop_bell, self.output_bell, self.lifeline]

    def encode(self) -> bytes:
        return marshal.dumps(vars(self))

    @staticmethod
    def read(pipe: "BinaryIO", descriptors: list[int]) -> "WatchSpec":
        """Read a spec, and replace the sender's descriptor numbers with those of this process."""
        spec = WatchSpec(**marshal.load(pipe))
        *spec.kept, spec.stop_bell, spec.output_bell, spec.lifeline = descriptors
        return spec


class RecordFile:
    """A small file in the current folder, with one field per line, that appears atomically.

    Its disk space is reserved at once, so that it can still be written after the disk has filled
    up.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._draft = f"{name}.draft"
        self._file = os.open(self._draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        os.write(self._file, bytes(_RECORD_BYTES))

    def publish(self, *fields: object) -> None:
        text = "".join(str(field).replace("\n", " ")[:400] + "\n" for field in fields)
        size = os.pwrite(self._file, text.encode(errors="replace"), 0)
        os.ftruncate(self._file, size)
        os.close(self._file)
        os.rename(self._draft, self._name)


def read_record(path: os.PathLike[str], count: int) -> list[str] | None:
    """Return a record's `count` fields. None if it is missing, or incomplete after a power cut."""
    try:
        with open(path, "rb") as file:
            fields = file.read().decode(errors="replace").split("\n")[:-1]
    except FileNotFoundError:
        return None
    return fields if len(fields) == count else None


def folder_identity(folder: str | os.PathLike[str]) -> str:
    """Return an id that stays the same when the folder is moved, and differs in a copy."""
    status = os.stat(folder)
    return f"{status.st_dev}:{status.st_ino}"
