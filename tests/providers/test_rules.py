"""Choosing a provider, its environment, and output that the real CLIs do not give on demand."""

import json
import subprocess
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.errors import UsageError
from agentkit.core.settings import ProviderSettings, Settings
from agentkit.providers import BUILT_IN, default_provider, provider_named
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.base import Launch, Usage
from agentkit.providers.environment import scrub_environment
from agentkit.providers.output.resets import reset_time

MINE = Settings(providers={"mine": ProviderSettings(command=("sh", "worker.sh"))})


def fed(name, *lines):
    transcript = provider_named(name, MINE).transcript(Usage())
    for line in lines:
        transcript.feed(line if isinstance(line, str) else json.dumps(line))
    return transcript


def test_misspelt_provider_gets_a_suggestion():
    with pytest.raises(UsageError) as caught:
        provider_named("cluade", MINE)

    assert (caught.value.code, caught.value.hint) == ("unknown-provider", "did you mean claude?")


def test_default_is_a_cli_on_the_path_or_else_the_only_command(tmp_path):
    assert default_provider(Settings(), str(tmp_path)) is None
    assert default_provider(MINE, str(tmp_path)) == "mine"
    (tmp_path / "codex").touch(0o755)
    assert default_provider(MINE, str(tmp_path)) == "codex"


@pytest.mark.parametrize("name", [name for name, p in BUILT_IN.items() if p.effort_levels])
@pytest.mark.parametrize("choice", [{"effort": "hihg"}, {"effort": ""}, {"model": " "}])
def test_empty_or_unknown_choice_is_refused(name, choice):
    with pytest.raises(UsageError, match=r"no effort level '(hihg)?'|model for \w+ is empty"):
        BUILT_IN[name].argv(Launch(**choice))


@pytest.mark.parametrize("provider", BUILT_IN.values(), ids=BUILT_IN)
def test_declared_abilities_are_the_adapters_own(provider):
    only_guards = isinstance(provider, AcpProvider)

    assert provider.abilities.messages == (provider.hook is not None and not only_guards)


def test_grok_and_pi_get_the_keys_that_their_settings_name(tmp_path):
    (tmp_path / "config.toml").write_text('model.x.env_key = ["FOR_GROK"]')
    models = {"a": {"apiKey": "${FOR_PI}"}, "b": {"apiKey": "!cat $HOME/key"}}
    (tmp_path / "models.json").write_text(json.dumps({"providers": models}))
    names = ("GROK_HOME", "PI_CODING_AGENT_DIR", "HOME", "FOR_GROK", "FOR_PI", "GH_TOKEN")
    env = dict.fromkeys(names, str(tmp_path))

    found = [BUILT_IN[name].credentials(env) for name in ("grok", "pi", "copilot")]

    assert found == [{"FOR_GROK"}, {"FOR_PI"}, set()]


def test_each_process_gets_only_its_own_secrets(tmp_path):
    (tmp_path / "config.toml").write_text('model_providers.x.env_key = "PLAIN_NAME"')
    harmless = {"CODEX_HOME": str(tmp_path), "GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.b"}
    names = "ANTHROPIC_API_KEY PLAIN_NAME NPM_TOKEN AWS_SECRET_ACCESS_KEY CLAUDECODE AGENTKIT_TASK"
    env = harmless | dict.fromkeys(names.split(), "x")

    def secrets(name, *passed):
        kept = scrub_environment(env, name and provider_named(name, MINE), passed)
        assert kept.items() >= harmless.items()
        return kept.keys() - harmless.keys()

    assert secrets("claude") == {"ANTHROPIC_API_KEY"}
    assert secrets("codex", "NPM_*") == {"PLAIN_NAME", "NPM_TOKEN"}
    assert secrets("mine") == set()
    assert secrets("mine", "ANTHROPIC_API_KEY") == {"ANTHROPIC_API_KEY"}
    assert secrets(None, "*") == {"NPM_TOKEN", "AWS_SECRET_ACCESS_KEY"}
    env["CLAUDE_CODE_USE_BEDROCK"] = "1"
    assert "AWS_SECRET_ACCESS_KEY" in secrets("claude")


def test_no_variable_points_git_at_the_callers_repository():
    names = subprocess.check_output(["git", "rev-parse", "--local-env-vars"], text=True).split()

    kept = scrub_environment(dict.fromkeys(names, "x"), None, ["*"])

    assert kept.keys() == {"GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"}


@pytest.mark.parametrize(
    ("output", "exit_code", "kind"),
    [
        ("", 0, None),
        ("oops", 3, "crash"),
        ("", -9, "crash"),
        ("working\nClaude AI usage limit reached|1900000000\n", 0, "rate-limit"),
        ("You've hit your usage limit, try again in 10 seconds", 0, "rate-limit"),
        ("You’ve hit your 5-hour limit · resets 7:13am (UTC)", 0, "rate-limit"),
        ("\x1b[31mError: usage limit reached\x1b[0m", 0, "rate-limit"),
        ("API Error: 429 {}\nbye", 1, "rate-limit"),
        ("HTTP 429 Too Many Requests", 1, "rate-limit"),
        ("openai.RateLimitError: Rate limit reached for gpt", 1, "rate-limit"),
        ("RateLimitError: 429 Rate limit reached for gpt", 1, "rate-limit"),
        ("openai.RateLimitError: Error code: 429 - {'error': {}}", 1, "rate-limit"),
        ("Invalid API key · Please run /login", 1, "auth"),
        ("error: 401 Unauthorized", 1, "auth"),
        ("ERROR: Your workspace is out of credits. Add credits to continue.", 1, "auth"),
        ("You hit your spend cap set in your workspace. Increase it.", 1, "auth"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus: see the site", 1, "auth"),
        ("Credit balance is too low", 1, "auth"),
        ("You're out of extra usage · resets in 2 hours", 1, "rate-limit"),
        ('API Error: 529 {"type":"overloaded_error"}', 1, "network"),
        ("API Error: 500 Something broke", 1, "network"),
        ("Error: 503 Service Unavailable", 1, "network"),
        ("HTTP 529 Overloaded", 1, "network"),
        ("openai.APIConnectionError: Connection error.", 1, "network"),
        ("Unable to connect to API (ENOTFOUND)", 1, "network"),
        ("API Error: 529 Overloaded", 0, None),
        ("Error: 500 tests failed", 1, "crash"),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", 1, "crash"),
        ("FAIL: 503 Service Unavailable", 1, "crash"),
        ("HTTP 503\nretried\nsegmentation fault", 1, "crash"),
        ("Overloaded methods are not supported", 1, "crash"),
        ("Out of credits banner is still missing", 1, "crash"),
        ("Not logged in", 0, None),
        ("Added a message for when the usage limit reached zero.", 0, None),
        ("Rate limit exceeded errors are now retried.", 0, None),
        ("Rate limit exceeded: now handled with a back-off", 0, None),
        ("- Rate limit exceeded", 0, None),
        ("Usage limit reached\nRetried, and all is done.", 0, None),
        ("FAILED test_rate_limit.py::test_429 - assert 401 == 429", 1, "crash"),
        ("AssertionError: rate limit exceeded", 1, "crash"),
    ],
)
def test_command_is_judged_by_its_exit_code_and_plain_last_words(output, exit_code, kind):
    failure = fed("mine", *output.split("\n")).finish(exit_code).failure

    assert (failure and failure.kind) == kind


def test_command_keeps_only_the_tail_of_its_output():
    text = fed("mine", *(f"line {number}" for number in range(50_000))).finish(0).text

    assert len(text) < 140_000
    assert text.startswith("line ")
    assert text.endswith("line 49999")


def test_long_action_is_not_cut_inside_what_may_be_a_secret():
    assert fed("mine", "a " * 245 + "S" * 40).action.endswith("a …")


@pytest.mark.parametrize(
    ("words", "wait"),
    [
        ("limit reached|1798200600", 600),
        ("try again in 10 seconds", 10),
        ("Try again in 1 day 2 hours and 5 minutes.", 93_900),
        ("Please try again in 1m30.5s.", 90.5),
        ("try again in 500ms", 0.5),
        ("Try again in ~120 min.", 7200),
        ('{"type":"usage_limit_reached","resets_at":1798200600}', 600),
        ("You will regain access on 2026-12-26 at 00:00 UTC.", 12 * 3600),
        ("Retry-After: 7", 7),
        ("resets 1:30pm (UTC)", 5400),
        ("resets 9am (UTC)", 21 * 3600),
        ("Your limit will reset at 3pm (Europe/Berlin).", 7200),
        ("resets Jan 1, 12pm (UTC)", 7 * 86400),
        ("resets at 2026-12-25T12:01:00Z.", 60),
        ("resets 11:59am (UTC)", None),
        ("resets Feb 31, 1pm (UTC)", None),
        ("resets 1pm (No/Where)", None),
        ("try again later", None),
    ],
)
def test_reset_time(words, wait):
    noon = datetime(2026, 12, 25, 12, tzinfo=UTC).timestamp()

    assert reset_time(words, noon) == (wait and noon + wait)


def reply(message_id, text="hi"):
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 2, "cache_read_input_tokens": 900}
    content = [{"type": "text", "text": text}]
    return {"type": "assistant", "message": {"id": message_id, "content": content, "usage": usage}}


def test_claude_counts_a_message_once_and_leaves_out_cache_reads():
    assert fed("claude", reply("a"), reply("b"), reply("a")).usage.tokens == 14


def test_error_counts_with_exit_0():
    result = {"type": "result", "subtype": "error_max_turns", "is_error": True}

    assert fed("claude", reply("a"), result).finish(0).failure.kind == "max-turns"
    assert fed("codex", {"type": "turn.failed"}).finish(0).failure.kind == "unknown"
    assert fed("codex").finish(0).failure.kind == "unknown"


def test_cut_line_and_half_an_emoji_do_not_lose_the_answer():
    transcript = fed("claude", reply("a", "ok \ud83d"), '{"type":"result","result":"status 401 ')

    assert transcript.finish(0) == ("ok ?", None)
    assert transcript.finish(1).failure.kind == "crash"


ANSWERS = {
    "claude": [reply("a", "Done."), {"type": "result"}],
    "grok": [reply("a", "Done."), {"type": "result"}],
    "codex": [
        {"type": "turn.started"},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}},
        {"type": "turn.completed"},
    ],
    "pi": [
        {"type": "tool_execution_update"},
        {"type": "message_end", "message": {"role": "assistant", "content": "Done."}},
        {"type": "agent_settled"},
    ],
    "copilot": [
        {"type": "session.fusion_handoff", "data": {"message": {}}},
        {"type": "assistant.message", "data": {"content": "Done."}},
        {"type": "result", "exitCode": 0},
    ],
}


@pytest.mark.parametrize(("name", "answer"), ANSWERS.items(), ids=ANSWERS)
def test_an_event_of_a_new_kind_or_shape_is_skipped_with_a_warning(name, answer):
    said = answer[-2]["type"]
    reshaped = {"type": said} | dict.fromkeys(("message", "item", "data"), 7)
    assert fed(name, {"level": "info"}, *answer).warning is None

    transcript = fed(name, {"type": "novel"}, *answer, reshaped, {"type": "novel"})

    assert transcript.finish(0) == ("Done.", None)
    assert f"({', '.join(sorted([said, 'novel']))})" in transcript.warning


def test_a_flood_of_unknown_events_is_named_in_few_lines():
    transcript = fed("claude")

    shown = [transcript.feed(json.dumps({"type": f"new{n // 2}"})) for n in range(100)]

    assert shown[:2] == ["[skipped an event of an unknown kind or shape: new0]", None]
    assert len(list(filter(None, shown))) == 10


def test_codex_whose_sandbox_cannot_start_has_failed():
    item = {
        "type": "command_execution",
        "exit_code": 1,
        "aggregated_output": "bwrap: No permission",
    }
    transcript = fed("codex", {"type": "item.completed", "item": item}, {"type": "turn.completed"})

    assert transcript.finish(0).failure.kind == "permission"


KEYS = "message content item usage error result subtype text id input command attempt modelUsage"
TYPES = (
    "system assistant user result rate_limit_event item.started item.completed error turn.failed"
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=2)
    ),
    max_leaves=4,
)
events = st.builds(
    lambda kind, fields: {"type": kind} | fields,
    st.sampled_from(TYPES.split()),
    st.dictionaries(st.sampled_from(KEYS.split()), values, max_size=2),
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(events | st.text(), max_size=5), st.integers(-1, 1))
def test_no_output_breaks_a_transcript(lines, exit_code):
    for name in [*BUILT_IN, "mine"]:
        ending = fed(name, *lines).finish(exit_code)
        assert ending.failure or exit_code == 0


def test_grok_is_not_left_searching_for_a_lost_session():
    line = 'Session "0b0e" not found locally, restoring conversation from remote...'

    assert fed("grok", line).fatal.kind.retried


def test_a_turn_that_grok_cancels_with_exit_0_has_failed():
    result = {"type": "result", "subtype": "success", "stop_reason": "cancelled", "result": "So"}

    assert fed("grok", result).finish(0).failure.kind == "permission"
