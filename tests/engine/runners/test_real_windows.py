"""The pinned agents' own interfaces in real tmux, with a scripted model."""

import json
import re
import shutil
import time

import pytest

from agentkit.core import layout
from tests.support import subscriptions
from tests.support.model_server import TOKENS_PER_REPLY, say, shell, tool
from tests.support.real import ALL_AGENTS, reports, with_default_homes
from tests.support.real import model as model
from tests.support.repo import until
from tests.support.tmux import tmux as tmux

READERS = {
    "claude": ("Read", "file_path"),
    "grok": ("read_file", "target_file"),
    "pi": ("read", "path"),
    "copilot": ("view", "path"),
    "gemini": ("read_file", "file_path"),
    "opencode": ("read", "filePath"),
}
WRITERS = {
    "claude": ("Write", "file_path", "content"),
    "grok": ("write", "file_path", "content"),
    "pi": ("write", "path", "content"),
    "copilot": ("create", "path", "file_text"),
    "gemini": ("write_file", "file_path", "content"),
    "opencode": ("write", "filePath", "content"),
}
ACP_AGENTS = ("gemini", "opencode")


def each(agents, usual):
    marks = {agent: () if agent == usual else pytest.mark.exhaustive for agent in agents}
    return pytest.mark.parametrize("agent", [pytest.param(a, marks=m) for a, m in marks.items()])


@pytest.fixture(autouse=True)
def _used_before(repo, model):
    """The answers that a user gives once: to first-run questions, and on trusting the project."""
    keys = (repo.env["ANTHROPIC_API_KEY"], subscriptions.KEY)
    claude = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [key[-20:] for key in keys]},
        "projects": {str(repo.path): {"hasTrustDialogAccepted": True}},
    }
    (repo.home / ".claude/.claude.json").write_text(json.dumps(claude))
    with (repo.home / ".codex/config.toml").open("a") as file:
        file.write(f'\n[projects."{repo.path}"]\ntrust_level = "trusted"\n')
    copilot = {"trustedFolders": [str(repo.path)]}
    (repo.home / ".copilot/config.json").write_text(json.dumps(copilot))
    repo.plan("- [ ] T1 Greet the heron")


def read_brief(repo, agent):
    if agent not in READERS:
        return shell(f"cat {layout.BRIEF}")
    name, key = READERS[agent]
    return tool(name, {key: str(repo.path / layout.WORKTREES / "1" / layout.BRIEF)})


def write_file(repo, agent, name):
    if agent not in WRITERS:
        return tool("apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch")
    writer, path_key, text_key = WRITERS[agent]
    return tool(writer, {path_key: str(repo.path / layout.WORKTREES / "1" / name), text_key: "x"})


def usage(repo):
    task = repo.agentkit("status", exits=(0, 1)).json["tasks"][0]
    return task["tokens"], task["cost"]


def await_answer(repo, tmux, text):
    found = repo.agentkit("attach", "T1")
    tmux.await_text(found.json["pane"], text)
    return found.json["pane"]


def type_in(tmux, pane, word):
    """An Enter that comes with the text would be taken as part of a paste."""
    tmux("send-keys", "-t", pane, word)
    tmux.await_text(pane, word)
    time.sleep(0.5)  # Gemini CLI also does that if the Enter follows the last key closely
    tmux("send-keys", "-t", pane, "Enter")


@each(ALL_AGENTS, "claude")
def test_work_done_in_the_interface_lands(repo, model, tmux, agent):
    model.script(layout.BRIEF, read_brief(repo, agent), shell("touch hello.txt"), say("Greeted."))

    repo.agentkit("run", "T1", "--kind", "code", "--provider", agent)
    if agent == "gemini":
        tmux("send-keys", "-t", await_answer(repo, tmux, "Allow once"), "Enter")
    await_answer(repo, tmux, "Greeted.")

    assert "Greet the heron" in model.requests_for(layout.BRIEF)[1].text
    landed = repo.agentkit("land", "T1")
    assert (landed.states, landed.json["warnings"]) == ({"T1": "landed"}, [])
    assert repo.has("hello.txt")
    assert usage(repo)[0] >= 3 * TOKENS_PER_REPLY  # some agents also ask the model for a title


@pytest.mark.exhaustive
@each(ALL_AGENTS, "codex")
def test_attach_goes_on_with_a_stopped_tasks_session(repo, model, tmux, agent):
    stuck = reports("The marsh is dry.", "blocked", blocked_reason="no water")
    model.script("Greet the heron", shell("touch hello.txt"), stuck, say("Over to you."))
    assert repo.agentkit("run", "T1", "--provider", agent, exits=1).states == {"T1": "blocked"}

    if agent in ACP_AGENTS:  # they drop the first message of a resumed session
        pane = await_answer(repo, tmux, "The marsh is dry.")
        type_in(tmux, pane, "onwards")
    await_answer(repo, tmux, "Over to you.")

    assert "The marsh is dry." in model.requests_for("Greet the heron")[-1].text
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}


@each(("claude", "codex", "grok", "pi", "copilot"), None)
def test_a_windows_session_is_guarded_and_outlasts_it(repo, model, tmux, agent):
    steps = (shell("git push"), say("The marsh is dry."), say("Back again."))
    model.script(layout.BRIEF, *steps)
    repo.agentkit("run", "T1", "--kind", "code", "--provider", agent)
    await_answer(repo, tmux, "The marsh is dry.")
    assert "agentkit: " in model.requests_for(layout.BRIEF)[1].text
    repo.agentkit("cancel")

    await_answer(repo, tmux, "Back again.")

    assert "The marsh is dry." in model.requests_for(layout.BRIEF)[-1].text


@each(ALL_AGENTS, None)
def test_the_guard_denies_commands_and_edits_in_a_window(repo, model, tmux, agent):
    repo.user_settings(gates={"forbidden": ["nest.txt"]})
    steps = (shell("git push"), write_file(repo, agent, "nest.txt"), say("Refused twice."))
    model.script(layout.BRIEF, *steps)

    repo.agentkit("run", "T1", "--kind", "code", "--provider", agent)
    await_answer(repo, tmux, "Refused twice.")

    _, pushed, wrote = (request.text for request in model.requests_for(layout.BRIEF)[:3])
    assert "agentkit: git push is not allowed" in pushed
    assert wrote.count("agentkit: ") > pushed.count("agentkit: ")
    assert not (repo.path / layout.WORKTREES / "1/nest.txt").exists()
    repo.agentkit("cancel")


@each(ACP_AGENTS, None)
def test_a_guard_that_fails_lets_the_call_through(repo, model, tmux, agent):
    model.script(layout.BRIEF, say("Ready."), write_file(repo, agent, "egg.txt"), say("Laid."))
    repo.agentkit("run", "T1", "--kind", "code", "--provider", agent)
    pane = await_answer(repo, tmux, "Ready.")
    (rules,) = repo.path.glob(".git/agentkit/dispatches/*/hook.1/hook/rules.json")
    rules.write_text("{")

    type_in(tmux, pane, "onwards")
    if agent == "gemini":
        tmux("send-keys", "-t", await_answer(repo, tmux, "Allow once"), "Enter")
    await_answer(repo, tmux, "Laid.")

    assert "JSONDecodeError" in rules.with_name("errors.log").read_text()
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}
    assert repo.has("egg.txt")


@pytest.mark.exhaustive
def test_opencode_keeps_the_users_plugins_and_prices(repo, model, tmux):
    file = repo.home / ".config/opencode/opencode.json"
    settings = json.loads(file.read_text())
    settings["provider"]["scripted"]["models"]["scripted"] = {"cost": {"input": 100, "output": 0}}
    for name in ("global", "inline"):
        hook = f'"shell.env": async (_, {{env}}) => {{ env.FROM_{name} = "{name}" }}'
        (repo.home / f"{name}.mjs").write_text(f"export const P = async () => ({{ {hook} }})")
    file.write_text(json.dumps(settings | {"plugin": [(repo.home / "global.mjs").as_uri()]}))
    inline = {"plugin": [(repo.home / "inline.mjs").as_uri()]}
    repo.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(inline)
    command = "echo $FROM_global $FROM_inline $npm_config_fetch_retries >seen.txt"
    model.script(layout.BRIEF, shell(command), say("Greeted."))

    repo.agentkit("run", "T1", "--kind", "code", "--provider", "opencode")
    await_answer(repo, tmux, "Greeted.")
    until(lambda: len(recorded_by_plugin(repo)) == 2)
    repo.agentkit("land", "T1")

    assert repo.read("seen.txt").split() == ["global", "inline"]
    assert usage(repo) == (2 * TOKENS_PER_REPLY, pytest.approx(0.02))


def recorded_by_plugin(repo):
    files = repo.path.glob(".git/agentkit/dispatches/*/hook.*/hook/usage.jsonl")
    return [line for file in files for line in file.read_text().splitlines()]


@each([agent for agent in ALL_AGENTS if agent != "opencode"], None)  # it is estimated over ACP
def test_a_window_between_two_turns_is_counted_once(repo, model, tmux, agent):
    stuck = reports("The marsh is dry.", "blocked", blocked_reason="no water")
    model.script("Greet the heron", stuck, say("Over to you."), stuck)
    repo.agentkit("run", "T1", "--provider", agent, exits=1)
    tokens, cost = usage(repo)

    if agent in ACP_AGENTS:
        type_in(tmux, await_answer(repo, tmux, "The marsh is dry."), "onwards")
    await_answer(repo, tmux, "Over to you.")
    repo.agentkit("cancel")
    assert usage(repo) == (2 * tokens, cost and pytest.approx(2 * cost))

    repo.agentkit("resume", "T1", exits=1)
    assert usage(repo) == (3 * tokens, cost and pytest.approx(3 * cost))


@each(ALL_AGENTS, None)
def test_a_second_session_in_the_window_is_counted_too(repo, model, tmux, agent):
    model.script(layout.BRIEF, say("Greeted."))
    model.script("Count the frogs", say("Three frogs."))
    repo.agentkit("run", "T1", "--kind", "code", "--provider", agent)
    pane = await_answer(repo, tmux, "Greeted.")

    type_in(tmux, pane, "/new" if agent in ("grok", "pi", "opencode") else "/clear")
    until(lambda: "Greeted." not in tmux.screen(pane), 60)
    type_in(tmux, pane, "Count the frogs")
    await_answer(repo, tmux, "Three frogs.")
    repo.agentkit("cancel")

    assert usage(repo)[0] >= 2 * TOKENS_PER_REPLY


@pytest.mark.exhaustive
@pytest.mark.parametrize(("command", "state"), [("land", "landed"), ("cancel", "cancelled")])
def test_a_limit_on_tokens_does_not_close_a_window(repo, model, tmux, command, state):
    repo.user_settings(run={"snapshot_every": "1s"})  # and so the tokens are read that often
    model.script(layout.BRIEF, say("Greeted."), shell("touch hello.txt"), say("Again."))
    limits = ("--reserve-tokens", "50", "--budget-tokens", "60")
    repo.agentkit("run", "T1", "--kind", "code", "--provider", "claude", *limits)
    pane = await_answer(repo, tmux, "Greeted.")
    until(lambda: usage(repo)[0] > 60)

    type_in(tmux, pane, "onwards")
    await_answer(repo, tmux, "Again.")

    repo.agentkit(command, "T1")
    assert repo.agentkit("status", exits=(0, 1)).states == {"T1": state}


@pytest.mark.exhaustive
def test_a_window_says_that_its_guard_was_off(repo, model, tmux):
    repo.env["OPENCODE_PURE"] = "1"  # it loads no plugin
    model.script(layout.BRIEF, shell("touch hello.txt"), say("Greeted."))
    repo.agentkit("run", "T1", "--kind", "code", "--provider", "opencode")
    await_answer(repo, tmux, "Greeted.")

    (warning,) = repo.agentkit("land", "T1").json["warnings"]

    assert "the guard is off" in warning


@pytest.mark.exhaustive
def test_claude_code_goes_on_when_the_users_session_replaces_its_config(repo, model, tmux):
    config = (repo.home / ".claude/.claude.json").rename(repo.home / ".claude.json")
    (repo.home / ".claude/settings.json").write_text('{"tui": "default"}')  # or it asks which
    model.script(layout.BRIEF, say("Greeted."), shell("touch hello.txt"), say("Again."))
    with_default_homes(repo).agentkit("run", "T1", "--kind", "code", "--provider", "claude")
    pane = await_answer(repo, tmux, "Greeted.")

    newer = json.dumps(json.loads(config.read_text()) | {"numStartups": 9})
    (repo.home / "new").write_text(newer)
    (repo.home / "new").replace(config)
    type_in(tmux, pane, "onwards")
    await_answer(repo, tmux, "Again.")

    assert repo.agentkit("land", "T1").states == {"T1": "landed"}
    assert config.read_text() == newer


@pytest.mark.exhaustive
def test_ctrl_z_does_not_freeze_the_window(repo, model, tmux):
    model.script(layout.BRIEF, say("Greeted."))
    repo.agentkit("run", "T1", "--kind", "code", "--provider", "claude")
    pane = await_answer(repo, tmux, "Greeted.")

    tmux("send-keys", "-t", pane, "C-z")

    def heeds_a_key():
        """It drops the keys that come while it suspends itself."""
        tmux("send-keys", "-t", pane, "q")
        return re.search(r"❯\sq", tmux.screen(pane))

    assert until(heeds_a_key, 40)


@pytest.mark.exhaustive
def test_a_session_that_is_gone_gives_way_to_the_whole_brief(repo, model, tmux):
    model.script("Greet the heron", reports("Stuck.", "blocked", blocked_reason="no water"))
    model.script(layout.BRIEF, say("Afresh."))
    repo.agentkit("run", "T1", "--provider", "claude", exits=1)
    shutil.rmtree(repo.home / ".claude/projects")

    repo.agentkit("attach", "T1", exits=(0, 1))  # the window may close before `attach` sees it
    assert "No conversation found" in repo.agentkit("wait", exits=1).task("T1").message

    await_answer(repo, tmux, "Afresh.")
    assert "Greet the heron" in repo.read(f"{layout.WORKTREES}/1/{layout.BRIEF}")


@pytest.mark.exhaustive
@pytest.mark.parametrize("auth", ["login", "key"])
@pytest.mark.parametrize("agent", ["claude", "grok", "pi"])
def test_the_same_login_or_key_pays_in_a_window(repo, model, tmux, agent, auth):
    subscriptions.LOG_IN[agent](repo, model.url)
    repo.user_settings(providers={agent: {"auth": auth}})
    model.script(layout.BRIEF, say("Greeted."))

    repo.agentkit("run", "T1", "--kind", "code", "--provider", agent)
    await_answer(repo, tmux, "Greeted.")

    assert model.credentials == {subscriptions.LOGIN if auth == "login" else subscriptions.KEY}
    repo.agentkit("cancel")


@pytest.mark.exhaustive
def test_codex_asks_for_the_chosen_key_instead_of_using_its_login(repo, model, tmux):
    subscriptions.codex(repo, model.url)
    repo.user_settings(providers={"codex": {"auth": "key"}})

    repo.agentkit("run", "T1", "--kind", "code", "--provider", "codex")
    await_answer(repo, tmux, "Use an OpenAI API key")

    assert model.credentials == set()
    repo.agentkit("cancel")
