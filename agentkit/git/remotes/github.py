"""Read and write pull requests and their comments, through the user's `gh` program."""

import re
import subprocess
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.git.remotes import gh_errors, remote
from agentkit.git.remotes.remote import Remote
from agentkit.git.repository import Repository

MAX_BODY_LENGTH = 65_536
"""In characters."""
MAX_TITLE_LENGTH = 256

_TIME_LIMIT = 120
_REMOTES_BY_RANK = ("upstream", "github", "origin")
_VARIABLES_THAT_ALTER_OUTPUT = ("CLICOLOR_FORCE", "DEBUG", "GH_FORCE_TTY")
_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
_REQUEST_FIELDS = "url,baseRefName,headRefOid,headRepositoryOwner,isCrossRepository"
_COMMENT_URL = re.compile(r"https?://([^/]+)/([^/]+/[^/]+)/pull/\d+#issuecomment-(\d+)")

T = TypeVar("T")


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
        found = self._gh_json(
            list[PullRequest], "pr", "list", *options, f"--json={_REQUEST_FIELDS}"
        )
        return next(filter(head.is_of, found), None)

    def request(self, number: int) -> PullRequest:
        return self._gh_json(PullRequest, "pr", "view", str(number), f"--json={_REQUEST_FIELDS}")

    def create(self, head: Head, base: str, title: str, body: str, *, draft: bool) -> str:
        """Open a pull request, and return its URL."""
        options = [f"--head={head}", f"--base={base}", f"--title={title}"]
        if draft:
            options.append("--draft")
        return _printed_url(
            self._gh("pr", "create", *options, "--body-file=-", stdin=body.encode())
        )

    def comments(self, request: PullRequest) -> list[Comment]:
        return self._gh_json(_Thread, "pr", "view", request.url, "--json=comments").comments or []

    def add_comment(self, request: PullRequest, body: str) -> str:
        """Post a comment, and return its URL."""
        output = self._gh("pr", "comment", request.url, "--body-file=-", stdin=body.encode())
        return _printed_url(output)

    def edit_comment(self, comment: Comment, body: str) -> None:
        """Replace a comment, by its id. `--edit-last` could overwrite a comment of the user's."""
        match = _COMMENT_URL.fullmatch(comment.url)
        if match is None:
            raise _unreadable_reply(f"{comment.url!r} is not the URL of a comment")
        host, repository, number = match.groups()
        endpoint = f"repos/{repository}/issues/comments/{number}"
        options = (f"--hostname={host}", "--method=PATCH", "--input=-", "--silent")
        self._gh("api", endpoint, *options, stdin=msgspec.json.encode({"body": body}))

    def _gh_json(self, shape: type[T], *args: str) -> T:
        try:
            return msgspec.json.decode(self._gh(*args), type=shape)
        except msgspec.DecodeError as error:
            raise _unreadable_reply(str(error)) from None

    def _gh(self, *args: str, stdin: bytes = b"") -> str:
        inherited = self.repo.plain_git.env
        env = {
            name: value
            for name, value in inherited.items()
            if name not in _VARIABLES_THAT_ALTER_OUTPUT
        }
        try:
            done = subprocess.run(
                ["gh", *args],
                cwd=self.repo.checkout,
                env=env | _UNATTENDED | gh_errors.LOG_REQUESTS,
                input=stdin,
                capture_output=True,
                timeout=_TIME_LIMIT,
            )
        except FileNotFoundError:
            hint = "install the GitHub CLI, then run `gh auth login`"
            raise AgentkitError("no-gh", "gh is not on PATH", hint) from None
        except subprocess.TimeoutExpired:
            hint = "try again; nothing will be posted twice"
            raise AgentkitError("gh-timeout", "gh did not answer in time", hint) from None
        if done.returncode:
            raise gh_errors.failure(done.returncode, done.stderr.decode(errors="replace"), env)
        return done.stdout.decode(errors="replace")


def _printed_url(output: str) -> str:
    if found := re.findall(r"^https?://\S+", output, re.MULTILINE):
        return str(found[-1])
    raise _unreadable_reply("it contains no URL")


def _unreadable_reply(cause: str) -> AgentkitError:
    return AgentkitError("gh-failed", f"gh's reply cannot be read: {cause}", "update gh")
