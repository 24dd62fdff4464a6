"""The provider for OpenCode."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field

from agentkit.core.states import FailureClass
from agentkit.files import shipped_folder
from agentkit.providers.abilities import Abilities
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.acp.transcript import AcpTranscript, classify_error
from agentkit.providers.acp.wire import Event
from agentkit.providers.base import Launch, Usage
from agentkit.providers.config_files import decode_json, read_config
from agentkit.providers.mcp_options import McpClient
from agentkit.providers.options import names_matching, opening_prompt, option
from agentkit.providers.own_files import MixedFile, ProviderFiles, xdg_folder
from agentkit.providers.payment import clouds, vendors
from agentkit.providers.payment.payer import Auth, Means, Purchase

_ASK_PERMISSION = 'OPENCODE_PERMISSION={"edit":"ask","bash":"ask"}'
_INLINE_CONFIG = "OPENCODE_CONFIG_CONTENT"
_NPM_RETRIES = "npm_config_fetch_retries"
_FAILED_REQUEST = re.compile(r'message="stream error" .* small=false .*error\.error="(.*)"')
_MAX_OTHER_FAILURES = 4
_MAX_FAILED_REQUESTS = {FailureClass.RATE_LIMIT: 1, FailureClass.OUT_OF_CONTEXT: 3}
"""After a context overflow, OpenCode compacts and retries. That may help, but it never gives up."""


class OpenCode(AcpProvider):
    tested_version = "1.19.5"
    abilities = Abilities(resume=True, guard=True, cost=True, model=True, read_only=True)
    home_variable = "XDG_DATA_HOME"
    default_home = ".local/share"
    login_name = "opencode/auth.json"
    saves_login_in_place = True
    credential_patterns = (
        "OPENCODE_*KEY",
        "OPENCODE_*TOKEN",
        "OPENCODE_*PASSWORD",
        "OPENCODE_AUTH_*",
    )
    other_names = ("opencode-ai",)
    mcp_client = McpClient(remove_from=("opencode/opencode.json", "opencode/opencode.jsonc"))
    read_at_start = ("AGENTS.md", "opencode.json", "opencode.jsonc")
    start_race = "Failed query|database is locked"

    def __init__(self) -> None:
        command = ("opencode", "acp", "--print-logs", "--log-level=ERROR")
        super().__init__("opencode", ("env", _ASK_PERMISSION, *command))
        self.program = command[0]

    def interface(self, launch: Launch, brief: str) -> list[str]:
        """Return the command for an interactive session.

        It does not use ACP, so the effort does not apply. A resumed session drops the opening
        prompt.
        """
        self._refuse_tools(launch)
        choices = [*option("--model", launch.model), *option("--session", launch.session)]
        return [self.program, *choices, f"--prompt={opening_prompt(brief)}"]

    def interface_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Add agentkit's plugin for this launch. OpenCode loads the user's own plugins too.

        Before it loads any plugin, OpenCode waits until it has installed a package from npm. With
        no network, the retries would take over a minute. The plugin turns them on again.
        """
        no_retries = {} if _NPM_RETRIES in map(str.lower, env) else {_NPM_RETRIES: "0"}
        file = shipped_folder("hooks") / "opencode/window.mjs"
        plugin = (file.as_uri(), {"unset": list(no_retries)})
        try:
            config = decode_json((env.get(_INLINE_CONFIG) or "{}").encode(), dict)
            config["plugin"] = [*config.get("plugin", ()), plugin]
        except (ValueError, TypeError):  # OpenCode reports it, with a better message
            return {}
        return {_INLINE_CONFIG: json.dumps(config, ensure_ascii=False), **no_retries}

    def transcript(self, spent: Usage, folder: str = "") -> AcpTranscript:
        return _Transcript(self.name, spent)

    def confined_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return {"OPENCODE_DISABLE_AUTOUPDATE": "1"}

    def credentials(self, env: Mapping[str, str]) -> set[str]:
        """Return its own variables, and the model vendors' keys too if a key is to pay."""
        patterns = vendors.KEY_PATTERNS if self.auth == "key" else ()
        return super().credentials(env) | names_matching(env, patterns)

    def _kind_of_login(self, file: Path) -> Auth | None:
        return vendors.kind_of_login(file)

    def _means(self, env: Mapping[str, str], purchase: Purchase) -> Means:
        file, config = self.login_file(env), _config(env)
        if file is None:
            return Means()
        vendor = vendors.vendor_of(purchase.model or config.model)
        if vendor in clouds.BY_VENDOR:
            return Means(configured=clouds.BY_VENDOR[vendor].name)
        means = vendors.find_means(file, vendor, env, self._configured_credentials(env))
        has_own_key = config.provider.get(vendor or "", _Vendor()).options.api_key
        if has_own_key and not means.login:
            return Means(configured="the key that opencode.json sets")
        return means._replace(for_key={"OPENCODE_AUTH_CONTENT": "{}"})  # instead of the file

    def _cloud(self, env: Mapping[str, str]) -> clouds.Cloud | None:
        return clouds.BY_VENDOR.get(vendors.vendor_of(_config(env).model) or "")

    def _configured_credentials(self, env: Mapping[str, str]) -> set[str]:
        keys = (vendor.options.api_key for vendor in _config(env).provider.values())
        return set(re.findall(r"\{env:(\w+)\}", " ".join(keys)))

    def _files_in(self, home: Path, env: Mapping[str, str]) -> ProviderFiles:
        """Return OpenCode's folder under each XDG folder. The one with its config is read-only."""
        data = home / "opencode"
        state = xdg_folder(env, "XDG_STATE_HOME", ".local/state") / "opencode"
        cache = xdg_folder(env, "XDG_CACHE_HOME", ".cache") / "opencode"
        config = xdg_folder(env, "XDG_CONFIG_HOME", ".config") / "opencode"
        return ProviderFiles(
            state=(data, state, cache),
            required=(config,),
            private=(data, state, config),
            settings=(config,),
            mixed=(MixedFile(config / "opencode.json", ignored_keys=("$schema",)),),
            generated=(".gitignore", "package.json", "package-lock.json", "bun.lock"),
        )


class _Options(Struct, rename="camel"):
    api_key: str = ""


class _Vendor(Struct):
    options: _Options = field(default_factory=_Options)


class _Config(Struct):
    model: str = ""
    provider: dict[str, _Vendor] = {}


def _config(env: Mapping[str, str]) -> _Config:
    """Return the user's settings, from both of the files that may hold them."""
    folder = xdg_folder(env, "XDG_CONFIG_HOME", ".config") / "opencode"
    first, second = (read_config(folder / f"opencode.{end}", _Config) for end in ("json", "jsonc"))
    return _Config(second.model or first.model, first.provider | second.provider)


class _Transcript(AcpTranscript):
    def _count(self, event: Event) -> None:
        """Count only the cost. OpenCode reports the tokens of its last request alone."""
        super()._count(Event("usage", cost=event.cost))

    def _read_diagnostic(self, event: Event) -> str | None:
        """Log only failed requests. The rest of stderr is stack traces with their source code."""
        if event.kind != "stderr":
            return None
        found = _FAILED_REQUEST.search(event.text[:4000])
        if found is None:
            return None
        error = classify_error(found[1])
        self._record_failed_request(
            error, _MAX_FAILED_REQUESTS.get(error.kind, _MAX_OTHER_FAILURES)
        )
        return error.message
