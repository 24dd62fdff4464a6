"""The provider for Pi, which runs `pi --print --mode json`. Pi exits with 0 after API errors."""

import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct, field

from agentkit.core.states import FailureClass
from agentkit.files import shipped_folder
from agentkit.providers.abilities import ALL_ABILITIES
from agentkit.providers.base import Compaction, DrainHook, Launch, Provider, Transcript, Usage
from agentkit.providers.events import EventTranscript
from agentkit.providers.failures import classify_message, failure, is_retry_hopeless
from agentkit.providers.mcp_options import McpClient
from agentkit.providers.options import opening_prompt
from agentkit.providers.own_files import MixedFile, ProviderFiles
from agentkit.providers.text import tool_call

_HOOK_LOADER = """\
// agentkit's drain hook. It does nothing outside a dispatch, or when agentkit is gone.
import { dirname, join } from "node:path";

export default async function (pi) {
  const shim = process.env.AGENTKIT_DRAIN;
  const hook = shim && (await import(join(dirname(shim), "pi", "drain.mjs")).catch(() => null));
  if (typeof hook?.default === "function") hook.default(pi);
}
"""
_READ_ONLY_TOOLS = ("read", "grep", "find", "ls")
_VENDORS = (
    *("AI_GATEWAY", "ANT_LING", "ANTHROPIC", "AZURE_OPENAI", "BASETEN", "CEREBRAS", "DEEPSEEK"),
    *("FIREWORKS", "GEMINI", "GROQ", "KIMI", "META", "MINIMAX", "MISTRAL", "MOONSHOT", "NVIDIA"),
    *("OPENAI", "OPENCODE", "OPENROUTER", "QWEN_*", "TOGETHER", "XAI", "XIAOMI*", "ZAI*"),
)


class Pi(Provider):
    name = program = "pi"
    tested_version = "1.10.0"
    effort_levels = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
    abilities = ALL_ABILITIES
    home_variable = "PI_CODING_AGENT_DIR"
    default_home = ".pi/agent"
    login_name = "auth.json"
    settings_names = (
        *("settings.json", "models.json", "mcp.json", "keybindings.json", "trust.json"),
        *("AGENTS.md", "AGENTS.MD", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.MD"),
        *("SYSTEM.md", "APPEND_SYSTEM.md", "extensions", "skills", "prompts", "commands"),
        *("npm", "git"),  # its packages
        *("bin/pi", "install"),  # where it may be installed
    )
    state_variables = ("PI_CODING_AGENT_SESSION_DIR",)
    credential_patterns = (
        *(f"{vendor}_API_KEY" for vendor in _VENDORS),
        "ANTHROPIC_*AUTH_TOKEN",
        "AWS_BEARER_TOKEN_BEDROCK",
    )
    session_variables = ("PI_MODEL", "PI_PROVIDER", "PI_REASONING_LEVEL", "PI_SESSION_*")
    other_names = ("pi-coding-agent", "pi-acp")
    mcp_client = McpClient()

    def argv(self, launch: Launch) -> list[str]:
        return [self.program, "--print", "--mode", "json", *self._options(launch)]

    def interface(self, launch: Launch, brief: str) -> list[str]:
        return [self.program, *self._options(launch), "--", opening_prompt(brief)]

    def transcript(self, spent: Usage, folder: str = "") -> Transcript:
        return _Transcript(spent)

    def compaction(self, launch: Launch) -> Compaction:
        return Compaction([*self.argv(launch), *_extension_option("compact")], "/agentkit-compact")

    @property
    def hook(self) -> DrainHook:
        from agentkit.providers.hooks.own_file import OwnFileHook  # for start-up time

        return OwnFileHook(self, "extensions/agentkit.js", _HOOK_LOADER)

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        settings = MixedFile(home / "settings.json", ignored_keys=("lastChangelogVersion",))
        return super()._files_in(home, env)._replace(mixed=(settings,))

    def _configured_credentials(self, env: Mapping[str, str]) -> set[str]:
        names: set[str] = set()
        for table in self._read_config(env, "models.json", _Models).providers.values():
            for value in (table.api_key, *table.headers.values()):
                # A value that starts with "!" is a command, whose $HOME or $PATH is no credential.
                if not value.startswith("!"):
                    names.update(re.findall(r"\$\{?(\w+)", value))
        return names

    def _options(self, launch: Launch) -> list[str]:
        # Pi does not accept `--name=value`. It takes the next word as the value, even `--word`.
        values = {
            "--model": self._model(launch),
            "--thinking": self._effort(launch),
            "--session": launch.session,
            "--tools": self._tools(launch, _READ_ONLY_TOOLS),
        }
        options = []
        for name, value in values.items():
            if value:
                options += [name, value]
        if values["--tools"]:
            options.append("--no-mcp")
        if launch.isolate:
            options += _isolation_options()
        return options


def _isolation_options() -> list[str]:
    return [
        *("--no-extensions", "--no-skills", "--no-prompt-templates"),
        # Empty prompts replace the user's SYSTEM.md and APPEND_SYSTEM.md.
        *("--system-prompt", "", "--append-system-prompt", ""),
        *_extension_option("drain"),
        *_extension_option("isolate"),
    ]


def _extension_option(name: str) -> list[str]:
    return ["--extension", str(shipped_folder("hooks") / "pi" / f"{name}.mjs")]


class _ModelProvider(Struct, rename="camel"):
    api_key: str = ""
    headers: dict[str, str] = {}


class _Models(Struct):
    providers: dict[str, _ModelProvider] = {}


class _Cost(Struct):
    total: float = 0


class _Tokens(Struct, rename="camel"):
    input: int = 0
    cache_write: int = 0
    output: int = 0
    cost: _Cost = field(default_factory=_Cost)


class _Block(Struct):
    type: str = ""
    text: str = ""
    name: str = ""
    arguments: dict[str, object] = {}


class _Message(Struct, rename="camel"):
    role: str = ""
    content: str | list[_Block] = ""
    usage: _Tokens | None = None
    stop_reason: str = ""
    error_message: str = ""


class _Session(Struct, tag="session"):
    id: str


class _MessageEnd(Struct, tag="message_end"):
    message: _Message


class _Retry(Struct, tag="auto_retry_start", rename="camel"):
    attempt: int = 0
    delay_ms: float = 0


class _Summary(Struct):
    usage: _Tokens | None = None


class _Compacted(Struct, tag="compaction_end"):
    result: _Summary | None = None


class _Settled(Struct, tag="agent_settled"):
    aborted: bool = False


_Event = _Session | _MessageEnd | _Retry | _Compacted | _Settled
_IGNORED_PREFIXES = (
    *("agent_start", "agent_end", "turn_start", "turn_end", "message_start", "message_update"),
    *("tool_execution_", "bash_execution_", "summarization_retry_", "auto_retry_end"),
    *("compaction_start", "entry_appended", "queue_update"),
    *("session_info_changed", "thinking_level_changed"),
)


class _Transcript(EventTranscript[_Event]):
    def __init__(self, spent: Usage) -> None:
        super().__init__("pi", msgspec.json.Decoder(_Event), spent)
        self._announced_session: str | None = None

    def _read(self, event: _Event) -> str | None:
        match event:
            case _Session():
                self._announced_session = event.id
            case _MessageEnd(_Message(role="assistant") as message):
                # Pi saves a session only once it holds an answer.
                self.session = self._announced_session
                return self._read_reply(message)
            case _MessageEnd(_Message(role="toolResult") as message):
                return _text_of(message).rstrip()
            case _Retry():
                self._read_retry(event)
            case _Compacted(_Summary() as summary):
                self._count(summary.usage)
            case _Settled():
                self._completed = not event.aborted and self._error is None
        return None

    def _is_ignored(self, kind: str) -> bool:
        return kind.startswith(_IGNORED_PREFIXES)

    def _read_reply(self, message: _Message) -> str:
        self._count(message.usage)
        if message.stop_reason in ("error", "aborted"):
            error = re.sub(r"^(?=\d{3}\b)", "HTTP ", message.error_message or message.stop_reason)
            self._error = classify_message(error, FailureClass.UNKNOWN)
            return error
        self._error = self.fatal = None
        text = _text_of(message)
        self._text = text or self._text
        blocks = message.content if isinstance(message.content, list) else []
        calls = [tool_call(b.name, b.arguments) for b in blocks if b.type == "toolCall"]
        if message.stop_reason == "length" and not calls:
            self._error = failure(FailureClass.OUT_OF_CONTEXT, "the model's answer was cut off")
        return "\n".join(self._record_action(line) for line in (text, *calls) if line)

    def _read_retry(self, event: _Retry) -> None:
        if self._error and is_retry_hopeless(
            self._error.kind, event.attempt, event.delay_ms / 1000
        ):
            self.fatal = self._error

    def _count(self, tokens: _Tokens | None) -> None:
        if tokens:
            total = tokens.input + tokens.cache_write + tokens.output
            self.usage += Usage(total, tokens.cost.total or None, measured=True)


def _text_of(message: _Message) -> str:
    if isinstance(message.content, str):
        return message.content
    return "\n".join(block.text for block in message.content if block.text)
