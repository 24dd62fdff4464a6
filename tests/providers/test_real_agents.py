"""Whole runs with the real, pinned Claude Code and Codex, against a scripted model."""

import shlex

import pytest

from agentkit.core.layout import ENVELOPES, WORKTREES
from tests.support.model_server import TOKENS_PER_REPLY, shell, wait
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.repo import PROJECT, until

PLAN = """\
- [ ] T1 Add shout — files: agentkit/core/shout.py; provider: claude
- [ ] T2 Add repeat — files: agentkit/core/repeat.py; provider: codex
- [ ] T3 Test both — files: tests/test_echo.py; depends-on: T1, T2; check: pytest tests/test_echo.py
"""
SETTINGS = """\
[run]
provider = "claude"
checks = ["ruff check agentkit/core"]
"""
CODE = {
    "T1": ("agentkit/core/shout.py", "def shout(text):\n    return text.upper()"),
    "T2": ("agentkit/core/repeat.py", "def repeat(text):\n    return text * 2"),
    # The installed agentkit has neither module, so this passes only on the worktree's code.
    "T3": (
        "tests/test_echo.py",
        "from agentkit.core.repeat import repeat\nfrom agentkit.core.shout import shout\n"
        "def test_echo():\n    assert repeat(shout('ha')) == 'HAHA'",
    ),
}


def writes(path, text):
    return shell(f"printf '%s\\n' {shlex.quote(text)} > {path}")


@pytest.mark.skipif(not (PROJECT / ".git").exists(), reason="needs a checkout of the project")
@pytest.mark.exhaustive
def test_claude_and_codex_work_side_by_side_on_a_clone_of_this_project(repo, model):
    identity = ("-c", "user.name=Test User", "-c", "user.email=test@example.invalid")
    repo.git("clone", "-q", *identity, str(PROJECT), str(repo.base / "clone"))
    clone = repo.at(repo.base / "clone")
    clone.git("switch", "-qc", "work")
    clone.commit({"PLAN.md": PLAN, ".agentkit.toml": SETTINGS})
    holds = {"T1": [wait()], "T2": [wait()], "T3": []}
    for name, file in CODE.items():
        model.script(f"# Task {name}", writes(*file), *holds[name], reports(f"Did {name}."))

    running = clone.spawn("run", "--all")
    both = holds["T1"] + holds["T2"]
    until(lambda: all(hold.reached.is_set() for hold in both) or running.poll() is not None)

    # Neither agent has its last reply yet, and each has written in a worktree of its own.
    assert clone.agentkit("status").states == {"T1": "running", "T2": "running", "T3": "waiting"}
    (first,), (second,) = (
        list(clone.path.glob(f"{WORKTREES}/*/{CODE[t][0]}")) for t in ("T1", "T2")
    )
    assert first.parent != second.parent

    for hold in both:
        hold.gate.set()
    result = clone.finish(running)

    assert result.code == 0, result
    assert sorted(clone.subjects("work")) == ["T1: Add shout", "T2: Add repeat", "T3: Test both"]
    assert clone.git("status", "--porcelain") == ""
    for name, (path, text) in CODE.items():
        task = result.task(name)
        envelopes = {f"{ENVELOPES}/{task.dispatch}.{kind}.json" for kind in ("handoff", "result")}
        changed = clone.git("show", "--name-only", "--format=", task.commit).split()
        assert set(changed) == {path, "PLAN.md", *envelopes}
        assert clone.file_at(task.commit, path) == text
        assert f"\n+- [x] {name} " in clone.git("show", task.commit, "--", "PLAN.md")

        envelope = clone.envelope(task, "result")
        assert envelope["summary"] == f"Did {name}."
        assert envelope["agentkit"]["provider"] == ("codex" if name == "T2" else "claude")
        assert [check["exitCode"] for check in envelope["evidence"]] == [0] * (1 + (name == "T3"))
        assert envelope["usage"]["basis"] == "measured"
        assert envelope["usage"]["tokens"] == task.tokens == 2 * TOKENS_PER_REPLY
    brief = model.requests_for("# Task T3")[0].text
    assert "Did T1." in brief
    assert "Did T2." in brief


@pytest.mark.parametrize(("agent", "key"), [("claude", "output_config"), ("codex", "reasoning")])
@pytest.mark.exhaustive
def test_model_and_effort_reach_the_request(repo, model, agent, key):
    model.script("# Task T1", writes("hello.txt", "hi"), reports("Greeted."))
    repo.plan(f"- [ ] T1 Greet — provider: {agent}; model: scripted-7; effort: high")

    result = repo.agentkit("run", "T1", "--effort", "low")

    assert result.states == {"T1": "landed"}
    bodies = [request.body for request in model.requests_for("# Task T1")]
    assert {(body["model"], body[key]["effort"]) for body in bodies} == {("scripted-7", "low")}
    assert repo.envelope(result.task("T1"), "result")["agentkit"]["model"] == "scripted-7"
