"""The dashboard's server: who gets in, what it serves, and the bridge."""

import json
import os
import signal
import socket
import stat

import psutil
import pytest

from tests.support.dashboard import ASKS, Dashboard, make_stuck
from tests.support.repo import KEY, is_running, until

READS = "/ /static/main.js /static/base.css /api/status /api/overview /api/run /api/runs /nowhere"
READS_OF_A_TASK = [f"/api/{name}?task=T1" for name in ("task", "brief", "log", "diff", "envelopes")]
ACTIONS = "answer send pause resume cancel cancel-all restart land discard accept redo revert"
ROUTES = [
    *(("GET", path) for path in (*READS.split(), *READS_OF_A_TASK)),
    *(("POST", f"/api/{name}") for name in ACTIONS.split()),
]


def known_version(dash, path):
    """Return the header with which the page would poll for a change from now on."""
    return {"If_None_Match": dash.get(path).headers["etag"]}


def test_no_route_opens_without_the_token_or_to_another_site(repo):
    dash = Dashboard(repo)
    others = ("http://example.invalid", "null", f"http://127.0.0.1:{dash.port + 1}", "")
    hosts = ("example.invalid", f"127.0.0.1.example.invalid:{dash.port}", "localhost@x", "")

    for method, path in ROUTES:
        for token in (None, "", dash.token[:-1], dash.token + "x", "%C3%A9%ff"):
            assert dash.request(method, path, token=token).refusal == (401, "wrong-token")
        for origin in others:
            assert dash.request(method, path, Origin=origin).refusal == (403, "wrong-origin")
        for host in hosts:
            assert dash.request(method, path, Host=host).refusal == (403, "wrong-host")

    tunnelled = {"Host": "localhost:9", "Origin": "http://localhost:9"}
    assert dash.get("/", **tunnelled).status == 200
    assert dash.get("/api/run", token=None, Authorization=f"Bearer {dash.token}").status == 200
    listening = psutil.Process(dash.process.pid).net_connections()
    assert {tuple(c.laddr) for c in listening} == {("127.0.0.1", dash.port)}
    for reply in (dash.get("/"), dash.get("/nowhere"), dash.get("/", token=None)):
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        assert reply.headers["cache-control"] == "no-store"
        assert "set-cookie" not in reply.headers


def test_bad_requests_get_a_cause_and_ctrl_c_ends_it_quietly(repo):
    dash = Dashboard(repo)

    assert dash.get("/api/task").refusal == (400, "usage")
    assert dash.get("/api/log?task=%ff%00").refusal == (400, "unknown-task")
    assert dash.get("/api/run?run=r-0").refusal == (400, "unknown-task")
    assert dash.get("/static/../server.py").refusal == (404, "not-found")
    assert dash.get("/api/cancel").refusal == (405, "method-not-allowed")
    for body in (b"", b"[]", b"\xff", b'{"name": 1}', b'{"name": "\xff"}', b'{"name": "\\ud800"}'):
        assert dash.request("POST", "/api/send", body).refusal == (400, "usage")
    assert dash.post("send", name="T1", text="x" * 600_000).refusal == (400, "message-too-large")
    assert dash.post("cancel").refusal == (400, "unknown-task")
    old_tab = dash.get("/", token="old", Accept="text/html")
    assert (old_tab.status, old_tab.headers["content-type"]) == (401, "text/html; charset=utf-8")
    assert dash.token not in old_tab.text
    assert dash.get("/nowhere", Accept="text/html").headers["location"] == f"/?token={dash.token}"
    taken = repo.agentkit("dash", "--port", str(dash.port), exits=1)
    assert taken.error.code == "port-unavailable"

    dash.process.send_signal(signal.SIGINT)
    ended = repo.finish(dash.process)
    assert (ended.code, ended.out, ended.err) == (0, "", "")


def test_all_that_is_served_is_masked_and_the_bridge_gets_counts_alone(repo):
    repo.env["DEPLOY_PASSWORD"] = known = "tulip-orbit-4417-quartz"
    repo.plan(f"- [ ] T1 Greet with {KEY} \x1b[31mand {known}", "- [ ] T2 [P] Ask about ferns")
    repo.worker(
        f"""if [ $T = T2 ]; then report '{ASKS}'; exit; fi
        echo {KEY} {known}; printf '{KEY} {known} a\\rb' > greeting.txt"""
    ).agentkit("run", "--all", "--parallel", "--attempts", "1", exits=1)
    dash = Dashboard(repo)

    for path in ("/api/status", "/api/overview", "/api/run", "/api/runs", *READS_OF_A_TASK):
        reply = dash.get(path)
        assert reply.status == 200
        assert repo.plain("mask", stdin=KEY).out in reply.text, path
        assert not any(text in reply.text for text in (KEY, known, " \\u001b")), path
    assert KEY not in dash.get(f"/api/task?task={KEY}").text
    assert "a<U+000D>b" in dash.get("/api/diff?task=T1").json["files"][0]["hunks"]

    assert repo.agentkit("bridge", "health", exits=1).error.code == "bridge-disabled"
    token = repo.agentkit("bridge", "enable").json["token"]
    assert stat.S_IMODE((repo.path / ".git/agentkit/bridge/token").stat().st_mode) == 0o600
    assert repo.agentkit("bridge", "status").json["last_read"] is None
    feed, full = dash.get("/api/status", token=token).json, dash.get("/api/status").json
    assert {key: full[key] for key in feed} == feed == repo.agentkit("bridge", "health").json
    assert [task["id"] for task in full["tasks"]] == ["T1", "T2"]
    assert set(full) >= set(repo.agentkit("status").json)
    assert not {"attention", "rest", "unmerged", "tasks"} & set(feed)
    counts = feed.pop("counts")
    assert {state: count for state, count in counts.items() if count} == {"failed": 1, "asking": 1}
    assert {v for v in feed.values() if isinstance(v, str)} == {full["run"], "needs-input"}
    assert (feed["version"], feed["total"], feed["questions"]) == (1, 2, 1)
    assert repo.agentkit("bridge", "status").json["last_read"]
    for method, path in set(ROUTES) - {("GET", "/api/status")}:
        assert dash.request(method, path, token=token).status == 401

    assert repo.agentkit("bridge", "disable").json["enabled"] is False
    assert dash.get("/api/status", token=token).status == 401


@pytest.mark.exhaustive
def test_a_damaged_token_lets_no_one_in_and_a_dead_dashboard_is_not_asked(repo):
    dash = Dashboard(repo)
    first = repo.agentkit("bridge", "enable").json["token"]
    assert repo.agentkit("bridge", "enable").json["token"] == first
    repo.write(".git/agentkit/bridge/token", "\n")
    assert dash.get("/api/status", token="").status == 401
    repo.sh("cd .git/agentkit/bridge; rm token; ln -s token token")
    assert dash.get("/api/status", token=first).status == 401
    assert repo.agentkit("bridge", "enable").json["token"] != first

    dash.process.kill()
    dash.process.wait()
    with socket.create_server(("127.0.0.1", dash.port)):
        assert repo.agentkit("bridge", "health", exits=1).error.code == "no-dashboard"


@pytest.mark.exhaustive
def test_the_timeline_has_each_step_of_each_attempt(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two — depends-on: T1")
    repo.worker("echo $AGENTKIT_ATTEMPT > $T").agentkit("run", "--all", "--check", "grep 2 T1")
    dash = Dashboard(repo)

    survey = dash.get("/api/run").json

    spans = survey["spans"]
    assert survey["before"] == [[], [0]]
    assert [span["activity"] for span in spans] == ["preparing", "working", "checking"] * 3
    assert [n for n, span in enumerate(spans) if span.get("failed")] == [2]
    times = [span[edge] for span in spans for edge in ("start", "end")]
    assert times == sorted(times)
    assert all(span["slot"] for span in spans)
    until(lambda: dash.get("/api/run", **known_version(dash, "/api/run")).status == 304)
    known = known_version(dash, "/api/run")
    assert dash.post("accept", name="T1").status == 200
    assert dash.get("/api/run", **known).json["to_review"] == ["T2"]


@pytest.mark.exhaustive
def test_a_parent_run_shows_and_steers_the_tasks_of_its_runs(repo):
    repo.worker("echo $T > $T").plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two")
    parent = repo.agentkit("run", "--kind", "orchestrate").json["run"]
    for name in ("T1", "T2"):
        repo.agentkit("run", name, "--parent", parent, "--no-land")
    dash = Dashboard(repo)

    survey = dash.get(f"/api/run?run={parent}").json

    assert (survey["to_review"], survey["before"]) == (["T1", "T2"], [[], []])
    assert {span["task"] for span in survey["spans"]} == {"T1", "T2"}
    assert dash.post("accept", name=f"{parent}:T1").json["landing"] == ["T1"]
    assert repo.agentkit("wait", parent).states == {"T1": "landed", "T2": "held"}


@pytest.mark.exhaustive
def test_a_task_of_an_earlier_run_is_not_taken_for_its_namesake(repo):
    repo.worker("echo $$ > $AGENTKIT_DISPATCH").plan("- [ ] T1 The first")
    first = repo.agentkit("run", "--all", "--no-land").json["run"]
    repo.commit({"other.md": "- [ ] T1 The second\n"})
    second = repo.agentkit("run", "--all", "--no-land", "--plan", "other.md").json["run"]
    dash = Dashboard(repo)

    assert [run["run"] for run in dash.get("/api/runs").json] == [second, first]
    assert dash.get(f"/api/task?task={first}:T1").json["title"] == "The first"
    assert dash.post("discard", name=f"{first}:T1").status == 200
    assert repo.agentkit("status", second).states == {"T1": "held"}


@pytest.mark.exhaustive
def test_it_outlives_its_ledger(repo):
    repo.worker("echo $T > $T").plan("- [ ] T1 One", "- [ ] T2 Two").agentkit("run", "T1")
    dash = Dashboard(repo)
    assert dash.get("/api/status").json["total"] == 1

    repo.sh("rm -rf .git/agentkit")
    assert dash.get("/api/status").json["run"] is None
    run = repo.agentkit("run", "T2").json["run"]
    assert dash.get("/api/status").json["run"] == run


@pytest.mark.exhaustive
def test_a_cancel_that_waits_for_a_stuck_supervisor_does_not_hold_up_ctrl_c(repo):
    repo.worker("note began; await never").plan("- [ ] T1 One")
    started = repo.agentkit("run", "T1", "--detach").json
    repo.await_note("began")
    os.kill(started["supervisor_pid"], signal.SIGSTOP)
    dash = Dashboard(repo)
    before = repo.plain("events").out
    body = json.dumps({"name": "T1"})
    head = f"POST /api/cancel?token={dash.token} HTTP/1.1\r\nHost: localhost\r\n"

    with socket.create_connection(("127.0.0.1", dash.port)) as waiting:
        waiting.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        until(lambda: repo.plain("events").out != before)
        dash.process.send_signal(signal.SIGINT)
        ended = repo.finish(dash.process)

    assert (ended.code, ended.err) == (0, "")


@pytest.mark.exhaustive
def test_the_list_follows_the_plan_and_the_branches(repo):
    repo.plan("- [ ] T1 One").worker("case $T in T1) exit 1;; esac; touch fix")
    repo.agentkit("run", "T1", "--attempts", "1", exits=1)
    repo.agentkit("run", "--prompt", "Fix it", "--onto", "night", "--check", "true")
    dash = Dashboard(repo)
    before = dash.get("/api/overview").json["attention"]
    assert [item["task"] for item in before["items"]] == ["T1"]
    assert [other["branch"] for other in before["unmerged"]] == ["night"]

    known = known_version(dash, "/api/overview")
    repo.git("merge", "night")
    assert dash.get("/api/overview", **known).json["attention"]["unmerged"] == []

    known = known_version(dash, "/api/overview")
    repo.write("PLAN.md", "- [x] T1 One\n")
    assert dash.get("/api/overview", **known).json["attention"]["items"] == []


@pytest.mark.exhaustive
def test_work_that_has_changed_since_it_was_shown_is_not_accepted(repo):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker("echo more >> $T")
    run = repo.agentkit("run", "--all", "--no-land").json["run"]
    dash = Dashboard(repo)
    seen = {f"{run}:T1": repo.status().task("T1").ended}
    assert dash.post("land", name=run, seen=seen).refusal == (409, "work-changed")
    repo.agentkit("send", "T1", "add more")
    repo.agentkit("wait")

    assert dash.post("accept", name="T1", seen=seen).refusal == (409, "work-changed")
    assert repo.status().states == {"T1": "held", "T2": "held"}
    seen = {"T1": repo.status().task("T1").ended}
    assert dash.post("accept", name="T1", seen=seen).json["landing"] == ["T1"]


@pytest.mark.exhaustive
def test_a_late_answer_is_not_taken_for_the_next_question(repo):
    repo.plan("- [ ] T1 One").worker(f"report '{ASKS}'")
    seen = {"T1": repo.agentkit("run", "T1", exits=1).task("T1").ended}
    dash = Dashboard(repo)
    answer = {"name": "T1", "question": "q1", "text": "SQLite", "seen": seen}
    assert dash.post("answer", **answer).status == 200
    repo.agentkit("wait", exits=1)

    assert dash.post("answer", **answer).refusal == (409, "work-changed")


@pytest.mark.exhaustive
def test_only_a_stuck_run_is_restarted_and_it_stays_paused(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker("note began; await go; touch $T")
    started = repo.agentkit("run", "--all", "--detach").json
    repo.await_note("began")
    repo.agentkit("pause")
    dash = Dashboard(repo)
    assert dash.post("restart", name=started["run"]).refusal == (409, "not-stuck")

    make_stuck(repo, started)
    assert dash.post("restart", name=started["run"]).status == 200

    assert not is_running(started["supervisor_pid"])
    assert repo.status().json["state"] == "paused"
    repo.note("go")
    until(lambda: repo.status().states["T1"] == "landed")
    assert repo.noted("started") == "T1\n"
