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
    source: str | None = None
    """The task's own file, in a plan that has a file for each task."""

    numbered: bool = False
    """The plan gives no id; `id` is the task's position, which changes as the plan does."""
    repeat: int = 0
    """How many tasks above this one have the same id or, if it is `numbered`, the same text."""
    namespace: str | None = None
    """What tells the task from others that reuse its id, such as its Task Master tag."""
    phase_rank: int = 0
    """The position of the task's phase in the whole plan, which a selection would not show."""
    parallel: bool = False
    """The task may run at the same time as its neighbours in the plan."""
    own_order: bool = False
    """The task waits only for `depends_on`, whatever its phase and position."""
    needs_earlier: bool = False
    """The task builds on those above it in its phase, so it is skipped if one of them fails."""

    optional: bool = False
    """The task runs only when named: it is optional, deferred, cancelled, or its parent is done."""
    aside: str | None = None
    """Why the task is optional, in words that can follow "which is", such as "deferred"."""
    earlier_wave: tuple[str, ...] = ()
    """The ids in `depends_on` that are there only because they are in an earlier wave."""
    group: bool = False
    """The task has subtasks, which are dispatched in its place."""
    ambiguity: str | None = None
    """Why the task cannot run until the user acts, such as a duplicate id or a missing approval."""
    has_estimated_files: bool = False
    """`files` is another tool's forecast. Changing none of them is flagged, and does not fail."""
    mentions: tuple[str, ...] = ()
    """The paths in the task's text. Like `files` they keep tasks apart, but they set no scope."""
    context: tuple[str, ...] = ()
    """Files or folders that its worker should read, relative to the checkout's root."""
    lineage: tuple[str, ...] = ()
    """The texts of the larger work, outermost first: the plan's header, and the task's parents.

    The parents are added when a subtask is about to run.
    """
    closes: str | None = None
    """For a GitHub issue, how a commit names it: `#12` or `acme/shop#12`."""

    checks: tuple[str, ...] = ()
    changes_tests: bool = False
    """The task says `tests: change`, so it may change what the existing tests expect."""
    provider: str | None = None
    account: str | None = None
    model: str | None = None
    effort: str | None = None
    race: tuple[str, ...] = ()
    """The lineup of the task's race, as `agentkit.core.race.lineup` parses it."""
    entrant: str | None = None
    """For one attempt, the item of a lineup that does it. This overrides flags and other keys."""
    attempts: int | None = None
    timeout: float | None = None
    owner: str | None = None
    acceptance: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return self.text.partition("\n")[0].strip()

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths that the task may change. Tasks whose paths overlap do not run together."""
        return self.files + self.mentions

    @property
    def stated_dependencies(self) -> tuple[str, ...]:
        """The dependencies that the plan states, without those that only waves imply."""
        by_wave = set(self.earlier_wave)
        return tuple(name for name in self.depends_on if name not in by_wave)

    @property
    def text_hash(self) -> str:
        return hashlib.sha256(self.text.encode("utf-8", "replace")).hexdigest()[:16]

    @property
    def key(self) -> str:
        """The task's permanent name in its plan: its id or, if it has none, its text's hash."""
        if self.numbered:
            name, separator = self.text_hash, "-"
        else:
            name, separator = self.id.casefold(), "#"
        if self.repeat:
            name += f"{separator}{self.repeat + 1}"
        return f"{self.namespace}:{name}" if self.namespace else name


class Plan(Struct, frozen=True, kw_only=True):
    path: str
    """Relative to the checkout's root, with forward slashes. Or `github:LABEL`."""
    slug: str
    format: str
    tasks: tuple[Task, ...]
    warnings: tuple[str, ...] = ()
    tag: str | None = None
    """Which of the file's several task lists this is. None for the default one."""
    close_command: str | None = None
    """For a plan that agentkit never writes: the command to run with the ids that have landed."""
