"""The table of plan formats. To add a format, write `plans/NAME.py` and add a row to `FORMATS`.

- A Markdown format's module defines `class Dialect(MarkdownReader)`. `kiro.py` is a small example.
- A data format's module defines the functions of `DataReader`. `beads.py` is an example.

A row holds all that is needed to find a plan, so a module is imported only to read one.
"""

from fnmatch import fnmatchcase
from importlib import import_module
from types import ModuleType
from typing import NamedTuple, Protocol

from agentkit.core.plan.task import Plan, Task

MARKDOWN = ".md"
FOLDER = "/"
"""The suffix of Trellis, whose plan is a folder and not a file."""

REQUIREMENT_DOCUMENTS = (
    *("intention/requirement.md", "requirements.md", "requirement.md", "spec.md", "bugfix.md"),
    *("prd.md", "proposal.md"),
)
USUAL_DOCUMENTS = (
    *REQUIREMENT_DOCUMENTS,
    *("design.md", "design/design.md", "design/specs.md", "specs.md", "plan.md"),
    *("data-model.md", "design/data-model.md", "research.md", "quickstart.md"),
)


class Format(NamedTuple):
    """A row of the table."""

    name: str
    """The value of `Plan.format`, and the name of the format's module."""
    suffix: str
    """`MARKDOWN`, `FOLDER`, or the suffix of a data file, such as ".json"."""
    places: tuple[str, ...] = ()
    """Globs for where such plans are kept, most usual first. A `*` stands for a feature's name."""
    documents: tuple[str, ...] = USUAL_DOCUMENTS
    """The files and folders that workers should read, relative to the plan's folder."""
    writable: bool = False
    """For a data format: whether its module has `tick`. Markdown is always ticked."""
    tagged: bool = False
    """For a data format: whether one file can hold several plans, which `--tag` chooses among."""

    @property
    def is_ticked(self) -> bool:
        """Whether a task that lands is marked as done in the plan itself."""
        return self.suffix == MARKDOWN or self.writable

    def module(self) -> ModuleType:
        return import_module(f"agentkit.plans.{self.name}")

    def is_usual_place(self, path: str) -> bool:
        """Whether `path` is one of this format's places, below the root or any subfolder."""
        return any(fnmatchcase(f"/{path}", f"*/{place}") for place in self.places)


class DataReader(Protocol):
    """The module of a format that is not Markdown. Only `parse` is always required."""

    def parse(self, path: str, data: bytes, tag: str | None) -> Plan:
        """Return the plan that `data` holds, or raise `UsageError`."""

    def tick(self, path: str, data: bytes, task: Task, done: bool, tag: str | None) -> bytes | None:
        """Return `data` with the task's status changed. Required if the format is `writable`."""

    def resembles(self, path: str, data: bytes) -> bool:
        """Whether `data` is in this format. Required if an earlier row has the same suffix."""


# A file in a format's usual place has that format. Elsewhere, the first Markdown dialect that it
# resembles wins, so put a new dialect above those that it could be mistaken for. The first data
# format with a suffix is the default for that suffix, so put a new data format last.
FORMATS = (
    Format("doflow", MARKDOWN, ("agent-docs/doflow/*/plan.md",)),
    Format("native", MARKDOWN),
    Format("checklist", MARKDOWN),
    Format("kiro", MARKDOWN, (".kiro/specs/*/tasks.md",)),
    Format(
        "speckit",
        MARKDOWN,
        ("specs/*/tasks.md", ".specify/specs/*/tasks.md"),
        documents=(*USUAL_DOCUMENTS, "contracts"),
    ),
    Format("openspec", MARKDOWN, ("openspec/changes/*/tasks.md",), (*USUAL_DOCUMENTS, "specs")),
    Format(
        "taskmaster",
        ".json",
        (".taskmaster/tasks/tasks.json", "tasks/tasks.json"),
        documents=("../docs/prd.md", "../docs/prd.txt", "../scripts/prd.txt"),
        writable=True,
        tagged=True,
    ),
    Format("beads", ".jsonl", (".beads/issues.jsonl", ".beads/beads.jsonl"), documents=()),
    Format("trellis", FOLDER, (".trellis/tasks",), documents=()),
)

BY_NAME = {plan_format.name: plan_format for plan_format in FORMATS}


def with_suffix(suffix: str) -> list[Format]:
    return [plan_format for plan_format in FORMATS if plan_format.suffix == suffix]
