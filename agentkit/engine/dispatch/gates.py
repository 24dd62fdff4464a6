"""The built-in tests of a change. They read the diff and run nothing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentkit.core import layout
from agentkit.core.changes import Change
from agentkit.core.paths import PathSet, ignore_style
from agentkit.core.plan.task import Task
from agentkit.core.secrets.markers import MARKERS
from agentkit.core.secrets.masker import Masker
from agentkit.core.secrets.scan import Leak, Marker, SecretScan
from agentkit.core.settings import GateSettings, Settings
from agentkit.core.states import Failure, FailureClass
from agentkit.core.units import counted, listed
from agentkit.envelopes.digest import ChangeDigest
from agentkit.envelopes.model import Digests
from agentkit.git import diffs, history, lfs, sealing
from agentkit.git.repository import Repository

_CONFLICT_MARKER = re.compile(rb"(<{7,}|>{7,}) [^<>]*$")
_SET_ASIDE = re.compile(r"~(?:[0-9a-f]{40}|[0-9a-f]{64})$")
"""How a merge renames a file that is in the way of a folder or a link."""
REMOVE_THE_SECRET = (
    "Remove it, and read it from the environment instead. If it is a made-up value for a test or "
    "an example, use one that says so, such as `example-key-1`."
)
_OFFER_UNCHANGED = (
    "Do the task. Or, if it only verifies something or is already done, change nothing and "
    'report `"decision": "unchanged"`.'
)


class Inspection(NamedTuple):
    changes: tuple[Change, ...]
    undeclared: tuple[str, ...]
    lines: int
    leaks: list[Leak]
    secret_markers: list[Marker]
    """Those beside a new secret that are not the user's own, as far as the target shows."""
    conflicts: dict[str, int]
    """The first line with a conflict marker in each file."""
    digests: Digests

    @property
    def has_secret(self) -> bool:
        """Also true of a secret that only the change's own marker allows."""
        return bool(self.leaks or self.secret_markers)

    @property
    def touched(self) -> list[str]:
        """The source of a copy is read, not changed."""
        return [p for c in self.changes for p in ((c.path,) if c.status == "C" else c.paths)]


def inspect(
    repo: Repository, old: str, new: str, task: Task, settings: Settings, masker: Masker
) -> Inspection:
    """Read a change once, for all the gates and the envelope."""
    changes = diffs.changes(repo, old, new)
    scan = SecretScan(masker, settings.secrets.allow_paths, diffs.reader(repo.objects, changes))
    digest = ChangeDigest()
    lines = 0
    conflicts: dict[str, int] = {}
    for hunk in diffs.hunks(repo, old, new):
        scan.add(hunk)
        for part in lfs.behind(repo, hunk):
            scan.add(part)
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
        if change.status in "ACR" and _SET_ASIDE.search(change.path):
            conflicts.setdefault(change.path, 1)
    declared = PathSet(task.files)
    paths = dict.fromkeys(path for change in changes for path in change.paths)
    undeclared = tuple(sorted(p for p in paths if p not in declared)) if task.files else ()
    exposed = sealing.exposed(repo, old, new, changes)
    leaks = [Leak(masker.mask(path), 1, sealing.RULE) for path in exposed] + scan.found()
    digests = digest.finish(changes)
    markers = [m for m in scan.markers() if m.is_new or _is_marked_by_a_task(repo, old, m.path)]
    return Inspection(changes, undeclared, lines, leaks, markers, conflicts, digests)


def _is_marked_by_a_task(repo: Repository, commit: str, path: str) -> bool:
    """A task can land a marker beside a harmless value. That must not let the next one through."""
    return history.is_last_changed_by_a_task(repo, commit, path, "|".join(MARKERS))


def first_failure(inspection: Inspection, gates: GateSettings) -> Failure | None:
    if not inspection.changes and gates.min_files:
        return Failure(FailureClass.NO_CHANGES, "the worker changed nothing", _OFFER_UNCHANGED)
    if inspection.leaks:
        places = [f"{leak.path}:{leak.line} ({leak.rule})" for leak in inspection.leaks]
        found = f"a new secret in {listed(places)}"
        if inspection.leaks[0].rule == sealing.RULE:
            return Failure(FailureClass.SECRET, found, sealing.ADVICE, sealing.HINT)
        return Failure(FailureClass.SECRET, found, REMOVE_THE_SECRET)
    message = next(_objections(inspection, gates), None)
    return None if message is None else Failure(FailureClass.GATE, message)


def _objections(inspection: Inspection, gates: GateSettings) -> Iterator[str]:
    touched = inspection.touched
    is_forbidden = ignore_style(gates.forbidden)
    if forbidden := [path for path in touched if layout.is_ours(path) or is_forbidden(path)]:
        yield f"a forbidden path was changed: {listed(forbidden)}"
    if gates.scope == "enforce" and (outside := sorted(set(inspection.undeclared) & set(touched))):
        yield f"changes outside the task's files: {listed(outside)}"
    if missing := [p for p in gates.required if not any(map(ignore_style([p]), touched))]:
        yield f"a required path was not changed: {listed(missing)}"
    if len(inspection.changes) < gates.min_files:
        changed = counted(len(inspection.changes), "file")
        yield f"only {changed} changed; [gates] min_files is {gates.min_files}"
    if inspection.lines < gates.min_lines:
        changed = counted(inspection.lines, "line")
        yield f"only {changed} changed; [gates] min_lines is {gates.min_lines}"
    may_have_markers = ignore_style(gates.allow_markers)
    marked = [f"{p}:{line}" for p, line in inspection.conflicts.items() if not may_have_markers(p)]
    if marked:
        yield f"conflict markers in {listed(marked)}"
