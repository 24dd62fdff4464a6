"""`stats`: each provider's record in the repository."""

import pytest

from tests.support.model_server import shell
from tests.support.races import IS_RIGHT, LONGER, RIGHT, WRONG, providers
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.scripts import WRITE


def rows(repo, *keys):
    found = repo.agentkit("stats").json["providers"]
    return {(row["provider"], row["model"]): tuple(row[key] for key in keys) for row in found}


def test_a_repository_with_no_runs_has_no_rows(repo):
    assert repo.agentkit("stats").json == {"providers": []}
    assert not repo.has(".git/agentkit")


def test_first_attempts_and_races_are_counted_for_each_provider_and_model(repo):
    repo.plan(
        "- [ ] T1 Easy",
        "- [ ] T2 Easy too — model: big",
        "- [ ] T3 Hard",
        "- [ ] T4 Raced — race: alpha, beta, gamma",
    )
    repo.worker(f"sleep 0.1; [ $T$AGENTKIT_ATTEMPT = T31 ] || {WRITE}").settings(
        run={"checks": [IS_RIGHT]}
    )
    providers(repo, alpha=LONGER, beta=RIGHT, gamma=WRONG).agentkit("run", "--all", "--no-land")
    repo.agentkit("land", "T4", "--entrant", "1")
    repo.agentkit("land", "--all")
    repo.agentkit("run", "--prompt", "Look", "--mode", "review", exits=(0, 1))

    assert rows(
        repo, "attempts", "first_attempts", "landed_first", "races", "races_passed", "races_won"
    ) == {
        ("script", None): (3, 2, 1, 0, 0, 0),
        ("script", "big"): (1, 1, 1, 0, 0, 0),
        ("alpha", None): (1, 0, 0, 1, 1, 1),
        ("beta", None): (1, 0, 0, 1, 1, 0),
        ("gamma", None): (1, 0, 0, 1, 0, 0),
    }
    assert rows(repo, "seconds")["script", None][0] >= 0.3
    assert "1 of 2 (50%)" in repo.plain("stats").out


def test_a_refused_login_and_held_work_count_neither_way(repo):
    repo.plan("- [ ] T1 One").worker(WRITE)
    providers(repo, broke="echo 'Your workspace is out of credits.'; exit 1")
    repo.settings(run={"provider": "broke", "fallback": ["script"]}).agentkit(
        "run", "T1", "--no-land"
    )
    assert set(rows(repo, "first_attempts").values()) == {(0,)}

    repo.agentkit("land", "T1")

    assert rows(repo, "first_attempts", "landed_first") == {
        ("broke", None): (0, 0),
        ("script", None): (1, 1),
    }


def test_a_broken_target_counts_against_nobody(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).agentkit("run", "T1", "--check", "false", exits=1)

    assert rows(repo, "attempts", "first_attempts") == {("script", None): (2, 0)}


def test_a_tie_is_a_win_for_each_entrant(repo):
    providers(repo.plan("- [ ] T1 One"), alpha="echo a >a", beta="echo b >b", gamma="seq 2 >c")

    repo.agentkit("run", "T1", "--race", "alpha,beta,gamma")

    assert list(rows(repo, "races_won").values()) == [(1,), (1,), (0,)]


@pytest.mark.exhaustive
def test_the_cost_is_what_the_provider_reported(repo, model):
    model.script("# Task T1", shell("echo hi >hello.txt"), reports("Greeted."))

    task = repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--provider", "claude").task("T1")

    assert rows(repo, "tokens", "cost") == {
        ("claude", None): (task.tokens, pytest.approx(task.cost))
    }
