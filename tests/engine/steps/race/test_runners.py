"""Races on a cluster, among ACP agents, and in patch mode."""

import pytest

from tests.support.acp import QUESTION, acp_worker
from tests.support.cluster import cluster as cluster
from tests.support.races import IS_RIGHT, claimed_slots, racing, states
from tests.support.repo import until
from tests.support.scripts import RUN_TESTS


@pytest.mark.exhaustive
def test_entrants_and_their_tests_run_on_hosts(repo, cluster):
    repo.plan("- [ ] T1 Answer").settings(run={"checks": [f'test -n "$HOST" && {RUN_TESTS}']})
    repo.worker(
        """echo $AGENTKIT_ENTRANT >answer.txt; [ $AGENTKIT_ENTRANT = 2 ] || exit 0
        mkdir tests; echo 'grep -q 2 answer.txt' >tests/two.sh"""
    )
    cluster.start("a")

    task = cluster.run("T1", "--race", "2").task("T1")

    assert (task.race["winner"], task.race["chosen_by"], repo.read("answer.txt")) == (
        2,
        "tests",
        "2\n",
    )


def test_the_acp_agent_of_a_loser_that_waits_for_an_answer_is_stopped(repo):
    acp_worker(
        repo.plan("- [ ] T1 Answer"),
        f"""
        import os, pathlib
        if os.environ["AGENTKIT_ENTRANT"] == "1":
            {QUESTION}
        else:
            pathlib.Path("answer.txt").write_text("right")
            report("done")
        """,
    )

    task = repo.agentkit("run", "T1", "--race", "2").task("T1")

    assert (states(task), claimed_slots(repo)) == (["cancelled", "landed"], [])
    until(lambda: not repo.processes())


def test_entrants_may_answer_with_patches(repo):
    def patch(line):
        return f"echo '```diff\n--- /dev/null\n+++ b/answer.txt\n@@ -0,0 +1 @@\n+{line}\n```'"

    racing(repo, IS_RIGHT, alpha=patch("wrong"), beta=patch("right"))

    assert states(repo.agentkit("run", "T1", "--mode", "patch").task("T1")) == ["failed", "landed"]
    assert repo.read("answer.txt") == "right\n"
