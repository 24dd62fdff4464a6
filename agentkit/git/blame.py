"""Find the commit that wrote a line, or the commits that changed a file."""

import os
from pathlib import Path
from typing import NamedTuple

from agentkit.core.errors import UsageError
from agentkit.git.command import Git, failure
from agentkit.git.quoted_paths import unquote_path
from agentkit.git.repository import Repository


class FileCommit(NamedTuple):
    """A commit, and the files of interest that it changed."""

    commit: str
    paths: list[str]
    """The names that the files had in this commit."""


class WorktreePath(NamedTuple):
    """A file or folder in the worktree of the current directory, which may be a slot."""

    git: Git
    path: str

    @classmethod
    def find(cls, repo: Repository, cwd: Path, name: str) -> "WorktreePath":
        """Resolve `name` against `cwd`. Raise `UsageError` if it is outside the worktree."""
        top = os.path.realpath(repo.git.with_cwd(cwd)("rev-parse", "--show-toplevel").text)
        # Git tracks a symlink itself, so resolve only its parent folders.
        folder, last = os.path.split(os.path.normpath(cwd / name))
        full = Path(os.path.realpath(folder), last)
        if not full.is_relative_to(top):
            hint = "name a file inside this repository"
            raise UsageError("outside-repository", f"{name} is outside {top}", hint)
        return cls(repo.git.with_cwd(Path(top)), str(full.relative_to(top)))

    @property
    def file(self) -> Path:
        return self.git.cwd / self.path

    def line(self, number: int) -> FileCommit | None:
        """Return the commit that wrote a line of the file on disk, or None if it is uncommitted."""
        options = ("--porcelain", "--no-textconv", f"-L{number},{number}", "--", self.path)
        git = self.git.configured("core.quotePath=false")
        reply = git("blame", *options, ok=None)
        if "object name list" in reply.error:  # blame.ignoreRevsFile names a missing file
            reply = git("blame", "--no-ignore-revs-file", *options, ok=None)
        if "no such path" in reply.error or "no such ref" in reply.error:
            return None
        if reply.code:
            raise failure("blame", reply)
        first, *headers = reply.out.split(b"\n")
        commit = first.split()[0].decode()
        if not commit.strip("0"):
            return None
        header = next(line for line in headers if line.startswith(b"filename "))
        name = unquote_path(header.removeprefix(b"filename "))
        return FileCommit(commit, [os.fsdecode(name)])

    def history(self) -> list[FileCommit]:
        """Return the commits that changed the path, newest first. Follow renames, not copies."""
        if self.git("rev-parse", "-q", "--verify", "HEAD", ok=None).code:
            return []
        if self.file.is_dir():
            rename_options = ("--no-follow", "--no-renames")
        else:
            rename_options = ("--follow", "-M")
        options = ("-z", "--format=%H", "--raw", "--root", "--no-show-signature", "--no-color")
        fields = iter(self.git("log", *options, *rename_options, "HEAD", "--", self.path).fields)
        revisions: list[FileCommit] = []
        for field in fields:
            if not field.lstrip().startswith(":"):
                revisions.append(FileCommit(field.strip(), []))
                continue
            status = field.rpartition(" ")[2][0]
            if status in "RC":
                next(fields)  # the source's path
            revisions[-1].paths.append(next(fields))
            if status == "C":
                break
        return [revision for revision in revisions if revision.paths]
