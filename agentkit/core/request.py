"""The options of one run, as the caller gave them. None defers to the task or the settings."""

from msgspec import Struct

from agentkit.core.grants import Grant
from agentkit.core.kinds import Mode
from agentkit.core.plan.planning import Planning


class RunRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    tasks: tuple[str, ...] = ()
    all: bool = False
    prompt: str | None = None
    title: str | None = None
    """The title of the prompt's task. Without one, the prompt's first line is the title."""
    plan: str | None = None
    tag: str | None = None
    jobs: int | None = None
    parallel: bool = False
    provider: str | None = None
    account: str | None = None
    model: str | None = None
    effort: str | None = None
    race: tuple[str, ...] = ()
    """The entrants, each `provider` or `provider:model`; or one item, with their number."""
    checks: tuple[str, ...] = ()
    attempts: int | None = None
    timeout: float | None = None
    onto: str | None = None
    start_from: str | None = None
    land: bool = True
    again: bool = False
    apart: bool = False
    """Treat the prompt as a new task, even if an earlier task had the same prompt."""
    reserve_tokens: int | None = None
    budget_tokens: int | None = None
    budget_usd: float | None = None
    idempotency_key: str | None = None
    notify: str | None = None
    startup_timeout: float = 90.0

    kind: str | None = None
    mode: Mode | None = None
    planning: Planning | None = None
    """Set by `plan`. The prompt then goes to a planner."""
    each: tuple[str, ...] = ()
    """Globs. The prompt becomes one task for each file that they match."""
    parent: str | None = None
    """The run of kind `orchestrate` that this run belongs to."""
    grant: Grant | None = None
    headless: bool = False
    tmux_session: str | None = None
    cluster: str | None = None
    allow_local: bool = False

    context: tuple[str, ...] = ()
    """Files or folders for every brief, relative to the folder that agentkit was called in."""
    embed: bool | None = None
    instructions: str | None = None
    """Text that is added to every brief."""
    tools: tuple[str, ...] = ()
    """The only tools that a worker is offered, by the provider's names for them."""
    isolate: bool | None = None
    forbidden: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    """`forbidden` and `required` are added to the lists in [gates]."""
    min_files: int | None = None
    min_lines: int | None = None

    @property
    def is_headless(self) -> bool:
        """Whether the request asks for a window in a detached tmux session."""
        return self.headless or self.tmux_session is not None
