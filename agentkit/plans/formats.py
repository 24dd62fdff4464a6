"""The table of plan formats. To add a format, write `readers/NAME.py` and add a row to `FORMATS`.

- A Markdown format's module defines `class Dialect(MarkdownReader)`. `kiro.py` is a small example.
- A data format's module defines the functions of `DataReader`. `ralph.py` is an example.
- A format with a file for each task defines those of `FolderReader`. `backlog.py` is an example.

A row holds all that is needed to find a plan, so a module is imported only to read one.
"""

from fnmatch import fnmatchcase
from importlib import import_module
from types import ModuleType
from typing import NamedTuple, Protocol

from agentkit.core.plan.task import Plan, Task
from agentkit.plans.plan_files import Edits, PlanFiles

MARKDOWN = ".md"
FOLDER = "/"
"""The suffix of a format whose plan is a folder and not a file."""

REQUIREMENT_DOCUMENTS = (
    *("intention/requirement.md", "requirements.md", "requirement.md", "spec.md", "bugfix.md"),
    *("prd.md", "proposal.md"),
)
USUAL_DOCUMENTS = (
    *REQUIREMENT_DOCUMENTS,
    *("design.md", "design/design.md", "design/specs.md", "specs.md", "plan.md"),
    *("data-model.md", "design/data-model.md", "research.md", "quickstart.md"),
)
_CONSTITUTION = ("/.specify/memory/constitution.md", "/memory/constitution.md")


class Format(NamedTuple):
    """A row of the table."""

    name: str
    """The name of the format's module."""
    suffix: str
    """`MARKDOWN`, `FOLDER`, or the suffix of a data file, such as ".json"."""
    places: tuple[str, ...] = ()
    """Globs for where such plans are kept, most usual first. A `*` stands for a feature's name."""
    documents: tuple[str, ...] = USUAL_DOCUMENTS
    """What workers should read: from the plan's folder or, after a slash, from the root."""
    writable: bool = False
    """For a format that is not Markdown: whether its module has `tick`."""
    tagged: bool = False
    """For a data format: whether one file can hold several plans, which `--tag` chooses among."""
    shares_places: bool = False
    """Whether other files are kept in its places too, so that only the content can tell."""
    piles_up: bool = False
    """Whether finished plans often stay unticked. One is then found only if there is no other."""
    reopens: bool = False
    """Whether a task that has landed is new work if it is open again, with another text."""
    variant_of: str | None = None
    """The format that plans of this row are reported as, if it is not `name`."""

    @property
    def is_ticked(self) -> bool:
        """Whether a task that lands is marked as done in the plan itself."""
        return self.suffix == MARKDOWN or self.writable

    @property
    def reported_name(self) -> str:
        """The value of `Plan.format`."""
        return self.variant_of or self.name

    def module(self) -> ModuleType:
        return import_module(f"agentkit.plans.readers.{self.name}")

    def is_usual_place(self, path: str) -> bool:
        """Whether `path` is one of this format's places, below the root or any subfolder."""
        return any(fnmatchcase(f"/{path}", f"*/{place}") for place in self.places)

    def owns_place(self, path: str) -> bool:
        """Whether a file at `path` has this format, whatever it holds."""
        return not self.shares_places and self.is_usual_place(path)


class DataReader(Protocol):
    """The module of a format that is one file, and not Markdown. Only `parse` is required."""

    def parse(self, path: str, data: bytes, tag: str | None) -> Plan:
        """Return the plan that `data` holds, or raise `UsageError`."""

    def tick(self, path: str, data: bytes, task: Task, done: bool, tag: str | None) -> bytes | None:
        """Return `data` with the task's status changed. Required if the format is `writable`."""

    def resembles(self, path: str, data: bytes) -> bool:
        """Whether `data` is in this format. Required if an earlier row has the same suffix."""


class FolderReader(Protocol):
    """The module of a format that has many files. `path` is its folder, or a part of that."""

    def holds(self, files: PlanFiles, path: str) -> bool:
        """Whether `path` is a plan of this format. Required except in the first such row."""

    def read(self, files: PlanFiles, path: str) -> Plan:
        """Return the plan, or raise `UsageError`. To be ticked, a task needs a `source`."""

    def tick(self, files: PlanFiles, task: Task, done: bool, summary: str) -> Edits:
        """Return the edits that change the task's status. Required if the format is `writable`."""


# A file in a format's usual place has that format. Elsewhere, the first Markdown dialect that it
# resembles wins, so put a new dialect above those that it could be mistaken for. The first data
# format with a suffix is the default for that suffix, so put a new data format last.
FORMATS = (
    Format("doflow", MARKDOWN, ("agent-docs/doflow/*/plan.md",)),
    Format("cursor", MARKDOWN, (".cursor/plans/*.md",), (), shares_places=True, piles_up=True),
    Format(
        "superpowers",
        MARKDOWN,
        ("docs/superpowers/plans/*.md", "docs/plans/*.md"),
        documents=(),
        shares_places=True,
        piles_up=True,
    ),
    Format("native", MARKDOWN),
    Format(
        "fix_plan",
        MARKDOWN,
        (
            ".ralph/fix_plan.md",
            ".ralph/@fix_plan.md",
            "ralph/fix_plan.md",
            "fix_plan.md",
            "@fix_plan.md",
        ),
        documents=("agent.md", "@agent.md", "specs"),
        variant_of="checklist",
    ),
    Format("checklist", MARKDOWN),
    Format("kiro", MARKDOWN, (".kiro/specs/*/tasks.md",)),
    Format(
        "speckit",
        MARKDOWN,
        ("specs/*/tasks.md", ".specify/specs/*/tasks.md"),
        documents=(*USUAL_DOCUMENTS, "contracts", *_CONSTITUTION),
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
    Format(
        "ralph",
        ".json",
        ("prd.json", "scripts/ralph/prd.json", "ralph/prd.json", ".ralph/prd.json"),
        documents=("progress.txt",),
        reopens=True,
        writable=True,
        shares_places=True,
    ),
    Format("beads", ".jsonl", (".beads/issues.jsonl", ".beads/beads.jsonl"), documents=()),
    Format("trellis", FOLDER, (".trellis/tasks",), documents=()),
    Format("gsd", FOLDER, (".planning",), (), writable=True, shares_places=True),
    Format(
        "backlog",
        FOLDER,
        ("backlog/tasks", ".backlog/tasks"),
        reopens=True,
        documents=(),
        writable=True,
        shares_places=True,
    ),
    Format(
        "bmad",
        FOLDER,
        ("_bmad-output/implementation-artifacts", "docs/sprint-artifacts", "docs/stories"),
        documents=("/_bmad-output/project-context.md", "/docs/project-context.md"),
        reopens=True,
        writable=True,
        shares_places=True,
    ),
)

BY_NAME = {plan_format.name: plan_format for plan_format in FORMATS}


def with_suffix(suffix: str) -> list[Format]:
    return [plan_format for plan_format in FORMATS if plan_format.suffix == suffix]


def is_markdown(name: str) -> bool:
    """Whether a plan of this format is one Markdown file."""
    return name in BY_NAME and BY_NAME[name].suffix == MARKDOWN


def row_of(name: str, path: str) -> Format | None:
    """Return the row of a plan that was reported as `name`. A prompt and GitHub have none."""
    variants = (row for row in FORMATS if row.variant_of == name and row.is_usual_place(path))
    return next(variants, BY_NAME.get(name))
