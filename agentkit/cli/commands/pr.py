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
    str | None, Option(metavar="NAME", help="Where the branch is pushed.", show_default=False)
]
Head = Annotated[
    str | None,
    Option(metavar="NAME", help="The branch's name there. Default: the run's target."),
]
Base = Annotated[
    str | None,
    Option(metavar="BRANCH", help="What to merge into. Default: the default branch."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Print the Markdown, and send nothing.")]


def create(
    run: RunName = None,
    base: Base = None,
    head: Head = None,
    remote: Remote = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="In place of the tasks' ids.")] = None,
    draft: Annotated[bool, Option("--draft", help="Open it as a draft.")] = False,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Push a run's target, and open a pull request.

    Example: agentkit pr create --draft
    """
    offer = api.Offer(run=run, remote=remote, head=head, base=base)
    outcomes = {
        "created": "Opened",
        "updated": "Pushed to the open request",
        "unchanged": "Nothing new for the open request",
    }
    project = out.project()
    published = api.create_pull_request(project, offer, title=title, draft=draft, dry_run=dry_run)
    _report(published, outcomes)


def comment(
    run: RunName = None,
    number: Annotated[
        int | None,
        Option("--pr", metavar="NUMBER", min=1, help="The request, if not the branch's own."),
    ] = None,
    body_file: Annotated[
        str | None, Option(metavar="FILE", help="Post this Markdown instead; - for stdin.")
    ] = None,
    base: Annotated[
        str | None, Option(metavar="BRANCH", help="What --dry-run compares with.")
    ] = None,
    head: Head = None,
    remote: Remote = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Post or update a pull request's summary.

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


pr = Group("Offer landed work on GitHub.", {"create": create, "comment": comment})
