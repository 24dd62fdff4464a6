"""Every setting, with its default. `agentkit.settings` reads them from files."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Duration = Annotated[str, Meta(description="duration")]
"""A length of time such as 90s, 20m or 2h, which `agentkit.core.units` parses."""


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class RunSettings(Section, frozen=True):
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    fallback: tuple[str, ...] = ()
    """The providers to use when a task's own is unavailable, such as `codex` or `claude:work`."""
    warm: Count = 2
    """How many ACP agents may be started ahead of their tasks."""
    warm_idle: Duration = "10m"
    jobs: Positive = 4
    check_jobs: Positive | None = None
    """How many tasks are checked at once. By default, as many as there are jobs."""
    attempts: Positive = 2
    timeout: Duration = "60m"
    checks: tuple[str, ...] = ()
    snapshot_every: Duration = "3m"
    silence: Duration = "10m"
    max_wait: Duration = "8h"


class ReviewSettings(Section, frozen=True):
    provider: str | None = None
    """The provider that reviews each diff before it lands. None turns the review off."""
    account: str | None = None
    model: str | None = None
    effort: str | None = None


class PlanSettings(Section, frozen=True):
    path: str | None = None


class GateSettings(Section, frozen=True):
    scope: Literal["report", "enforce"] = "report"
    forbidden: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    min_files: Count = 1
    min_lines: Count = 0
    allow_markers: tuple[str, ...] = ()
    """Files that may hold conflict markers, such as a manual about git."""


class SecretSettings(Section, frozen=True):
    allow: tuple[str, ...] = ()
    """Regular expressions for values that are not secrets."""
    allow_paths: tuple[str, ...] = ()


class WorktreeSettings(Section, frozen=True):
    root: str | None = None
    copy: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    setup: str | None = None
    setup_inputs: tuple[str, ...] = ()


class AccountSettings(Section, frozen=True):
    home: str | None = None
    enabled: bool = True
    jobs: Positive | None = None
    model: str | None = None
    effort: str | None = None


class ProviderSettings(Section, frozen=True):
    command: tuple[str, ...] = ()
    acp: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()
    """The variables with a `command` or `acp` program's keys. Checks do not get them."""
    account: str | None = None
    """The account for tasks that name none."""
    accounts: dict[str, AccountSettings] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    """The model that each logical name, such as `reviewer`, stands for."""
    isolate: bool = False
    compact_after: Duration | None = None
    model: str | None = None
    effort: str | None = None
    bypass_sandbox: bool = False


class EnvSettings(Section, frozen=True):
    passed: tuple[str, ...] = field(default=(), name="pass")


class SandboxSettings(Section, frozen=True):
    mode: Literal["auto", "require", "off"] = "auto"
    write: tuple[str, ...] = ()
    """Further paths that workers, checks, `setup` and hooks may write."""
    hide: tuple[str, ...] = ()
    """Further paths that they may not read."""


class ContextSettings(Section, frozen=True):
    embed: bool = True
    """Whether a brief holds committed documents, or only names them."""


class HookSettings(Section, frozen=True):
    install: bool = True
    """Whether `run` installs a provider's missing drain hook."""
    pre_push: Literal["warn", "refuse"] = "warn"


class CommitSettings(Section, frozen=True):
    subject: str | None = None
    """A template. Without one, agentkit finds a subject that the repository's hooks accept."""


class ClusterSettings(Section, frozen=True):
    address: str | None = None
    tls: str | None = None
    """The folder with the certificates."""
    send_copies: bool = False
    """Whether the files of [worktree] copy go to the hosts."""
    patience: Duration = "2m"
    """How long to wait for a silent host, and for a task to find a host."""


class Settings(Section, frozen=True):
    version: Literal[1] = 1
    run: RunSettings = RunSettings()
    plan: PlanSettings = PlanSettings()
    context: ContextSettings = ContextSettings()
    gates: GateSettings = GateSettings()
    review: ReviewSettings = ReviewSettings()
    secrets: SecretSettings = SecretSettings()
    worktree: WorktreeSettings = WorktreeSettings()
    providers: dict[str, ProviderSettings] = field(default_factory=dict)
    hooks: HookSettings = HookSettings()
    commit: CommitSettings = CommitSettings()
    env: EnvSettings = EnvSettings()
    sandbox: SandboxSettings = SandboxSettings()
    cluster: ClusterSettings = ClusterSettings()
