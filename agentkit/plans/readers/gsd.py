"""GSD: each `.planning/phases/09-name/09-02-PLAN.md` is a task, done once it has a summary."""

import posixpath
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core.plan.task import CANCELLED, Plan, Task
from agentkit.core.units import listed
from agentkit.plans import conflicts, ids
from agentkit.plans.plan_files import Edits, PlanFiles
from agentkit.plans.readers import gsd_summary
from agentkit.plans.readers.gsd_roadmap import PHASE, Number, Roadmap, number_of
from agentkit.plans.source import Source
from agentkit.plans.trackers.folder_plan import FolderPlan
from agentkit.plans.trackers.yaml_fields import YamlFields, front_matter

ROOT = ".planning"
ROADMAP = "ROADMAP.md"

_PART = re.compile(rf"(?:.*/)?\{ROOT}(?:/phases(?:/[^/]+(?:/(?:[^/]+-)?PLAN\.md)?)?)?")
_PHASE_FOLDER = re.compile(rf"(?:[A-Za-z]+-)?({PHASE})")
_FOR_GSD_ONLY = re.compile(r"^<(execution_context|output)>.*?</\1>\s*", re.DOTALL | re.M)
"""These tell GSD's own executor where its workflow is, and to write the summary."""
_TITLE = re.compile(r"<objective>\s*(.+?)(?:\.\s|\n|</objective>)|^# +(.+)", re.M)
_CITED_DOCUMENT = re.compile(rf"@(?:\./)?\{ROOT}/([\w./-]*\w)")
_NEEDS_A_PERSON = "not autonomous"


class _Phase(NamedTuple):
    folder: str
    label: str
    """Its number as the folder's name has it, such as `09`."""
    plans: list[str]

    @property
    def number(self) -> Number:
        return number_of(self.label)

    def task_id(self, plan: str) -> str:
        """Return `09-02` for `09-02-PLAN.md` and for `02-PLAN.md`, and `09` for `PLAN.md`."""
        stem = posixpath.basename(plan).removesuffix("PLAN.md").removesuffix("-")
        if re.match(rf"{PHASE}-", stem):
            return stem
        return f"{self.label}-{stem}".removesuffix("-")


def holds(files: PlanFiles, path: str) -> bool:
    if not _PART.fullmatch(path) or not (files.is_folder(path) or path.endswith("PLAN.md")):
        return False
    return not {ROADMAP, "phases/"}.isdisjoint(files.names(_root(path)))


def read(files: PlanFiles, path: str) -> Plan:
    root, plan = _root(path), FolderPlan(path, "gsd")
    roadmap = _roadmap(files, root)
    found = (_phase_at(files, folder) for folder in files.folders_in(f"{root}/phases"))
    phases = sorted(filter(None, found), key=lambda phase: phase.number)
    by_phase: dict[Number, list[Task]] = {}
    for phase in phases:
        by_phase.setdefault(phase.number, []).extend(_read_phase(files, plan, roadmap, phase))
    unplanned = _unplanned_phases(files, root, roadmap, by_phase)
    if unplanned:
        names = listed([_label(number) for number in unplanned])
        plan.warn(f"{root}/{ROADMAP}", f"GSD has not planned all the work of phase {names} yet")

    tasks = []
    known = sorted({*by_phase, *unplanned})
    for rank, (number, own_tasks) in enumerate(by_phase.items()):
        needed = roadmap.needed_by(number, known)
        earlier = [task.id for other in needed for task in by_phase.get(other, [])]
        missing = [_label(other) for other in needed if other in unplanned]
        for task in own_tasks:
            task = replace(task, phase_rank=rank, depends_on=(*task.depends_on, *earlier))
            if missing and not task.done:
                cause = f"{task.id} needs phase {listed(missing)}, which GSD has not planned yet"
                task = replace(task, ambiguity=cause)
            tasks.append(task)
    tasks = _with_stated_dependencies(files, plan, tasks)
    return plan.build(plan.named_part(tasks))


def tick(files: PlanFiles, task: Task, done: bool, summary: str) -> Edits:
    """Write the plan's summary, and update the roadmap. An edited summary is never deleted."""
    assert task.source is not None
    root, summary_path = _root(task.source), _summary_path(task.source)
    phase, roadmap = _phase_at(files, posixpath.dirname(task.source)), _roadmap(files, root)
    assert phase is not None
    edits: Edits = {}
    if done and not files.has(summary_path):
        edits[summary_path] = gsd_summary.content(
            posixpath.basename(phase.folder), task.id, summary
        )
    elif not done and files.has(summary_path) and gsd_summary.is_ours(files.source(summary_path)):
        edits[summary_path] = None
    if files.has(f"{root}/{ROADMAP}"):
        others = [other for other in phase.plans if other != task.source]
        finished = done + sum(_is_done(files, roadmap, phase, other) for other in others)
        total = max(len(phase.plans), len(roadmap.plan_ticks[phase.number]))
        ticked = roadmap.ticked(phase.number, _plan_number(task.id), done, finished, total)
        edits[f"{root}/{ROADMAP}"] = ticked
    return edits


def _root(path: str) -> str:
    return path[: path.rindex(ROOT) + len(ROOT)]


def _label(number: Number) -> str:
    return ".".join(map(str, number))


def _roadmap(files: PlanFiles, root: str) -> Roadmap:
    path = f"{root}/{ROADMAP}"
    return Roadmap(Source(path, files.read(path) or b""))


def _phase_at(files: PlanFiles, folder: str) -> _Phase | None:
    number = _PHASE_FOLDER.match(posixpath.basename(folder))
    plans = [path for path in files.files_in(folder) if path.endswith(("-PLAN.md", "/PLAN.md"))]
    if len(plans) > 1:  # then a bare PLAN.md is only their overview
        plans = [path for path in plans if not path.endswith("/PLAN.md")]
    return _Phase(folder, number[1], sorted(plans, key=ids.sort_key)) if number else None


def _plan_number(task_id: str) -> int | None:
    number = re.match(rf"{PHASE}-(\d{{1,9}})", task_id)
    return int(number[1]) if number else None


def _summary_path(plan: str) -> str:
    return plan.removesuffix("PLAN.md") + "SUMMARY.md"


def _is_done(files: PlanFiles, roadmap: Roadmap, phase: _Phase, plan: str) -> bool:
    """Whether a plan has a summary or a tick.

    The phase's tick counts only where no plan has a summary. GSD adds plans to a finished phase.
    """
    if files.has(_summary_path(plan)):
        return not _is_halted(files, plan)
    ticks = roadmap.plan_ticks[phase.number]
    number = _plan_number(phase.task_id(plan))
    if number is not None and number in ticks:
        return ticks[number]
    has_summaries = any(files.has(_summary_path(other)) for other in phase.plans)
    return phase.number in roadmap.ticked_phases and not has_summaries


def _is_halted(files: PlanFiles, plan: str) -> bool:
    path = _summary_path(plan)
    return files.has(path) and front_matter(files.source(path))[0].prose("status") == "halted"


def _read_phase(files: PlanFiles, plan: FolderPlan, roadmap: Roadmap, phase: _Phase) -> list[Task]:
    """Return a phase's tasks. Each depends on the earlier waves, or with no wave on all before."""
    tasks: list[Task] = []
    waves: dict[str, int] = {}
    for path in phase.plans:
        source = files.source(path)
        fields, body = front_matter(source)
        task = _build_task(files, phase, path, fields, body)
        if _is_done(files, roadmap, phase, path):
            task = replace(task, done=True, optional=False, aside=None)
        else:
            conflicts.refuse_markers(source)
            if phase.number in roadmap.ticked_phases and not task.optional:
                plan.warn(path, f"{task.id} has no summary, so it is open in a ticked phase")
        if task.aside not in (None, CANCELLED):
            plan.warn(path, f"{task.id} is {task.aside}, so it runs only if you name it")
        if re.fullmatch(r"\d{1,9}", wave := fields.get("wave").text()):
            waves[task.id] = int(wave)
        elif "depends_on" not in fields:
            task = replace(task, depends_on=tuple(other.id for other in tasks))
        tasks.append(task)
    for index, task in enumerate(tasks):
        if task.id in waves:
            earlier = tuple(name for name, wave in waves.items() if wave < waves[task.id])
            tasks[index] = replace(task, depends_on=earlier)
    return tasks


def _build_task(files: PlanFiles, phase: _Phase, path: str, fields: YamlFields, body: str) -> Task:
    root, task_id = _root(path), phase.task_id(path)
    title = _TITLE.search(body)
    heading = (title[1] or title[2]).strip().removesuffix(".") if title else f"Plan {task_id}"
    aside = None
    if fields.prose("status") == "superseded":
        aside = CANCELLED
    elif _is_halted(files, path):
        aside = "halted"
    elif fields.get("autonomous").text().lower() in ("false", "no"):
        aside = _NEEDS_A_PERSON
    beside = [name for name in files.files_in(phase.folder) if name.endswith("CONTEXT.md")]
    usual = filter(files.has, (f"{root}/PROJECT.md", f"{root}/STATE.md", *beside))
    cited = (f"{root}/{name}" for name in _CITED_DOCUMENT.findall(body))
    parts = [heading, _FOR_GSD_ONLY.sub("", body).strip()]
    if must_haves := fields.written("must_haves"):
        parts.append(f"The finished work must have:\n{must_haves}")
    return Task(
        id=task_id,
        text="\n\n".join(parts),
        source=path,
        phase=phase.label,
        files=tuple(filter(_is_project_file, fields.get("files_modified").texts())),
        has_estimated_files=True,
        own_order=True,
        optional=bool(aside),
        aside=aside,
        ambiguity=None if body else f"{path} has no text",
        context=tuple(dict.fromkeys((*usual, *cited))),
        namespace=posixpath.basename(phase.folder),  # a later milestone may reuse the number
    )


def _is_project_file(path: str) -> bool:
    parts = PurePosixPath(path).parts
    return bool(parts) and parts[0] not in ("/", "~", ROOT) and ".." not in parts


def _with_stated_dependencies(files: PlanFiles, plan: FolderPlan, tasks: list[Task]) -> list[Task]:
    """Add each plan's `depends_on`. It may say `09-02`, `9-2`, `02`, `09-name-02` or a file."""
    by_number = {
        (task.phase and number_of(task.phase), _plan_number(task.id)): task for task in tasks
    }
    phases = {phase for phase, _ in by_number}
    stated: dict[str, list[str]] = {}
    for task in tasks:
        assert task.source is not None
        assert task.phase is not None
        stated[task.id] = []
        for name in front_matter(files.source(task.source))[0].get("depends_on").texts():
            numbers = re.findall(PHASE, posixpath.basename(name))[-2:]
            phase = number_of(numbers[0] if len(numbers) == 2 else task.phase)
            other = by_number.get((phase, number_of(numbers[-1])[0])) if numbers else None
            if other and other.id != task.id:
                stated[task.id].append(other.id)
            elif phase in phases and not other and not task.done:  # else its phase is archived
                plan.warn_about(task, f"{task.id} depends on {name}, which is not a plan; ignored")
    linked = []
    for task in tasks:  # as in GSD, `depends_on` overrules a wave that contradicts it
        implied = [name for name in task.depends_on if task.id not in stated[name]]
        linked.append(replace(task, depends_on=(*stated[task.id], *implied)))
    return linked


def _unplanned_phases(
    files: PlanFiles, root: str, roadmap: Roadmap, by_phase: dict[Number, list[Task]]
) -> list[Number]:
    """Return the roadmap's open phases that have no plan, or list an open one that has no file."""
    milestones = files.folders_in(f"{root}/milestones")
    archived = (_phase_at(files, f) for folder in milestones for f in files.folders_in(folder))
    finished = roadmap.ticked_phases | {phase.number for phase in archived if phase}
    unplanned = []
    for number in sorted(roadmap.phases - finished):
        tasks, ticks = by_phase.get(number, []), roadmap.plan_ticks[number]
        has_missing_plan = len(ticks) > len(tasks) and not all(ticks.values())
        if has_missing_plan or not (tasks or ticks):
            unplanned.append(number)
    return unplanned
