"""What a planner is asked for, and what it delivered. A planner is a worker that writes a plan."""

from typing import Literal

from msgspec import Struct


class Planning(Struct, frozen=True, kw_only=True, omit_defaults=True):
    action: Literal["write", "revise", "split"]
    path: str
    """The plan to write, from the checkout's root."""
    task_key: str | None = None
    """The key of the task to split."""


class TaskCheck(Struct, frozen=True):
    task: str
    command: str


class Planned(Struct, frozen=True, kw_only=True):
    """A plan that a planner wrote, with all that the user should read before running it."""

    path: str
    graph: str
    """The order of its open tasks, as `agentkit graph` prints it."""
    at_once: int
    """The most tasks that can run at the same time."""
    checks: tuple[TaskCheck, ...] = ()
    """The `check:` commands that the planner wrote."""
    removed_checks: tuple[TaskCheck, ...] = ()
    """The commands that no open task has any more."""
    changes_tests: tuple[str, ...] = ()
    """The tasks that the planner gave `tests: change`."""
    added: tuple[str, ...] = ()
    """Ids or, in a plain checklist, titles in quotes. So are `changed` and `removed`."""
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    previous: str | None = None
    """The path of a copy of the plan from before the change."""
    warnings: tuple[str, ...] = ()
    command: str
    """The command that runs the plan."""
