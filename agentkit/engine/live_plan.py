"""The plan while a run goes on. Its user may add tasks, reword them or tick them at any time."""

import hashlib
import threading
from pathlib import Path
from typing import NamedTuple

from agentkit.core.errors import AgentkitError
from agentkit.core.subtasks import runnable
from agentkit.core.task import Task
from agentkit.engine import planning
from agentkit.git.repository import Repository
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Run


class Reading(NamedTuple):
    written: dict[str, Task]
    """Every task, by its key."""
    runnable: tuple[Task, ...]
    """What the run's request selects now."""


class LivePlan:
    def __init__(self, repo: Repository, ledger: Ledger, run: Run) -> None:
        self._repo = repo
        self._ledger = ledger
        self._run = run
        self._lock = threading.Lock()
        self._digest = run.plan_digest
        self._own_ticks: dict[str, str] = {}
        self._reading: Reading | None = None

    def ticked(self, before: bytes, after: bytes) -> None:
        """agentkit's own edit is no news, and reading a long plan anew after each would be slow."""
        with self._lock:
            self._own_ticks[_digest(before)] = _digest(after)

    def look_again(self) -> None:
        """Have the next `read` parse the plan, whether or not its file has changed."""
        with self._lock:
            self._digest = None

    def read(self) -> Reading | None:
        """The latest reading: the same object until the user edits the plan, None until then.

        A plan that is missing, broken or on another branch says nothing about the run's tasks.
        """
        run = self._run
        with self._lock:
            now = plan_digest(self._repo.checkout / run.plan) if run.plan else None
            while now != self._digest and self._digest in self._own_ticks:
                self._digest = self._own_ticks.pop(self._digest)
            if now not in (None, self._digest) and self._repo.branch() == run.branch:
                self._digest = now
                self._reading = self._parsed() or self._reading
            return self._reading

    def _parsed(self) -> Reading | None:
        run, asked = self._run, self._run.request
        assert run.plan is not None
        try:
            plan = planning.plan_at(self._repo, run.plan, self._repo.tip(run.target), asked.tag)
            known = {task.id.casefold() for task in plan.tasks}
            names = [name for name in run.named if name.casefold() in known]
            chosen = runnable(
                plan, None if asked.all else names, again=run.redoes, parallel=asked.parallel
            )
        except AgentkitError as error:
            self._ledger.warn(run.id, f"the run goes on with the plan as it was: {error.message}")
            return None
        # An editor that saves in place leaves an empty file for a moment.
        return (
            Reading({task.key: task for task in plan.tasks}, chosen.tasks) if plan.tasks else None
        )


def plan_digest(path: Path) -> str | None:
    """Of a plan's file, or of the sizes and times of the files in a plan's folder."""
    try:
        if not path.is_dir():
            return _digest(path.read_bytes())
        files = sorted((*path.glob("*.*"), *path.glob("*/*.*")))
        return _digest(
            repr([(f.name, f.stat().st_mtime_ns, f.stat().st_size) for f in files]).encode()
        )
    except OSError:
        return None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
