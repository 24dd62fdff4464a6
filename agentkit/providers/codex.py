"""The provider for Codex, which runs `codex exec --json`."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from agentkit.core.states import Failure, FailureClass
from agentkit.providers.abilities import ALL_ABILITIES
from agentkit.providers.base import (
    Compaction,
    DrainHook,
    Launch,
    Origin,
    Provider,
    TurnEnding,
    Usage,
)
from agentkit.providers.events import EventTranscript
from agentkit.providers.failures import classify_message
from agentkit.providers.hooks.entries import HookEntry
from agentkit.providers.mcp_options import MCP_CALL_SECONDS, McpClient
from agentkit.providers.options import opening_prompt, option
from agentkit.providers.own_files import MixedFile, ProviderFiles
from agentkit.providers.text import one_line

_HOOK_ENTRIES = (
    HookEntry("SessionStart", "codex", "start"),
    HookEntry("PreToolUse", "codex", "guard", "Bash|apply_patch"),
    HookEntry("PostToolUse", "codex", "drain"),
    HookEntry("Stop", "codex", "stop"),
)
# Not `--ignore-user-config`: config.toml holds the hook's trust, and may hold the login.
_ISOLATION_OPTIONS = (
    *option("--disable", "plugins", "apps", "memories"),
    *option("--config", "skills.include_instructions=false", 'developer_instructions=""'),
)
_MAX_PARSED_COMMAND = 20_000


class Codex(Provider):
    name = program = "codex"
    tested_version = "0.177.3"
    effort_levels = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra")
    abilities = replace(ALL_ABILITIES, live_tokens=False, cost=False, tools=False)
    home_variable = "CODEX_HOME"
    default_home = ".codex"
    login_name = "auth.json"
    saves_login_in_place = True
    settings_names = (
        *("config.toml", "environments.toml", ".env", "hooks.json", "hooks", "rules"),
        *("AGENTS.md", "AGENTS.override.md", "agents", "prompts", "skills"),
        "packages",  # where it may be installed
    )
    state_variables = ("CODEX_SQLITE_HOME",)
    credential_patterns = ("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN")
    session_variables = (
        "CODEX_CI",
        "CODEX_SANDBOX*",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
    )
    other_names = ("codex-acp",)
    # By default, Codex gives a server little time and few of its variables.
    mcp_client = McpClient(
        toml_settings={"startup_timeout_sec": 60, "tool_timeout_sec": MCP_CALL_SECONDS},
        toml_variables_key="env_vars",
    )

    def argv(self, launch: Launch) -> list[str]:
        self._refuse_tools(launch)
        return self._exec_command(launch, _sandbox_option(launch))

    def interface(self, launch: Launch, brief: str) -> list[str]:
        """Return the command for an interactive session.

        `isolate` does not leave out the user's `.rules` files here: only `codex exec` gets that
        option.
        """
        self._refuse_tools(launch)
        # The shared daemon would run the tools in another environment, out of agentkit's reach.
        options = ["--no-daemon", _sandbox_option(launch), *self._options(launch)]
        if launch.session:
            return [self.program, "resume", *options, "--", launch.session, opening_prompt(brief)]
        return [self.program, *options, "--", opening_prompt(brief)]

    def transcript(self, spent: Usage, folder: str = "") -> "_Transcript":
        return _Transcript(spent)

    def compaction(self, launch: Launch) -> Compaction:
        """Return a trivial turn with a token limit of 1.

        `codex exec` has no command to compact, but compacts before a turn that is over the limit.
        """
        limit = "--config=model_auto_compact_token_limit=1"
        sandbox = _sandbox_option(replace(launch, read_only=True))
        argv = self._exec_command(launch, sandbox, limit)
        return Compaction(argv, "Use no tool, and answer only: ok")

    @property
    def hook(self) -> DrainHook:
        from agentkit.providers.hooks.codex import CodexHook  # for start-up time

        return CodexHook(self, _HOOK_ENTRIES)

    def inherit(self, launch: Launch, origin: Origin, env: Mapping[str, str]) -> Launch:
        """Give the slot the checkout's level of trust, and trust the same hooks, by their hash."""
        config = self._read_config(env, "config.toml", _Trust)
        project = config.projects.get(str(origin.checkout))
        if project is None:
            return launch
        hooks = {
            key.replace(str(origin.checkout), str(origin.slot), 1): state
            for key, state in config.hooks.state.items()
            if key.startswith(f"{origin.checkout}/.codex/")
        }
        settings = [f"projects={_inline_table({str(origin.slot): project})}"]
        if hooks:
            settings.append(f"hooks.state={_inline_table(hooks)}")
        return replace(launch, inherited=tuple(option("--config", *settings)))

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        files = super()._files_in(home, env)
        config = MixedFile(home / "config.toml", ignored_keys=("projects", "notice", "tui"))
        profiles = home.glob("*.config.toml")
        return files._replace(
            settings=(*files.settings, *profiles), mixed=(config,), generated=(".system",)
        )

    def _configured_credentials(self, env: Mapping[str, str]) -> set[str]:
        names: set[str] = set()
        for table in self._read_config(env, "config.toml", _Config).model_providers.values():
            names |= {table.env_key, *table.env_http_headers.values()}
        return names

    def _exec_command(self, launch: Launch, *options: str) -> list[str]:
        argv = [self.program, "exec", "--json", *options]
        if launch.isolate:
            argv.append("--ignore-rules")
        argv += self._options(launch)
        if launch.session:  # after the sandbox's options, or the resumed session cannot write
            argv += ["resume", "--", launch.session]
        return [*argv, "-"]

    def _options(self, launch: Launch) -> list[str]:
        effort = self._effort(launch)
        options = list(launch.inherited)
        if launch.isolate:
            options += _ISOLATION_OPTIONS
        options += option("--model", self._model(launch))
        if effort:
            options.append(f'--config=model_reasoning_effort="{effort}"')
        return options


def _sandbox_option(launch: Launch) -> str:
    """Choose Codex's own sandbox. Inside agentkit's, that one enforces the read-only modes."""
    if launch.confined:
        return "--sandbox=danger-full-access"
    if launch.read_only:
        return "--sandbox=read-only"
    if launch.bypass_sandbox:
        return "--sandbox=danger-full-access"
    return "--sandbox=workspace-write"


def _inline_table(table: Mapping[str, object]) -> str:
    """Return TOML for nested tables of strings and booleans."""

    def encode(value: object) -> str:
        if isinstance(value, dict):
            return _inline_table(value)
        return json.dumps(value, ensure_ascii=False)

    return "{" + ",".join(f"{encode(key)}={encode(value)}" for key, value in table.items()) + "}"


class _Hooks(Struct):
    state: dict[str, dict[str, str | bool]] = {}


class _Trust(Struct):
    projects: dict[str, dict[str, str | bool]] = {}
    hooks: _Hooks = field(default_factory=_Hooks)


class _ModelProvider(Struct):
    env_key: str = ""
    env_http_headers: dict[str, str] = {}


class _Config(Struct):
    model_providers: dict[str, _ModelProvider] = {}


class _Change(Struct):
    path: str = ""
    kind: str = "edit"


class _Item(Struct):
    type: str = ""
    text: str = ""
    message: str = ""
    command: str = ""
    aggregated_output: str | None = None
    exit_code: int | None = None
    status: str = ""
    changes: list[_Change] = []
    tool: str = ""
    query: str = ""


class _Tokens(Struct):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0


class _Error(Struct):
    message: str = ""


class _Event(Struct):
    type: Literal[
        "thread.started", "item.started", "item.completed", "turn.completed", "turn.failed", "error"
    ]
    thread_id: str | None = None
    item: _Item | None = None
    usage: _Tokens | None = None
    message: str = ""
    error: _Error | None = None


class _Transcript(EventTranscript[_Event]):
    def __init__(self, spent: Usage) -> None:
        super().__init__("codex", msgspec.json.Decoder(_Event), spent)
        self._any_tool_succeeded = False
        self._sandbox_error: str | None = None

    def finish(self, exit_code: int) -> TurnEnding:
        """Fail the turn if the sandbox could not start: every command fails, yet Codex exits 0."""
        ending = super().finish(exit_code)
        if ending.failure or self._any_tool_succeeded or not self._sandbox_error:
            return ending
        failure = Failure(
            FailureClass.PERMISSION,
            f"codex could not start its sandbox: {self._sandbox_error}",
            hint="allow user namespaces here, or set providers.codex.bypass_sandbox = true "
            "in your agentkit user settings (read-only modes always need the sandbox)",
        )
        return TurnEnding(ending.text, failure)

    def _read(self, event: _Event) -> str | None:
        match event:
            case _Event("thread.started"):
                self.session = event.thread_id or self.session
            case _Event("item.started", item=_Item() as item):
                return self._record_action(_describe_call(item))
            case _Event("item.completed", item=_Item() as item):
                return self._read_completed_item(item)
            case _Event("turn.completed"):
                self._completed = True
                self._error = self.fatal = None
                self._count(event.usage)
            case _Event("error"):
                return self._read_error(event.message)
            case _Event("turn.failed"):
                return self._read_failed_turn(event.error or _Error())
        return None

    def _is_ignored(self, kind: str) -> bool:
        return kind in ("turn.started", "item.updated")

    def _read_completed_item(self, item: _Item) -> str:
        if item.type == "error":  # only a warning
            return item.message
        self._error = self.fatal = None
        if item.type == "agent_message":
            self._text = item.text
            return self._record_action(item.text)
        output = (item.aggregated_output or "").rstrip()
        self._any_tool_succeeded |= item.status == "completed"
        if not item.exit_code:
            return output
        if output.startswith(("bwrap:", "sandbox-exec:")):
            self._sandbox_error = one_line(output)
        return f"{output}\n[exit {item.exit_code}]".lstrip()

    def _read_error(self, message: str) -> str:
        """Record an error. Codex retries after most, but two refused logins in a row are fatal."""
        previous = self._error
        self._error = classify_message(message, FailureClass.UNKNOWN)
        if previous and previous.kind is self._error.kind is FailureClass.AUTH:
            self.fatal = self._error
        return message

    def _read_failed_turn(self, error: _Error) -> str | None:
        self._completed = False
        previous = self._error
        self._error = classify_message(error.message or "the turn failed", FailureClass.UNKNOWN)
        if previous and previous.message == self._error.message:  # already in the log
            return None
        return error.message

    def _count(self, session: _Tokens | None) -> None:
        """Set `usage` from the session's running total.

        Codex reports nothing for a turn that fails or is stopped. Those tokens are counted only if
        the session is resumed.
        """
        if session:
            total = session.input_tokens - session.cached_input_tokens + session.output_tokens
            self.usage = Usage(max(total - self._spent.tokens, 0), measured=True)


def _describe_call(item: _Item) -> str:
    if item.command:
        return f"$ {_without_shell(item.command)}"
    if item.changes:
        return "\n".join(f"{change.kind} {change.path}" for change in item.changes)
    if item.query and not item.tool:
        return f"search {item.query}"
    return item.tool


def _without_shell(command: str) -> str:
    """Return the script inside a shell's command line: `ls -l` for `/bin/bash -lc 'ls -l'`."""
    if len(command) >= _MAX_PARSED_COMMAND:
        return command
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    if len(words) == 3 and words[1] in ("-c", "-lc"):
        return words[2]
    return command
