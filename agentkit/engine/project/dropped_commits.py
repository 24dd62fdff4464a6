"""Find landed tasks whose work the user has since taken off the target, as with `git reset`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from agentkit.core import layout
from agentkit.core.states import TaskState
from agentkit.git.history import DISPATCH_TRAILER
from agentkit.git.repository import Repository
from agentkit.ledger.records import Entry, Run

_RESULT = re.compile(rb"(d-[0-9a-f]+)\.result\.json\0")
_TRAILER = re.compile(rf"{DISPATCH_TRAILER}: (d-[0-9a-f]+)")
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{40,64})")


class DroppedCommit(NamedTuple):
    """Why a landed task's commit does not count any more."""

    reason: str
    """Either `dropped` or `reverted`."""
    message: str


def reverted_commit(commit: str) -> DroppedCommit:
    return DroppedCommit("reverted", f"the task's commit {commit[:12]} was reverted")


def gone_from_target(
    repo: Repository, run: Run, entries: Iterable[Entry]
) -> dict[str, DroppedCommit]:
    """Return the landed tasks whose commit was reverted or dropped from the target, by task id.

    A rebased or squashed commit is recognised by its envelope or its trailer. If the target was
    deleted, it has usually been merged, so its tasks still count as landed.
    """
    landed = [entry for entry in entries if entry.state is TaskState.LANDED]
    if not landed:
        return {}
    tip = repo.tip(run.target)
    if tip is None:
        return {}
    missing = without_result(repo, tip, landed)
    if not missing:
        return {}
    log = repo.git("log", "--ignore-missing", "--format=%x00%H %b", tip, f"^{run.base}", "--").text
    reverted = set(_REVERTS.findall(log))
    commit_of_dispatch: dict[str | None, str] = {}
    for logged in log.split("\0"):
        commit, _, body = logged.partition(" ")
        commit_of_dispatch |= dict.fromkeys(_TRAILER.findall(body), commit)
    gone = {}
    for entry in missing:
        rewritten = commit_of_dispatch.get(entry.dispatch)
        commit = rewritten or entry.commit or ""
        short = commit[:12]
        if commit in reverted:
            gone[entry.task.id] = reverted_commit(commit)
        elif not rewritten and not repo.contains(tip, commit):
            restore = f"`git cherry-pick {short}` restores it"
            message = f"the task's commit {short} is no longer on {run.target}; {restore}"
            gone[entry.task.id] = DroppedCommit("dropped", message)
    return gone


def without_result(repo: Repository, commit: str, entries: Iterable[Entry]) -> list[Entry]:
    """Return the entries whose result envelope is not in a commit."""
    folder = repo.objects.resolve(f"{commit}:{layout.ENVELOPES}")
    present = set(_RESULT.findall(repo.objects.read(folder))) if folder else set()
    return [entry for entry in entries if str(entry.dispatch).encode() not in present]
