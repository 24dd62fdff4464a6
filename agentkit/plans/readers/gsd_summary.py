"""The `SUMMARY.md` by which GSD knows that a plan is done."""

import re
import time
import zlib

from agentkit.plans.source import Source

_SIGNATURE = re.compile(r"^agentkit_digest: (\w+)\n", re.M)
"""The line of a summary by which agentkit knows that it wrote it, and that nobody has edited it."""


def content(phase: str, task_id: str, summary: str) -> bytes:
    lines = [
        "---",
        f"phase: {phase}",
        f'plan: "{task_id.partition("-")[2]}"',
        "status: complete",
        f"completed: {time.strftime('%Y-%m-%d')}",
        "---",
        "",
        f"# Plan {task_id} Summary",
        "",
        summary.strip() or "The worker gave no summary.",
        "",
    ]
    start, rest = "\n".join(lines).replace("\r", "").split("\n", 1)
    signature = f"agentkit_digest: {_digest(rest)}"
    return f"{start}\n{signature}\n{rest}".encode(errors="replace")


def is_ours(summary: Source) -> bool:
    text = "\n".join(summary.lines)
    signature = _SIGNATURE.match(text, len("---\n"))
    return signature is not None and signature[1] == _digest(text[signature.end() :])


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"
