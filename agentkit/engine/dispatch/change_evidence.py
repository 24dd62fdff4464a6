"""Collect the evidence for the flags that a task's diff decides."""

from collections.abc import Sequence

from agentkit.core.changes import Change, Hunk
from agentkit.core.flags import dependencies
from agentkit.core.flags.additions import AdditionScan
from agentkit.core.flags.flag import Evidence, FlagKind, cut_short
from agentkit.core.flags.stubs import Stub, StubScan
from agentkit.core.secrets.masker import Masker
from agentkit.git import trees
from agentkit.git.repository import Repository

_LONGEST_QUOTE = 120


class EvidenceScan:
    """Is given each hunk of the change from `old` to `new`, so that the diff is read only once."""

    def __init__(self, repo: Repository, old: str, new: str, changes: Sequence[Change]) -> None:
        self._repo = repo
        self._old = old
        self._new = new
        self._changes = changes
        self._stubs = StubScan()
        self._additions = AdditionScan(changes)

    def add(self, hunk: Hunk) -> None:
        self._stubs.add(hunk)
        self._additions.add(hunk)

    def finish(self, masker: Masker, *, has_secret: bool) -> Evidence:
        """Return the evidence, masked.

        No line is quoted from a change with a secret, since the masker may need the lines above.
        """
        found = {
            FlagKind.STUB: [_describe(s, masker, not has_secret) for s in self._stubs.found()],
            FlagKind.NEW_DEPENDENCY: self._new_dependencies(),
            FlagKind.DELETED_FILES: [c.path for c in self._changes if c.status == "D"],
            FlagKind.LARGE_FILES: self._additions.large(),
            FlagKind.BINARY_FILES: self._binary_files(),
        }
        return {kind: tuple(map(masker.mask, cut_short(x))) for kind, x in found.items() if x}

    def _new_dependencies(self) -> list[str]:
        """Name the packages that no changed manifest had. One that moves is not new."""
        paths = {path for change in self._changes for path in change.paths}
        manifests = sorted(filter(dependencies.is_manifest, paths))
        known = {name for path in manifests for name in self._dependencies(self._old, path)}
        return [
            f"{name} ({path})"
            for path in manifests
            for name in sorted(self._dependencies(self._new, path) - known)
        ]

    def _dependencies(self, tree: str, path: str) -> set[str]:
        file = trees.read_file(self._repo, tree, path)
        return dependencies.dependencies(path, file.content) if file else set()

    def _binary_files(self) -> list[str]:
        """Return the binary files, except those that only git-crypt makes look so."""
        paths = self._additions.binary()
        if not paths or not self._repo.crypt.keys:
            return paths
        encrypted = self._repo.crypt.covered(trees.tree_of(self._repo, self._new))
        return [path for path in paths if path not in encrypted]


def _describe(stub: Stub, masker: Masker, may_quote: bool) -> str:
    place = f"{stub.path}:{stub.line}"
    if not may_quote:
        return place
    text = masker.mask(stub.text.decode(errors="replace"))  # first: a cut could disguise a secret
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - 1] + "…"
    return f"{place}: {text}"
