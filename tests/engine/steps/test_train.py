"""The merge train: checks run side by side, and still only a tree that passed can land."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.train import Train
from tests.support.repo import until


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
            self.train.see(self.tip)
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
            self.train.offer(car, self.commit("top", tree))
        elif roll > 0.95 and car.runs_ahead:
            self.tried[car] = tree | {f"formatted-{car.name}"}
            self.train.offer(car, self.commit("top", self.tried[car]))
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
    assert world.train.free == jobs


def test_when_all_pass_each_is_checked_once():
    train = Train(3)
    cars = [train.join(name, is_slow=True) for name in "abc"]
    train.see("tip")
    for car in cars:
        assert train.start(car)
        train.offer(car, f"{car.name}-top")
    for car in reversed(cars):
        train.finish(car, passed=True)

    for car in cars:
        assert (car.passed, train.start(car)) == (True, None)
        train.leave(car, f"{car.name}-landed")
        train.see(f"{car.name}-landed")


# Tasks join in the order of their numbers. Each check notes the files that it saw.
_WORKER = """\
echo x >$T.txt
[ $T = T1 ] || [ "$AGENTKIT_ATTEMPT" != 1 ] || await "checking-T$((${T#T} - 1))"
"""
_SEEN = 'echo $AGENTKIT_TASK: T*.txt >>"$NOTES/seen"; : >"$NOTES/checking-$AGENTKIT_TASK"\n'


def waits_for(name):
    return f'until [ -e "$NOTES/{name}" ]; do sleep 0.02; done'


def three(repo, check, **run):
    repo.plan(*(f"- [ ] T{number} [P] Write" for number in (1, 2, 3)))
    return repo.worker(_WORKER).settings(run={"checks": [_SEEN + check], **run})


def test_checks_run_together_on_the_stack_and_are_not_repeated(repo):
    result = three(repo, waits_for("checking-T3")).agentkit("run", "--all")

    assert result.code == 0
    assert repo.noted("seen").splitlines() == [
        "T1: T1.txt",
        "T2: T1.txt T2.txt",
        "T3: T1.txt T2.txt T3.txt",
    ]
    assert repo.subjects() == ["T1: Write", "T2: Write", "T3: Write"]
    assert repo.read("PLAN.md").count("[x]") == 3
    assert repo.agentkit("verify", "--strict").code == 0


@pytest.mark.parametrize("others", ["exit 1", "sleep 1000"], ids=["failed", "cut-short"])
def test_those_behind_a_failure_are_stacked_again_at_no_cost(repo, others):
    check = f"[ -e T1.txt ] || exit 0; [ $AGENTKIT_TASK = T1 ] || {others}\n"
    three(repo, f"{check}{waits_for('checking-T3')}; exit 1", attempts=1)

    result = repo.agentkit("run", "--all")

    assert result.states == {"T1": "failed", "T2": "landed", "T3": "landed"}
    assert repo.noted("started").split().count("T2") == 1
    assert "T3: T2.txt T3.txt" in repo.noted("seen").splitlines()


def test_commit_by_the_user_has_the_whole_train_checked_again(repo):
    three(repo, waits_for("go")).agentkit("run", "--all", "--detach")
    repo.await_note("checking-T3")

    repo.commit({"T0.txt": "mine\n"}).note("go")

    assert repo.agentkit("wait").code == 0
    seen = repo.noted("seen").splitlines()
    assert {"T1: T0.txt T1.txt", "T3: T0.txt T1.txt T2.txt T3.txt"} <= set(seen)


def test_cancelled_task_leaves_the_train(repo):
    three(repo, waits_for("go")).agentkit("run", "--all", "--detach")
    repo.await_note("checking-T3")

    repo.agentkit("cancel", "T2")
    until(lambda: "T3: T1.txt T3.txt" in repo.noted("seen"))
    repo.note("go")

    assert repo.agentkit("wait").states == {"T1": "landed", "T2": "cancelled", "T3": "landed"}


@pytest.mark.parametrize("options", [(), ("--no-land",)])
def test_check_jobs_bounds_the_checks(repo, options):
    check = 'mkdir "$NOTES/only" && sleep 0.2 && rmdir "$NOTES/only"'

    assert three(repo, check, check_jobs=1, attempts=1).agentkit("run", "--all", *options).code == 0
