"""The provider for Codex, which runs `codex exec --json`."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from agentkit.providers.abilities import ALL_ABILITIES
from agentkit.providers.base import (
    Compaction,
    DrainHook,
    Launch,
    Origin,
    Provider,
    Usage,
)
from agentkit.providers.config_files import read_config
from agentkit.providers.hooks.entries import HookEntry
from agentkit.providers.mcp_options import MCP_CALL_SECONDS, McpClient
from agentkit.providers.options import opening_prompt, option
from agentkit.providers.output.codex import CodexTranscript
from agentkit.providers.own_files import MixedFile, ProviderFiles
from agentkit.providers.payment import clouds
from agentkit.providers.payment.payer import Auth, Means, Purchase, is_third_party, set_in

_HOOK_ENTRIES = (
    HookEntry("SessionStart", "codex", "start"),
    HookEntry("UserPromptSubmit", "codex", "prompt"),
    HookEntry("PreToolUse", "codex", "guard", "Bash|apply_patch"),
    HookEntry("PostToolUse", "codex", "drain"),
    HookEntry("Stop", "codex", "stop"),
)
_PROJECT_CONFIG = ".codex/config.toml"
_APPROVAL_KEY = "default_tools_approval_mode"
_NO_LOGIN_SHELL = "--config=allow_login_shell=false"
"""Codex does not use $SHELL. A login shell would export the secrets in the user's profile."""
_NO_GOALS = "--config=features.goals=false"
"""A goal would make Codex start more turns by itself."""
# Not `--ignore-user-config`: config.toml holds the hook's trust, and may hold the login.
_ISOLATION_OPTIONS = (
    *option("--disable", "plugins", "apps", "memories"),
    *option("--config", "skills.include_instructions=false", 'developer_instructions=""'),
)


class Codex(Provider):
    name = program = "codex"
    tested_version = "0.177.3"
    effort_levels = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra")
    abilities = replace(ALL_ABILITIES, live_tokens=False, cost=False, tools=False)
    home_variable = "CODEX_HOME"
    default_home = ".codex"
    login_name = "auth.json"
    login_variables = ("CODEX_ACCESS_TOKEN",)
    key_variables = ("CODEX_API_KEY",)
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
    session_id_variables = ("CODEX_SESSION_ID", "CODEX_THREAD_ID")  # a subagent has its own thread
    other_names = ("codex-acp",)
    # By default, Codex gives a server little time and few of its variables.
    mcp_client = McpClient(
        toml_settings={"startup_timeout_sec": 60, "tool_timeout_sec": MCP_CALL_SECONDS},
        toml_variables_key="env_vars",
    )

    def argv(self, launch: Launch) -> list[str]:
        self._refuse_tools(launch)
        return self._exec_command(launch, *_sandbox_options(launch))

    def interface(self, launch: Launch, brief: str) -> list[str]:
        """Return the command for an interactive session.

        `isolate` does not leave out the user's `.rules` files here: only `codex exec` gets that
        option.
        """
        self._refuse_tools(launch)
        # The shared daemon would run the tools in another environment, out of agentkit's reach.
        options = ["--no-daemon", *_sandbox_options(launch), *self._options(launch)]
        if self.auth == "key":  # the interface ignores CODEX_API_KEY; with no login, it asks
            options.append('--config=cli_auth_credentials_store="ephemeral"')
        if launch.session:
            return [self.program, "resume", *options, "--", launch.session, opening_prompt(brief)]
        return [self.program, *options, "--", opening_prompt(brief)]

    def transcript(self, spent: Usage, folder: str = "") -> "CodexTranscript":
        return CodexTranscript(spent)

    def compaction(self, launch: Launch) -> Compaction:
        """Return a trivial turn with a token limit of 1.

        `codex exec` has no command to compact, but compacts before a turn that is over the limit.
        """
        limit = "--config=model_auto_compact_token_limit=1"
        sandbox = _sandbox_options(replace(launch, read_only=True))
        argv = self._exec_command(launch, *sandbox, limit)
        return Compaction(argv, "Use no tool, and answer only: ok")

    @property
    def hook(self) -> DrainHook:
        from agentkit.providers.hooks.codex import CodexHook  # for start-up time

        return CodexHook(self, _HOOK_ENTRIES)

    def session_of_mcp_call(self, meta: Mapping[str, object]) -> object:
        turn = meta.get("x-codex-turn-metadata")
        if isinstance(turn, dict) and "session_id" in turn:
            return turn["session_id"]
        return meta.get("threadId")

    def inherit(self, launch: Launch, origin: Origin, env: Mapping[str, str]) -> Launch:
        """Give the slot the checkout's level of trust, and trust the same hooks, by their hash.

        Inside agentkit's sandbox, also approve the tools of the project's stdio MCP servers.
        """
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
        if launch.confined and not launch.read_only and project.get("trust_level") == "trusted":
            settings += self._approvals_of_project_servers(origin, env)
        return replace(launch, inherited=tuple(option("--config", *settings)))

    def own_sandbox_options(
        self, origin: Origin, env: Mapping[str, str], writable: Callable[[], Sequence[str]]
    ) -> list[str]:
        """Open the caches, and the network with loopback, unless a config.toml closes it."""
        options = option("--add-dir", *filter(os.path.isdir, writable()))  # a file stops its start
        configs = [self._read_config(env, "config.toml", _Rights)]
        project = self._read_config(env, "config.toml", _Trust).projects.get(str(origin.checkout))
        if project and project.get("trust_level") == "trusted":
            configs += [read_config(folder / _PROJECT_CONFIG, _Rights) for folder in origin]
        if all(config.sandbox_workspace_write.network_access for config in configs):
            options.append("--config=sandbox_workspace_write.network_access=true")
        return options

    def _approvals_of_project_servers(self, origin: Origin, env: Mapping[str, str]) -> list[str]:
        """Return the settings for the servers that the project defines, and the user does not.

        A server with a URL is left out, since it acts outside the sandbox.
        """
        personal = self._read_config(env, "config.toml", _Rights).mcp_servers
        servers = read_config(origin.slot / _PROJECT_CONFIG, _Rights).mcp_servers
        approved = {
            name: {_APPROVAL_KEY: "approve"}
            for name, server in servers.items()
            if name not in personal and _APPROVAL_KEY not in server and "url" not in server
        }
        return [f"mcp_servers={_inline_table(approved)}"] if approved else []

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        files = super()._files_in(home, env)
        config = MixedFile(home / "config.toml", ignored_keys=("projects", "notice", "tui"))
        profiles = home.glob("*.config.toml")
        return files._replace(
            settings=(*files.settings, *profiles), mixed=(config,), generated=(".system",)
        )

    def _kind_of_login(self, file: Path) -> Auth | None:
        saved = read_config(file, _Saved)
        if saved.key and (saved.auth_mode == "apikey" or not saved.tokens):
            return "key"
        return "login" if saved.tokens else None

    def _means(self, env: Mapping[str, str], purchase: Purchase) -> Means:
        """Return the means. Codex prefers CODEX_API_KEY to a login, and ignores OPENAI_API_KEY."""
        config = self._read_config(env, "config.toml", _Config)
        service = config.model_providers.get(config.model_provider)
        if cloud := self._cloud(env):
            return Means(configured=cloud.name)
        if service and service.env_key:
            return Means(keys=set_in(env, [service.env_key]))
        if service and not service.requires_openai_auth:
            return Means(configured=f"the model provider {config.model_provider} in config.toml")
        means = super()._means(env, purchase)
        if not means.login and config.cli_auth_credentials_store in ("keyring", "auto"):
            means = means._replace(login="the login in the keyring")
        url = service.base_url if service else config.openai_base_url or env.get("OPENAI_BASE_URL")
        if means.keys and is_third_party(url, "openai.com", "chatgpt.com"):
            return means._replace(login=None)
        if env.get("OPENAI_API_KEY") and "OPENAI_API_KEY" not in self._configured_credentials(env):
            for_key = {} if means.keys else {"CODEX_API_KEY": "$OPENAI_API_KEY"}
            return means._replace(ignored_keys=("OPENAI_API_KEY",), for_key=for_key)
        return means

    def _cloud(self, env: Mapping[str, str]) -> clouds.Cloud | None:
        return clouds.BY_VENDOR.get(self._read_config(env, "config.toml", _Config).model_provider)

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
        options = [_NO_LOGIN_SHELL, _NO_GOALS, *launch.inherited]
        if launch.isolate:
            options += _ISOLATION_OPTIONS
        options += option("--model", self._model(launch))
        if effort:
            options.append(f'--config=model_reasoning_effort="{effort}"')
        return options


def _sandbox_options(launch: Launch) -> list[str]:
    """Choose Codex's own sandbox. Inside agentkit's, that one enforces the read-only modes."""
    if launch.confined:
        return ["--sandbox=danger-full-access"]
    if launch.read_only:
        return ["--sandbox=read-only"]
    if launch.bypass_sandbox:
        return ["--sandbox=danger-full-access"]
    return ["--sandbox=workspace-write", *launch.own_sandbox]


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


class _WorkspaceWrite(Struct):
    network_access: bool = True
    """Codex's own default is false."""


class _Rights(Struct):
    sandbox_workspace_write: _WorkspaceWrite = field(default_factory=_WorkspaceWrite)
    mcp_servers: dict[str, dict[str, Any]] = {}


class _ModelProvider(Struct):
    base_url: str = ""
    requires_openai_auth: bool = False
    env_key: str = ""
    env_http_headers: dict[str, str] = {}


class _Saved(Struct):
    auth_mode: str | None = None
    key: str | None = field(default=None, name="OPENAI_API_KEY")
    tokens: dict[str, Any] | None = None


class _Config(Struct):
    model_provider: str = ""
    openai_base_url: str = ""
    cli_auth_credentials_store: str = ""
    model_providers: dict[str, _ModelProvider] = {}
