"""Build a run's timeline from its events: what each task was doing, when, and in which slot."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from math import inf
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agentkit.core.states import TaskState
from agentkit.ledger.records import Dispatch, Event

Activity = Literal["preparing", "working", "choosing", "checking", "queued", "asking"]

_ACTIVITY_BY_STATE: dict[str | None, Activity] = {
    TaskState.RUNNING: "preparing",
    TaskState.CHECKING: "checking",
    TaskState.ASKING: "asking",
}
_RACE_ACTIVITY_BY_STATE: dict[str | None, Activity] = {
    TaskState.CHECKING: "choosing",
    TaskState.ASKING: "asking",
}
"""A running race has no span, because its entrants have their own."""


class Span(Struct, kw_only=True, omit_defaults=True):
    """A period in which a task did one thing."""

    task: str
    dispatch: str
    activity: Activity
    start: float
    end: float | None = None
    """None while the span lasts."""
    slot: str | None = None
    failed: bool = False
    """Whether the attempt ended in this span, with a failure."""


def build_spans(
    events: Iterable[Event], dispatches: Mapping[str, Dispatch], entrants: Collection[str] = ()
) -> list[Span]:
    """Return the spans of these dispatches, oldest first. `entrants` has the entrants' ids."""
    found: list[Span] = []
    current: dict[str, Span] = {}
    for event in events:
        if event.task is None or event.dispatch is None or event.dispatch not in dispatches:
            continue
        span = current.get(event.task)
        if span and event.slot and span.activity != "choosing":
            span.slot = event.slot
        if dispatches[event.dispatch].lineup:
            activity = _race_activity_after(event, span)
        else:
            activity = _activity_after(event, span)
        if activity == "asking" and event.task in entrants:
            activity = None  # its task asks for it, unless another entrant wins
        slot = None
        if span and span.dispatch == event.dispatch:
            if span.activity == activity:
                continue
            slot = span.slot
        if span:
            current.pop(event.task).end = event.time
        if activity:
            current[event.task] = started = Span(
                task=event.task,
                dispatch=event.dispatch,
                activity=activity,
                start=event.time,
                slot=slot,
            )
            found.append(started)
    for span in found:
        span.slot = span.slot or dispatches[span.dispatch].slot
    found = sorted((*found, *_split_off_queued(found)), key=lambda span: span.start)
    for name, last in {span.dispatch: span for span in found}.items():
        last.failed = dispatches[name].failure is not None
    return found


def _split_off_queued(found: Iterable[Span]) -> Iterator[Span]:
    """End each checking span when another task takes its slot, and yield the rest as "queued".

    Work may give up its slot while it waits to land.
    """
    holders: dict[str | None, Span] = {}
    for span in found:
        last = holders.get(span.slot)
        holders[span.slot] = span
        if span.slot and last and last.activity == "checking" and (last.end or inf) > span.start:
            yield replace(last, activity="queued", start=span.start, slot=None)
            last.end = span.start


def _activity_after(event: Event, before: Span | None) -> Activity | None:
    """Return what the task is doing after this event, or None if it is idle."""
    if (event.type, event.state) == ("turn", "started"):
        return "working"
    if event.type != "task":
        if before and before.activity == "choosing":  # the race has ended with no winner
            return "checking"
        return before.activity if before else None
    # A running task's reason changes when its worker falls silent, and again when it speaks.
    if event.state == TaskState.RUNNING and before and before.activity == "working":
        return "working"
    return _ACTIVITY_BY_STATE.get(event.state)


def _race_activity_after(event: Event, before: Span | None) -> Activity | None:
    """Return what the task is doing after an event of the dispatch that stands for its race."""
    if event.type == "task":
        return _RACE_ACTIVITY_BY_STATE.get(event.state)
    if (event.type, event.state) == ("check", "chosen"):
        return "checking"
    return before.activity if before else None
