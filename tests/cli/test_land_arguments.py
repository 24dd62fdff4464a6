"""What `agentkit land` takes as the name of a task."""


def test_an_empty_name_lands_nothing(repo):
    repo.plan("- [ ] T1 One").worker("echo one > one.txt").agentkit("run", "T1", "--no-land")

    result = repo.agentkit("land", "", exits=2)  # as from an unset shell variable

    assert result.error.code == "unknown-task"
    assert repo.agentkit("status").task("T1").state == "held"
