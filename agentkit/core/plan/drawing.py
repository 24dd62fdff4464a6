"""Show the order among a plan's open tasks: as data, text, Mermaid or DOT."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

from msgspec import Struct, field, to_builtins

from agentkit.core.paths import Claims
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.scheduler import Outcome, Scheduler
from agentkit.core.plan.subtasks import select_runnable
from agentkit.core.plan.task import Plan, Task
from agentkit.core.units import counted, listed

_EdgeKind = Literal["stated", "phase", "position"]
_TITLE_WIDTH = 60
_MAX_ARROWS = 8


class _Node(Struct):
    id: str
    title: str
    done: bool
    phase: str | None
    depends_on: tuple[str, ...]
    wave: int | None
    waits: list[str]


class _Edge(Struct):
    source: str = field(name="from")
    target: str = field(name="to")
    kind: _EdgeKind


class _Picture(Struct):
    """Everything that is drawn. Its field names are the keys of `graph --json`."""

    plan: str
    tasks: list[_Node]
    joins: list[str]
    edges: list[_Edge]
    waves: list[list[str]]
    critical_path: list[str]
    warnings: list[str]


def describe_plan(plan: Plan, *, parallel: bool = False) -> dict[str, Any]:
    """Return the data that `graph --json` prints."""
    described: dict[str, Any] = to_builtins(_build_picture(plan, parallel))
    return described


def draw_plan(
    plan: Plan,
    format: Literal["text", "mermaid", "dot"],  # noqa: A002
    *,
    parallel: bool = False,
) -> str:
    """Return the text that `graph` prints, without warnings and without a final newline."""
    render = {"text": _render_text, "mermaid": _render_mermaid, "dot": _render_dot}[format]
    return "\n".join(render(_build_picture(plan, parallel)))


def _build_picture(plan: Plan, parallel: bool) -> _Picture:
    leaves, selection_warnings = select_runnable(plan, None, again=False, parallel=parallel)
    graph = Graph([task for task in leaves if not task.done], parallel=parallel)
    ambiguous = {task.id: task.ambiguity for task in leaves if task.ambiguity}
    scheduler = Scheduler(graph, ended=dict.fromkeys(ambiguous, Outcome.FAILED))
    waves = _simulate_waves(graph, scheduler)
    wave_of = {task.id: number for number, wave in enumerate(waves, 1) for task in wave}

    waits = _reasons_from_graph(graph)
    _add_file_conflicts(waits, waves)
    for name, ambiguity in ambiguous.items():
        waits[name] = [ambiguity]
    for stalled in scheduler.take_stalled():
        waits[stalled.task] = [f"waits for {stalled.because}, which cannot run"]

    joins, edges = _joins_and_edges(graph)
    nodes = [
        _Node(t.id, t.title, t.done, t.phase, t.depends_on, wave_of.get(t.id), waits.get(t.id, []))
        for t in leaves
    ]
    return _Picture(
        plan=plan.path,
        tasks=nodes,
        joins=joins,
        edges=edges + _edges_of_done_tasks(leaves),
        waves=[[task.id for task in wave] for wave in waves],
        critical_path=[task.id for task in graph.critical_path()],
        warnings=[*plan.warnings, *selection_warnings, *graph.warnings],
    )


def _add_file_conflicts(waits: dict[str, list[str]], waves: list[list[Task]]) -> None:
    """Give a reason to each task that waits only because it shares files with an earlier one."""
    for earlier, wave in pairwise(waves):
        claims = Claims()
        for task in earlier:
            claims.add(task.id, task.paths)
        for task in wave:
            if waits[task.id]:
                continue
            if rival := claims.find_conflict(task.paths):
                waits[task.id].append(f"shares files with {rival}")


def _edges_of_done_tasks(tasks: Sequence[Task]) -> list[_Edge]:
    """Return the stated dependencies from or to a done task, which the graph leaves out."""
    done = {task.id for task in tasks if task.done}
    return [
        _Edge(name, task.id, "stated")
        for task in tasks
        for name in task.depends_on
        if task.done or name in done
    ]


def _simulate_waves(graph: Graph, scheduler: Scheduler) -> list[list[Task]]:
    """Return the groups of tasks that would start together.

    This assumes enough workers, and tasks that all take the same time.
    """
    waves = []
    while wave := list(iter(scheduler.start, None)):
        waves.append(sorted(wave, key=lambda task: graph.nodes[task.id]))
        for task in wave:
            scheduler.finish(task.id, Outcome.OK)
    return waves


def _reasons_from_graph(graph: Graph) -> dict[str, list[str]]:
    """Return, for each task's id, phrases that say what the task waits for."""
    tasks = graph.tasks
    members = {
        join: [tasks[node] for node in graph.before.both(join) if not graph.is_join(node)]
        for join in range(len(tasks), len(graph))
    }

    def tasks_at(node: int) -> list[Task]:
        return members.get(node) or [tasks[node]]

    reasons = {}
    for node, task in enumerate(tasks):
        stated = [name for name in task.depends_on if name in graph.nodes]
        implied = [tasks_at(source)[-1] for source in graph.before.hard[node][len(stated) :]]
        awaited = [
            other.id if other.phase == task.phase else _phase_name(other) for other in implied
        ]
        neighbours = [other.id for source in graph.before.soft[node] for other in tasks_at(source)]
        groups = {
            "depends on": stated,
            "waits for": list(dict.fromkeys(awaited)),
            "comes after": neighbours,
        }
        reasons[task.id] = [f"{verb} {listed(names)}" for verb, names in groups.items() if names]
    return reasons


def _phase_name(task: Task) -> str:
    return f"phase {task.phase}" if task.phase else "the tasks above the first phase"


def _joins_and_edges(graph: Graph) -> tuple[list[str], list[_Edge]]:
    """Return the joins and the edges to draw.

    A join is drawn only where many tasks wait for many. Elsewhere, the arrows start at its members.
    """
    joins: list[str] = []
    edges: list[_Edge] = []
    shown = {node: [task.id] for node, task in enumerate(graph.tasks)}
    for join in range(len(graph.tasks), len(graph)):
        sources = [name for node in _last_members(graph, join) for name in shown[node]]
        followers = [node for node in graph.after.both(join) if not graph.is_join(node)]
        if len(sources) > 1 and (len(followers) > 1 or len(sources) > _MAX_ARROWS):
            joins.append(f"join:{len(joins) + 1}")
            kind: _EdgeKind = "phase" if graph.before.hard[join] else "position"
            edges += [_Edge(source, joins[-1], kind) for source in sources]
            sources = joins[-1:]
        shown[join] = sources
    for node, task in enumerate(graph.tasks):
        kinds: dict[str, _EdgeKind] = {}
        kinds |= {name: "position" for other in graph.before.soft[node] for name in shown[other]}
        for name in (name for other in graph.before.hard[node] for name in shown[other]):
            is_same_phase = (
                name in graph.nodes and graph.tasks[graph.nodes[name]].phase == task.phase
            )
            kinds[name] = "position" if is_same_phase else "phase"
        kinds |= {name: "stated" for name in task.depends_on if name in graph.nodes}
        edges += [_Edge(source, task.id, kind) for source, kind in kinds.items()]
    return joins, edges


def _last_members(graph: Graph, join: int) -> list[int]:
    """Return a join's members, without those that another member directly follows."""
    members = graph.before.both(join)
    tasks = [node for node in members if not graph.is_join(node)]
    covered = {other for node in tasks for other in graph.before.both(node)}
    joins = [node for node in covered if graph.is_join(node)]
    if tasks and graph.tasks[tasks[0]].needs_earlier:
        covered.update(other for node in joins for other in graph.before.hard[node])
    covered.update(other for node in joins for other in graph.before.soft[node])
    return [node for node in members if node not in covered]


def _printable(text: str) -> str:
    """Return the text with a space for each newline or other control character."""
    return "".join(char if char.isprintable() else " " for char in text)


def _short_title(title: str) -> str:
    if len(title) > _TITLE_WIDTH:
        title = title[: _TITLE_WIDTH - 3] + "..."
    return _printable(title)


def _label(node: _Node) -> str:
    label = f"{_printable(node.id)} {_short_title(node.title)}".rstrip()
    return f"{label} (done)" if node.done else label


def _render_text(picture: _Picture) -> list[str]:
    nodes = {node.id: node for node in picture.tasks}
    open_nodes = [node for node in picture.tasks if not node.done]
    id_width = max(map(len, nodes), default=0)
    title_width = max((len(_short_title(node.title)) for node in open_nodes), default=0)

    def row(node: _Node) -> str:
        title, reasons = _short_title(node.title), "; ".join(node.waits)
        return f"  {node.id:{id_width}}  {title:{title_width}}  {reasons}".rstrip()

    open_count = counted(len(open_nodes), "open task")
    summary = f"{picture.plan}: {open_count} in {counted(len(picture.waves), 'wave')}"
    if done_count := len(picture.tasks) - len(open_nodes):
        summary += f", {done_count:,} done"
    lines = [summary]
    for number, wave in enumerate(picture.waves, 1):
        heading = f"wave {number}"
        if len(wave) > 1:
            heading += f": {len(wave):,} in parallel"
        lines += ["", heading, *(row(nodes[name]) for name in wave)]
    stuck = [node for node in open_nodes if not node.wave]
    if stuck:
        lines += ["", "cannot run until the plan changes", *map(row, stuck)]
    if picture.critical_path:
        lines += ["", f"critical path: {' -> '.join(picture.critical_path)}"]
    return [_printable(line) for line in lines]


def _node_names(picture: _Picture) -> dict[str, str]:
    """Return a generated name for each node, so that no task's id can be read as syntax."""
    names = [*(node.id for node in picture.tasks), *picture.joins]
    return {name: f"n{number}" for number, name in enumerate(names, 1)}


def _render_mermaid(picture: _Picture) -> list[str]:
    node_names = _node_names(picture)
    lines = ["flowchart TD"]
    for node in picture.tasks:
        label = re.sub(r"[^\w .,/()'-]", lambda mark: f"#{ord(mark[0])};", _label(node))
        lines.append(f'  {node_names[node.id]}["{label}"]')
    lines += [f'  {node_names[join]}((" "))' for join in picture.joins]
    arrows = {"stated": "==>", "phase": "-->", "position": "-.->"}
    lines += [
        f"  {node_names[e.source]} {arrows[e.kind]} {node_names[e.target]}" for e in picture.edges
    ]
    lines += [f"  style {node_names[name]} stroke-width:3px" for name in picture.critical_path]
    return lines


def _render_dot(picture: _Picture) -> list[str]:
    node_names, critical = _node_names(picture), set(picture.critical_path)
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    lines = ["digraph plan {", "  node [shape=box];"]
    for node in picture.tasks:
        weight = ", penwidth=3" if node.id in critical else ""
        lines.append(
            f'  {node_names[node.id]} [label="{_label(node).translate(escapes)}"{weight}];'
        )
    lines += [f"  {node_names[join]} [shape=point];" for join in picture.joins]
    styles = {"stated": "bold", "phase": "solid", "position": "dashed"}
    lines += [
        f"  {node_names[edge.source]} -> {node_names[edge.target]} [style={styles[edge.kind]}];"
        for edge in picture.edges
    ]
    return [*lines, "}"]
