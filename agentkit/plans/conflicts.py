"""Refuse a plan that a merge has left with conflict markers."""

import re
from collections.abc import Sequence

from agentkit.plans.source import Source

ERROR_CODE = "plan-conflict"

_MARKER = re.compile(r"(?:<{7}|>{7})(?: .*)?|(?:<{8,}|>{8,}) [^<>]*")


def refuse_markers(source: Source, fences: Sequence[range] = ()) -> None:
    """Raise at the first conflict marker outside `fences`, which are ranges of 0-based lines."""
    if "<<<<<<<" not in source.text and ">>>>>>>" not in source.text:
        return
    for index, line in enumerate(source.lines):
        if _MARKER.fullmatch(line) and not any(index in fence for fence in fences):
            hint = "resolve the merge conflict, and remove its markers"
            raise source.error(ERROR_CODE, index + 1, "the plan has a conflict marker", hint)
