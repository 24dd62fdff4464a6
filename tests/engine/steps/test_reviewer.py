"""[review] provider: another agent reads each diff before it lands."""

import json

import pytest

from tests.support.model_server import shell
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.repo import KEY, until
from tests.support.scripts import await_note

APPROVES = json.dumps({"decision": "done", "summary": "It greets.", "verdict": "approve"})
OBJECTS = json.dumps(
    {"decision": "done", "summary": "Rude.", "verdict": "object", "findings": ["Say please."]}
)


def reviewer(repo, script):
    file = repo.base / "reviewer.sh"
    file.write_text(f'cat >"$NOTES/asked"; echo >>"$NOTES/reviews"\n{script}\n')
    return repo.settings(
        review={"provider": "critic"}, providers={"critic": {"command": ["sh", str(file)]}}
    )


def reviews(repo):
    return len(repo.noted("reviews") or "")


def test_objections_go_back_to_the_worker_and_the_verdict_is_in_the_result(repo):
    repo.plan("- [ ] T1 Greet").worker(
        'case $BRIEF in *"Say please."*) echo please ;; *) echo now ;; esac >hello.txt'
    )
    reviewer(repo, f"grep -q please hello.txt && echo '{APPROVES}' || echo '{OBJECTS}'")

    task = repo.agentkit("run", "T1").task("T1")

    ours = repo.envelope(task, "result")["agentkit"]
    assert (task.state, task.attempts, repo.read("hello.txt")) == ("landed", 2, "please\n")
    assert ours["review"] == {
        "provider": "critic",
        "model": None,
        "verdict": "approve",
        "summary": "It greets.",
    }
    assert [failure["class"] for failure in ours["failures"]] == ["review"]
    assert "Greet" in repo.noted("asked")
    assert "+please" in repo.noted("asked")
    assert repo.own_refs() == []
    repo.agentkit("verify", "--strict")


@pytest.mark.parametrize(
    "script",
    [
        "exit 1",
        "echo Looks fine to me",
        """echo '{"decision": "done", "summary": "Fine."}'""",
        f"echo edited >hello.txt; echo '{APPROVES}'",
    ],
    ids=["crash", "no-report", "no-verdict", "writes"],
)
@pytest.mark.sampled(4)
def test_without_a_verdict_the_work_is_held_until_there_is_one(repo, script):
    reviewer(repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt"), script)
    if "edited" in script:
        repo.unconfined()  # the sandbox would deny the write

    result = repo.agentkit("run", "T1", exits=1)
    assert result.task("T1").state == "held"
    assert result.task("T1").reason == "unreviewed"

    reviewer(repo, f"echo '{APPROVES}'")
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}
    assert (repo.read("hello.txt"), repo.noted("started")) == ("hi\n", "T1\n")


def test_reviewer_never_sees_a_secret(repo):
    repo.plan("- [ ] T1 Leak").worker(f'echo "token = {KEY}" >key')
    reviewer(repo, f"echo '{APPROVES}'")

    assert repo.agentkit("run", "T1", "--attempts", "1", exits=1).task("T1").failure == "secret"
    assert reviews(repo) == 0


def test_approval_holds_for_one_snapshot_only(repo):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker("echo hi >$T.txt")
    held = reviewer(repo, f"echo '{APPROVES}'").agentkit("run", "--all", "--no-land")
    repo.git("switch", "-q", held.task("T2").branch)
    repo.commit({"T2.txt": "amended\n"}).git("switch", "-q", "main")

    repo.agentkit("land", "--all")
    assert reviews(repo) == 3
    assert "+amended" in repo.noted("asked")


@pytest.mark.exhaustive
@pytest.mark.parametrize(("trouble", "count"), [("crash", 1), ("cancel", 2)])
def test_review_in_progress_is_adopted_after_a_crash_and_ended_by_a_cancel(repo, trouble, count):
    repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt")
    reviewer(repo, f"{await_note('go')}; echo '{APPROVES}'")
    supervisor = repo.agentkit("run", "T1", "--detach").json["supervisor_pid"]
    until(lambda: reviews(repo))
    if trouble == "crash":
        repo.sh(f"kill -9 {supervisor}")
        until(lambda: not repo.status().json["live"])
    else:
        assert repo.agentkit("cancel").states == {"T1": "cancelled"}
        until(lambda: not repo.processes())
    repo.note("go")

    assert repo.agentkit("resume").states == {"T1": "landed"}
    assert (reviews(repo), repo.noted("started")) == (count, "T1\n")


@pytest.mark.exhaustive
def test_cancelled_reviewer_leaves_the_work_held(repo):
    reviewer(repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt"), "sleep 1000")
    repo.agentkit("run", "T1", "--detach")
    until(lambda: reviews(repo))

    repo.agentkit("cancel", repo.agentkit("status").task("T1").dispatch + ".r1")

    assert repo.agentkit("wait", exits=1).task("T1").reason == "unreviewed"


def test_unknown_reviewer_is_refused_before_any_work(repo):
    repo.plan("- [ ] T1 Greet").worker(":").settings(review={"provider": "codx"})

    result = repo.agentkit("run", "T1", exits=2)

    assert repo.noted("started") is None
    assert "codx" in result.error.message


@pytest.mark.exhaustive
def test_real_codex_reviews_real_claude(repo, model):
    model.script("# Task T1", shell("echo hi >hello.txt"), reports("Greeted."))
    model.script(
        "Second opinion on T1", shell("cat hello.txt"), reports("Good.", verdict="approve")
    )
    repo.plan("- [ ] T1 Greet").settings(run={"provider": "claude"}, review={"provider": "codex"})

    task = repo.agentkit("run", "T1").task("T1")

    assert repo.envelope(task, "result")["agentkit"]["review"]["provider"] == "codex"
