"""Read a change once, and collect all that the gates and the result envelope need from it."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from agentkit.core.changes import Change
from agentkit.core.flags.flag import Evidence
from agentkit.core.paths import PathSet
from agentkit.core.plan.task import Task
from agentkit.core.secrets.markers import MARKERS
from agentkit.core.secrets.masker import Masker
from agentkit.core.secrets.scan import Leak, Marker, SecretScan
from agentkit.core.settings import Settings
from agentkit.core.units import listed
from agentkit.engine.dispatch.change_evidence import EvidenceScan
from agentkit.envelopes.digest import ChangeDigest
from agentkit.envelopes.model import Digests
from agentkit.git import diffs, history, lfs, sealing
from agentkit.git.repository import Repository

_CONFLICT_MARKER = re.compile(rb"(<{7,}|>{7,}) [^<>]*$")
_RENAMED_BY_MERGE = re.compile(r"~(?:[0-9a-f]{40}|[0-9a-f]{64})$")
"""How a merge renames a file that is in the way of a folder or a link."""
REMOVE_THE_SECRET = (
    "Remove it, and read it from the environment instead. If it is a made-up value for a test or "
    "an example, use one that says so, such as `example-key-1`."
)


class Inspection(NamedTuple):
    changes: tuple[Change, ...]
    undeclared: tuple[str, ...]
    """The changed paths that are outside the task's files."""
    lines: int
    """The number of added and removed lines."""
    leaks: list[Leak]
    secret_markers: list[Marker]
    """The comments that allow a new secret, except those that the target shows to be the user's."""
    conflicts: dict[str, int]
    """The first line with a conflict marker in each file."""
    digests: Digests
    evidence: Evidence
    """The evidence for the flags that the diff decides, masked."""

    @property
    def has_secret(self) -> bool:
        """Whether the change adds a secret, even one that its own marker allows."""
        return bool(self.leaks or self.secret_markers)

    @property
    def touched(self) -> list[str]:
        """The changed paths: both ends of a rename, but not the source of a copy."""
        paths: list[str] = []
        for change in self.changes:
            paths += [change.path] if change.status == "C" else change.paths
        return paths


def inspect_change(
    repo: Repository, old: str, new: str, task: Task, settings: Settings, masker: Masker
) -> Inspection:
    """Inspect the change between two commits or trees."""
    changes = diffs.changes(repo, old, new)
    scan = SecretScan(
        masker, settings.secrets.allow_paths, diffs.content_reader(repo.objects, changes)
    )
    digest = ChangeDigest()
    flag_scan = EvidenceScan(repo, old, new, changes)
    lines = 0
    conflicts: dict[str, int] = {}
    for hunk in diffs.hunks(repo, old, new):
        for part in chain([hunk], lfs.content_hunks(repo, hunk)):
            scan.add(part)
            flag_scan.add(part)
        digest.add(hunk)
        lines += len(hunk.added) + len(hunk.removed)
        for number, line in enumerate(hunk.added, hunk.line):
            if _CONFLICT_MARKER.match(line):
                conflicts.setdefault(hunk.path, number)
    for path, number, line in sealing.added_lines(repo, old, changes):
        if _CONFLICT_MARKER.match(line):
            conflicts.setdefault(path, number)
    for change in changes:
        if change.status in "AC":
            scan.add_name(change.path)
        if change.status in "ACR" and _RENAMED_BY_MERGE.search(change.path):
            conflicts.setdefault(change.path, 1)
    undeclared = _undeclared_paths(task, changes)
    exposed = sealing.exposed_files(repo, old, new, changes)
    leaks = [Leak(masker.mask(path), 1, sealing.RULE) for path in exposed] + scan.found()
    digests = digest.finish(changes)
    markers = [m for m in scan.markers() if m.is_new or _is_marked_by_a_task(repo, old, m.path)]
    evidence = flag_scan.finish(masker, has_secret=bool(leaks or markers))
    return Inspection(changes, undeclared, lines, leaks, markers, conflicts, digests, evidence)


def _undeclared_paths(task: Task, changes: Iterable[Change]) -> tuple[str, ...]:
    if not task.files:
        return ()
    declared = PathSet(task.files)
    paths = {path for change in changes for path in change.paths}
    return tuple(sorted(path for path in paths if path not in declared))


def _is_marked_by_a_task(repo: Repository, commit: str, path: str) -> bool:
    """Whether a task, and not the user, was the last to change a marker in this file.

    A task can land a marker beside a harmless value. That must not let a later secret through.
    """
    return history.is_last_changed_by_a_task(repo, commit, path, "|".join(MARKERS))


def describe_leaks(leaks: Iterable[Leak]) -> str:
    return listed([f"{leak.path}:{leak.line} ({leak.rule})" for leak in leaks])
