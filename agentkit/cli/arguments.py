"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

from agentkit.cli import completion

TaskName = Annotated[
    str,
    Argument(
        metavar="TASK",
        help="A task, or a dispatch.",
        show_default=False,
        autocompletion=completion.known_tasks,
    ),
]
RunName = Annotated[
    str | None, Argument(metavar="[RUN]", help="Default: the latest.", show_default=False)
]
RunOrTask = Annotated[
    str | None,
    Argument(
        metavar="[RUN|TASK]",
        help="Default: the run that is at work, or last was.",
        show_default=False,
        autocompletion=completion.known_tasks,
    ),
]
Text = Annotated[
    str, Argument(metavar="TEXT", help="What to say, or - for stdin.", show_default=False)
]

AccountName = Annotated[
    str | None, Option("--account", metavar="NAME", help="One of the provider's logins.")
]
AllowLocal = Annotated[
    bool, Option("--allow-local", help="Accept a host that is, or may be, this machine.")
]
Follow = Annotated[bool, Option("--follow", "-f", help="Keep printing while it runs.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
NoCheck = Annotated[bool, Option("--no-check", help="Revert without running the checks.")]
PlanPath = Annotated[str | None, Option(metavar="PATH", help="The plan to read.")]
Tag = Annotated[str | None, Option(metavar="NAME", help="A Task Master tag.")]

PARALLEL_HELP = "Keep only the order that depends-on states."
