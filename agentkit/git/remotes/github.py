"""Pull requests and their comments, through the `gh` program and the user's login in it."""

import re
import subprocess
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.git.remotes import remote
from agentkit.git.remotes.remote import Remote
from agentkit.git.repository import Repository

LARGEST_BODY = 65_536
"""In characters."""
LONGEST_TITLE = 256

_TIME_LIMIT = 120
_NEEDS_LOGIN = 4
_REMOTES_BY_RANK = ("upstream", "github", "origin")
_ALTERS_OUTPUT = ("CLICOLOR_FORCE", "DEBUG", "GH_DEBUG", "GH_FORCE_TTY")
_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
_REQUEST_FIELDS = "url,baseRefName,headRefOid,headRepositoryOwner,isCrossRepository"
_COMMENT_URL = re.compile(r"https?://([^/]+)/([^/]+/[^/]+)/pull/\d+#issuecomment-(\d+)")

T = TypeVar("T")


class _Owner(Struct, frozen=True):
    login: str = ""


class Request(Struct, frozen=True, rename="camel"):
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
    """The branch that a request offers."""

    branch: str
    fork: str | None
    """Its owner, where it is in another repository than the request."""

    def __str__(self) -> str:
        return f"{self.fork}:{self.branch}" if self.fork else self.branch

    def is_of(self, request: Request) -> bool:
        if not self.fork:
            return not request.is_cross_repository
        owner = request.head_repository_owner
        return owner is not None and owner.login.casefold() == self.fork.casefold()


def base_remote(pushed_to: Remote) -> Remote:
    """The remote whose repository `gh` opens requests in, by gh's own rule."""
    repo = pushed_to.repo
    known = remote.names(repo)
    ranked = [name for name in _REMOTES_BY_RANK if name in known]
    if named := repo.plain_git.env.get("GH_REPO"):
        return _remote_of(repo, named)
    for name in (*ranked, *known):
        if chosen := repo.config.get(f"remote.{name}.gh-resolved"):
            return Remote(repo, name) if chosen == "base" else _remote_of(repo, chosen)
    return Remote(repo, (*ranked, pushed_to.name)[0])


def _remote_of(repo: Repository, named: str) -> Remote:
    """For a repository that gh was given as `[HOST/]OWNER/NAME`, or by its URL."""
    slug = tuple(re.split("[/:]", named.lower().rstrip("/").removesuffix(".git"))[-2:])
    for each in (Remote(repo, name) for name in remote.names(repo)):
        if each.slug() == slug:
            return each
    raise UsageError(
        "no-remote",
        f"gh is set to use {named}, and no remote leads there",
        "add one: git remote add upstream URL",
    )


class GitHub(NamedTuple):
    repo: Repository

    def open_request(self, head: Head) -> Request | None:
        """Strangers' forks may have a branch of the same name."""
        options = (f"--head={head.branch}", "--state=open", "--limit=100")
        found = self._read(list[Request], "pr", "list", *options, f"--json={_REQUEST_FIELDS}")
        return next(filter(head.is_of, found), None)

    def request(self, number: int) -> Request:
        return self._read(Request, "pr", "view", str(number), f"--json={_REQUEST_FIELDS}")

    def create(self, head: Head, base: str, title: str, body: str, *, draft: bool) -> str:
        options = [f"--head={head}", f"--base={base}", f"--title={title}", *["--draft"] * draft]
        return _address(self._gh("pr", "create", *options, "--body-file=-", stdin=body.encode()))

    def comments(self, request: Request) -> list[Comment]:
        return self._read(_Thread, "pr", "view", request.url, "--json=comments").comments or []

    def add_comment(self, request: Request, body: str) -> str:
        said = self._gh("pr", "comment", request.url, "--body-file=-", stdin=body.encode())
        return _address(said)

    def edit_comment(self, comment: Comment, body: str) -> None:
        """By its id: `gh pr comment --edit-last` would overwrite whatever the user wrote last."""
        if not (match := _COMMENT_URL.fullmatch(comment.url)):
            raise _unexpected(f"{comment.url!r} is not the address of a comment")
        host, repository, number = match.groups()
        endpoint = f"repos/{repository}/issues/comments/{number}"
        options = (f"--hostname={host}", "--method=PATCH", "--input=-", "--silent")
        self._gh("api", endpoint, *options, stdin=msgspec.json.encode({"body": body}))

    def _read(self, shape: type[T], *args: str) -> T:
        try:
            return msgspec.json.decode(self._gh(*args), type=shape)
        except msgspec.DecodeError as error:
            raise _unexpected(str(error)) from None

    def _gh(self, *args: str, stdin: bytes = b"") -> str:
        inherited = self.repo.plain_git.env
        env = {name: value for name, value in inherited.items() if name not in _ALTERS_OUTPUT}
        try:
            done = subprocess.run(
                ["gh", *args],
                cwd=self.repo.checkout,
                env=env | _UNATTENDED,
                input=stdin,
                capture_output=True,
                timeout=_TIME_LIMIT,
            )
        except FileNotFoundError:
            hint = "install GitHub's command line, then run `gh auth login`"
            raise AgentkitError("no-gh", "gh is not on PATH", hint) from None
        except subprocess.TimeoutExpired:
            hint = "try again; what it has already posted is not posted twice"
            raise AgentkitError("gh-timeout", "gh did not answer in time", hint) from None
        if done.returncode == _NEEDS_LOGIN:
            hint = "run `gh auth login`, or set GH_TOKEN"
            raise AgentkitError("gh-login", "gh is not logged in", hint)
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())
            message = f"gh failed: {said or f'exit {done.returncode}'}"
            raise AgentkitError("gh-failed", message, "mend that, and try again")
        return done.stdout.decode(errors="replace")


def _address(said: str) -> str:
    if found := re.findall(r"^https?://\S+", said, re.MULTILINE):
        return str(found[-1])
    raise _unexpected("it printed no address")


def _unexpected(cause: str) -> AgentkitError:
    return AgentkitError("gh-failed", f"gh's reply cannot be read: {cause}", "update gh")
