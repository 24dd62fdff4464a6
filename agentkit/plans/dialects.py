"""The Markdown formats, and which of them a file is in: by its place, or else by its content."""

from functools import lru_cache

from agentkit.core.paused_gc import in_bulk
from agentkit.core.plan.task import Task
from agentkit.plans.checklist import Checklist
from agentkit.plans.doflow import DoFlow
from agentkit.plans.kiro import Kiro
from agentkit.plans.markdown.entries import Entry, nested
from agentkit.plans.markdown.outline import unticked
from agentkit.plans.markdown.reader import Markdown
from agentkit.plans.native import Native
from agentkit.plans.openspec import OpenSpec
from agentkit.plans.source import Source
from agentkit.plans.speckit import SpecKit

_NATIVE = Native()
_DIALECTS = (DoFlow(), _NATIVE, Checklist(), Kiro(), SpecKit(), OpenSpec())
"""The first that claims a file has it. The native one also takes what none claims."""


class MarkdownFormat:
    """A dialect as a plan format. Only the dialects together can tell whose a file is."""

    def __init__(self, dialect: Markdown) -> None:
        self.name, self.places = dialect.name, dialect.places
        self.read = dialect.read

    def recognises(self, source: Source) -> bool:
        if source.path.lower().endswith((".json", ".jsonl", ".toml", ".yaml", ".yml")):
            return False
        return _dialect_of(source).name == self.name


MARKDOWN_FORMATS = tuple(map(MarkdownFormat, _DIALECTS))


def ticked(source: Source, task: Task, done: bool) -> bytes | None:
    dialect, entries = _layout(source.path, unticked(source.text))
    return dialect.tick(source, entries, task, done)


@lru_cache(maxsize=1)
def _layout(path: str, text: str) -> tuple[Markdown, list[Entry]]:
    source = Source(path, text.encode("utf-8-sig"))
    dialect = _dialect_of(source)
    return dialect, nested(dialect.entries(source))


@lru_cache(maxsize=1)
@in_bulk()
def _dialect_of(source: Source) -> Markdown:
    at_home = next((dialect for dialect in _DIALECTS if dialect.is_at_home(source)), None)
    return at_home or next((d for d in _DIALECTS if d.resembles(source)), _NATIVE)
