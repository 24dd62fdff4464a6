"""`agentkit graph`: draw the plan's dependencies."""

from typing import Annotated, Literal

from msgspec.structs import replace
from typer import Option

from agentkit import api
from agentkit.cli.arguments import PARALLEL_HELP, Json, PlanPath, Tag
from agentkit.cli.render.output import out


def graph(
    plan: PlanPath = None,
    tag: Tag = None,
    form: Annotated[
        Literal["text", "mermaid", "dot"],
        Option("--format", help="Print the graph in this format."),
    ] = "text",
    parallel: Annotated[bool, Option("--parallel", help=PARALLEL_HELP)] = False,
    json: Json = False,
) -> None:
    """Show the order in which the plan's tasks run.

    Example: agentkit graph --format mermaid
    """
    from agentkit.core.plan import drawing  # not needed for `--help`

    found = api.current_plan(out.project(), plan, tag)
    masked = tuple(replace(task, text=out.masker.mask(task.text)) for task in found.tasks)
    found = replace(found, tasks=masked)  # mask before titles are cut or escaped
    described = drawing.describe_plan(found, parallel=parallel)
    if json:
        out.object(described)
        return
    out.warn(dict.fromkeys((*found.warnings, *described["warnings"])))
    out.line(drawing.draw_plan(found, form, parallel=parallel))
