"""Every setting, with its default. `agentkit.settings` reads them from files.

`./dev docs` copies each setting's docstring to docs/reference.md. A last sentence that starts with
"Default:" is shown there in place of the field's default value.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

MAX_DOLLARS = 1_000_000

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Dollars = Annotated[float, Meta(gt=0, le=MAX_DOLLARS)]
Duration = Annotated[str, Meta(description="duration")]
"""A length of time such as 90s, 20m or 2h, which `agentkit.core.units` parses."""


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class RunSettings(Section, frozen=True):
    provider: str | None = None
    """The default provider.

    Default: the first supported agent CLI on `PATH`, or else the only provider in your settings.
    """
    model: str | None = None
    """The model for the run's provider. Default: the provider's own."""
    effort: str | None = None
    """The reasoning effort for that provider. Default: the provider's own."""
    fallback: tuple[str, ...] = ()
    """Providers to use when a task's account is unavailable, such as `codex` or `claude:work`."""
    warm: Count = 2
    """How many ACP agents are started in advance."""
    warm_idle: Duration = "10m"
    """When an idle ACP agent is stopped."""
    jobs: Positive = 4
    """How many workers run at once."""
    check_jobs: Positive | None = None
    """How many tasks are checked in parallel. Default: `run.jobs`."""
    attempts: Positive = 2
    """How many attempts each task gets."""
    race_on_retry: tuple[str, ...] = ()
    """The entrants that [race](races.md) for a task once its first attempt has failed."""
    timeout: Duration = "60m"
    """The time limit for each turn and each check."""
    checks: tuple[str, ...] = ()
    """Commands that must exit 0, run by `sh` in the worktree; `[]` for none. Default: detected."""
    snapshot_every: Duration = "3m"
    """How often a running worker's files are saved."""
    silence: Duration = "10m"
    """How long a worker may be silent before it is flagged."""
    max_wait: Duration = "8h"
    """The longest wait for a rate limit or an outage to end."""
    on_question: Literal["wait", "recommended"] = "wait"
    """A question waits for you (`wait`), or gets the worker's own choice (`recommended`)."""
    question_wait: Duration = "10m"
    """How long you have to answer before that recommendation is taken. It may be `0s`."""
    onto: str | None = None
    """The branch that tasks land on, as `--onto`. Default: the current branch."""
    reserve_tokens: Positive | None = None
    """The most tokens for each attempt, as `--reserve-tokens`."""
    budget_tokens: Positive | None = None
    """The most tokens for each run, as `--budget-tokens`."""
    budget_usd: Dollars | None = None
    """The most US dollars for each run, as `--budget-usd`."""
    notify: str | None = None
    """A command to run for each question and when a run ends, as `--notify`; `none` for none.

    Default: a desktop notification, in a run started with `--detach`.
    """


class ReviewSettings(Section, frozen=True):
    provider: str | None = None
    """The provider that gives a second opinion before each task lands. Default: no reviewer."""
    account: str | None = None
    """The reviewer's account. Default: that provider's."""
    model: str | None = None
    """The reviewer's model. Default: that provider's."""
    effort: str | None = None
    """The reviewer's reasoning effort. Default: that provider's."""


class PlanSettings(Section, frozen=True):
    path: str | None = None
    """The plan: a file, a folder or `github:LABEL`. Default: detected."""


class GateSettings(Section, frozen=True):
    scope: Literal["report", "enforce"] = "report"
    """Changes outside a task's `files` are listed (`report`), or fail the task (`enforce`)."""
    forbidden: tuple[str, ...] = ()
    """Paths that no task may change, besides `.agentkit.toml` and `.agentkit/`."""
    required: tuple[str, ...] = ()
    """Paths that every task must change."""
    min_files: Count = 1
    """The fewest files that a task must change."""
    min_lines: Count = 0
    """The fewest lines that a task must change."""
    allow_markers: tuple[str, ...] = ()
    """Files that may contain conflict markers."""


class SecretSettings(Section, frozen=True):
    allow: tuple[str, ...] = ()
    """Regular expressions for values that are not secrets."""
    allow_paths: tuple[str, ...] = ()
    """Paths that the secret gate skips."""


class WorktreeSettings(Section, frozen=True):
    root: str | None = None
    """Where worktrees are created.

    Default: `.agentkit/dispatch-worktrees`, or for a Node project a folder under
    `$XDG_STATE_HOME/agentkit`.
    """
    copy: tuple[str, ...] = ()
    """Ignored files to copy into each worktree, never committed. Default: detected."""
    keep: tuple[str, ...] = ()
    """Paths that stay in a worktree between tasks. Default: detected."""
    setup: str | None = None
    """A command that runs once in each worktree. Default: detected."""
    setup_inputs: tuple[str, ...] = ()
    """`setup` runs again when one of these files changes. Default: detected."""


class AccountSettings(Section, frozen=True):
    home: str | None = None
    """The account's home folder. A relative path starts at `~`."""
    enabled: bool = True
    """Whether the account may be used."""
    jobs: Positive | None = None
    """How many workers may use the account at once, in all your runs."""
    model: str | None = None
    """The account's model."""
    effort: str | None = None
    """The account's reasoning effort."""


class ProviderSettings(Section, frozen=True):
    command: tuple[str, ...] = ()
    """Your own worker: a program and its arguments, one item each."""
    acp: tuple[str, ...] = ()
    """Like `command`, for a program that speaks ACP."""
    credentials: tuple[str, ...] = ()
    """The environment variables with that program's keys. Checks do not get them."""
    account: str | None = None
    """The provider's default account."""
    auth: Literal["login", "key"] = "login"
    """What pays if there is both a login and an API key in the environment."""
    accounts: dict[str, AccountSettings] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    """A table from logical names, such as `reviewer`, to this provider's models."""
    isolate: bool = False
    """Whether the agent CLI starts without your own extensions and rules."""
    compact_after: Duration | None = None
    """Compact a session before resuming it, if it was idle this long. Default: never."""
    model: str | None = None
    """The provider's model."""
    effort: str | None = None
    """The provider's reasoning effort."""
    bypass_sandbox: bool = False
    """Turn off the provider's own sandbox and permission checks, but not agentkit's sandbox."""
    check_version: bool = True
    """Whether to refuse an agent CLI that is older than the oldest version known to work."""


class EnvSettings(Section, frozen=True):
    passed: tuple[str, ...] = field(default=(), name="pass")
    """Environment variables that workers get even though they look secret."""


class SandboxSettings(Section, frozen=True):
    mode: Literal["auto", "require", "off"] = "auto"
    """`auto` uses a sandbox if available, `require` refuses to run without one, `off` uses none."""
    write: tuple[str, ...] = ()
    """More paths that sandboxed commands may write."""
    hide: tuple[str, ...] = ()
    """More paths that sandboxed commands may not read."""


class ContextSettings(Section, frozen=True):
    embed: bool = True
    """Whether a brief includes the committed documents beside the plan, or only names them."""


class HookSettings(Section, frozen=True):
    install: bool = True
    """Whether `run` and `init` install a missing drain hook."""
    pre_push: Literal["warn", "refuse"] = "warn"
    """`refuse` stops a push of commits that `verify` rates `altered`; `warn` allows it."""


class CommitSettings(Section, frozen=True):
    subject: str | None = None
    """A template for commit subjects, with `{id}`, `{title}`, `{phase}` and `{slug}`.

    Default: the worker's subject, `{id}: {title}`, or another form that your git hooks accept.
    """


class ClusterSettings(Section, frozen=True):
    address: str | None = None
    """The scheduler's address. Default: no cluster."""
    tls: str | None = None
    """The folder with the certificates. Default: `cluster` beside your user settings file."""
    send_copies: bool = False
    """Whether the files of `worktree.copy` and `.worktreeinclude` are sent to the hosts."""
    patience: Duration = "2m"
    """How long to wait for a host that does not answer, or for a task to find a host."""


class Settings(Section, frozen=True):
    version: Literal[1] = 1
    """The file format's version."""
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
