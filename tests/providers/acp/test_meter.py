"""How an ACP agent's reports of tokens and cost are counted."""

import pytest
from acp import schema

from agentkit.providers.acp.meter import Meter


def counted(agent, *reports):
    """Return the tokens counted for reports of (input, output)."""
    meter = Meter(agent)
    usages = [
        schema.Usage(total_tokens=read + written, input_tokens=read, output_tokens=written)
        for read, written in reports
    ]
    return sum(meter.count_tokens(usage).tokens for usage in usages)


@pytest.mark.parametrize(
    ("agent", "reports", "total"),
    [
        ("new", [(900, 100), (1800, 200), (2700, 300), (3600, 400)], 4000),
        ("new", [(900, 100), (1800, 200), (1800, 200), (3600, 400)], 4000),
        ("gemini-cli", [(900, 100), (1800, 200), (1800, 200)], 5000),
        ("new", [(900, 100), (0, 0), (1800, 200)], 2000),
        ("new", [(900, 100), (900, 100), (900, 100)], 3000),
        ("new", [(900, 100), (1950, 50)], 3000),
        ("new", [(900, 100), (1800, 200), (450, 50), (4500, 500)], 8500),
        ("gemini-cli", [(900, 100), (1800, 200)], 3000),
        ("claude-agent-acp", [(900, 100), (1800, 200)], 3000),
    ],
)
def test_running_totals_are_told_from_the_counts_of_single_prompts(agent, reports, total):
    assert counted(agent, *reports) == total


def test_cached_input_is_left_out_and_geminis_thoughts_are_added():
    usage = schema.Usage(
        total_tokens=110,
        input_tokens=100,
        output_tokens=10,
        cached_read_tokens=60,
        thought_tokens=7,
    )

    assert Meter("new").count_tokens(usage).tokens == 50
    assert Meter("gemini-cli").count_tokens(usage).tokens == 57
    assert Meter("codex-acp").count_tokens(usage) is None


def test_cost_keeps_growing_when_the_agent_starts_again_from_zero():
    meter = Meter()
    for amount in (1, 2, 0.5, float("nan"), -1, 0.75):
        meter.record_cost(schema.Cost(amount=amount, currency="USD"))
    meter.record_cost(schema.Cost(amount=500, currency="credits"))

    assert meter.take_cost().cost == 2.75
