"""The provider for Grok.

Grok has two formats for its events. agentkit reads the one in Claude Code's format, because only
that one names the session at the start.

After a server error or a lost connection, Grok retries for minutes and prints nothing meanwhile.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from agentkit.files import shipped_folder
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
from agentkit.providers.config_files import read_config
from agentkit.providers.hooks.entries import HookEntry, settings_with
from agentkit.providers.mcp_options import MCP_CALL_SECONDS, McpClient
from agentkit.providers.options import opening_prompt, option
from agentkit.providers.output.grok import GrokTranscript
from agentkit.providers.own_files import MixedFile, ProviderFiles
from agentkit.providers.payment.payer import Auth, Means, Purchase, is_third_party, set_in

_HOOK_ENTRIES = (
    HookEntry("SessionStart", "grok", "start"),
    HookEntry("PreToolUse", "grok", "guard", "Bash|Edit|Write|write|monitor"),
    HookEntry("PostToolUse", "grok", "drain"),
    HookEntry("PostToolUseFailure", "grok", "drain"),
    HookEntry("Stop", "grok", "stop"),
)
_READ_ONLY_TOOLS = ("read_file", "grep", "list_dir")
"""Used instead of Grok's read-only sandbox, which refuses to start without bubblewrap."""
_MCP_TOOLS = ("search_tool", "use_tool")
_WITHHELD_TOOLS = ("scheduler_create", "scheduler_delete", "scheduler_list", "workflow")
"""These work after the turn or in other worktrees, where agentkit would not see the work."""
_IGNORE_OTHER_CLIS = tuple(
    f"GROK_{other}_{part}_ENABLED=false"
    for other in ("CLAUDE", "CURSOR")
    for part in ("AGENTS", "HOOKS", "MCPS")
)


class Grok(Provider):
    name = program = "grok"
    tested_version = "1.0.41"
    effort_levels = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    abilities = ALL_ABILITIES
    home_variable = "GROK_HOME"
    default_home = ".grok"
    login_name = "auth.json"
    key_variables = ("XAI_API_KEY", "GROK_CODE_XAI_API_KEY")
    settings_names = (
        *("config.toml", "sandbox.toml", "lsp.json", "hooks", "hooks-paths", "disabled-hooks"),
        *("AGENT.md", "AGENTS.md", "Agents.md", "CLAUDE.md", "CLAUDE.local.md", "Claude.md"),
        *(".claude", "rules", "commands", "skills", "agents", "personas", "roles", "workflows"),
        *("plugins", "installed-plugins", "trusted-plugins", "trusted-hook-projects"),
        "trusted_folders.toml",
        *("bin", "downloads"),  # where it is installed
    )
    credential_patterns = (
        "XAI_API_KEY",
        "GROK_CODE_XAI_API_KEY",
        "GROK_DEPLOYMENT_KEY",
        "GROK_AUTH_*",
    )
    session_variables = ("GROK_AGENT", "GROK_SESSION_ID")
    session_id_variables = ("GROK_SESSION_ID",)
    shell_variables = (("GROK_LOGIN_ENV", "0"),)
    mcp_client = McpClient(
        scope=("--scope", "user"), toml_settings={"tool_timeout_sec": MCP_CALL_SECONDS}
    )

    def argv(self, launch: Launch) -> list[str]:
        stream = ("--output-format=streaming-messages-json", "--include-partial-messages")
        return self._command(launch, "--prompt-file=/dev/stdin", *stream)

    def interface(self, launch: Launch, brief: str) -> list[str]:
        return [*self._command(launch), "--", opening_prompt(brief)]

    def transcript(self, spent: Usage, folder: str = "") -> Transcript:
        return GrokTranscript(self.name, Usage())  # Grok counts from zero at every launch

    def compaction(self, launch: Launch) -> Compaction:
        return Compaction(self.argv(launch), "/compact")

    @property
    def hook(self) -> DrainHook:
        from agentkit.providers.hooks.own_file import OwnFileHook  # for start-up time

        text = json.dumps(settings_with(_HOOK_ENTRIES), indent=2)
        # Grok shows a hook as failed if it names an unset variable that has no default.
        text = text.replace("$AGENTKIT_DRAIN", "${AGENTKIT_DRAIN:-}")
        return OwnFileHook(self, "hooks/agentkit.json", f"{text}\n")

    def inherit(self, launch: Launch, origin: Origin, env: Mapping[str, str]) -> Launch:
        folders = self._read_config(env, "trusted_folders.toml", _Trust).folders
        return replace(launch, trusted=folders.get(str(origin.checkout), _Folder()).trusted)

    def confined_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return {"GROK_DISABLE_AUTOUPDATER": "1"}

    def login_file(self, env: Mapping[str, str]) -> Path | None:
        moved = env.get("GROK_AUTH_PATH")
        return Path(moved) if moved else super().login_file(env)

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        own_keys = ("marketplace.default_skills_installs_purged",)
        mixed = [MixedFile(home / "config.toml", ignored_keys=own_keys)]
        for name in ("managed_config.toml", "requirements.toml"):  # it fetches these at its start
            mixed.append(MixedFile(home / name, ("hooks", "mcp_servers", "plugins")))
        files = super()._files_in(home, env)
        return files._replace(mixed=tuple(mixed), generated=("registry.lock",))

    def _kind_of_login(self, file: Path) -> Auth | None:
        modes = {saved.auth_mode for saved in read_config(file, dict[str, _Saved]).values()}
        if modes - {"api_key"}:
            return "login"
        return "key" if modes else None

    def _means(self, env: Mapping[str, str], purchase: Purchase) -> Means:
        """Return the means. Grok prefers a model's own key, then its login, then XAI_API_KEY."""
        config = self._read_config(env, "config.toml", _Config)
        model = config.model.get(purchase.model or config.models.default, _Model())
        means = super()._means(env, purchase)
        own_keys = set_in(env, model.key_variables)
        if model.api_key:
            return Means(configured="the key in config.toml")
        if own_keys and own_keys[0] not in means.keys:
            return Means(keys=own_keys)
        if config.auth.preferred_method == "api_key":
            return means._replace(login=None)
        # Without its key, another vendor's model would be sent the login. So that key stays.
        foreign = (each for each in config.model.values() if is_third_party(each.base_url, "x.ai"))
        if self.auth == "login" and any({*each.key_variables} & {*means.keys} for each in foreign):
            return Means(keys=means.keys) if own_keys or not means.login else Means(means.login)
        no_login = Path(self.home(env) or "/", "agentkit-no-login.json")
        return means._replace(for_key={"GROK_AUTH_PATH": str(no_login)})

    def _configured_credentials(self, env: Mapping[str, str]) -> set[str]:
        names: set[str] = set()
        for model in self._read_config(env, "config.toml", _Config).model.values():
            names.update(model.key_variables)
        return names

    def _command(self, launch: Launch, *options: str) -> list[str]:
        # With anything narrower than --always-approve, even a `>` cancels the whole turn.
        argv = [self.program, *options, "--always-approve"]
        if launch.bypass_sandbox or launch.confined:
            argv.append("--sandbox=off")
        withheld = list(_WITHHELD_TOOLS)
        if tools := self._tools(launch, _READ_ONLY_TOOLS):
            argv.append(f"--tools={tools}")
            withheld += _MCP_TOOLS
        argv.append(f"--disallowed-tools={','.join(withheld)}")
        argv += option("--rules", launch.standing_rules or None)
        argv += option("--model", self._model(launch))
        argv += option("--effort", self._effort(launch))
        argv += option("--resume", launch.session)
        variables = []
        if launch.trusted:  # not `--trust`, which would outlast the trust in the checkout
            variables.append("GROK_FOLDER_TRUST=0")
        if launch.isolate:
            variables += ["GROK_MEMORY=0", *_IGNORE_OTHER_CLIS]
            argv.append(f"--agent={shipped_folder('hooks') / 'grok' / 'isolated.md'}")
        return ["env", *variables, *argv] if variables else argv


class _Folder(Struct):
    trusted: bool = False


class _Trust(Struct):
    folders: dict[str, _Folder] = {}


class _Model(Struct):
    base_url: str = ""
    api_key: str = ""
    env_key: str | list[str] = []

    @property
    def key_variables(self) -> list[str]:
        return [self.env_key] if isinstance(self.env_key, str) else self.env_key


class _Saved(Struct):
    auth_mode: str = ""


class _Models(Struct):
    default: str = ""


class _Auth(Struct):
    preferred_method: str = ""


class _Config(Struct):
    model: dict[str, _Model] = {}
    models: _Models = field(default_factory=_Models)
    auth: _Auth = field(default_factory=_Auth)
