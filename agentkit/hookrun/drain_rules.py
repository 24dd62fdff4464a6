"""Repeat the standing rules when the worker's CLI compacts its history."""

import os

from agentkit.hookrun.drain_call import HookCall


def on_start(state_dir: str, call: HookCall) -> None:
    """Repeat the rules if the session starts again after a compaction.

    Copilot only announces a compaction, and ignores the answer. It gets the rules with the next
    tool result, which it keeps beside its summary.
    """
    if call.fields.get("source") == "compact":
        _repeat(call)
    elif "trigger" in call.fields:
        open(f"{state_dir}/compacted", "w").close()


def repeat_if_due(state_dir: str, call: HookCall) -> None:
    """Repeat the rules after a tool call, once for each compaction that was announced."""
    try:
        os.unlink(f"{state_dir}/compacted")
    except FileNotFoundError:
        return
    _repeat(call)


def _repeat(call: HookCall) -> None:
    rules = os.environ.get("AGENTKIT_RULES")
    if rules:
        call.inject(rules)
