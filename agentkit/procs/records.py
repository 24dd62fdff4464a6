"""What a watcher and its supervisor agree on. The watcher imports this module."""

import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

MARKER = "AGENTKIT_WATCH"
LOG = "output"
COMMAND = "command"
EXIT = "exit"
DISK_FULL = "the disk was full"
"""The error in the exit record of a command that failed with under 1 MB free in its folder."""
_RECORD_BYTES = 2048


class Spec:
    """A watcher's orders. They hold credentials, so they only ever travel on a pipe."""

    def __init__(
        self,
        *,
        folder: bytes,
        argv: list[bytes],
        cwd: bytes,
        env: dict[bytes, bytes],
        stdin: bytes,
        timeout: float,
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
    def read(pipe: "BinaryIO", descriptors: list[int]) -> "Spec":
        """`descriptors` are the sender's, under the numbers that they have in this process."""
        spec = Spec(**marshal.load(pipe))
        *spec.kept, spec.stop_bell, spec.output_bell, spec.lifeline = descriptors
        return spec


class Record:
    """A few lines of text that appear at once in the current folder.

    Their room is taken beforehand, so that a disk that fills up meanwhile does not lose them.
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
    """None for a record that is missing, or that a power cut has left incomplete."""
    try:
        with open(path, "rb") as file:
            fields = file.read().decode(errors="replace").split("\n")[:-1]
    except FileNotFoundError:
        return None
    return fields if len(fields) == count else None


def folder_identity(folder: str | os.PathLike[str]) -> str:
    """The same after a move, and different in a copy."""
    status = os.stat(folder)
    return f"{status.st_dev}:{status.st_ino}"
