"""The commands that offer landed work on GitHub."""

from typing import Annotated

from typer import Argument, Option

from agentkit import api
from agentkit.cli.reading import read_text
from agentkit.cli.render.output import Json, out
from agentkit.core.errors import UsageError

_LARGEST_FILE = 1 << 20

_Run = Annotated[
    str | None, Argument(metavar="[RUN]", help="Default: the latest.", show_default=False)
]
_Remote = Annotated[
    str | None, Option(metavar="NAME", help="Where the branch is pushed.", show_default=False)
]
_Head = Annotated[
    str | None,
    Option(metavar="NAME", help="The branch's name there. Default: the run's target."),
]
_Base = Annotated[
    str | None,
    Option(metavar="BRANCH", help="What to merge into. Default: the default branch."),
]
_DryRun = Annotated[bool, Option("--dry-run", help="Print the Markdown, and send nothing.")]


def create(
    run: _Run = None,
    base: _Base = None,
    head: _Head = None,
    remote: _Remote = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="In place of the tasks' ids.")] = None,
    draft: Annotated[bool, Option("--draft", help="Open it as a draft.")] = False,
    dry_run: _DryRun = False,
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
    _show(
        api.create_pull_request(project, offer, title=title, draft=draft, dry_run=dry_run), outcomes
    )


def comment(
    run: _Run = None,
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
    head: _Head = None,
    remote: _Remote = None,
    dry_run: _DryRun = False,
    json: Json = False,
) -> None:
    """Post or update a pull request's summary.

    Example: agentkit pr comment --pr 42
    """
    text = None
    if body_file is not None and (text := read_text(body_file, "body", _LARGEST_FILE)) is None:
        raise UsageError("body-too-large", f"{body_file} is too large for a comment", "shorten it")
    offer = api.Offer(run=run, remote=remote, head=head, base=base)
    outcomes = {"created": "Posted", "updated": "Updated", "unchanged": "Nothing new for"}
    project = out.project()
    _show(
        api.comment_on_pull_request(project, offer, number=number, text=text, dry_run=dry_run),
        outcomes,
    )


def _show(published: "api.Published", outcomes: dict[str, str]) -> None:
    if out.json:
        out.object(published)
        return
    out.warn(published.warnings)
    if published.url is None:
        out.write(published.body.removesuffix("\n") + "\n")
    else:
        out.line(f"{outcomes[published.action]} {published.url}")
