"""The provider for Pi, which runs `pi --print --mode json`. Pi exits with 0 after API errors."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from agentkit.files import shipped_folder
from agentkit.providers.abilities import ALL_ABILITIES
from agentkit.providers.base import Compaction, DrainHook, Launch, Provider, Transcript, Usage
from agentkit.providers.mcp_options import McpClient
from agentkit.providers.options import opening_prompt
from agentkit.providers.output.pi import PiTranscript
from agentkit.providers.own_files import MixedFile, ProviderFiles
from agentkit.providers.payment import clouds, vendors
from agentkit.providers.payment.payer import Auth, Means, Purchase, set_in

_READ_ONLY_TOOLS = ("read", "grep", "find", "ls")


class Pi(Provider):
    name = program = "pi"
    tested_version = "1.10.0"
    effort_levels = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
    abilities = ALL_ABILITIES
    home_variable = "PI_CODING_AGENT_DIR"
    default_home = ".pi/agent"
    login_name = "auth.json"
    needs_option_for_key = True
    settings_names = (
        *("settings.json", "models.json", "mcp.json", "keybindings.json", "trust.json"),
        *("AGENTS.md", "AGENTS.MD", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.MD"),
        *("SYSTEM.md", "APPEND_SYSTEM.md", "extensions", "skills", "prompts", "commands"),
        *("npm", "git"),  # its packages
        *("bin/pi", "install"),  # where it may be installed
    )
    state_variables = ("PI_CODING_AGENT_SESSION_DIR",)
    credential_patterns = (
        *vendors.KEY_PATTERNS,
        "ANTHROPIC_*AUTH_TOKEN",
        "AWS_BEARER_TOKEN_BEDROCK",
    )
    session_variables = ("PI_MODEL", "PI_PROVIDER", "PI_REASONING_LEVEL", "PI_SESSION_*")
    session_id_variables = ("PI_SESSION_ID",)
    other_names = ("pi-coding-agent", "pi-acp")
    mcp_client = McpClient()

    def argv(self, launch: Launch) -> list[str]:
        return [self.program, "--print", "--mode", "json", *self._options(launch)]

    def interface(self, launch: Launch, brief: str) -> list[str]:
        return [self.program, *self._options(launch), "--", opening_prompt(brief)]

    def transcript(self, spent: Usage, folder: str = "") -> Transcript:
        return PiTranscript(spent)

    def compaction(self, launch: Launch) -> Compaction:
        return Compaction([*self.argv(launch), *_extension_option("compact")], "/agentkit-compact")

    @property
    def hook(self) -> DrainHook:
        from agentkit.providers.hooks.own_file import OwnFileHook  # for start-up time

        loader = (shipped_folder("hooks") / "pi" / "loader.mjs").read_text()
        return OwnFileHook(self, "extensions/agentkit.js", loader)

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        settings = MixedFile(home / "settings.json", ignored_keys=("lastChangelogVersion",))
        return super()._files_in(home, env)._replace(mixed=(settings,))

    def _kind_of_login(self, file: Path) -> Auth | None:
        return vendors.kind_of_login(file)

    def _means(self, env: Mapping[str, str], purchase: Purchase) -> Means:
        file = self.login_file(env)
        if file is None:
            return Means()
        vendor = vendors.vendor_of(purchase.model) if purchase.model else self._default_vendor(env)
        if vendor in clouds.BY_VENDOR:
            return Means(configured=clouds.BY_VENDOR[vendor].name)
        saved = vendors.saved_kinds(file)
        custom = self._read_config(env, "models.json", _Models).providers.get(vendor or "")
        if custom and custom.api_key and vendor not in saved:
            return Means(configured="the key that models.json sets")
        means = vendors.find_means(file, vendor, env, self._configured_credentials(env))
        keys = {name: set_in(env, vendors.key_variables(name)) for name in saved}
        first = {name: found[0] for name, found in keys.items() if found}
        return means._replace(for_key={"AGENTKIT_PI_KEYS": json.dumps(first)})

    def _cloud(self, env: Mapping[str, str]) -> clouds.Cloud | None:
        return clouds.BY_VENDOR.get(self._default_vendor(env) or "")

    def _default_vendor(self, env: Mapping[str, str]) -> str | None:
        return self._read_config(env, "settings.json", _Settings).default_provider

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
        if self.auth == "key":
            options += _extension_option("key")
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


class _Settings(Struct, rename="camel"):
    default_provider: str | None = None


class _ModelProvider(Struct, rename="camel"):
    api_key: str = ""
    headers: dict[str, str] = {}


class _Models(Struct):
    providers: dict[str, _ModelProvider] = {}
