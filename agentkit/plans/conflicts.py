"""Refuse a plan that a merge has left with conflict markers."""

import re
from collections.abc import Sequence

from agentkit.plans.source import Source

CODE = "plan-conflict"

_MARKER = re.compile(r"(?:<{7}|>{7})(?: .*)?|(?:<{8,}|>{8,}) [^<>]*")


def refuse_markers(source: Source, samples: Sequence[range] = ()) -> None:
    """Raise at the first marker. `samples` are the lines of code fences, counted from 0."""
    if "<<<<<<<" not in source.text and ">>>>>>>" not in source.text:
        return
    for index, line in enumerate(source.lines):
        if _MARKER.fullmatch(line) and not any(index in sample for sample in samples):
            hint = "resolve the merge conflict, and remove its markers"
            raise source.error(CODE, index + 1, "the plan has a conflict marker", hint)
