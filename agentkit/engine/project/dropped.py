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


class Gone(NamedTuple):
    reason: str
    """dropped or reverted."""
    message: str


def gone_from_target(repo: Repository, run: Run, entries: Iterable[Entry]) -> dict[str, Gone]:
    """By task id. A rebased or squashed commit is known by its envelope or trailer.

    A target that was deleted has usually been merged, so its tasks count as landed.
    """
    landed = [entry for entry in entries if entry.state is TaskState.LANDED]
    tip = repo.tip(run.target) if landed else None
    if tip is None:
        return {}
    folder = repo.objects.resolve(f"{tip}:{layout.ENVELOPES}")
    results = set(_RESULT.findall(repo.objects.read(folder))) if folder else set()
    missing = [entry for entry in landed if str(entry.dispatch).encode() not in results]
    if not missing:
        return {}
    log = repo.git("log", "--ignore-missing", "--format=%x00%H %b", tip, f"^{run.base}", "--").text
    reverted = set(_REVERTS.findall(log))
    commits: dict[str | None, str] = {}  # by dispatch
    for commit, _, body in (text.partition(" ") for text in log.split("\0")):
        commits |= dict.fromkeys(_TRAILER.findall(body), commit)
    gone = {}
    for entry in missing:
        rewritten = commits.get(entry.dispatch)
        commit = rewritten or entry.commit or ""
        short = commit[:12]
        if commit in reverted:
            gone[entry.task.id] = Gone("reverted", f"its commit {short} was reverted")
        elif not rewritten and not repo.contains(tip, commit):
            restore = f"`git cherry-pick {short}` restores it"
            message = f"its commit {short} is no longer on {run.target}; {restore}"
            gone[entry.task.id] = Gone("dropped", message)
    return gone
