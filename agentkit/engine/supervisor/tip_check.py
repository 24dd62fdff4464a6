"""One check of the target's tip, in a thread of the supervisor."""

import threading
import time
from functools import partial

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.plan.task import Task
from agentkit.core.states import Failure, FailureClass
from agentkit.engine.dispatch import denied, formatters
from agentkit.engine.dispatch.outcomes import Failed
from agentkit.engine.project.tip_results import TipResult, TipResults
from agentkit.engine.run.context import RunContext
from agentkit.engine.steps import check_tip
from agentkit.engine.supervisor import tip_job
from agentkit.hosts.slots import supplies
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.stopping import Stopped


class TipCheck:
    """Runs `setup` and then the run's checks on a commit. It wakes the loop at each change."""

    def __init__(self, context: RunContext, commit: str, task: Task) -> None:
        self.commit = commit
        self.checks_began: float | None = None
        """When the first check started. None while the slot is being set up."""
        self.failing: tuple[str, ...] = ()
        """The check that has failed once and is not decided yet, masked."""
        self.result: TipResult | None = None
        """None at the end means that the check was stopped, or that the machine failed."""
        self.is_recalled = False
        """Whether the result of the checks is one that was remembered."""
        self.has_ended = False
        self._context = context
        self._job = tip_job.create(context, task)
        self._checks = self._job.task_settings.checks
        self._results = TipResults(context.project, self._job.run.settings, self._checks)
        self._thread = threading.Thread(target=self._run, name="tip", daemon=True)

    @property
    def has_checks(self) -> bool:
        return bool(self._checks)

    def start(self, *, trusts_green: bool, trusts_red: bool) -> None:
        """Start the thread. If nothing needs to run, the check has ended when this returns."""
        known = self._results.recall(self.commit) if self._checks else TipResult()
        if known and (not self._checks or (trusts_red if known.red else trusts_green)):
            self.result, self.is_recalled = known, True
        if self.is_recalled and not self._job.run.settings.worktree.setup:
            self.has_ended = True
        else:
            self._thread.start()

    def stop(self) -> None:
        self._job.stop.set()

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        try:
            with tip_job.reserved(self._job):
                result = self._set_up_and_check()
            self.result = result
        except Stopped:
            self.result = None
        except (AgentkitError, OSError):  # the first task meets this too, and reports it
            self.result = None
        finally:
            self.has_ended = True
            self._context.wake()

    def _set_up_and_check(self) -> TipResult:
        job = self._job
        try:
            slot = self._reset_slot()
            if job.workspace.is_mirror:  # a host runs `setup` before its first command
                job.runner.check(slot, "setup", "true")
            if self.is_recalled and self.result:
                return self.result
            self.checks_began = time.time()
            self._context.wake()
            result = check_tip.check_tip(
                self._checks,
                run=partial(self._run_check, slot),
                reset=self._reset_slot,
                mask=self._context.clean,
            )
        except Failed as outcome:
            return TipResult(failure=self._explained(outcome.failure))
        self._results.remember(self.commit, result)
        return result

    def _reset_slot(self) -> Slot:
        slot = self._job.workspace.reset_slot(self.commit)
        supplies.ensure_real_folder(slot.path, layout.OUT)
        formatters.protect_checks(self._job.records, slot, self.commit)
        return slot

    def _run_check(self, slot: Slot, command: str) -> Failure | None:
        try:
            ran = self._job.runner.check(slot, "check", command)
        except Failed as outcome:  # a host explains its own denials
            if outcome.failure.kind is FailureClass.SETUP:
                raise
            failure: Failure | None = outcome.failure
        else:
            failure = check_tip.failure_of(slot, self.commit, command, ran)
        shown = (self._context.clean(command),)
        if failure:
            self.failing = self.failing or shown
        elif self.failing == shown:
            self.failing = ()
        self._context.wake()
        return failure and self._explained(failure)

    def _explained(self, failure: Failure) -> Failure:
        self._context.project.require_in_place()  # a move of the repository may be the cause
        return self._context.clean_failure(denied.explain(self._job.workspace, failure))
