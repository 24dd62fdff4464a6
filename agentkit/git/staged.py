"""Read the commit that git is about to make, from inside a commit hook."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from agentkit.core.changes import Change, Hunk
from agentkit.git.command import Git
from agentkit.git.diffs import DIFF_OPTIONS, read_diff
from agentkit.git.links import is_slot_git_dir

# Under `commit -a` and `commit PATH`, only these variables say which index holds the commit.
_INHERITED_VARIABLES = ("GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")


class Staged(NamedTuple):
    """The index that is being committed, and the worktree that it belongs to."""

    git: Git
    git_dir: Path
    checkout: Path
    """The user's worktree, where the settings are; never a slot."""
    in_slot: bool
    head: str | None

    @classmethod
    def find(cls, cwd: Path, env: Mapping[str, str]) -> "Staged":
        inherited = {name: env[name] for name in _INHERITED_VARIABLES if name in env}
        git = Git.at(cwd, env).with_env(**inherited)
        queries = ("--absolute-git-dir", "--show-toplevel", "-q", "--verify", "HEAD")
        reply = git("rev-parse", *queries, ok=(0, 1))
        lines = reply.text.split("\n")
        head = None if reply.code else lines.pop()
        if len(lines) > 2:  # a path has a newline, so ask for each separately
            lines = [git("rev-parse", query).text for query in queries[:2]]
        git_dir, top = lines
        in_slot = is_slot_git_dir(Path(git_dir))
        checkout = Path(top)
        if in_slot:
            from agentkit.git.repository import Repository  # slows the hook's start by 5 ms

            checkout = Repository.find(cwd, env).checkout
        return cls(git, Path(git_dir), checkout, in_slot, head)

    def parents(self) -> list[str]:
        """Return the parents: several in a merge, and the empty tree for a first commit."""
        first = self.head or self.git("hash-object", "-t", "tree", "--stdin").text
        merge_head = self.git_dir / "MERGE_HEAD"
        if merge_head.exists():
            return [first, *merge_head.read_text().split()]
        return [first]

    @contextmanager
    def diff(self, parent: str) -> Iterator[tuple[list[Change], Iterator[Hunk]]]:
        """Yield the files and the lines in which the index differs from `parent`."""
        options = ("--cached", "--ita-invisible-in-index", *DIFF_OPTIONS)
        with self.git.output("diff-index", *options, parent, "--") as output:
            yield read_diff(output)

    def contents(self, changes: Sequence[Change]) -> Iterator[bytes]:
        """Yield the staged content of each of these files."""
        names = "".join(f"{change.blob}\n" for change in changes).encode()
        batch = io.BytesIO(self.git("cat-file", "--batch=%(objectsize)", stdin=names).out)
        for size in batch:
            yield batch.read(int(size) + 1)[:-1]

    def add_trailers(self, message: Path, trailers: Mapping[str, str]) -> None:
        """Set trailers in a message file. An empty message stays empty, so that git refuses it."""
        if self.git("stripspace", "--strip-comments", stdin=message.read_bytes()).out:
            options = ("--in-place", "--no-divider", "--if-exists=replace", "--if-missing=add")
            trailer_options = (f"--trailer={key}: {value}" for key, value in trailers.items())
            self.git("interpret-trailers", *options, *trailer_options, os.path.abspath(message))
