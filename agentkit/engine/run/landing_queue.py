"""Share the merge train (`agentkit.core.train`) safely among a supervisor's threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from agentkit.core.train import Car, Train
from agentkit.hosts.stopping import StopSignal

T = TypeVar("T")


class LandingQueue:
    """The train behind a lock. Each task's thread waits here for its turn to check and to land."""

    def __init__(self, check_jobs: int) -> None:
        self._train = Train(check_jobs)
        self._stops: dict[Car, StopSignal] = {}
        self._changed = threading.Condition()

    @contextmanager
    def changing(self) -> Iterator[Train]:
        """Lock the train for a change. Afterwards, stop outdated checks and wake all waiters."""
        with self._changed:
            yield self._train
            for car, stop in self._stops.items():
                if car.is_checking and car.base is None:
                    stop.supersede()
            self._changed.notify_all()

    def wait(self, stop: StopSignal, until: Callable[[Train], T | None]) -> T:
        """Block until `until` returns a true value, and return that. Raise if `stop` is set."""
        with stop.on_stop(self._wake), self._changed:
            while True:
                result = until(self._train)
                if result:
                    return result
                stop.check()
                self._changed.wait()

    def join(self, name: str, stop: StopSignal, *, is_slow: bool) -> Car:
        """Add a task at the end of the train. `stop` is signalled if its check becomes outdated."""
        with self.changing() as train:
            car = train.join(name, is_slow=is_slow)
            self._stops[car] = stop
        return car

    def leave(self, car: Car, landed_as: str | None = None) -> None:
        """Remove a car, if it is still on the train. `landed_as` is its commit, if it landed."""
        with self.changing() as train:
            if self._stops.pop(car, None):
                train.leave(car, landed_as)

    @contextmanager
    def check_without_landing(self, stop: StopSignal) -> Iterator[None]:
        """Occupy one of the `check_jobs` places, to check work that is not going to land."""

        def take(train: Train) -> bool:
            if train.free_jobs <= 0:
                return False
            train.free_jobs -= 1
            return True

        self.wait(stop, take)
        try:
            yield
        finally:
            with self.changing() as train:
                train.free_jobs += 1

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
