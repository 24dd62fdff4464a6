"""The base class of every provider, and the types that it exchanges with the engine."""

import os
import re
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from msgspec import Struct

from agentkit.core.errors import UsageError
from agentkit.core.states import Failure
from agentkit.providers.abilities import Abilities
from agentkit.providers.config_files import read_config
from agentkit.providers.mcp_options import McpClient
from agentkit.providers.options import names_matching
from agentkit.providers.own_files import ProviderFiles
from agentkit.providers.payment import payer
from agentkit.providers.payment.clouds import Cloud
from agentkit.providers.payment.payer import Auth, Means, Payer, Purchase, set_in

_Config = TypeVar("_Config")

_TOOL_NAME = re.compile(r"\w[\w.:/-]*")


class Launch(Struct, frozen=True):
    """The options for one turn. None leaves an option to the provider."""

    model: str | None = None
    effort: str | None = None
    session: str | None = None
    """The id of the session to resume."""
    bypass_sandbox: bool = False
    confined: bool = False
    """agentkit's sandbox is in force. A provider's own sandbox cannot start inside it."""
    trusted: bool = False
    """The user has told the CLI to trust the checkout, so it may trust the slot."""
    inherited: tuple[str, ...] = ()
    """The CLI's options that carry the checkout's settings over to the slot."""
    isolate: bool = False
    """Run without the user's own extensions and rules."""
    read_only: bool = False
    """Let the worker read and search, but not write. This overrides `bypass_sandbox`."""
    answers_in_file: bool = False
    """A worker that only reads has a file to write. agentkit's sandbox can allow just that."""
    tools: tuple[str, ...] = ()
    """The only tools to offer. Empty means all tools."""
    max_cost: float | None = None
    """The dollars at which the turn is to end, for a CLI that reports its cost only at the end."""
    folder: str = ""
    """A private folder for this turn. It exists by the time the command runs."""
    standing_rules: str = ""
    """What the worker must still know after a compaction. Hooks get it as AGENTKIT_RULES."""
    own_sandbox: tuple[str, ...] = ()
    """The CLI's options that let the project's checks run in its own sandbox."""


class Origin(NamedTuple):
    """A slot, and the checkout that it was made from."""

    checkout: Path
    slot: Path


class Compaction(NamedTuple):
    """A command that shortens a session's history. It runs in a turn's folder and environment."""

    argv: list[str]
    stdin: str


class Usage(Struct, frozen=True):
    """The tokens and money that a turn or a session has used."""

    tokens: int = 0
    """Input and output, without the cached input that every request reads again."""
    cost: float | None = None
    """In US dollars, where the provider reports it."""
    measured: bool = False
    """Whether the provider reported the tokens."""

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.tokens + other.tokens,
            sum(costs) if costs else None,
            self.measured or other.measured,
        )


class TurnEnding(NamedTuple):
    """How a turn ended."""

    text: str
    """The worker's final message."""
    failure: Failure | None


class Transcript(Protocol):
    """Parses the output of one turn, in bounded memory. The text that it returns is unmasked."""

    action: str | None
    """The latest thing that the worker did, in one line."""
    usage: Usage
    """The usage of this turn alone. It grows during the turn if the provider streams it."""
    fatal: Failure | None
    """Set as soon as the turn cannot succeed, so that the engine can stop it early."""

    @property
    def warning(self) -> str | None:
        """A warning that events of an unknown kind or shape were skipped, if any were."""

    @property
    def session(self) -> str | None: ...

    def feed(self, line: str) -> str | None:
        """Parse one line of stdout or stderr, which may be truncated. Return text for the log."""

    def finish(self, exit_code: int) -> TurnEnding:
        """Return how the turn ended. A negative code is a signal, and 0 does not prove success."""


class HookStatus(Struct, frozen=True):
    file: str
    installed: bool
    trusted: bool | None
    """None where the provider runs every hook that it finds."""
    problem: str | None
    """Why the hook will not run, other than that it is not installed."""
    outdated: bool = False
    """Whether it is an older agentkit's, which steers workers but tells no session of its runs."""


class DrainHook(Protocol):
    """Installs agentkit's drain hook in the provider's home that `env` selects."""

    def status(self, env: Mapping[str, str]) -> HookStatus:
        """Return the hook's status. This only reads files, so every run can afford it."""

    def install(self, env: Mapping[str, str]) -> bool:
        """Install the hook. Return whether anything changed."""

    def uninstall(self, env: Mapping[str, str]) -> bool:
        """Remove the hook. Return whether anything changed."""


class Provider(ABC):
    """An agent CLI: how to start it, how to read its output, and where it keeps its settings.

    A subclass sets `name` and `program`, and implements the three abstract methods. `argv` must
    call `_tools` or `_refuse_tools`, so that a list of tools is never ignored. Everything else has
    a default that suits a program with no special features.
    """

    name: str
    program: str
    tested_version: str | None = None
    """The version that agentkit's tests run. None for a program that the settings define."""
    abilities = Abilities()
    effort_levels: tuple[str, ...] = ()
    """The values that `Launch.effort` may have."""
    needs_report = True
    """Whether a turn that ends without a report has failed."""
    stop_signal: int = signal.SIGTERM
    """The signal that asks the CLI to end a turn early."""

    home_variable: str | None = None
    """The environment variable that selects the CLI's home folder, and so its account."""
    default_home = ""
    """The home folder when that variable is unset, relative to HOME."""
    login_name: str | None = None
    """The file in the home folder that holds the login."""
    login_variables: tuple[str, ...] = ()
    """The variables that hold a login. The CLI prefers them to the file."""
    key_variables: tuple[str, ...] = ()
    """The variables that hold an API key, the CLI's favourite first."""
    auth: Auth = "login"
    """What pays if there is both a login and a key."""
    needs_option_for_key = False
    """Whether a key beats the login only with an option, which a configured command lacks."""
    saves_login_in_place = False
    """Whether it saves its login with no lock or temporary file beside the real file."""
    settings_names: tuple[str, ...] = ()
    """The paths in the home folder for `ProviderFiles.settings`."""
    local_settings_name: str | None = None
    """The file in a checkout for the user's own settings, if it can choose a cloud."""
    state_variables: tuple[str, ...] = ()
    """The variables that move a part of the CLI's state out of its home, to another folder."""
    credential_patterns: tuple[str, ...] = ()
    """Globs for the secret variables that the CLI needs. Other providers do not get them."""
    session_variables: tuple[str, ...] = ()
    """Globs for the variables that the CLI sets for its tools. No worker inherits them."""
    session_id_variables: tuple[str, ...] = ()
    """The variables in which its shell gets the session id that its hooks get, the best first."""
    shell_variables: tuple[tuple[str, str], ...] = ()
    """The variables that keep the CLI from reading the user's shell start-up files."""

    other_names: tuple[str, ...] = ()
    """The other names that run the CLI: its npm package, and its ACP adapters."""
    wrapped: "Wrapped | None" = None
    """For a provider from the settings, the built-in CLI that it runs. It uses that CLI's files."""

    mcp_client: McpClient | None = None
    """How to register agentkit's MCP server with the CLI. None if agentkit cannot."""
    skills_folder = ".agents"
    """The folder of a repository in which the CLI looks for `skills/`."""

    @abstractmethod
    def argv(self, launch: Launch) -> list[str]:
        """Return the command for a turn. The command reads the brief from stdin."""

    @abstractmethod
    def interface(self, launch: Launch, brief: str) -> list[str]:
        """Return the command for an interactive session. `brief` is a file in the worktree."""

    @abstractmethod
    def transcript(self, spent: Usage, folder: str = "") -> Transcript:
        """Return a parser for a turn's output.

        `spent` is what the session used before this turn, and `folder` is `Launch.folder`.
        """

    @property
    def hook(self) -> DrainHook | None:
        """The installer of the drain hook. None if the CLI has no hooks."""
        return None

    def session_of_mcp_call(self, meta: Mapping[str, object]) -> object:
        """Return the session id in an MCP call's `_meta`, if this CLI made the call."""
        return None

    def session_of_process(self, pid: int, env: Mapping[str, str]) -> str | None:
        """Return the id of the session that a running CLI is in, if the CLI records it."""
        return None

    def compaction(self, launch: Launch) -> Compaction | None:
        """Return the command that compacts `launch.session`, if the CLI has one."""
        return None

    def inherit(self, launch: Launch, origin: Origin, env: Mapping[str, str]) -> Launch:
        """Return `launch` with the trust and the settings that the user has given the checkout.

        A slot has a git dir of its own, so a CLI takes it for an unrelated repository.
        """
        return launch

    def in_checkout(self, launch: Launch, checkout: Path, env: Mapping[str, str]) -> Launch:
        """Return `launch` for a worker in the checkout itself, which has nothing to inherit."""
        return launch

    def cloud_variables(self, file: Path) -> dict[str, str]:
        """Return the variables with which a settings file chooses a cloud, if it chooses one."""
        return {}

    def own_sandbox_options(
        self, origin: Origin, env: Mapping[str, str], writable: Callable[[], Sequence[str]]
    ) -> list[str]:
        """Return `Launch.own_sandbox`, for a CLI whose own sandbox is on by default.

        `writable` creates and returns the paths that the checks write outside the worktree.
        """
        return []

    def credentials(self, env: Mapping[str, str]) -> set[str]:
        """Return the names of the variables in `env` that hold this provider's credentials."""
        names = names_matching(env, self.credential_patterns)
        names |= self._configured_credentials(env) & env.keys()
        if cloud := self._cloud(env):
            names |= names_matching(env, cloud.credential_patterns)
        if self.wrapped and self.auth == "key":
            names |= self.wrapped.cli.credentials({**env, **self.wrapped.variables}) & env.keys()
        return names

    def payer(self, env: Mapping[str, str], purchase: Purchase) -> Payer | None:
        """Return what pays for a worker that has `env`. None if no login or key was found.

        Raises `UsageError` if the settings ask for a key, and there is none.
        """
        cli, own = self.wrapped or (self, {})
        if keys := set_in(own, cli.key_variables):
            return Payer("key", f"the {keys[0]} in its command pays")
        means = cli._means({**env, **own}, purchase)
        if self.wrapped and self.auth == "key" and means.login and cli.needs_option_for_key:
            raise UsageError(
                "invalid-setting",
                f"providers.{self.name}.auth: in a command of your own, {cli.name} uses its login",
                f"use the built-in provider {cli.name}, or log out of it",
            )
        chosen = payer.choose(means, self.auth)
        if chosen is None and self.auth == "key" and cli.tested_version:
            raise payer.missing_key(self.name, next(iter(cli.key_variables), None))
        return chosen

    def saved_login(self, env: Mapping[str, str]) -> Auth | None:
        """Return whether the CLI has saved a login or a key, as the shape of its file shows."""
        file = self.login_file(env)
        if file is None or not os.path.exists(file):
            return None
        can_be_read = file.is_file() and os.access(file, os.R_OK)
        return self._kind_of_login(file) if can_be_read else "login"

    def home(self, env: Mapping[str, str]) -> Path | None:
        """Return the CLI's home folder. None if neither `home_variable` nor HOME is set."""
        if self.home_variable and env.get(self.home_variable):
            return Path(env[self.home_variable])
        if env.get("HOME"):
            return Path(env["HOME"], self.default_home)
        return None

    def files(self, env: Mapping[str, str]) -> ProviderFiles:
        """Return the CLI's files for the account that `env` selects."""
        if self.wrapped:
            return self.wrapped.cli.files({**env, **self.wrapped.variables})
        home = self.home(env)
        if home is None or not self.default_home:
            return ProviderFiles()
        return self._with_cloud_login(self._files_in(home, env), env)

    def confined_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that the CLI needs inside agentkit's sandbox, besides `env`."""
        return self.wrapped.cli.confined_variables(env) if self.wrapped else {}

    def login_file(self, env: Mapping[str, str]) -> Path | None:
        """Return the file that holds the login, whether it exists or not."""
        home = self.home(env)
        if home is None or self.login_name is None:
            return None
        return home / self.login_name

    def _kind_of_login(self, file: Path) -> Auth | None:
        """Return what the login file holds. A CLI may create it before any login."""
        return "login"

    def _means(self, env: Mapping[str, str], purchase: Purchase) -> Means:
        """Return the ways in which the CLI could pay."""
        saved, file = self.saved_login(env), self.login_file(env)
        logins = [f"the login in {name}" for name in set_in(env, self.login_variables)]
        if saved == "login":
            logins.append(f"the login in {file}")
        return Means(
            login=next(iter(logins), None),
            keys=set_in(env, self.key_variables),
            saved_key=f"the key in {file}" if saved == "key" else None,
        )

    def _cloud(self, env: Mapping[str, str]) -> Cloud | None:
        """Return the cloud that the user has set the CLI to use. A repository cannot choose one."""
        return None

    def _with_cloud_login(self, files: ProviderFiles, env: Mapping[str, str]) -> ProviderFiles:
        cloud = self._cloud(env)
        if cloud is None:
            return files
        folder = cloud.folder(env)
        renewed = filter(os.path.isdir, (folder / name for name in cloud.renewed))
        return files._replace(state=(*files.state, *renewed), private=(*files.private, folder))

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        """Return the files of a CLI that keeps them in its home."""
        settings = tuple(home / name for name in self.settings_names)
        moved = (Path(env.get(name, "")) for name in self.state_variables)
        state = (home, *filter(Path.is_absolute, moved))
        return ProviderFiles(state=state, private=state, settings=settings)

    def _configured_credentials(self, env: Mapping[str, str]) -> set[str]:
        """Return the names of any other variables that the CLI is configured to take keys from."""
        return set()

    def _read_config(self, env: Mapping[str, str], name: str, schema: type[_Config]) -> _Config:
        """Parse a TOML or JSON file in the CLI's home. A missing or broken file counts as empty."""
        home = self.home(env)
        return read_config(home / name if home else None, schema)

    def _model(self, launch: Launch) -> str | None:
        """Return the validated model. An empty name would silently select the default model."""
        if launch.model is not None and not launch.model.strip():
            message = f"the model for {self.name} is empty"
            raise UsageError("empty-model", message, "name a model, or remove the setting")
        return launch.model

    def _effort(self, launch: Launch) -> str | None:
        """Return the validated effort level. The CLIs ignore an unknown level, or fail late."""
        if launch.effort is None:
            return None
        if launch.effort.lower() not in self.effort_levels:
            raise UsageError(
                "unsupported-effort",
                f"{self.name} has no effort level {launch.effort!r}",
                f"use one of: {', '.join(self.effort_levels)}",
            )
        return launch.effort.lower()

    def _tools(self, launch: Launch, read_only_tools: tuple[str, ...] = ()) -> str | None:
        """Return the tools to offer, separated by commas. None means all tools.

        A CLI that has no read-only mode passes `read_only_tools`, its tools that change nothing.
        """
        for name in launch.tools:
            if not _TOOL_NAME.fullmatch(name):
                hint = f"list each tool separately, by the name that {self.name} uses"
                raise UsageError("invalid-tool", f"{name!r} is not the name of a tool", hint)
        if not (launch.read_only and read_only_tools):
            return ",".join(launch.tools) or None
        wanted = launch.tools or read_only_tools
        offered = [name for name in wanted if name in read_only_tools]
        if not offered:
            raise UsageError(
                "unsupported-tools",
                f"in a read-only mode, {self.name} has none of these tools: {', '.join(wanted)}",
                f"choose from: {', '.join(read_only_tools)}",
            )
        return ",".join(offered)

    def _refuse_tools(self, launch: Launch) -> None:
        """Raise if the launch has a list of tools. Ignoring it would offer the excluded tools."""
        if launch.tools:
            raise UsageError(
                "unsupported-tools",
                f"{self.name} cannot be restricted to a list of tools",
                "remove the list of tools, or choose another provider",
            )


class Wrapped(NamedTuple):
    """A built-in CLI that a configured provider runs."""

    cli: Provider
    variables: dict[str, str]
    """The variables that the provider's command sets, as in `env NAME=value program`."""
