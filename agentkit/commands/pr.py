"""`pr`: open a GitHub pull request for landed work, and keep one summary comment on it current."""

import re
from typing import Literal, NamedTuple

from filelock import FileLock
from msgspec import Struct

from agentkit.commands import pr_text
from agentkit.commands.pr_text import Description
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.escapes import strip_controls
from agentkit.core.secrets.masker import Masker
from agentkit.core.units import listed
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.lookup import find_run
from agentkit.engine.project.project import Project
from agentkit.engine.project.worker_calls import refuse_worker
from agentkit.files import private_folder
from agentkit.git.remotes import github, remote
from agentkit.git.remotes.github import GitHub, Head
from agentkit.git.remotes.remote import Remote, Slug
from agentkit.git.repository import Repository
from agentkit.ledger.records import Run

_MARKER = "<!-- agentkit:summary -->\n"


class Offer(Struct, frozen=True, kw_only=True):
    """The run, remote and branches of a pull request. A field that is None gets its default."""

    run: str | None = None
    remote: str | None = None
    head: str | None = None
    """The name of the run's target on the remote."""
    base: str | None = None


class Published(Struct, frozen=True, kw_only=True):
    """The pull request or comment that was sent to GitHub, or that a dry run would send."""

    action: Literal["previewed", "created", "updated", "unchanged"]
    url: str | None = None
    title: str | None = None
    body: str
    warnings: tuple[str, ...] = ()


class _Work(NamedTuple):
    run: Run | None
    branch: str | None
    tip: str


class _Route(NamedTuple):
    """Where a pull request comes from and goes to."""

    source: Remote
    """The remote that the head branch is pushed to."""
    destination: Remote
    """The remote that has the base branch and the pull request."""
    head: Head


def create_pull_request(
    project: Project,
    offer: Offer,
    *,
    title: str | None = None,
    draft: bool = False,
    dry_run: bool = False,
) -> Published:
    """Push a run's target branch and open a pull request. If one is open, the push updates it."""
    repo, work = project.repo, _offered_work(project, offer)
    if title is not None:
        title = _users_title(project, title)
    warnings = _unlanded_warning(project, work)
    if dry_run:
        description = _describe_offline(project, offer, work)
        title = title or description.title()
        return Published(
            action="previewed", title=title, body=description.body(), warnings=warnings
        )
    refuse_worker(project, "push or open a pull request")
    route, hub = _find_route(repo, offer, work), GitHub(repo)
    existing = hub.open_request(route.head)
    if existing:
        base = _choose_base(route, existing.base_ref_name)
    else:
        base = _choose_base(route, _named_base(repo, offer, work))
    if existing and (title or draft or offer.base not in (None, base)):
        warnings += ("the pull request already exists, and keeps its title, base and draft state",)
    description = _describe(project, _tip_of(route.destination, base), work.tip)
    title, body = title or description.title(), description.body()
    route.source.push(work.tip, route.head.branch)
    if existing is None:
        url = hub.create(route.head, base, title, body, draft=draft)
        return Published(action="created", url=url, title=title, body=body, warnings=warnings)
    if existing.head_ref_oid == work.tip:
        return Published(action="unchanged", url=existing.url, body=body, warnings=warnings)
    return Published(action="updated", url=existing.url, body=body, warnings=warnings)


def comment_on_pull_request(
    project: Project,
    offer: Offer,
    *,
    number: int | None = None,
    text: str | None = None,
    dry_run: bool = False,
) -> Published:
    """Post a summary, or `text`, on a pull request. It replaces agentkit's earlier comment."""
    repo = project.repo
    users_text = None if text is None else _users_text(project, text)
    if dry_run:
        body = users_text or _describe_offline(project, offer, _offered_work(project, offer)).body()
        return Published(action="previewed", body=_MARKER + body)
    refuse_worker(project, "post a comment")
    hub = GitHub(repo)
    if number:  # the run's branch is not needed, and may be gone
        request = hub.request(number)
        body = users_text or _request_summary(project, request, offer, repo.branch())
        return _post_comment(hub, request, body, ())
    work = _offered_work(project, offer)
    request = _require_open_request(hub, _find_route(repo, offer, work))
    if users_text:
        return _post_comment(hub, request, users_text, ())
    summary = _request_summary(project, request, offer, work.branch)
    ahead = (
        f"{work.branch} has commits that are not in the pull request; "
        "`agentkit pr create` pushes them"
    )
    is_pushed = repo.contains(request.head_ref_oid, work.tip)
    return _post_comment(hub, request, summary, () if is_pushed else (ahead,))


def _request_summary(
    project: Project, request: github.PullRequest, offer: Offer, branch: str | None
) -> str:
    destination = github.base_remote(remote.for_pushing(project.repo, branch, offer.remote))
    destination.fetch(request.head_ref_oid)
    base = _tip_of(destination, request.base_ref_name)
    return _describe(project, base, request.head_ref_oid).body()


def _post_comment(
    hub: GitHub, request: github.PullRequest, text: str, warnings: tuple[str, ...]
) -> Published:
    """Add agentkit's comment, or edit it if it exists.

    Anyone can copy or quote the marker. So a comment counts as agentkit's only if the user wrote it
    and it starts with the marker.
    """
    body = _MARKER + text
    with FileLock(private_folder(hub.repo.state / "locks") / "comment", mode=0o600):
        ours = [
            comment
            for comment in hub.comments(request)
            if comment.viewer_did_author and comment.body.startswith(_MARKER.strip())
        ]
        if not ours:
            url = hub.add_comment(request, body)
            return Published(action="created", url=url, body=body, warnings=warnings)
        if ours[-1].body.strip() == body.strip():
            return Published(action="unchanged", url=ours[-1].url, body=body, warnings=warnings)
        hub.edit_comment(ours[-1], body)
        return Published(action="updated", url=ours[-1].url, body=body, warnings=warnings)


def _offered_work(project: Project, offer: Offer) -> _Work:
    """Return the run's target and its tip. If nothing has run, as in a fresh clone, return HEAD."""
    repo, ledger = project.repo, project.ledger
    for option, name in (("--head", offer.head), ("--base", offer.base)):
        if name is not None and not repo.is_branch_name(name):
            raise UsageError("invalid-branch", f"{option}: {name!r} is not a valid branch name")
    if offer.run is None and not ledger.runs(most=1):
        head = repo.commit("HEAD")
        if head:
            return _Work(None, repo.branch(), head)
    run = find_run(project, offer.run)
    if tip := repo.tip(run.target):
        return _Work(run, run.target, tip)
    message = f"the branch {run.target}, which {run.id} landed on, no longer exists"
    raise AgentkitError("target-missing", message, "create the branch again, or name another run")


def _find_route(repo: Repository, offer: Offer, work: _Work) -> _Route:
    """Return the remote and branch to push to, and the remote that gets the pull request.

    gh's help says that it cannot open a pull request from a fork that an organization owns.
    """
    branch = offer.head or work.branch
    if branch is None:
        hint = "name the pull request's branch with --head NAME"
        raise UsageError("detached-head", "HEAD is detached, so there is no branch to push", hint)
    source = remote.for_pushing(repo, work.branch, offer.remote)
    destination = github.base_remote(source)
    ours, theirs = source.slug(for_pushing=True), destination.slug()
    fork = None
    if ours and theirs and ours != theirs:
        if ours.owner == theirs.owner:
            raise _same_owner_fork(ours, theirs, destination)
        fork = ours.owner
    return _Route(source, destination, Head(branch, fork))


def _same_owner_fork(fork: Slug, base: Slug, destination: Remote) -> UsageError:
    """gh names a head as `OWNER:BRANCH`, which here would be the base repository's own branch."""
    hint = f"use --remote {destination.name} to push to {base} itself"
    if destination.slug(for_pushing=True) != base:
        hint = f"use --remote with a remote that pushes to {base}"
    return UsageError(
        "same-owner-fork",
        f"gh cannot name a branch of {fork} in a pull request to {base}, which has the same owner",
        f"{hint}, or open the pull request on GitHub and use `agentkit pr comment --pr NUMBER`",
    )


def _require_open_request(hub: GitHub, route: _Route) -> github.PullRequest:
    if request := hub.open_request(route.head):
        return request
    hint = "open one with `agentkit pr create`, or name one with --pr NUMBER"
    raise AgentkitError("no-pull-request", f"{route.head} has no open pull request", hint)


def _named_base(repo: Repository, offer: Offer, work: _Work) -> str | None:
    return offer.base or repo.config.get(f"branch.{work.branch}.gh-merge-base")


def _choose_base(route: _Route, named: str | None) -> str:
    """Return the branch to merge into. Raises if the push would move it, or a default branch."""
    destination = route.destination
    default = destination.default_branch()
    base = named or default
    if base is None:
        message = f"{destination.name} has no default branch"
        raise UsageError("no-base", message, "name the branch to merge into with --base BRANCH")
    # A repository on another host is no fork, and gh may ignore it and use the source instead.
    is_fork = route.head.fork and route.source.host() == destination.host()
    is_base = not is_fork and route.head.branch in (base, default)
    if is_base or route.source.would_move_default(route.head.branch):
        raise UsageError(
            "head-is-base",
            f"pushing to {route.head.branch} would publish the work without a pull request",
            "push to another branch with --head NAME; next time, use `agentkit run --onto NAME`",
        )
    return base


def _tip_of(destination: Remote, base: str) -> str:
    if tip := destination.tip(base):
        return tip
    hint = "push that branch first, or name another with --base BRANCH"
    raise UsageError("no-base", f"{destination.name} has no branch {base}", hint)


def _offline_base(repo: Repository, offer: Offer, work: _Work) -> str:
    """Return the base's tip without using the network: as last fetched, or where the run began."""
    base, tip = _named_base(repo, offer, work), None
    if offer.remote or remote.names(repo):
        destination = github.base_remote(remote.for_pushing(repo, work.branch, offer.remote))
        branch = base or destination.known_default_branch()
        tip = branch and destination.known_tip(branch)
    if not tip and base:
        tip = repo.tip(base)
    elif not tip and work.run:
        tip = work.run.base
    if tip:
        return tip
    message = f"cannot find the branch {base}" if base else "cannot find a branch to merge into"
    raise UsageError("no-base", message, "run `git fetch`, or name one with --base BRANCH")


def _describe_offline(project: Project, offer: Offer, work: _Work) -> Description:
    return _describe(project, _offline_base(project.repo, offer, work), work.tip)


def _describe(project: Project, base: str, tip: str) -> Description:
    contents = pr_text.find_landed_work(project.repo, base, tip)
    if not contents.tasks:
        raise AgentkitError(
            "nothing-to-offer",
            "nothing to put in a pull request: no task has landed since the base branch",
            "`agentkit status` shows what has landed; --base chooses another base branch",
        )
    return Description(contents, _masker(project))


def _unlanded_warning(project: Project, work: _Work) -> tuple[str, ...]:
    if work.run is None:
        return ()
    unlanded = [
        f"{entry.task.id} ({entry.state})"
        for entry in project.ledger.entries(work.run.id)
        if not (entry.state.succeeded or entry.is_history)
    ]
    if not unlanded:
        return ()
    return (f"not landed, so not in the pull request: {listed(unlanded)}",)


def _masker(project: Project) -> Masker:
    return worker_masker(project, project.settings)


def _postable(project: Project, text: str) -> str:
    """Mask and clean the user's text. Its Markdown and its mentions are kept."""
    lines = re.sub("\r\n?", "\n", _masker(project).mask(text))
    return strip_controls(lines).encode(errors="replace").decode()


def _users_title(project: Project, text: str) -> str:
    title = " ".join(_postable(project, text).split())
    if not 0 < len(title) <= github.MAX_TITLE_LENGTH:
        raise UsageError("usage", f"--title must have 1 to {github.MAX_TITLE_LENGTH} characters")
    return title


def _users_text(project: Project, text: str) -> str:
    body = _postable(project, text)
    if not body.strip():
        raise UsageError(
            "empty-body",
            "the comment is empty",
            "write some text, or give none to post the summary",
        )
    if len(_MARKER + body) > github.MAX_BODY_LENGTH:
        message = f"the comment is over GitHub's limit of {github.MAX_BODY_LENGTH:,} characters"
        raise UsageError("body-too-large", message, "shorten the comment")
    return body
