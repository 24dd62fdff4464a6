"""A worker's commits run the user's hooks, and a hook manager in a slot leaves those alone."""

import pytest

from tests.support.git_hooks import COUNTING, TRIVIAL, hook, install, picture
from tests.support.node import node_tools as node_tools
from tests.support.repo import KEY

TASK = "- [ ] T1 One"
LEFTHOOK = f"pre-commit:\n  commands:\n    count:\n      run: {COUNTING}\n"
MANAGERS = {
    "pre-commit install": {".pre-commit-config.yaml": TRIVIAL},
    "prek install": {".pre-commit-config.yaml": TRIVIAL},
    "lefthook install": {"lefthook.yml": LEFTHOOK},
    "husky": {".husky/pre-commit": COUNTING},
}
COMMITS = "touch a; git add a; git commit -qm a; mv $NOTES/runs $NOTES/by-worker"


@pytest.mark.sampled(6)
@pytest.mark.parametrize("folder", [".git/hooks", "../shared hooks", ".githooks"])
@pytest.mark.parametrize("place", ["", "git worktree add -q $TMPDIR/w; cd $TMPDIR/w"])
def test_a_workers_commit_meets_the_users_hook_and_agentkits(repo, folder, place):
    hook(repo, "pre-commit", '. "$(dirname "$0")/lib.sh"', folder)
    repo.write(f"{folder}/lib.sh", COUNTING).sh("git add -A; git commit -q --allow-empty -m hooks")
    if folder != ".git/hooks":
        repo.git("config", "core.hooksPath", folder.replace("..", str(repo.base)))
    install(repo)
    repo.plan(TASK).worker(f"""touch b; {place}
        {COMMITS}; git log -1 > $NOTES/log
        echo {KEY} > key; git add key; git commit -qm key 2> $NOTES/refused; git rm -qf key""")
    (repo.notes / "runs").unlink()

    repo.agentkit("run", "T1", "--attempts", "1")

    assert repo.noted("by-worker") == "ran\n"
    assert "Agentkit-Task: T1" in repo.noted("log")
    assert "key:1: a secret" in repo.noted("refused")


@pytest.mark.sampled(12)
@pytest.mark.parametrize("command", MANAGERS)
@pytest.mark.parametrize("users", ["none", "manager", "manager and agentkit"])
def test_a_manager_installs_in_a_slot_with_no_sandbox(repo, node_tools, command, users):
    repo.unconfined().commit(MANAGERS[command]).plan(TASK).worker(f"set -e; {command}; {COMMITS}")
    if "manager" in users:
        repo.sh(command)
    if "agentkit" in users:
        install(repo)
        repo.sh("git commit -q --allow-empty -m first; rm -f $NOTES/runs")  # the shim adds links
    folders = (repo.path / ".git/hooks", repo.path / ".git/agentkit-hooks", repo.path / ".husky")
    before = picture(*folders), repo.read(".git/config")

    repo.agentkit("run", "T1", "--attempts", "1")

    assert repo.noted("by-worker") == "ran\n"
    assert (picture(*folders), repo.read(".git/config")) == before


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_absolute", [False, True])
def test_writing_to_the_hooks_folder_in_a_slot_changes_none_of_the_users_files(repo, is_absolute):
    folder = repo.path / ".git/hooks"
    hook(repo, "post-merge", "true").write(".git/hooks/husky.sh", "mine")
    if is_absolute:
        repo.git("config", "core.hooksPath", str(folder))
    repo.unconfined().plan(TASK).worker("""set -e; touch a
        cd "$(git config --local core.hooksPath || git rev-parse --git-path hooks)"
        echo theirs | tee post-merge husky.sh pre-push""")
    before = picture(folder)

    repo.agentkit("run", "T1", "--attempts", "1")

    assert picture(folder) == before
