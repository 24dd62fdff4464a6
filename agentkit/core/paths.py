"""Path patterns: what a task's `files:` cover, and whether two tasks could meet in a file."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile

from agentkit.core.errors import UsageError

_Parts = tuple[str, ...]

_WILD = re.compile(r"[*?\[\]]")
_CHOICE = re.compile(r"\{([^{},]*,[^{}]*)\}")
_MOST_CHOICES = 256


class PathSet:
    """The paths that a task's files cover.

    Patterns start at the repository's root, and cover the contents of any folder they match.
    Every name also matches itself, since `app/[id]/page.tsx` is a file far more often than a glob.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        readings = _readings_of(patterns)
        self._names = set(readings)
        self._globs = [parts for parts in readings if any(map(_WILD.search, parts))]

    def __bool__(self) -> bool:
        return bool(self._names)

    def __contains__(self, path: str) -> bool:
        parts = parts_of(path)
        return any(folder in self._names for folder in _prefixes(parts)) or any(
            _covers(glob, parts) for glob in self._globs
        )


def is_glob(pattern: str) -> bool:
    """Square brackets do not make one: `app/[id]/page.tsx` is usually a file's name."""
    return "*" in pattern or "?" in pattern or bool(_CHOICE.search(pattern))


def overlap(a: Sequence[str], b: Sequence[str]) -> bool:
    """Whether some path could be covered by both. In doubt, it could."""
    others = _readings_of(b)
    return any(_may_meet(one, other) for one in _readings_of(a) for other in others)


class Claims:
    """Who holds which files, indexed by folder so that a rival is found without asking everyone."""

    def __init__(self) -> None:
        self._files: dict[str, Sequence[str]] = {}
        # Dicts serve as ordered sets: the same claims always name the same rival.
        self._at: defaultdict[_Parts, dict[str, None]] = defaultdict(dict)
        self._within: defaultdict[_Parts, dict[str, None]] = defaultdict(dict)

    def add(self, owner: str, files: Sequence[str]) -> None:
        self._files[owner] = files
        for owners in self._entries(files):
            owners[owner] = None

    def remove(self, owner: str) -> None:
        for owners in self._entries(self._files.pop(owner)):
            owners.pop(owner, None)

    def rival(self, files: Sequence[str]) -> str | None:
        """An owner whose files overlap these."""
        for stem in map(_stem, _readings_of(files)):
            above = [self._at.get(folder, ()) for folder in _prefixes(stem)]
            for owners in (*above, self._within.get(stem, ())):
                for owner in owners:
                    if overlap(files, self._files[owner]):
                        return owner
        return None

    def _entries(self, files: Sequence[str]) -> Iterator[dict[str, None]]:
        for stem in map(_stem, _readings_of(files)):
            yield self._at[stem]
            yield from (self._within[folder] for folder in _prefixes(stem))


def ignore_style(patterns: Sequence[str]) -> Callable[[str], bool]:
    """A test for paths that reads the patterns as lines of a `.gitignore`."""
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    for pattern in patterns:
        try:
            GitIgnoreSpec.from_lines([pattern])
        except (ValueError, re.error) as error:
            raise UsageError(
                "invalid-pattern",
                f"{pattern!r} is not a valid path pattern",
                "write it as a line of .gitignore, such as build/ or *.lock",
            ) from error
    return GitIgnoreSpec.from_lines(patterns).match_file


def _readings_of(patterns: Iterable[str]) -> list[_Parts]:
    return [parts for pattern in patterns for parts in _readings(pattern)]


@lru_cache(maxsize=4096)
def _readings(pattern: str) -> tuple[_Parts, ...]:
    """The pattern as written, and with each choice of `{a,b}` made."""
    spellings, unread = [pattern], [pattern]
    while unread:
        text = unread.pop()
        if choice := _CHOICE.search(text):
            before, after = text[: choice.start()], text[choice.end() :]
            unread += [before + option + after for option in choice[1].split(",")]
        elif text != pattern:
            spellings.append(text)
        if len(spellings) + len(unread) > _MOST_CHOICES:
            return (parts_of(pattern.partition("{")[0] + "*"),)
    return tuple(map(parts_of, spellings))


def parts_of(path: str) -> _Parts:
    return tuple(part for part in path.split("/") if part not in ("", "."))


def _prefixes(parts: _Parts) -> Iterator[_Parts]:
    return (parts[:length] for length in range(len(parts) + 1))


def _stem(parts: _Parts) -> _Parts:
    """The part before the first wildcard."""
    return tuple(part.casefold() for part in takewhile(lambda part: not _WILD.search(part), parts))


def _matches(name: str, glob: str) -> bool:
    return name == glob or fnmatchcase(name, glob)


def _covers(glob: _Parts, path: _Parts) -> bool:
    consumed = {0}  # every way to match so far, so that `**` never backtracks
    for part in glob:
        if part == "**":
            consumed = set(range(min(consumed), len(path) + 1))
        else:
            consumed = {n + 1 for n in consumed if n < len(path) and _matches(path[n], part)}
        if not consumed:
            return False
    return True


def _may_meet(a: _Parts, b: _Parts) -> bool:
    for one, other in zip(a, b, strict=False):  # the shorter one covers all below it
        if "**" in (one, other):
            return True
        if not _may_be_one_name(one, other):
            return False
    return True


def _may_be_one_name(a: str, b: str) -> bool:
    fixed_a, fixed_b = _WILD.split(a), _WILD.split(b)
    if len(fixed_a) == len(fixed_b) == 1:
        return a.casefold() == b.casefold()  # one file on macOS
    if len(fixed_a) == 1:
        return _matches(a, b)
    if len(fixed_b) == 1:
        return _matches(b, a)
    starts = fixed_a[0].startswith(fixed_b[0]) or fixed_b[0].startswith(fixed_a[0])
    return starts and (fixed_a[-1].endswith(fixed_b[-1]) or fixed_b[-1].endswith(fixed_a[-1]))
