"""Read a GitHub repository's issues, and their authors' rights, through `gh`."""

import re

from msgspec import Struct

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.git.remotes import gh
from agentkit.git.remotes.remote import Remote
from agentkit.git.repository import Repository

SEARCH_LIMIT = 1000
"""`gh` finds a label's issues by a search, which drops all beyond this number without a word."""

_FIELDS = "number,title,body,url,author"
_RELATIONS = "parent,subIssues,blockedBy"
_ISSUE_URL = re.compile(r"https?://([^/]+)/([\w.-]+/[\w.-]+)/issues/\d+")
_LOGIN = re.compile(r"\w[\w-]*", re.ASCII)
_NOT_SHOWN = re.compile(r"HTTP 40[34]")


class Author(Struct, frozen=True):
    login: str = ""
    is_bot: bool = False


class Related(Struct, frozen=True):
    """An issue that another one links to. It may be in any repository."""

    url: str
    state: str = "OPEN"

    @property
    def is_open(self) -> bool:
        return self.state.upper() != "CLOSED"


class Relation(Struct, frozen=True, rename="camel"):
    nodes: list[Related | None] | None = None
    total_count: int = 0

    @property
    def issues(self) -> list[Related]:
        return [node for node in self.nodes or [] if node]

    @property
    def is_complete(self) -> bool:
        """False if the list is cut short, or has issues that the user may not see."""
        return len(self.issues) >= self.total_count


class Issue(Struct, frozen=True, rename="camel"):
    number: int
    title: str
    url: str
    body: str | None = None
    author: Author | None = None
    parent: Related | None = None
    sub_issues: Relation | None = None
    blocked_by: Relation | None = None

    @property
    def login(self) -> str:
        """The author's name. GitHub shows a deleted account as ghost."""
        return (self.author and self.author.login) or "ghost"

    @property
    def repository(self) -> tuple[str, str]:
        """The host, and the repository as `OWNER/NAME`."""
        where = _ISSUE_URL.fullmatch(self.url)
        if where is None:
            raise gh.unreadable_reply(f"{self.url!r} is not the URL of an issue")
        return where[1], where[2]


class _Rights(Struct, frozen=True):
    permission: str = ""


def open_issues(repo: Repository, label: str) -> list[Issue]:
    """Return the open issues that have a label, oldest first."""
    if re.search(r'[,"]', label):  # gh reads the option as a line of CSV
        label = '"' + label.replace('"', '""') + '"'
    options = ("--state=open", f"--label={label}", f"--limit={SEARCH_LIMIT}")
    try:
        found = gh.run_for_json(
            repo, list[Issue], "issue", "list", *options, f"--json={_FIELDS},{_RELATIONS}"
        )
    except AgentkitError as error:
        if "Unknown JSON field" not in error.message:
            raise
        message = "this gh cannot read sub-issues and blockers"
        raise AgentkitError("gh-failed", message, "update gh to 2.94 or later") from None
    if len(found) >= SEARCH_LIMIT:
        message = f"the label {label} has more than the limit of {SEARCH_LIMIT - 1} open issues"
        raise UsageError("plan-too-large", message, "give the issues to run a label of their own")
    return sorted({issue.url: issue for issue in found}.values(), key=lambda issue: issue.number)


def issue_numbered(repo: Repository, number: int) -> Issue:
    issue = gh.run_for_json(repo, Issue, "issue", "view", str(number), f"--json={_FIELDS}")
    if not _ISSUE_URL.fullmatch(issue.url):
        raise UsageError("not-an-issue", f"#{number} is a pull request, and not an issue")
    return issue


def reference(repo: Repository, issue: Issue) -> str:
    """Return how a commit names an issue. On a push to another repository, `#12` is another one."""
    host, repository = issue.repository
    origin = Remote(repo, "origin")
    if "remote.origin.url" in repo.config and origin.host() == host.lower():
        slug = origin.slug()
        if slug and "/".join(slug) != repository.lower():
            return f"{repository}#{issue.number}"
    return f"#{issue.number}"


def author_may_write(repo: Repository, issue: Issue) -> bool:
    """Whether an issue's author has write access. Only someone who has it may ask."""
    author = issue.author or Author()
    if author.is_bot or not _LOGIN.fullmatch(author.login):
        return False
    host, repository = issue.repository
    endpoint = f"repos/{repository}/collaborators/{author.login}/permission"
    try:
        rights = gh.run_for_json(repo, _Rights, "api", endpoint, f"--hostname={host}")
    except AgentkitError as error:
        if error.code == "gh-failed" and _NOT_SHOWN.search(error.message):
            return False
        raise
    return rights.permission in ("admin", "maintain", "write")
