"""Show the order among a plan's open tasks: as data, text, Mermaid or DOT."""

import re
from itertools import pairwise
from typing import Any, Literal

from msgspec import Struct, field, to_builtins

from agentkit.core.paths import Claims
from agentkit.core.plan.graph import Graph
from agentkit.core.plan.scheduler import Outcome, Scheduler
from agentkit.core.plan.subtasks import runnable
from agentkit.core.plan.task import Plan, Task
from agentkit.core.units import counted, listed

_Kind = Literal["stated", "phase", "position"]
_TITLE_WIDTH = 60
_MOST_ARROWS = 8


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
    kind: _Kind


class _Picture(Struct):
    plan: str
    tasks: list[_Node]
    joins: list[str]
    edges: list[_Edge]
    waves: list[list[str]]
    critical_path: list[str]
    warnings: list[str]


def describe(plan: Plan, *, parallel: bool = False) -> dict[str, Any]:
    """What `graph --json` prints."""
    described: dict[str, Any] = to_builtins(_picture(plan, parallel))
    return described


def draw(plan: Plan, format: Literal["text", "mermaid", "dot"], *, parallel: bool = False) -> str:  # noqa: A002
    """What `graph` prints, without a final newline. Warnings are in `describe`."""
    render = {"text": _text, "mermaid": _mermaid, "dot": _dot}[format]
    return "\n".join(render(_picture(plan, parallel)))


def _picture(plan: Plan, parallel: bool) -> _Picture:
    leaves, left_out = runnable(plan, None, again=False, parallel=parallel)
    graph = Graph([task for task in leaves if not task.done], parallel=parallel)
    stuck = {task.id: task.ambiguity for task in leaves if task.ambiguity}
    scheduler = Scheduler(graph, ended=dict.fromkeys(stuck, Outcome.FAILED))
    waves = _waves(graph, scheduler)
    wave_of = {task.id: number for number, wave in enumerate(waves, 1) for task in wave}
    joins, edges = _links(graph)
    waits = _reasons(graph)
    for earlier, wave in pairwise(waves):
        claims = Claims()
        for task in earlier:
            claims.add(task.id, task.paths)
        for task in wave:
            if not waits[task.id] and (rival := claims.rival(task.paths)):
                waits[task.id].append(f"shares files with {rival}")
    waits |= {name: [cause] for name, cause in stuck.items()}
    waits |= {
        s.task: [f"waits for {s.because}, which cannot run"] for s in scheduler.take_stalled()
    }
    finished = {task.id for task in leaves if task.done}
    edges += [
        _Edge(name, task.id, "stated")
        for task in leaves
        for name in task.depends_on
        if task.done or name in finished
    ]
    nodes = [
        _Node(t.id, t.title, t.done, t.phase, t.depends_on, wave_of.get(t.id), waits.get(t.id, []))
        for t in leaves
    ]
    return _Picture(
        plan.path,
        nodes,
        joins,
        edges,
        [[task.id for task in wave] for wave in waves],
        [task.id for task in graph.critical_path()],
        [*plan.warnings, *left_out, *graph.warnings],
    )


def _waves(graph: Graph, scheduler: Scheduler) -> list[list[Task]]:
    """What the scheduler would start together, given workers enough and tasks of equal length."""
    waves = []
    while wave := list(iter(scheduler.start, None)):
        waves.append(sorted(wave, key=lambda task: graph.nodes[task.id]))
        for task in wave:
            scheduler.finish(task.id, Outcome.OK)
    return waves


def _reasons(graph: Graph) -> dict[str, list[str]]:
    tasks = graph.tasks
    nearest = {
        join: [tasks[node] for node in graph.before.both(join) if not graph.is_join(node)]
        for join in range(len(tasks), len(graph))
    }
    reasons = {}
    for node, task in enumerate(tasks):
        stated = [name for name in task.depends_on if name in graph.nodes]
        phases = dict.fromkeys(
            f"phase {other.phase}" if other.phase else "the tasks above the first phase"
            for source in graph.before.hard[node][len(stated) :]
            for other in (nearest.get(source) or [tasks[source]])[-1:]
        )
        neighbours = [
            other.id
            for source in graph.before.soft[node]
            for other in nearest.get(source) or [tasks[source]]
        ]
        groups = {"depends on": stated, "waits for": list(phases), "comes after": neighbours}
        reasons[task.id] = [f"{verb} {listed(names)}" for verb, names in groups.items() if names]
    return reasons


def _links(graph: Graph) -> tuple[list[str], list[_Edge]]:
    """The joins and edges worth drawing.

    A join is drawn only where many wait for many; elsewhere its members stand in for it.
    """
    joins: list[str] = []
    edges: list[_Edge] = []
    shown = {node: [task.id] for node, task in enumerate(graph.tasks)}
    for join in range(len(graph.tasks), len(graph)):
        sources = [name for node in _last_members(graph, join) for name in shown[node]]
        followers = [node for node in graph.after.both(join) if not graph.is_join(node)]
        if len(sources) > 1 and (len(followers) > 1 or len(sources) > _MOST_ARROWS):
            joins.append(f"join:{len(joins) + 1}")
            kind: _Kind = "phase" if graph.before.hard[join] else "position"
            edges += [_Edge(source, joins[-1], kind) for source in sources]
            sources = joins[-1:]
        shown[join] = sources
    for node, task in enumerate(graph.tasks):
        kinds: dict[str, _Kind] = {}
        kinds |= {name: "position" for other in graph.before.soft[node] for name in shown[other]}
        kinds |= {name: "phase" for other in graph.before.hard[node] for name in shown[other]}
        kinds |= {name: "stated" for name in task.depends_on if name in graph.nodes}
        edges += [_Edge(source, task.id, kind) for source, kind in kinds.items()]
    return joins, edges


def _last_members(graph: Graph, join: int) -> list[int]:
    """A join's members, without those that another member plainly follows."""
    members = graph.before.both(join)
    tasks = [node for node in members if not graph.is_join(node)]
    covered = {other for node in tasks for other in graph.before.both(node)}
    covered |= {
        other for node in covered if graph.is_join(node) for other in graph.before.soft[node]
    }
    return [node for node in members if node not in covered]


def _plain(text: str) -> str:
    """One line with nothing that a terminal would act on."""
    return "".join(char if char.isprintable() else " " for char in text)


def _short(title: str) -> str:
    return _plain(title if len(title) <= _TITLE_WIDTH else title[: _TITLE_WIDTH - 3] + "...")


def _label(node: _Node) -> str:
    return f"{_plain(node.id)} {_short(node.title)}".rstrip() + (" (done)" if node.done else "")


def _text(picture: _Picture) -> list[str]:
    nodes = {node.id: node for node in picture.tasks}
    done = sum(node.done for node in picture.tasks)
    lines = [
        f"{picture.plan}: {counted(len(nodes) - done, 'open task')} in "
        f"{counted(len(picture.waves), 'wave')}" + (f", {done:,} done" if done else "")
    ]
    id_width = max(map(len, nodes), default=0)
    width = max((len(_short(node.title)) for node in picture.tasks if not node.done), default=0)

    def row(node: _Node) -> str:
        reasons = "; ".join(node.waits)
        return f"  {node.id:{id_width}}  {_short(node.title):{width}}  {reasons}".rstrip()

    for number, wave in enumerate(picture.waves, 1):
        lines += ["", f"wave {number}" + (f": {len(wave):,} side by side" if wave[1:] else "")]
        lines += [row(nodes[name]) for name in wave]
    if stuck := [node for node in picture.tasks if not (node.done or node.wave)]:
        lines += ["", "cannot run as the plan stands", *map(row, stuck)]
    if picture.critical_path:
        lines += ["", f"critical path: {' -> '.join(picture.critical_path)}"]
    return [_plain(line) for line in lines]


def _handles(picture: _Picture) -> dict[str, str]:
    """Names of our own for the nodes, so that no id can be read as syntax."""
    names = [*(node.id for node in picture.tasks), *picture.joins]
    return {name: f"n{number}" for number, name in enumerate(names, 1)}


def _mermaid(picture: _Picture) -> list[str]:
    handles = _handles(picture)
    lines = ["flowchart TD"]
    for node in picture.tasks:
        label = re.sub(r"[^\w .,/()'-]", lambda mark: f"#{ord(mark[0])};", _label(node))
        lines.append(f'  {handles[node.id]}["{label}"]')
    lines += [f'  {handles[join]}((" "))' for join in picture.joins]
    arrows = {"stated": "==>", "phase": "-->", "position": "-.->"}
    lines += [f"  {handles[e.source]} {arrows[e.kind]} {handles[e.target]}" for e in picture.edges]
    lines += [f"  style {handles[name]} stroke-width:3px" for name in picture.critical_path]
    return lines


def _dot(picture: _Picture) -> list[str]:
    handles, critical = _handles(picture), set(picture.critical_path)
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    lines = ["digraph plan {", "  node [shape=box];"]
    for node in picture.tasks:
        weight = ", penwidth=3" if node.id in critical else ""
        lines.append(f'  {handles[node.id]} [label="{_label(node).translate(escapes)}"{weight}];')
    lines += [f"  {handles[join]} [shape=point];" for join in picture.joins]
    styles = {"stated": "bold", "phase": "solid", "position": "dashed"}
    lines += [
        f"  {handles[edge.source]} -> {handles[edge.target]} [style={styles[edge.kind]}];"
        for edge in picture.edges
    ]
    return [*lines, "}"]
