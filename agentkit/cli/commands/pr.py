"""`agentkit pr`: open a GitHub pull request for landed work, or comment on one."""

from typing import Annotated

from typer import Option

from agentkit import api
from agentkit.cli.arguments import Json, RunName
from agentkit.cli.group import Group
from agentkit.cli.reading import read_text
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError

_MAX_BODY_BYTES = 1 << 20
Remote = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Use this git remote. Default: the remote that `git push` would use, or origin.",
        show_default=False,
    ),
]
Head = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Use this name for the branch on the remote. Default: the name of the run's "
        "target branch.",
    ),
]
Base = Annotated[
    str | None,
    Option(
        metavar="BRANCH",
        help="Ask to merge into this branch. Default: git's branch.NAME.gh-merge-base, or "
        "the remote's default branch.",
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Print the Markdown text, and send nothing.")]


def create(
    run: RunName = None,
    base: Base = None,
    head: Head = None,
    remote: Remote = None,
    title: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            help="Give the pull request this title. Default: the task's id and title, or the "
            "ids of several tasks.",
        ),
    ] = None,
    draft: Annotated[bool, Option("--draft", help="Open the pull request as a draft.")] = False,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Push a run's target branch, and open a pull request.

    Example: agentkit pr create --draft
    """
    offer = api.Offer(run=run, remote=remote, head=head, base=base)
    outcomes = {
        "created": "Opened",
        "updated": "Pushed to the open pull request",
        "unchanged": "Nothing new for the open pull request",
    }
    project = out.project()
    published = api.create_pull_request(project, offer, title=title, draft=draft, dry_run=dry_run)
    _report(published, outcomes)


def comment(
    run: RunName = None,
    number: Annotated[
        int | None,
        Option(
            "--pr",
            metavar="NUMBER",
            min=1,
            help="Comment on this pull request. Default: the branch's pull request.",
        ),
    ] = None,
    body_file: Annotated[
        str | None,
        Option(
            metavar="FILE", help="Post this Markdown file instead of the summary. - reads stdin."
        ),
    ] = None,
    base: Annotated[
        str | None,
        Option(metavar="BRANCH", help="With --dry-run, compare the local branch with this branch."),
    ] = None,
    head: Head = None,
    remote: Remote = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Post a summary of the tasks on a pull request, or update that summary.

    Example: agentkit pr comment --pr 42
    """
    text = None
    if body_file is not None:
        text = read_text(body_file, "body", _MAX_BODY_BYTES)
        if text is None:
            message = f"{body_file} is too large for a comment"
            raise UsageError("body-too-large", message, "shorten it")
    offer = api.Offer(run=run, remote=remote, head=head, base=base)
    outcomes = {"created": "Posted", "updated": "Updated", "unchanged": "Nothing new for"}
    project = out.project()
    published = api.comment_on_pull_request(
        project, offer, number=number, text=text, dry_run=dry_run
    )
    _report(published, outcomes)


def _report(published: "api.Published", outcomes: dict[str, str]) -> None:
    """Print the URL after the words that `outcomes` has for the action, or a dry run's Markdown."""
    if out.json:
        out.object(published)
        return
    out.warn(published.warnings)
    if published.url is None:
        out.write(published.body.removesuffix("\n") + "\n")
    else:
        out.line(f"{outcomes[published.action]} {published.url}")


pr = Group(
    "Open a GitHub pull request for landed work, or comment on one.",
    {"create": create, "comment": comment},
)
