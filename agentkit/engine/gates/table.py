"""The list of gates. Each name is a file in this folder, with a function `judge`."""

from importlib import import_module

from agentkit.engine.gates.candidate import Gate


def _load(*names: str) -> tuple[Gate, ...]:
    return tuple(import_module(f"agentkit.engine.gates.{name}").judge for name in names)


GATES = _load(
    "no_changes",
    "secrets",
    "forbidden",
    "scope",
    "required",
    "size",
    "conflict_markers",
    "missed_files",
)
"""Every change must pass these, in this order. The first objection decides."""

LANDING_GATES = _load(
    "hook_changes",
)
"""A change that is about to land must then pass these too."""
