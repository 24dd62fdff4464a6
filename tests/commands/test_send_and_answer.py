"""Messages, questions, repair turns and --notify, with a script as the worker."""

import json

import pytest

from tests.support.repo import KEY, until
from tests.support.scripts import await_note, for_tasks
from tests.support.terminal import Terminal

ASK = json.dumps(
    {
        "decision": "ask",
        "summary": "Unsure",
        "questions": [{"question": "Which database?", "options": ["SQLite", "PostgreSQL"]}],
    }
)
ASKS_ONCE = f"""echo "$BRIEF" > $NOTES/latest-$T; pwd >> $T.txt
[ $T != T1 ] || [ -e $NOTES/asked ] || {{ note asked; report '{ASK}'; }}"""


def messages(repo, task):
    return [(m["text"], m["state"]) for m in repo.agentkit("show", task).json["messages"]]


def test_where_no_hook_runs_a_message_gets_a_further_turn_before_the_landing(repo):
    repo.plan("- [ ] T1 One").worker('echo "$BRIEF" > heard.txt; note working; await go')
    repo.agentkit("run", "T1", "--detach")
    repo.await_note("working")

    repo.agentkit("send", "T1", "first: use $(v2)")
    repo.agentkit("send", "T1", "-", stdin="second")

    assert messages(repo, "T1") == [("first: use $(v2)", "queued"), ("second", "queued")]
    repo.note("go")
    task = repo.agentkit("wait").task("T1")
    assert (task.state, task.attempts) == ("landed", 1)
    heard = repo.read("heard.txt")
    assert 0 < heard.index("first: use $(v2)") < heard.index("second")
    assert {state for _, state in messages(repo, "T1")} == {"delivered"}
    assert repo.envelope(task, "result")["agentkit"]["messages"] == 2
    assert repo.agentkit("send", "T1", "late", exits=1).error.code == "already-landed"


def test_a_message_sent_during_the_checks_is_read_before_the_landing(repo):
    repo.plan("- [ ] T1 One").worker('echo "$BRIEF" > heard.txt')
    check = for_tasks(f"touch $NOTES/checking; {await_note('go')}")
    repo.agentkit("run", "T1", "--detach", "--check", check)
    repo.await_note("checking")

    repo.agentkit("send", "T1", "one more thing")
    repo.note("go")

    repo.agentkit("wait")
    assert "one more thing" in repo.read("heard.txt")


@pytest.mark.exhaustive
def test_a_message_to_a_waiting_task_is_in_its_brief(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker("touch $T; await go")
    repo.agentkit("run", "--all", "--detach")

    repo.agentkit("send", "T2", "mind the gap")
    repo.note("go")

    repo.agentkit("wait")
    assert "mind the gap" in repo.noted("brief-T2-1")


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("first", "state"),
    [
        ("exit 1", "failed"),
        (
            """report '{"decision": "blocked", "summary": "s", "blocked_reason": "No key"}'""",
            "blocked",
        ),
    ],
)
def test_a_message_resumes_a_task_that_has_stopped(repo, first, state):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two — depends-on: T1")
    repo.worker(f'echo turn >> $T.txt; case "$T$BRIEF" in T2*|*"try again"*) ;; *) {first};; esac')
    assert repo.agentkit("run", "--all", "--attempts", "1", exits=1).states == {
        "T1": state,
        "T2": "skipped",
    }

    assert repo.agentkit("send", "T1", "try again").json["resumed"]

    assert repo.agentkit("wait").states == {"T1": "landed", "T2": "landed"}
    assert repo.read("T1.txt") == "turn\nturn\n"


def test_a_question_parks_the_task_and_the_answer_resumes_it_in_its_folder(repo):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two", "- [ ] T3 Three — depends-on: T1")
    repo.worker(ASKS_ONCE)

    run = repo.agentkit("run", "--all", "-j", "1", exits=1)

    assert run.json["state"] == "needs-input"
    assert run.states == {"T1": "asking", "T2": "landed", "T3": "waiting"}
    shown = repo.plain("status").out
    assert all(part in shown for part in ("Which database?", "PostgreSQL", "agentkit answer T1"))
    assert repo.agentkit("run", "--all", exits=1).states["T1"] == "asking"

    repo.agentkit("answer", "T1", "SQLite, please")
    repo.agentkit("wait")
    first, second = repo.read("T1.txt").split()
    assert first == second
    assert "SQLite, please" in repo.noted("latest-T1")
    assert "SQLite, please" in repo.noted("latest-T3")


@pytest.mark.exhaustive
def test_a_task_goes_on_only_when_all_of_its_questions_are_answered(repo):
    two = {
        "decision": "ask",
        "summary": "s",
        "questions": [{"id": "db", "question": "Which?"}, {"question": "Why?"}],
    }
    repo.plan("- [ ] T1 One").worker(ASKS_ONCE.replace(ASK, json.dumps(two))).agentkit(
        "run", "T1", exits=1
    )

    assert (
        repo.agentkit("answer", "T1", "--question", "dbb", "x", exits=2).error.hint
        == "did you mean db?"
    )
    assert len(repo.agentkit("answer", "T1", "--question", "db", "SQLite").json["remaining"]) == 1
    assert repo.agentkit("status").states == {"T1": "asking"}
    repo.agentkit("answer", "T1", "It is small")
    repo.agentkit("wait")
    assert repo.agentkit("answer", "T1", "again", exits=1).error.code == "not-asking"


def test_at_a_terminal_run_offers_to_answer(repo):
    repo.plan("- [ ] T1 One").worker(ASKS_ONCE)
    terminal = Terminal(repo, "run", "T1")
    terminal.read_until(b"Your answer")

    terminal.type(b"2\n")
    terminal.read_until(b"next:")

    assert terminal.process.wait(90) == 0
    assert "answers: PostgreSQL" in repo.noted("latest-T1")
    terminal.close()


def test_an_invalid_report_gets_one_repair_turn(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two")
    repo.worker(
        """touch $T; case "$T$BRIEF" in
        T1*'could not be used'*) report '{"decision": "complete", "summary": "Mended"}';;
        *) report '{"decision": "maybe"}';; esac"""
    )

    run = repo.agentkit("run", "--all", "--attempts", "1", exits=1)

    assert (run.task("T1").state, run.task("T2").failure) == ("landed", "invalid-report")
    assert repo.noted("started") == "T1\nT1\nT2\nT2\n"


def test_a_report_that_is_a_link_or_a_pipe_is_not_read(repo):
    (repo.notes / "private").write_text('{"decision": "done", "summary": "private"}')
    repo.plan("- [ ] T1 One", "- [ ] T2 Two")
    repo.worker(
        "touch $T; [ $T = T1 ] && ln -s $NOTES/private $AGENTKIT_REPORT || mkfifo $AGENTKIT_REPORT"
    )

    run = repo.agentkit("run", "--all")

    assert repo.envelope(run.task("T1"), "result")["summary"] is None


def test_notify_runs_once_for_a_question_and_once_at_the_end(repo):
    repo.plan("- [ ] T1 One").worker(ASKS_ONCE.replace("database?", f"database? $(x) {KEY}"))
    command = (
        'echo "$AGENTKIT_EVENT $AGENTKIT_STATE $AGENTKIT_MESSAGE" >> $NOTES/told; cat >> $NOTES/in'
    )

    run = repo.agentkit("run", "T1", "--notify", command, exits=1).json["run"]
    repo.agentkit("answer", "T1", "SQLite")
    repo.agentkit("wait")

    until(lambda: repo.noted("in").count("\n") == 3)
    assert repo.noted("told").splitlines() == [
        "question asking T1 asks: Which database? $(x) [masked]",
        f"end needs-input {run} needs-input: 0 of 1 tasks landed",
        f"end finished {run} finished: 1 of 1 tasks landed",
    ]
    assert json.loads(repo.noted("in").splitlines()[-1])["tasks"][0]["state"] == "landed"


def test_a_message_past_the_limit_is_refused(repo):
    assert (
        repo.agentkit("send", "T1", "-", stdin="x" * 65537, exits=2).error.code
        == "message-too-large"
    )


@pytest.mark.exhaustive
def test_a_message_sent_during_the_last_attempts_check_earns_another(repo):
    repo.plan("- [ ] T1 One").worker('echo "$BRIEF" > heard.txt')
    wait = for_tasks(f"touch $NOTES/checking; {await_note('go')}")
    repo.agentkit(
        "run", "T1", "--detach", "--attempts", "1", "--check", f"{wait}; grep -c o[k]ay heard.txt"
    )
    repo.await_note("checking")

    repo.agentkit("send", "T1", "say okay")
    repo.note("go")

    assert repo.agentkit("wait").states == {"T1": "landed"}


@pytest.mark.exhaustive
@pytest.mark.parametrize("command", ["resume", "run --all"])
def test_a_question_outlives_cancel(repo, command):
    repo.plan("- [ ] T1 One").worker(ASKS_ONCE).agentkit("run", "--all", exits=1)
    repo.agentkit("cancel")

    run = repo.agentkit(*command.split(), exits=1)

    assert (run.json["state"], run.states) == ("needs-input", {"T1": "asking"})
