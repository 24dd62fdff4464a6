"""Slots that a power cut or a worker has left unusable, and changes that break `setup`."""

import os

import pytest

from tests.support.plain_user import as_plain_user
from tests.support.scripts import WRITE

TWO = ("- [ ] T1 One", "- [ ] T2 Two")
SLOT = ".agentkit/dispatch-worktrees/1"
GIT_DIR = ".git/worktrees/1"
NEEDED = [
    ".git/agentkit/slots/1.index",
    f"{GIT_DIR}/HEAD",
    ".git/agentkit/slots/1.json",
    f"{GIT_DIR}/commondir",
    f"{GIT_DIR}/gitdir",
    f"{GIT_DIR}/index",
    f"{SLOT}/.git",
]
NOT_NEEDED = [
    f"{GIT_DIR}/{name}"
    for name in ("agentkit-slot", "agentkit-checkout", "agentkit-laid", "logs/HEAD")
]
HARMS = {
    "empty": lambda content: b"",
    "zeros": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
    "junk": lambda content: b"\xff\xfe junk\tcommit\n",
}


def damage(repo, name, harm):
    file = repo.path / name
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(HARMS[harm](file.read_bytes() if file.exists() else b"text"))


def cases(names, quick):
    return [
        pytest.param(name, harm, marks=() if (name, harm) in quick else pytest.mark.exhaustive)
        for name in names
        for harm in HARMS
    ]


@pytest.mark.parametrize(("name", "harm"), cases(NEEDED + NOT_NEEDED, [(NEEDED[1], "empty")]))
def test_a_damaged_idle_slot_is_reported_saved_and_rebuilt(repo, name, harm):
    def reported():
        checks = repo.agentkit("doctor").json["checks"]
        return any(check["message"].startswith("worktree 1:") for check in checks)

    repo.plan(*TWO).worker(f"git status && {WRITE}").agentkit("run", "T1")
    repo.write(f"{SLOT}/idea.txt", "mine")
    damage(repo, name, harm)
    assert reported() == (name in NEEDED)

    run = repo.agentkit("run", "T2", "-j", "1")

    assert run.states == {"T2": "landed"}
    assert repo.file_at(run.json["warnings"][0].split()[-1], "idea.txt") == "mine"
    assert (reported(), repo.run("git", "fsck").code) == (False, 0)


@pytest.mark.parametrize(
    ("name", "harm"),
    cases([*NEEDED[:2], *NEEDED[3:], f"{GIT_DIR}/config.worktree"], [(NEEDED[0], "zeros")]),
)
@pytest.mark.exhaustive
def test_work_in_a_slot_that_a_crash_damaged_is_continued(repo, name, harm):
    repo.commit({"in/gone": "", "out/kept": "kept"}).plan(TWO[0])
    repo.worker("rm -f in/gone; echo turn >> in/work; note working; await go; git status")
    repo.git("sparse-checkout", "set", "in")
    repo.agentkit("run", "T1", "--detach", "--attempts", "1")
    repo.await_note("working")
    repo.kill_everything()
    damage(repo, name, harm)
    repo.note("go")

    assert repo.agentkit("resume").states == {"T1": "landed"}
    assert (repo.read("in/work"), repo.has("in/gone")) == ("turn\nturn\n", False)
    assert repo.file_at("main", "out/kept") == "kept"


@pytest.mark.sampled(6)
@pytest.mark.parametrize(
    "harm",
    [
        "chmod 000 new/deep new",
        "chmod 000 old",
        "chmod 000 new/deep/file old/file",
        "chmod 400 new/deep old",
        "chmod 100 new old",
        "chmod 000 .",
    ],
)
def test_what_a_worker_leaves_unreadable_is_in_the_commit(repo, harm):
    repo.commit({"old/file": "old\n"}).plan(TWO[0])
    repo.worker(f"mkdir -p new/deep; echo new | tee new/deep/file > old/file; {harm}")

    run = as_plain_user(repo).agentkit("run", "T1", "--check", "cmp old/file new/deep/file")

    assert run.states == {"T1": "landed"}
    assert (repo.read("new/deep/file"), repo.read("old/file")) == ("new\n", "new\n")


@pytest.mark.exhaustive
def test_an_unreadable_folder_of_another_user_fails_the_task_by_name(repo):
    repo.plan(TWO[0]).worker(f"{WRITE}; mv $NOTES/parent .")
    theirs = repo.notes / "parent/theirs"
    theirs.mkdir(mode=0o700, parents=True)
    try:
        os.chown(theirs, 12345, 12345)
    except OSError:
        pytest.skip("cannot give a folder to another user")

    task = as_plain_user(repo).agentkit("run", "T1", exits=1).task("T1")

    assert (task.failure, task.message) == (
        "worktree",
        "agentkit has no permission to read parent/theirs",
    )


def with_setup(repo, script, setup, *, exits=0):
    repo.commit({"deps": "good\n"}).plan(TWO[0]).worker(script)
    repo.settings(run={"checks": ["true"]}, worktree={"setup": setup, "setup_inputs": ["deps"]})
    return repo.agentkit("run", "T1", exits=exits).task("T1")


def test_a_change_that_breaks_setup_goes_back_to_the_worker(repo):
    script = "if grep bad deps; then echo fixed > deps; else echo bad > deps; fi"

    task = with_setup(repo, script, "! grep -q bad deps || { echo duplicate $((6*7)); exit 2; }")

    assert (task.state, task.attempts, repo.read("deps")) == ("landed", 2, "fixed\n")
    assert "duplicate 42" in repo.noted("brief-T1-2")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("setup", "outcome", "exits"),
    [
        ("[ ! -e $NOTES/started ]", ("failed", "setup"), 1),
        ("[ ! -e $NOTES/started ] || ! mkdir $NOTES/once", ("landed", None), 0),
    ],
)
def test_a_setup_that_fails_by_itself_is_not_blamed_on_the_worker(repo, setup, outcome, exits):
    task = with_setup(repo, "echo more >> deps", setup, exits=exits)

    assert (task.state, task.failure, task.attempts) == (*outcome, 1)
