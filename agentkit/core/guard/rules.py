"""What a worker's tools may not do, and what to tell the model instead.

The guard runs before every edit and command, so it and its helpers import nothing slow:
their records are plain classes, since `typing` alone would cost a third of the time allowed.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from agentkit.core import layout
from agentkit.core.guard.command import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentkit.core.guard.command import Command


Forbidding = Sequence[tuple[str, bool]]
"""Lines of a `.gitignore` as regular expressions, each with whether it forbids or exempts."""

_PATCH_HEADS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
_SCRATCH = f"Scratch files can go in {layout.OUT}/."
_THE_USERS = (
    "This is the user's own checkout: its index, its HEAD and their uncommitted work must stay as "
    "they are. Edit files directly, and use git only to look."
)
_OR_ASK = "If the task cannot be done without it, say so in your report (decision ask or blocked)."


def forbidding(patterns: Sequence[str]) -> Forbidding:
    """Translate gitignore-style patterns ahead of time: the library is slow to import."""
    if not patterns:
        return []
    from pathspec import GitIgnoreSpec

    lines = GitIgnoreSpec.from_lines(patterns).patterns
    return [(line.regex.pattern, bool(line.include)) for line in lines if line.regex]


def patched_paths(patch: str) -> list[str]:
    """The files that a patch in Codex's format touches."""
    heads = (line for line in patch.split("\n") if line.startswith(_PATCH_HEADS))
    return [line.partition(":")[2].strip() for line in heads]


class Surroundings:
    """The caller's view of the machine. All paths are absolute and free of links."""

    def __init__(
        self,
        *,
        resolve: Callable[[str], str],
        exists: Callable[[str], bool],
        variables: Mapping[str, str],
        temporary: Sequence[str],
        valued: Sequence[str],
    ) -> None:
        self.resolve = resolve
        self.exists = exists
        self.variables = variables
        self._temporary = temporary
        self._valued = valued

    def is_scratch(self, path: str) -> bool:
        """In a temporary folder, but not in the part of it that holds something valued."""
        for root in self._temporary:
            if _within(path, root):
                top = posixpath.join(root, path[len(root) + 1 :].partition("/")[0])
                if path == root or not any(_within(kept, top) for kept in self._valued):
                    return True
        return False

    def holds_valued(self, pattern: str) -> bool:
        """Whether removing this path, which may have wildcards, would remove something valued."""
        from fnmatch import fnmatchcase

        parts = pattern.split("/")
        for kept in self._valued:
            names = kept.split("/")
            if len(parts) <= len(names) and all(map(fnmatchcase, names, parts)):
                return True
        return False


class Guard:
    """Each `against_` method gives the reason for a denial, or None."""

    def __init__(
        self,
        around: Surroundings,
        worktree: str,
        protected: Sequence[str],
        forbidden: Forbidding,
        only: Sequence[str],
        is_checkout: bool = False,
    ) -> None:
        self._around = around
        self._worktree = worktree
        self._protected = [name.strip("/").casefold() for name in (".git", *protected)]
        self._forbidden = forbidden
        self._only = only
        self._is_checkout = is_checkout

    def against_edit(self, paths: Sequence[str], cwd: str) -> str | None:
        real = (self._around.resolve(posixpath.join(cwd, path)) for path in paths)
        return next(filter(None, map(self._against_path, real)), None)

    def against_command(self, script: str, cwd: str) -> str | None:
        return next(filter(None, self._objections(script, cwd)), None)

    def _objections(self, script: str, cwd: str) -> Iterator[str | None]:
        from agentkit.core.guard.shell import commands

        for command in commands(script, cwd, self._around.variables):
            edited = list(command.writes)
            if command.program == "git":
                yield from self._against_git(command)
            elif command.program == "tee":
                edited += [word for word in command.arguments if not word.startswith("-")]
            elif command.program == "apply_patch":
                edited += patched_paths("\n".join((*command.arguments, command.stdin)))
            else:
                yield from self._against_program(command)
            for name in edited:
                yield self._against_write(posixpath.join(command.cwd, name), is_edit=True)

    def _against_program(self, command: "Command") -> Iterator[str | None]:
        from agentkit.core.guard.files import effects

        def is_folder(name: str) -> bool:
            path = posixpath.join(command.cwd, name, "")
            return _is_known(path) and self._around.exists(path)

        changed = effects(command.program, command.arguments, is_folder)
        for name in changed.written:
            if command.program == "mkdir" and is_folder(name):
                continue  # as in `mkdir -p .agentkit`, which changes nothing
            yield self._against_write(posixpath.join(command.cwd, name))
        for name in changed.removed:
            yield self._against_removal(posixpath.join(command.cwd, name))

    def _against_git(self, command: "Command") -> Iterator[str | None]:
        from agentkit.core.guard.git import GitCall

        call = GitCall(command.arguments, command.cwd, command.variables)
        yield from map(self._against_write, call.outputs())
        places = [self._real(place) for place in call.places()]
        if call.is_local() and all(map(self._is_surely_scratch, call.places())):
            return
        if self._is_checkout and call.changes_checkout():
            yield _THE_USERS

        def exists(name: str) -> bool:
            return self._around.exists(posixpath.join(call.folder, name))

        foreign = [place for place in places if self._is_foreign(place)]
        if foreign and not call.only_reads():
            yield f"{self._outside(foreign[0])} There, git may only be used to look."
        yield call.objection(exists)

    def _against_write(self, path: str, *, is_edit: bool = False) -> str | None:
        """The task's scope applies only to edits: programs also make and tidy up build output."""
        if _within(posixpath.normpath(path), "/dev"):
            return None
        real = self._real(path)
        if self._is_foreign(real):
            return self._outside(real)
        if not _is_known(path) or self._is_scratch(real):
            return None
        return self._against_path(real) if is_edit else self._against_managed(real)

    def _against_removal(self, path: str) -> str | None:
        """Removing a symlink leaves its target alone, so only the folder is resolved."""
        folder, name = posixpath.split(path)
        if not _is_known(path) or _within(folder, "/dev"):
            return self._against_write(path)
        if name in ("", ".", ".."):
            real = self._real(path)
        else:
            real = posixpath.join(self._real(folder), name)
        if _within(real, self._worktree):
            return self._against_managed(real)
        if self._is_scratch(real) and not self._around.holds_valued(real):
            return None
        return self._outside(real)

    def _real(self, path: str) -> str:
        """Resolve a path. If only its start is known, give the last folder that is known."""
        known, unknown, _ = path.partition(UNKNOWN)
        return self._around.resolve(posixpath.dirname(known) if unknown else known)

    def _is_foreign(self, path: str) -> bool:
        return not _within(path, self._worktree) and not self._around.is_scratch(path)

    def _outside(self, path: str) -> str:
        return f"{path} is outside your worktree. Work only in {self._worktree}. {_SCRATCH}"

    def _is_scratch(self, path: str) -> bool:
        return not _within(path, self._worktree) and self._around.is_scratch(path)

    def _is_surely_scratch(self, path: str) -> bool:
        """A name such as `/tmp/try-$$` counts: enough of it is known to tell it from others."""
        known, unknown, _ = path.partition(UNKNOWN)
        if not unknown:
            return self._is_scratch(self._real(path))
        folder, start = posixpath.split(known)
        pattern = posixpath.join(self._real(folder), f"{start}*")
        return bool(start) and self._is_scratch(pattern) and not self._around.holds_valued(pattern)

    def _against_managed(self, path: str) -> str | None:
        name = path[len(self._worktree) + 1 :]
        is_managed = any(_within(name.casefold(), kept) for kept in self._protected)
        if is_managed and not _within(name, layout.OUT):
            return f"{name} is managed by agentkit. Leave it as it is, and continue the task."
        return None

    def _against_path(self, path: str) -> str | None:
        if not _within(path, self._worktree):
            return self._outside(path)
        name = path[len(self._worktree) + 1 :]
        if _within(name, layout.OUT):
            return None
        managed = self._against_managed(path)
        if managed:
            return managed
        if self._is_forbidden(name):
            return f"{name} is forbidden to workers in this project. Leave it as it is. {_OR_ASK}"
        if self._only:
            from agentkit.core.paths import PathSet

            if name not in PathSet(self._only):
                files = ", ".join(self._only[:20]) + (", …" if self._only[20:] else "")
                return f"{name} is not among this task's files ({files}). {_SCRATCH} {_OR_ASK}"
        return None

    def _is_forbidden(self, name: str) -> bool:
        """The last line wins, but a folder's yields to a file's: never stricter than the gate."""
        forbidden = named = False
        for pattern, forbids in self._forbidden:
            if match := re.search(pattern, name):
                by_folder = any(match.groupdict().values())
                if not (by_folder and named):
                    forbidden, named = forbids, not by_folder
        return forbidden


def _is_known(path: str) -> bool:
    return UNKNOWN not in path


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")
