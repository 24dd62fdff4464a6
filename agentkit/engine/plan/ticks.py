"""The plan is the user's file: a tick goes into the commit only where that disturbs nothing."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from agentkit import plans
from agentkit.core.errors import UsageError
from agentkit.core.plan.family import Family
from agentkit.core.plan.subtasks import settled
from agentkit.core.plan.task import Task
from agentkit.files import locked, rewrite
from agentkit.git import trees
from agentkit.git.repository import Repository


class Tick(NamedTuple):
    repo: Repository
    plan: str | None
    task: Task
    tag: str | None = None
    done: bool = True
    on_edit: Callable[[bytes, bytes], None] | None = None
    """Is told the plan's content before and after."""

    def is_in_place(self, checkout: Path | None) -> bool:
        """Whether the plan is untracked or modified where the target is checked out."""
        if self.plan is None or checkout is None or not checkout.is_dir():
            return False
        return not self.repo.is_pristine(checkout, self.plan)

    def for_commit(self, tree: str) -> dict[str, trees.File]:
        file = trees.read_file(self.repo, tree, self.plan) if self.plan else None
        if self.plan is None or file is None:
            return {}
        ticked = self.repo.crypt.edit(file.content, self._applied)
        return {self.plan: file._replace(content=ticked)} if ticked else {}

    def in_place(self, checkout: Path) -> None:
        if self.plan is None or not (checkout / self.plan).is_file():
            return
        path = checkout / self.plan
        with locked(self.repo.state / "locks" / "plan"):
            while True:
                before = path.read_bytes()
                after = self._applied(before)
                if after is None or after == before:
                    return
                if path.read_bytes() == before:  # parsing takes a while; an editor may have saved
                    _write_changed_bytes(path, before, after)
                    return

    def _applied(self, content: bytes) -> bytes | None:
        """None where the task is gone or the plan is mid-edit. The envelope still marks it."""
        assert self.plan is not None
        try:
            after = plans.tick(self.plan, content, self.task, self.done, tag=self.tag)
            for parent in self._parents_due(after) if after and self.task.parent else ():
                after = (
                    plans.tick(self.plan, after or b"", parent, self.done, tag=self.tag) or after
                )
        except UsageError:
            return None
        if after and self.on_edit:
            self.on_edit(content, after)
        return after

    def _parents_due(self, content: bytes) -> list[Task]:
        """A parent is ticked with its last required child, and reopened with any."""
        assert self.plan is not None
        plan = plans.parse_plan(self.plan, content, self.tag)
        family, now = Family(plan.tasks), settled(plan, lambda task: False).tasks
        node = next((n for n, task in enumerate(plan.tasks) if task.key == self.task.key), None)
        due = []
        while node is not None and (node := family.parents[node]) is not None:
            if plan.tasks[node].done != self.done and (now[node].done or not self.done):
                due.append(plan.tasks[node])
        return due


def _write_changed_bytes(path: Path, before: bytes, after: bytes) -> None:
    """A box is one byte. Writing just that keeps a line that someone appends meanwhile."""
    if len(before) != len(after) or not os.access(path, os.W_OK):
        rewrite(path, after)
        return
    with path.open("r+b", buffering=0) as file:
        for offset, (old, new) in enumerate(zip(before, after, strict=True)):
            if old != new:
                os.pwrite(file.fileno(), bytes([new]), offset)
