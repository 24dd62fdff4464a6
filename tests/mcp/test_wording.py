"""Messages name a tool's arguments where the command line's name flags."""

import pytest

from agentkit.mcp.wording import DISPATCH_ARGUMENTS, RUN_ARGUMENTS, Wording

AS_RUN = Wording(RUN_ARGUMENTS, ("all", "prompt", "onto", "again", "timeout", "budget_tokens"))


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("runs do not share -j or --budget-tokens", "runs do not share `jobs` or `budget_tokens`"),
        ("give --all, --prompt or --prompt-file", "give `all` or `prompt`"),
        ("read the log, or allow more time with --startup-timeout", "read the log"),
        ("use `agentkit run T1 --again`", "use the tool `run` with T1 `again`"),
        ('a new task: agentkit run --prompt "…"', 'a new task: the tool `run` with `prompt` "…"'),
        ("continue there with `--onto night`", "continue there with `onto` night"),
        ("--onto: '--all' is not a valid name", "`onto`: '--all' is not a valid name"),
        ("`pytest --timeout 5, or --lf` failed", None),
        ("use a formatter's `--check`", None),
        ("revert it first, or use --force to revert it anyway", None),
        ("agentkit config set --user run.jobs 2", None),
    ],
)
def test_only_agentkits_own_flags_are_replaced(message, reworded):
    assert AS_RUN(message) == (reworded or message)


def test_dispatch_is_not_offered_what_only_run_has():
    reword = Wording(DISPATCH_ARGUMENTS)

    assert reword("switch to a branch, or name one with --onto BRANCH") == "switch to a branch"
