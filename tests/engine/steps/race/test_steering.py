"""What a cancel, a pause, a crash, a limit, a question and a message do to a race."""

import pytest

from agentkit import api
from tests.support.races import (
    LONGER,
    RIGHT,
    WRONG,
    asks,
    claimed_slots,
    picks,
    providers,
    racing,
    started,
    states,
    with_judge,
)
from tests.support.repo import kill, until
from tests.support.scripts import LIMITED, RUN_TESTS, await_note

SLOW = f"{RIGHT}; note working; await go"


def start(repo, *flags, until_states):
    """Start the race, wait until its entrants are in these states, and return the run's status."""
    run = repo.agentkit("run", "T1", "--detach", *flags).json
    until(lambda: states(repo.status().task("T1")) == until_states)
    return run


def crash(repo, run):
    kill(run["supervisor_pid"])
    until(lambda: not repo.status().json["live"])


@pytest.mark.parametrize("is_dead", [False, True], ids=["live", "dead"])
def test_cancel_stops_every_entrant_and_resume_continues_the_unfinished(repo, is_dead):
    racing(repo, alpha=LONGER, beta=SLOW, gamma=WRONG)
    run = start(repo, "-j", "1", until_states=["held", "running", "waiting"])
    repo.await_note("working")
    if is_dead:
        crash(repo, run)

    task = repo.agentkit("cancel", "T1").task("T1")

    until(lambda: not repo.processes())
    assert (task.state, states(task)) == ("cancelled", ["held", "cancelled", "cancelled"])
    assert (repo.subjects(), claimed_slots(repo)) == ([], [])
    assert "+right" in repo.plain("diff", "T1", "--entrant", "2").out
    assert repo.agentkit("run", "--all", exits=1).states == {"T1": "cancelled"}

    repo.note("go")
    assert states(repo.agentkit("resume", "T1").task("T1")) == ["done", "landed", "failed"]
    assert started(repo) == ["alpha", "beta", "beta", "gamma"]


def test_a_cancelled_entrant_leaves_the_race_to_the_others(repo):
    start(racing(repo, alpha=LONGER, beta=SLOW), until_states=["held", "running"])

    repo.agentkit("cancel", repo.status().task("T1").entrants[1]["id"])

    assert states(repo.agentkit("wait").task("T1")) == ["landed", "cancelled"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("command", [("resume", "T1"), ("send", "T1", "Continue")])
def test_cancelling_every_entrant_cancels_the_task(repo, command):
    start(racing(repo, alpha=SLOW, beta=SLOW), until_states=["running", "running"])

    for entrant in repo.status().task("T1").entrants:
        repo.agentkit("cancel", entrant["id"])

    assert repo.agentkit("wait", exits=1).states == {"T1": "cancelled"}
    repo.note("go")
    repo.agentkit(*command)
    assert repo.agentkit("wait").states == {"T1": "landed"}


@pytest.mark.parametrize("stop", ["interrupt", "crash", "question"])
@pytest.mark.sampled(3)
def test_after_every_entrant_of_a_stopped_race_is_cancelled_run_starts_a_new_one(repo, stop):
    first = asks("Red?") if stop == "question" else "await go"
    script = f'[ -e "$NOTES/go" ] || {{ {first}; exit; }}; {RIGHT}'
    state = "asking" if stop == "question" else "running"
    run = start(racing(repo, alpha=script, beta=script), until_states=[state] * 2)
    if stop == "crash":
        crash(repo, run)
    elif stop == "interrupt":
        api.interrupt(repo.project())
    else:
        repo.agentkit("wait", exits=1)

    for entrant in repo.status().task("T1").entrants:
        repo.agentkit("cancel", entrant["id"])

    assert repo.agentkit("wait", exits=1).states == {"T1": "cancelled"}
    repo.note("go")
    assert repo.agentkit("run", "--all").states == {"T1": "landed"}
    assert claimed_slots(repo) == []


@pytest.mark.parametrize("paused", [("T1",), ()], ids=["task", "run"])
def test_a_pause_starts_no_more_entrants(repo, paused):
    start(racing(repo, alpha=SLOW, beta=LONGER), "-j", "1", until_states=["running", "waiting"])
    repo.await_note("working")

    repo.agentkit("pause", *paused)
    repo.note("go")

    assert repo.agentkit("wait", exits=1).states == {"T1": "waiting"}
    assert started(repo) == ["alpha"]
    assert states(repo.agentkit("resume", *paused).task("T1")) == ["landed", "done"]


@pytest.mark.parametrize(
    "command", [("resume",), ("run", "T1", "-j", "3")], ids=["same", "new-run"]
)
def test_after_a_crash_no_entrant_runs_twice(repo, command):
    racing(repo, alpha=LONGER, beta=SLOW, gamma=WRONG)
    run = start(repo, "-j", "1", until_states=["held", "running", "waiting"])
    repo.await_note("working")
    crash(repo, run)
    assert states(repo.status().task("T1")) == ["held", "interrupted", "interrupted"]

    repo.agentkit(*command, "--detach")
    repo.agentkit("gc")
    repo.note("go")

    assert states(repo.agentkit("wait").task("T1")) == ["done", "landed", "failed"]
    assert (started(repo), claimed_slots(repo)) == (["alpha", "beta", "gamma"], [])


@pytest.mark.parametrize("moment", ["judge", "cross-test"])
@pytest.mark.parametrize("trouble", ["crash", "cancel"])
@pytest.mark.sampled(3)
def test_the_comparison_survives_a_crash_and_obeys_a_cancel(repo, moment, trouble):
    waits = f'touch "$NOTES/comparing"; {await_note("go")}'
    test = f"grep -q more answer.txt || {{ {waits}; }}" if moment == "cross-test" else "true"
    racing(repo, RUN_TESTS, alpha=RIGHT, beta=f"{LONGER}; mkdir tests; echo '{test}' >tests/a.sh")
    with_judge(repo, f"echo >>$NOTES/judges; {waits}; {picks('and more')}")
    run = repo.agentkit("run", "T1", "--detach").json
    repo.await_note("comparing")
    if trouble == "crash":
        crash(repo, run)
    else:
        assert repo.agentkit("cancel").states == {"T1": "cancelled"}
        until(lambda: not repo.processes())
    repo.note("go")

    assert repo.agentkit("resume").task("T1").race["winner"] == 2
    assert (started(repo), claimed_slots(repo)) == (["alpha", "beta"], [])
    assert len(repo.noted("judges")) == (2 if (moment, trouble) == ("judge", "cancel") else 1)


@pytest.mark.exhaustive
def test_again_after_a_crash_stops_the_old_entrants_and_saves_their_work(repo):
    first = """N=$AGENTKIT_ENTRANT
    mkdir $NOTES/once-$N && { echo old >answer.txt; note $N; sleep 999; }"""
    racing(repo, alpha=f"{first}; {RIGHT}", beta=f"{first}; {WRONG}")
    run = repo.agentkit("run", "T1", "--detach").json
    repo.await_note("1")
    repo.await_note("2")
    old = repo.status().task("T1").entrants
    crash(repo, run)

    assert repo.agentkit("run", "T1", "--again").states == {"T1": "landed"}

    until(lambda: not repo.processes())
    assert [repo.file_at(f"refs/agentkit/{e['dispatch']}", "answer.txt") for e in old] == [
        "old"
    ] * 2


def test_a_rate_limited_entrant_is_not_waited_for_once_another_has_passed(repo):
    result = racing(repo, alpha=LIMITED, beta=RIGHT).agentkit("run", "T1")

    limited, _ = result.task("T1").entrants
    assert (limited["state"], limited["reason"], limited["failure"]) == (
        "cancelled",
        "rate-limit",
        None,
    )
    assert "decided without entrant 1" in result.json["warnings"][0]


def test_a_rate_limited_entrant_is_waited_for_while_none_has_passed(repo):
    limit = 'echo "Claude AI usage limit reached|$(($(date +%s) + 3))"; exit 1'
    racing(repo, alpha=f"mkdir $NOTES/once && {{ {limit}; }}; {RIGHT}", beta=WRONG)

    task = repo.agentkit("run", "T1", "--attempts", "1").task("T1")

    assert (states(task), started(repo)) == (["landed", "failed"], ["alpha", "alpha", "beta"])


def test_a_task_whose_entrants_are_all_limited_waits(repo):
    racing(repo, alpha=LIMITED, beta=LIMITED).agentkit("run", "T1", "--detach")

    until(lambda: repo.status().task("T1").reason == "rate-limit")

    assert repo.agentkit("cancel").states == {"T1": "cancelled"}
    assert started(repo) == ["alpha", "beta"]


@pytest.mark.parametrize("other", [RIGHT, WRONG])
def test_an_entrant_whose_program_is_missing_holds_nothing_up(repo, other):
    racing(repo, alpha=RIGHT, beta=other).settings(
        providers={"alpha": {"command": ["no-such-agent"]}}
    )

    result = repo.agentkit("run", "T1", "--attempts", "1", exits=(0, 1))

    assert result.states == {"T1": "landed" if other == RIGHT else "failed"}
    assert "no-such-agent" in result.json["warnings"][0]


def test_a_new_run_that_names_other_workers_does_not_wait_for_the_old_entrants(repo):
    providers(racing(repo, alpha=LIMITED, beta=LIMITED), gamma=RIGHT).agentkit(
        "run", "T1", "--detach"
    )
    until(lambda: repo.status().task("T1").reason == "rate-limit")
    repo.agentkit("cancel")

    task = repo.agentkit("run", "T1", "--provider", "gamma").task("T1")

    assert (task.state, task.entrants) == ("landed", [])


def test_a_question_does_not_wait_for_another_entrants_rate_limit(repo):
    task = racing(repo, alpha=LIMITED, beta=asks("Red?")).agentkit("run", "T1", exits=1).task("T1")

    assert (task.state, task.message) == ("asking", "Red?")


def test_a_message_continues_a_cancelled_race_whose_entrants_had_asked(repo):
    script = f'case $BRIEF in *"Take red"*) {RIGHT} ;; *) {asks("Red?")} ;; esac'
    racing(repo, alpha=script, beta=script).agentkit("run", "T1", exits=1)
    repo.agentkit("cancel", "T1")

    repo.agentkit("send", "T1", "Take red")

    assert repo.agentkit("wait").states == {"T1": "landed"}


def test_a_question_does_not_hold_up_an_entrant_that_passed(repo):
    result = racing(repo, alpha=asks("Which one?"), beta=RIGHT).agentkit("run", "T1")

    assert (states(result.task("T1")), claimed_slots(repo)) == (["cancelled", "landed"], [])
    assert "which asked: Which one?" in result.json["warnings"][0]


def test_if_none_passed_the_task_asks_and_each_entrant_gets_its_own_answer(repo):
    def asking(question, then):
        return f'case $BRIEF in *"user answers"*) {then} ;; *) {asks(question)} ;; esac'

    racing(repo, alpha=asking("Red?", LONGER), beta=asking("Big?", RIGHT), gamma=WRONG)

    task = repo.agentkit("run", "T1", exits=1).task("T1")
    assert [(q["id"], q["question"]) for q in task.questions] == [("q1", "Red?"), ("q2", "Big?")]

    repo.agentkit("answer", "T1", "--question", "q1", "crimson")
    repo.agentkit("answer", "T1", "--question", "q2", "huge")

    assert states(repo.agentkit("wait").task("T1")) == ["done", "landed", "failed"]
    assert "You asked: Red?\nThe user answers: crimson" in repo.noted("brief-alpha-1")
    assert "You asked: Red?" not in repo.noted("brief-beta-1")


@pytest.mark.exhaustive
def test_a_recommendation_answers_a_race_and_flags_it(repo):
    script = f'case $BRIEF in *"is taken"*) {RIGHT} ;; *) {asks("Red?", recommended="yes")} ;; esac'
    racing(repo, alpha=script, beta=script)
    repo.settings(run={"on_question": "recommended", "question_wait": "0s"})

    task = repo.agentkit("run", "T1").task("T1")

    assert [flag["kind"] for flag in task.flags] == ["assumed-answer"]


def test_discarding_a_race_that_asks_frees_its_worktrees(repo):
    racing(repo, alpha=asks("Red?"), beta=asks("Red?")).agentkit("run", "T1", exits=1)

    repo.agentkit("discard", "T1")

    assert (claimed_slots(repo), states(repo.status().task("T1"))) == ([], ["cancelled"] * 2)
    assert not list(repo.path.glob(".git/agentkit/dispatches/*/repository"))


def test_a_task_is_blocked_only_if_no_entrant_can_try_again(repo):
    blocked = """report '{"decision": "blocked", "summary": "No.", "blocked_reason": "No key."}'"""
    script = f'case $BRIEF in *"Use mine"*) {RIGHT} ;; *) {blocked} ;; esac'

    task = racing(repo, alpha=script, beta=script).agentkit("run", "T1", exits=1).task("T1")
    assert (task.state, task.message) == ("blocked", "No key.")

    repo.agentkit("send", "T1", "Use mine")
    assert repo.agentkit("wait").states == {"T1": "landed"}


def test_a_message_reaches_every_entrant_even_one_that_has_passed(repo):
    obeys = (
        'case $BRIEF in *"Say please"*) echo "right, please $AGENTKIT_ENTRANT" >answer.txt;; esac'
    )
    racing(repo, alpha=f"{RIGHT}; {obeys}", beta=f"{SLOW}; {obeys}", gamma=f"{RIGHT}; {obeys}")
    start(repo, "-j", "1", until_states=["held", "running", "waiting"])
    repo.await_note("working")

    repo.agentkit("send", "T1", "Say please")
    repo.note("go")

    repo.agentkit("wait")
    for number in "123":
        assert f"+right, please {number}" in repo.plain("diff", "T1", "--entrant", number).out
    assert started(repo) == ["alpha", "alpha", "beta", "beta", "gamma"]
    assert [message["state"] for message in repo.agentkit("show", "T1").json["messages"]] == [
        "delivered"
    ]


def test_a_message_after_the_race_goes_to_the_winner(repo):
    racing(repo, alpha=LONGER, beta=RIGHT).agentkit("run", "T1", "--no-land")

    repo.agentkit("send", "T1", "Say please")

    assert repo.agentkit("wait").states == {"T1": "held"}
    assert started(repo) == ["alpha", "beta", "beta"]
    assert "not read all" in repo.agentkit("land", "T1", "--entrant", "1").json["warnings"][0]


def test_a_tick_in_the_plan_ends_the_race(repo):
    start(racing(repo, alpha=SLOW, beta=RIGHT), "-j", "1", until_states=["running", "waiting"])
    repo.await_note("working")

    repo.commit({"PLAN.md": repo.read("PLAN.md").replace("[ ]", "[x]")}).note("go")

    task = repo.agentkit("wait").task("T1")
    assert (task.state, task.reason, repo.subjects()) == ("done", "ticked", [])
    assert started(repo) == ["alpha"]


def test_while_a_race_is_open_logs_shows_every_entrant_and_diff_asks_which(repo):
    racing(repo, alpha=f"echo one; {RIGHT}", beta=f"echo two; {SLOW}")
    start(repo, until_states=["held", "running"])

    until(lambda: "two" in repo.plain("logs", "T1").out)

    assert (
        repo.plain("logs", "T1").out
        == "--- entrant 1, turn 1 ---\none\n--- entrant 2, turn 1 ---\ntwo\n"
    )
    assert repo.plain("logs", "T1", "--entrant", "2").out == "two\n"
    assert "--entrant" in repo.agentkit("diff", "T1", exits=1).error.hint
    assert "not over" in repo.agentkit("land", "T1", "--entrant", "1", exits=1).error.message
