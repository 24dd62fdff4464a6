"""The provider for GitHub Copilot CLI, which prints JSON events and writes its usage to a file."""

import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agentkit.files import shipped_folder
from agentkit.providers.abilities import ALL_ABILITIES
from agentkit.providers.base import Compaction, DrainHook, Launch, Provider, Usage
from agentkit.providers.hooks.entries import TIMEOUT_SECONDS, HookEntry
from agentkit.providers.mcp_options import MCP_CALL_SECONDS, McpClient
from agentkit.providers.options import opening_prompt, option
from agentkit.providers.output.copilot import LOG_FOLDER_PREFIX, USAGE_FILE, CopilotTranscript
from agentkit.providers.own_files import MixedFile, ProviderFiles, xdg_folder
from agentkit.providers.payment.payer import Auth, Means, Purchase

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
    login_variables = ("COPILOT_GITHUB_TOKEN",)
    key_variables = ("COPILOT_PROVIDER_BASE_URL",)  # a key counts only with a service of its own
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
    session_id_variables = ("COPILOT_AGENT_SESSION_ID",)
    shell_variables = (("COPILOT_DISABLE_LOGIN_SHELL_ENV", "1"),)
    mcp_client = McpClient(add_options=("--timeout", str(MCP_CALL_SECONDS * 1000)), replaces=False)

    def argv(self, launch: Launch) -> list[str]:
        argv = [self.program, "--output-format=json", "--no-ask-user", *self._options(launch)]
        if launch.folder:
            argv += _output_file_options(launch)
        return argv

    def interface(self, launch: Launch, brief: str) -> list[str]:
        return [self.program, *self._options(launch), f"--interactive={opening_prompt(brief)}"]

    def transcript(self, spent: Usage, folder: str = "") -> "CopilotTranscript":
        return CopilotTranscript(spent, Path(folder) if folder else None)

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

    def saved_login(self, env: Mapping[str, str]) -> Auth | None:
        return "login" if self._read_config(env, "config.json", _Config).logged_in_users else None

    def _means(self, env: Mapping[str, str], purchase: Purchase) -> Means:
        if env.get("COPILOT_PROVIDER_BASE_URL"):
            return Means(configured="your account at COPILOT_PROVIDER_BASE_URL")
        if self.saved_login(env) and not env.get("COPILOT_GITHUB_TOKEN"):
            return Means("the GitHub login")
        return super()._means(env, purchase)

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        files = super()._files_in(home, env)
        return files._replace(
            state=(home, _workers_cache(env)),
            mixed=(MixedFile(home / "config.json", _SETTINGS_KEYS),),
            generated=("inuse.*",),
        )

    def _options(self, launch: Launch) -> list[str]:
        options = ["--no-auto-update", *_permission_options(launch)]
        if launch.standing_rules:  # the plugin reports a compaction to the drain hook
            options.append(f"--plugin-dir={shipped_folder('hooks') / 'copilot'}")
        if launch.confined:
            options.append("--no-sandbox")
        options += option("--available-tools", self._tools(launch))
        if launch.isolate:
            options += _ISOLATION_OPTIONS
        options += option("--model", self._model(launch))
        options += option("--reasoning-effort", self._effort(launch))
        options += option("--resume", launch.session)
        return options


class _Config(Struct, rename="camel"):
    logged_in_users: list[Any] = []


def _workers_cache(env: Mapping[str, str]) -> Path:
    return xdg_folder(env, "XDG_CACHE_HOME", ".cache") / "agentkit" / "copilot"


def _permission_options(launch: Launch) -> list[str]:
    """Return the options that decide what runs without approval.

    By default that is the shell and edits, and URLs inside agentkit's sandbox, but not MCP tools.
    """
    urls = ["--allow-all-urls"] if launch.confined else []
    # Without --allow-all-paths, Copilot refuses a command that names a path such as /usr/bin/env.
    if launch.read_only:
        # The shell tool is not approved, so it runs only commands known to change nothing.
        return ["--deny-tool=write", "--allow-all-paths", *urls]
    if launch.bypass_sandbox:
        return ["--allow-all"]
    return ["--allow-tool=shell", "--allow-tool=write", "--allow-all-paths", *urls]


def _output_file_options(launch: Launch) -> list[str]:
    """Return the options that put the usage file and the logs in the turn's folder.

    Copilot names the session only in its last event, too late for a turn that is stopped. So a
    new session gets its id here, and the transcript reads the id from the log folder's name.
    """
    usage = f"--usage-output-file={os.path.join(launch.folder, USAGE_FILE)}"
    if launch.session:
        return [usage]
    session = str(uuid.uuid4())
    logs = os.path.join(launch.folder, LOG_FOLDER_PREFIX + session)
    return [usage, f"--session-id={session}", f"--log-dir={logs}"]


def _hook_handler(entry: HookEntry) -> dict[str, object]:
    matcher = {"matcher": entry.matcher} if entry.matcher else {}
    return {"type": "command", **matcher, "bash": entry.command, "timeoutSec": TIMEOUT_SECONDS}
