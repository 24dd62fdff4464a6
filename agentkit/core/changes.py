"""The files and lines that differ between two trees."""

from msgspec import Struct


class Change(Struct, frozen=True):
    """One file that differs."""

    path: str
    status: str
    """Git's status letter: A, C, D, M, R or T."""
    source: str | None = None
    """The old path of a renamed or copied file."""
    mode: str = "000000"
    blob: str = ""
    """`mode` and `blob` are the new mode and object id. Both are zeros for a deleted file."""

    @property
    def paths(self) -> tuple[str, ...]:
        """The file's path, after its old path if it has one."""
        return (self.path,) if self.source is None else (self.source, self.path)


class Hunk(Struct, frozen=True):
    """Lines removed and added at one place, without their newlines. A long hunk comes in parts."""

    path: str
    line: int
    """The number of the first added line in the new file."""
    removed: tuple[bytes, ...]
    added: tuple[bytes, ...]


class Diffstat(Struct, frozen=True):
    """The size of a change."""

    files: int = 0
    added: int = 0
    removed: int = 0
    """`added` and `removed` count lines. A binary file has none."""

    @property
    def lines(self) -> int:
        return self.added + self.removed
