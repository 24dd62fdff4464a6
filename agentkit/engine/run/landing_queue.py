"""The landing queue: the merge train, shared by a supervisor's threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from agentkit.core.train import Car, Train
from agentkit.hosts.stopping import StopSignal

T = TypeVar("T")


class LandingQueue:
    def __init__(self, check_jobs: int) -> None:
        self._train = Train(check_jobs)
        self._stops: dict[Car, StopSignal] = {}
        self._changed = threading.Condition()

    @contextmanager
    def changing(self) -> Iterator[Train]:
        """Afterwards, each check that has become pointless is cut short."""
        with self._changed:
            yield self._train
            for car, stop in self._stops.items():
                if car.is_checking and car.base is None:
                    stop.supersede()
            self._changed.notify_all()

    def wait(self, stop: StopSignal, until: Callable[[Train], T | None]) -> T:
        with stop.calls(self._wake), self._changed:
            while not (found := until(self._train)):
                stop.check()
                self._changed.wait()
            return found

    def join(self, name: str, stop: StopSignal, *, is_slow: bool) -> Car:
        with self.changing() as train:
            car = train.join(name, is_slow=is_slow)
            self._stops[car] = stop
        return car

    def leave(self, car: Car, landed_as: str | None = None) -> None:
        with self.changing() as train:
            if self._stops.pop(car, None):
                train.leave(car, landed_as)

    @contextmanager
    def aside(self, stop: StopSignal) -> Iterator[None]:
        """One of `check_jobs`, for work that is checked and not to land."""

        def take(train: Train) -> bool:
            is_free = train.free > 0
            train.free -= is_free
            return is_free

        self.wait(stop, take)
        try:
            yield
        finally:
            with self.changing() as train:
                train.free += 1

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
