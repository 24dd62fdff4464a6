"""Fetch the plan `github:LABEL`, and decide whose issues may run.

An issue may run if its author has write access, or if the user has approved exactly its text.
Approvals are kept in agentkit's state, where no worker can write.
"""

import hashlib
from functools import partial
from pathlib import Path

from agentkit.core.errors import UsageError
from agentkit.core.plan.task import Plan
from agentkit.files import private_folder
from agentkit.git.remotes import issues
from agentkit.git.remotes.issues import Issue
from agentkit.git.repository import Repository
from agentkit.plans.readers import github


def read(repo: Repository, label: str) -> Plan:
    if not label.strip() or not label.isprintable():
        raise UsageError("usage", "github: needs a label", "for example, --plan github:agent-ready")
    may_write: dict[str, bool] = {}

    def is_trusted(issue: Issue) -> bool:
        if is_approved(repo, issue):
            return True
        if issue.login not in may_write:
            may_write[issue.login] = issues.author_may_write(repo, issue)
        return may_write[issue.login]

    found = issues.open_issues(repo, label)
    return github.build_plan(label, found, is_trusted, partial(issues.reference, repo))


def digest_of(issue: Issue) -> str:
    """Return a digest of an issue's address and text. It is too long for an author to forge."""
    return hashlib.sha256(f"{issue.url}\n{github.text_of(issue)}".encode()).hexdigest()[:40]


def is_approved(repo: Repository, issue: Issue) -> bool:
    return _approval(repo, issue).exists()


def approve(repo: Repository, issue: Issue) -> None:
    private_folder(_approval(repo, issue).parent)
    _approval(repo, issue).touch()


def _approval(repo: Repository, issue: Issue) -> Path:
    return repo.state / "approved-issues" / digest_of(issue)
