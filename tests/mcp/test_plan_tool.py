"""The tool `plan`."""


def test_plan_returns_the_graph_and_the_checks_and_runs_nothing(repo, mcp):
    mcp.worker("""echo '- [ ] T1 Greet — check: test -f hello' > "$AGENTKIT_PLAN" """)

    planned = mcp("plan", goal="Greet the user").planned

    assert planned["checks"] == [{"task": "T1", "command": "test -f hello"}]
    assert "T1  Greet" in planned["graph"]
    assert repo.git("status", "--porcelain") == "?? PLAN.md"
    assert "already exists" in str(mcp.refusal("plan", goal="Again"))
