"""With `--onto`, commands on the user's own branch say where the work is, and what to do."""

import re

from tests.support.scripts import WRITE

UNMERGED = (
    "T1 already landed on night, which is not merged; to use that work, run `git merge night`, "
    "or continue there with `--onto night`"
)


def test_work_on_another_branch_is_named_until_it_is_merged(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker(WRITE)
    repo.agentkit("run", "T1", "--onto", "night")

    assert repo.agentkit("tasks").json["warnings"] == [UNMERGED]
    assert UNMERGED in repo.plain("run", "T1", "--dry-run").err
    assert UNMERGED not in repo.plain("run", "--all", "--onto", "night", "--dry-run").err

    repo.git("merge", "-q", "night")
    assert repo.agentkit("tasks").json["warnings"] == []


def test_a_plan_that_cannot_be_ticked_is_named_once_before_the_work(repo):
    repo.write("PLAN.md", "- [ ] T1 One\n").worker(WRITE)

    output = repo.sh("agentkit run T1 --onto night 2>&1")

    assert output.startswith("warning: PLAN.md is not committed on night")
    assert output.count("is not committed") == 1


def test_the_advice_for_a_failing_target_branch_works(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).settings(run={"checks": ["test -e fixed"]})
    note = repo.agentkit("run", "T1", "--onto", "night", "--attempts", "1", exits=1).json["message"]

    repo.commit({"fixed": ""}).sh(re.search(r"`(git switch .*?)`", note)[1])

    assert repo.agentkit("resume").task("T1").state == "landed"
