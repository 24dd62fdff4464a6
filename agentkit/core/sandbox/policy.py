"""Decide what a command may write and read. Every path here is absolute, with no symlink in it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple


class Policy(NamedTuple):
    """A command may read everything and write nothing, except as these lists say.

    Each rule covers a path and all that is below it. Where rules are nested, the deepest one wins.
    """

    writable: tuple[str, ...]
    read_only: tuple[str, ...] = ()
    """Exceptions inside writable folders."""
    hidden: tuple[str, ...] = ()
    """Neither readable nor writable."""

    def may_write(self, path: str) -> bool:
        return self._rule_for(path) in self.writable

    def may_read(self, path: str) -> bool:
        return self._rule_for(path) not in self.hidden

    def _rule_for(self, path: str) -> str | None:
        rules = {*self.writable, *self.read_only, *self.hidden}
        return next((folder for folder in _with_parents(path) if folder in rules), None)


def build(
    *,
    needed: Sequence[str],
    shared: Sequence[str] = (),
    granted: Sequence[str] = (),
    protected: Sequence[str] = (),
    logins: Sequence[str] = (),
    hide: Sequence[str] = (),
    home: str | None = None,
) -> Policy:
    """Return the policy for one command.

    - `needed` is the command's own: its worktree, its temporary folder, its provider's home.
    - `shared` is caches and /tmp. One is left out if it would expose anything that is kept back.
    - `granted` and `hide` are the user's settings. `hide` wins over all except `needed`.
    - `protected` stays read-only even inside a writable folder, unless it is itself granted.
    - `logins` are hidden, unless they are needed or granted.
    """
    hide = [path for path in hide if path not in needed]
    granted = [path for path in granted if not is_inside_any(path, hide)]
    logins = [path for path in logins if path not in needed and path not in granted]
    hidden = _unique([*logins, *hide])

    kept_back = [*protected, *hidden, *([home] if home else [])]
    too_wide = {folder for path in kept_back for folder in _with_parents(path)}
    harmless = [path for path in shared if path not in too_wide and not is_inside_any(path, hidden)]
    writable = _unique([*needed, *granted, *harmless])

    without_exceptions = Policy(writable, (), hidden)
    exposed = (path for path in protected if without_exceptions.may_write(path))
    return Policy(writable, _unique(path for path in exposed if path not in writable), hidden)


def contains(folder: str, path: str) -> bool:
    """Whether `path` is `folder`, or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_inside_any(path: str, folders: Iterable[str]) -> bool:
    return not set(folders).isdisjoint(_with_parents(path))


def _with_parents(path: str) -> Iterator[str]:
    """Yield the path, and then each folder above it."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield "/"


def _unique(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(paths))
