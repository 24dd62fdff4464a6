"""The provider for Claude Code, which runs `claude -p` and reads its stream of JSON events."""

import json
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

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
from agentkit.providers.options import opening_prompt, option
from agentkit.providers.output.claude import StreamTranscript
from agentkit.providers.own_files import MixedFile, ProviderFiles, xdg_folder
from agentkit.providers.payment import claude as payment
from agentkit.providers.payment.clouds import Cloud
from agentkit.providers.payment.payer import Auth, Means, Purchase, set_in

_HOOK_ENTRIES = (
    HookEntry("SessionStart", "claude", "start"),
    HookEntry("UserPromptSubmit", "claude", "prompt"),
    HookEntry("PreToolUse", "claude", "guard", "Bash|Edit|MultiEdit|NotebookEdit|Write"),
    HookEntry("PostToolUse", "claude", "drain"),
    HookEntry("PostToolUseFailure", "claude", "drain"),
    HookEntry("Stop", "claude", "stop"),
)
_PERMISSION_ENTRY = HookEntry(
    "PermissionRequest", "claude", "permit", "Bash|Edit|MultiEdit|NotebookEdit|Write|mcp__.*"
)
_VETTING_ENTRY = HookEntry("PreToolUse", "claude", "vet", "Skill|mcp__.*")
_NO_WORKTREES = {
    "type": "command",
    "command": "echo 'agentkit: work in your own worktree, without isolation' >&2; exit 1",
}
"""Stops the worktree that a workflow or a subagent's own definition asks for."""
_WITHHELD_TOOLS = (
    *("EnterWorktree", "ExitWorktree", "Agent(isolation:worktree)", "Agent(isolation:remote)"),
    *("CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "RemoteTrigger", "Monitor"),
)
"""These work outside the worktree or after the turn, where agentkit would not see the work."""
_SAFE_IN_SANDBOX = ("Read", "WebFetch", "WebSearch")
_SMALLEST_BUDGET = 0.000001
"""Claude Code refuses a budget of 0."""
_SETTINGS_KEYS = (
    *("mcpServers", "env"),
    *("projects.*.mcpServers", "projects.*.allowedTools", "projects.*.enabledMcpjsonServers"),
)
"""The settings in `.claude.json`. Every session changes the rest of that file."""


class _RunningSession(Struct, rename="camel"):
    session_id: str | None = None


class Claude(Provider):
    name = program = "claude"
    tested_version = "2.1.358"
    effort_levels = ("low", "medium", "high", "xhigh", "max")
    abilities = ALL_ABILITIES
    stop_signal = signal.SIGINT  # after SIGTERM, it does not print what the turn has cost
    home_variable = "CLAUDE_CONFIG_DIR"
    default_home = ".claude"
    login_name = ".credentials.json"
    login_variables = ("CLAUDE_CODE_OAUTH_TOKEN",)
    key_variables = payment.KEYS
    settings_names = (
        *("settings.json", "settings.local.json", "cowork_settings.json", "keybindings.json"),
        *("CLAUDE.md", "rules", "commands", "skills", "agents", "hooks", "output-styles"),
        *("workflows", "dev-mods", "plugins/installed_plugins.json", "plugins/cache"),
        *("local", "local/node_modules/@anthropic-ai"),  # where it may be installed
    )
    local_settings_name = ".claude/settings.local.json"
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
    session_id_variables = ("CLAUDE_CODE_SESSION_ID",)
    other_names = ("claude-code", "claude-agent-acp", "claude-code-acp")
    mcp_client = McpClient(scope=("--scope", "user"), replaces=False)
    skills_folder = ".claude"

    def argv(self, launch: Launch) -> list[str]:
        headless = ("-p", "--output-format=stream-json", "--verbose")
        argv = [*self._program(launch), *headless, *self._options(launch)]
        if launch.max_cost is not None:
            argv.append(f"--max-budget-usd={max(launch.max_cost, _SMALLEST_BUDGET):.6f}")
        return argv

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

    def session_of_process(self, pid: int, env: Mapping[str, str]) -> str | None:
        """Read the id from Claude Code's file, since `/clear` does not restart MCP servers."""
        return self._read_config(env, f"sessions/{pid}.json", _RunningSession).session_id

    def inherit(self, launch: Launch, origin: Origin, env: Mapping[str, str]) -> Launch:
        home = self.home(env)
        if home is None:
            return launch
        projects = self._read_config(env, str(_config_file(home, env)), Config).projects
        project = projects.get(str(origin.checkout), Project())
        is_trusted = project.has_trust_dialog_accepted
        ours = claude_checkout.without_checkout_instructions(origin) | _own_settings(launch)
        local = claude_checkout.local_settings(origin, is_trusted=is_trusted)
        if users := merged(_skipped_payment(launch, home, origin.slot), local):
            file = claude_checkout.save(home, origin.slot, "settings", merged(users, ours))
            options = [f"--settings={file}"]
        else:
            options = [f"--settings={json.dumps(ours)}"]
        if project.enabled_servers and not (launch.isolate or launch.tools):
            servers = {"mcpServers": project.enabled_servers}
            file = claude_checkout.save(home, origin.slot, "mcp", servers)
            options.append(f"--mcp-config={file}")
        return replace(launch, trusted=is_trusted, inherited=tuple(options))

    def in_checkout(self, launch: Launch, checkout: Path, env: Mapping[str, str]) -> Launch:
        home = self.home(env)
        users = _skipped_payment(launch, home, checkout) if home else {}
        if not (home and users):
            return launch
        settings = merged(users, _own_settings(launch))
        file = claude_checkout.save(home, checkout, "settings", settings)
        return replace(launch, inherited=(f"--settings={file}",))

    def cloud_variables(self, file: Path) -> dict[str, str]:
        variables = payment.variables_in(file)
        return variables if payment.cloud_in(variables) else {}

    def confined_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return {"DISABLE_AUTOUPDATER": "1"}

    def saved_login(self, env: Mapping[str, str]) -> Auth | None:
        return "login" if self._uses_keychain(env) else super().saved_login(env)

    def login_file(self, env: Mapping[str, str]) -> Path | None:
        if moved := env.get("CLAUDE_SECURESTORAGE_CONFIG_DIR"):
            return Path(moved, self.login_name)
        return super().login_file(env)

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        """Add `.claude.json`. It is beside the default home, where a worker can only read it."""
        config, older_config = _config_file(home, env), home / ".config.json"
        files = super()._files_in(home, env)
        env = payment.with_settings(env, _users_settings(home))
        config_home = xdg_folder(env, "XDG_CONFIG_HOME", ".config")
        profiles = Path(env.get("ANTHROPIC_CONFIG_DIR") or config_home / "anthropic")
        return files._replace(
            state=(*files.state, *filter(os.path.isdir, [profiles / "credentials"])),
            private=(*files.private, config, config.with_suffix(".json.backup"), profiles),
            mixed=(MixedFile(config, _SETTINGS_KEYS), MixedFile(older_config, _SETTINGS_KEYS)),
            generated=(".in_use", ".orphaned_at"),
        )

    def _kind_of_login(self, file: Path) -> Auth | None:
        return "login" if payment.has_subscription(file) else None

    def _means(self, env: Mapping[str, str], purchase: Purchase) -> Means:
        own = [folder / name for folder in purchase.folders for name in payment.PROJECT_SETTINGS]
        files = _users_settings(self.home(env), between=own)
        env = payment.with_settings(env, files)
        login = super()._means(env, purchase).login
        if self._uses_keychain(env) and not set_in(env, self.login_variables):
            login = "the login in the Keychain"
        return payment.find_means(login, env, files, own)

    def _uses_keychain(self, env: Mapping[str, str]) -> bool:
        home = self.home(env)
        return home is not None and payment.has_keychain_login(_config_file(home, env))

    def _cloud(self, env: Mapping[str, str]) -> Cloud | None:
        return payment.cloud_in(payment.with_settings(env, _users_settings(self.home(env))))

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
        else:
            options.append(f"--settings={json.dumps(_own_settings(launch))}")
        return options


def _permission_options(launch: Launch) -> list[str]:
    """Return the options that decide what runs without approval.

    `bypassPermissions` is not for the sandbox: it would approve the user's personal MCP tools,
    which act outside it. Claude Code also refuses that mode under root.
    """
    allowed = list(_SAFE_IN_SANDBOX) if launch.confined else []
    withheld = list(_WITHHELD_TOOLS)
    if launch.read_only:
        mode = "dontAsk"  # the shell tool runs only commands that are known to change nothing
        withheld += ["Edit", "Write", "NotebookEdit"]
    elif launch.bypass_sandbox:
        mode = "bypassPermissions"
    else:
        mode = "acceptEdits"
        allowed.append("Bash")
    if launch.confined and not launch.read_only:  # else `vet` approves those that grant no shell
        allowed.append("Skill")
    return [
        f"--permission-mode={mode}",
        *option("--allowedTools", ",".join(allowed) or None),
        f"--disallowedTools={','.join(withheld)}",
    ]


def _own_settings(launch: Launch) -> Settings:
    """Return the settings that override the user's and the project's."""
    settings: Settings = {
        "hooks": {"WorktreeCreate": [{"hooks": [_NO_WORKTREES]}]},
        "disableSkillShellExecution": True,  # the guard would not see a skill's inline commands
    }
    if launch.isolate:  # the user's settings, which are skipped, hold the drain hook
        settings = merged(settings, settings_with(_HOOK_ENTRIES) | {"autoMemoryEnabled": False})
    if launch.confined:
        settings["sandbox"] = {"enabled": False}
    if launch.confined and not launch.read_only:  # no rule can approve a write to `.npmrc`
        settings = merged(settings, settings_with([_PERMISSION_ENTRY]))
    if launch.confined and (launch.read_only or not launch.bypass_sandbox):
        settings = merged(settings, settings_with([_VETTING_ENTRY]))
    return settings


def _skipped_payment(launch: Launch, home: Path, folder: Path) -> Settings:
    """Return the user's settings that choose what pays, if `isolate` skips their file."""
    if not launch.isolate:
        return {}
    stronger = [folder / name for name in payment.PROJECT_SETTINGS]
    return payment.settings_in(home / "settings.json", stronger)


def _users_settings(home: Path | None, between: Sequence[Path] = ()) -> list[Path]:
    """Return the settings files, the weakest first: the user's, `between`, the administrator's."""
    own = [home / "settings.json"] if home else []
    return [*own, *between, *payment.MANAGED_SETTINGS]


def _config_file(home: Path, env: Mapping[str, str]) -> Path:
    """Return the path of `.claude.json`, or of the older file that Claude Code prefers to it."""
    if os.path.exists(home / ".config.json"):
        return home / ".config.json"
    return (home if env.get("CLAUDE_CONFIG_DIR") else home.parent) / ".claude.json"
