"""The ledger: one current record for each task, and damage that stays with one record."""

import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from agentkit import api
from agentkit.core.lifecycle import IllegalMove
from agentkit.core.plan.task import Task
from agentkit.core.states import TaskState
from agentkit.ledger import transitions
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Cooldown, Entry

FIRST = Entry(run="r-1", task=Task(id="T1", text="One"), target="main", scope="PLAN.md", inbox="i")


@pytest.fixture
def ledger():
    made = Ledger(None)
    transitions.create(made, FIRST)
    return made


def test_a_task_has_one_owner_on_each_target(ledger):
    with pytest.raises(IllegalMove):
        transitions.create(ledger, replace(FIRST, run="r-2"))
    with pytest.raises(api.AgentkitError, match="UNIQUE"):
        ledger.insert_entry(replace(FIRST, run="r-2"))

    transitions.create(ledger, replace(FIRST, run="r-2", target="other"))

    assert [ledger.current(name, "PLAN.md", "t1").run for name in ("main", "other")] == [
        "r-1",
        "r-2",
    ]


def test_taking_a_task_over_is_recorded_and_leaves_history_that_cannot_move(ledger):
    transitions.hand_over(ledger, FIRST, replace(FIRST, run="r-2"))

    assert ledger.current_of(FIRST).run == "r-2"
    assert [entry.moved_to for entry in ledger.entries("r-1")] == ["r-2"]
    assert [(event.type, event.task) for event in ledger.events("r-2")] == [("owner", "T1")]
    with pytest.raises(IllegalMove):
        transitions.stop(ledger, FIRST)


def test_a_state_cannot_be_set_like_another_field(ledger):
    with pytest.raises(IllegalMove):
        ledger.update_entry("r-1", "T1", state=TaskState.LANDED)


def test_a_record_that_could_not_be_read_back_is_refused(ledger, repo):
    with pytest.raises(api.UsageError, match="until"):
        ledger.put_cooldown("claude", Cooldown(until=float("inf")))

    repo.plan("- [ ] T1 One").worker("echo 1 > one")
    project = repo.project()
    for wrong in ({"startup_timeout": float("inf")}, {"timeout": float("nan")}, {"jobs": 1.5}):
        with pytest.raises(api.UsageError):
            api.start(project, api.RunRequest(all=True, **wrong))
    with pytest.raises(api.UsageError, match="finite"):
        api.preview(project, api.RunRequest(all=True, timeout=float("inf")))
    assert api.status(project).run is None


@pytest.mark.parametrize(
    ("table", "where"),
    [
        ("run_records", "seq = 2"),
        pytest.param("tasks", "id = 'T2'", marks=pytest.mark.exhaustive),
        pytest.param(
            "dispatches",
            "rowid = (SELECT max(rowid) FROM dispatches)",
            marks=pytest.mark.exhaustive,
        ),
        pytest.param("events", "seq > 4", marks=pytest.mark.exhaustive),
    ],
)
def test_a_damaged_record_takes_no_other_with_it(repo, table, where):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker("echo $T > $T.txt")
    first = repo.agentkit("run", "T1", "--no-land").json["run"]
    repo.agentkit("run", "T2", "--no-land")
    with closing(sqlite3.connect(repo.path / ".git/agentkit/ledger.db")) as db, db:
        db.execute(
            f"""UPDATE {table} SET record = CAST('{{"started": nul' AS BLOB) WHERE {where}"""
        )

    status = repo.agentkit("status")

    assert table in ("dispatches", "events") or "is damaged" in status.json["warnings"][-1]
    assert table != "run_records" or repo.agentkit("wait", exits=1).error.code == "damaged-record"
    assert repo.agentkit("status", first).states == {"T1": "held"}
    repo.agentkit("land", "--all", exits=0 if table == "events" else 1)
    assert repo.subjects()[0] == "T1: One"
    repo.agentkit("run", "T2")
    assert repo.subjects() == ["T1: One", "T2: Two"]
