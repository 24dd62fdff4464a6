"""A race that is stopped, or steered, while its entrants are being compared."""

from tests.support.races import LONGER, RIGHT, picks, racing, states, with_judge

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
