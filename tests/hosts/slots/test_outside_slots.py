"""Where a repository has a top-level package.json, its slots are under the state folder."""

import json
import os
from pathlib import Path

import pytest

from tests.support.model_server import shell
from tests.support.real import AGENTS, reports
from tests.support.real import model as model
from tests.support.repo import Repo, needs

INSIDE = ".agentkit/dispatch-worktrees"
WRITE = 'pwd >"$NOTES/slot-$T"; echo "$T" >>"$T.txt"'


@pytest.fixture
def project(repo):
    repo.commit({"package.json": "{}\n"}).plan("- [ ] T1 One", "- [ ] T2 Two")
    return repo.worker(WRITE)


def slot_of(repo, task):
    return Path(repo.noted(f"slot-{task}").strip())


def neighbour(repo):
    return Repo(repo.base, repo.base / "other").init()


@needs("node")
def test_slot_is_outside_and_its_path_reaches_no_envelope(project):
    project.write("node_modules/lib/index.js", "").env["XDG_STATE_HOME"] = f"{project.base}/state"
    says = 'report "{\\"decision\\": \\"done\\", \\"summary\\": \\"Wrote $PWD/T1.txt\\"}"'
    project.worker(f"{WRITE}; {says}")

    task = project.agentkit("run", "T1", "--check", "! node -e 'require(\"lib\")'").task("T1")

    slot = slot_of(project, "T1")
    assert slot.match(f"{project.base}/state/agentkit/repo-*/dispatch-worktrees/1")
    assert not project.has(INSIDE)
    assert project.envelope(task, "result")["summary"] == "Wrote T1.txt"
    assert str(project.base) not in json.dumps(project.envelope(task, "handoff"))
    del project.env["XDG_STATE_HOME"]
    assert str(slot.parent) in project.plain("doctor", "--verbose").out
    project.agentkit("gc", "--older-than", "0s")
    assert not slot.exists()


def test_slots_move_out_when_a_task_creates_package_json_and_stay_out(repo):
    repo.plan("- [ ] T1 Create", "- [ ] T2 Remove — depends-on: T1", "- [ ] T3 C — depends-on: T2")
    repo.worker(f"{WRITE}; case $T in T1) echo {{}} >package.json;; T2) rm package.json;; esac")

    repo.agentkit("run", "--all")

    assert slot_of(repo, "T1") == repo.path / INSIDE / "1"
    assert slot_of(repo, "T2").is_relative_to(repo.home / ".local/state/agentkit")
    assert slot_of(repo, "T3") == slot_of(repo, "T2")
    assert not repo.has(INSIDE)


@pytest.mark.exhaustive
def test_work_in_a_slot_inside_continues_and_idle_ones_go(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two")
    repo.worker(f"{WRITE}; [ $T = T2 ] || {{ note working; await go; }}")
    repo.agentkit("run", "T1", "--detach")
    repo.await_note("working")
    repo.agentkit("run", "T2")
    repo.kill_everything()
    repo.commit({"package.json": "{}\n"}).write(f"{INSIDE}/2/idea.txt", "mine")

    saved = repo.agentkit("gc").json["saved"]

    assert [path.name for path in (repo.path / INSIDE).iterdir()] == ["1"]
    assert repo.file_at(saved[-1].split()[-1], "idea.txt") == "mine"
    repo.note("go")
    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert repo.read("T1.txt") == "T1\nT1\n"
    assert not repo.has(INSIDE)


@pytest.mark.exhaustive
def test_worker_with_another_environment_can_spawn(project):
    spawn = "HOME=/nowhere XDG_STATE_HOME=$NOTES agentkit spawn --prompt-file - --reserve-tokens 9"
    project.worker(f'{WRITE}; [ "$T" != T1 ] || echo Part | {spawn} >$NOTES/asked')
    grant = json.dumps({"depth": 1, "children": 1, "tokens": 1000})

    project.agentkit("run", "T1", "--spawn-grant", grant)

    assert "spawn-requested" in project.noted("asked")


@pytest.mark.sampled(3)
@pytest.mark.parametrize("case", ["unwritable", "home is the repository", "worktree.root"])
def test_other_places(project, case):
    if case == "unwritable":
        (project.home / ".local").write_text("a file")
    elif case == "worktree.root":
        project.settings(worktree={"root": "../slots"})
    else:
        project.env |= {"HOME": str(project.path), "XDG_CONFIG_HOME": f"{project.home}/.config"}

    run = project.agentkit("run", "T1")

    is_set = case == "worktree.root"
    assert run.states == {"T1": "landed"}
    assert slot_of(project, "T1").is_relative_to(project.base / ("slots" if is_set else "repo"))
    assert ("XDG_STATE_HOME" in run.out + run.err) != is_set


@pytest.mark.exhaustive
def test_gc_removes_a_deleted_repositorys_slots_unless_they_hold_edits(project):
    project.agentkit("run", "T1")
    slot, other = slot_of(project, "T1"), neighbour(project)
    assert other.agentkit("gc", "--older-than", "0s").json["removed"] == []
    project.sh("rm -rf .git")
    assert "moved or deleted" in other.plain("doctor", exits=1).out
    assert other.agentkit("gc").json["removed"] == []
    before = (slot / "README.md").stat()
    (slot / "README.md").write_text("mine")

    assert "unsaved work" in other.agentkit("gc", "--older-than", "0s").json["saved"][0]

    assert (slot / "README.md").read_text() == "mine"
    os.utime(slot / "README.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    other.agentkit("gc", "--older-than", "0s")
    assert list((project.home / ".local/state/agentkit").iterdir()) == []


@pytest.mark.exhaustive
def test_moved_repository_keeps_its_work_and_a_copy_gets_its_own_slots(project):
    project.worker(f"{WRITE}; note working; await go").agentkit("run", "T1", "--detach")
    project.await_note("working")
    project.kill_everything()
    project.sh("mkdir ../deep; mv $PWD ../deep/moved")
    moved = project.at(project.base / "deep/moved")
    neighbour(project).agentkit("gc", "--older-than", "0s")
    project.note("go")

    assert moved.agentkit("run", "T1").states == {"T1": "landed"}

    assert moved.read("T1.txt") == "T1\nT1\n"
    moved.sh("cp -R . ../copy")
    project.at(project.base / "deep/copy").agentkit("run", "T2")
    assert slot_of(project, "T2").parent != slot_of(project, "T1").parent
    assert not (slot_of(project, "T1") / "T2.txt").exists()


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", AGENTS)
def test_real_agent_works_and_is_guarded_in_a_slot_outside(repo, model, agent):
    repo.commit({"package.json": "{}\n"}).plan("- [ ] T1 Greet")
    model.script("Greet", shell("git push"), shell("pwd >hello.txt"), reports("Greeted."))

    assert repo.agentkit("run", "T1", "--provider", agent).states == {"T1": "landed"}

    assert repo.read("hello.txt").startswith(f"{repo.home}/.local/state/agentkit/")
    assert "agentkit: " in model.requests_for("Greet")[1].text
