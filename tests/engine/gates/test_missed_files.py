"""A task that names its files, and changes only other ones."""

import pytest

PLAN = "- [ ] T1 Add the parser — files: src/parse.py, tests/"
ELSEWHERE = "echo more >>README.md"


@pytest.mark.exhaustive
def test_it_lands_with_a_mark_if_its_checks_pass(repo):
    repo.plan(PLAN).worker(ELSEWHERE)

    assert (
        "changed none of the files that the task lists"
        in repo.plain("run", "T1", "--check", "true").out
    )
    assert repo.agentkit("status").task("T1").missed_files
    assert "changed none of the files that the task lists" in repo.plain("show", "T1").out


def test_with_no_check_it_fails_and_its_retry_is_told_why(repo):
    repo.plan(PLAN).worker(f"{ELSEWHERE}; [ $AGENTKIT_ATTEMPT = 1 ] || echo x >tests")

    task = repo.agentkit("run", "T1").task("T1")

    assert (task.state, task.attempts, task.missed_files) == ("landed", 2, False)
    assert "changed none of the task's files (src/parse.py" in repo.noted("brief-T1-2")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "settings", [{}, {"gates": {"scope": "enforce"}, "run": {"checks": [":"]}}]
)
def test_it_fails_with_no_check_or_under_enforce(repo, settings):
    run = repo.plan(PLAN).worker(ELSEWHERE).settings(**settings).agentkit("run", "T1", exits=1)

    assert (run.task("T1").failure, run.task("T1").missed_files) == ("gate", True)
    assert (repo.subjects(), "[ ]" in repo.read("PLAN.md")) == ([], True)
