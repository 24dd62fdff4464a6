"""`issue`: show a GitHub issue, and approve it to run although its author has no write access."""

from msgspec import Struct

from agentkit.core.errors import AgentkitError
from agentkit.engine.plan import github_issues
from agentkit.engine.project.project import Project
from agentkit.engine.project.worker_calls import refuse_worker
from agentkit.git.remotes import issues
from agentkit.git.remotes.issues import Issue
from agentkit.plans.readers import github


class IssueText(Struct, frozen=True):
    """An issue as a worker would get it."""

    issue: int
    url: str
    author: str
    text: str
    digest: str
    approved: bool


def issue_text(project: Project, number: int) -> IssueText:
    return _described(project, issues.issue_numbered(project.repo, number))


def approve_issue(project: Project, number: int, digest: str) -> IssueText:
    """Approve an issue's text, if it is still the one that had this digest."""
    refuse_worker(project, "approve an issue")
    issue = issues.issue_numbered(project.repo, number)
    if digest != github_issues.digest_of(issue):
        message = f"the text of #{number} has changed, or that is not its digest"
        raise AgentkitError("issue-changed", message, f"read it again: agentkit issue {number}")
    github_issues.approve(project.repo, issue)
    return _described(project, issue)


def _described(project: Project, issue: Issue) -> IssueText:
    return IssueText(
        issue=issue.number,
        url=issue.url,
        author=issue.login,
        text=github.text_of(issue),
        digest=github_issues.digest_of(issue),
        approved=github_issues.is_approved(project.repo, issue),
    )
