"""The commit that git is about to make, as a hook sees it."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from agentkit.core.changes import Change, Hunk
from agentkit.git.command import Git
from agentkit.git.diffs import PATCH, read_changes, read_hunks
from agentkit.git.links import SLOT_MARK

# Under `commit -a` and `commit PATH`, only these say which index holds the commit.
_INHERITED = ("GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")
_DIFF = ("diff-index", "--cached", "--ita-invisible-in-index")


class Staged(NamedTuple):
    git: Git
    git_dir: Path
    checkout: Path
    """The user's worktree, where the settings are; never a slot."""
    in_slot: bool
    head: str | None

    @classmethod
    def find(cls, cwd: Path, env: Mapping[str, str]) -> "Staged":
        inherited = {name: env[name] for name in _INHERITED if name in env}
        git = Git.at(cwd, env).with_env(**inherited)
        asked = ("--absolute-git-dir", "--show-toplevel", "-q", "--verify", "HEAD")
        reply = git("rev-parse", *asked, ok=(0, 1))
        lines = reply.text.split("\n")
        head = None if reply.code else lines.pop()
        if len(lines) > 2:  # a path has a newline, so each is asked for by itself
            lines = [git("rev-parse", one).text for one in asked[:2]]
        git_dir, top = lines
        in_slot = Path(git_dir, SLOT_MARK).exists()
        checkout = Path(top)
        if in_slot:
            from agentkit.git.repository import Repository  # adds 5 ms to the hook

            checkout = Repository.find(cwd, env).checkout
        return cls(git, Path(git_dir), checkout, in_slot, head)

    def parents(self) -> list[str]:
        """Several in a merge; the empty tree for a first commit."""
        first = self.head or self.git("hash-object", "-t", "tree", "--stdin").text
        merging = self.git_dir / "MERGE_HEAD"
        return [first, *(merging.read_text().split() if merging.exists() else ())]

    @contextmanager
    def diff(self, parent: str) -> Iterator[tuple[list[Change], Iterator[Hunk]]]:
        """Paths and lines from one git process, which puts an empty field between the two."""
        with self.git.output(*_DIFF, "-z", "--raw", "--no-abbrev", *PATCH, parent, "--") as file:
            start = bytearray()
            while b"\0\0" not in start and (part := file.read(1 << 20)):
                start += part
            raw = bytes(start.partition(b"\0\0")[0])
            file.seek(len(raw) + 2)
            fields = os.fsdecode(raw).split("\0") if raw else []
            yield list(read_changes(fields)), read_hunks(file)

    def contents(self, changes: Sequence[Change]) -> Iterator[bytes]:
        """What is staged for each of these files."""
        names = "".join(f"{change.blob}\n" for change in changes).encode()
        batch = io.BytesIO(self.git("cat-file", "--batch=%(objectsize)", stdin=names).out)
        for size in batch:
            yield batch.read(int(size) + 1)[:-1]

    def add_trailers(self, message: Path, trailers: Mapping[str, str]) -> None:
        """Each goes in once. An empty message stays empty, so that git still refuses it."""
        if self.git("stripspace", "--strip-comments", stdin=message.read_bytes()).out:
            options = ("--in-place", "--no-divider", "--if-exists=replace", "--if-missing=add")
            added = (f"--trailer={key}: {value}" for key, value in trailers.items())
            self.git("interpret-trailers", *options, *added, os.path.abspath(message))
