"""What a task's message says after a check has failed."""

import pytest

PLAN = "- [ ] T1 One\n- [ ] T2 Two — depends-on: T1"


def test_a_failed_check_names_its_test_with_secrets_masked(repo):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    script = repo.base / "check.sh"
    script.write_text(f"test ! -e bad || ! echo 'FAILED a.py::test_login[{token}]'")
    repo.plan(PLAN).worker("touch bad")

    result = repo.agentkit("run", "T1", "--attempts", "1", "--check", f"sh {script}", exits=1)

    assert result.task("T1").message == f"`sh {script}` failed: a.py::test_login[[masked]]"


@pytest.mark.exhaustive
def test_a_skipped_task_says_how_to_run_it_after_its_dependency_lands(repo):
    repo.plan(PLAN).worker("true")
    result = repo.agentkit("run", "--all", "--attempts", "1", exits=1)
    run = result.json["run"]

    assert result.task("T2").message == (
        "the task depends on T1, which had not landed; "
        f"once T1 has landed, run `agentkit resume {run}`"
    )
    repo.worker('touch "$AGENTKIT_TASK"')
    repo.agentkit("run", "T1")
    assert repo.agentkit("resume", run, exits=1).task("T2").state == "landed"
