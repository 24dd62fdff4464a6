"""Play a saved sequence again, and make it shorter."""

from typing import NamedTuple

from tests.support.model import closing
from tests.support.model.invariants import Violation
from tests.support.model.session import Session
from tests.support.model.steps import Step


class Failure(NamedTuple):
    kind: str
    message: str
    steps: list

    def __str__(self):
        comment = "".join(f"# {line}\n" for line in self.message.splitlines())
        return comment + "".join(f"{step}\n" for step in self.steps)


def failure_of(session, violation):
    return Failure(violation.kind, str(violation), list(session.steps))


def play(session, step):
    """Take a step, or all those that `close` stands for. Return whether it applies."""
    if step.words[0] != "close":
        return session.take(step)
    first = len(session.steps)
    try:
        closing.close(session, finish_plan="all" in step.words)
    except closing.NeverEnds:
        session.steps[first:] = [step]
        raise
    return True


def replay(processes, steps, only="", log=None):
    """Return the failure that the steps lead to, if any. Skip steps that do not apply."""
    session = Session(processes, only, log)
    try:
        for step in steps:
            play(session, step)
    except Violation as violation:
        return failure_of(session, violation)
    finally:
        session.world.close()
    return None


def shrink(processes, failure, only=""):
    """Remove and simplify steps for as long as the same kind of failure remains."""

    def attempt(steps):
        nonlocal failure
        found = replay(processes, steps, only)
        if found and found.kind == failure.kind:
            failure = found
            return True
        return False

    if not attempt(failure.steps):
        return failure  # an overlap that did not go the same way
    for word in sorted({_subject(step) for step in failure.steps}):
        attempt([step for step in failure.steps if _subject(step) != word])
    for size in (8, 3, 2, 1, 1):
        end = len(failure.steps) - 1
        while end > 0:
            attempt(failure.steps[: max(end - size, 0)] + failure.steps[end:])
            end = min(end - size, len(failure.steps) - 1)
    for place in reversed(range(len(failure.steps))):
        steps = failure.steps
        for simpler in _simpler(steps[place]) if place < len(steps) else ():
            if attempt([*steps[:place], *simpler, *steps[place + 1 :]]):
                break
    return failure


def _subject(step):
    return step.words[1] if step.words[0] in ("turn", "check") else step.words[0]


def _simpler(step):
    if step.overlapping:
        yield [Step(step.words)]
        yield [Step(step.overlapping)]
        yield [Step(step.words), Step(step.overlapping)]
    if "--race" in step.words:
        place = step.words.index("--race")
        yield [step._replace(words=step.words[:place] + step.words[place + 2 :])]
    for option in ("--again", "--no-land", "-j1", "uncommitted"):
        if option in step.words:
            yield [step._replace(words=tuple(word for word in step.words if word != option))]
