"""The adapters, against the real pinned CLIs and a scripted model."""

import subprocess
import time
from pathlib import Path

import pytest

from agentkit.core.layout import REPORT
from agentkit.providers import BUILT_IN
from agentkit.providers.base import Launch
from tests.support.agents import PROVIDERS_BIN
from tests.support.hooked import HOOKED, real
from tests.support.model_server import TOKENS_PER_REPLY, fail, say, shell, tool, wait
from tests.support.turns import BRIEF
from tests.support.turns import bench as bench

pytestmark = pytest.mark.skipif(not PROVIDERS_BIN.is_dir(), reason="run tests/install-providers")
both = pytest.mark.parametrize("name", ["claude", "codex"])
every = pytest.mark.parametrize("name", real(*HOOKED))


@every
def test_worker_edits_and_reports_and_a_resume_is_counted_once(bench, name):
    command = 'echo "hi $AGENTKIT_TASK" | tee hello.txt && echo {} > "$AGENTKIT_REPORT"'
    first = bench.turn(name, shell(command), say("Greeted."))

    assert (first.text, first.failure) == ("Greeted.", None)
    assert (bench.tree / "hello.txt").read_text() == "hi T1\n"
    assert (bench.tree / REPORT).read_text() == "{}\n"
    assert f"$ {command}\nhi T1\n" in first.log
    assert first.log.endswith("\nGreeted.")
    spent = first.transcript.usage
    assert (spent.tokens, spent.measured) == (2 * TOKENS_PER_REPLY, True)

    session = first.transcript.session
    steps = shell("echo again >> hello.txt"), say("Again.")
    second = bench.turn(name, *steps, session=session, spent=spent)

    assert (second.text, second.failure, second.transcript.session) == ("Again.", None, session)
    assert "Greeted." in bench.server.requests_for(BRIEF)[-1].text
    assert (bench.tree / "hello.txt").read_text() == "hi T1\nagain\n"
    assert second.transcript.usage.tokens == spent.tokens
    assert second.transcript.usage.cost == pytest.approx(spent.cost)


@pytest.mark.parametrize(("name", "key"), [("claude", "output_config"), ("codex", "reasoning")])
def test_model_and_effort_reach_the_request_even_if_they_look_like_options(bench, name, key):
    assert bench.turn(name, model="--help", effort="low").failure is None

    body = bench.server.requests_for(BRIEF)[0].body
    assert (body["model"], body[key]["effort"]) == ("--help", "low")


def test_codex_writes_only_its_worktree(bench):
    command = f"touch a {bench.repo}/b {bench.repo}/.git/c"

    bench.turn("codex", shell(command))
    assert (bench.tree / "a").exists()
    assert not (bench.repo / "b").exists()
    assert not (bench.repo / ".git/c").exists()

    bench.turn("codex", shell(command), bypass_sandbox=True)
    assert (bench.repo / "b").exists()


def test_claude_edits_only_its_worktree(bench):
    paths = [bench.tree / REPORT, bench.repo / "b"]
    steps = [tool("Write", {"file_path": str(path), "content": "{}"}) for path in paths]

    turn = bench.turn("claude", *steps)

    assert [path.exists() for path in paths] == [True, False]
    assert turn.failure is None


def test_claude_counts_tokens_while_the_turn_runs(bench):
    turn = bench.turn("claude", shell("true"), wait(), stop_when=lambda seen: seen.usage.tokens)

    assert turn.transcript.usage.tokens >= 100
    assert turn.transcript.action == "$ true"
    assert turn.failure.kind == "crash"


@pytest.mark.sampled(2)
@both
def test_refused_key_is_fatal_without_the_minutes_of_retries(bench, name):
    turn = bench.turn(name, fail(401))

    assert turn.transcript.fatal.kind == turn.failure.kind == "auth"


@pytest.mark.sampled(2)
@both
def test_one_refusal_is_survived_since_a_login_may_be_renewed(bench, name):
    assert bench.turn(name, fail(401), say("Done.")).failure is None


@pytest.mark.parametrize("name", real("claude", "codex", "grok", "pi"))
def test_missing_key_is_an_auth_failure(bench, name):
    bench.env = {name: value for name, value in bench.env.items() if not name.endswith("_KEY")}
    Path(bench.env["PI_CODING_AGENT_DIR"], "models.json").unlink()

    assert bench.turn(name).failure.kind == "auth"


@every
def test_rate_limit(bench, name):
    assert bench.turn(name, fail(429)).failure.kind == "rate-limit"


def test_claude_is_stopped_rather_than_left_to_wait(bench):
    start = time.time()
    turn = bench.turn("claude", fail(429, headers={"retry-after": 30}))

    assert turn.transcript.fatal.kind == "rate-limit"
    assert turn.failure.retry_at >= start + 30


@both
def test_usage_limit_gives_its_reset_time(bench, name):
    reset = (int(time.time()) // 60 + 3000) * 60
    bench.env["CLAUDE_CODE_OAUTH_TOKEN"] = bench.env.pop("ANTHROPIC_API_KEY")
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": reset,
        "anthropic-ratelimit-unified-representative-claim": "seven_day",
    }
    details = {"type": "usage_limit_reached", "resets_at": reset}

    failure = bench.turn(name, fail(429, headers=headers, details=details)).failure

    assert (failure.kind, failure.retry_at) == ("rate-limit", reset)


@every
def test_overflow(bench, name):
    message = "prompt is too long: 300000 tokens > 200000 maximum"
    step = fail(400, message, details={"code": "context_length_exceeded"})

    assert bench.turn(name, step).failure.kind == "out-of-context"


@both
def test_server_error_is_a_network_failure(bench, name):
    bench.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    with bench.codex_config.open("a") as config:
        config.write("request_max_retries = 0\nstream_max_retries = 0\n")

    assert bench.turn(name, fail(500)).failure.kind == "network"


def test_unknown_model_and_broken_settings_are_config_failures(bench):
    missing = fail(404, "model: typo", details={"type": "not_found_error"})
    assert bench.turn("claude", missing, model="typo").failure.kind == "config"

    bench.codex_config.write_text("model = [")
    assert bench.turn("codex").failure.kind == "config"


@pytest.mark.parametrize("name", real("claude", "codex", "pi", "copilot"))
def test_lost_session_may_be_retried(bench, name):
    failure = bench.turn(name, session="0b0e3d2c-1111-4222-8333-444455556666").failure

    assert failure.kind.retried


@every
def test_worker_that_talks_of_errors_has_not_failed(bench, name):
    steps = shell("echo 'status 401 Unauthorized'; exit 1"), say("You've hit your usage limit.")

    assert bench.turn(name, *steps).failure is None


@pytest.mark.parametrize("name", real("grok", "pi", "copilot"))
def test_model_and_effort_reach_a_chat_request_and_a_refused_key_is_auth(bench, name):
    assert bench.turn(name, fail(401), model="scripted", effort="low").failure.kind == "auth"

    body = bench.server.requests_for(BRIEF)[0].body
    assert (body["model"], body["reasoning_effort"]) == ("scripted", "low")


@pytest.mark.parametrize("name", real("grok", "pi"))
def test_unknown_model_is_a_config_failure(bench, name):
    assert bench.turn(name, model="--help").failure.kind == "config"


@pytest.mark.parametrize("name", real("grok", "pi", "copilot"))
def test_turn_that_is_stopped_during_a_command_can_be_resumed(bench, name):
    steps = shell("echo first-step"), shell("sleep 20")
    first = bench.turn(name, *steps, stop_when=lambda seen: seen.action == "$ sleep 20")
    assert first.failure.kind == "crash"

    assert bench.turn(name, session=first.transcript.session).failure is None
    assert "first-step" in bench.server.requests_for(BRIEF)[-1].text


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", real(*HOOKED, usually=("claude",)))
def test_compaction_puts_a_summary_in_the_place_of_the_history(bench, name):
    settings = Path(bench.env["PI_CODING_AGENT_DIR"], "settings.json")
    settings.write_text(settings.read_text()[:-1] + ', "compaction": {"keepRecentTokens": 1}}')
    steps = shell("echo old-$((6 * 7))"), shell("true"), say("Greeted.")
    session = bench.turn(name, *steps).transcript.session
    bench.server.script(BRIEF, say("A summary. " * 100))

    argv, stdin = BUILT_IN[name].compaction(Launch(session=session))
    subprocess.run(argv, input=stdin, text=True, cwd=bench.tree, env=bench.env, check=True)

    assert bench.turn(name, session=session).failure is None
    assert "old-42" not in bench.server.requests_for(BRIEF)[-1].text
