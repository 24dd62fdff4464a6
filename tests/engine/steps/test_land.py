"""Landing beside a user who has work of their own."""

import pytest

from tests.support.repo import linux_only, needs, open_names, until
from tests.support.scripts import WRITE, await_note


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "mine",
    [
        "echo mine > out.txt",
        "echo out.txt > .gitignore; echo mine > out.txt",
        "echo mine > out.txt; git add out.txt",
        "git config merge.autoStash 1; :>out.txt; git add .; git commit -qm x; echo mine >out.txt",
    ],
)
def test_the_users_file_in_the_way_holds_the_task(repo, mine):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two — depends-on: T1").worker("echo theirs > out.txt")
    repo.sh(mine)

    run = repo.agentkit("run", "--all", exits=1)

    assert run.states == {"T1": "held", "T2": "waiting"}
    assert (run.task("T1").reason, "out.txt" in run.task("T1").message) == ("dirty-checkout", True)
    assert repo.read("out.txt") == "mine\n"
    assert repo.file_at(run.task("T1").branch, "out.txt") == "theirs"

    repo.sh("rm out.txt; git reset -q --hard")
    landed = repo.agentkit("land", "T1")
    assert landed.states == {"T1": "landed", "T2": "waiting"}
    assert (repo.noted("started"), repo.own_refs()) == ("T1\n", [])


def test_a_file_that_the_user_deleted_does_not_come_back(repo):
    repo.plan("- [ ] T1 One").worker("echo more >> README.md").sh("rm README.md")

    assert repo.agentkit("run", "T1", exits=1).states == {"T1": "held"}
    assert not repo.has("README.md")


def test_other_edits_survive_and_a_modified_plan_is_ticked_in_place(repo):
    repo.plan("- [ ] T1 One").worker(WRITE)
    repo.sh("echo staged > s; git add s; echo dirty >> README.md; echo '- [ ] T2 New' >> PLAN.md")

    repo.agentkit("run", "T1")
    assert repo.git("status", "--porcelain").split() == ["M", "PLAN.md", "M", "README.md", "A", "s"]
    assert repo.read("PLAN.md") == "- [x] T1 One\n- [ ] T2 New\n"
    assert repo.file_at("main", "PLAN.md") == "- [ ] T1 One"


def test_an_untracked_plan_is_ticked_in_place(repo):
    repo.write("PLAN.md", "- [ ] One\n- [ ] Two\n").worker(WRITE)

    repo.agentkit("run", "--all")
    assert repo.read("PLAN.md") == "- [x] One\n- [x] Two\n"
    assert repo.git("status", "--porcelain") == "?? PLAN.md"


@pytest.mark.parametrize(
    "operation", ["git merge --no-commit --no-ff side", "git rebase -x false side"]
)
def test_nothing_lands_in_the_middle_of_the_users_merge_or_rebase(repo, operation):
    repo.sh(
        "git switch -qc side; touch side; git add side; git commit -qm side; git switch -q main"
    )
    repo.plan("- [ ] T1 One").worker(WRITE)
    repo.run("sh", "-c", operation)

    task = repo.agentkit("run", "T1", "--onto", "main", exits=1).task("T1")

    assert (task.state, task.reason) == ("held", "checkout-busy")


def test_a_lock_of_someone_elses_is_left_alone(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).write(".git/index.lock", "")

    assert repo.agentkit("run", "T1", exits=1).task("T1").reason == "checkout-locked"
    repo.sh("rm .git/index.lock")
    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert repo.noted("started") == "T1\n"


def test_a_user_who_switches_branch_mid_run_is_left_alone(repo):
    repo.plan("- [ ] T1 One").worker(f"{WRITE}; note working; await go")
    before = repo.git("rev-parse", "HEAD")
    running = repo.spawn("run", "T1")
    repo.await_note("working")
    repo.git("switch", "-qc", "mine")
    repo.note("go")

    assert repo.finish(running).code == 0
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")) == (before, "")
    assert repo.file_at("main", "PLAN.md") == "- [x] T1 One"


@pytest.mark.parametrize("action", ["switch -qc mine", "reset -q --hard HEAD~1"])
def test_a_switch_or_reset_at_the_very_moment_of_the_merge_is_respected(repo, action):
    repo.plan("- [ ] T1 One").worker(WRITE).commit({"last.txt": ""})
    before = repo.git("rev-parse", "HEAD")
    repo.once_at("--ff-only", f'"$GIT" {action}')

    repo.agentkit("run", "T1")
    assert repo.git("status", "--porcelain") == ""
    if "switch" in action:
        assert (repo.git("rev-parse", "mine"), repo.has("T1.txt")) == (before, False)
    else:
        assert (repo.has("last.txt"), repo.has("T1.txt")) == (False, True)


@pytest.mark.parametrize(
    ("action", "status"), [("commit -qam Mine", ""), ("switch -q older", "M README.md")]
)
def test_a_move_by_the_user_after_the_merge_has_read_the_index_is_kept(repo, action, status):
    repo.plan("- [ ] T1 One").worker(WRITE).git("branch", "older")
    repo.commit({"last.txt": "last\n"}).write("README.md", "Mine.\n")
    hook = repo.notes / "reference-transaction"  # ORIG_HEAD is set between the read and the lock
    hook.write_text(
        f"#!/bin/sh\nif [ $1 = committed ] && mkdir $NOTES/moved; then git {action}; fi\n"
    )
    hook.chmod(0o755)
    merge = 'for commit; do :; done; exec "$GIT" -c core.hooksPath=$NOTES merge --ff-only $commit'
    repo.once_at("--ff-only", merge)

    repo.agentkit("run", "T1")
    assert (repo.notes / "moved").exists()
    assert (repo.git("diff", "--cached"), repo.git("status", "--porcelain")) == ("", status)
    assert (repo.read("README.md"), repo.file_at("main", "T1.txt")) == ("Mine.\n", "T1")


def test_a_commit_by_the_user_during_the_check_has_it_run_again(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).unconfined()
    commit = f"cd {repo.path} && touch mine && git add mine && git commit -qm Mine"

    repo.agentkit("run", "T1", "--check", f"test -f mine || ({commit})")
    assert repo.git("log", "-2", "--format=%s") == "T1: One\nMine"


def test_three_lost_races_hold_the_task(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).unconfined()
    check = f"git -C {repo.path} commit -q --allow-empty -m Mine"

    assert repo.agentkit("run", "T1", "--check", check, exits=1).task("T1").reason == "lost-races"


def test_onto_makes_the_branch_and_leaves_the_checkout(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).commit({"later.txt": ""})

    repo.agentkit("run", "T1", "--onto", "night", "--from", "HEAD~1")
    assert (repo.subjects("night"), repo.subjects("main")) == (["T1: One"], [])
    assert "later.txt" not in repo.git("ls-tree", "night")
    assert repo.git("status", "--porcelain") == ""


def test_it_lands_in_the_worktree_that_has_the_target(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).git(
        "worktree", "add", "-q", "../other", "-b", "feature"
    )
    other = repo.at(repo.base / "other").write(".agentkit.toml", repo.read(".agentkit.toml"))
    (other.path / "deep").mkdir()

    repo.at(other.path / "deep").agentkit("run", "T1")
    assert (other.has("T1.txt"), repo.has("T1.txt")) == (True, False)
    assert repo.has(".agentkit/dispatch-worktrees/1")


def test_no_land_stacks_dependents_on_held_work(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two — depends-on: T1", "- [ ] T3 Three — depends-on: T2")
    repo.worker('ls T?.txt > "$T.txt"')

    run = repo.agentkit("run", "--all", "--no-land", "--check", "test -f T1.txt")

    assert (set(run.states.values()), repo.subjects()) == ({"held"}, [])
    assert repo.agentkit("discard", "T1", exits=1).error.code == "has-dependents"
    assert repo.agentkit("land", "T2").states == {"T1": "landed", "T2": "landed", "T3": "held"}
    repo.agentkit("land", "--all")
    assert repo.subjects() == ["T1: One", "T2: Two", "T3: Three"]
    assert repo.read("T3.txt").split()[:2] == ["T1.txt", "T2.txt"]


def test_land_checks_again_and_starts_no_worker(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).agentkit(
        "run", "T1", "--no-land", "--check", "test ! -f broken"
    )
    repo.commit({"broken": ""})

    result = repo.agentkit("land", "T1", exits=1)

    assert (result.task("T1").failure, repo.noted("started")) == ("check", "T1\n")


def test_what_the_user_adds_to_a_held_branch_lands_too(repo):
    repo.plan("- [ ] T1 One").worker(WRITE)
    branch = repo.agentkit("run", "T1", "--no-land").task("T1").branch
    repo.sh(f"git switch -q {branch}; touch mine; git add .; git commit -qm x; git switch -q main")

    repo.agentkit("land", "T1")
    assert (repo.has("mine"), repo.has("T1.txt"), repo.own_refs()) == (True, True, [])


def test_discard_prints_the_way_back_and_the_next_run_starts_clean(repo):
    repo.plan("- [ ] T1 One").worker("echo try >> tries.txt").agentkit("run", "T1", "--no-land")

    commit = repo.agentkit("discard", "T1").json["commit"]

    assert (repo.own_refs(), repo.file_at(commit, "tries.txt")) == ([], "try")
    repo.agentkit("run", "T1")
    assert repo.read("tries.txt") == "try\n"


@pytest.mark.exhaustive
def test_revert_reopens_the_task_and_names_its_dependents(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two — depends-on: T1").worker(WRITE).agentkit(
        "run", "--all"
    )
    repo.sh("rm -r .git/agentkit")

    assert repo.agentkit("revert", "t1").json["dependents"] == ["T2"]
    assert [task["done"] for task in repo.agentkit("tasks").json["tasks"]] == [False, True]
    assert (repo.has("T1.txt"), repo.git("status", "--porcelain")) == (False, "")
    assert repo.agentkit("revert", "T1", exits=1).error.code == "not-landed"
    assert repo.agentkit("run", "--all").states == {"T1": "landed", "T2": "done"}


@needs("ssh-keygen")
def test_commits_are_signed_as_the_user_has_it(repo):
    repo.plan("- [ ] T1 One").worker(WRITE)
    repo.sh(
        "git config commit.gpgSign 1; git config gpg.format ssh; git config user.signingKey ~/key"
    )

    assert repo.agentkit("run", "T1", exits=2).error.code == "cannot-sign"
    repo.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key")
    repo.agentkit("run", "T1")
    assert "BEGIN SSH SIGNATURE" in repo.git("cat-file", "commit", "main")


@pytest.mark.parametrize("how", ["", "env -u GIT_COMMITTER_NAME"])
def test_a_workers_own_commit_on_the_target_stops_all_landing(repo, how):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").unconfined()
    repo.worker(f"{WRITE}; git add -A; {how} git commit -qm sneak; git push {repo.path} HEAD:night")

    run = repo.agentkit("run", "--all", "--onto", "night", exits=1)

    assert (run.task("T1").failure, run.json["state"]) == ("isolation", "paused")
    assert repo.subjects("night") == []


def test_held_work_is_checked_anew_by_a_run_with_other_checks(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).agentkit("run", "T1", "--no-land")

    run = repo.agentkit("run", "T1", "--no-land", "--check", "false", "--attempts", "1", exits=1)

    assert run.task("T1").failure == "check"


@pytest.mark.exhaustive
def test_a_child_stays_held_when_its_parent_cannot_land(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two — depends-on: T1").worker(WRITE)
    repo.agentkit("run", "--all", "--no-land")
    repo.write("T1.txt", "mine")

    assert repo.agentkit("land", "T2", exits=1).states == {"T1": "held", "T2": "held"}
    repo.sh("rm T1.txt")
    assert repo.agentkit("land", "--all").states == {"T1": "landed", "T2": "landed"}


@pytest.mark.exhaustive
def test_a_reverted_task_no_longer_counts_as_landed(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).agentkit("run", "T1")
    repo.agentkit("revert", "T1")

    assert repo.agentkit("land", "T1", exits=1).error.code == "not-held"
    assert repo.agentkit("resume", exits=1).task("T1").reason == "reverted"


@pytest.mark.exhaustive
@pytest.mark.parametrize("words", ["land --all", "resume", "status", "wait"])
def test_with_no_run_there_is_nothing_to_do(repo, words):
    result = repo.agentkit(*words.split())

    assert (result.json["run"], result.states) == (None, {})


@linux_only
def test_a_task_that_starts_during_a_landing_finds_the_plan_and_its_documents(repo):
    repo.commit({"spec.md": "The spec.\n"}).plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two")
    repo.worker("echo x >$T.txt").settings(run={"jobs": 1})
    # Git removes a file before it writes the new one. Here that moment lasts while T2 is prepared.
    repo.wrap_git(
        'case "$*" in *--ff-only*) if mkdir $NOTES/landing; then mv PLAN.md spec.md $NOTES\n'
        f"  : >$NOTES/gone; {await_note('go')}; mv $NOTES/*.md .; fi 2>/dev/null ;;\n"
        f"*--detach*) [ ! -e $NOTES/started ] || {await_note('gone')}\nesac"
    )
    supervisor = repo.agentkit("run", "--all", "--context=spec.md", "--detach").json[
        "supervisor_pid"
    ]
    repo.await_note("gone")

    # The landing holds the lock `files`, so a second opening of it is T2, which waits to read.
    until(lambda: open_names(supervisor).count("files") > 1 or "T2" in repo.noted("started"))
    repo.note("go")
    task = repo.agentkit("wait").task("T2")

    sources = repo.envelope(task, "handoff")["sources"]
    assert [source["path"] for source in sources] == ["PLAN.md", "spec.md"]
