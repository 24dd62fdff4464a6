"""Tick a task in the plan, or untick it.

The plan is the user's file. If it has no uncommitted changes, the tick goes into the task's commit.
Otherwise the file is edited in place.
"""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from agentkit import plans
from agentkit.core.errors import UsageError
from agentkit.core.plan.subtasks import mark_done
from agentkit.core.plan.task import Plan, Task
from agentkit.core.plan.task_tree import TaskTree
from agentkit.engine.plan.committed_plan import CommittedFiles
from agentkit.engine.plan.own_ticks import OwnTicks
from agentkit.files import locked, rewrite
from agentkit.git import sealing, trees
from agentkit.git.repository import Repository
from agentkit.plans.plan_files import CheckoutFiles, Edits, PlanFiles


class Tick(NamedTuple):
    """One tick to make in a plan. With `done` false, the tick is removed."""

    repo: Repository
    plan: str | None
    task: Task
    tag: str | None = None
    done: bool = True
    own_ticks: OwnTicks | None = None
    """The run's memory of its ticks. This one is added to it."""
    summary: str = ""
    """The worker's summary, masked, for a format that records one."""

    def is_in_place(self, checkout: Path | None) -> bool:
        """Whether to tick in place: the plan is untracked or modified in the target's checkout."""
        if self.plan is None or checkout is None or not checkout.is_dir():
            return False
        paths = [self.plan]
        if self.task.source:
            paths = [self.task.source, *self._folder_edits(CheckoutFiles(checkout))]
        return not self.repo.is_pristine(checkout, *paths)

    def in_tree(self, tree: str) -> str:
        """Return `tree` with the tick, if there is anything to tick.

        Only git-crypt's filter is undone. A plan that is stored through another filter, such as
        LFS, gets no tick here, and only its envelopes say what is done.
        """
        repo, edits = self.repo, self.edits_in(tree)
        if not edits:
            return tree
        files: dict[str, trees.File | None] = {}
        for path, content in edits.items():
            old = trees.read_file(repo, tree, path) or trees.File(b"")
            files[path] = None if content is None else old._replace(content=content)
        ticked = trees.with_files(repo, tree, files)
        return sealing.seal(repo, tree, ticked).tree if repo.crypt.keys else ticked

    def edits_in(self, tree: str) -> Edits:
        files = CommittedFiles(self.repo, tree)
        if self.plan is None:
            return {}
        if self.task.source:
            edits = self._folder_edits(files)
            self._record({path: files.read(path) for path in edits}, edits)
            return edits
        try:
            content = files.read(self.plan)
        except UsageError:  # it has grown past the limit
            return {}
        ticked = self._apply(content) if content else None
        return {self.plan: ticked} if ticked else {}

    def in_place(self, checkout: Path) -> None:
        """Tick the plan's files in a checkout."""
        if self.plan is None:
            return
        with locked(self.repo.state / "locks" / "plan"):
            if self.task.source:
                self._in_folder(checkout)
            elif (checkout / self.plan).is_file():
                self._in_file(checkout / self.plan)

    def _in_file(self, path: Path) -> None:
        while True:
            before = path.read_bytes()
            after = self._apply(before)
            if after is None or after == before:
                return
            if path.read_bytes() == before:  # parsing takes a while; an editor may have saved
                _write_changed_bytes(path, before, after)
                return

    def _in_folder(self, checkout: Path) -> None:
        while True:
            before = CheckoutFiles(checkout)
            edits, now = self._folder_edits(before), CheckoutFiles(checkout)
            if all(now.read(path) == before.read(path) for path in edits):
                break
        self._record({path: before.read(path) for path in edits}, edits)
        for path, content in edits.items():
            if content is None:
                (checkout / path).unlink()
            else:
                rewrite(checkout / path, content)

    def _folder_edits(self, files: PlanFiles) -> Edits:
        assert self.plan is not None
        return plans.tick_folder(files, self.plan, self.task, self.done, self.summary)

    def _apply(self, content: bytes) -> bytes | None:
        """Return the plan with the tick, or None if the task is gone or the plan is invalid.

        Skipping the tick is safe, because the task's envelope still shows that it is done.
        """
        assert self.plan is not None
        try:
            after = plans.tick(self.plan, content, self.task, self.done, tag=self.tag)
            if after is None:
                return None
            after = self._with_parents(content, after)
        except UsageError:
            return None
        self._record({self.plan: content}, {self.plan: after})
        return after

    def _record(self, before: Edits, after: Edits) -> None:
        if self.own_ticks and self.plan and after:
            self.own_ticks.record(self.plan, before, after)

    def _with_parents(self, before: bytes, after: bytes) -> bytes:
        """Return `after`, which has the task's own tick, with the ticks of its parents too."""
        assert self.plan is not None
        plan = self.own_ticks.parsed(before) if self.own_ticks else None
        if plan:
            plan = _with_done(plan, self.task, self.done)
        elif self.task.parent:
            plan = plans.parse_plan(self.plan, after, self.tag)
        else:
            return after
        for parent in self._parents_to_change(plan) if self.task.parent else ():
            ticked = plans.tick(self.plan, after, parent, self.done, tag=self.tag)
            if ticked:
                after, plan = ticked, _with_done(plan, parent, self.done)
        if self.own_ticks:
            self.own_ticks.remember_parsed(after, plan)
        return after

    def _parents_to_change(self, plan: Plan) -> list[Task]:
        """Return the task's ancestors whose tick must change too.

        A parent is ticked with its last required child, and unticked with any child.
        """
        node = _place_of(plan, self.task)
        if node is None:
            return []
        family = TaskTree(plan.tasks)
        settled_tasks = mark_done(plan, lambda task: False).tasks
        to_change = []
        node = family.parents[node]
        while node is not None:
            parent = plan.tasks[node]
            if parent.done != self.done and (settled_tasks[node].done or not self.done):
                to_change.append(parent)
            node = family.parents[node]
        return to_change


def _place_of(plan: Plan, task: Task) -> int | None:
    key = task.key
    return next((place for place, other in enumerate(plan.tasks) if other.key == key), None)


def _with_done(plan: Plan, task: Task, done: bool) -> Plan:
    """Return the plan as it would be read after a change of one task's tick."""
    tasks, place = list(plan.tasks), _place_of(plan, task)
    if place is not None:
        tasks[place] = replace(tasks[place], done=done)
    return replace(plan, tasks=tuple(tasks))


def _write_changed_bytes(path: Path, before: bytes, after: bytes) -> None:
    """Write only the bytes that differ, so that a line which is appended meanwhile is kept.

    A checkbox is one byte. If the length changes or the file is read-only, it is rewritten whole.
    """
    if len(before) != len(after) or not os.access(path, os.W_OK):
        rewrite(path, after)
        return
    with path.open("r+b", buffering=0) as file:
        for offset, (old, new) in enumerate(zip(before, after, strict=True)):
            if old != new:
                os.pwrite(file.fileno(), bytes([new]), offset)
