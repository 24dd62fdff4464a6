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
    dispatches = dict.fromkeys("AB", SimpleNamespace(slot="1", failure=None))

    spans = timeline.build_spans(events, dispatches)

    assert [(s.task, s.activity, s.slot, s.start, s.end) for s in spans] == [
        ("A", "preparing", "1", 1, 2),
        ("A", "checking", "1", 2, 3),
        ("B", "preparing", "1", 3, None),
        ("A", "queued", None, 3, 4),
    ]
