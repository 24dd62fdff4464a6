"""A task that only verifies, or is already done, lands with no change of its own."""

import pytest

from tests.support.scripts import UNCHANGED


def test_a_checkpoint_lands_its_tick_and_envelopes_and_is_marked(repo):
    repo.plan("- [ ] T1 Checkpoint — files: ./README.md, src/*.py").worker(UNCHANGED)
    repo.settings(gates={"required": ["CHANGELOG.md"], "min_lines": 3})

    result = repo.agentkit("run", "T1", "--check", "true")

    task = result.task("T1")
    assert (task.state, task.unchanged) == ("landed", True)
    changed = repo.git("show", "--name-only", "--format=", "HEAD").split()
    assert [path for path in changed if not path.startswith(".agentkit/")] == ["PLAN.md"]
    assert repo.read("PLAN.md").startswith("- [x] T1")
    assert repo.envelope(task, "result")["agentkit"]["unchanged"] is True
    assert '"decision": "unchanged"' in repo.noted("brief-T1-1")
    repo.agentkit("verify", "--strict")
    for command in (["status"], ["show", "T1"], ["why", "PLAN.md"], ["events"], ["review"]):
        assert "unchanged" in repo.plain(*command).out, command
    assert "**no change needed**" in repo.plain("pr", "create", "--dry-run").out
    assert "Agentkit-Unchanged: true" in repo.git("log", "-1", "--format=%(trailers)")


@pytest.mark.parametrize(
    ("fields", "failure", "said"),
    [
        ("files: README.md", "no-changes", "there is no check"),
        ("files: README.md, src/a.py; check: true", "no-changes", "do not exist: src/a.py"),
        ("files: app/[id]/page.tsx, docs/", "no-changes", "app/[id]/page.tsx, docs/, and there"),
        ("check: false", "check", "`false` failed with exit code 1"),
    ],
)
@pytest.mark.sampled(2)
def test_an_unproven_claim_fails_and_says_what_is_missing(repo, fields, failure, said):
    repo.plan(f"- [ ] T1 Checkpoint — {fields}").worker(UNCHANGED)

    task = repo.agentkit("run", "T1", "--attempts", "1", exits=1).task("T1")

    assert (task.state, task.failure, task.unchanged) == ("failed", failure, False)
    assert said in task.message
    assert repo.subjects() == []


def test_no_turn_is_spent_on_a_missing_check(repo):
    task = (
        repo.plan("- [ ] T1 Checkpoint").worker(UNCHANGED).agentkit("run", "T1", exits=1).task("T1")
    )

    assert (task.state, task.attempts) == ("failed", 1)


def test_done_with_no_change_fails_and_the_retry_is_told_of_the_choice(repo):
    repo.plan("- [ ] T1 Checkpoint — check: true")
    repo.worker("""report '{"decision": "done", "summary": "Done."}'""")

    assert repo.agentkit("run", "T1", exits=1).task("T1").failure == "no-changes"
    previous = repo.noted("brief-T1-2").split("## The previous attempt")[1].split("\n## ")[0]
    assert '"decision": "unchanged"' in previous


def test_a_worker_that_did_change_something_lands_it_unmarked(repo):
    repo.plan("- [ ] T1 Checkpoint — check: true").worker(f"echo fix > a; {UNCHANGED}")

    task = repo.agentkit("run", "T1").task("T1")

    assert (task.state, task.unchanged, repo.read("a")) == ("landed", False, "fix\n")


@pytest.mark.exhaustive
def test_it_can_be_held_landed_and_reverted_like_any_task(repo):
    repo.plan("- [ ] T1 Checkpoint — check: true").worker(UNCHANGED)

    held = repo.agentkit("run", "T1", "--no-land").task("T1")

    assert (held.state, held.unchanged) == ("held", True)
    assert repo.agentkit("land", "T1").task("T1").unchanged
    repo.agentkit("revert", "T1")
    assert repo.read("PLAN.md").startswith("- [ ] T1")


def test_a_brief_template_of_the_users_still_offers_the_choices(repo):
    repo.plan("- [ ] T1 One").worker("true")
    repo.write(".agentkit/templates/brief.md", "Do {{task}}, and report to {{report}}.")

    brief = repo.plain("run", "T1", "--dry-run").out

    assert all(word in brief for word in ('"unchanged"', '"expect_fail"', '"manual"'))
