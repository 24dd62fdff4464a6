"""Choose the dialect of a Markdown plan, and read or tick the plan with that dialect."""

import shlex
from functools import cache, lru_cache

from agentkit.core.paused_gc import gc_paused
from agentkit.core.plan.task import Plan, Task
from agentkit.plans import formats
from agentkit.plans.markdown.outline import clear_ticks
from agentkit.plans.markdown.reader import MarkdownReader
from agentkit.plans.markdown.task_items import TaskItem, nest
from agentkit.plans.slugs import markdown_slug
from agentkit.plans.source import Source

_NOT_MARKDOWN = (".json", ".jsonl", ".toml", ".yaml", ".yml")


def parse(source: Source) -> Plan:
    if source.path.lower().endswith(_NOT_MARKDOWN):
        raise source.unknown_format_error(
            "use a Markdown file with lines such as `- [ ] T1 Add the parser`, or have one written "
            f"with `agentkit plan --prompt-file {shlex.quote(source.path)}`"
        )
    dialect = choose_dialect(source)
    tasks = tuple(dialect.read(source))
    return Plan(
        path=source.path,
        slug=markdown_slug(source.path),
        format=dialect.format.reported_name,
        tasks=tasks,
        warnings=source.warnings(),
    )


def tick(source: Source, task: Task, done: bool) -> bytes | None:
    dialect, task_items = _structure(source.path, clear_ticks(source.text))
    return dialect.tick(source, task_items, task, done)


@lru_cache(maxsize=1)
def _structure(path: str, text_without_ticks: str) -> tuple[MarkdownReader, list[TaskItem]]:
    """Return a plan's dialect and task items. The cache serves every tick of a run."""
    source = Source(path, text_without_ticks.encode("utf-8-sig"))
    dialect = choose_dialect(source)
    return dialect, nest(dialect.task_items(source))


@gc_paused()
def choose_dialect(source: Source) -> MarkdownReader:
    """Choose by the file's place, or else by its content. The default is the native dialect."""
    candidates = formats.with_suffix(formats.MARKDOWN)
    for candidate in candidates:
        if candidate.owns_place(source.path):
            return _load(candidate)
    for candidate in candidates:
        dialect = _load(candidate)
        if dialect.resembles(source):
            return dialect
    return _load(formats.BY_NAME["native"])


@cache
def _load(plan_format: formats.Format) -> MarkdownReader:
    dialect: type[MarkdownReader] = plan_format.module().Dialect
    return dialect(plan_format)
