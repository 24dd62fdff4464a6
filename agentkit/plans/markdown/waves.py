"""Read the fenced `{"waves": [...]}` that ends newer Kiro plans. Waves run one after another."""

import msgspec
from msgspec.structs import replace

from agentkit.core.plan.task import Task
from agentkit.plans.markdown.outline import read_outline
from agentkit.plans.source import Source


class _Wave(msgspec.Struct):
    tasks: list[str | int]


class _Waves(msgspec.Struct):
    waves: list[_Wave | list[str | int]]


def apply_waves(source: Source, tasks: list[Task]) -> list[Task]:
    """Let the tasks of each wave run in parallel, and make them depend on the previous wave."""
    known = {task.id for task in tasks}
    will_run = {task.id: not (task.optional or task.done) for task in tasks}
    line, waves = _read_waves(source)
    waits_for: dict[str, tuple[str, ...]] = {}
    previous: tuple[str, ...] = ()
    for wave in waves:
        for name in wave:
            if name not in known:
                source.warn(line, f"a wave names {name}, which is not in the plan")
        names = [name for name in dict.fromkeys(wave) if name in known and name not in waits_for]
        waits_for |= dict.fromkeys(names, previous)
        if any(will_run[name] for name in names):
            previous = tuple(names)
        else:  # this wave cannot hold the next one back, so the wave before it must
            previous = (*(name for name in previous if will_run[name]), *names)
    source.check_dependency_count(sum(map(len, waits_for.values())))
    return [
        _after_wave(task, waits_for[task.id]) if task.id in waits_for else task for task in tasks
    ]


def _after_wave(task: Task, wave: tuple[str, ...]) -> Task:
    """Return the task as a parallel one that also depends on the tasks in `wave`."""
    stated = {name.casefold() for name in task.depends_on}
    added = tuple(name for name in wave if name.casefold() not in stated)
    return replace(task, parallel=True, depends_on=task.depends_on + added, earlier_wave=added)


def _read_waves(source: Source) -> tuple[int | None, list[list[str]]]:
    """Return the line and the waves of the last such fence. One inside a task is only a sample."""
    for fence in reversed(read_outline(source).fences):
        text = "\n".join(source.lines[fence.start + 1 : fence.end]).rstrip("`~ \t\n")
        if not fence.depth and '"waves"' in text:
            try:
                document = msgspec.json.Decoder(float_hook=str).decode(text)  # 1.10 is not 1.1
                waves = msgspec.convert(document, _Waves).waves
            except (msgspec.MsgspecError, RecursionError) as error:
                source.warn(
                    fence.start + 1,
                    f"the waves cannot be read, so tasks run in file order: {error}",
                )
                break
            return fence.start + 1, [_task_ids(wave) for wave in waves]
    return None, []


def _task_ids(wave: _Wave | list[str | int]) -> list[str]:
    names = wave.tasks if isinstance(wave, _Wave) else wave
    return [str(name) for name in names]
