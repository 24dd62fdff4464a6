"""What `agentkit revert` says when a check fails without the task."""

CHECK = "test -e one.txt || { echo 'FAILED tests/test_one.py::test_file - no file'; exit 1; }"


def test_a_refused_revert_names_the_failing_test(repo):
    repo.plan("- [ ] T1 One").worker("echo one > one.txt").agentkit("run", "T1")
    repo.settings(run={"checks": [CHECK]})

    message = repo.agentkit("revert", "T1", exits=1).error.message

    assert message.splitlines()[0] == (
        f"T1 was not reverted: without it, `{CHECK}` failed: tests/test_one.py::test_file"
    )
