"""What is started early, kept running or remembered saves time, and is never relied on."""

import json
import sys

import psutil
import pytest

from agentkit.core import layout
from tests.support.repo import is_running, until
from tests.support.sandbox import needs_landlock

TWO = ("- [ ] T1 One", "- [ ] T2 Two")


def test_one_program_forks_the_watchers_and_goes_with_the_run(repo):
    repo.plan(*TWO).worker('touch $T; ps -o ppid= -p $PPID >>"$NOTES/forker"')

    repo.agentkit("run", "--all")

    first, second = map(int, repo.noted("forker").split())
    assert first == second
    until(lambda: not is_running(first))


def test_killing_that_program_costs_nothing(repo):
    repo.plan(*TWO).worker('touch $T; ps -o ppid= -p $PPID >"$NOTES/forker"; note $T; await go')
    command = repo.spawn("run", "--all", "--attempts", "1")
    repo.await_note("T1")

    forker = psutil.Process(int(repo.noted("forker")))
    assert forker.cmdline()[-1].endswith("watcher.py")
    forker.kill()
    repo.note("go")

    assert repo.finish(command).states == {"T1": "landed", "T2": "landed"}
    assert repo.noted("started") == "T1\nT2\n"


COUNT_ORPHANS = """
import subprocess, sys, psutil
from agentkit.procs import kernel
assert kernel.adopt_orphans()
code = subprocess.run(sys.argv[1:], capture_output=True).returncode
print(f"exit {code}, orphans", [orphan.name() for orphan in psutil.Process().children()])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
@pytest.mark.exhaustive
def test_a_command_outlives_all_that_it_started(repo):
    repo.plan(*TWO).worker("touch $T").agentkit("run", "T1")
    repo.agentkit("hooks", "install", "--git")
    repo.git("config", "maintenance.auto", "false")  # a newer git detaches that by itself
    repo.write("new.txt", "new").git("add", "new.txt")

    def left_by(*argv):
        return repo.run("python", "-c", COUNT_ORPHANS, *argv).out.strip()

    assert left_by("agentkit", "run", "T9") == "exit 2, orphans []"
    assert left_by("agentkit", "tasks") == "exit 0, orphans []"
    assert left_by("git", "commit", "-m", "New") == "exit 0, orphans []"
    assert left_by("git", "push", ".", "main:copy") == "exit 0, orphans []"


FORKS = """
import os, pathlib
from agentkit.git.repository import Repository
print(Repository.find(pathlib.Path.cwd(), os.environ).objects.resolve("HEAD"))
parents_end, held = os.pipe()
if os.fork() == 0:
    os.close(held)
    os.read(parents_end, 1)
    os._exit(0)
"""


def test_a_program_can_end_while_its_fork_holds_gits_pipes(repo):
    assert repo.run("python", "-c", FORKS).out.strip() == repo.git("rev-parse", "HEAD")


@pytest.fixture
def long_history(repo):
    repo.plan(*TWO).worker("touch $T").agentkit("run", "T1")
    (real,) = (repo.path / layout.ENVELOPES).glob("*.result.json")
    copies = (json.loads(real.read_text()) | {"dispatchId": f"d-{n}"} for n in range(200))
    repo.commit(
        {f"{layout.ENVELOPES}/{c['dispatchId']}.result.json": json.dumps(c) for c in copies}
    )
    return repo.plan(*TWO)


def done(repo):
    return [task["id"] for task in repo.agentkit("tasks").json["tasks"] if task["done"]]


@pytest.mark.exhaustive
def test_what_is_remembered_of_envelopes_never_outvotes_git(long_history):
    repo, memo = long_history, ".git/agentkit/landed.json"
    repo.agentkit("run", "--all", "--dry-run")
    assert not repo.has(memo)

    assert (done(repo), repo.has(memo), done(repo)) == (["T1"], True, ["T1"])
    remembered = repo.read(memo)
    repo.write(memo, remembered[:100])
    assert done(repo) == ["T1"]

    repo.sh(f"git rm -rq {layout.ENVELOPES} && git commit -qm Gone")
    repo.commit({f"{layout.ENVELOPES}/d-1.result.json": "{}"})
    assert (done(repo), repo.read(memo)) == ([], remembered)


SLOW_SETUP = {"setup": 'echo $AGENTKIT_SLOT >> "$NOTES/set-up"; sleep 2'}
INDEPENDENT = ("- [ ] T1 One — files: T1", "- [ ] T2 Two — files: T2")


def test_a_slow_worktree_is_prepared_while_the_worker_runs(repo):
    repo.plan(*INDEPENDENT).settings(worktree=SLOW_SETUP, run={"checks": ["true"]})
    second = repo.path / ".git/agentkit/slots/2.json"
    is_idle = f"""grep -qs '"holder": null' {second}"""
    repo.worker(f"touch $T; until [ $T = T2 ] || {is_idle}; do sleep 0.02; done")

    run = repo.agentkit("run", "--all", "-j", "1")

    assert run.states == {"T1": "landed", "T2": "landed"}
    assert repo.noted("set-up").split() == ["1", "2"]


@pytest.mark.parametrize(("names", "checks"), [(["T1"], ["true"]), (["--all"], [])])
def test_no_worktree_is_prepared_that_no_task_would_use(repo, names, checks):
    repo.plan(*INDEPENDENT).settings(worktree=SLOW_SETUP, run={"checks": checks})

    repo.worker("touch $T; [ $T = T2 ] || sleep 3").agentkit("run", *names, "-j", "1")

    assert repo.noted("set-up").split() == ["1"]


@needs_landlock
def test_a_landing_that_is_still_being_recorded_is_known_as_the_runs_own(repo):
    repo.plan(*INDEPENDENT).worker("touch $T; [ $T = T1 ] || await merged")
    repo.user_settings(sandbox={"write": []})
    t2_is_in_line = """! grep -q '"holder": "' .git/agentkit/slots/*.json"""
    repo.wrap_git(
        f"""case "$*" in
        *agentkit-with-index-locked*) if [ ! -e $NOTES/merged ]; then
            "$GIT" "$@"; touch $NOTES/merged; until {t2_is_in_line}; do sleep 0.02; done; exit
        fi;;
        *rev-list*--ignore-missing*^*) touch $NOTES/searched;;
        esac"""
    )

    repo.agentkit("run", "--all")

    assert (repo.subjects(), repo.noted("searched")) == (["T1: One", "T2: Two"], None)
