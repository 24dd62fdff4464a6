"""Find, read and tick the user's plan, whatever its format. `formats.py` lists the formats."""

from agentkit.plans.discovery import find_plan
from agentkit.plans.read_write import (
    default_tag,
    default_tasks,
    parse_plan,
    read_from,
    read_plan,
    tick,
    tick_folder,
)

__all__ = [
    "default_tag",
    "default_tasks",
    "find_plan",
    "parse_plan",
    "read_from",
    "read_plan",
    "tick",
    "tick_folder",
]
