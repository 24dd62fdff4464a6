"""A repository: its folders, its git settings and its refs."""

import copy
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path

from agentkit.core.errors import UsageError
from agentkit.files import locked, rewrite
from agentkit.git import conversions, crypt_keys
from agentkit.git.batch import Batch
from agentkit.git.command import Git, GitError, failure, nul_terminated, quote
from agentkit.git.crypt import Crypt
from agentkit.git.links import git_dir_of, is_slot_git_dir
from agentkit.git.objects import Objects
from agentkit.git.version import require_supported_git

PRIVATE_REFS = "refs/agentkit/"


class Repository:
    """The repository that agentkit works in. Most functions in this package take one."""

    def __init__(self, common: Path, home: Path, checkout: Path, env: Mapping[str, str]) -> None:
        self.common = common
        """The git dir that all worktrees share."""
        self.home = home
        """The main worktree, or the git dir where there is none."""
        self.checkout = checkout
        """The user's worktree that agentkit was called from; never a slot."""
        self.state = common / "agentkit"
        """The folder with agentkit's ledger, locks and logs."""
        self.plain_git = Git.at(checkout, env)
        """Git with the user's hooks and settings unchanged. `git` runs no hooks."""
        keys = crypt_keys.find((git_dir_of(checkout), common))
        self._filters = crypt_keys.filter_commands(keys, self.config) if keys else {}
        self.git = self.plain_git.quiet().configured(
            *(f"{setting}={command}" for setting, command in self._filters.items()),
            *(f"filter.{name}.required=true" for name in keys),
        )
        self.objects = Objects(self.git)
        self.crypt = Crypt(self.git, self.objects, common, keys, self._filters)
        self._ref_writer = Batch(self.git, "update-ref", "--create-reflog", "-z", "--stdin")

    @classmethod
    def find(cls, cwd: Path, env: Mapping[str, str]) -> "Repository":
        """Open the repository that contains `cwd`, or raise `UsageError`."""
        git = Git.at(cwd, env)
        absolute = "--path-format=absolute"
        queries = ("--git-common-dir", "--git-dir", "--show-toplevel")
        reply = git("rev-parse", absolute, *queries, ok=None)
        if reply.code:
            raise _not_usable(cwd, reply.error)
        require_supported_git(env)
        lines = reply.text.split("\n")
        if len(lines) > len(queries):  # a path has a newline, so ask for each separately
            lines = [git("rev-parse", absolute, query).text for query in queries]
        common, git_dir, top = (Path(os.path.realpath(line)) for line in lines)
        if is_slot_git_dir(common):  # a private git dir, at `worktrees/NAME/private`
            common = common.parents[2]
        if git_dir == common:
            home = top
        elif common.name == ".git":
            home = common.parent
        else:
            home = common
        checkout = home if is_slot_git_dir(git_dir) else top
        return cls(common, home, checkout, env)

    def with_objects(self, folder: Path) -> "Repository":
        """Return a copy that also reads the objects in `folder`, and writes new ones only there."""
        other = copy.copy(self)
        other.git = self.git.with_env(
            GIT_OBJECT_DIRECTORY=str(folder),
            GIT_ALTERNATE_OBJECT_DIRECTORIES=quote(str(self.common / "objects")),
        )
        other.objects = Objects(other.git)
        other.crypt = Crypt(other.git, other.objects, self.common, self.crypt.keys, self._filters)
        return other

    def lock_checkout(self) -> AbstractContextManager[None]:
        """Return the lock to hold while reading the checkout's files, or landing there.

        During a landing, git briefly removes each file that it replaces.
        """
        return locked(self.state / "locks" / "files")

    def to_stored_path(self, path: Path) -> str:
        """Return a path relative to the git dir, so that it survives a move of the repository."""
        return os.path.relpath(path, self.common)

    def from_stored_path(self, stored: str) -> Path:
        """Return the absolute path for a result of `to_stored_path`."""
        return Path(os.path.normpath(self.common / stored))

    @cached_property
    def config_entries(self) -> list[tuple[str, str]]:
        """Git's settings in the order that it reads them. A key may occur more than once."""
        return read_config(self.plain_git)

    @cached_property
    def config(self) -> dict[str, str]:
        """Git's settings, with the last value of each key. Git lowercases sections and names."""
        return dict(self.config_entries)

    def forget_config(self) -> None:
        """Read git's settings again when they are next needed."""
        for name in ("config_entries", "config"):
            vars(self).pop(name, None)

    def is_set(self, key: str) -> bool:
        """Whether a boolean git setting is true."""
        return is_on(self.config, key)

    def git_version(self) -> str:
        return self.git("version").text

    def ignored(self, paths: Sequence[str]) -> set[str]:
        """Return the paths that git ignores, or refuses to check, such as one beyond a symlink."""
        stdin = nul_terminated([f"./{path}" for path in paths])
        reply = self.git.with_globs()("check-ignore", "-z", "--stdin", stdin=stdin, ok=None)
        if reply.code in (0, 1):
            return {path.removeprefix("./") for path in reply.fields}
        if len(paths) == 1:
            return set(paths)
        return {path for path in paths if self.ignored([path])}

    def branch(self) -> str | None:
        """Return the checkout's current branch, or None if HEAD is detached."""
        ref = self.git("symbolic-ref", "-q", "HEAD", ok=(0, 1)).text
        return ref.removeprefix("refs/heads/") or None

    def commit(self, revision: str) -> str | None:
        """Return the id of the commit that a revision names, or None. It may be user input."""
        name = f"{revision}^{{commit}}"
        reply = self.git("rev-parse", "-q", "--verify", "--end-of-options", name, ok=None)
        return reply.text or None

    def tip(self, branch: str) -> str | None:
        """Return a branch's commit, or None if there is no such branch."""
        return self.objects.resolve(f"refs/heads/{branch}^{{commit}}")

    def is_branch_name(self, name: str) -> bool:
        well_formed = not self.git("check-ref-format", f"refs/heads/{name}", ok=None).code
        return well_formed and name != "HEAD" and not name.startswith("-")

    def conflicting_branch(self, name: str) -> str | None:
        """Return a branch that prevents creating `name`: `a` and `a/b` cannot both exist."""
        for ref in self.refs("refs/heads"):
            branch = ref.removeprefix("refs/heads/")
            if name.startswith(f"{branch}/") or branch.startswith(f"{name}/"):
                return branch
        return None

    def contains(self, tip: str, commit: str) -> bool:
        """Whether `commit` is `tip` or an ancestor of it. False if either does not exist."""
        if self.objects.resolve(f"{tip}^{{commit}}") == commit:
            return True
        reply = self.git("merge-base", "--is-ancestor", commit, tip, ok=None)
        if reply.code > 1 and "not a valid" not in reply.error.lower():
            raise failure("merge-base", reply)
        return not reply.code

    def merge_base(self, one: str, other: str) -> str | None:
        return self.git("merge-base", one, other, ok=None).text or None

    def refs(self, *prefixes: str) -> dict[str, str]:
        """Return the object id of each ref below these prefixes."""
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).text
        return dict(line.split(" ") for line in lines.splitlines())

    def create_branch(self, name: str, commit: str) -> None:
        self.git("update-ref", "-m", "agentkit: created", f"refs/heads/{name}", commit, "")

    def swap_branch(self, name: str, old: str | None, new: str | None) -> bool:
        """Create, move or delete a branch, only if it is still at `old`. None means no branch.

        Return False if the branch has moved, or if another git holds its lock.
        """
        ref = f"refs/heads/{name}"
        change = (ref, new, old or "") if new else ("-d", ref, old or "")
        with locked(self.state / "locks" / "refs"):
            lock = self.common / f"{ref}.lock"
            with suppress(OSError):
                if lock.read_text().strip() == new:  # left by an attempt that was killed
                    lock.unlink()
            options = ("--no-deref", "--create-reflog", "-m", "agentkit")
            reply = self.git("update-ref", *options, *change, ok=None)
        if reply.code and not re.search(r"cannot lock ref|\.lock'", reply.error):
            raise failure("update-ref", reply)
        return not reply.code

    def set_ref(self, ref: str, commit: str) -> None:
        """Move a ref under refs/agentkit/. Its reflog keeps what it held before."""
        self._write_refs([ref], [f"update {ref}", commit, ""])

    def delete_refs(self, refs: Iterable[str]) -> bool:
        """Delete refs under refs/agentkit/, all or none. Return whether they were deleted."""
        names = list(refs)
        try:
            self._write_refs(names, [part for ref in names for part in (f"delete {ref}", "")])
        except GitError as error:
            if error.code not in ("git-failed", "disk-full"):
                raise
            return False
        return True

    def _write_refs(self, refs: list[str], commands: list[str]) -> None:
        """Send `update-ref` these commands as one transaction."""
        with locked(self.state / "locks" / "refs"), self._ref_writer.session() as git:
            for ref in refs:
                self._remove_stale_lock(ref)
            git.send(nul_terminated(["start", *commands, "commit"]))
            while git.read_line() != b"commit: ok":
                continue

    def _remove_stale_lock(self, ref: str) -> None:
        # Only agentkit writes these refs, under the lock that we hold, so git's lock is stale.
        lock = self.common / f"{ref}.lock"
        if ref.startswith(PRIVATE_REFS) and lock.is_file():
            lock.unlink(missing_ok=True)

    def exclude(self, patterns: Iterable[str]) -> None:
        """Make git ignore these patterns through `info/exclude`, which is not tracked."""
        path = self.common / "info" / "exclude"
        with locked(self.state / "locks" / "exclude"):
            present = path.read_bytes() if path.exists() else b""
            missing = [p for p in map(os.fsencode, patterns) if p not in present.splitlines()]
            if missing:
                path.parent.mkdir(exist_ok=True)
                if present and not present.endswith(b"\n"):
                    present += b"\n"
                rewrite(path, present + b"\n".join(missing) + b"\n")

    def tracked(self, paths: Sequence[str]) -> set[str]:
        """Return the checkout's tracked files that match these names, folders and globs."""
        if not paths:
            return set()
        return set(self.git.with_globs()("ls-files", "-z", "--", *paths).fields)

    def is_pristine(self, checkout: Path, *paths: str) -> bool:
        """Whether these files are tracked and have no uncommitted changes."""
        git = self.git.with_cwd(checkout)
        options = ("--porcelain", "-z", "--no-renames", "--ignored", "-uall")
        changed = {field[3:] for field in git("status", *options, "--", *paths).fields}
        return changed == conversions.falsely_modified(git, changed)


def read_config(git: Git, content: bytes = b"") -> list[tuple[str, str]]:
    """Return the settings in a config file's `content`, or else all that this git sees.

    They are in order, and a key with no value is true.
    """
    source = ("--no-includes", "--file", "-") if content else ()
    fields = git("config", "-lz", *source, stdin=content).fields
    entries = (field.partition("\n") for field in fields)
    return [(key, value if separator else "true") for key, separator, value in entries]


def is_on(config: Mapping[str, str], key: str) -> bool:
    """Whether a boolean setting is true. An unset key is false."""
    return config.get(key, "").lower() not in ("", "false", "no", "off", "0")


def create(folder: Path, env: Mapping[str, str], name: str, email: str, message: str) -> None:
    """Create a repository in a folder, with all of the folder's files in its first commit."""
    git = Git.at(folder, env).quiet()
    git("init", "-q", "-b", "main")
    for key, value in (("user.name", name), ("user.email", email), ("commit.gpgSign", "false")):
        git("config", key, value)
    git("add", "-A")
    git("commit", "-qm", message)


def _not_usable(cwd: Path, error: str) -> UsageError:
    if "not a git repository" in error:
        hint = "go to your project's folder, or run `git init` and make a first commit"
        return UsageError("not-a-repository", f"{cwd} is not in a git repository", hint)
    if "work tree" in error:
        return UsageError(
            "no-checkout",
            f"{cwd} is not in a checkout",
            "run this command inside the repository's working tree",
        )
    return UsageError("unusable-repository", " ".join(error.split()))
