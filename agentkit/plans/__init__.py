"""Find, read and tick the user's plan, whatever its format. `formats.py` lists the formats."""

from agentkit.plans.discovery import find_plan
from agentkit.plans.read_write import default_tasks, parse_plan, read_plan, tick

__all__ = ["default_tasks", "find_plan", "parse_plan", "read_plan", "tick"]
