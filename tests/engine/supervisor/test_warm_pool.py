"""ACP agents that are started for the next tasks while earlier ones run."""

import json
import os
import signal

import pytest

from tests.support.acp import acp_worker, heard, pids
from tests.support.repo import is_running, kill, until

SCRIPT = """
if task == 'T1':
    wait('go')
write(f'{task}.txt'); report()
"""


def start(repo, script=SCRIPT, **settings):
    """T1 is at work, and T2 has shaken hands."""
    repo.plan("- [ ] T1 One", "- [ ] T2 Two", "- [ ] T3 Three")
    run = acp_worker(repo, script, warm=1, **settings).spawn("run", "--all")
    until(lambda: "new" in heard(repo, "T2") and repo.noted("waits-T1") is not None)
    return run


def finish(repo, run):
    repo.note("go")
    assert set(repo.finish(run).states.values()) == {"landed"}


def holders(repo):
    records = repo.path.glob(".git/agentkit/slots/*.json")
    return [holder for file in records if (holder := json.loads(file.read_text())["holder"])]


@pytest.mark.exhaustive
def test_the_next_task_gets_the_agent_that_waited_for_it_and_gc_spares_that(repo):
    run = start(repo)
    assert repo.agentkit("status").task("T2").attempts == 0
    assert heard(repo, "T3") == []

    repo.agentkit("gc", "--older-than", "1s")

    finish(repo, run)
    assert heard(repo, "T2") == ["initialize", "new", "prompt"]
    assert holders(repo) == []
    until(lambda: not repo.processes())


@pytest.mark.exhaustive
@pytest.mark.parametrize("mishap", ["death", "rebuilt slot", "new rules"])
def test_an_agent_that_is_no_use_is_replaced(repo, mishap):
    run = start(repo)
    (agent,) = pids(repo, "T2")
    if mishap == "death":
        os.kill(agent, signal.SIGKILL)
    elif mishap == "rebuilt slot":
        (slot,) = [p.cwd() for p in repo.processes() if p.pid == agent]
        os.unlink(f"{slot}/.git")
    else:
        repo.commit({"AGENTS.md": "Be brief.\n"})

    finish(repo, run)

    assert heard(repo, "T2") == ["initialize", "new", "initialize", "new", "prompt"]
    assert not is_running(agent)


@pytest.mark.exhaustive
def test_an_idle_agent_is_reaped_and_its_slot_freed(repo):
    run = start(repo, warm_idle="1s")

    until(lambda: len(holders(repo)) == 1)

    assert not is_running(*pids(repo, "T2"))
    finish(repo, run)


@pytest.mark.exhaustive
def test_no_warm_agent_outlives_a_cancelled_run(repo):
    run = start(repo)

    repo.agentkit("cancel")

    repo.finish(run)
    assert not is_running(*pids(repo, "T2"))
    assert holders(repo) == []


@pytest.mark.exhaustive
def test_gc_clears_up_after_a_crash(repo):
    start(repo).kill()
    kill(repo.agentkit("status").json["supervisor_pid"])

    assert "salvaged" not in repo.agentkit("gc").out

    assert not is_running(*pids(repo, "T2"))
    assert len(holders(repo)) == 1
