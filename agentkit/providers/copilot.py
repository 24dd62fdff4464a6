"""The provider for GitHub Copilot CLI, which prints JSON events and writes its usage to a file."""

import json
import os
import uuid
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from agentkit.core.states import Failure, FailureClass
from agentkit.providers.abilities import ALL_ABILITIES
from agentkit.providers.base import Compaction, DrainHook, Launch, Provider, TurnEnding, Usage
from agentkit.providers.events import EventTranscript
from agentkit.providers.failures import classify_message, failure
from agentkit.providers.hooks.entries import TIMEOUT_SECONDS, HookEntry
from agentkit.providers.mcp_options import MCP_CALL_SECONDS, McpClient
from agentkit.providers.options import opening_prompt, option
from agentkit.providers.own_files import MixedFile, ProviderFiles, xdg_folder
from agentkit.providers.text import tool_call

_HOOK_ENTRIES = (
    HookEntry("sessionStart", "copilot", "start"),
    HookEntry("preToolUse", "copilot", "guard", "bash|create|edit|str_replace_editor|apply_patch"),
    HookEntry("postToolUse", "copilot", "drain"),
    HookEntry("agentStop", "copilot", "stop"),
)
_ISOLATION_OPTIONS = (
    "--no-custom-instructions",
    "--disable-builtin-mcps",
    "--excluded-tools=skill",
)
_USAGE_FILE = "copilot-usage.json"
_LOG_FOLDER_PREFIX = "copilot-logs-"
_CACHE_VARIABLE = "COPILOT_PKG_CACHE_HOME"
_SETTINGS_KEYS = ("hooks", "mcpServers", "installedPlugins", "enabledPlugins", "statusLine")
"""The settings that `config.json` may hold, beside the login."""


class Copilot(Provider):
    name = program = "copilot"
    tested_version = "1.0.102"
    effort_levels = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    abilities = replace(ALL_ABILITIES, live_tokens=False, cost=False)
    home_variable = "COPILOT_HOME"
    default_home = ".copilot"
    login_name = None  # it is in the keychain, or in a config.json that exists without a login too
    settings_names = (
        *("settings.json", "permissions-config.json", "providers.json", "lsp-config.json"),
        *("mcp-config.json", "mcp-config", "copilot-instructions.md", "instructions", "hooks"),
        *("agents", "skills", "extensions", "installed-plugins"),
        "pkg",  # where it may be installed
    )
    # Not GH_TOKEN or GITHUB_TOKEN, which open far more than a model.
    credential_patterns = (
        "COPILOT_GITHUB_TOKEN",
        "COPILOT_PROVIDER_API_KEY*",
        "COPILOT_PROVIDER_*TOKEN*",
        "COPILOT_PROVIDER_HEADERS",
    )
    session_variables = (
        "COPILOT_AGENT_SESSION_ID",
        "COPILOT_CLI",
        "COPILOT_CLI_BINARY_VERSION",
        "COPILOT_CLI_RESOLVED_DIST_DIR",
        "COPILOT_LOADER_PID",
    )
    mcp_client = McpClient(add_options=("--timeout", str(MCP_CALL_SECONDS * 1000)), replaces=False)

    def argv(self, launch: Launch) -> list[str]:
        argv = [self.program, "--output-format=json", "--no-ask-user", *self._options(launch)]
        if launch.folder:
            argv += _output_file_options(launch)
        return argv

    def interface(self, launch: Launch, brief: str) -> list[str]:
        return [self.program, *self._options(launch), f"--interactive={opening_prompt(brief)}"]

    def transcript(self, spent: Usage, folder: str = "") -> "_Transcript":
        return _Transcript(spent, Path(folder) if folder else None)

    def compaction(self, launch: Launch) -> Compaction:
        return Compaction(self.argv(launch), "/compact")

    @property
    def hook(self) -> DrainHook:
        from agentkit.providers.hooks.own_file import OwnFileHook  # for start-up time

        hooks = {entry.event: [_hook_handler(entry)] for entry in _HOOK_ENTRIES}
        text = json.dumps({"version": 1, "hooks": hooks}, indent=2)
        return OwnFileHook(self, "hooks/agentkit.json", f"{text}\n")

    def confined_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Make Copilot unpack its code apart from the copy that the user's sessions run."""
        return {_CACHE_VARIABLE: env.get(_CACHE_VARIABLE) or str(_workers_cache(env))}

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        files = super()._files_in(home, env)
        return files._replace(
            state=(home, _workers_cache(env)),
            mixed=(MixedFile(home / "config.json", _SETTINGS_KEYS),),
            generated=("inuse.*",),
        )

    def _options(self, launch: Launch) -> list[str]:
        options = ["--no-auto-update", *_permission_options(launch)]
        if launch.confined:
            options.append("--no-sandbox")
        options += option("--available-tools", self._tools(launch))
        if launch.isolate:
            options += _ISOLATION_OPTIONS
        options += option("--model", self._model(launch))
        options += option("--reasoning-effort", self._effort(launch))
        options += option("--resume", launch.session)
        return options


def _workers_cache(env: Mapping[str, str]) -> Path:
    return xdg_folder(env, "XDG_CACHE_HOME", ".cache") / "agentkit" / "copilot"


def _permission_options(launch: Launch) -> list[str]:
    """Return the options that decide what runs without approval.

    By default that is the shell and edits, but not URLs or MCP tools.
    """
    # Without --allow-all-paths, Copilot refuses a command that names a path such as /usr/bin/env.
    if launch.read_only:
        # The shell tool is not approved, so it runs only commands known to change nothing.
        return ["--deny-tool=write", "--allow-all-paths"]
    if launch.bypass_sandbox:
        return ["--allow-all"]
    return ["--allow-tool=shell", "--allow-tool=write", "--allow-all-paths"]


def _output_file_options(launch: Launch) -> list[str]:
    """Return the options that put the usage file and the logs in the turn's folder.

    Copilot names the session only in its last event, too late for a turn that is stopped. So a
    new session gets its id here, and the transcript reads the id from the log folder's name.
    """
    usage = f"--usage-output-file={os.path.join(launch.folder, _USAGE_FILE)}"
    if launch.session:
        return [usage]
    session = str(uuid.uuid4())
    logs = os.path.join(launch.folder, _LOG_FOLDER_PREFIX + session)
    return [usage, f"--session-id={session}", f"--log-dir={logs}"]


def _hook_handler(entry: HookEntry) -> dict[str, object]:
    matcher = {"matcher": entry.matcher} if entry.matcher else {}
    return {"type": "command", **matcher, "bash": entry.command, "timeoutSec": TIMEOUT_SECONDS}


class _Tokens(Struct, rename="camel"):
    input_tokens: int = 0
    cache_read_tokens: int = 0
    output_tokens: int = 0


class _Metrics(Struct):
    usage: _Tokens


class _UsageFile(Struct, rename="camel"):
    model_metrics: dict[str, _Metrics]


class _Text(Struct):
    content: str = ""
    message: str = ""


class _Data(_Text, rename="camel"):
    tool_name: str = ""
    arguments: dict[str, object] | str | None = None
    result: _Text | str | None = None
    error: _Text | str | None = None
    error_type: str = ""
    error_message: str = ""
    status_code: int | None = None


_Kind = Literal[
    "model.call_start", "model.call_failure", "assistant.message", "session.error", "result",
    "tool.execution_start", "tool.execution_complete",
]  # fmt: skip
_EVENT_FAMILIES = (
    *("abort", "agent", "assistant", "auto_mode_switch", "capabilities", "command", "commands"),
    *("elicitation", "exit_plan_mode", "external_tool", "hook", "human_response", "mcp", "mcp_app"),
    *("model", "pending_messages", "permission", "prompt_cache_break", "sampling", "sandbox"),
    *("session", "session_limits_exhausted", "skill", "subagent", "system", "tool", "tool_search"),
    *("ui", "user", "user_input", "workflow"),
)
"""The part before the dot in the names of Copilot's more than 160 kinds of event."""


class _Event(Struct, rename="camel"):
    type: _Kind
    data: _Data = field(default_factory=_Data)
    agent_id: str | None = None
    """Set in a subagent."""
    session_id: str | None = None
    exit_code: int | None = None


_ERROR_TYPES = {
    "authentication": FailureClass.AUTH,
    "authorization": FailureClass.AUTH,
    "rate_limit": FailureClass.RATE_LIMIT,
    "quota": FailureClass.RATE_LIMIT,
    "context_limit": FailureClass.OUT_OF_CONTEXT,
}


class _Transcript(EventTranscript[_Event]):
    def __init__(self, spent: Usage, folder: Path | None) -> None:
        super().__init__("copilot", msgspec.json.Decoder(_Event), spent)
        self._folder = folder
        self._failed_requests: Counter[FailureClass] = Counter()

    def finish(self, exit_code: int) -> TurnEnding:
        self._read_usage_file()
        return super().finish(exit_code)

    def _read(self, event: _Event) -> str | None:
        data = event.data
        from_subagent = event.agent_id is not None
        match event.type:
            case "model.call_start":
                self.session = self.session or self._session_of_log_folder()
            case "assistant.message":
                self._failed_requests.clear()
                if not from_subagent:
                    self._text = data.content or self._text
                    self._error = self.fatal = None
                return self._record_action(data.content)
            case "tool.execution_start":
                return self._record_action(_describe_call(data))
            case "tool.execution_complete":
                output = data.result or data.error
                if isinstance(output, _Text):
                    return (output.content or output.message).strip()
            case "model.call_failure":
                return self._read_failed_request(_failure_from(data))
            case "session.error":
                if not from_subagent:
                    self._error = _failure_from(data)
                return data.message
            case "result":
                self.session = event.session_id or self.session
                self._completed = event.exit_code == 0 and self._error is None
        return None

    def _is_ignored(self, kind: str) -> bool:
        return kind not in get_args(_Kind) and kind.partition(".")[0] in _EVENT_FAMILIES

    def _session_of_log_folder(self) -> str | None:
        if self._folder:
            for logs in self._folder.glob(f"{_LOG_FOLDER_PREFIX}*"):
                return logs.name.removeprefix(_LOG_FOLDER_PREFIX)
        return None

    def _read_failed_request(self, error: Failure) -> str:
        """Give up at the second refused login or rate limit. Copilot would retry for a minute."""
        self._failed_requests[error.kind] += 1
        is_lasting = error.kind in (FailureClass.AUTH, FailureClass.RATE_LIMIT)
        if is_lasting and self._failed_requests[error.kind] > 1:
            self.fatal = error
        return error.message

    def _read_usage_file(self) -> None:
        """Set `usage` from the file that Copilot writes at exit, which covers the whole session."""
        if self._folder is None:
            return
        try:
            file = msgspec.json.decode((self._folder / _USAGE_FILE).read_bytes(), type=_UsageFile)
        except (OSError, ValueError):  # Copilot ended without writing it: the turn is unmeasured
            return
        models = [metrics.usage for metrics in file.model_metrics.values()]
        total = sum(m.input_tokens - m.cache_read_tokens + m.output_tokens for m in models)
        self.usage = Usage(max(total - self._spent.tokens, 0), measured=True)


def _describe_call(data: _Data) -> str:
    if data.arguments and isinstance(data.arguments, dict):
        return tool_call(data.tool_name, data.arguments)
    return data.tool_name


def _failure_from(data: _Data) -> Failure:
    message = data.message or data.error_message or data.error_type
    if data.status_code and str(data.status_code) not in message:
        message = f"HTTP {data.status_code}: {message}"
    if data.error_type in _ERROR_TYPES:
        return failure(_ERROR_TYPES[data.error_type], message)
    return classify_message(message, FailureClass.UNKNOWN)
