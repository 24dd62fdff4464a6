"""How limits, exhausted credit and outages are read from what the agent CLIs print."""

import json

import pytest

from agentkit.providers.acp.transcript import classify_error
from tests.providers.test_rules import ANSWERS, fed, reply
from tests.support.hooked import HOOKED
from tests.support.model_server import drop, fail, say, shell
from tests.support.turns import bench as bench

NO_CREDIT = (
    "Your workspace is out of credits. Ask your workspace owner to refill in order to continue.",
    "You hit your spend cap set by the owner of your workspace.",
    "To use Codex with your ChatGPT plan, upgrade to Plus: https://chatgpt.com/explore/plus.",
    "Quota exceeded. Check your plan and billing details.",
    "You've hit your monthly spend limit",
    "Your org is out of usage · contact your admin",
    "Your usage allocation has been disabled by your admin",
    "Your seat type doesn't include extra usage",
    "This organization has been disabled.",
    "API error (status 403 Forbidden): usage balance exhausted",
    "not licensed to use Copilot",
)
OTHER_ERRORS = {
    "You’ve hit your usage limit. Upgrade to Plus to continue using Codex.": "rate-limit",
    "You're out of extra usage · resets in 3 hours": "rate-limit",
    "Check your plan and billing details. Please retry in 40s.": "rate-limit",
    "You've reached your weekly rate limit.": "rate-limit",
    "Check your plan and billing details. See gemini-api/docs/rate-limits.": "rate-limit",
    "You hit your weekly limit.": "rate-limit",
    "You have exhausted your daily quota on this model.": "rate-limit",
    "Authentication is temporarily unavailable. Run `grok login` if this persists.": "network",
    "Grok is temporarily unavailable. Please try again in a moment.": "network",
    "Could not connect to local model provider": "network",
    "Cannot connect to API: getaddrinfo EAI_AGAIN": "network",
    '{"error":{"code":500,"status":"INTERNAL"}}': "network",
    "Disk quota exceeded": "unknown",
    "the MCP server's handshake timed out": "unknown",
}


@pytest.mark.parametrize("words", NO_CREDIT)
def test_an_account_that_cannot_pay_is_not_tried_again(words):
    failure = classify_error(words)

    assert (failure.kind, failure.is_lasting) == ("auth", True)


@pytest.mark.parametrize(("words", "kind"), OTHER_ERRORS.items())
def test_limits_and_outages_are_told_apart(words, kind):
    failure = classify_error(words)

    assert (failure.kind, failure.is_lasting) == (kind, False)


@pytest.mark.parametrize("words", [*NO_CREDIT[:3], "API Error: 529 Overloaded"])
def test_a_workers_own_words_do_not_explain_its_crash(words):
    output = {"type": "user", "message": {"content": words}}

    assert fed("claude", reply("a", words), output, words).finish(1).failure.kind == "crash"


@pytest.mark.parametrize(("name", "answer"), ANSWERS.items(), ids=ANSWERS)
def test_only_the_last_event_is_the_result(name, answer):
    assert not fed(name, *answer[:-1]).has_result
    assert fed(name, *answer).has_result
    assert fed(name, *answer).finish_lingering() == ("Done.", None)


def test_claude_has_no_result_once_a_background_task_has_woken_it():
    assert not fed("claude", *ANSWERS["claude"], {"type": "system", "subtype": "init"}).has_result


def test_grok_does_not_await_its_model_while_a_tool_runs():
    call = {"type": "stream_event", "event": {"content_block": {"name": "run_terminal_command"}}}
    after = {"type": "assistant", "message": {"content": [{"type": "tool_use"}]}}
    lines = [json.dumps(event, separators=(",", ":")) for event in (call, after)]

    assert [fed("grok", *lines[:n]).awaits_model_silently for n in range(3)] == [True, False, True]


def limit_headers(**fields):
    return {f"anthropic-ratelimit-unified-{k.replace('_', '-')}": v for k, v in fields.items()}


def codex_limit(kind):
    headers = {"x-codex-rate-limit-reached-type": kind}
    return fail(429, headers=headers, details={"type": "usage_limit_reached"})


NO_EXTRA_USAGE = limit_headers(
    status="rejected",
    overage_status="rejected",
    overage_disabled_reason="out_of_credits",
    representative_claim="overage",
)
UNPAID = [
    ("claude", fail(403, "OAuth authentication is currently not allowed for this organization.")),
    ("claude", fail(400, "This organization has been disabled.")),
    ("claude", fail(400, "Your credit balance is too low to access the Anthropic API.")),
    ("claude", fail(429, headers=NO_EXTRA_USAGE)),
    ("codex", codex_limit("workspace_owner_credits_depleted")),
    ("codex", codex_limit("workspace_member_usage_limit_reached")),
    ("codex", fail(429, details={"type": "usage_not_included"})),
    *((name, fail(402, "Nothing is left.")) for name in HOOKED),
]


@pytest.mark.exhaustive
@pytest.mark.parametrize(("name", "step"), UNPAID)
def test_real_cli_with_an_account_that_cannot_pay(bench, name, step):
    bench.env["CLAUDE_CODE_OAUTH_TOKEN"] = bench.env.pop("ANTHROPIC_API_KEY")

    failure = bench.turn(name, step).failure

    assert (failure.kind, failure.is_lasting) == ("auth", True), failure


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["claude", "codex", "pi", "copilot"])
def test_real_cli_that_loses_its_connection(bench, name):
    assert bench.turn(name, shell("true"), drop()).failure.kind == "network"


@pytest.mark.exhaustive
def test_codex_is_not_left_waiting_for_the_network(bench):
    bench.server.shutdown()
    bench.server.server_close()

    assert bench.turn("codex", say("Unheard.")).transcript.fatal.kind == "network"
