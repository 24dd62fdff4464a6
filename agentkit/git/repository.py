"""A repository: where its parts are, its settings and its refs."""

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
from agentkit.git.command import Git, GitError, failure, terminated
from agentkit.git.crypt import Crypt
from agentkit.git.links import SLOT_MARK, git_dir_of
from agentkit.git.objects import Objects

PRIVATE_REFS = "refs/agentkit/"


class Repository:
    def __init__(self, common: Path, home: Path, checkout: Path, env: Mapping[str, str]) -> None:
        self.common = common
        """The git dir that all worktrees share."""
        self.home = home
        """The main worktree, or the git dir where there is none."""
        self.checkout = checkout
        """The user's worktree that agentkit was called from; never a slot."""
        self.state = common / "agentkit"
        self.plain_git = Git.at(checkout, env)
        keys = crypt_keys.find((git_dir_of(checkout), common))
        filters = crypt_keys.filter_commands(keys, self.config) if keys else {}
        self.git = self.plain_git.quiet().configured(
            *(f"{setting}={command}" for setting, command in filters.items()),
            *(f"filter.{name}.required=true" for name in keys),
        )
        self.objects = Objects(self.git)
        self.crypt = Crypt(self.git, self.objects, common, keys, filters)
        self._ref_writer = Batch(self.git, "update-ref", "--create-reflog", "-z", "--stdin")

    @classmethod
    def find(cls, cwd: Path, env: Mapping[str, str]) -> "Repository":
        asked = ("--path-format=absolute", "--git-common-dir", "--git-dir", "--show-toplevel")
        reply = Git.at(cwd, env)("rev-parse", *asked, ok=None)
        if reply.code:
            raise _not_usable(cwd, reply.error)
        lines = reply.text.split("\n")
        if lines[0] == asked[0]:
            raise UsageError("old-git", "this git is too old", "install git 2.39 or newer")
        if len(lines) > len(asked[1:]):  # a path has a newline, so each is asked for by itself
            lines = [Git.at(cwd, env)("rev-parse", asked[0], one).text for one in asked[1:]]
        common, git_dir, top = (Path(os.path.realpath(line)) for line in lines)
        home = top if git_dir == common else common.parent if common.name == ".git" else common
        return cls(common, home, home if (git_dir / SLOT_MARK).exists() else top, env)

    def steady(self) -> AbstractContextManager[None]:
        """Held to read the checkout's files, and to land there: git removes what it replaces."""
        return locked(self.state / "locks" / "files")

    def stored(self, path: Path) -> str:
        """A path as it is stored: relative, so that the repository can be moved or copied."""
        return os.path.relpath(path, self.common)

    def restored(self, stored: str) -> Path:
        return Path(os.path.normpath(self.common / stored))

    @cached_property
    def config_entries(self) -> list[tuple[str, str]]:
        """Git's settings in the order that it reads them. A key may occur more than once."""
        return read_config(self.plain_git)

    @cached_property
    def config(self) -> dict[str, str]:
        return dict(self.config_entries)

    def forget_config(self) -> None:
        """Read git's settings again when they are next needed."""
        for name in ("config_entries", "config"):
            vars(self).pop(name, None)

    def is_set(self, key: str) -> bool:
        return is_on(self.config, key)

    def git_version(self) -> str:
        return self.git("version").text

    def ignored(self, paths: Sequence[str]) -> set[str]:
        """A path that git will not judge, such as one beyond a symlink, counts as ignored."""
        git = self.git.with_globs()
        asked = terminated([f"./{path}" for path in paths])
        reply = git("check-ignore", "-z", "--stdin", stdin=asked, ok=None)
        if reply.code in (0, 1):
            return {path.removeprefix("./") for path in reply.fields}
        return set(paths) if len(paths) == 1 else {p for p in paths if self.ignored([p])}

    def branch(self) -> str | None:
        """The checkout's current branch; None where HEAD is detached."""
        ref = self.git("symbolic-ref", "-q", "HEAD", ok=(0, 1)).text
        return ref.removeprefix("refs/heads/") or None

    def commit(self, revision: str) -> str | None:
        name = f"{revision}^{{commit}}"
        return (
            self.git("rev-parse", "-q", "--verify", "--end-of-options", name, ok=None).text or None
        )

    def tip(self, branch: str) -> str | None:
        return self.objects.resolve(f"refs/heads/{branch}^{{commit}}")

    def is_branch_name(self, name: str) -> bool:
        well_formed = not self.git("check-ref-format", f"refs/heads/{name}", ok=None).code
        return well_formed and name != "HEAD" and not name.startswith("-")

    def branch_in_the_way(self, name: str) -> str | None:
        """A branch `a` and a branch `a/b` exclude each other."""
        branches = (ref.removeprefix("refs/heads/") for ref in self.refs("refs/heads"))
        return next(
            (b for b in branches if name.startswith(f"{b}/") or b.startswith(f"{name}/")), None
        )

    def contains(self, tip: str, commit: str) -> bool:
        """False too if either no longer exists, but not because git failed to tell."""
        if self.objects.resolve(f"{tip}^{{commit}}") == commit:
            return True
        reply = self.git("merge-base", "--is-ancestor", commit, tip, ok=None)
        if reply.code > 1 and "not a valid" not in reply.error.lower():
            raise failure("merge-base", reply)
        return not reply.code

    def merge_base(self, one: str, other: str) -> str | None:
        return self.git("merge-base", one, other, ok=None).text or None

    def refs(self, *prefixes: str) -> dict[str, str]:
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).text
        return dict(line.split(" ") for line in lines.splitlines())

    def create_branch(self, name: str, commit: str) -> None:
        self.git("update-ref", "-m", "agentkit: created", f"refs/heads/{name}", commit, "")

    def swap_branch(self, name: str, old: str | None, new: str | None) -> bool:
        """Create, move or delete a branch only if it is still at `old`; None stands for no branch.

        Returns False if it has moved, or if another git holds its lock.
        """
        ref = f"refs/heads/{name}"
        change = (ref, new, old or "") if new else ("-d", ref, old or "")
        with locked(self.state / "locks" / "refs"):
            lock = self.common / f"{ref}.lock"
            with suppress(OSError):
                if lock.read_text().strip() == new:  # left by an earlier try that was killed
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
        """Delete refs under refs/agentkit/; False if git would not, which leaves them all."""
        names = list(refs)
        try:
            self._write_refs(names, [part for ref in names for part in (f"delete {ref}", "")])
        except GitError as error:
            if error.code not in ("git-failed", "disk-full"):
                raise
            return False
        return True

    def _write_refs(self, refs: list[str], commands: list[str]) -> None:
        with locked(self.state / "locks" / "refs"), self._ref_writer.session() as git:
            for ref in refs:
                self._unlock(ref)
            git.send(terminated(["start", *commands, "commit"]))
            while git.read_line() != b"commit: ok":
                continue

    def _unlock(self, ref: str) -> None:
        # Only agentkit writes these refs, and only under its own lock: this one is left over.
        lock = self.common / f"{ref}.lock"
        if ref.startswith(PRIVATE_REFS) and lock.is_file():
            lock.unlink(missing_ok=True)

    def exclude(self, patterns: Iterable[str]) -> None:
        """Have git ignore these, without touching a tracked file."""
        path = self.common / "info" / "exclude"
        with locked(self.state / "locks" / "exclude"):
            present = path.read_bytes() if path.exists() else b""
            missing = [p for p in map(os.fsencode, patterns) if p not in present.splitlines()]
            if missing:
                path.parent.mkdir(exist_ok=True)
                gap = b"\n" if present and not present.endswith(b"\n") else b""
                rewrite(path, present + gap + b"\n".join(missing) + b"\n")

    def tracked(self, paths: Sequence[str]) -> set[str]:
        """The checkout's tracked files among these names, folders and globs."""
        git = self.git.with_globs()
        return set(git("ls-files", "-z", "--", *paths).fields) if paths else set()

    def is_pristine(self, checkout: Path, path: str) -> bool:
        """Whether a file is tracked and just as it was committed."""
        git = self.git.with_cwd(checkout)
        options = ("--porcelain", "-z", "--no-renames", "--ignored", "-uall")
        changed = {field[3:] for field in git("status", *options, "--", path).fields}
        return changed == conversions.falsely_modified(git, changed)


def read_config(git: Git) -> list[tuple[str, str]]:
    """The settings that this git sees. A key with no value is true."""
    entries = (field.partition("\n") for field in git("config", "-lz").fields)
    return [(key, value if separator else "true") for key, separator, value in entries]


def is_on(config: Mapping[str, str], key: str) -> bool:
    return config.get(key, "").lower() not in ("", "false", "no", "off", "0")


def create(folder: Path, env: Mapping[str, str], name: str, email: str, message: str) -> None:
    """Make a new repository of a folder, with all of its files in a first commit."""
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
        return UsageError("no-checkout", f"{cwd} is not in a checkout", "run this from a worktree")
    return UsageError("unusable-repository", " ".join(error.split()))
