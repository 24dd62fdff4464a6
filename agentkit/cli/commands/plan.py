"""`agentkit plan`: have an agent write or change the plan."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from agentkit import api
from agentkit.cli import completion, progress
from agentkit.cli.arguments import AccountName, Json
from agentkit.cli.reading import read_prompt
from agentkit.cli.render.output import out
from agentkit.core.errors import UsageError
from agentkit.core.units import parse_duration


def plan(
    goal: Annotated[
        str | None, Argument(metavar="[GOAL]", help="What the plan should achieve.")
    ] = None,
    prompt_file: Annotated[
        str | None,
        Option(metavar="FILE", help="Read the goal from this file, such as a spec. - reads stdin."),
    ] = None,
    out_path: Annotated[
        str | None,
        Option(
            "--out",
            metavar="PATH",
            help="Write the plan to this new file. Default: the setting plan.path, or PLAN.md.",
        ),
    ] = None,
    revise: Annotated[
        str | None, Option(metavar="NOTE", help="Change the plan's open tasks as this note says.")
    ] = None,
    split: Annotated[
        str | None,
        Option(
            metavar="TASK",
            help="Replace this task of the plan with smaller ones.",
            autocompletion=completion.planned_tasks,
        ),
    ] = None,
    plan: Annotated[
        str | None,
        Option(metavar="PATH", help="Revise or split this plan. Default: the one that `run` uses."),
    ] = None,
    context: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="Add this file or folder to the planner's brief. Repeatable."),
    ] = None,
    provider: Annotated[
        str | None, Option(metavar="NAME", help="Use this provider. Default: as for `run`.")
    ] = None,
    account: AccountName = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="Use this model of the provider.")
    ] = None,
    effort: Annotated[
        str | None, Option(metavar="LEVEL", help="Set the model's reasoning effort.")
    ] = None,
    timeout: Annotated[
        str | None, Option(metavar="TIME", help="Stop a turn after this long, such as 20m.")
    ] = None,
    json: Json = False,
) -> None:
    """Have an agent study the repository and write a plan.

    The agent changes nothing else, and no task is run. Read the plan and its check commands, then
    start it with `agentkit run --all`.

    Example: agentkit plan "Add CSV export to the reports"
    """
    if goal is not None and prompt_file is not None:
        raise UsageError(
            "usage", "a goal and --prompt-file cannot be used together", "give only one"
        )
    request = api.PlanRequest(
        goal=goal if prompt_file is None else read_prompt(prompt_file),
        out=out_path,
        revise=revise,
        split=split,
        plan=plan,
        context=tuple(context or ()),
        provider=provider,
        account=account,
        model=model,
        effort=effort,
        timeout=None if timeout is None else parse_duration(timeout, "--timeout"),
    )
    progress.launch(out.project(), partial(api.plan, out.project(), request), detach=False)
