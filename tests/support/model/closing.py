"""The end of a sequence: let all work pass, and follow the hints until there are none."""

from tests.support.model.invariants import Violation
from tests.support.model.steps import Step

MOST_GATES = 100
MOST_HINTS = 25
MOST_RUNS = 4


class NeverEnds(Violation):
    """A violation that shows only in the closing as a whole, and in no single step."""


def close(session, *, finish_plan):
    """With `finish_plan`, also run the current branch's tasks by name until all are done."""
    open_all_gates(session)
    for key, orders in sorted(session.orders.tasks.items()):
        if orders.kept:
            session.take(Step(("diff", str(key))))
    follow_hints(session)
    if not finish_plan:
        return
    for _ in range(MOST_RUNS):
        left = open_tasks(session.world)
        if not left:
            return
        session.take(Step(("run", *left, "as", f"@{len(session.steps) + 1}")))
        follow_hints(session)
    if open_tasks(session.world):
        raise NeverEnds(4, "`run` and the hints never finish a task", open_tasks(session.world))


def open_tasks(world):
    branch = world.checkout.branch
    landed = world.on_target(world.view, branch)
    plan = world.view.plans[branch]
    return [task for task, line in plan.items() if not line.ticked and task not in landed]


def open_all_gates(session):
    waiting = session.world.workers.waiting
    for _ in range(MOST_GATES):
        if not waiting:
            return
        gate = waiting[0]
        session.take(Step((gate.kind, gate.name, "pass" if gate.kind == "turn" else "judge")))
    raise NeverEnds(4, "work never ends", waiting[0].name)


def follow_hints(session):
    for _ in range(MOST_HINTS):
        open_all_gates(session)
        runs = reversed(list(session.world.runs.values()))
        before = session.world.view.summary()
        if not any(session.take(Step(("hint", run.label, "0"))) for run in runs):
            return
        if session.only and before == session.world.view.summary():
            return
    raise NeverEnds(4, "the hints go round in a circle", session.steps[-1])
