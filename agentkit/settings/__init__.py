"""Settings from files: the repository's over the user's over the defaults."""

from agentkit.settings.merge import DEFAULT, DETECTED, Loaded, Row, load, rows

__all__ = ["DEFAULT", "DETECTED", "Loaded", "Row", "load", "rows"]
