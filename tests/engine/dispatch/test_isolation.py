"""A worker that uses git badly loses no work, and lands nothing that it did not mean to."""

from agentkit.git.repository import Repository
from tests.support.repo import KEY

ONE = "- [ ] T1 One"


def attempt(repo, script, *flags, exits=0):
    return (
        repo.plan(ONE).worker(script).agentkit("run", "T1", "--attempts", "1", *flags, exits=exits)
    )


def test_a_rebase_that_stopped_early_keeps_the_later_commits(repo):
    commits = "for n in 1 2 3; do touch f$n; git add f$n; git commit -qm $n; done"

    task = attempt(repo, f"{commits}; git rebase -x false HEAD~3; true", exits=1).task("T1")

    assert task.failure == "worktree"
    assert "f3" in repo.git("ls-tree", "--name-only", task.message.split()[-1])


def test_a_sparse_checkout_deletes_nothing_and_ends_with_the_task(repo):
    repo.commit({"a/x": "x", "b/y": "y"}).plan(ONE, "- [ ] T2 Two")
    repo.worker("[ $T = T1 ] && git sparse-checkout set a || cp b/y copy; echo $T > a/$T")

    repo.agentkit("run", "--all", "-j", "1")
    assert (repo.read("b/y"), repo.read("copy")) == ("y", "y")


def test_a_checkout_of_an_older_commit_does_not_undo_the_users(repo):
    task = attempt(repo.commit({"mine": "x"}), "git checkout -q HEAD~2; touch a", exits=1).task(
        "T1"
    )

    assert (task.failure, "undoes changes to mine" in task.message) == ("worktree", True)


def test_an_amended_base_is_no_older_commit(repo):
    attempt(repo, "touch a; git add a; git commit -q --amend -m x")


def test_a_commit_that_reaches_a_tasks_branch_as_it_is_deleted_is_kept(repo):
    branch = attempt(repo, "touch a", "--no-land").task("T1").branch
    mine = repo.git("commit-tree", "-p", branch, "-m", "Mine", f"{branch}^{{tree}}")
    repo.once_at("-d\\ refs/heads/agentkit/", f"$GIT update-ref refs/heads/{branch} {mine}")

    repo.agentkit("discard", "T1")
    assert repo.git("rev-parse", branch) == mine


def test_a_branch_is_moved_only_from_where_it_was_seen_and_keeps_anothers_lock(repo):
    ours = Repository.find(repo.path, repo.env)
    first, second = repo.git("rev-parse", "HEAD"), repo.commit({"a": "a"}).git("rev-parse", "HEAD")
    assert ours.swap_branch("agentkit/x", None, first)

    assert not ours.swap_branch("agentkit/x", None, second)
    assert not ours.swap_branch("agentkit/x", second, None)
    repo.write(".git/refs/heads/agentkit/x.lock", "")
    assert not ours.swap_branch("agentkit/x", first, second)
    assert repo.has(".git/refs/heads/agentkit/x.lock")
    repo.write(".git/refs/heads/agentkit/x.lock", f"{second}\n")  # its own, after a kill
    assert ours.swap_branch("agentkit/x", first, second)


def test_a_commit_on_the_target_is_named_though_its_worker_crashed(repo):
    script = f"touch a; git add a; git commit -qm a; git push {repo.path} HEAD:night; exit 1"
    repo.unconfined()

    assert attempt(repo, script, "--onto", "night", exits=1).task("T1").failure == "isolation"


def test_no_pragma_excuses_one_of_the_users_real_secrets(repo):
    repo.write(".env", "DB_PASSWORD=correct-horse-battery\n").settings(worktree={"copy": [".env"]})

    run = attempt(repo, 'echo "$(cat .env) # agentkit: allow-secret" > conf', exits=1)

    assert run.task("T1").failure == "secret"


def test_copy_neither_hides_a_new_file_nor_brings_back_a_deleted_one(repo):
    repo.commit({"config/base.ini": "x"}).write(".env", "A=1").write("config/local.ini", "y")
    repo.settings(worktree={"copy": [".env*", "config"]})

    attempt(repo, "rm config/base.ini; touch .env.example", "--check", "test ! -e config/base.ini")

    assert repo.git("ls-files", ".env*", "config") == ".env.example"


def test_setup_cannot_mend_the_tree_that_is_checked(repo):
    repo.commit({"lock": "good\n"})
    repo.settings(worktree={"setup": "echo good > lock", "setup_inputs": ["lock"]})

    assert (
        attempt(repo, "echo bad > lock", "--check", "grep good lock", exits=1).task("T1").failure
        == "check"
    )


def test_longer_conflict_markers_are_found_too(repo):
    assert attempt(repo, f"echo '{'<' * 32} ours' > a", exits=1).task("T1").failure == "gate"


def test_a_key_as_a_files_name_gets_no_branch(repo):
    assert attempt(repo, f"touch {KEY}", exits=1).task("T1").branch.startswith("refs/agentkit/")
