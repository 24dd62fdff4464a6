"""`land --entrant`: the user overrules a held race."""

import pytest

from tests.support.races import LONGER, RIGHT, WRONG, racing, started, states
from tests.support.repo import KEY
from tests.support.scripts import RUN_TESTS


def test_another_entrant_lands_and_the_winner_is_kept_as_a_loser(repo):
    held = racing(repo, alpha=RIGHT, beta=LONGER, gamma=WRONG).agentkit("run", "T1", "--no-land")
    assert [entrant["can_land"] for entrant in held.task("T1").entrants] == [True, True, False]
    repo.agentkit("gc", "--older-than", "0s")

    task = repo.agentkit("land", "T1", "--entrant", "2").task("T1")

    assert (repo.read("answer.txt"), len(started(repo))) == ("right\nand more\n", 3)
    assert states(task) == ["done", "landed", "failed"]
    ours = repo.envelope(task, "result")["agentkit"]
    assert (ours["provider"], ours["race"]["chosenBy"]) == ("beta", "user")
    assert repo.git("branch", "--list", "agentkit/*") == ""
    assert "+right" in repo.plain("diff", "T1", "--entrant", "1").out
    repo.agentkit("verify", "--strict")
    repo.agentkit("land", "T1", "--entrant", "1", exits=1)
    repo.agentkit("revert", "T1")
    assert not repo.has("answer.txt")


def test_the_entrant_is_checked_again_and_the_first_winner_can_still_land(repo):
    racing(repo, RUN_TESTS, alpha=RIGHT, beta=LONGER).agentkit("run", "T1", "--no-land")
    repo.commit({"tests/short.sh": "! grep -qs more answer.txt\n"})

    task = repo.agentkit("land", "T1", "--entrant", "2", exits=1).task("T1")
    assert (task.state, states(task), repo.subjects()) == ("failed", ["held", "failed"], [])

    assert repo.agentkit("land", "T1", "--entrant", "1").states == {"T1": "landed"}
    assert repo.read("answer.txt") == "right\n"


def test_an_entrant_that_failed_on_a_broken_tip_lands_once_that_is_fixed(repo):
    racing(repo, "[ ! -e broken ]", alpha=RIGHT, beta=LONGER).agentkit("run", "T1", "--no-land")
    repo.commit({"broken": ""}).agentkit("land", "T1", exits=1)
    repo.agentkit("land", "T1", "--entrant", "2", exits=1)
    repo.sh("git rm -q broken; git commit -qm Fix")

    assert states(repo.agentkit("land", "T1", "--entrant", "1").task("T1")) == ["landed", "failed"]


def test_the_users_commits_to_the_first_winner_stay_on_its_branch(repo):
    held = racing(repo, alpha=RIGHT, beta=LONGER).agentkit("run", "T1", "--no-land").task("T1")
    repo.git("switch", "-q", held.branch)
    repo.commit({"mine.txt": "mine\n"}).git("switch", "-q", "main")

    result = repo.agentkit("land", "T1", "--entrant", "2")

    assert held.branch in result.json["warnings"][0]
    assert (repo.has("mine.txt"), repo.file_at(held.branch, "mine.txt")) == (False, "mine")


def test_a_marked_secret_of_a_loser_needs_its_own_approval(repo):
    marks = f'{RIGHT}; echo "token = {KEY}  # agentkit: allow-secret" >key'
    racing(repo, alpha=marks, beta=RIGHT).agentkit("run", "T1", "--no-land")

    task = repo.agentkit("land", "T1", "--entrant", "1", exits=1).task("T1")

    assert (task.state, task.reason, repo.subjects()) == ("held", "secret-marker", [])


@pytest.mark.parametrize(
    ("arguments", "exits", "words"),
    [
        (("T1", "--entrant", "2"), 1, "did not pass"),
        (("T1", "--entrant", "3"), 2, "has no entrant 3"),
        (("T1", "--entrant", "0"), 2, "has no entrant 0"),
        (("--all", "--entrant", "1"), 2, "needs a task"),
    ],
)
@pytest.mark.sampled(2)
def test_a_refused_choice_changes_nothing(repo, arguments, exits, words):
    racing(repo, alpha=RIGHT, beta=WRONG).agentkit("run", "T1", "--no-land")

    assert words in repo.agentkit("land", *arguments, exits=exits).error.message

    assert states(repo.status().task("T1")) == ["held", "failed"]


def test_a_task_that_was_not_raced_has_no_entrants(repo):
    repo.plan("- [ ] T1 One").worker(RIGHT).agentkit("run", "T1", "--no-land")

    for command in ("land", "diff", "logs"):
        assert (
            repo.agentkit(command, "T1", "--entrant", "1", exits=2).error.code == "unknown-entrant"
        )
