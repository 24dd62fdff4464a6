"""Whether what `setup` built for one commit may serve another, given the same `setup_inputs`.

`setup` may read files that `setup_inputs` omits, and it may have run on work that never landed.
"""

from agentkit.core import kept
from agentkit.core.settings import WorktreeSettings
from agentkit.git import diffs
from agentkit.git.repository import Repository


def carry_over(
    repo: Repository, settings: WorktreeSettings, built_for: str, commit: str
) -> str | None:
    """Return None if `setup` must run again for `commit`, or else the commit to compare with next.

    It must run if `commit` lacks a change that only `built_for` had, in a file that `setup` may
    read: a manifest or, with no `setup_inputs`, any file. Manifests stand in for missing inputs.
    """
    if built_for == commit:
        return commit
    if not repo.objects.resolve(built_for):
        return None
    differing = _changed_paths(repo, built_for, commit)
    manifests = set(filter(kept.is_manifest, differing))
    if manifests and not settings.setup_inputs:
        return None
    may_be_read = manifests if settings.setup_inputs else differing
    if not may_be_read:
        return built_for
    fork = repo.merge_base(built_for, commit)
    if fork == built_for:
        return built_for
    if fork and may_be_read.isdisjoint(_changed_paths(repo, fork, built_for)):
        return commit  # it has the same changes, so later edits to those files do not count
    return None


def _changed_paths(repo: Repository, old: str, new: str) -> set[str]:
    return {change.path for change in diffs.changes(repo, old, new, renames=False)}
