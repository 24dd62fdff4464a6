"""A slot's linked worktree: verify that it is intact, reset it, and see what a worker did to it.

A slot has two git dirs. Only agentkit uses the real one. From a reset until the slot is released,
its `.git` file names the private one, so that every other git command there uses that.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from agentkit.files import locked, remove_tree
from agentkit.git import sealing, trees
from agentkit.git.command import Git, GitError, nul_terminated
from agentkit.git.links import SLOT_MARK, git_dir_of, read_link_file, real_git_dir
from agentkit.git.repository import Repository
from agentkit.git.slots import git_dirs, reset, slot_damage
from agentkit.git.slots.private_dir import PrivateGitDir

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
        """Return its real git dir, or None unless the two are linked within this repository."""
        # This runs before every git call, and strings are several times faster than `Path`.
        link, all_git_dirs = f"{self.path}/.git", f"{self.repo.common}/worktrees"
        try:
            git_dir = real_git_dir(read_link_file(link, f"{all_git_dirs}/"))
            link_back = read_link_file(f"{git_dir}/gitdir", link)
        except (OSError, ValueError):
            return None
        is_ours = os.path.dirname(git_dir) == all_git_dirs
        is_whole = os.path.exists(f"{git_dir}/{SLOT_MARK}") and os.path.isfile(f"{git_dir}/HEAD")
        is_linked = link_back == link and not (os.path.islink(link) or self.path.is_symlink())
        if is_ours and is_whole and is_linked:
            return Path(git_dir)
        return None

    def private(self) -> PrivateGitDir | None:
        """Return its private git dir if that exists, even if the `.git` file does not name it."""
        git_dir = self.git_dir()
        for real in [git_dir] if git_dir else slot_damage.git_dirs_marked(self.repo, self._name):
            private = PrivateGitDir(self.repo, real)
            if private.path.is_dir():
                return private
        return None

    def require_private(self) -> PrivateGitDir:
        """Like `private`, but raise `GitError` if there is none."""
        private = self.private()
        if private is None:
            raise GitError("broken-worktree", f"{self.path} has lost its git directory")
        return private

    def private_paths(self) -> tuple[Path, ...]:
        """Return the folders outside the slot that a command must be able to write to use git."""
        private = self.private()
        if private is None:
            return ()
        return tuple(path for path in (private.path, private.modules) if path.is_dir())

    def _linked_private(self) -> PrivateGitDir | None:
        """Return the private git dir, if git commands in the slot use it."""
        private = self.private()
        if private and self.git_dir() and git_dir_of(self.path) == private.path:
            return private
        return None

    def is_foreign(self) -> bool:
        """Whether the folder is a live worktree that agentkit did not make."""
        try:
            git_dir = Path(real_git_dir(read_link_file(f"{self.path}/.git")))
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
            return "the worktree is no longer linked to this repository"
        if self._is_refused_by_git():
            return "git cannot read the worktree's HEAD or config"
        if not self._has_readable_index():
            return f"{self.own_index()} is damaged"
        linked = git_dir_of(self.path)
        if linked != self.git_dir() and not self.can_be_worked_in():
            return f"{linked} is damaged"
        return None

    def has_private_git(self) -> bool:
        """Whether git commands in the slot would find a private git dir. This starts no process."""
        private = self._linked_private()
        return private is not None and private.is_whole()

    def can_be_worked_in(self) -> bool:
        """Whether a worker's git would find a private git dir, and read its config and index."""
        if not self.has_private_git():
            return False
        return self.require_private().has_valid_config() and self._has_readable_index()

    def _has_readable_index(self) -> bool:
        if slot_damage.is_valid_index(self.own_index()):
            return True
        # The worker's git may be set to write no checksum.
        return not self.git_on_own_index()("ls-files", "--", ".gitignore", ok=None).code

    def drop_damaged_git_dir(self, save: Callable[[], None], *, ask_git: bool = False) -> bool:
        """Delete its git dir if that is damaged, and return whether it was. The files stay.

        `save` is called first. The next reset rebuilds the worktree. `ask_git` costs a process,
        and finds all damage that makes git refuse the worktree.
        """
        with locked(self.repo.state / "locks" / "worktrees"):
            marked = slot_damage.git_dirs_marked(self.repo, self._name)
            damaged = {git_dir for git_dir in marked if slot_damage.damaged_file(git_dir)}
            own = self.git_dir()
            if ask_git and own and self._is_refused_by_git():
                damaged.add(own)
            if damaged:
                save()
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
        """Return a git for this worktree. Raise `GitError` if it has lost its git directory."""
        git_dir = self.git_dir()
        if git_dir is None:
            raise GitError(
                "broken-worktree", f"{self.path} is no longer a worktree of this repository"
            )
        return self.git_on(git_dir)

    def git_on(self, git_dir: Path) -> Git:
        """Return a git for this worktree's files that uses the given git dir."""
        return self.repo.git.configured(*_RELIABLE_INDEX_SETTINGS).on(git_dir, self.path)

    def reader(self) -> Repository:
        """Return the repository as it would be with the worker's objects added."""
        private = self.private()
        return private.reader() if private else self.repo

    def git_on_own_index(self) -> Git:
        """Return a git with the worker's index and objects, but not its refs, config or hooks."""
        return self.git()._replace(env=self.reader().git.env).with_index(self.own_index())

    def reset(self, commit: str, keep: Sequence[str], *, with_envelopes: bool = True) -> bool:
        """Make the files exactly those of `commit`, except `keep`, with a new private git dir.

        Unsaved work is lost. Return False if the worktree had to be rebuilt, which deletes `keep`
        too.
        """
        has_kept = self._reset_files(commit, keep, with_envelopes)
        private = PrivateGitDir(self.repo, git_dir_of(self.path))
        private.empty()
        private.build(self.repo.objects.require(f"{commit}^{{commit}}"))
        git_dirs.link(self.path, private.path)
        return has_kept

    def _reset_files(self, commit: str, keep: Sequence[str], with_envelopes: bool) -> bool:
        self.repair_index(None)
        git_dir = self.git_dir()
        is_reusable = git_dir is not None and git_dirs.has_original_settings(git_dir)
        if git_dir and is_reusable:
            git_dirs.restore_link(self.path, git_dir)
        else:
            self._rebuild(commit)
        check_out = partial(reset.check_out, self.repo, with_envelopes=with_envelopes)
        try:
            check_out(self.git(), self.index, commit, keep)
        except GitError as error:
            if error.code != "git-failed":
                raise
            self._rebuild(commit)  # read-only folders, a damaged HEAD: anything a worker can do
            check_out(self.git(), self.index, commit, keep)
            return False
        return is_reusable

    def delete_private(self) -> None:
        """Delete the private git dir, and make it an ordinary worktree again. The files stay."""
        git_dir, private = self.git_dir(), self.private()
        if git_dir and git_dir_of(self.path) != git_dir:
            git_dirs.restore_link(self.path, git_dir)
        if private is None:
            return
        # Without its git dir, a worktree that was added inside the slot would look like new files.
        for added in private.added_worktrees():
            with suppress(OSError, ValueError):
                folder = Path(read_link_file(f"{added}/gitdir")).parent
                if self.path in folder.parents and git_dir_of(folder) == added:
                    remove_tree(folder)
        private.delete()

    def apply_files(self, commit: str) -> None:
        """Check out a commit's files as staged changes, without moving HEAD."""
        self.git_on_own_index()("read-tree", "--reset", "-u", commit)
        Path(real_git_dir(str(git_dir_of(self.path))), git_dirs.LAID).write_text(commit)
        if self.repo.crypt.keys:
            sealing.decrypt_in_worktree(self.reader(), self.path, self.head() or commit, commit)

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
        self.require_private().detach(on)
        self.apply_files(tree)

    def staged_paths(self, tree: str) -> list[str]:
        """Return the paths at which the worker's index differs from `tree`."""
        options = ("--cached", "-z", "--name-only", "--no-renames", "--ita-invisible-in-index")
        return self.git_on_own_index()("diff-index", *options, tree, "--").fields

    def own_index(self) -> Path:
        """Return the path of the index that the worker's git uses."""
        return git_dir_of(self.path) / "index"

    def untracked(self) -> list[str]:
        """Return the untracked and ignored paths. A wholly untracked folder is one entry."""
        return self.git()("ls-files", "-z", "--others", "--directory").fields

    def head(self) -> str | None:
        """Return the commit of the worker's HEAD, or None. It may exist only in `reader`."""
        private = self._linked_private()
        if private:
            return private.resolve("HEAD")
        if self.git_dir() is None:
            return None
        return self.git()("rev-parse", "-q", "--verify", "HEAD", ok=None).text or None

    def awaiting_rebase(self) -> list[str]:
        """Return the commits with work that a stopped rebase has not yet applied to the files."""
        if self.git_dir() is None:
            return []
        git_dir = git_dir_of(self.path)
        files = (*git_dir.glob("rebase-*/orig-head"), *git_dir.glob("rebase-*/autostash"))
        named = (git_dirs.read_text(file).strip() for file in files)
        commits = [commit for commit in named if self.reader().objects.resolve(commit)]
        return [commit for commit in commits if commit != self.head()]

    def own_commits(self) -> tuple[str, ...]:
        """Return the commits that were made here since the last reset, oldest first."""
        private = self.private()
        moves = private.reflog("HEAD") if private else []
        return tuple(new for _, new, message in moves if message.startswith("commit"))

    def remove(self) -> None:
        """Delete the worktree, its git dir and agentkit's index."""
        git_dirs.delete(self.repo, self.path, self._name)
        self.index.unlink(missing_ok=True)

    def _rebuild(self, commit: str) -> None:
        self.remove()
        git_dirs.create(self.repo, self.path, self._name, commit)
