"""The merge train's rules: which commit each task is checked on, and which results still count.

A car is one task in the queue to land. Each car is checked on top of the cars ahead of it, as if
they had landed, and cars land in order. There is no I/O here, and commits are only names.
"""


class Car:
    """One task in the train."""

    def __init__(self, name: str, *, runs_ahead: bool) -> None:
        self.name = name
        self.runs_ahead = runs_ahead
        """Whether the car is checked before it is first. That is not worth it for gates alone."""
        self.base: str | None = None
        """The commit that the car is checked on. None if the cars ahead have changed since."""
        self.top: str | None = None
        """The commit with the car's change on `base`, which the next car is stacked on."""
        self.passed: bool | None = None
        """The result of the check on `base`. None while there is no valid result."""
        self.is_checking = False


class Train:
    """The cars that wait to land on one target branch, first car first."""

    def __init__(self, check_jobs: int) -> None:
        self.cars: list[Car] = []
        self.free_jobs = check_jobs
        """How many more checks may start."""
        self._tip: str | None = None
        self._landed_top: str | None = None
        """The `top` of the car that landed as the tip. Only its bookkeeping files differ."""

    def join(self, name: str, *, is_slow: bool) -> Car:
        """Add a car at the end. `is_slow` means that it has more to run than the gates."""
        car = Car(name, runs_ahead=is_slow or any(ahead.runs_ahead for ahead in self.cars))
        self.cars.append(car)
        return car

    def set_tip(self, tip: str) -> None:
        """Record the target's real tip. Only the first car does this, with the target locked."""
        if tip != self._tip:
            self._tip, self._landed_top = tip, None
            self._restack()

    def start(self, car: Car) -> str | None:
        """Start a car's check and return its base. Return None if it cannot or need not start."""
        base = self._expected_base(car)
        if base is None or car.base is not None or not self.free_jobs:
            return None
        self.free_jobs -= 1
        car.base, car.is_checking = base, True
        return base

    def set_top(self, car: Car, top: str) -> None:
        """Record a car's merged commit, so that the cars behind can be stacked on it."""
        if car.base is not None:
            car.top = top
            self._restack()

    def finish(self, car: Car, *, passed: bool) -> None:
        """Record the result of a car's check.

        A failure is final only once the car is first. Until then, the cars behind are stacked
        without it.
        """
        self.free_jobs += 1
        car.is_checking = False
        if car.base is not None:
            car.passed = passed
            self._restack()

    def discard_result(self, car: Car) -> None:
        """Discard a car's result, so that it is checked again."""
        car.base = car.top = car.passed = None

    def leave(self, car: Car, landed_as: str | None = None) -> None:
        """Remove a car. If it has landed, `landed_as` is the target's new tip."""
        self.cars.remove(car)
        if landed_as is not None:
            self._tip = landed_as
            self._landed_top = car.top if car.passed else None
        self._restack()

    def _expected_base(self, car: Car) -> str | None:
        """Return the `top` of the nearest car ahead that has not failed, or else the tip."""
        for ahead in reversed(self.cars[: self.cars.index(car)]):
            if ahead.passed is not False:
                return ahead.top
        return self._tip

    def _restack(self) -> None:
        """Discard the result of each car whose base is not what the cars ahead now add up to."""
        expected = self._tip
        for car in self.cars:
            if car.base is not None and car.base == self._landed_top:
                car.base = self._tip
            if car.base != expected:
                self.discard_result(car)
            if car.passed is not False:
                expected = car.top
