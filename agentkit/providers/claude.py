"""The provider for Claude Code, which runs `claude -p` and reads its stream of JSON events."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agentkit.providers import claude_checkout
from agentkit.providers.abilities import ALL_ABILITIES
from agentkit.providers.base import (
    Compaction,
    DrainHook,
    Launch,
    Origin,
    Provider,
    Transcript,
    Usage,
)
from agentkit.providers.claude_checkout import Config, Project, Settings, merged
from agentkit.providers.hooks.entries import HookEntry, settings_with
from agentkit.providers.mcp_options import McpClient
from agentkit.providers.options import is_on, names_matching, opening_prompt, option
from agentkit.providers.output.claude import StreamTranscript
from agentkit.providers.own_files import (
    MixedFile,
    ProviderFiles,
    gcloud_folder,
    user_home,
    xdg_folder,
)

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
_SETTINGS_KEYS = (
    *("mcpServers", "env"),
    *("projects.*.mcpServers", "projects.*.allowedTools", "projects.*.enabledMcpjsonServers"),
)
"""The settings in `.claude.json`. Every session changes the rest of that file."""


class Claude(Provider):
    name = program = "claude"
    tested_version = "2.1.358"
    effort_levels = ("low", "medium", "high", "xhigh", "max")
    abilities = ALL_ABILITIES
    home_variable = "CLAUDE_CONFIG_DIR"
    default_home = ".claude"
    login_name = ".credentials.json"
    settings_names = (
        *("settings.json", "settings.local.json", "cowork_settings.json", "keybindings.json"),
        *("CLAUDE.md", "rules", "commands", "skills", "agents", "hooks", "output-styles"),
        *("workflows", "dev-mods", "plugins/installed_plugins.json", "plugins/cache"),
        *("local", "local/node_modules/@anthropic-ai"),  # where it may be installed
    )
    state_variables = ("CLAUDE_SECURESTORAGE_CONFIG_DIR",)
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
    other_names = ("claude-code", "claude-agent-acp", "claude-code-acp")
    mcp_client = McpClient(scope=("--scope", "user"), replaces=False)
    skills_folder = ".claude"

    def argv(self, launch: Launch) -> list[str]:
        headless = ("-p", "--output-format=stream-json", "--verbose")
        return [*self._program(launch), *headless, *self._options(launch)]

    def interface(self, launch: Launch, brief: str) -> list[str]:
        return [*self._program(launch), *self._options(launch), "--", opening_prompt(brief)]

    def transcript(self, spent: Usage, folder: str = "") -> Transcript:
        return StreamTranscript(self.name, spent)

    def compaction(self, launch: Launch) -> Compaction:
        return Compaction(self.argv(launch), "/compact")

    @property
    def hook(self) -> DrainHook:
        from agentkit.providers.hooks.settings_file import SettingsFileHook  # for start-up time

        return SettingsFileHook(self, "settings.json", _HOOK_ENTRIES)

    def inherit(self, launch: Launch, origin: Origin, env: Mapping[str, str]) -> Launch:
        home = self.home(env)
        if home is None:
            return launch
        projects = self._read_config(env, str(_config_file(home, env)), Config).projects
        project = projects.get(str(origin.checkout), Project())
        is_trusted = project.has_trust_dialog_accepted
        ours = claude_checkout.without_checkout_instructions(origin) | _own_settings(launch)
        if local := claude_checkout.local_settings(origin, is_trusted=is_trusted):
            file = claude_checkout.save(home, origin, "settings", merged(local, ours))
            options = [f"--settings={file}"]
        else:
            options = [f"--settings={json.dumps(ours)}"]
        if project.enabled_servers and not (launch.isolate or launch.tools):
            servers = {"mcpServers": project.enabled_servers}
            file = claude_checkout.save(home, origin, "mcp", servers)
            options.append(f"--mcp-config={file}")
        return replace(launch, trusted=is_trusted, inherited=tuple(options))

    def confined_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return {"DISABLE_AUTOUPDATER": "1"}

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        """Add `.claude.json`. It is beside the default home, where a worker can only read it."""
        config, older_config = _config_file(home, env), home / ".config.json"
        files = super()._files_in(home, env)
        logins, renewed = self._other_logins(env)
        return files._replace(
            state=(*files.state, *filter(os.path.isdir, renewed)),
            private=(*files.private, config, config.with_suffix(".json.backup"), *logins),
            mixed=(MixedFile(config, _SETTINGS_KEYS), MixedFile(older_config, _SETTINGS_KEYS)),
            generated=(".in_use", ".orphaned_at"),
        )

    def _other_logins(self, env: Mapping[str, str]) -> tuple[list[Path], list[Path]]:
        """Return the folders of its logins outside its home, and those where they are renewed."""
        configured = self._read_config(env, "settings.json", _UserSettings).env
        env = {**env, **{name: str(value) for name, value in configured.items()}}
        config = xdg_folder(env, "XDG_CONFIG_HOME", ".config")
        profiles = Path(env.get("ANTHROPIC_CONFIG_DIR") or config / "anthropic")
        logins, renewed = [profiles], [profiles / "credentials"]
        if is_on(env, "CLAUDE_CODE_USE_BEDROCK"):
            aws = user_home(env) / ".aws"
            logins.append(aws)
            renewed += [aws / "sso/cache", aws / "cli/cache", aws / "login/cache"]
        if is_on(env, "CLAUDE_CODE_USE_VERTEX"):
            logins.append(gcloud_folder(env))
        return logins, renewed

    def _configured_credentials(self, env: Mapping[str, str]) -> set[str]:
        """Return a cloud's keys only if that cloud is in use: they open far more than a model."""
        names: set[str] = set()
        for switch, patterns in _CLOUD_CREDENTIALS.items():
            if is_on(env, switch):
                names |= names_matching(env, patterns)
        return names

    def _program(self, launch: Launch) -> list[str]:
        if launch.trusted:  # the variable makes it trust its folder, without saving that
            return ["env", "CLAUDE_CODE_SANDBOXED=1", self.program]
        return [self.program]

    def _options(self, launch: Launch) -> list[str]:
        options = _permission_options(launch)
        if tools := self._tools(launch):
            options += [f"--tools={tools}", "--strict-mcp-config"]
        options += option("--model", self._model(launch))
        options += option("--effort", self._effort(launch))
        options += option("--resume", launch.session)
        if launch.isolate:
            options += ["--setting-sources=project,local", "--strict-mcp-config"]
        if launch.inherited:  # it has our own settings too, since only the last `--settings` counts
            options += launch.inherited
        elif settings := _own_settings(launch):
            options.append(f"--settings={json.dumps(settings)}")
        return options


class _UserSettings(Struct):
    env: dict[str, Any] = {}


def _permission_options(launch: Launch) -> list[str]:
    """Return the options that decide what runs without approval.

    Claude Code refuses `bypassPermissions` under root.
    """
    if launch.read_only:
        # Under `dontAsk`, the shell tool runs only commands that are known to change nothing.
        return ["--permission-mode=dontAsk", "--disallowedTools=Edit,Write,NotebookEdit"]
    if launch.bypass_sandbox:
        return ["--permission-mode=bypassPermissions"]
    return ["--permission-mode=acceptEdits", "--allowedTools=Bash"]


def _own_settings(launch: Launch) -> Settings:
    """Return the settings that override the user's and the project's."""
    settings: Settings = {}
    if launch.isolate:  # the user's settings, which are skipped, hold the drain hook
        settings |= settings_with(_HOOK_ENTRIES) | {"autoMemoryEnabled": False}
    if launch.confined:
        settings["sandbox"] = {"enabled": False}
    return settings


def _config_file(home: Path, env: Mapping[str, str]) -> Path:
    """Return the path of `.claude.json`, or of the older file that Claude Code prefers to it."""
    if os.path.exists(home / ".config.json"):
        return home / ".config.json"
    return (home if env.get("CLAUDE_CONFIG_DIR") else home.parent) / ".claude.json"
