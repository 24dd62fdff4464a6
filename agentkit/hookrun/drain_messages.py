"""Deliver the user's messages to the worker, and keep the worker from stopping too early."""

import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from agentkit.core import layout
from agentkit.files import write_atomically
from agentkit.hookrun.drain_call import MAX_ANSWER_BYTES, HookCall
from agentkit.ledger.inbox import Inbox, Message, format_messages

_MAX_BLOCKS = 6
"""Some providers overrule a block once there are 8, and would drop its message unread."""
_MAX_REMINDERS = 2
_REPORT_IN_TEXT = r"""["']decision["']\s*:"""
"""A final message with this may end the turn. The engine validates the report later."""
_THEN_REPORT = "After you have acted on this message, write your report again."
_REMINDER = (
    "agentkit: you have not written your report. Write one JSON object to {path}, then end your "
    'turn: {{"decision": "done", "summary": "what you did"}}. The decision may also be "ask", '
    'with "questions": [{{"question": "..."}}], or "blocked", with a "blocked_reason".'
)


def deliver(state_dir: str, send: Callable[[str], None]) -> None:
    """Pass all queued messages to `send` as one text, so parallel calls cannot reorder them."""
    with Inbox(Path(os.environ["AGENTKIT_DRAIN_PENDING"]).parent).delivering() as messages:
        if messages:
            send(_message_text(state_dir, messages))


def block_early_stop(state_dir: str, call: HookCall, *, has_messages: bool) -> None:
    """Keep the turn from ending while the worker has unread messages or has written no report.

    Each block is counted before it is sent, because blocks that cannot be counted could repeat
    forever.
    """
    blocks_file = Path(state_dir, "blocks")
    blocks = blocks_file.read_text().split() if blocks_file.exists() else []
    if len(blocks) >= _MAX_BLOCKS:
        return

    def block(kind: str, reason: str) -> None:
        write_atomically(blocks_file, " ".join([*blocks, kind]).encode())
        call.block_stop(reason)

    if has_messages:
        deliver(state_dir, lambda text: block("message", f"{text}\n\n{_THEN_REPORT}"))
    report = os.environ["AGENTKIT_DRAIN_REPORT"]
    if call.answered or not report or blocks.count("report") >= _MAX_REMINDERS:
        return
    written = os.path.isfile(report) and os.path.getsize(report)
    if not written and not re.search(_REPORT_IN_TEXT, call.final_message):
        block("report", _REMINDER.format(path=report))


def _message_text(state_dir: str, messages: Sequence[Message]) -> str:
    """Return the messages as one text. Save a long text to a file, and return only its start."""
    data = format_messages(messages).encode(errors="replace")
    if len(data) <= MAX_ANSWER_BYTES:
        return data.decode()
    out = Path(json.loads(Path(state_dir, "rules.json").read_bytes())["worktree"], layout.OUT)
    if out.resolve() != out:  # hooks run outside the worker's sandbox, so they follow no link
        raise NotADirectoryError(out)
    out.mkdir(parents=True, exist_ok=True)
    file = out / f"message-{messages[0].number}.md"
    write_atomically(file, data)
    start = data[: MAX_ANSWER_BYTES // 2].decode(errors="ignore")
    return (
        f"{start}\n\n[Truncated. The user's full message ({len(data):,} bytes) is in {file}. "
        "Read all of that file now, in parts if necessary, before you do anything else.]"
    )
