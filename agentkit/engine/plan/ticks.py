"""Tick a task in the plan, or untick it.

The plan is the user's file. If it has no uncommitted changes, the tick goes into the task's commit.
Otherwise the file is edited in place.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from agentkit import plans
from agentkit.core.errors import UsageError
from agentkit.core.plan.subtasks import mark_done
from agentkit.core.plan.task import Task
from agentkit.core.plan.task_tree import TaskTree
from agentkit.files import locked, rewrite
from agentkit.git import trees
from agentkit.git.repository import Repository


class Tick(NamedTuple):
    """One tick to make in a plan. With `done` false, the tick is removed."""

    repo: Repository
    plan: str | None
    task: Task
    tag: str | None = None
    done: bool = True
    on_edit: Callable[[bytes, bytes], None] | None = None
    """Called with the plan's content before and after the edit."""

    def is_in_place(self, checkout: Path | None) -> bool:
        """Whether to tick in place: the plan is untracked or modified in the target's checkout."""
        if self.plan is None or checkout is None or not checkout.is_dir():
            return False
        return not self.repo.is_pristine(checkout, self.plan)

    def for_commit(self, tree: str) -> dict[str, trees.File]:
        """Return the ticked plan to put into `tree`, by path. Empty if there is nothing to tick.

        Only git-crypt's filter is undone. A plan that is stored through another filter, such as
        LFS, gets no tick here, and only its envelopes say what is done.
        """
        if self.plan is None:
            return {}
        file = trees.read_file(self.repo, tree, self.plan)
        if file is None:
            return {}
        ticked = self.repo.crypt.edit(file.content, self._apply)
        if not ticked:
            return {}
        return {self.plan: file._replace(content=ticked)}

    def in_place(self, checkout: Path) -> None:
        """Tick the plan's file in a checkout."""
        if self.plan is None or not (checkout / self.plan).is_file():
            return
        path = checkout / self.plan
        with locked(self.repo.state / "locks" / "plan"):
            while True:
                before = path.read_bytes()
                after = self._apply(before)
                if after is None or after == before:
                    return
                if path.read_bytes() == before:  # parsing takes a while; an editor may have saved
                    _write_changed_bytes(path, before, after)
                    return

    def _apply(self, content: bytes) -> bytes | None:
        """Return the plan with the tick, or None if the task is gone or the plan is invalid.

        Skipping the tick is safe, because the task's envelope still shows that it is done.
        """
        assert self.plan is not None
        try:
            after = plans.tick(self.plan, content, self.task, self.done, tag=self.tag)
            if after and self.task.parent:
                for parent in self._parents_to_change(after):
                    after = plans.tick(self.plan, after, parent, self.done, tag=self.tag) or after
        except UsageError:
            return None
        if after and self.on_edit:
            self.on_edit(content, after)
        return after

    def _parents_to_change(self, content: bytes) -> list[Task]:
        """Return the task's ancestors whose tick must change too.

        A parent is ticked with its last required child, and unticked with any child.
        """
        assert self.plan is not None
        plan = plans.parse_plan(self.plan, content, self.tag)
        keys = [task.key for task in plan.tasks]
        if self.task.key not in keys:
            return []
        family = TaskTree(plan.tasks)
        settled_tasks = mark_done(plan, lambda task: False).tasks
        to_change = []
        node = family.parents[keys.index(self.task.key)]
        while node is not None:
            parent = plan.tasks[node]
            if parent.done != self.done and (settled_tasks[node].done or not self.done):
                to_change.append(parent)
            node = family.parents[node]
        return to_change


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
