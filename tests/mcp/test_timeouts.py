"""A client that gives up on a call, repeats it, or goes away."""

import json
import subprocess
import time

import pytest
from mcp.shared.exceptions import MCPError

from agentkit import api
from tests.support.mcp import age_waiting_call, connected, ticket_file
from tests.support.repo import AGENTKIT, is_running, until

GREET = {"mode": "custom", "extra_instructions": "Greet"}
WORKER = 'echo half >>half.txt; echo $$ >"$NOTES/pid"; note working; await go'


def time_out(mcp):
    """Give up on a dispatch, before or after its worker has started, and wait for that worker."""
    with pytest.raises(MCPError, match="timed out"):
        mcp.begin("dispatch", 0.2, **GREET).result()
    mcp.repo.await_note("working")


def starts(repo):
    return len(repo.noted("started").split())


def test_a_call_that_timed_out_is_picked_up_by_repeating_it(repo, mcp):
    mcp.worker(WORKER)
    time_out(mcp)
    time_out(mcp)

    again = mcp.begin("dispatch", **GREET, timeout_minutes=90)
    repo.note("go")

    assert again.result().structured_content["result_class"] == "patch_ready"
    assert starts(repo) == 1


@pytest.mark.exhaustive
@pytest.mark.parametrize("tool", ["dispatch", "read_report"])
def test_a_result_waits_for_its_caller_and_is_returned_once(repo, mcp, tool):
    mcp.worker(WORKER)
    time_out(mcp)
    repo.note("go")
    (task,) = mcp("wait").tasks

    with connected(repo.path, repo.env) as restarted:
        arguments = GREET if tool == "dispatch" else {}
        assert restarted.call(tool, **arguments).worker_id == task["dispatch"]

    assert mcp("dispatch", **GREET).worker_id != task["dispatch"]


@pytest.mark.parametrize(
    ("mode", "change", "workers"),
    [
        ("review", "edit", 2),
        pytest.param("review", "commit", 2, marks=pytest.mark.exhaustive),
        pytest.param("review", None, 1, marks=pytest.mark.exhaustive),
        pytest.param("worktree", "commit", 2, marks=pytest.mark.exhaustive),
        pytest.param("worktree", "edit", 1, marks=pytest.mark.exhaustive),
        pytest.param("worktree", "land", 1, marks=pytest.mark.exhaustive),
        pytest.param("direct", "commit", 1, marks=pytest.mark.exhaustive),
    ],
)
def test_a_result_is_not_picked_up_once_its_code_has_changed(repo, mcp, mode, change, workers):
    review = """note working; await go; echo '{"decision": "done", "summary": "Fine."}'"""
    mcp.worker(review if mode == "review" else WORKER)
    mcp.here["execution_mode"] = mode
    time_out(mcp)
    repo.note("go")
    run = repo.agentkit("wait", exits=(0, 1)).json["run"]

    if change == "edit":
        repo.write("README.md", "New")
    elif change == "commit":
        repo.commit({"README.md": "New"})
    elif change == "land":
        repo.agentkit("land", run)

    assert mcp("dispatch", **GREET).ok
    assert starts(repo) == workers


@pytest.mark.exhaustive
def test_a_repeat_that_arrives_just_before_the_first_calls_cancel_gets_no_second_worker(repo, mcp):
    mcp.worker(WORKER)
    first = mcp.begin("dispatch", **GREET)
    repo.await_note("working")
    holder = ticket_holder(repo)
    time.sleep(1)  # calls that are closer together than this were sent side by side

    again = mcp.begin("dispatch", **GREET)
    time.sleep(0.4)
    first.cancel()
    until(lambda: starts(repo) == 2 or ticket_holder(repo) != holder)
    repo.note("go")

    assert again.result().structured_content["ok"]
    assert starts(repo) == 1


def test_a_call_that_still_waits_keeps_its_worker_to_itself(repo, mcp):
    mcp.worker(WORKER)
    first = mcp.begin("dispatch", **GREET)
    repo.await_note("working")

    second = mcp.begin("dispatch", **GREET)
    until(lambda: starts(repo) == 2)
    repo.note("go")

    assert len({call.result().structured_content["worker_id"] for call in (first, second)}) == 2


@pytest.mark.exhaustive
def test_another_server_leaves_a_waiting_calls_worker_alone(repo, mcp):
    mcp.worker(WORKER)
    first = mcp.begin("dispatch", **GREET)
    repo.await_note("working")
    age_waiting_call(repo)

    with connected(repo.path, repo.env) as other:
        second = other.begin("dispatch", **GREET)
        until(lambda: starts(repo) == 2)
        second.cancel()
    repo.note("go")

    assert first.result().structured_content["ok"]


@pytest.mark.exhaustive
def test_the_worker_of_a_killed_server_is_picked_up(repo, mcp):
    mcp.worker(WORKER)
    with connected(repo.path, repo.env) as killed:
        call = killed.begin("dispatch", **GREET)
        repo.await_note("working")
        until(lambda: killed.progress)
        killed.server_process().kill()
        assert call.exception()
    repo.note("go")

    assert mcp("dispatch", **GREET).ok
    assert starts(repo) == 1


def share_a_worker(repo, mcp):
    """Return a call that has waited for a minute, and its repeat."""
    mcp.worker(WORKER)
    first = mcp.begin("dispatch", **GREET)
    repo.await_note("working")
    age_waiting_call(repo)
    holder = ticket_holder(repo)
    second = mcp.begin("dispatch", **GREET)
    until(lambda: ticket_holder(repo) != holder)
    return first, second


def ticket_holder(repo):
    return json.loads(ticket_file(repo).read_text())["holder"]


@pytest.mark.exhaustive
def test_a_client_that_gives_up_silently_gets_no_second_worker(repo, mcp):
    calls = share_a_worker(repo, mcp)
    repo.note("go")

    assert len({call.result().structured_content["worker_id"] for call in calls}) == 1
    assert starts(repo) == 1


@pytest.mark.exhaustive
@pytest.mark.parametrize("cancels_both", [False, True])
def test_a_shared_worker_is_stopped_only_with_its_last_call(repo, mcp, cancels_both):
    first, second = share_a_worker(repo, mcp)
    holder = ticket_holder(repo)

    second.cancel()
    until(lambda: ticket_holder(repo) != holder)

    if cancels_both:
        first.cancel()
        until(lambda: mcp("status").state == "cancelled")
    else:
        repo.note("go")
        assert first.result().structured_content["ok"]


@pytest.mark.parametrize(
    "gives_up", ["timeout", pytest.param("abort", marks=pytest.mark.exhaustive)]
)
def test_repeating_a_call_does_not_undo_a_cancel(repo, mcp, gives_up):
    mcp.worker(WORKER)
    if gives_up == "timeout":
        time_out(mcp)
    else:
        call = mcp.begin("dispatch", **GREET)
        repo.await_note("working")
        call.cancel()
        until(lambda: mcp("status").state == "cancelled")

    mcp("cancel")
    done = mcp("dispatch", **GREET)

    assert (done.state, done.status, starts(repo)) == ("cancelled", "killed", 1)
    assert not is_running(repo.noted("pid"))
    assert repo.file_at(done.branch, "half.txt") == "half"


@pytest.mark.exhaustive
def test_repeating_a_call_that_was_aborted_continues_its_work(repo, mcp):
    mcp.worker(WORKER)
    for _ in range(2):
        call = mcp.begin("dispatch", **GREET)
        repo.await_note("working")
        call.cancel()
        until(lambda: mcp("status").state == "cancelled")
        (repo.notes / "working").unlink()
    repo.note("go")

    done = mcp("dispatch", **GREET)

    assert repo.file_at(done.branch, "half.txt").split() == ["half"] * 3


@pytest.mark.exhaustive
def test_the_channel_hears_once_of_a_call_that_timed_out(repo, mcp):
    mcp.worker(WORKER)
    (repo.base / "trellis.sh").write_text("head -n 1 >>../notes/channel")
    mcp.here["channel"] = "team"
    time_out(mcp)
    repo.note("go")
    until(lambda: "dispatch_done" in (repo.noted("channel") or ""))

    assert mcp("dispatch", **GREET).ok
    assert repo.noted("channel").split()[1::2] == ["dispatch_start", "dispatch_done"]


def test_without_an_id_a_live_run_is_preferred_to_a_later_one(repo, mcp):
    repo.plan("- [ ] T1 Linger")
    mcp.worker('[ "$T" != T1 ] || await go; echo >"$T.txt"')
    live = mcp("run", all=True).run
    mcp("dispatch", **GREET)

    assert mcp("wait", timeout_seconds=0).run == mcp("status").run == live
    assert api.run_to_wait_for(repo.project()) == live
    for action in (api.cancel, api.pause, api.wait, api.land, api.discard, api.resume):
        with pytest.raises(api.UsageError, match="blank"):
            action(repo.project(), "")
    assert mcp("status", run=live).state == "running"


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_waiting", [False, True])
def test_a_client_that_closes_both_pipes_ends_the_server_quietly(repo, is_waiting):
    repo.worker("await go")
    repo.agentkit("run", "--prompt", "Greet", "--detach")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    with subprocess.Popen([AGENTKIT, "mcp"], cwd=repo.path, env=repo.env, **pipes) as server:

        def send(method, **fields):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, **fields}).encode())
            server.stdin.write(b"\n")
            server.stdin.flush()

        send("initialize", id=0, params=hello)
        if is_waiting:
            server.stdout.readline()
            send("notifications/initialized")
            send("tools/call", id=1, params={"name": "wait", "_meta": {"progressToken": 1}})
            assert b"progress" in server.stdout.readline()
        server.stdout.close()
        server.stdin.close()

        assert (server.stderr.read(), server.wait()) == (b"", 0)
