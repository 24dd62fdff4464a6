"""`run.on_question = "recommended"` takes a worker's recommendation if nobody answers in time."""

import json
import os

import pytest
from msgspec.structs import replace

from agentkit import api
from agentkit.core.report.report import Question
from agentkit.engine.project import run_control
from agentkit.engine.run.answers import automatic_answers
from tests.support.repo import kill, until
from tests.support.terminal import Terminal

DATABASE = {"id": "db", "question": "Which database?", "recommended": "SQLite"}
PORT = {"id": "port", "question": "Which port?"}


def asks(*questions):
    report = {"decision": "ask", "summary": "Unsure", "questions": questions}
    return f"report '{json.dumps(report)}'"


def set_up(repo, wait, *questions):
    """Make T1 ask these questions in its first turn."""
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two", "- [ ] T3 Three — depends-on: T1")
    repo.settings(run={"on_question": "recommended", "question_wait": wait})
    repo.worker(
        'echo "$BRIEF" > $NOTES/latest-$T; touch $T\n'
        f"[ $T != T1 ] || [ -e $NOTES/asked ] || {{ note asked; {asks(*questions)}; }}"
    )


def start_waiting(repo, *questions, flags=()):
    """Start a run, and return its id once it has nothing to do but wait an hour for an answer."""
    set_up(repo, "1h", *questions)
    run = repo.agentkit("run", "--all", "--detach", *flags).json["run"]
    until(lambda: repo.status().states["T2"] in ("landed", "held"))
    until(lambda: repo.status().states["T1"] == "asking")
    return run


def let_the_hour_pass(repo, run):
    project = repo.project()
    with run_control.change_and_wake(project) as control:
        asked_at = project.ledger.entry(run, "T1").ended
        project.ledger.update_entry(run, "T1", ended=asked_at - 3600)
        control.wake_if_live(run)


def crash(repo, run):
    kill(repo.project().ledger.run(run).supervisor)
    until(lambda: not repo.status().json["live"])


def answers(repo):
    return [(answer.text, answer.is_automatic) for answer in api.show(repo.project(), "T1").answers]


def test_the_recommendation_is_taken_and_nobody_is_told_that_the_user_chose_it(repo):
    set_up(repo, "0s", DATABASE)

    run = repo.agentkit("run", "--all", "--notify", "echo $AGENTKIT_EVENT >> $NOTES/events")

    assert set(run.states.values()) == {"landed"}
    assert answers(repo) == [("SQLite", True)]
    assert "your own recommendation is taken: SQLite" in repo.noted("latest-T1")
    assert "The user answers" not in repo.noted("latest-T1")
    for text in (repo.noted("latest-T3"), repo.plain("show", "T1").out):
        assert "the worker's own recommendation was taken: SQLite" in text
    assert repo.noted("events").split() == ["question", "end"]


def test_the_run_waits_and_the_users_answer_wins(repo):
    start_waiting(repo, DATABASE)
    assert repo.status().json["live"]

    repo.agentkit("answer", "T1", "PostgreSQL")

    assert repo.agentkit("wait").states["T3"] == "landed"
    assert answers(repo) == [("PostgreSQL", False)]


def test_a_question_without_a_recommendation_keeps_waiting(repo):
    set_up(repo, "0s", DATABASE, PORT)

    run = repo.agentkit("run", "T1", exits=1)

    assert run.json["state"] == "needs-input"
    assert [question["id"] for question in run.task("T1").questions] == ["port"]
    repo.agentkit("answer", "T1", "8080")
    repo.agentkit("wait")
    assert answers(repo) == [("SQLite", True), ("8080", False)]


def test_the_default_an_approval_and_a_dispatch_call_wait_for_a_person(repo):
    set_up(repo, "0s", DATABASE)
    repo.settings(run={"on_question": "wait"})
    run_id = repo.agentkit("run", "T1", exits=1).json["run"]
    ledger = repo.project().ledger
    waits, entry = ledger.run(run_id), ledger.entry(run_id, "T1")
    settings = replace(waits.settings, run=replace(waits.settings.run, on_question="recommended"))
    takes = replace(waits, settings=settings)
    approval = Question("q1", "Do you approve the migration?", recommended="Yes")
    sign_off = replace(entry.task, text="Get sign-off from the owner")

    assert automatic_answers(takes, entry)
    assert not automatic_answers(waits, entry)
    assert not automatic_answers(takes, replace(entry, questions=(approval,)))
    assert not automatic_answers(takes, replace(entry, task=sign_off))
    assert not automatic_answers(replace(takes, request=replace(takes.request, apart=True)), entry)


@pytest.mark.exhaustive
def test_a_worker_that_keeps_asking_gets_three_answers(repo):
    set_up(repo, "0s")
    repo.worker(asks(DATABASE))

    assert repo.agentkit("run", "T1", exits=1).json["state"] == "needs-input"
    assert answers(repo) == [("SQLite", True)] * 3


@pytest.mark.exhaustive
def test_the_run_wakes_by_itself_at_the_deadline(repo):
    set_up(repo, "1s", DATABASE)

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}


@pytest.mark.exhaustive
def test_the_run_ends_once_the_user_has_answered_all_that_it_could(repo):
    start_waiting(repo, DATABASE, PORT)

    repo.agentkit("answer", "T1", "--question", "db", "PostgreSQL")

    assert repo.agentkit("wait", exits=1).json["state"] == "needs-input"


@pytest.mark.exhaustive
def test_the_deadline_survives_a_crash_and_no_land_still_holds(repo):
    run = start_waiting(repo, DATABASE, flags=["--no-land"])
    crash(repo, run)
    let_the_hour_pass(repo, run)

    resumed = repo.agentkit("resume", exits=(0, 1))

    assert (resumed.states["T1"], repo.subjects()) == ("held", [])
    assert answers(repo) == [("SQLite", True)]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("order", [("pause", "T1"), ("cancel", "T1"), ("cancel",)])
def test_a_task_that_the_user_stopped_is_not_continued(repo, order):
    run = start_waiting(repo, DATABASE)

    repo.agentkit(*order, exits=(0, 1))
    let_the_hour_pass(repo, run)

    assert repo.agentkit("wait", exits=1).states["T1"] in ("asking", "cancelled")
    assert answers(repo) == []


@pytest.mark.exhaustive
def test_ctrl_c_ends_the_wait(repo):
    run = start_waiting(repo, DATABASE)

    stopped = api.interrupt(repo.project(), run)

    assert (stopped.live, answers(repo)) == (False, [])


@pytest.mark.exhaustive
def test_the_prompt_in_a_terminal_gives_way(repo):
    set_up(repo, "1h", DATABASE)
    terminal = Terminal(repo, "run", "T1")
    terminal.read_until(b"Your answer")
    terminal.type(b"Postg")

    let_the_hour_pass(repo, repo.status().json["run"])
    terminal.read_until(b"next:")

    assert (terminal.process.wait(90), b"no longer open" in terminal.seen) == (0, True)
    terminal.type(b"\n")
    assert os.read(terminal.theirs, 100) == b"\n"
    terminal.close()


def test_a_paused_run_takes_no_recommendation_until_it_is_resumed(repo):
    run = start_waiting(repo, DATABASE, flags=["--no-land"])
    repo.agentkit("cancel", "T3", exits=(0, 1))  # so that no task is left in line

    repo.agentkit("pause", exits=(0, 1))
    let_the_hour_pass(repo, run)

    assert (repo.agentkit("wait", exits=1).json["state"], answers(repo)) == ("paused", [])
    repo.agentkit("resume", exits=1)
    assert answers(repo) == [("SQLite", True)]


@pytest.mark.exhaustive
@pytest.mark.parametrize("command", [("resume",), ("resume", "T1"), ("run", "T1", "--jobs", "1")])
def test_the_deadline_survives_ctrl_c_and_a_takeover(repo, command):
    set_up(repo, "1h", DATABASE)
    run = repo.agentkit("run", "T1", "--detach").json["run"]
    until(lambda: repo.status().states["T1"] == "asking")
    api.interrupt(repo.project(), run)
    let_the_hour_pass(repo, run)

    assert repo.agentkit(*command).states["T1"] == "landed"


@pytest.mark.exhaustive
def test_resume_applies_the_setting_to_a_question_that_is_already_open(repo):
    set_up(repo, "0s", DATABASE)
    repo.settings(run={"on_question": "wait"}).agentkit("run", "T1", exits=1)

    repo.settings(run={"on_question": "recommended"})

    assert repo.agentkit("resume").states["T1"] == "landed"


@pytest.mark.exhaustive
def test_land_does_not_wait_for_another_tasks_question(repo):
    start_waiting(repo, DATABASE, flags=["--no-land"])

    assert repo.agentkit("land", "T2").states["T2"] == "landed"
