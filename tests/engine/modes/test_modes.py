"""Review, patch and direct: the same pipeline, stopping elsewhere."""

import json

import pytest

from tests.support.repo import KEY, until

FINDING = {"text": "It divides by zero.", "path": "a.py", "line": 3, "severity": "high"}
REVIEWED = json.dumps({"decision": "done", "summary": "One fault.", "findings": [FINDING]})
ASKS = json.dumps({"decision": "ask", "summary": "Unsure.", "questions": ["Which?"]})
NEW_FILE = "--- /dev/null\n+++ b/{}\n@@ -0,0 +1 @@\n+{}\n"


def answering(repo, *answers):
    """A worker whose final message is the next of these at each turn."""
    for number, answer in enumerate(answers, 1):
        (repo.notes / f"answer-{number}").write_text(answer)
    return repo.worker('cat "$NOTES/answer-$(wc -l <"$NOTES/started")"')


def fenced(diff):
    return f"I made the change.\n\n```diff\n{diff}```\n"


def test_review_gives_its_findings_and_lands_nothing(repo):
    answering(repo.plan("- [ ] T1 Look at a.py"), f"Here it is.\n{REVIEWED}")
    tip = repo.git("rev-parse", "HEAD")

    result = repo.agentkit("run", "T1", "--mode", "review")

    task = result.task("T1")
    assert (task.state, task.summary) == ("done", "One fault.")
    assert task.findings == [FINDING]
    assert "This is a read-only task" in repo.noted("brief-T1-1")
    assert "report.json" not in repo.noted("brief-T1-1")
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--short")) == (tip, "")
    assert repo.own_refs() == []
    assert "- [high] a.py:3: It divides by zero." in repo.plain("status").out


def test_review_sees_uncommitted_work_and_leaves_it_alone(repo):
    repo.worker('cat README.md new.txt >"$NOTES/seen"; echo "$AGENTKIT_READ_ONLY" >>"$NOTES/seen"')
    repo.write("README.md", "edited\n").write("new.txt", "new\n")
    index = (repo.path / ".git/index").read_bytes()

    repo.agentkit("run", "--prompt", "Review", "--mode", "review")
    assert repo.noted("seen") == "edited\nnew\n1\n"
    assert (repo.path / ".git/index").read_bytes() == index


@pytest.mark.parametrize("mode", ["review", "patch"])
def test_read_only_worker_that_writes_fails_and_its_change_is_kept(repo, mode):
    repo.plan("- [ ] T1 Look").worker("echo x >stray.txt").unconfined()

    task = repo.agentkit("run", "T1", "--mode", mode, exits=1).task("T1")

    assert (task.state, task.failure, task.attempts) == ("failed", "isolation", 1)
    assert "stray.txt" in task.message
    assert repo.file_at(task.branch, "stray.txt") == "x"
    assert repo.subjects() == []


@pytest.mark.exhaustive
def test_review_runs_only_the_checks_that_it_was_given_and_only_once(repo):
    repo.plan("- [x] T1 Look — check: false").worker(":").settings(run={"checks": ["false"]})

    assert repo.agentkit("run", "T1", "--mode", "review").task("T1").attempts == 1
    task = repo.agentkit("run", "T1", "--mode", "review", "--check", "exit 3", exits=1).task("T1")

    assert (task.state, task.failure, task.attempts) == ("failed", "check", 1)


@pytest.mark.exhaustive
def test_review_of_a_task_leaves_its_held_work_to_be_landed(repo):
    repo.plan("- [ ] T1 Greet").worker('[ -n "$AGENTKIT_READ_ONLY" ] || echo hi >hello.txt')
    repo.agentkit("run", "T1", "--no-land")

    assert repo.agentkit("run", "T1", "--mode", "review").states == {"T1": "done"}
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}


def test_patch_is_applied_checked_and_landed(repo):
    miscounted = "--- a/README.md\n+++ b/README.md\n@@ -1,1 +1,1 @@\n A project.\n+One.\n+Two.\n"
    answering(repo.plan("- [ ] T1 Extend"), fenced(miscounted))

    task = repo.agentkit("run", "T1", "--mode", "patch", "--check", "grep Two README.md").task("T1")

    assert (task.state, task.summary) == ("landed", "I made the change.")
    assert repo.read("README.md") == "A project.\nOne.\nTwo.\n"
    repo.agentkit("verify", "--strict")


def test_patch_that_does_not_apply_gets_one_repair_turn(repo):
    wrong = "--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-Never there.\n+New.\n"
    answering(repo.plan("- [ ] T1 Edit"), fenced(wrong), fenced(NEW_FILE.format("a", "a")))

    task = repo.agentkit("run", "T1", "--mode", "patch").task("T1")

    assert (task.state, task.attempts, repo.read("a")) == ("landed", 1, "a\n")
    assert "the diff does not apply" in repo.noted("brief-T1-1")


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (fenced(NEW_FILE.format("key.txt", f"token = {KEY}")), "secret"),
        (fenced(NEW_FILE.format(".agentkit.toml", "x")), "gate"),
        (fenced(NEW_FILE.format("../outside", "x")), "invalid-report"),
        (fenced(NEW_FILE.format(".git/hooks/pre-commit", "x")), "invalid-report"),
        (fenced(NEW_FILE.format(".env", "x")), "no-changes"),
        ("I could think of nothing.", "no-changes"),
    ],
    ids=["secret", "settings", "outside", "git-dir", "copied", "none"],
)
@pytest.mark.sampled(2)
def test_patch_meets_the_same_gates(repo, answer, failure):
    answering(repo.plan("- [ ] T1 Edit"), answer, answer).settings(worktree={"copy": [".env"]})

    task = repo.agentkit("run", "T1", "--mode", "patch", "--attempts", "1", exits=1).task("T1")

    assert (task.state, task.failure) == ("failed", failure)
    assert not (repo.base / "outside").exists()


def test_retry_of_a_patch_builds_on_the_first(repo):
    first, second = (fenced(NEW_FILE.format(name, name)) for name in "ab")
    answering(repo.plan("- [ ] T1 Edit"), first, second)

    task = repo.agentkit("run", "T1", "--mode", "patch", "--check", "test -e b").task("T1")

    assert (task.state, task.attempts, repo.read("a"), repo.read("b")) == (
        "landed",
        2,
        "a\n",
        "b\n",
    )


def test_direct_edits_the_checkout_and_measures_against_the_state_before(repo):
    repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt; echo more >>mine.txt")
    repo.write("mine.txt", "mine\n").write("staged.txt", "staged\n").git("add", "staged.txt")
    head, index = repo.git("rev-parse", "HEAD"), (repo.path / ".git/index").read_bytes()

    result = repo.agentkit("run", "T1", "--mode", "direct", "--check", "test -e hello.txt")

    assert result.states == {"T1": "done"}
    assert (repo.git("rev-parse", "HEAD"), (repo.path / ".git/index").read_bytes()) == (head, index)
    assert repo.agentkit("show", "T1").json["changes"] == ["hello.txt", "mine.txt"]
    before = result.task("T1").before
    assert (repo.file_at(before, "mine.txt"), repo.read("mine.txt")) == ("mine", "mine\nmore\n")
    assert repo.read("PLAN.md") == "- [x] T1 Greet\n"
    assert not repo.has(".agentkit/out")
    assert repo.git("branch", "--list", "agentkit/*") == ""


def test_direct_work_that_fails_stays_and_its_retry_is_judged_as_a_whole(repo):
    repo.plan("- [ ] T1 Leak").worker(
        f'[ "$AGENTKIT_ATTEMPT" = 2 ] && echo x >other.txt || echo "token = {KEY}" >key.txt'
    )

    task = repo.agentkit("run", "T1", "--mode", "direct", exits=1).task("T1")

    assert (task.state, task.failure, task.attempts, task.branch) == ("failed", "secret", 2, None)
    assert repo.has("key.txt")
    assert repo.read("PLAN.md") == "- [ ] T1 Leak\n"


def test_direct_worker_that_commits_fails(repo):
    repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt; git add -A; git commit -qm Mine")
    repo.unconfined()

    assert repo.agentkit("run", "T1", "--mode", "direct", exits=1).task("T1").failure == "isolation"


def test_one_direct_run_at_a_time(repo):
    repo.worker("note working; await go; echo hi >hello.txt")
    repo.agentkit("run", "--prompt", "One", "--mode", "direct", "--detach")
    repo.await_note("working")

    assert (
        repo.agentkit("run", "--prompt", "Two", "--mode", "direct", exits=1).error.code
        == "checkout-busy"
    )
    repo.note("go")
    repo.agentkit("wait")


@pytest.mark.exhaustive
def test_direct_run_is_resumed_after_a_crash_with_its_state_before(repo):
    repo.plan("- [ ] T1 Greet").worker(
        "[ -e a ] && echo b >b || { echo a >a; note working; await never; }"
    )
    repo.agentkit("run", "T1", "--mode", "direct", "--detach")
    repo.await_note("working")
    repo.kill_everything()

    assert repo.agentkit("resume").states == {"T1": "done"}
    assert repo.agentkit("show", "T1").json["changes"] == ["a", "b"]


@pytest.mark.exhaustive
def test_patch_worker_is_told_that_its_diff_was_applied(repo):
    answering(repo.plan("- [ ] T1 One"), fenced(NEW_FILE.format("a", "a")), "It is right.")
    repo.agentkit("run", "T1", "--mode", "patch", "--no-land")

    repo.agentkit("send", "T1", "Are you sure?")

    assert repo.file_at(repo.agentkit("wait").task("T1").branch, "a") == "a"
    assert "earlier diff is applied" in repo.noted("brief-T1-1")


@pytest.mark.exhaustive
def test_review_hides_no_question_and_minds_no_stash(repo):
    repo.plan("- [ ] T1 One").worker(f"[ -n \"$AGENTKIT_READ_ONLY\" ] || report '{ASKS}'")
    repo.agentkit("run", "T1", exits=1)
    repo.write("README.md", "Mine.\n").sh("git stash -q; git stash apply -q")

    repo.agentkit("run", "T1", "--mode", "review")
    repo.agentkit("answer", "T1", "That.")


@pytest.mark.exhaustive
def test_every_state_before_a_direct_worker_stays_until_gc(repo):
    repo.plan("- [ ] T1 One")
    repo.worker("rm -f mine; echo $AGENTKIT_DISPATCH >notes; sed -i 's/\\[ \\]/[x]/' PLAN.md")
    failing = ("run", "T1", "--mode", "direct", "--check", "false", "--attempts", "1")

    first = repo.write("mine", "only copy\n").agentkit(*failing, exits=1).task("T1")
    second = repo.write("notes", "an afternoon\n").agentkit(*failing, exits=1).task("T1")
    repo.sh("rm notes")

    assert (first.state, second.state) == ("failed", "failed")  # its own tick did not stand
    assert second.hint.endswith("`agentkit resume T1` tries again")
    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    repo.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    assert repo.file_at(first.before, "mine") == "only copy"
    assert repo.file_at(second.before, "notes") == "an afternoon"
    repo.agentkit("gc", "--older-than", "0s")
    assert repo.git("for-each-ref", "refs/agentkit/before") == ""


@pytest.mark.exhaustive
def test_direct_task_waits_for_the_checkout_and_is_not_credited_with_anothers_work(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker(
        "if [ $T = T2 ]; then note two; await go; echo b >b\n"
        f"elif [ ! -e $NOTES/asked ]; then note asked; report '{ASKS}'; fi"
    )
    run = repo.agentkit("run", "T1", "--mode", "direct", "--attempts", "1", exits=1).json["run"]
    repo.agentkit("run", "T2", "--mode", "direct", "--detach")
    repo.await_note("two")

    repo.agentkit("answer", "T1", "That.")
    until(lambda: repo.status(run).task("T1").action == "waiting for the checkout")
    repo.note("go")

    assert repo.agentkit("wait", run, exits=1).task("T1").failure == "no-changes"


def test_direct_mode_leaves_a_linked_folder_of_ours_alone(repo):
    (repo.path / ".agentkit").symlink_to(repo.notes)

    repo.worker(":").agentkit("run", "--mode", "direct", "--prompt", "Do", exits=2)
    assert (repo.path / ".agentkit").is_symlink()
