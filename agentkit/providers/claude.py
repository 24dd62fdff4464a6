"""The provider for Claude Code, which runs `claude -p` and reads its stream of JSON events."""

import json
from collections.abc import Mapping

from agentkit.providers.abilities import ALL_ABILITIES
from agentkit.providers.base import Compaction, DrainHook, Launch, Provider, Transcript, Usage
from agentkit.providers.claude_stream import StreamTranscript
from agentkit.providers.hooks.entries import HookEntry, settings_with
from agentkit.providers.mcp_options import McpClient
from agentkit.providers.options import names_matching, opening_prompt, option

_HOOK_ENTRIES = (
    HookEntry("SessionStart", "claude", "start"),
    HookEntry("PreToolUse", "claude", "guard", "Bash|Edit|MultiEdit|NotebookEdit|Write"),
    HookEntry("PostToolUse", "claude", "drain"),
    HookEntry("PostToolUseFailure", "claude", "drain"),
    HookEntry("Stop", "claude", "stop"),
)
_CLOUD_CREDENTIALS = {
    "CLAUDE_CODE_USE_BEDROCK": (
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_*TOKEN*",
        "AWS_*CREDENTIALS*",
    ),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_APPLICATION_CREDENTIALS",),
}


class Claude(Provider):
    name = program = "claude"
    tested_version = "2.1.358"
    effort_levels = ("low", "medium", "high", "xhigh", "max")
    abilities = ALL_ABILITIES
    home_variable = "CLAUDE_CONFIG_DIR"
    default_home = ".claude"
    login_name = ".credentials.json"
    credential_patterns = (
        "ANTHROPIC_*KEY",
        "ANTHROPIC_*TOKEN",
        "ANTHROPIC_CUSTOM_HEADERS",
        "CLAUDE_CODE_OAUTH_*",
        "CLAUDE_CODE_CLIENT_KEY*",
        "CLAUDE_CODE_SKIP_*_AUTH",
    )
    session_variables = (
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_*",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_*",
        "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
        "CLAUDE_CODE_SESSION_*",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_CODE_STARTER_*",
        "CLAUDE_EFFORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
    )
    mcp_client = McpClient(scope=("--scope", "user"), replaces=False)
    skills_folder = ".claude"

    def argv(self, launch: Launch) -> list[str]:
        headless = ("-p", "--output-format=stream-json", "--verbose")
        return [self.program, *headless, *self._options(launch)]

    def interface(self, launch: Launch, brief: str) -> list[str]:
        return [self.program, *self._options(launch), "--", opening_prompt(brief)]

    def transcript(self, spent: Usage, folder: str = "") -> Transcript:
        return StreamTranscript(self.name, spent)

    def compaction(self, launch: Launch) -> Compaction:
        return Compaction(self.argv(launch), "/compact")

    @property
    def hook(self) -> DrainHook:
        from agentkit.providers.hooks.settings_file import SettingsFileHook  # for start-up time

        return SettingsFileHook(self, "settings.json", _HOOK_ENTRIES)

    def _configured_credentials(self, env: Mapping[str, str]) -> set[str]:
        """Return a cloud's keys only if that cloud is in use: they open far more than a model."""
        names: set[str] = set()
        for switch, patterns in _CLOUD_CREDENTIALS.items():
            if env.get(switch, "").lower() not in ("", "0", "false"):
                names |= names_matching(env, patterns)
        return names

    def _options(self, launch: Launch) -> list[str]:
        options = _permission_options(launch)
        if tools := self._tools(launch):
            options += [f"--tools={tools}", "--strict-mcp-config"]
        options += option("--add-dir", *launch.writable)
        options += option("--model", self._model(launch))
        options += option("--effort", self._effort(launch))
        options += option("--resume", launch.session)
        if launch.isolate:
            options += _isolation_options()
        return options


def _permission_options(launch: Launch) -> list[str]:
    if launch.read_only:
        # Under `dontAsk`, the shell tool runs only commands that are known to change nothing.
        return ["--permission-mode=dontAsk", "--disallowedTools=Edit,Write,NotebookEdit"]
    if launch.bypass_sandbox:
        return ["--permission-mode=bypassPermissions"]
    return ["--permission-mode=acceptEdits", "--allowedTools=Bash"]


def _isolation_options() -> list[str]:
    """Return options that skip the user's settings, and add back the drain hook that those hold."""
    settings = json.dumps(settings_with(_HOOK_ENTRIES) | {"autoMemoryEnabled": False})
    return ["--setting-sources=project,local", "--strict-mcp-config", f"--settings={settings}"]
