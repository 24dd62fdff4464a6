"""One dispatch's records in the ledger, and the methods that update them."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from agentkit.core.sandbox.use import SandboxUse
from agentkit.core.states import Failure, TaskState
from agentkit.engine.dispatch.outcomes import Failed, describe_failure
from agentkit.engine.plan.ticks import Tick
from agentkit.engine.run import brief
from agentkit.engine.run.awaiting_tests import CheckedOn
from agentkit.engine.run.context import RunContext
from agentkit.engine.run.race import races
from agentkit.engine.run.task_documents import TaskDocuments, collect_documents
from agentkit.engine.run.task_settings import (
    account_of,
    nested_run,
    resolve_settings,
    without_enforced_scope,
)
from agentkit.hosts.shell import CommandResult
from agentkit.ledger.records import Dispatch, Entry, Step
from agentkit.providers.base import Launch

SHORT_SUMMARY = 2000
"""How many characters of a summary a task's entry keeps. The dispatch has all of it."""


class Records:
    """The run, the task's entry and the dispatch, kept in step with the ledger.

    Code that takes only `Records` can read git and write the ledger. It has no slot, and it cannot
    run a command. A task's state is not written here, but in `ledger/transitions.py`.
    """

    def __init__(
        self,
        context: RunContext,
        entry: Entry,
        dispatch: Dispatch,
        held_dependencies: Sequence[Entry] = (),
    ) -> None:
        self.context = context
        self.repo = context.repo
        self.ledger = context.ledger
        self.run = nested_run(context.run, entry)
        if dispatch.before_last_turn:
            self.run = without_enforced_scope(self.run)  # the task's files are only its tests
        self.entry = entry
        self.task = self.entry_of_task().task if entry.entrant else entry.task
        """What the worker is asked to do. For an entrant, that is the task that is raced."""
        if dispatch.entered_as is not None:
            self.task = replace(self.task, entrant=dispatch.entered_as)
        self.dispatch = dispatch
        self.held_dependencies = held_dependencies
        """The held tasks that this one waits for, in order."""
        self.task_settings = resolve_settings(self.run, self.task, account_of(self.run, dispatch))
        self.folder = context.project.dispatch_folder(dispatch.id)
        self.inbox = context.project.inbox(entry)
        self.slot_name: str | None = None
        """The slot that the dispatch holds, for its events. `Workspace` sets it."""

    def update(self, **changes: Any) -> None:
        """Change fields of the dispatch."""
        self.dispatch = self.ledger.update_dispatch(self.dispatch.id, **changes)

    def update_entry(self, **changes: Any) -> None:
        """Change fields of the task's entry, other than its state and orders."""
        self.entry = self.ledger.update_entry(self.run.id, self.entry.task.id, **changes)

    def stored_entry(self) -> Entry:
        """Read the task's entry again. A command may have changed its orders."""
        return self.ledger.entry(self.run.id, self.entry.task.id)

    def entry_of_task(self) -> Entry:
        """Read this entry from the ledger or, for an entrant, the entry of its task."""
        entrant = self.entry.entrant
        return self.ledger.entry(self.run.id, entrant.task) if entrant else self.stored_entry()

    def reload_dispatch(self) -> None:
        self.dispatch = self.ledger.dispatch(self.dispatch.id)

    def set_current_action(self, action: str | None) -> None:
        """Record what the task is doing, for `status` and the dashboard."""
        self.update_entry(action=action)

    def forget_session(self) -> None:
        """Make the next turn start a new session, with the whole brief."""
        self.update(session=None)

    def end(self) -> None:
        """Record that the dispatch has no step left."""
        self.update(step=Step.ENDED, ended=time.time())

    def record_event(self, kind: str, state: str, message: str) -> None:
        """Add an event about this dispatch."""
        about = {"task": self.entry.task.id, "dispatch": self.dispatch.id, "state": state}
        if self.slot_name:
            about["slot"] = self.slot_name
        self.ledger.record_event(self.run.id, kind, message=self.context.clean(message), **about)

    def record_check(self, subject: str, ran: CommandResult) -> None:
        """Add an event that says how a check or a git hook ended."""
        if ran.code:
            self.record_event("check", "failed", describe_failure(subject, ran))
        else:
            self.record_event("check", "passed", f"{subject} passed")

    def warn(self, message: str) -> None:
        """Add a warning about this task to the run."""
        entrant = self.entry.entrant
        name = f"{self.task.id}, entrant {entrant.number}" if entrant else self.task.id
        self.context.warn(self.context.clean(f"{name}: {message}"))

    def note_sandbox(self, used: SandboxUse) -> None:
        """Record what confines a turn or a check. The dispatch keeps the weakest of them."""
        known = self.dispatch.sandbox
        if known is None or used.is_weaker_than(known):
            self.update(sandbox=used)

    def note_checked_on(self, tip: str | None) -> None:
        """Remember what held tests were checked on, so that they are not checked on it again."""
        held_work = len(self.held_dependencies) if self.entry.orders.holds_work else 0
        checked_on = CheckedOn(tip, held_work, self.dispatch.snapshot)
        self.context.awaiting.last_checked[self.task.id] = checked_on

    @property
    def lands(self) -> bool:
        """Whether the work is meant to land. A review, a direct edit and a child do not."""
        return self.run.mode.lands and not self.entry.origin

    @property
    def may_spawn(self) -> bool:
        grant = self.run.request.grant
        return grant is not None and grant.allows_children

    @property
    def tick(self) -> Tick:
        plan = self.context.plan
        path = plan.location.path_to_tick()
        return Tick(self.repo, path, self.task, self.run.request.tag, own_ticks=plan.own_ticks)

    @cached_property
    def documents(self) -> TaskDocuments:
        """The documents that go with the task."""
        run = replace(self.run, plan=self.context.plan.location.path_in_checkout())
        with self.repo.lock_checkout():
            return collect_documents(self.repo, run, self.task, self.dispatch.base or self.run.base)

    def base_and_snapshot(self) -> tuple[str, str]:
        """Return the two commits between which the work lies. There must have been a turn."""
        base, snapshot = self.dispatch.base, self.dispatch.snapshot
        assert base is not None
        assert snapshot is not None
        return base, snapshot

    def launch_options(self) -> Launch:
        """Return the options for the next turn. A dispatch keeps the model that it began with."""
        dispatch = self.dispatch
        return replace(
            self.task_settings.launch,
            model=dispatch.model,
            effort=dispatch.effort,
            session=dispatch.session,
            standing_rules=brief.standing_rules(self.run, self.task),
            max_cost=self._share_of_dollars(),
        )

    def _share_of_dollars(self) -> float | None:
        """Return what is left of the budget in dollars, divided among the running workers."""
        left = self.context.budget.dollars_left()
        if left is None:
            return None
        entries = self.ledger.entries(self.context.run.id)
        workers = (worker for entry in entries for worker in races.workers_of(self.ledger, entry))
        running = sum(worker.state is TaskState.RUNNING for worker in workers)
        return left / max(running, 1)

    def budget_overrun(self, live_tokens: int = 0) -> Failure | None:
        """Return a failure if the dispatch or the run has used more than it may.

        The tokens of its children and reviewers count against the run's budget, but not against its
        own reserve.
        """
        used = self.dispatch.tokens + live_tokens
        return self.context.budget.overrun(used, self.run.reserve_tokens)

    def require_budget(self) -> None:
        """Raise `Failed` if the dispatch or the run has used more than it may."""
        overrun = self.budget_overrun()
        if overrun:
            raise Failed(overrun)
