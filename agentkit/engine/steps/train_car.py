"""One dispatch on the merge train: checked on those ahead of it, and again when they change."""

from types import TracebackType

from agentkit.core.train import Train
from agentkit.engine.dispatch.outcomes import Failed, Parked
from agentkit.engine.job import Job
from agentkit.engine.steps import check, needed_tests
from agentkit.engine.steps.check import Passed
from agentkit.hosts.stopping import Superseded

_FIRST = "first"
_STALE = "what it was stacked on has changed; checking again"


class Ride:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._queue = job.context.queue
        self._outcome: Passed | Failed | Parked | None = None
        self._snapshot: str | None = None
        """The work that the outcome is about."""
        self._car = self._queue.join(job.task.id, job.stop, is_slow=check.needs_slot(job))

    def __enter__(self) -> "Ride":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._queue.leave(self._car)

    def to_the_front(self) -> None:
        """Nothing that happens on the way is final, so it costs no attempt."""
        car, job = self._car, self._job
        may_run_ahead = car.runs_ahead and not job.dispatch.move  # it may have landed already

        def next_base(train: Train) -> str | None:
            return _FIRST if train.cars[0] is car else train.start(car) if may_run_ahead else None

        while (base := self._queue.wait(job.stop, next_base)) != _FIRST:
            self._check(base)
            job.records.show_action("in line to land")

    def passed_on(self, tip: str) -> Passed:
        """For the first car, with the target locked. A result for the same files stands."""
        car, job = self._car, self._job
        if job.dispatch.red:  # a later task may have handed it edits since its check
            job.records.reload_dispatch()
        is_outdated = self._is_outdated()
        with self._queue.changing() as train:
            train.see(tip)
            if is_outdated:
                train.forget(car)
        if car.base is None:
            self._check(self._queue.wait(self._job.stop, lambda train: train.start(car)))
        if isinstance(self._outcome, Failed):
            check.doubt_the_check(self._job, tip, self._outcome.failure)
        if not isinstance(self._outcome, Passed):
            assert self._outcome is not None
            raise self._outcome
        return check.moved_onto(self._job, self._outcome, tip)

    def landed(self, commit: str) -> None:
        self._queue.leave(self._car, commit)

    def _is_outdated(self) -> bool:
        """Whether the outcome may no longer hold, though the tip is the same."""
        job, outcome = self._job, self._outcome
        if isinstance(outcome, Parked):  # what held it may have gone meanwhile
            return True
        if isinstance(outcome, Passed) and not needed_tests.may_still_land(
            job.records, outcome.along
        ):
            return True
        return job.dispatch.snapshot != self._snapshot

    def _check(self, base: str) -> None:
        job, car = self._job, self._car
        if self._outcome is not None:
            job.records.note("check", "stale", _STALE)
        self._outcome, self._snapshot = None, job.dispatch.snapshot
        try:
            self._outcome = check.check(job, base, self._offer if car.runs_ahead else None)
        except (Failed, Parked) as outcome:
            self._outcome = outcome
        except Superseded:
            job.records.note("check", "stale", _STALE)
        finally:
            with self._queue.changing() as train:
                train.finish(car, passed=isinstance(self._outcome, Passed))
                job.stop.renew()

    def _offer(self, commit: str) -> None:
        with self._queue.changing() as train:
            train.offer(self._car, commit)
