"""A plan and its tasks, whatever format they were read from."""

import hashlib

from msgspec import Struct

BLOCKED, CANCELLED, STARRED = "blocked", "cancelled", "starred"
"""The values of `Task.aside` that have rules of their own. Starred is a `[ ]*` box."""


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    text: str
    done: bool = False
    phase: str | None = None
    parent: str | None = None
    files: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    line: int | None = None

    numbered: bool = False
    """The plan gives no id; `id` is the task's position, which changes as the plan does."""
    repeat: int = 0
    """How many tasks above this one have the same id or, if it is numbered, the same text."""
    namespace: str | None = None
    """Where ids are reused, whose this one is: a Task Master tag's, or a Trellis folder's."""
    phase_rank: int = 0
    """Its phase's place in the whole plan, which a selection of tasks would not show."""
    parallel: bool = False
    """May run beside its neighbours."""
    own_order: bool = False
    """Waits for `depends_on` alone, whatever its phase and position."""

    optional: bool = False
    """Runs only when named: optional, deferred or cancelled, or the child of a done parent."""
    aside: str | None = None
    """Why it is optional, in words that can follow "which is", such as "deferred"."""
    earlier_wave: tuple[str, ...] = ()
    """Those of `depends_on` that only the order of waves puts there."""
    group: bool = False
    """Has subtasks. They are dispatched; it is not."""
    ambiguity: str | None = None
    """Why the task cannot run as things stand, such as a duplicate id."""
    mentions: tuple[str, ...] = ()
    """Paths in its text. They keep tasks apart, as `files` do, but never bound a task."""
    context: tuple[str, ...] = ()
    """Files or folders that its worker should read, relative to the checkout's root."""
    lineage: tuple[str, ...] = ()
    """For a subtask that is about to run, the texts of its parents, outermost first."""

    checks: tuple[str, ...] = ()
    provider: str | None = None
    account: str | None = None
    model: str | None = None
    effort: str | None = None
    attempts: int | None = None
    timeout: float | None = None
    owner: str | None = None
    acceptance: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return self.text.partition("\n")[0].strip()

    @property
    def paths(self) -> tuple[str, ...]:
        """All that it may touch. Tasks whose paths overlap do not run together."""
        return self.files + self.mentions

    @property
    def stated_dependencies(self) -> tuple[str, ...]:
        by_wave = set(self.earlier_wave)
        return tuple(name for name in self.depends_on if name not in by_wave)

    @property
    def text_hash(self) -> str:
        return hashlib.sha256(self.text.encode("utf-8", "replace")).hexdigest()[:16]

    @property
    def key(self) -> str:
        """What names this task in its plan for good: its id, or else its text's hash."""
        if not self.numbered:
            name = self.id.casefold() + (f"#{self.repeat + 1}" if self.repeat else "")
        else:
            name = f"{self.text_hash}-{self.repeat + 1}" if self.repeat else self.text_hash
        return f"{self.namespace}:{name}" if self.namespace else name


class Plan(Struct, frozen=True, kw_only=True):
    path: str
    """Relative to the checkout's root, with forward slashes."""
    slug: str
    format: str
    tasks: tuple[Task, ...]
    warnings: tuple[str, ...] = ()
    tag: str | None = None
    """Which of a file's several graphs this is, where it is not the usual one."""
    close_command: str | None = None
    """For a plan that is never written: what to run with the ids that have landed."""
