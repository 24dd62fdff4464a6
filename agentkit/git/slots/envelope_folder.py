"""Leave the committed envelopes out of a slot, since every task adds two more files to scan.

They stay in the index, marked as a sparse checkout marks absent files. So git shows no change, and
every tree that is made in the slot has them.

No check, hook or `setup` may run in such a slot. `git ls-files` still lists the absent files, so
`! grep WORD $(git ls-files)` would pass whatever the other files contain.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentkit.core import layout
from agentkit.git.command import Git

_PATTERNS = f"/*\n!/{layout.ENVELOPES}/\n"
_SPARSE = ("core.sparseCheckout=true", "core.sparseCheckoutCone=false", "index.sparse=false")


def can_be_left_out(slot: Path, git_dir: Path) -> bool:
    """Whether the slot has no envelopes yet, and no sparse checkout of the user's."""
    return not os.path.lexists(slot / layout.ENVELOPES) and not _patterns_file(git_dir).exists()


@contextmanager
def left_out(git: Git, git_dir: Path) -> Iterator[Git]:
    """Yield a git whose checkout leaves the envelopes out."""
    patterns = _patterns_file(git_dir)
    patterns.parent.mkdir(exist_ok=True)
    try:
        patterns.write_text(_PATTERNS)
        yield git.configured(*_SPARSE)
    finally:
        patterns.unlink(missing_ok=True)


def _patterns_file(git_dir: Path) -> Path:
    return git_dir / "info" / "sparse-checkout"
