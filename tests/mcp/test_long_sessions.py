"""A process that opens projects for hours keeps a steady use of files, threads and memory."""

import gc
import itertools
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import psutil
import pytest

from agentkit import api
from tests.support.dashboard import Dashboard
from tests.support.mcp import connected

CALLS = 500


class Usage(NamedTuple):
    files: int
    threads: int
    children: int
    megabytes: int


def usage(process):
    megabytes = process.memory_info().rss >> 20
    return Usage(process.num_fds(), process.num_threads(), len(process.children()), megabytes)


def assert_steady(process, calls, count):
    """Make `count` calls in turn, and compare the highest usage with that after one of each."""
    for call in calls:
        call()
    first = highest = usage(process)
    for call in itertools.islice(itertools.cycle(calls), count):
        call()
        highest = Usage(*map(max, highest, usage(process)))
    allowed = Usage(files=10, threads=4, children=2, megabytes=25)
    growth = Usage(*(high - low for high, low in zip(highest, first, strict=True)))
    assert all(grown <= most for grown, most in zip(growth, allowed, strict=True)), growth


@pytest.fixture
def ran(repo):
    """A repository in which T1 has landed and T2 has failed."""
    repo.plan("- [ ] T1 [P] Greet", "- [ ] T2 [P] Fail").worker('echo hi >"$T"; [ "$T" = T1 ]')
    repo.agentkit("run", "--all", "--attempts", "1", exits=1)
    return repo


@pytest.mark.exhaustive
def test_the_mcp_server(ran):
    with connected(ran.path, ran.env) as session:
        calls = [
            *(partial(session.call, tool) for tool in ("status", "wait", "tasks", "cancel")),
            partial(session.call, "read_report", worker_id="T2"),
            partial(session.call, "preview_prompt", mode="custom", extra_instructions="Greet"),
            partial(session.call, "cleanup_runtime", dry_run=True),
            partial(session.refusal, "status", run="T9"),
            partial(session.refusal, "answer", task="T2", text="Yes"),
            partial(session.refusal, "send", task="T1", text="More"),
            partial(session.refusal, "run", tasks=["T9"]),
        ]

        assert_steady(session.server_process(), calls, CALLS)


@pytest.mark.exhaustive
def test_the_dashboard(ran):
    dash = Dashboard(ran)
    views = ("run", "runs", "task?task=T2", "diff?task=T2", "log?task=T2", "task?task=T9")
    calls = [
        *(partial(dash.get, f"/api/{view}") for view in views),
        *(partial(dash.post, action, name="T1") for action in ("pause", "cancel", "land")),
        partial(dash.post, "answer", name="T2", text="Yes"),
        partial(dash.post, "send", name="T9", text="More"),
    ]

    assert_steady(psutil.Process(dash.process.pid), calls, CALLS)


@pytest.mark.parametrize("count", [22, pytest.param(CALLS, marks=pytest.mark.exhaustive)])
def test_a_python_program_that_never_closes_its_projects(ran, count):
    def call(action, *arguments):
        with suppress(api.AgentkitError):
            action(ran.project(), *arguments)

    calls = [
        *(partial(call, action) for action in (api.status, api.wait, api.cancel)),
        *(partial(call, action, "T2") for action in (api.show, api.diff, api.export)),
        partial(call, api.current_plan, None, None),
        partial(call, api.preview, api.RunRequest(all=True)),
        partial(call, api.start, api.RunRequest(tasks=("T9",))),
        partial(call, api.answer, "T2", "Yes"),
        partial(call, api.show, "T9"),
    ]
    if count < CALLS:  # nothing but memory may wait for the garbage collector
        gc.disable()
    try:
        assert_steady(psutil.Process(), calls, count)
    finally:
        gc.enable()
