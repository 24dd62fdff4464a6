"""Read and write pull requests and their comments, through the user's `gh` program."""

import re
from typing import NamedTuple

import msgspec
from msgspec import Struct

from agentkit.core.errors import UsageError
from agentkit.git.remotes import gh, remote
from agentkit.git.remotes.remote import Remote
from agentkit.git.repository import Repository

MAX_BODY_LENGTH = 65_536
"""In characters."""
MAX_TITLE_LENGTH = 256

_REMOTES_BY_RANK = ("upstream", "github", "origin")
_REQUEST_FIELDS = "url,baseRefName,headRefOid,headRepositoryOwner,isCrossRepository"
_COMMENT_URL = re.compile(r"https?://([^/]+)/([^/]+/[^/]+)/pull/\d+#issuecomment-(\d+)")


class _Owner(Struct, frozen=True):
    login: str = ""


class PullRequest(Struct, frozen=True, rename="camel"):
    """A pull request, as `gh` describes it."""

    url: str
    base_ref_name: str
    head_ref_oid: str
    head_repository_owner: _Owner | None = None
    is_cross_repository: bool = False


class Comment(Struct, frozen=True, rename="camel"):
    body: str
    url: str
    viewer_did_author: bool = False


class _Thread(Struct, frozen=True):
    comments: list[Comment] | None = None


class Head(NamedTuple):
    """The branch that a pull request proposes to merge."""

    branch: str
    fork: str | None
    """The owner of the fork that has the branch, or None if it is in the base repository."""

    def __str__(self) -> str:
        return f"{self.fork}:{self.branch}" if self.fork else self.branch

    def is_of(self, request: PullRequest) -> bool:
        """Whether a request for a branch of this name comes from this head's repository."""
        if not self.fork:
            return not request.is_cross_repository
        owner = request.head_repository_owner
        return owner is not None and owner.login.casefold() == self.fork.casefold()


def base_remote(pushed_to: Remote) -> Remote:
    """Return the remote in whose repository `gh` opens pull requests, by gh's own rule."""
    repo = pushed_to.repo
    known = remote.names(repo)
    ranked = [name for name in _REMOTES_BY_RANK if name in known]
    if named := repo.plain_git.env.get("GH_REPO"):
        return _remote_for(repo, named)
    for name in (*ranked, *known):
        if chosen := repo.config.get(f"remote.{name}.gh-resolved"):
            return Remote(repo, name) if chosen == "base" else _remote_for(repo, chosen)
    return Remote(repo, (*ranked, pushed_to.name)[0])


def _remote_for(repo: Repository, named: str) -> Remote:
    """Return the remote for a repository that is named as `[HOST/]OWNER/NAME`, or by its URL."""
    slug = tuple(re.split("[/:]", named.lower().rstrip("/").removesuffix(".git"))[-2:])
    for name in remote.names(repo):
        candidate = Remote(repo, name)
        if candidate.slug() == slug:
            return candidate
    raise UsageError(
        "no-remote",
        f"gh is set to use {named}, but no git remote points to that repository",
        "add one: git remote add upstream URL",
    )


class GitHub(NamedTuple):
    """The pull requests of a repository. Each method runs `gh` once."""

    repo: Repository

    def open_request(self, head: Head) -> PullRequest | None:
        """Return the open pull request for `head`. Other forks may use the same branch name."""
        options = (f"--head={head.branch}", "--state=open", "--limit=100")
        found = gh.run_for_json(
            self.repo, list[PullRequest], "pr", "list", *options, f"--json={_REQUEST_FIELDS}"
        )
        return next(filter(head.is_of, found), None)

    def request(self, number: int) -> PullRequest:
        return gh.run_for_json(
            self.repo, PullRequest, "pr", "view", str(number), f"--json={_REQUEST_FIELDS}"
        )

    def create(self, head: Head, base: str, title: str, body: str, *, draft: bool) -> str:
        """Open a pull request, and return its URL."""
        options = [f"--head={head}", f"--base={base}", f"--title={title}"]
        if draft:
            options.append("--draft")
        return _printed_url(
            gh.run(self.repo, "pr", "create", *options, "--body-file=-", stdin=body.encode())
        )

    def comments(self, request: PullRequest) -> list[Comment]:
        return (
            gh.run_for_json(
                self.repo, _Thread, "pr", "view", request.url, "--json=comments"
            ).comments
            or []
        )

    def add_comment(self, request: PullRequest, body: str) -> str:
        """Post a comment, and return its URL."""
        output = gh.run(
            self.repo, "pr", "comment", request.url, "--body-file=-", stdin=body.encode()
        )
        return _printed_url(output)

    def edit_comment(self, comment: Comment, body: str) -> None:
        """Replace a comment, by its id. `--edit-last` could overwrite a comment of the user's."""
        match = _COMMENT_URL.fullmatch(comment.url)
        if match is None:
            raise gh.unreadable_reply(f"{comment.url!r} is not the URL of a comment")
        host, repository, number = match.groups()
        endpoint = f"repos/{repository}/issues/comments/{number}"
        options = (f"--hostname={host}", "--method=PATCH", "--input=-", "--silent")
        gh.run(self.repo, "api", endpoint, *options, stdin=msgspec.json.encode({"body": body}))


def _printed_url(output: str) -> str:
    if found := re.findall(r"^https?://\S+", output, re.MULTILINE):
        return str(found[-1])
    raise gh.unreadable_reply("it contains no URL")
