"""The merge train: checks run side by side, and still only a tree that passed can land."""

import pytest

from tests.support.repo import until
from tests.support.scripts import await_note, for_tasks

# Tasks join in the order of their numbers. Each check notes the files that it saw.
_WORKER = """\
echo x >$T.txt
[ $T = T1 ] || [ "$AGENTKIT_ATTEMPT" != 1 ] || await "checking-T$((${T#T} - 1))"
"""
_SEEN = 'echo $AGENTKIT_TASK: T*.txt >>"$NOTES/seen"; : >"$NOTES/checking-$AGENTKIT_TASK"\n'


def three(repo, check, **run):
    repo.plan(*(f"- [ ] T{number} [P] Write" for number in (1, 2, 3)))
    return repo.worker(_WORKER).settings(run={"checks": [for_tasks(_SEEN + check)], **run})


def test_checks_run_together_on_the_stack_and_are_not_repeated(repo):
    three(repo, await_note("checking-T3")).agentkit("run", "--all")

    assert repo.noted("seen").splitlines() == [
        "T1: T1.txt",
        "T2: T1.txt T2.txt",
        "T3: T1.txt T2.txt T3.txt",
    ]
    assert repo.subjects() == ["T1: Write", "T2: Write", "T3: Write"]
    assert repo.read("PLAN.md").count("[x]") == 3
    repo.agentkit("verify", "--strict")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("others", ["exit 1", "sleep 1000"], ids=["failed", "cut-short"])
def test_those_behind_a_failure_are_stacked_again_at_no_cost(repo, others):
    check = f"[ -e T1.txt ] || exit 0; [ $AGENTKIT_TASK = T1 ] || {others}\n"
    three(repo, f"{check}{await_note('checking-T3')}; exit 1", attempts=1)

    result = repo.agentkit("run", "--all", exits=1)

    assert result.states == {"T1": "failed", "T2": "landed", "T3": "landed"}
    assert repo.noted("started").split().count("T2") == 1
    assert "T3: T2.txt T3.txt" in repo.noted("seen").splitlines()


def test_commit_by_the_user_has_the_whole_train_checked_again(repo):
    three(repo, await_note("go")).agentkit("run", "--all", "--detach")
    repo.await_note("checking-T3")

    repo.commit({"T0.txt": "mine\n"}).note("go")

    repo.agentkit("wait")
    seen = repo.noted("seen").splitlines()
    assert {"T1: T0.txt T1.txt", "T3: T0.txt T1.txt T2.txt T3.txt"} <= set(seen)


def test_cancelled_task_leaves_the_train(repo):
    three(repo, await_note("go")).agentkit("run", "--all", "--detach")
    repo.await_note("checking-T3")

    repo.agentkit("cancel", "T2")
    until(lambda: "T3: T1.txt T3.txt" in repo.noted("seen"))
    repo.note("go")

    assert repo.agentkit("wait", exits=1).states == {
        "T1": "landed",
        "T2": "cancelled",
        "T3": "landed",
    }


@pytest.mark.exhaustive
@pytest.mark.parametrize("options", [(), ("--no-land",)])
def test_check_jobs_bounds_the_checks(repo, options):
    three(repo, await_note("go"), check_jobs=1).agentkit("run", "T1", "T2", "--detach", *options)
    until(lambda: repo.status().states["T2"] == "checking")

    # While another run goes all the way, T2 has time to start the check that it must not start.
    repo.worker("touch other").agentkit("run", "--prompt", "Other", "--no-land", "--check", "true")

    assert repo.noted("seen") == "T1: T1.txt\n"
    repo.note("go")
    repo.agentkit("wait", "T2")
