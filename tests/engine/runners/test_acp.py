"""Any ACP agent as the worker. The conformance suite has the real Gemini and OpenCode."""

import shlex
from pathlib import Path

import pytest

from agentkit.providers import provider_named
from agentkit.providers.base import Launch, Usage
from agentkit.settings import load
from tests.support.acp import QUESTION, acp_worker, heard, pids
from tests.support.repo import is_running, kill, until
from tests.support.sandbox import needs_landlock

LANDS = "write('hello.txt'); report()"
ASKS = f"""
if 'Teal' in prompt:
    {LANDS}
else:
    {QUESTION}
"""


@pytest.fixture(autouse=True)
def plan(repo):
    repo.plan("- [ ] T1 Greet")


def test_work_lands_with_its_tokens_and_model_from_a_deep_folder(repo):
    deep = repo.base / ("deep" * 30)
    deep.mkdir()
    repo = acp_worker(repo.at(deep).init().plan("- [ ] T1 Greet"), LANDS, model="small")

    task = repo.agentkit("run", "T1").task("T1")

    assert (task.state, task.tokens) == ("landed", 110)
    assert heard(repo, "T1") == ["initialize", "new", "set_config_option", "model=small", "prompt"]
    assert not is_running(*pids(repo, "T1"))
    until(lambda: not repo.processes())


@pytest.mark.exhaustive
def test_a_model_that_the_agent_lacks_is_refused_before_any_prompt(repo):
    task = acp_worker(repo, LANDS, model="huge").agentkit("run", "T1", exits=1).task("T1")

    assert task.state == "failed"
    assert "no model 'huge' (available: big, small)" in task.message
    assert "prompt" not in heard(repo, "T1")


def test_the_guard_answers_permission_requests_and_the_agent_learns_why(repo):
    script = f"""
    if n == 1:
        write('secret.lock'); sh('git push; touch pushed')
    {LANDS}
    """
    acp_worker(repo, script).settings(gates={"forbidden": ["*.lock"]})

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert not repo.has("secret.lock")
    assert not repo.has("pushed")
    assert "secret.lock is forbidden" in repo.noted("prompt-T1")


def test_one_process_takes_a_message_a_repair_and_an_answer(repo):
    script = f"""
    if n == 1:
        wait('go')
    elif n == 2:
        assert 'mind the gap' in prompt
    elif n == 3:
        {QUESTION}
    else:
        {LANDS}
    """
    run = acp_worker(repo, script).spawn("run", "T1")
    repo.await_note("waits-T1")
    repo.agentkit("send", "T1", "mind the gap")
    repo.note("go")
    assert repo.finish(run).states == {"T1": "asking"}

    repo.agentkit("answer", "T1", "Teal")

    until(repo.subjects)
    assert heard(repo, "T1") == ["initialize", "new", *["prompt"] * 4]


@pytest.mark.exhaustive
@pytest.mark.parametrize("loads", [True, False])
def test_an_answer_after_the_agent_has_idled_out_finds_the_session_or_the_history(repo, loads):
    acp_worker(repo, ASKS, *["--loads"] * loads, warm_idle="1s").agentkit("run", "T1", exits=1)
    until(lambda: not repo.processes())

    repo.agentkit("answer", "T1", "Teal")

    until(repo.subjects)
    assert heard(repo, "T1")[3:] == ["initialize", "load" if loads else "new", "prompt"]
    assert ("Greet" in repo.noted("prompt-T1")) is not loads


@pytest.mark.exhaustive
@needs_landlock
@pytest.mark.parametrize("command", ["cancel", "discard"])
def test_dropping_a_question_ends_its_agent_and_deletes_its_temporary_folder(repo, command):
    acp_worker(repo, f"sh('echo $TMPDIR >where'); {QUESTION}")
    branch = repo.agentkit("run", "T1", exits=1).task("T1").branch
    temp_folder = Path(repo.file_at(branch, "where"))
    assert (is_running(*pids(repo, "T1")), temp_folder.is_dir()) == (True, True)

    repo.agentkit(command, "T1")

    assert (is_running(*pids(repo, "T1")), temp_folder.is_dir()) == (False, False)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("last_words", "deaths", "starts", "failure"),
    [
        ("Failed query: CREATE TABLE", 2, 3, None),
        ("database is locked", 9, 3, "crash"),
        ("Segmentation fault", 1, 1, "crash"),
    ],
)
def test_opencode_is_started_again_if_it_loses_the_race_for_its_database(
    repo, last_words, deaths, starts, failure
):
    acp_worker(repo, LANDS, attempts=1)
    agent = shlex.join(repo.config["providers"]["mine"]["acp"])
    script = f"""#!/bin/sh
        [ "$1" != --version ] || exit
        echo >>$NOTES/starts
        [ $(wc -l <$NOTES/starts) -le {deaths} ] || exec {agent}
        echo '{last_words}' >&2; exit 1"""
    repo.write("../bin/opencode", script).sh("chmod +x ../bin/opencode")
    repo.env["PATH"] = f"{repo.base}/bin:{repo.env['PATH']}"

    exits = 1 if failure else 0
    task = repo.agentkit("run", "T1", "--provider", "opencode", exits=exits).task("T1")

    assert (task.failure, repo.noted("starts")) == (failure, "\n" * starts)
    assert task.state == ("failed" if failure else "landed")


def test_what_the_agent_started_is_gone_before_the_checks_and_its_last_write_lands(repo):
    lingers = "echo $$ >$NOTES/pid; while :; do sleep 1; done"
    repo.write("../late.sh", f"trap 'echo late >late.txt; exit' TERM; {lingers}")
    # Its output goes nowhere, or "Terminated" into the dead agent's pipe would end it too soon.
    script = f"sh('setsid sh {repo.base}/late.sh >/dev/null 2>&1 &'); wait('pid'); {LANDS}"
    acp_worker(repo, script, checks=["! ps -p $(cat $NOTES/pid)"])

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert repo.read("late.txt") == "late\n"


@pytest.mark.exhaustive
def test_cancel_uses_the_protocol_first(repo):
    run = acp_worker(repo, "write('hello.txt'); wait('never')").spawn("run", "T1")
    repo.await_note("waits-T1")

    repo.agentkit("cancel")

    assert repo.file_at(repo.finish(run).task("T1").branch, "hello.txt") == "hi"
    assert heard(repo, "T1")[-1] == "cancel"
    assert not is_running(*pids(repo, "T1"))


@pytest.mark.exhaustive
def test_an_agent_that_ignores_the_cancel_of_a_time_limit_is_killed(repo):
    acp_worker(repo, "sh('sleep 999')", timeout="6s", attempts=1)

    assert repo.agentkit("run", "T1", exits=1).task("T1").failure == "timeout"
    until(lambda: not repo.processes())


def test_a_turn_outlives_its_supervisor(repo):
    started = acp_worker(repo, f"wait('go'); {LANDS}").agentkit("run", "T1", "--detach")
    repo.await_note("waits-T1")
    kill(started.json["supervisor_pid"])
    repo.note("go")

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert heard(repo, "T1") == ["initialize", "new", "prompt"]


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        ("fail(401, 'No.')", "auth"),
        ("fail(429, 'Slow down.')", "rate-limit"),
        ("fail(-32603, 'prompt is too long')", "out-of-context"),
        ("import os; os._exit(3)", "crash"),
    ],
)
@pytest.mark.sampled(4)
def test_a_single_turn_names_its_failure(repo, script, kind):
    settings = load(acp_worker(repo, script).path, repo.env).settings
    provider = provider_named("mine", settings)
    transcript = provider.transcript(Usage())

    done = repo.run(*provider.argv(Launch()), stdin="Hello")

    for line in done.out.splitlines():
        transcript.feed(line)
    assert transcript.finish(done.code).failure.kind == kind


@pytest.mark.exhaustive
def test_what_a_newer_agent_says_is_skipped_with_a_warning(repo):
    script = f"""
    send(method='session/update', params=dict(sessionId='s', update=dict(sessionUpdate='mood')))
    send(method='session/gossip', params=dict())
    send(method='_vendor/news', params=dict())
    send(method='fs/write_text_file', params=dict(sessionId='s', path='/a', content=''))
    send(method='terminal/create', params=dict(sessionId='s', command='true'))
    {LANDS}
    stop_reason = 'content'
    """

    run = acp_worker(repo, script).agentkit("run", "T1")

    assert run.states == {"T1": "landed"}
    assert "(mood, session/gossip, stopReason content)" in str(run.json["warnings"])
    lines = repo.plain("logs", "T1").out.splitlines()
    skipped = [line.partition("unknown kind or shape: ")[2] for line in lines]
    assert list(filter(None, skipped)) == ["mood]", "session/gossip]", "stopReason content]"]


@pytest.mark.exhaustive
def test_a_cancel_while_its_slot_is_made_anew_loses_no_work(repo):
    script = f"if 'Teal' in prompt:\n    report()\nelse:\n    write('first.txt'); {QUESTION}\n"
    setup = "if [ -e $NOTES/slow ]; then touch $NOTES/setting-up; sleep 600; fi"
    acp_worker(repo, script, "--loads").settings(worktree={"setup": setup})
    repo.agentkit("run", "T1", exits=1)
    repo.sh("git clean -qxdff .agentkit; touch $NOTES/slow")
    repo.agentkit("answer", "T1", "Teal")
    repo.await_note("setting-up")

    repo.agentkit("cancel")
    repo.sh("rm $NOTES/slow")

    repo.agentkit("resume")
    assert repo.has("first.txt")


@pytest.mark.exhaustive
def test_the_time_limit_ends_the_agent_even_without_a_supervisor(repo):
    acp_worker(repo, "wait('never')", timeout="10s")
    started = repo.agentkit("run", "T1", "--detach").json
    repo.await_note("waits-T1")

    repo.sh(f"kill -9 {started['supervisor_pid']}")

    until(lambda: not is_running(*pids(repo, "T1")))
    assert repo.agentkit("status").states == {"T1": "interrupted"}
