"""Interactive tasks in real tmux, with a shell script as the interface."""

import os
import shutil

import psutil
import pytest

from tests.support.repo import AGENTKIT, KEY, is_running, kill, linux_only, open_names, until
from tests.support.scripts import await_note
from tests.support.tmux import tmux as tmux

PROMPTING = """
echo $$ >"$NOTES/pid"
if [ -t 1 ]; then
    echo ready
    while read -r line </dev/tty; do eval "$line"; done
else
    echo draft >hello.txt
    report '{"decision": "blocked", "summary": "Stuck.", "blocked_reason": "no idea"}'
fi
"""
"""In a window it runs what is typed. Unattended, it leaves a draft and gives up."""
exhaustive = pytest.mark.exhaustive


@pytest.fixture(autouse=True)
def greeting(repo):
    repo.plan("- [ ] T1 Greet the heron — files: hello.txt").worker(PROMPTING)


def attach(repo, tmux):
    found = repo.agentkit("attach", "T1")
    tmux.await_text(found.json["pane"], "ready")
    return found.json["pane"]


def open_window(repo, tmux, *options):
    started = repo.agentkit("run", "T1", "--kind", "code", *options)
    assert started.states == {"T1": "running"}, started
    return attach(repo, tmux)


def do(repo, tmux, pane, line):
    (repo.notes / "typed").unlink(missing_ok=True)
    tmux.type(pane, f"{line}; note typed")
    repo.await_note("typed")


def test_land_closes_the_window_and_writes_the_envelopes(repo, tmux):
    pane = open_window(repo, tmux, "--headless", "--check", "grep hi hello.txt")
    do(repo, tmux, pane, """report '{"decision": "done", "summary": "Greeted."}'""")
    do(repo, tmux, pane, "echo hi >hello.txt")

    task = repo.agentkit("land", "T1").task("T1")

    assert (task.state, repo.read("hello.txt")) == ("landed", "hi\n")
    result = repo.envelope(task, "result")
    assert (result["summary"], result["evidence"][0]["exitCode"]) == ("Greeted.", 0)
    repo.agentkit("verify", "--strict")
    assert not is_running(repo.noted("pid"))
    until(lambda: not tmux.windows())


@exhaustive
def test_the_gates_judge_a_window_too_and_attach_goes_back(repo, tmux):
    do(repo, tmux, open_window(repo, tmux), f"echo {KEY} >hello.txt")

    refused = repo.agentkit("land", "T1", exits=1)

    assert refused.task("T1").failure == "secret"
    do(repo, tmux, attach(repo, tmux), "echo hi >hello.txt")
    assert "did not land (secret)" in repo.noted("brief-T1-1")
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "leave",
    [
        pytest.param(("send-keys", "exit", "Enter"), marks=exhaustive),
        ("kill-window",),
        pytest.param(("send-keys", "C-c"), marks=exhaustive),
        pytest.param(("kill-server",), marks=exhaustive),
    ],
    ids=" ".join,
)
def test_leaving_holds_the_work(repo, tmux, leave):
    pane = open_window(repo, tmux)
    do(repo, tmux, pane, 'echo hi >hello.txt; nohup sleep 999 >/dev/null & echo $! >"$NOTES/left"')

    tmux(*leave)

    task = repo.agentkit("wait").task("T1")
    assert (task.state, repo.file_at(task.branch, "hello.txt")) == ("held", "hi")
    assert not is_running(repo.noted("left"))


def test_the_window_has_a_workers_environment_and_nothing_of_the_servers(repo, tmux):
    repo.sh("OF_THE_SERVER=1 tmux new-session -d -s mine -n shell")
    tmux("set-option", "-g", "remain-on-exit", "on")
    repo.env |= {"DEPLOY_TOKEN": KEY, "OF_THE_CALLER": "1", "TERM": "callers"}

    pane = open_window(repo, tmux, "--tmux-session", "mine")
    do(repo, tmux, pane, 'env >"$NOTES/env"')

    env = dict(line.split("=", 1) for line in repo.noted("env").splitlines())
    assert not {"OF_THE_SERVER", "DEPLOY_TOKEN"} & env.keys()
    assert (env["OF_THE_CALLER"], env["AGENTKIT_TASK"], env["TMUX_PANE"]) == ("1", "T1", pane)
    assert env["TERM"] == tmux("show-options", "-gv", "default-terminal")
    assert env["PWD"] == tmux("display-message", "-p", "-t", pane, "#{pane_current_path}")
    assert "Greet the heron" in repo.noted("brief-T1-1")
    assert not any("heron" in str(p.info["cmdline"]) for p in psutil.process_iter(["cmdline"]))
    assert tmux.windows() == ["mine:shell", "mine:T1"]

    assert repo.agentkit("cancel", "T1").states == {"T1": "cancelled"}
    until(lambda: tmux.windows() == ["mine:shell"])


@exhaustive
def test_a_session_that_agentkit_makes_has_its_exact_name_and_no_secret(repo, tmux):
    (repo.home / ".tmux.conf").write_text("set -g destroy-unattached on\n")
    repo.env["DEPLOY_TOKEN"] = KEY
    name = "-é#(true)#{pid};"

    pane = open_window(repo, tmux, f"--tmux-session={name}")

    assert tmux.windows() == [f"{name}:T1"]
    assert "NOTES=" in tmux("show-environment", "-g")
    assert not any(word in tmux("show-environment", "-g") for word in (KEY, "AGENTKIT_"))
    tmux("split-window", "-t", pane)
    repo.agentkit("cancel")
    until(lambda: pane not in tmux("list-panes", "-a", "-F", "#{pane_id}").split())
    assert tmux.windows() == [f"{name}:T1"]  # the user's own pane is still in it


@pytest.mark.exhaustive
def test_run_at_a_terminal_goes_to_the_window(repo, tmux):
    """A second server stands in for the user's terminal."""
    command = f"unset TMUX TMUX_PANE; {AGENTKIT} run T1 --kind code; sleep 999"
    outer = ("-L", "terminal")
    tmux(*outer, "new-session", "-d", "-x", "90", "-y", "30", command)
    try:
        until(lambda: "ready" in tmux(*outer, "capture-pane", "-p"))
        tmux(*outer, "resize-window", "-x", "77")
        size = "python -c 'import os; print(os.get_terminal_size(2))'"
        tmux(*outer, "send-keys", f"until {size} | grep =77; do :; done", "Enter")
        until(lambda: "columns=77" in tmux(*outer, "capture-pane", "-p"))
        tmux(*outer, "send-keys", "C-b", "d")
        until(lambda: "agentkit land T1" in tmux(*outer, "capture-pane", "-p"))
    finally:
        tmux(*outer, "kill-server")
    assert repo.agentkit("status").states == {"T1": "running"}


@exhaustive
def test_inside_tmux_the_window_opens_in_the_callers_session(repo, tmux):
    outer = ("-L", "terminal")
    tmux("new-session", "-d", "-s", "mine", "-n", "shell")
    tmux(*outer, "new-session", "-d", "unset TMUX; tmux attach -t mine")
    try:
        until(lambda: tmux("list-clients"))
        tmux.type("mine:shell", f"PATH={repo.env['PATH']} {AGENTKIT} run T1 --kind code")

        until(lambda: "ready" in tmux(*outer, "capture-pane", "-p"))
        assert tmux.windows() == ["mine:shell", "mine:T1"]
    finally:
        tmux(*outer, "kill-server")


@pytest.mark.exhaustive
def test_attach_takes_over_a_stopped_task_and_the_user_lands_it(repo, tmux):
    assert repo.agentkit("run", "T1", exits=1).states == {"T1": "blocked"}

    pane = attach(repo, tmux)
    tmux.type(pane, "echo mended >>hello.txt; exit")

    assert repo.agentkit("wait").states == {"T1": "held"}
    assert "taken this task over" in repo.noted("brief-T1-1")
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}
    assert repo.read("hello.txt") == "draft\nmended\n"
    assert repo.agentkit("attach", "T1", exits=1).error.code == "already-landed"


@exhaustive
def test_nothing_starts_without_the_held_work_of_a_task_that_was_taken_over(repo, tmux):
    repo.plan("- [ ] T1 Greet", "- [ ] T2 Wave — depends-on: T1")
    question = '{"decision": "ask", "summary": "?", "questions": [{"question": "Why?"}]}'
    repo.worker(f"report '{question}'; [ ! -t 1 ] || {{ echo hi >hello.txt; await go; }}")
    repo.agentkit("run", "--all", exits=1)
    repo.agentkit("attach", "T1")
    repo.note("go")
    repo.agentkit("wait", exits=1)

    assert repo.agentkit("resume", exits=1).states == {"T1": "held", "T2": "waiting"}


@exhaustive
def test_a_window_outlives_its_supervisor(repo, tmux):
    pane = open_window(repo, tmux)
    kill(repo.agentkit("status").json["supervisor_pid"])

    assert attach(repo, tmux) == pane
    do(repo, tmux, pane, "echo hi >hello.txt")
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}


@exhaustive
@linux_only
def test_land_waits_for_the_checks_of_a_window_just_left(repo, tmux):
    pane = open_window(repo, tmux, "--check", f'touch "$NOTES/checking"; {await_note("go")}')
    tmux.type(pane, "echo hi >hello.txt; exit")
    repo.await_note("checking")

    landing = repo.spawn("land", "T1")
    # A command opens the run's lifeline to wait for the supervisor.
    until(lambda: landing.poll() is not None or "lifeline" in open_names(landing.pid))
    repo.note("go")

    assert repo.finish(landing).states == {"T1": "landed"}


@exhaustive
def test_an_unattended_run_that_adopts_a_window_leaves_it_one(repo, tmux):
    pane = open_window(repo, tmux)
    kill(repo.agentkit("status").json["supervisor_pid"])

    repo.agentkit("run", "T1", "--detach")

    assert attach(repo, tmux) == pane
    do(repo, tmux, pane, "echo hi >hello.txt")
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}


@exhaustive
def test_a_second_opinion_of_a_windows_work_opens_none(repo, tmux):
    verdict = '{"decision": "done", "summary": "Fine.", "verdict": "approve"}'
    judge = ["sh", "-c", f"[ ! -t 1 ] && echo '{verdict}'"]
    repo.settings(review={"provider": "judge"}, providers={"judge": {"command": judge}})
    do(repo, tmux, open_window(repo, tmux), "echo hi >hello.txt")

    assert repo.agentkit("land", "T1").task("T1").state == "landed"


@exhaustive
def test_a_suspended_interface_is_continued(repo, tmux):
    pane = open_window(repo, tmux)

    tmux.type(pane, "trap 'echo con$?tinued' CONT; kill -TSTP 0")

    tmux.await_text(pane, "con0tinued")


@exhaustive
def test_resume_opens_a_cancelled_tasks_window_again(repo, tmux):
    do(repo, tmux, open_window(repo, tmux), "echo hi >hello.txt")
    repo.agentkit("cancel")

    assert repo.agentkit("resume").states == {"T1": "running"}
    tmux.type(attach(repo, tmux), "cat hello.txt hello.txt | tr -d '\\n'")
    tmux.await_text(attach(repo, tmux), "hihi")


@exhaustive
def test_land_is_refused_from_inside_and_before_a_message_is_read(repo, tmux):
    pane = open_window(repo, tmux)
    do(repo, tmux, pane, f'{AGENTKIT} land T1 --json >"$NOTES/inside"')
    repo.agentkit("send", "T1", "Wave too")

    assert "worker-not-allowed" in repo.noted("inside")
    assert repo.agentkit("land", "T1", exits=1).error.code == "unread-message"
    tmux.type(pane, "exit")
    until(lambda: "Wave too" in repo.noted("brief-T1-1"))


@exhaustive
def test_an_interface_that_fails_says_why(repo, tmux):
    repo.worker(f"printf 'no such key: {KEY[:9]}\\033[1m{KEY[9:]}\\n' >&2; exit 3")

    repo.agentkit("run", "T1", "--kind", "code", exits=(0, 1))  # the window closes at once

    task = repo.agentkit("wait", exits=1).task("T1")
    assert task.failure == "crash"
    assert task.message.startswith("script exited with 3: no such key: ")
    assert KEY[9:] not in task.message + repo.plain("logs", "T1").out


@exhaustive
def test_a_running_worker_is_not_taken_over(repo, tmux):
    repo.worker("note up; await never").agentkit("run", "T1", "--detach")
    repo.await_note("up")

    error = repo.agentkit("attach", "T1", exits=1).error

    assert (error.code, "agentkit cancel T1" in error.hint) == ("still-running", True)


@exhaustive
def test_a_tmux_that_cannot_start_fails_the_task(repo, tmux):
    os.mkdir(f"{repo.env['TMUX_TMPDIR']}/tmux-{os.getuid()}")
    os.chmod(f"{repo.env['TMUX_TMPDIR']}/tmux-{os.getuid()}", 0o777)

    task = repo.agentkit("run", "T1", "--kind", "code", exits=1).task("T1")

    assert (task.failure, "unsafe permissions" in task.message) == ("spawn", True)


@exhaustive
def test_attach_names_a_tmux_that_it_cannot_reach_and_land_needs_none(repo, tmux):
    do(repo, tmux, open_window(repo, tmux), "echo hi >hello.txt")
    socket = repo.agentkit("attach", "T1").json["socket"]
    os.remove(socket)  # as a cleaner of /tmp does
    assert socket in repo.agentkit("attach", "T1", exits=1).error.message

    path = repo.env["PATH"]
    (repo.base / "git").symlink_to(shutil.which("git", path=path))
    repo.env["PATH"] = str(repo.base)
    assert repo.agentkit("attach", "T1", exits=2).error.code == "no-tmux"

    repo.env["PATH"] = path
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (("--kind", "code", "--tmux-session", "a.b"), "invalid-session-name"),
        pytest.param(("--kind", "code", "--provider", "mute"), "not-interactive", marks=exhaustive),
    ],
)
def test_a_window_that_cannot_be_is_refused_before_the_run(repo, options, code):
    repo.settings(providers={"mute": {"acp": ["true"]}})

    refused = repo.agentkit("run", "T1", *options, exits=2)

    assert refused.error.code == code
    assert repo.agentkit("status").json["run"] is None
