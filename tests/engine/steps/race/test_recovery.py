"""A race that is stopped while its entrants are compared, or is taken over between attempts."""

from tests.support.races import (
    LONGER,
    RIGHT,
    WRONG,
    claimed_slots,
    picks,
    racing,
    started,
    states,
    with_judge,
)
from tests.support.repo import ANY_STATUS, until

SEES_ALL_OBJECTS = 'git cat-file --batch-all-objects --batch | tr -cd "\\n -~" >$NOTES/seen'


def start_judging(repo):
    """Start a race, and wait until its judge, which prefers `LONGER`, is at work."""
    with_judge(repo, f"note judging; await go; {picks('and more')}")
    repo.agentkit("run", "T1", "--detach")
    repo.await_note("judging")


def test_an_entrant_that_is_cancelled_during_the_judging_does_not_win(repo):
    start_judging(racing(repo, alpha=RIGHT, beta=LONGER))

    repo.agentkit("cancel", repo.status().task("T1").entrants[1]["id"])
    repo.note("go")

    assert repo.agentkit("wait").task("T1").race["winner"] == 1
    assert repo.read("answer.txt") == "right\n"


def test_cancelling_the_winner_is_refused_with_the_command_that_stops_the_task(repo):
    racing(repo, alpha=RIGHT, beta=LONGER)
    winner = repo.agentkit("run", "T1", "--no-land").task("T1").entrants[0]

    error = repo.agentkit("cancel", winner["id"], exits=1).error

    assert error.message.startswith("cannot cancel entrant 1 of T1: the race is over")
    assert error.hint == "`agentkit cancel T1` stops the task"
    assert states(repo.status().task("T1")) == ["held", "held"]


def test_a_turn_after_a_stopped_comparison_still_sees_no_rivals_work(repo):
    start_judging(racing(repo, alpha=f"{RIGHT}; {SEES_ALL_OBJECTS}", beta=LONGER))
    repo.agentkit("cancel", "T1")
    (repo.notes / "seen").unlink()
    repo.note("go")

    repo.agentkit("send", "T1", "Look again.")

    assert repo.agentkit("wait").states == {"T1": "landed"}
    assert "A project." in repo.noted("seen")
    assert "and more" not in repo.noted("seen")


def test_a_git_failure_interrupts_the_race_and_does_not_replace_its_judge(repo):
    with_judge(racing(repo, alpha=RIGHT, beta=LONGER), picks("and more"))
    judge_has_slot = f"grep -qs '[.]r1\"' {repo.path}/.git/agentkit/slots/*.json"
    repo.wrap_git(
        f'case "$*" in *write-tree*) [ ! -e $NOTES/fixed ] && {judge_has_slot} && exit 128;; esac'
    )

    task = repo.agentkit("run", "T1", exits=ANY_STATUS).task("T1")
    assert (task.state, task.reason) == ("interrupted", "git-failed")

    repo.note("fixed")
    race = repo.agentkit("resume").task("T1").race
    assert (race["winner"], race["chosen_by"]) == (2, "judge")
    assert (started(repo), claimed_slots(repo)) == (["alpha", "beta"], [])


def pause_and_take_over(repo, meanwhile=None):
    """Pause the run during an entrant's turn, so that the retry is left to a new run."""
    first = repo.agentkit("run", "T1", "--detach").json["run"]
    repo.await_note("working")
    until(lambda: started(repo) == ["alpha", "beta"])
    repo.agentkit("pause")
    if meanwhile:
        meanwhile()
    repo.note("go")
    assert repo.agentkit("wait", exits=ANY_STATUS).task("T1").reason == "retry"

    second = repo.agentkit("run", "--all")
    assert second.json["run"] != first
    return second.task("T1")


def test_after_a_takeover_each_entrant_still_continues_its_own_work(repo):
    retry = "[ ! -e $NOTES/go ] || { echo right >>answer.txt; exit; }"
    racing(repo, alpha=WRONG, beta=f"{retry}; echo by beta >answer.txt; note working; await go")

    assert pause_and_take_over(repo).race["winner"] == 2
    assert repo.read("answer.txt") == "by beta\nright\n"


def test_after_a_takeover_the_winner_alone_still_resolves_its_conflict(repo):
    racing(repo, alpha=f"{RIGHT}; note working; await go", beta=LONGER)

    task = pause_and_take_over(repo, lambda: repo.commit({"answer.txt": "right, says the user\n"}))

    assert (task.race["winner"], started(repo)) == (1, ["alpha", "alpha", "beta"])
