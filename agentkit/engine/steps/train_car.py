"""One dispatch on the merge train. It is checked on top of the tasks ahead of it in line.

A check that fails does not hold up the line with its reruns:

1. The task waits until it is first, since a task ahead may be at fault.
2. It leaves the train, and runs the check again on the same files. A second failure is final.
3. If the check passes, the task joins at the end, and its check there is the deciding run.
"""

from contextlib import suppress
from typing import Self

from agentkit.core.train import Car, Train
from agentkit.engine.dispatch.outcomes import Failed, Parked
from agentkit.engine.job import Job
from agentkit.engine.run.check_cache import Reruns
from agentkit.engine.steps import check, needed_tests
from agentkit.engine.steps.check import Passed
from agentkit.engine.steps.run_checks import Undecided
from agentkit.hosts.stopping import Superseded

_FIRST = "first"
_STALE = "the tasks ahead of this one have changed; checking again"


class NeedsRerun(Exception):
    """A check has failed once with the work on `tip`."""

    def __init__(self, tip: str) -> None:
        super().__init__(f"a check has failed once on {tip}")
        self.tip = tip


class TrainCar:
    """Joins the train when it is created, and leaves at the end of its `with` block."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._queue = job.context.queue
        self._reruns = job.context.check_cache.reruns[job.task.id] = Reruns()
        self._outcome: Passed | Failed | Parked | None = None
        self._checked_snapshot: str | None = None
        self._car = self._join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        del self._job.context.check_cache.reruns[self._job.task.id]
        self._queue.leave(self._car)

    def wait_until_first(self) -> None:
        """Wait for the tasks ahead to land, and meanwhile check the work on top of theirs.

        A failure on the way is not final, so it costs no attempt.
        """
        car, job = self._car, self._job
        may_check_early = car.runs_ahead and not job.dispatch.move  # it may have landed already

        def next_base(train: Train) -> str | None:
            if train.cars[0] is car:
                return _FIRST
            return train.start(car) if may_check_early else None

        while (base := self._queue.wait(job.stop, next_base)) != _FIRST:
            self._check(base)
            job.records.set_current_action("waiting to land")

    def result_on(self, tip: str) -> Passed:
        """Return the passed tree on `tip`, or raise. An early result for the same files is reused.

        The car must be first in line, and the caller must hold the target's lock.
        """
        car, job = self._car, self._job
        if job.dispatch.red:  # a later task may have handed it edits since its check
            job.records.reload_dispatch()
        is_outdated = self._is_outdated()
        with self._queue.changing() as train:
            train.set_tip(tip)
            if is_outdated:
                train.discard_result(car)
        if car.base is None:
            self._check(self._queue.wait(job.stop, lambda train: train.start(car)))
        outcome = self._outcome
        assert outcome is not None
        if isinstance(outcome, Passed):
            return check.rebase_onto(job.repo, outcome, tip)
        if isinstance(outcome, Failed) and self._reruns.unconfirmed:
            raise NeedsRerun(tip)
        raise outcome

    def rerun_and_rejoin(self, tip: str) -> None:
        """Leave the train to run a failed check again, and raise if it fails.

        After this, `result_on` never raises `NeedsRerun`.
        """
        job, reruns = self._job, self._reruns
        self._queue.leave(self._car)
        reruns.undecided, reruns.unconfirmed = reruns.unconfirmed, None
        reruns.is_off_train = True
        with self._queue.check_without_landing(job.stop), suppress(Undecided):
            check.check(job, tip)
        reruns.is_off_train = False
        self._outcome = None
        self._car = self._join()

    def leave_as_landed(self, commit: str) -> None:
        self._queue.leave(self._car, commit)

    def _join(self) -> Car:
        job = self._job
        return self._queue.join(job.task.id, job.stop, is_slow=check.needs_slot(job.records))

    def _is_outdated(self) -> bool:
        """Whether the outcome may be wrong by now, even if the tip is the same."""
        records, outcome = self._job.records, self._outcome
        if isinstance(outcome, Parked):  # what held it may have gone meanwhile
            return True
        if records.dispatch.snapshot != self._checked_snapshot:
            return True
        if isinstance(outcome, Passed):
            return not needed_tests.may_still_land(records, outcome.included_tests)
        return False

    def _check(self, base: str) -> None:
        job, car = self._job, self._car
        if self._outcome is not None:
            job.records.record_event("check", "stale", _STALE)
        self._outcome = None
        self._reruns.unconfirmed = None  # that failure was on other files
        self._checked_snapshot = job.dispatch.snapshot
        try:
            self._outcome = check.check(job, base, self._offer if car.runs_ahead else None)
        except (Failed, Parked) as outcome:
            self._outcome = outcome
        except Superseded:
            job.records.record_event("check", "stale", _STALE)
        finally:
            with self._queue.changing() as train:
                train.finish(car, passed=isinstance(self._outcome, Passed))
                job.stop.renew()

    def _offer(self, commit: str) -> None:
        with self._queue.changing() as train:
            train.set_top(self._car, commit)
