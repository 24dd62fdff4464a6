"""What every provider must do, shown by its real CLI under `agentkit run` with a scripted model.

Where an adapter declares that it lacks an ability, the test holds it to the fallback.
Errors are worded as services word them, since OpenCode passes on the words without the status.
Without `--all`, Claude Code and Codex take every test, and Grok and Pi only the landing.
"""

import time

import psutil
import pytest

from agentkit.providers import BUILT_IN
from tests.support import subscriptions
from tests.support.agents import PROVIDERS_BIN
from tests.support.hooked import real
from tests.support.model_server import TOKENS_PER_REPLY, fail, say, shell, tool, wait
from tests.support.real import AGENTS, ALL_AGENTS, reports, with_default_homes
from tests.support.real import model as model
from tests.support.repo import is_running, until

TASK = "# Task T1"
GREET = shell("echo hi > hello.txt")
GREETED = reports("Greeted.")

each_agent = pytest.mark.parametrize("agent", real(*ALL_AGENTS))


@pytest.fixture(autouse=True)
def planned(repo, model, agent):
    if not (PROVIDERS_BIN / agent).exists():
        pytest.skip(f"needs {agent}: tests/install-providers says why it is missing")
    repo.plan("- [ ] T1 Greet").settings(run={"provider": agent, "attempts": 1})


@pytest.fixture
def can(agent):
    return BUILT_IN[agent].abilities


def dispatch(repo):
    (only,) = repo.agentkit("show", "T1").json["dispatches"]
    return only


def assert_spent(task, can, replies):
    if can.tokens:
        assert (task.basis, task.tokens) == ("measured", replies * TOKENS_PER_REPLY)
    else:
        assert (task.basis, task.tokens > 0) == ("estimated", True)


@pytest.mark.parametrize("agent", real(*ALL_AGENTS, usually=(*AGENTS, "grok", "pi")))
def test_an_edit_lands(repo, model, agent, can):
    model.script(TASK, GREET, GREETED)

    result = repo.agentkit("run", "T1", "--check", "grep hi hello.txt")

    task = result.task("T1")
    assert task.state == "landed", task.message
    assert (repo.subjects(), repo.read("hello.txt")) == (["T1: Greet"], "hi\n")
    changed = repo.git("show", "--name-only", "--format=", task.commit, "--", ":!.agentkit")
    assert changed.split() == ["PLAN.md", "hello.txt"]
    envelope = repo.envelope(task, "result")
    assert (envelope["summary"], envelope["agentkit"]["provider"]) == ("Greeted.", agent)
    assert_spent(task, can, replies=2)
    assert result.err.count("installed the drain hook") == bool(BUILT_IN[agent].hook)
    assert "did not run agentkit's drain hook" not in result.err
    assert "sent unknown events" not in str(result.json["warnings"])
    assert "drain hook" not in repo.agentkit("run", "T1", "--again", "--dry-run").err


@each_agent
def test_a_message_sent_in_mid_run_is_heard_once(repo, model, agent, can):
    if agent == "grok":  # it runs Claude Code's hooks as well as its own
        repo.agentkit("hooks", "install", "--provider", "claude")
    held = wait()
    model.script(TASK, held, GREET, shell("true"), GREETED)
    running = repo.spawn("run", "T1")
    until(lambda: held.reached.is_set() or running.poll() is not None, 120)

    repo.agentkit("send", "T1", "use the v2 API")
    held.gate.set()

    assert repo.finish(running).states == {"T1": "landed"}
    heard = [request.text.count("use the v2 API") for request in model.requests_for(TASK)]
    assert heard == ([0, 1, 1] if can.messages else [0, 0, 0, 1])
    assert repo.agentkit("show", "T1").json["messages"][0]["state"] == "delivered"


@each_agent
def test_a_forbidden_write_is_denied_or_else_fails_the_gate(repo, model, can):
    model.script(TASK, shell("echo x > secret.sql"), GREET, GREETED)

    task = repo.settings(gates={"forbidden": ["*.sql"]}).agentkit("run", "T1").task("T1")

    assert (task.state, task.failure) == (("landed", None) if can.guard else ("failed", "gate"))
    assert (repo.has("hello.txt"), repo.has("secret.sql")) == (can.guard, False)
    assert any("secret.sql" in call for call in task.denied_tools) == can.guard


@pytest.mark.sampled(2)
@each_agent
def test_an_answer_continues_the_session(repo, model, can):
    asks = reports("Unsure.", "ask", questions=[{"question": "Which language?"}])
    model.script(TASK, shell("echo looked-around"), asks, GREET, GREETED)
    assert repo.agentkit("run", "T1", exits=1).states == {"T1": "asking"}
    before = dispatch(repo)

    repo.agentkit("answer", "T1", "Esperanto")

    task, after = repo.agentkit("wait").task("T1"), dispatch(repo)
    assert (task.state, after["turns"]) == ("landed", 2)
    last = model.requests_for(TASK)[-1].text
    assert "Esperanto" in last
    assert ("looked-around" in last, after["session"] == before["session"]) == (can.resume,) * 2
    assert_spent(task, can, replies=4)


@pytest.mark.exhaustive
@each_agent
def test_a_missing_report_gets_a_repair_turn(repo, model, can):
    repo.settings(hooks={"install": False})  # the hook would remind it within its first turn
    model.script(TASK, GREET, say("That is all."), GREETED)

    task = repo.agentkit("run", "T1").task("T1")

    assert (task.state, task.attempts, dispatch(repo)["turns"]) == ("landed", 1, 2)
    assert repo.envelope(task, "result")["summary"] == "Greeted."
    repair = model.requests_for(TASK)[-1].text
    assert "Your report could not be used" in repair
    assert ("> hello.txt" in repair) == can.resume  # only the session holds that command
    assert_spent(task, can, replies=3)


@each_agent
@pytest.mark.exhaustive
def test_a_blocked_stop_saves_the_repair_turn(repo, model, can):
    model.script(TASK, GREET, say("That is all."), GREETED)

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert dispatch(repo)["turns"] == (1 if can.messages else 2)


@pytest.mark.exhaustive
@each_agent
def test_a_refused_login_stops_the_use_of_the_provider(repo, model):
    model.script(TASK, fail(401, "Incorrect API key provided."))

    ended = repo.plan("- [ ] T1 Greet", "- [ ] T2 Wave").agentkit(
        "run", "--all", "-j", "1", exits=1
    )

    assert (ended.task("T1").failure, ended.task("T2").reason) == ("auth", "auth"), ended.out
    assert len(model.requests_for(TASK)) <= 6  # two turns, of up to three requests


@pytest.mark.exhaustive
@each_agent
def test_a_rate_limit_makes_the_task_wait(repo, model):
    model.script(TASK, fail(429, "Rate limit reached for requests."))
    repo.agentkit("run", "T1", "--detach")

    def stopped():
        time.sleep(0.2)
        task = repo.status().task("T1")
        return (task.state == "failed" or task.reason not in (None, "silent")) and task

    task = until(stopped, 150)

    assert (task.state, task.reason) == ("waiting", "rate-limit"), task.message
    repo.agentkit("cancel")
    until(lambda: not repo.processes())


@pytest.mark.exhaustive
@each_agent
def test_an_overflow_is_named(repo, model):
    message = "prompt is too long: 300000 tokens > 200000 maximum"
    model.script(TASK, fail(400, message, details={"code": "context_length_exceeded"}))

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert (task.state, task.failure) == ("failed", "out-of-context"), task.message


@pytest.mark.parametrize("auth", ["login", pytest.param("key", marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize(
    "agent",
    [
        pytest.param(name, marks=() if name == "claude" else pytest.mark.exhaustive)
        for name in subscriptions.LOG_IN
    ],
)
def test_the_login_in_the_default_home_pays_unless_the_key_is_chosen(repo, model, agent, auth):
    variable = subscriptions.LOG_IN[agent](with_default_homes(repo), model.url)
    if auth == "key":
        repo.user_settings(providers={agent: {"auth": "key"}})
    greet = tool("bash", {"command": GREET.command}) if agent == "pi" else GREET
    if agent == "opencode":  # the scripted model lacks parts of xAI's format
        greet = fail(400)
    model.script(TASK, greet, GREETED)

    result = repo.agentkit("run", "T1", exits=1 if agent == "opencode" else 0)

    assert model.credentials == {subscriptions.LOGIN if auth == "login" else subscriptions.KEY}
    said = f"{agent}: the login in {repo.home}" if auth == "login" else f"{agent}: {variable} pays"
    assert result.err.startswith(said)


@pytest.mark.exhaustive
@each_agent
def test_the_default_home_needs_no_variable(repo, model, agent):
    provider = BUILT_IN[agent]
    usual = {"account": "usual", "accounts": {"usual": {"home": f"~/{provider.default_home}"}}}
    (repo.home / provider.default_home / "used").mkdir(parents=True)
    with_default_homes(repo).user_settings(providers={agent: usual})
    model.script(TASK, shell(f"echo [${provider.home_variable}] > home.txt"), GREETED)

    repo.agentkit("run", "T1")

    assert repo.read("home.txt") == "[]\n"


@pytest.mark.sampled(2)
@each_agent
def test_no_start_up_file_reaches_the_workers_commands(repo, model, agent):
    for name in (".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".bash_env"):
        (repo.home / name).write_text("export DEPLOY_TOKEN=from-a-file PATH=/elsewhere:$PATH\n")
    repo.env |= {"SHELL": "/bin/bash", "BASH_ENV": str(repo.home / ".bash_env")}
    repo.env["SSH_CLIENT"] = "127.0.0.1 1 22"
    command = 'echo "[$DEPLOY_TOKEN]" > token.txt; echo "$PATH" > path.txt'
    step = shell(command)
    if agent == "codex":  # `shell` would ask it for no login shell
        step = tool("exec", f"text(await tools.exec_command({{cmd: {command!r}}}))")
    model.script(TASK, step, GREETED)

    repo.agentkit("run", "T1")

    path = repo.read("path.txt")
    assert repo.read("token.txt") == "[]\n"
    assert repo.env["PATH"] in path
    assert "/elsewhere" not in path
    assert "/usr/sbin" not in path


def run_out_of_time(repo, model, limit):
    """Gives the task, and the processes that its worker was seen to start."""
    file = repo.notes / "followed"
    file.touch()
    hangs = shell(f"setsid tail -f {file} >/dev/null 2>&1 & tail -f {file}")
    model.script(TASK, GREET, hangs, wait())
    running, seen = repo.spawn("run", "T1", "--timeout", limit), set()
    while running.poll() is None:
        processes = psutil.process_iter(["cmdline"])
        seen |= {p.pid for p in processes if p.info["cmdline"] == ["tail", "-f", str(file)]}
        time.sleep(0.2)
    return repo.finish(running).task("T1"), seen


@pytest.mark.exhaustive
@each_agent
@pytest.mark.timeout(300)
def test_a_timeout_keeps_the_work_and_leaves_no_process(repo, model):
    # On a busy machine, a short limit can pass before the agent has started its tool.
    tries = (run_out_of_time(repo, model, limit) for limit in ("8s", "30s", "120s"))
    task, tools = next((task, seen) for task, seen in tries if seen or task.failure != "timeout")

    assert task.failure == "timeout", task.message
    assert repo.file_at(task.branch, "hello.txt") == "hi"
    assert not any(map(is_running, tools))
    until(lambda: not repo.processes())
