"""The views name changes to the tests and to CI, a red tip, and flaky checks."""

from agentkit import api

WORKFLOW = ".github/workflows/ci.yml"


def test_a_task_that_changes_ci_lands_with_a_mark(repo):
    repo.commit({WORKFLOW: "on: push\njobs: {}\n"})
    repo.plan("- [ ] T1 Tidy up", "- [ ] T2 Greet")
    repo.worker(f"if [ $T = T1 ]; then mv {WORKFLOW} old.yml; else echo hi > hi.txt; fi")

    run = repo.agentkit("run", "--all")

    marked, other = run.task("T1"), run.task("T2")
    assert (marked.state, marked.ci_changed, marked.tests_changed) == ("landed", [WORKFLOW], None)
    assert repo.envelope(marked, "result")["agentkit"]["ciChanged"] == {
        "paths": [WORKFLOW],
        "total": 1,
    }
    assert other.ci_changed == []
    assert "ciChanged" not in repo.envelope(other, "result")["agentkit"]
    for view in (["status"], ["show", "T1"], ["review"]):
        assert repo.plain(*view).out.count(f"changed CI workflows: {WORKFLOW}") == 1


def test_a_run_and_its_parent_report_a_red_tip_and_flaky_checks(repo):
    repo.worker("echo hi > hi.txt")
    parent = repo.agentkit("run", "--kind", "orchestrate").json["run"]
    child = repo.agentkit("run", "--prompt", "Greet", "--parent", parent).json
    assert (child["baseline"], child["flaky"]) == (None, [])

    project = repo.project()
    project.ledger.update_run(child["run"], baseline="red", flaky=("make e2e",))

    for run in (child["run"], parent):
        status = repo.agentkit("status", run).json
        assert (status["baseline"], status["flaky"]) == ("red", ["make e2e"])
        assert api.feed(api.status(project, run)).baseline == "red"
        text = repo.plain("status", run).out
        assert "checks fail on main before any change" in text
        assert "flaky: `make e2e`" in text
