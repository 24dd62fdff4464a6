"""The pre-push hook, which checks that the pushed commits still match their envelopes."""

import os
import sys
from collections.abc import Mapping

from agentkit.commands.verify import verify
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.engine.project.project import Project
from agentkit.git.remotes import pushed
from agentkit.hookrun.git_commit import settings_or_defaults
from agentkit.hookrun.output import say

_NO_COMMIT = "0" * 40


def pre_push(remote: str | None, env: Mapping[str, str]) -> None:
    """Warn about pushed commits that were altered after landing, or refuse the push.

    `remote` is None when a hook manager calls the hook without git's arguments.
    """
    updates = _updates_from_stdin() if remote else _updates_from_hook_manager(env)
    try:
        project = Project(env=env)
    except UsageError as error:  # git can push from where there is no checkout
        say("warning", f"agentkit did not verify the pushed commits: {error.message}")
        return
    remote = remote or env.get("PRE_COMMIT_REMOTE_NAME", "origin")
    revisions = pushed.revisions(project.repo, remote, updates)
    if not revisions:
        return
    verdicts = verify(project, revisions).commits
    lines = [
        f"{verdict.commit[:12]} {verdict.subject}: {'; '.join(verdict.differences)}"
        for verdict in verdicts
        if verdict.rating == "altered"
    ]
    if not lines:
        return
    message = "\n  ".join(["these commits were altered after agentkit checked them:", *lines])
    if settings_or_defaults(project.repo.checkout, env).hooks.pre_push == "refuse":
        hint = 'put later changes in separate commits, or set [hooks] pre_push = "warn"'
        raise AgentkitError("push-refused", message, hint)
    say("warning", message)


def _updates_from_stdin() -> list[pushed.Update]:
    """Read the ref updates that git passes to the hook.

    Each line has the local ref, its commit, the remote ref and its commit. The local ref may hold
    spaces.
    """
    rows = (line.split() for line in os.fsdecode(sys.stdin.buffer.read()).splitlines())
    return [pushed.Update(row[-3], row[-1]) for row in rows if len(row) >= 4]


def _updates_from_hook_manager(env: Mapping[str, str]) -> list[pushed.Update]:
    """Read the one ref update that pre-commit and prek pass in variables, in place of stdin."""
    new = env.get("PRE_COMMIT_TO_REF") or env.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
    return [pushed.Update(new, env.get("PRE_COMMIT_FROM_REF") or _NO_COMMIT)]
