"""The entry point of the drain hook, which guards tool calls and delivers the user's messages.

It also answers requests for permission, and repeats the standing rules after a compaction.

The shell script `hooks/drain` starts it only when there is something to do. The hook fails open:
after an exception nothing has been printed, and the script exits 0.
"""

import json
import os
import sys

from agentkit.hookrun import drain_permission, drain_rules
from agentkit.hookrun.drain_call import HookCall, parse_call
from agentkit.ledger.guard_rules import load_guard


def main(provider: str, step: str) -> None:
    """Answer the hook call on stdin. `step` is a `HookEntry.step`."""
    state_dir = os.environ["AGENTKIT_DRAIN_STATE"]
    call = parse_call(provider, sys.stdin.buffer.read())
    from_worker = _is_from_worker(state_dir, provider, call)
    has_messages = from_worker and os.path.exists(os.environ["AGENTKIT_DRAIN_PENDING"])
    if step == "guard":
        reason = drain_permission.objection_to_subagent(state_dir, call.fields)
        reason = reason or _denial_reason(state_dir, call)
        if reason:
            _deny(state_dir, call, reason, has_messages=has_messages)
    elif step == "vet":
        drain_permission.limit_grants(state_dir, call.fields)
    elif step == "permit":
        if _denial_reason(state_dir, call) is None:
            drain_permission.approve_if_safe(state_dir, call.fields)
    elif not from_worker or call.is_shutdown:
        return
    elif step == "start":
        drain_rules.on_start(state_dir, call)
    elif step == "drain" and not has_messages:
        drain_rules.repeat_if_due(state_dir, call)
    else:
        from agentkit.hookrun import drain_messages  # slow to import, and the guard seldom needs it

        if step == "stop":
            drain_messages.block_early_stop(state_dir, call, has_messages=has_messages)
        else:
            drain_messages.deliver(state_dir, call.inject)


def _is_from_worker(state_dir: str, provider: str, call: HookCall) -> bool:
    """Whether the worker itself made the call, and not a subagent or a CLI that it started."""
    if provider != os.environ["AGENTKIT_DRAIN_PROVIDER"] or call.from_subagent:
        return False
    return call.session == _worker_session(state_dir, call)


def _deny(state_dir: str, call: HookCall, reason: str, *, has_messages: bool) -> None:
    """Deny the tool call.

    No hook runs after a denied call, so the denial itself carries any queued messages.
    """
    try:
        if has_messages and call.denial_can_carry_messages:
            from agentkit.hookrun import drain_messages  # slow to import

            drain_messages.deliver(state_dir, lambda text: call.deny(reason, text))
    finally:
        if not call.answered:
            call.deny(reason)


def _denial_reason(state_dir: str, call: HookCall) -> str | None:
    guard = load_guard(f"{state_dir}/rules.json")
    if call.command:
        return guard.objection_to_command(call.command, call.cwd)
    paths = [os.path.expanduser(path) for path in call.edited_paths]
    return guard.objection_to_edit(paths, call.cwd)


def _worker_session(state_dir: str, call: HookCall) -> str | None:
    """Return the worker's session id. If no start hook recorded it, record this caller's."""
    session_file = f"{state_dir}/session"
    if not os.path.exists(session_file):
        with open(f"{session_file}.{os.getpid()}", "w") as new:
            json.dump({"session_id": call.session}, new)
        os.replace(new.name, session_file)
    with open(session_file, "rb") as file:
        return HookCall(file.read()).session
