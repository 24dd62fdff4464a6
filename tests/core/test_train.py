"""The merge train's pure rules: only a tree that passed can land."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.train import Train


class World:
    """Plays the supervisor's threads one step at a time. A tree is the set of changes in it."""

    def __init__(self, chance, tasks, check_jobs):
        self.chance, self.check_jobs = chance, check_jobs
        self.train = Train(check_jobs)
        self.waiting = [f"T{number}" for number in range(tasks)]
        self.trees = {"tip-0": frozenset()}
        self.tip = "tip-0"
        self.bad = [frozenset(chance.sample(self.waiting, min(n, tasks))) for n in (1, 2, 2)]
        self.clash = frozenset(chance.sample([*self.waiting, "user-1"], 2))
        self.tried = {}
        self.passed, self.landed, self.failed, self.checks = set(), [], [], []
        self.upsets = 0

    def commit(self, kind, tree):
        name = f"{kind}-{len(self.trees)}"
        self.trees[name] = tree
        return name

    def is_sound(self, tree):
        return not any(bad <= tree for bad in (*self.bad, self.clash))

    def play(self, *, upsets):
        for _ in range(20_000):
            if not self.waiting and not self.train.cars:
                return
            roll = self.chance.random()
            if roll < 0.02 and self.upsets < upsets:
                self.upset()
            elif self.waiting and (roll < 0.3 or not self.train.cars):
                self.train.join(self.waiting.pop(0), is_slow=self.chance.random() < 0.8)
            else:
                self.step(self.chance.choice(self.train.cars))
            assert sum(car.is_checking for car in self.train.cars) <= self.check_jobs
        raise AssertionError("the train is stuck")

    def upset(self):
        self.upsets += 1
        idle = [car for car in self.train.cars if not car.is_checking]
        if idle and self.chance.random() < 0.4:
            self.train.leave(self.chance.choice(idle))  # cancelled, or held
        else:
            self.tip = self.commit("tip", self.trees[self.tip] | {f"user-{self.upsets}"})

    def step(self, car):
        if car.is_checking:
            self.go_on_checking(car)
            return
        is_first = car is self.train.cars[0]
        if is_first:
            self.train.set_tip(self.tip)
        if is_first and car.base is not None:
            self.conclude(car)
        elif (is_first or car.runs_ahead) and (base := self.train.start(car)):
            self.tried[car] = self.trees[base] | {car.name}

    def go_on_checking(self, car):
        tree, roll = self.tried[car], self.chance.random()
        if car.base is None and roll < 0.5:
            self.train.finish(car, passed=False)  # cut short
        elif self.clash <= tree:
            self.train.finish(car, passed=False)
        elif car.top is None and car.base is not None and car.runs_ahead:
            self.train.set_top(car, self.commit("top", tree))
        elif roll > 0.95 and car.runs_ahead:
            self.tried[car] = tree | {f"formatted-{car.name}"}
            self.train.set_top(car, self.commit("top", self.tried[car]))
        else:
            self.checks.append(tree)
            self.passed |= {tree} if self.is_sound(tree) else set()
            self.train.finish(car, passed=self.is_sound(tree))

    def conclude(self, car):
        own = {change for change in self.tried[car] if change.endswith(car.name)}
        tree = self.trees[self.tip] | own
        if car.passed:
            assert tree in self.passed, "it would land a tree that no check has passed"
            self.tip = self.commit("tip", tree)
            self.landed.append(car.name)
            self.train.leave(car, self.tip)
        else:
            assert not self.is_sound(tree), "it would be blamed for what a car ahead did"
            self.failed.append(car.name)
            self.train.leave(car)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.integers(0, 2**32), st.integers(2, 9), st.integers(1, 5), st.integers(0, 4))
def test_only_passed_trees_land_and_no_task_is_blamed_for_another(seed, tasks, jobs, upsets):
    world = World(random.Random(seed), tasks, jobs)

    world.play(upsets=upsets)

    assert world.landed == sorted(world.landed)
    assert len(world.landed) + len(world.failed) >= tasks - world.upsets
    assert world.train.free_jobs == jobs


def test_when_all_pass_each_is_checked_once():
    train = Train(3)
    cars = [train.join(name, is_slow=True) for name in "abc"]
    train.set_tip("tip")
    for car in cars:
        assert train.start(car)
        train.set_top(car, f"{car.name}-top")
    for car in reversed(cars):
        train.finish(car, passed=True)

    for car in cars:
        assert (car.passed, train.start(car)) == (True, None)
        train.leave(car, f"{car.name}-landed")
        train.set_tip(f"{car.name}-landed")
