"""Read and edit the settings files, and detect settings from a project's own files."""

from agentkit.settings.merge import DEFAULT, DETECTED, Loaded, Row, load, rows

__all__ = ["DEFAULT", "DETECTED", "Loaded", "Row", "load", "rows"]
