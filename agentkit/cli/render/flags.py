"""Describe a task's flags, one line each."""

from __future__ import annotations

from collections.abc import Iterable

from agentkit import api
from agentkit.cli.render.output import out
from agentkit.core.flags.flag import FlagKind
from agentkit.core.states import TESTS_CHANGED
from agentkit.core.units import listed

_QUOTING = (FlagKind.STUB, FlagKind.DENIED_TOOL, FlagKind.ASSUMED_ANSWER)
"""The kinds whose evidence is long, so that one item fills a line."""


def lines(flags: Iterable[api.Flag], reason: str | None) -> list[str]:
    """Describe each flag, except the test edits that the task is held for: its message has them."""
    is_explained = reason == TESTS_CHANGED
    return [_line(f) for f in flags if not (is_explained and f.kind is FlagKind.TESTS_CHANGED)]


def _line(flag: api.Flag) -> str:
    if flag.kind is FlagKind.TESTS_CHANGED:
        *edits, acceptor = flag.evidence
        evidence = f"{listed(edits)}; {acceptor}"
    else:
        evidence = listed(flag.evidence, 1 if flag.kind in _QUOTING else 5)
    return out.one_line(f"{flag.label}: {evidence}")
