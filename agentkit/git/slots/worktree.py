"""A slot's linked worktree: verify that it is intact, reset it, and see what a worker did to it."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from agentkit.files import locked, remove_tree
from agentkit.git import sealing, trees
from agentkit.git.command import Git, GitError, nul_terminated
from agentkit.git.links import SLOT_MARK, git_dir_of, read_link_file
from agentkit.git.repository import Repository
from agentkit.git.slots import git_dirs, reset, slot_damage

_RELIABLE_INDEX_SETTINGS = (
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
"""Turn off the shortcuts with which git could miss an edit, or refuse a file."""


class Worktree:
    """The linked worktree of one slot. A worker may have damaged any part of it."""

    def __init__(self, repo: Repository, path: Path, index: Path) -> None:
        self.repo = repo
        self.path = path
        self.index = index
        """Agentkit's copy of the index, from the last reset. A worker changes only its own."""
        self._name = index.stem
        self._is_index_checked = False

    def git_dir(self) -> Path | None:
        """Return its git dir, or None unless the two link to each other within this repository."""
        try:
            git_dir = git_dir_of(self.path)
            link_back = read_link_file(f"{git_dir}/gitdir")
        except (OSError, ValueError):
            return None
        # This runs before every git call, and strings are several times faster than `Path`.
        is_ours = os.path.dirname(git_dir) == f"{self.repo.common}/worktrees"
        is_whole = os.path.exists(f"{git_dir}/{SLOT_MARK}") and os.path.isfile(f"{git_dir}/HEAD")
        is_linked = link_back == f"{self.path}/.git" and not self.path.is_symlink()
        if is_ours and is_whole and is_linked:
            return git_dir
        return None

    def is_foreign(self) -> bool:
        """Whether the folder is a live worktree that agentkit did not make."""
        try:
            git_dir = Path(read_link_file(f"{self.path}/.git"))
        except (OSError, ValueError):
            return False
        is_git_dir = (git_dir / "HEAD").exists()
        return is_git_dir and not (git_dir / SLOT_MARK).exists()

    def was_moved(self) -> bool:
        """Whether the repository has been moved since this worktree was built."""
        return slot_damage.former_git_dir(self.repo, self.path) is not None

    def damage(self) -> str | None:
        """Describe what is wrong with the files that git keeps for it, or return None."""
        for git_dir in slot_damage.git_dirs_marked(self.repo, self._name):
            if file := slot_damage.damaged_file(git_dir):
                return f"{file} is damaged"
        if self.index.exists() and not slot_damage.is_valid_index(self.index):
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
        if slot_damage.is_valid_index(self.own_index()):
            return True
        # The worker's git may be set to write no checksum.
        return not self.git()("ls-files", "--", ".gitignore", ok=None).code

    def drop_damaged_git_dir(self, *, ask_git: bool = False) -> bool:
        """Delete its git dir if that is damaged, and return whether it was. The files stay.

        The next reset rebuilds the worktree. `ask_git` costs a process, and finds all damage that
        makes git refuse the worktree.
        """
        with locked(self.repo.state / "locks" / "worktrees"):
            marked = slot_damage.git_dirs_marked(self.repo, self._name)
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
        """If agentkit's index is damaged or missing, rebuild it from `base`, or else delete it."""
        if self._is_index_checked or slot_damage.is_valid_index(self.index):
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
        """Return a git for this worktree. Raise `GitError` if it has lost its git dir."""
        git_dir = self.git_dir()
        if git_dir is None:
            raise GitError("broken-worktree", f"{self.path} is no longer a worktree of ours")
        return self.git_on(git_dir)

    def git_on(self, git_dir: Path) -> Git:
        """Return a git for this worktree's files that uses the given git dir."""
        return self.repo.git.configured(*_RELIABLE_INDEX_SETTINGS).on(git_dir, self.path)

    def reset(self, commit: str, keep: Sequence[str]) -> bool:
        """Make the files exactly those of `commit`, except `keep`. Unsaved work is lost.

        Return False if the worktree had to be rebuilt, which deletes `keep` too.
        """
        self.repair_index(None)
        git_dir = self.git_dir()
        is_reusable = git_dir is not None and git_dirs.has_original_settings(git_dir)
        if not is_reusable:
            self._rebuild(commit)
        try:
            reset.check_out(self.repo, self.git(), self.index, commit, keep)
        except GitError as error:
            if error.code != "git-failed":
                raise
            self._rebuild(commit)  # read-only folders, a damaged HEAD: anything a worker can do
            reset.check_out(self.repo, self.git(), self.index, commit, keep)
            return False
        return is_reusable

    def apply_files(self, commit: str) -> None:
        """Check out a commit's files as staged changes, without moving HEAD."""
        self.git()("read-tree", "--reset", "-u", commit)
        (git_dir_of(self.path) / git_dirs.LAID).write_text(commit)
        if self.repo.crypt.keys:
            sealing.decrypt_in_worktree(self.repo, self.path, self.head() or commit, commit)

    def applied_commit(self) -> str | None:
        """Return the commit that `apply_files` was last given since the last reset, if any."""
        git_dir = self.git_dir()
        if git_dir is None:
            return None
        return git_dirs.read_text(git_dir / git_dirs.LAID) or None

    def write_missing(self, commit: str, paths: list[str]) -> None:
        """Write these files of a commit without staging them. Existing files stay as they are."""
        with trees.scratch(self.repo) as folder:
            git = self.git().configured("core.sparseCheckout=false").with_index(folder / "index")
            git("read-tree", commit)
            git("checkout-index", "-q", "-z", "--stdin", stdin=nul_terminated(paths), ok=None)
        if self.repo.crypt.keys:
            sealing.decrypt_in_worktree(self.repo, self.path, f"{commit}^", commit)

    def stage(self, tree: str, *, on: str) -> None:
        """Set the worktree up as just before `git commit`: HEAD is `on`, and `tree` is staged."""
        self.detach(on)
        self.apply_files(tree)

    def staged_tree(self) -> str:
        return self.git()("write-tree").text

    def own_index(self) -> Path:
        """Return the path of the index that the worker's git uses."""
        return git_dir_of(self.path) / "index"

    def config_digest(self) -> str:
        """Return a digest of git's config, except the sections that everyday commands write."""
        files = [self.repo.common / "config"]
        if git_dir := self.git_dir():
            files.append(git_dir / "config.worktree")
        text = b"".join(map(git_dirs.read_bytes, files))
        sections = re.split(rb"(?m)^(?=\[)", text)
        kept = (s for s in sections if not s.startswith((b"[branch ", b"[submodule", b"[lfs")))
        return hashlib.sha256(b"".join(kept)).hexdigest()

    def untracked(self) -> list[str]:
        """Return the untracked and ignored paths. A wholly untracked folder is one entry."""
        return self.git()("ls-files", "-z", "--others", "--directory").fields

    def head(self) -> str | None:
        """Return HEAD's commit, or None if it cannot be read."""
        git_dir = self.git_dir()
        if git_dir is None:
            return None
        text = git_dirs.read_text(git_dir / "HEAD").strip()
        if text.isalnum():
            return text
        return self.git()("rev-parse", "-q", "--verify", "HEAD", ok=None).text or None

    def detach(self, commit: str) -> None:
        self.git()("update-ref", "--no-deref", "HEAD", commit)

    def forget_commits(self) -> None:
        """Empty the reflog of HEAD, from which `own_commits` reads."""
        reset.clear_reflog(self.git_on(git_dir_of(self.path)))

    def awaiting_rebase(self) -> list[str]:
        """Return the commits with work that a stopped rebase has not yet applied to the files."""
        git_dir = self.git_dir()
        if git_dir is None:
            return []
        files = (*git_dir.glob("rebase-*/orig-head"), *git_dir.glob("rebase-*/autostash"))
        named = (git_dirs.read_text(file).strip() for file in files)
        commits = [commit for commit in named if self.repo.objects.resolve(commit)]
        return [commit for commit in commits if commit != self.head()]

    def own_commits(self) -> tuple[str, ...]:
        """Return the commits that were made here since the last reset, oldest first."""
        git_dir = self.git_dir()
        if git_dir is None:
            return ()
        if git_dirs.has_reftable(git_dir):
            options = ("-g", "-s", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
            lines = self.git()("log", *options, ok=None).text.splitlines()
            moves = (line.partition(" ") for line in reversed(lines))
            return tuple(commit for commit, _, action in moves if action.startswith("commit"))
        reflog = git_dir / "logs" / "HEAD"
        if not reflog.is_file():
            return ()
        lines = reflog.read_text(errors="replace").splitlines()
        entries = (re.match(r"\w+ ([0-9a-f]{40,64}) .*\tcommit", line) for line in lines)
        return tuple(entry[1] for entry in entries if entry)

    def branch(self) -> str | None:
        """Return the branch that a worker has checked out here. After a reset there is none."""
        git_dir = self.git_dir()
        if git_dir is None or not (git_dir / "HEAD").read_bytes().startswith(b"ref: "):
            return None
        return self.git()("symbolic-ref", "-q", "--short", "HEAD", ok=None).text or None

    def remove(self) -> None:
        """Delete the worktree, its git dir and agentkit's index."""
        git_dirs.delete(self.repo, self.path, self._name)
        self.index.unlink(missing_ok=True)

    def _rebuild(self, commit: str) -> None:
        self.remove()
        git_dirs.create(self.repo, self.path, self._name, commit)
