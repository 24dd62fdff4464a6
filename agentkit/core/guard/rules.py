"""The guard: decide whether to deny a worker's edit or command, and say why.

The guard runs before every edit and command, so this package imports nothing slow. Its records are
plain classes, since `typing` alone would cost a third of the time allowed. For the same reason,
modules that only some calls need are imported where they are used.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from agentkit.core import layout
from agentkit.core.guard.command import UNKNOWN, Command

ForbiddenPatterns = Sequence[tuple[str, bool]]
"""Lines of a `.gitignore` as regular expressions, each with whether it forbids or exempts."""

_MAX_FILES_SHOWN = 20
_PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
_SCRATCH = f"Scratch files can go in {layout.OUT}/."
_USERS_CHECKOUT = (
    "This is the user's own checkout: its index, refs, stash, config and uncommitted work must "
    "stay as they are. Edit files directly, and run only read-only git commands."
)
_ONLY_READ_OUTSIDE = "Outside your worktree, run only read-only git commands."
_OR_ASK = 'If the task needs this change, say so in your report, with decision "ask" or "blocked".'


def translate_patterns(patterns: Sequence[str]) -> ForbiddenPatterns:
    """Translate gitignore-style patterns into regular expressions.

    The supervisor does this before the turn, because pathspec is too slow for the hook to import.
    """
    if not patterns:
        return []
    from pathspec import GitIgnoreSpec

    lines = GitIgnoreSpec.from_lines(patterns).patterns
    return [(line.regex.pattern, bool(line.include)) for line in lines if line.regex]


def patched_paths(patch: str) -> list[str]:
    """Return the files that a patch in Codex's format touches."""
    headers = (line for line in patch.split("\n") if line.startswith(_PATCH_HEADERS))
    return [line.partition(":")[2].strip() for line in headers]


class Machine:
    """The file system and the environment, which the caller supplies since `core` reads neither.

    `temporary` lists the temporary folders. `precious` lists the paths that must survive even if
    they are in one, such as the checkout. All paths are absolute and have no symlinks.
    """

    def __init__(
        self,
        *,
        resolve: Callable[[str], str],
        exists: Callable[[str], bool],
        variables: Mapping[str, str],
        temporary: Sequence[str],
        precious: Sequence[str],
    ) -> None:
        self.resolve = resolve
        self.exists = exists
        self.variables = variables
        self._temporary = temporary
        self._precious = precious

    def is_scratch(self, path: str) -> bool:
        """Whether a path is in a temporary folder, in a subfolder that holds nothing precious."""
        for root in self._temporary:
            if _is_within(path, root):
                top = posixpath.join(root, path[len(root) + 1 :].partition("/")[0])
                has_precious = any(_is_within(precious, top) for precious in self._precious)
                if path == root or not has_precious:
                    return True
        return False

    def contains_precious(self, pattern: str) -> bool:
        """Whether removing this path, which may have wildcards, would remove a precious path."""
        from fnmatch import fnmatchcase

        parts = pattern.split("/")
        for precious in self._precious:
            names = precious.split("/")
            if len(parts) <= len(names) and all(map(fnmatchcase, names, parts)):
                return True
        return False


class Guard:
    """Judges the tool calls of one worker.

    `protected` lists the paths that agentkit manages. `only` lists the task's files, if its scope
    is enforced. `is_checkout` means that the worktree is the user's own checkout, as in direct
    mode.
    """

    def __init__(
        self,
        machine: Machine,
        worktree: str,
        protected: Sequence[str],
        forbidden: ForbiddenPatterns,
        only: Sequence[str],
        is_checkout: bool = False,
    ) -> None:
        self._machine = machine
        self._worktree = worktree
        self._protected = [name.strip("/").casefold() for name in (".git", *protected)]
        self._forbidden = forbidden
        self._only = only
        self._is_checkout = is_checkout

    def objection_to_edit(self, paths: Sequence[str], cwd: str) -> str | None:
        """Return the reason to deny an edit of these files, or None to allow it."""
        for path in paths:
            real = self._machine.resolve(posixpath.join(cwd, path))
            if reason := self._objection_to_edited_path(real):
                return reason
        return None

    def objection_to_command(self, script: str, cwd: str) -> str | None:
        """Return the reason to deny a shell script, or None to allow it."""
        for reason in self._script_objections(script, cwd):
            if reason:
                return reason
        return None

    def _script_objections(self, script: str, cwd: str) -> Iterator[str | None]:
        """Yield a verdict on each thing that the script does: a reason to deny it, or None."""
        from agentkit.core.guard.shell import read_commands

        for command in read_commands(script, cwd, self._machine.variables):
            edited = list(command.writes)
            if command.program == "git":
                yield from self._git_objections(command)
            elif command.program == "tee":
                edited += [word for word in command.arguments if not word.startswith("-")]
            elif command.program == "apply_patch":
                edited += patched_paths("\n".join((*command.arguments, command.stdin)))
            else:
                yield from self._program_objections(command)
            for name in edited:
                yield self._objection_to_write(posixpath.join(command.cwd, name), is_edit=True)

    def _program_objections(self, command: Command) -> Iterator[str | None]:
        from agentkit.core.guard.files import predict_effects

        def is_folder(name: str) -> bool:
            path = posixpath.join(command.cwd, name, "")
            return _is_known(path) and self._machine.exists(path)

        changed = predict_effects(command.program, command.arguments, is_folder)
        for name in changed.written:
            if command.program == "mkdir" and is_folder(name):
                continue  # as in `mkdir -p .agentkit`, which changes nothing
            yield self._objection_to_write(posixpath.join(command.cwd, name))
        for name in changed.removed:
            yield self._objection_to_removal(posixpath.join(command.cwd, name))

    def _git_objections(self, command: Command) -> Iterator[str | None]:
        from agentkit.core.guard.git import GitCall

        call = GitCall(command.arguments, command.cwd, command.variables)
        yield from map(self._objection_to_write, call.outputs())
        if call.is_local() and all(map(self._is_surely_scratch, call.locations())):
            return
        if self._is_checkout and call.changes_repository():
            yield _USERS_CHECKOUT
        foreign = [self._resolve(path) for path in call.locations() if self._may_be_foreign(path)]
        if foreign and not call.only_reads():
            yield f"{self._outside_message(foreign[0])} {_ONLY_READ_OUTSIDE}"
        yield call.objection()

    def _objection_to_write(self, path: str, *, is_edit: bool = False) -> str | None:
        """Return the reason to deny writing to a path, or None.

        Forbidden paths and the task's scope apply only to edits, since programs also create and
        delete build output.
        """
        if _is_within(posixpath.normpath(path), "/dev"):
            return None
        real = self._resolve(path)
        if self._is_foreign(real):
            return self._outside_message(real)
        if not _is_known(path) or self._is_scratch(real):
            return None
        if is_edit:
            return self._objection_to_edited_path(real)
        return self._objection_if_managed(real)

    def _objection_to_removal(self, path: str) -> str | None:
        """Return the reason to deny removing a path, or None.

        Removing a symlink leaves its target unchanged, so only the path's folder is resolved.
        """
        folder, name = posixpath.split(path)
        if not _is_known(path) or _is_within(folder, "/dev"):
            return self._objection_to_write(path)
        if name in ("", ".", ".."):
            real = self._resolve(path)
        else:
            real = posixpath.join(self._resolve(folder), name)
        if _is_within(real, self._worktree):
            return self._objection_if_managed(real)
        if self._is_scratch(real) and not self._machine.contains_precious(real):
            return None
        return self._outside_message(real)

    def _resolve(self, path: str) -> str:
        """Resolve a path's symlinks. If only its start is known, return the last known folder."""
        known, unknown, _ = path.partition(UNKNOWN)
        if unknown:
            known = posixpath.dirname(known)
        return self._machine.resolve(known)

    def _is_foreign(self, path: str) -> bool:
        """Whether a path is neither in the worktree nor scratch."""
        return not _is_within(path, self._worktree) and not self._machine.is_scratch(path)

    def _may_be_foreign(self, path: str) -> bool:
        """Whether a path is foreign, or its unknown part could make it a precious one."""
        folder = self._resolve(path)
        start = posixpath.basename(path.partition(UNKNOWN)[0])
        if not _is_known(path) and start and self._is_scratch(folder):
            return self._machine.contains_precious(posixpath.join(folder, f"{start}*"))
        return self._is_foreign(folder)

    def _outside_message(self, path: str) -> str:
        return f"{path} is outside your worktree. Work only in {self._worktree}. {_SCRATCH}"

    def _is_scratch(self, path: str) -> bool:
        return not _is_within(path, self._worktree) and self._machine.is_scratch(path)

    def _is_surely_scratch(self, path: str) -> bool:
        """Whether a path is scratch, whatever its unknown part turns out to be.

        `/tmp/try-$$` is: no precious path starts in that way.
        """
        known, unknown, _ = path.partition(UNKNOWN)
        if not unknown:
            return self._is_scratch(self._resolve(path))
        folder, start = posixpath.split(known)
        pattern = posixpath.join(self._resolve(folder), f"{start}*")
        if not start or not self._is_scratch(pattern):
            return False
        return not self._machine.contains_precious(pattern)

    def _objection_if_managed(self, path: str) -> str | None:
        name = path[len(self._worktree) + 1 :]
        is_managed = any(_is_within(name.casefold(), managed) for managed in self._protected)
        if is_managed and not _is_within(name, layout.OUT):
            return f"{name} is managed by agentkit. Do not change it. Continue with the task."
        return None

    def _objection_to_edited_path(self, path: str) -> str | None:
        if not _is_within(path, self._worktree):
            return self._outside_message(path)
        name = path[len(self._worktree) + 1 :]
        if _is_within(name, layout.OUT):
            return None
        managed = self._objection_if_managed(path)
        if managed:
            return managed
        if self._is_forbidden(name):
            return f"{name} is forbidden to workers in this project. Do not change it. {_OR_ASK}"
        if self._only:
            from agentkit.core.paths import PathSet

            if name not in PathSet(self._only):
                files = ", ".join(self._only[:_MAX_FILES_SHOWN])
                if len(self._only) > _MAX_FILES_SHOWN:
                    files += ", …"
                return f"{name} is not among this task's files ({files}). {_SCRATCH} {_OR_ASK}"
        return None

    def _is_forbidden(self, name: str) -> bool:
        """Whether the forbidden patterns match a file.

        The last matching line wins, except that a line which matches one of the file's folders does
        not override a line which matches the file itself. With `!` lines, the gate may forbid
        more, but never less.
        """
        forbidden = matched_file = False
        for pattern, forbids in self._forbidden:
            match = re.search(pattern, name)
            if match is None:
                continue
            matches_folder = any(match.groupdict().values())
            if matches_folder and matched_file:
                continue
            forbidden = forbids
            matched_file = not matches_folder
        return forbidden


def _is_known(path: str) -> bool:
    return UNKNOWN not in path


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")
