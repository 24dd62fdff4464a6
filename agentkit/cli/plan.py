"""The commands that show the plan."""

from typing import Annotated, Literal

from typer import Option

from agentkit import api
from agentkit.cli.render.output import Json, out
from agentkit.cli.render.summary import shortened

PlanPath = Annotated[str | None, Option(metavar="PATH", help="The plan to read.")]
Tag = Annotated[str | None, Option(metavar="NAME", help="A Task Master tag.")]
PARALLEL = "Keep only the order that depends-on states."

_FIELDS = ("id", "text", "done", "phase", "parent", "files", "depends_on", "line", "optional")


def tasks(plan: PlanPath = None, tag: Tag = None, json: Json = False) -> None:
    """List the plan's tasks.

    Example: agentkit tasks --plan specs/001-search/tasks.md
    """
    found = api.current_plan(out.project(), plan, tag)
    if json:
        rows = [{name: getattr(task, name) for name in _FIELDS} for task in found.tasks]
        about = {"plan": found.path, "slug": found.slug, "format": found.format}
        out.object({**about, "warnings": found.warnings, "tasks": rows})
        return
    out.warn(found.warnings)
    width = max((len(task.id) for task in found.tasks), default=0)
    phase = None
    for task in found.tasks:
        if task.phase and task.phase != phase:
            out.line((f"Phase {task.phase}", "bold"))
        phase = task.phase
        after = f"  after {', '.join(task.depends_on)}" if task.depends_on else ""
        after += "  (only when named)" if task.optional and not task.done else ""
        box = ("[x] ", "green") if task.done else "[ ] "
        out.line(
            "  " if task.parent else "",
            box,
            (f"{task.id:{width}}  ", "bold"),
            shortened(task.title, width + 8 + len(after)),
            (after, "dim"),
        )
    done = sum(task.done for task in found.tasks)
    out.line((f"{found.path}: {len(found.tasks) - done} open, {done} done", "dim"))


def graph(
    plan: PlanPath = None,
    tag: Tag = None,
    form: Annotated[
        Literal["text", "mermaid", "dot"], Option("--format", help="How to draw it.")
    ] = "text",
    parallel: Annotated[bool, Option("--parallel", help=PARALLEL)] = False,
    json: Json = False,
) -> None:
    """Draw what runs side by side, and what waits for what.

    Example: agentkit graph --format mermaid
    """
    from msgspec.structs import replace

    from agentkit.core.plan import drawing

    found = api.current_plan(out.project(), plan, tag)
    masked = tuple(replace(task, text=out.masker.mask(task.text)) for task in found.tasks)
    found = replace(found, tasks=masked)  # before titles are cut or escaped
    described = drawing.describe(found, parallel=parallel)
    if json:
        out.object(described)
        return
    out.warn(dict.fromkeys((*found.warnings, *described["warnings"])))
    out.line(drawing.draw(found, form, parallel=parallel))
