"""The fenced `{"waves": [...]}` that closes newer Kiro plans. Waves run in turn."""

import msgspec
from msgspec.structs import replace

from agentkit.core.plan.task import Task
from agentkit.plans.markdown.outline import outline
from agentkit.plans.source import Source


class _Wave(msgspec.Struct):
    tasks: list[str | int]


class _Waves(msgspec.Struct):
    waves: list[_Wave | list[str | int]]


def in_waves(source: Source, tasks: list[Task]) -> list[Task]:
    """Each wave's tasks may overlap, and depend on those of the wave before."""
    known = {task.id: task for task in tasks}
    line, waves = _read(source)
    before: dict[str, tuple[str, ...]] = {}
    previous: tuple[str, ...] = ()
    for wave in waves:
        for name in wave:
            if name not in known:
                source.warn(line, f"a wave names {name}, which is not in the plan")
        names = tuple(name for name in dict.fromkeys(wave) if name in known and name not in before)
        before |= dict.fromkeys(names, previous)
        # A wave that will not run cannot hold the next one back, so the wave before it must.
        runs = any(not (known[name].optional or known[name].done) for name in names)
        waiting = (name for name in previous if not (known[name].optional or known[name].done))
        previous = names if runs else (*waiting, *names)
    source.check_dependencies(sum(map(len, before.values())))
    return [_after(task, before[task.id]) if task.id in before else task for task in tasks]


def _after(task: Task, wave: tuple[str, ...]) -> Task:
    stated = {name.casefold() for name in task.depends_on}
    added = tuple(name for name in wave if name.casefold() not in stated)
    return replace(task, parallel=True, depends_on=task.depends_on + added, earlier_wave=added)


def _read(source: Source) -> tuple[int | None, list[list[str]]]:
    """The last such fence that is not a sample within a task."""
    for fence in reversed(outline(source).fences):
        text = "\n".join(source.lines[fence.start + 1 : fence.end]).rstrip("`~ \t\n")
        if not fence.depth and '"waves"' in text:
            try:
                document = msgspec.json.Decoder(float_hook=str).decode(text)  # 1.10 is not 1.1
                waves = msgspec.convert(document, _Waves).waves
            except (msgspec.MsgspecError, RecursionError) as error:
                source.warn(fence.start + 1, f"the waves are ignored, and file order kept: {error}")
                break
            lists = (wave.tasks if isinstance(wave, _Wave) else wave for wave in waves)
            return fence.start + 1, [list(map(str, names)) for names in lists]
    return None, []
