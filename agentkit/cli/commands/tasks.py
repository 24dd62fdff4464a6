"""`agentkit tasks`: list the plan's tasks."""

from agentkit import api
from agentkit.cli.arguments import Json, PlanPath, Tag
from agentkit.cli.render import summary
from agentkit.cli.render.output import out

_JSON_FIELDS = (
    *("id", "text", "done", "phase", "parent", "files", "depends_on", "line", "optional"),
    "changes_tests",
)


def tasks(plan: PlanPath = None, tag: Tag = None, json: Json = False) -> None:
    """List the plan's tasks.

    Example: agentkit tasks --plan specs/001-search/tasks.md
    """
    found = api.current_plan(out.project(), plan, tag)
    if json:
        rows = [{name: getattr(task, name) for name in _JSON_FIELDS} for task in found.tasks]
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
        _print_task(task, width)
    done = sum(task.done for task in found.tasks)
    out.line((f"{found.path}: {len(found.tasks) - done} open, {done} done", "dim"))


def _print_task(task: "api.Task", id_width: int) -> None:
    remarks = ""
    if task.depends_on:
        remarks += f"  depends on {', '.join(task.depends_on)}"
    if task.changes_tests:
        remarks += "  (tests: change)"
    if task.optional and not task.done:
        remarks += "  (optional: runs only when named)"
    out.line(
        "  " if task.parent else "",
        ("[x] ", "green") if task.done else "[ ] ",
        (f"{task.id:{id_width}}  ", "bold"),
        summary.shortened(task.title, id_width + 8 + len(remarks)),
        (remarks, "dim"),
    )
