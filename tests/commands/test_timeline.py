"""The timeline that the dashboard draws from a run's events."""

from types import SimpleNamespace

from agentkit.commands import timeline
from agentkit.ledger.records import Event


def test_work_that_gave_up_its_slot_is_queued_and_not_drawn_over_the_next():
    steps = [("A", "running"), ("A", "checking"), ("B", "running"), ("A", "landed")]
    events = [
        Event(time=time, run="r", type="task", task=name, dispatch=name, state=state)
        for time, (name, state) in enumerate(steps, 1)
    ]
    dispatches = dict.fromkeys("AB", SimpleNamespace(slot="1", failure=None, lineup=()))

    spans = timeline.build_spans(events, dispatches)

    assert [(s.task, s.activity, s.slot, s.start, s.end) for s in spans] == [
        ("A", "preparing", "1", 1, 2),
        ("A", "checking", "1", 2, 3),
        ("B", "preparing", "1", 3, None),
        ("A", "queued", None, 3, 4),
    ]


def test_a_race_has_a_span_only_while_it_chooses_and_that_span_has_no_slot():
    steps = [
        ("task", "T1", "race", "running", None),
        ("turn", "e1", "won", "started", "1"),
        ("task", "e1", "won", "held", None),
        ("task", "T1", "race", "checking", None),
        ("check", "T1", "race", "chosen", None),
        ("check", "T1", "won", "passed", "1"),
        ("task", "T1", "won", "landed", None),
    ]
    events = [
        Event(time=time, run="r", type=kind, task=task, dispatch=dispatch, state=state, slot=slot)
        for time, (kind, task, dispatch, state, slot) in enumerate(steps, 1)
    ]
    dispatches = {
        "race": SimpleNamespace(slot=None, failure=None, lineup=("alpha", "beta")),
        "won": SimpleNamespace(slot="1", failure=None, lineup=()),
    }

    spans = timeline.build_spans(events, dispatches, entrants=["e1"])

    assert [(s.task, s.activity, s.slot, s.start, s.end) for s in spans] == [
        ("e1", "working", "1", 2, 3),
        ("T1", "choosing", None, 4, 5),
        ("T1", "checking", "1", 5, 6),
        ("T1", "checking", "1", 6, 7),
    ]
