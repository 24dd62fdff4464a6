"""Children and reviewers are driven by their parent's thread, as often as they need."""

APPROVES = '{"decision": "done", "summary": "Good.", "verdict": "approve"}'


def test_a_reviewer_takes_another_turn_after_a_rate_limit(repo):
    script = repo.base / "reviewer.sh"
    script.write_text(
        'if mkdir "$NOTES/limited"; then\n'
        '  echo "You have hit your usage limit, try again in 1 seconds"; exit 1\n'
        "fi\n"
        f"echo '{APPROVES}'\n"
    )
    repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt")
    critic = {"command": ["sh", str(script)]}
    repo.settings(review={"provider": "critic"}, providers={"critic": critic})

    task = repo.agentkit("run", "T1").task("T1")

    assert repo.envelope(task, "result")["agentkit"]["review"]["verdict"] == "approve"
