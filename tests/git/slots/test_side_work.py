"""Work that a worker leaves only in its private git dir is kept, and does not fail the task."""

import pytest

from tests.support.repo import needs

TASK = "- [ ] T1 One"
COMMIT = "echo side > side; git add side; git commit -qm side"
ON_A_BRANCH = f"git switch -qc try; {COMMIT}; git checkout -q -"
STASH = "echo side > side; git stash -qu"
slow = pytest.mark.exhaustive


def kept(repo):
    return repo.git("for-each-ref", "--format=%(refname)", "refs/agentkit/aside").split()


def run(repo, script, *flags):
    repo.plan(TASK).worker(f"set -e; {script}; touch a")
    return repo.agentkit("run", "T1", "--attempts", "1", *flags)


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("script", "place"),
    [
        (STASH, "in its stash"),
        (f"{STASH}; touch b; git stash -qu; git stash apply -q", "in its stash"),
        (f"{COMMIT}; git tag -am x try; git reset -q --hard HEAD~", "on its tag try"),
        (f"{COMMIT}; git switch -q main", "on a detached HEAD"),
        (f"{ON_A_BRANCH}; git gc -q", "on its branch try"),
        (f"git switch -q main; {COMMIT}; git checkout -q HEAD~", "on its branch main"),
        (f"git worktree add -q --detach $TMPDIR/w; (cd $TMPDIR/w; {COMMIT})", "in its worktree w"),
    ],
)
def test_it_is_kept_through_the_landing_and_a_gc(repo, script, place):
    warnings = run(repo, script, "--check", "true").json["warnings"]

    (ref,) = kept(repo)
    assert warnings == [f"T1: work that the worker left {place} is saved on {ref}"]
    repo.agentkit("gc", "--older-than", "0s")
    repo.sh(f"test ! -e side; git gc -q --prune=now; git fsck; git cherry-pick {ref}")
    assert repo.read("side") == "side\n"


@pytest.mark.sampled(6)
@pytest.mark.parametrize(
    "script",
    [
        f"{STASH}; git stash apply -q",
        f"{ON_A_BRANCH}; git merge -q --squash try",
        f"{ON_A_BRANCH}; git merge -q try; echo more >> side",
        f"{COMMIT}; git branch backup; git commit -q --amend -m other",
        "git branch old HEAD~; git tag v1 HEAD~; git switch -q old; git checkout -q -",
        f"{STASH}; git stash drop -q",
    ],
)
def test_what_the_snapshot_has_or_the_worker_dropped_is_not_kept(repo, script):
    assert (run(repo, script).json["warnings"], kept(repo)) == ([], [])


@slow
@pytest.mark.parametrize(
    "afterwards",
    [
        "true",
        "rm -r .agentkit/dispatch-worktrees/1",
        "rm .git/agentkit/ledger.db*",
        "echo junk > .git/worktrees/1/HEAD",
        "mv ../repo ../moved",
    ],
)
def test_it_outlasts_a_kill(repo, afterwards):
    repo.plan(TASK).worker(
        f"[ -e $NOTES/working ] || {{ {STASH}; note working; await never; }}; touch a"
    )
    repo.spawn("run", "T1")
    repo.await_note("working")
    repo.kill_everything()
    repo.sh(afterwards)
    if not repo.path.exists():
        repo = repo.at(repo.base / "moved")

    result = repo.agentkit("run", "T1", exits=int(afterwards.startswith("rm -r")))

    (ref,) = kept(repo)
    assert repo.file_at(ref, "side") == "side"
    assert ref in result.out + result.err


@slow
def test_commits_are_kept_when_their_files_and_the_git_file_are_gone(repo):
    run(repo, f"{COMMIT}; rm side .git")

    assert [repo.file_at(ref, "side") for ref in kept(repo)] == ["side"]


@slow
@needs("git-lfs")
def test_its_lfs_files_are_kept_too(repo):
    repo.sh("git lfs install; git lfs track side; git add -A; git commit -qm lfs")

    run(repo, ON_A_BRANCH)

    repo.git("checkout", *kept(repo), "--", "side")
    assert repo.read("side") == "side\n"


@slow
@needs("git-crypt")
@pytest.mark.parametrize(
    "leave", ["git stash -qu", "git add -A; git commit -qm x; git switch main"]
)
def test_plaintext_of_git_crypt_never_reaches_the_users_objects(repo, leave):
    repo.sh("git-crypt init")
    repo.commit({".gitattributes": "secret filter=git-crypt\n", "secret": "a walrus lives here\n"})

    run(repo, f"cp secret copy; {leave}")

    assert "GITCRYPT" in repo.file_at(*kept(repo), "copy")
    assert "walrus" not in repo.git("cat-file", "--batch", "--batch-all-objects")
