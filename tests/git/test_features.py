"""However a repository is set up, a task lands as the commit that `git commit` would have made."""

import shutil

import pytest

from tests.support.repo import KEY, PROJECT, Repo, needs

TASK = "- [ ] T1 One"
LFS = "git lfs install; git lfs track '*.bin' '*.json'; seq 9 > a.bin; git add -A; git commit -qm x"
CLONE = "git config uploadpack.allowFilter true; git clone -q {} file://$PWD ../clone"
EDIT = "echo more >> in/a; cp in/a b.bin; printf 'dos\\r\\n' > dos.txt"
slow = pytest.mark.exhaustive


def files(repo, commit):
    lines = repo.git("ls-tree", "-r", commit).splitlines()
    return [line for line in lines if "\t.agentkit" not in line and "PLAN.md" not in line]


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("options", "setting"),
    [
        pytest.param((), LFS, marks=needs("git-lfs"), id="lfs"),
        pytest.param((), "git sparse-checkout set --sparse-index in", id="sparse"),
        pytest.param((), CLONE.format("--depth=1"), id="shallow", marks=slow),
        pytest.param((), CLONE.format("--filter=blob:none --sparse"), id="partial", marks=slow),
        pytest.param((), CLONE.format("--filter=tree:0"), id="treeless", marks=slow),
        pytest.param(("--object-format=sha256",), "true", id="sha256"),
        pytest.param((), "git config core.autocrlf true", id="autocrlf", marks=slow),
    ],
)
def test_the_landed_commit_has_what_git_commit_would_store(tmp_path, options, setting):
    repo = Repo(tmp_path.resolve()).init(*options).commit({"in/a": "a\n", "out/b": "b\n"})
    repo.plan(TASK).sh(setting)
    if repo.has("../clone"):
        repo = repo.at(repo.base / "clone")
        repo.sh("git config user.name Ada; git config user.email ada@example.invalid")
        repo.sh("test -d in || git sparse-checkout add in")

    run = repo.worker(EDIT).agentkit("run", "T1", "--check", "cmp in/a b.bin")

    assert run.states == {"T1": "landed"}
    assert repo.sh("git ls-files -z | xargs -0 touch -c; git status -s") == ""
    repo.agentkit("verify", "--strict", "HEAD~..")
    repo.sh(f"git switch -qc by-hand HEAD~; {EDIT}; git add -A; git commit -qm x")
    assert files(repo, "main") == files(repo, "by-hand")


@needs("git-lfs")
def test_a_secret_behind_an_lfs_pointer_does_not_land_unless_it_was_there(repo):
    repo.plan(TASK, "- [ ] T2 Two").sh(f"{LFS}; echo {KEY} >> a.bin; git commit -qam key")
    repo.worker(f"[ $T = T1 ] && echo 10 >> a.bin || (seq 200000; echo {KEY}) > b.bin")

    run = repo.agentkit("run", "--all", "--attempts", "1", exits=1)

    assert run.states == {"T1": "landed", "T2": "failed"}
    assert "secret in b.bin:200001" in run.task("T2").message


@needs("git-lfs")
@pytest.mark.parametrize("state", ["true", pytest.param("git lfs uninstall", marks=slow)])
def test_a_missing_git_lfs_is_one_error_before_any_worker(repo, state):
    repo.plan(TASK).worker(EDIT).sh(f"{LFS}; {state}")
    repo.env["PATH"] = repo.env["PATH"].replace(f"{PROJECT}/.tools/extra/bin:", "")
    if shutil.which("git-lfs", path=repo.env["PATH"]):
        pytest.skip("this machine has a git-lfs of its own")

    run = repo.agentkit("run", "--all", exits=2)

    assert (run.error.code, repo.noted("started")) == ("no-git-lfs", None)


@slow
def test_a_file_that_git_refuses_is_named_and_all_is_kept(repo):
    repo.commit({".gitattributes": "*.u16 working-tree-encoding=UTF-16\n"}).plan(TASK)
    repo.worker("echo plain > a.u16; echo good > b; rm README.md; mkfifo README.md")

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert (task.failure, task.message) == ("worktree", "git refuses to add README.md, a.u16")
    assert (repo.file_at(task.branch, "a.u16"), repo.file_at(task.branch, "b")) == ("plain", "good")


@slow
def test_settings_from_windows_neither_stop_a_snapshot_nor_lose_a_mode(repo):
    repo.plan(TASK).worker("echo 1 > s; git -c core.safecrlf=false add --chmod=+x s; echo 2 >> s")
    repo.sh("git config core.autocrlf true; git config core.safecrlf true")
    repo.sh("git config core.fileMode false; rm *.md; git checkout -q .")

    repo.agentkit("run", "T1")
    assert repo.git("ls-tree", "main", "s").startswith("100755")
    assert repo.file_at("main", "s") == "1\n2"
