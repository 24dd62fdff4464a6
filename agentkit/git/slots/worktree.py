"""A linked worktree that agentkit owns: making it, proving that it is ours, and resetting it."""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agentkit.files import locked, remove_tree, unprotect
from agentkit.git import conversions, crypt_keys, diffs, sealing, submodules, trees
from agentkit.git.command import Git, GitError, terminated
from agentkit.git.links import SLOT_MARK, git_dir_of, target_of
from agentkit.git.repository import Repository
from agentkit.git.slots import slot_damage

_HONEST_INDEX = (
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.trustCtime=true",
    "core.safecrlf=false",
    "index.skipHash=false",
    "submodule.recurse=false",
)
_SETTINGS_AS_BUILT = "agentkit-settings"
_LAST_CHECKOUT = "agentkit-checkout"
"""A file with the commit of the last reset, and a digest of the settings that converted it."""
_LAID = "agentkit-laid"
_LEFT_BY_A_WORKER = (
    _LAID,
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "index.lock",
    "HEAD.lock",
    "BISECT_LOG",
    "BISECT_START",
)


class Worktree:
    def __init__(self, repo: Repository, path: Path, index: Path) -> None:
        self.repo = repo
        self.path = path
        self.index = index
        """The index as the last reset left it. A worker can flag or damage its own, not this."""
        self._is_index_checked = False

    def git_dir(self) -> Path | None:
        """Its git dir, if the links in both directions hold and stay in this repository."""
        try:
            forward = git_dir_of(self.path)
            back = target_of(f"{forward}/gitdir")
        except (OSError, ValueError):
            return None
        # It is asked before every git call, and paths as text are several times as quick.
        ours = os.path.dirname(forward) == f"{self.repo.common}/worktrees"
        whole = os.path.exists(f"{forward}/{SLOT_MARK}") and os.path.isfile(f"{forward}/HEAD")
        linked = back == f"{self.path}/.git" and not self.path.is_symlink()
        return forward if ours and whole and linked else None

    def is_someone_elses(self) -> bool:
        """Whether the folder is a live worktree that agentkit did not make."""
        try:
            forward = Path(target_of(f"{self.path}/.git"))
        except (OSError, ValueError):
            return False
        is_git_dir = (forward / "HEAD").exists()
        return is_git_dir and not (forward / SLOT_MARK).exists()

    def was_moved(self) -> bool:
        """Whether the repository has been moved since this worktree was built."""
        return slot_damage.former_git_dir(self.repo, self.path) is not None

    def damage(self) -> str | None:
        """What is wrong with the files that git keeps for it, if anything."""
        for git_dir in slot_damage.git_dirs_marked(self.repo, self.index.stem):
            if file := slot_damage.damaged_file(git_dir):
                return f"{file} is damaged"
        if self.index.exists() and not slot_damage.is_whole_index(self.index):
            return f"{self.index} is damaged"
        if self.git_dir() is None:
            return "it is no longer linked to this repository"
        if self._is_refused_by_git():
            return "git cannot read its HEAD or its settings"
        if not self.can_be_worked_in():
            return f"{self.own_index()} is damaged"
        return None

    def can_be_worked_in(self) -> bool:
        """Whether a worker's git would find its git dir and read its index."""
        if self.git_dir() is None:
            return False
        if slot_damage.is_whole_index(self.own_index()):
            return True
        # The worker's git may be set to write no checksum.
        return not self.git()("ls-files", "--", ".gitignore", ok=None).code

    def drop_damaged_git_dir(self, *, ask_git: bool = False) -> bool:
        """Remove its git dir if that is damaged. The files stay, and the next reset rebuilds it.

        With `ask_git`, this takes a process and finds all damage that makes git refuse it.
        """
        with locked(self.repo.state / "locks" / "worktrees"):
            marked = slot_damage.git_dirs_marked(self.repo, self.index.stem)
            damaged = {git_dir for git_dir in marked if slot_damage.damaged_file(git_dir)}
            own = self.git_dir()
            if ask_git and own and self._is_refused_by_git():
                damaged.add(own)
            for git_dir in damaged:
                remove_tree(git_dir)
        return bool(damaged)

    def _is_refused_by_git(self) -> bool:
        return bool(self.git()("rev-parse", "-q", "--verify", "HEAD^{tree}", ok=None).code)

    def repair_index(self, base: str | None) -> None:
        """Replace agentkit's index with one of `base` if it is damaged or missing."""
        if self._is_index_checked or slot_damage.is_whole_index(self.index):
            self._is_index_checked = True
            return
        remove_tree(self.index)
        if base is None:
            return
        with trees.scratch(self.repo) as folder:
            git = self.git_on(self.git_dir() or self.repo.common).with_index(folder / "index")
            git("read-tree", base)
            if git("config", "--bool", "core.sparseCheckout", ok=None).text == "true":
                git("sparse-checkout", "reapply")  # or the files outside it would count as deleted
            (folder / "index").replace(self.index)

    def git(self) -> Git:
        git_dir = self.git_dir()
        if git_dir is None:
            raise GitError("broken-worktree", f"{self.path} is no longer a worktree of ours")
        return self.git_on(git_dir)

    def git_on(self, git_dir: Path) -> Git:
        return self.repo.git.configured(*_HONEST_INDEX).on(git_dir, self.path)

    def reset(self, commit: str, keep: Sequence[str]) -> bool:
        """Make the files exactly this commit's, but for `keep`. The caller has saved the rest.

        False if it had to be built anew, so that `keep` is gone too.
        """
        self.repair_index(None)
        git_dir = self.git_dir()
        is_sound = git_dir and _own_settings(git_dir) == _read(git_dir / _SETTINGS_AS_BUILT)
        if not is_sound:
            self._rebuild(commit)
        try:
            self._check_out(commit, keep)
        except GitError as error:
            if error.code != "git-failed":
                raise
            self._rebuild(commit)  # read-only folders, a damaged HEAD: anything a worker can do
            self._check_out(commit, keep)
            return False
        return bool(is_sound)

    def lay(self, commit: str) -> None:
        """Put a commit's files in place as uncommitted work."""
        self.git()("read-tree", "--reset", "-u", commit)
        (git_dir_of(self.path) / _LAID).write_text(commit)
        if self.repo.crypt.keys:
            sealing.reveal(self.repo, self.path, self.head() or commit, commit)

    def laid(self) -> str | None:
        """What `lay` was last given, since the last reset."""
        git_dir = self.git_dir()
        if git_dir is None:
            return None
        return _read(git_dir / _LAID).decode(errors="replace") or None

    def write_missing(self, commit: str, paths: list[str]) -> None:
        """Write these files of a commit without staging them. Existing files stay as they are."""
        with trees.scratch(self.repo) as folder:
            git = self.git().configured("core.sparseCheckout=false").with_index(folder / "index")
            git("read-tree", commit)
            git("checkout-index", "-q", "-z", "--stdin", stdin=terminated(paths), ok=None)
        if self.repo.crypt.keys:
            sealing.reveal(self.repo, self.path, f"{commit}^", commit)

    def stage(self, tree: str, *, on: str) -> None:
        """Look as a checkout does just before `git commit`: HEAD is `on`, and `tree` is staged."""
        self.detach(on)
        self.lay(tree)

    def staged_tree(self) -> str:
        return self.git()("write-tree").text

    def own_index(self) -> Path:
        return git_dir_of(self.path) / "index"

    def config_digest(self) -> str:
        """Of git's settings, less the sections that everyday commands write as they go."""
        files = [self.repo.common / "config"]
        if git_dir := self.git_dir():
            files.append(git_dir / "config.worktree")
        text = b"".join(map(_read, files))
        sections = re.split(rb"(?m)^(?=\[)", text)
        kept = (s for s in sections if not s.startswith((b"[branch ", b"[submodule", b"[lfs")))
        return hashlib.sha256(b"".join(kept)).hexdigest()

    def untracked(self) -> list[str]:
        """Ignored ones too. A folder that is untracked as a whole counts as one."""
        return self.git()("ls-files", "-z", "--others", "--directory").fields

    def head(self) -> str | None:
        git_dir = self.git_dir()
        if git_dir is None:
            return None
        text = _read(git_dir / "HEAD").decode(errors="replace").strip()
        if text.isalnum():
            return text
        return self.git()("rev-parse", "-q", "--verify", "HEAD", ok=None).text or None

    def detach(self, commit: str) -> None:
        self.git()("update-ref", "--no-deref", "HEAD", commit)

    def forget_commits(self) -> None:
        """Empty the reflog of HEAD."""
        git_dir = git_dir_of(self.path)
        remove_tree(git_dir / "logs")
        if _has_reftable(git_dir):
            self.git()("reflog", "expire", "--expire=all", "HEAD", ok=None)

    def awaiting_rebase(self) -> list[str]:
        """Commits with work that a stopped rebase has yet to put back into the files."""
        git_dir = self.git_dir()
        if git_dir is None:
            return []
        files = (*git_dir.glob("rebase-*/orig-head"), *git_dir.glob("rebase-*/autostash"))
        named = (_read(file).decode(errors="replace").strip() for file in files)
        commits = [commit for commit in named if self.repo.objects.resolve(commit)]
        return [commit for commit in commits if commit != self.head()] if commits else []

    def own_commits(self) -> tuple[str, ...]:
        """The commits that were made here since the last reset."""
        git_dir = self.git_dir()
        if git_dir and _has_reftable(git_dir):
            options = ("-g", "-s", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
            moves = reversed(self.git()("log", *options, ok=None).text.splitlines())
            parts = (move.partition(" ") for move in moves)
            return tuple(commit for commit, _, how in parts if how.startswith("commit"))
        if git_dir is None or not (git_dir / "logs" / "HEAD").is_file():
            return ()
        lines = (git_dir / "logs" / "HEAD").read_text(errors="replace").splitlines()
        entries = (re.match(r"\w+ ([0-9a-f]{40,64}) .*\tcommit", line) for line in lines)
        return tuple(entry[1] for entry in entries if entry)

    def branch(self) -> str | None:
        """The branch that is checked out here. After a reset there is none."""
        git_dir = self.git_dir()
        if git_dir is None or not (git_dir / "HEAD").read_bytes().startswith(b"ref: "):
            return None
        return self.git()("symbolic-ref", "-q", "--short", "HEAD", ok=None).text or None

    def remove(self) -> None:
        """Remove the folder and its entry. `git worktree prune` would take the user's too."""
        with locked(self.repo.state / "locks" / "worktrees"):
            for git_dir in (self.repo.common / "worktrees").glob("*"):
                if self._registers_this(git_dir):
                    remove_tree(git_dir)
        remove_tree(self.path)
        self.index.unlink(missing_ok=True)

    def _registers_this(self, git_dir: Path) -> bool:
        mark = _read(git_dir / SLOT_MARK)
        if mark.isdigit():
            return mark.decode() == self.index.stem
        with suppress(OSError, ValueError):
            return target_of(f"{git_dir}/gitdir") == f"{self.path}/.git"
        return False

    def _rebuild(self, commit: str) -> None:
        self.remove()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with locked(self.repo.state / "locks" / "worktrees"):
            options = ("-q", "--detach", "--no-checkout")
            self.repo.git("worktree", "add", *options, str(self.path), commit)
            git_dir = git_dir_of(self.path)
            (git_dir / _SETTINGS_AS_BUILT).write_bytes(_own_settings(git_dir))
            (git_dir / SLOT_MARK).write_text(self.index.stem)

    def _check_out(self, commit: str, keep: Sequence[str]) -> None:
        git = self.git()
        git_dir = git_dir_of(self.path)
        for name in _LEFT_BY_A_WORKER:
            remove_tree(git_dir / name)
        self.forget_commits()
        (git_dir / "index").unlink(missing_ok=True)
        crypt_keys.link(self.repo.crypt.keys, git_dir)
        settings = self._conversion_settings()
        # Without an index, git writes every file again.
        if self.index.exists() and self._converts_as_before(git_dir, commit, settings):
            # With its mtime: git goes by it to find edits that kept a file's size and second.
            shutil.copy2(self.index, git_dir / "index")
        (git_dir / _LAST_CHECKOUT).unlink(missing_ok=True)
        git("checkout", "-q", "--force", "--detach", commit)
        clean = ("clean", "-qffdx", *(f"--exclude=/{path.strip('/')}" for path in keep))
        if git(*clean, ok=None).code:
            unprotect(self.path)
            git(*clean)
        submodules.fill(git, self.repo.checkout)
        staging = self.index.with_suffix(".new")
        shutil.copy2(git_dir / "index", staging)
        staging.replace(self.index)
        (git_dir / _LAST_CHECKOUT).write_text(f"{self.repo.objects.require(commit)} {settings}")

    def _conversion_settings(self) -> str:
        """A digest of what decides, besides .gitattributes files, how git writes files."""
        repo, prefixes = self.repo, ("filter.", "core.autocrlf", "core.eol", "core.attributesfile")
        config = [entry for entry in repo.config.items() if entry[0].startswith(prefixes)]
        state = (config, list(repo.crypt.keys), _read(repo.common / "info" / "attributes"))
        return hashlib.sha256(ascii(state).encode()).hexdigest()

    def _converts_as_before(self, git_dir: Path, commit: str, settings: str) -> bool:
        """Whether the files of the last reset are still as a new checkout would write them.

        Git does not rewrite a file when only its attributes change, or git-crypt is unlocked.
        """
        recorded = _read(git_dir / _LAST_CHECKOUT).decode(errors="replace")
        last, _, last_settings = recorded.partition(" ")
        if last_settings != settings or not self.repo.objects.resolve(last):
            return False
        changes = diffs.changes(self.repo, last, commit, renames=False)
        return not any(conversions.is_attributes_file(change.path) for change in changes)


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _has_reftable(git_dir: Path) -> bool:
    """Reflogs are then not in files of their own."""
    return (git_dir / "reftable").is_dir()


def _own_settings(git_dir: Path) -> bytes:
    """What a worker's `git sparse-checkout` would pass on to the next task."""
    return _read(git_dir / "config.worktree") + _read(git_dir / "info" / "sparse-checkout")
