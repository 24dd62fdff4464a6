"""Telling whether a task's work is still the work that the page has shown."""

import hashlib

from agentkit import api


def work_version(detail: "api.TaskDetail") -> str:
    """Return a string that changes whenever the task's diff may."""
    commits = [detail.commit, *((each.base, each.snapshot) for each in detail.dispatches)]
    return hashlib.sha256(repr(commits).encode()).hexdigest()[:12]


def require_unchanged(project: "api.Project", name: str, seen: str) -> None:
    """Raise unless `seen` is the current version of the task's work."""
    detail = api.show(project, name)
    if work_version(detail) != seen:
        message = f"the work of {detail.id} has changed since it was shown"
        raise api.AgentkitError("work-changed", message, "read the new changes first")
