"""Where agentkit's files are in a user's repository, relative to its root."""

SETTINGS = ".agentkit.toml"
HOME = ".agentkit"
ENVELOPES = f"{HOME}/dispatch-envelopes"
WORKTREES = f"{HOME}/dispatch-worktrees"
TEMPLATES = f"{HOME}/templates"
OUT = f"{HOME}/out"
REPORT = f"{OUT}/report.json"
BRIEF = f"{OUT}/brief.md"
HANDOFF = f"{OUT}/handoff.json"
PATCH = f"{OUT}/answer.patch"
PLAN_DRAFT = f"{OUT}/plan.md"
SPAWN = f"{OUT}/spawn"

GITHUB_PLAN = "github:"
"""This and a label take the place of a path, for a plan of GitHub issues."""


def is_agentkit_path(path: str) -> bool:
    """Whether a path is agentkit's own, in any letter case. A worker may never change one."""
    return path.casefold().partition("/")[0] in (SETTINGS, HOME)


def is_in_envelope_folder(path: str) -> bool:
    return path.startswith(f"{ENVELOPES}/")


def bookkeeping_paths(plan: str | None) -> tuple[str, ...]:
    """Return the paths that only agentkit changes in a task's commit: envelopes and the plan."""
    return (ENVELOPES, plan) if plan else (ENVELOPES,)
