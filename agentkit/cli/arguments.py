"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

from agentkit.cli import completion

PARALLEL_HELP = "Ignore the order of the plan, except for each task's depends-on."
PLAN_HELP = (
    "Read this plan: a file, a folder or github:LABEL. Default: the setting plan.path, or the plan "
    "that agentkit finds."
)
TAG_HELP = "Read the tasks of this tag in a Task Master plan. Default: its current tag."

TaskName = Annotated[
    str,
    Argument(
        metavar="TASK",
        help="The id of a task, or of one attempt (d-...).",
        show_default=False,
        autocompletion=completion.known_tasks,
    ),
]
RunName = Annotated[
    str | None,
    Argument(
        metavar="[RUN]",
        help="The id of a run (r-...). Default: the latest run.",
        show_default=False,
    ),
]
RunOrTask = Annotated[
    str | None,
    Argument(
        metavar="[RUN|TASK]",
        help="The id of a run or of a task. Default: the active run, or the run that was "
        "active last.",
        show_default=False,
        autocompletion=completion.known_tasks,
    ),
]
Text = Annotated[
    str,
    Argument(
        metavar="TEXT",
        help="The text for the worker, or - to read it from stdin.",
        show_default=False,
    ),
]

AccountName = Annotated[
    str | None, Option("--account", metavar="NAME", help="Use this account of the provider.")
]
AllowLocal = Annotated[
    bool, Option("--allow-local", help="Accept a cluster host that is, or may be, this machine.")
]
EntrantNumber = Annotated[
    int | None, Option(metavar="N", help="Use this entrant of the task's race, counted from 1.")
]
Follow = Annotated[bool, Option("--follow", "-f", help="Keep printing new lines as they arrive.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
NoCheck = Annotated[bool, Option("--no-check", help="Revert without running the checks first.")]
PlanPath = Annotated[str | None, Option(metavar="PATH", help=PLAN_HELP)]
Tag = Annotated[str | None, Option(metavar="NAME", help=TAG_HELP)]
