"""The provider for Gemini CLI."""

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field

from agentkit.core.errors import UsageError
from agentkit.core.states import FailureClass
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.acp.transcript import AcpTranscript, classify_error
from agentkit.providers.acp.wire import Event
from agentkit.providers.base import DrainHook, Launch, Usage
from agentkit.providers.config_files import read_config
from agentkit.providers.mcp_options import MCP_CALL_SECONDS, McpClient
from agentkit.providers.options import is_on, opening_prompt, option
from agentkit.providers.own_files import ProviderFiles
from agentkit.providers.payment.clouds import VERTEX, Cloud
from agentkit.providers.payment.payer import Auth, Means, Purchase, is_third_party

_RETRY = re.compile(r"\[Retry \d+/\d+\] ")
_MAX_RATE_LIMITS = 1
_MAX_OTHER_ERRORS = 4
_METHOD_VARIABLE = "GEMINI_CLI_AUTH_OVERRIDE"
_LOGIN_METHOD, _KEY_METHOD = "oauth-personal", "gemini-api-key"


class Gemini(AcpProvider):
    tested_version = "0.72.0"
    home_variable = "GEMINI_CLI_HOME"
    login_name = ".gemini/oauth_creds.json"
    key_variables = ("GEMINI_API_KEY",)
    settings_names = (
        *("settings.json", ".env", "keybindings.json", "trusted_hooks.json", "hooks", "policies"),
        *("GEMINI.md", "commands", "skills", "agents", "extensions"),
    )
    credential_patterns = (
        "GEMINI_API_KEY*",
        "GOOGLE_API_KEY",
        "GOOGLE_APPLICATION_CREDENTIALS",
    )
    other_names = ("gemini-cli",)
    mcp_client = McpClient(
        scope=("--scope", "user"),
        add_options=("--timeout", str(MCP_CALL_SECONDS * 1000)),
        program_before_dashes=True,
    )
    read_at_start = ("GEMINI.md", "AGENTS.md", ".gemini/settings.json", ".geminiignore")

    def __init__(self) -> None:
        # In any other mode Gemini would edit without asking, and so bypass the guard.
        super().__init__("gemini", ("gemini", "--acp", "--approval-mode=default", "--skip-trust"))

    def transcript(self, spent: Usage, folder: str = "") -> AcpTranscript:
        return _Transcript(self.name, spent)

    def interface(self, launch: Launch, brief: str) -> list[str]:
        """Return the command for an interactive session. A resumed one drops the prompt."""
        self._refuse_tools(launch)
        prompt = f"--prompt-interactive={opening_prompt(brief)}"
        return [self.program, *_options(launch), *option("--resume", launch.session), prompt]

    @property
    def hook(self) -> DrainHook:
        from agentkit.providers.hooks.gemini import GeminiHook  # for start-up time

        return GeminiHook(self)

    def files(self, env: Mapping[str, str]) -> ProviderFiles:
        """Return the files in `.gemini`. Gemini's home is the folder above, by default HOME."""
        home = self.home(env)
        if home is None:
            return ProviderFiles()
        return self._with_cloud_login(self._files_in(home / ".gemini", env), env)

    def confined_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return {"GEMINI_SANDBOX": "false"}

    def _kind_of_login(self, file: Path) -> Auth | None:
        saved = read_config(file, _Saved)
        return "login" if saved.access_token or saved.refresh_token else None

    def _means(self, env: Mapping[str, str], purchase: Purchase) -> Means:
        """Return the means. Gemini's settings choose one. If they do not, it takes a key."""
        method, means = self._method(env), super()._means(env, purchase)
        if cloud := self._cloud(env):
            return Means(configured=cloud.name)
        if method == _KEY_METHOD:
            return Means(keys=means.keys)
        if method not in ("", _LOGIN_METHOD):
            return Means(configured=f"the sign-in method {method}")
        if not method and is_third_party(env.get("GOOGLE_GEMINI_BASE_URL"), "googleapis.com"):
            return Means(keys=means.keys)
        if method and not means.login:
            means = means._replace(login="the login in the keychain")
        return means._replace(
            for_login={_METHOD_VARIABLE: _LOGIN_METHOD}, for_key={_METHOD_VARIABLE: _KEY_METHOD}
        )

    def _cloud(self, env: Mapping[str, str]) -> Cloud | None:
        method = self._method(env)
        if method:
            return VERTEX if method == "vertex-ai" else None
        return VERTEX if is_on(env, "GOOGLE_GENAI_USE_VERTEXAI") else None

    def _method(self, env: Mapping[str, str]) -> str:
        """Return the sign-in method that the user has chosen, or an empty string."""
        settings = self._read_config(env, ".gemini/settings.json", _Settings)
        return env.get(_METHOD_VARIABLE) or settings.security.auth.selected_type

    def _agent_arguments(self, launch: Launch) -> list[str]:
        return ["--", *self._command, *_options(launch)]


class _Saved(Struct):
    access_token: str | None = None
    refresh_token: str | None = None


class _Auth(Struct, rename="camel"):
    selected_type: str = ""


class _Security(Struct):
    auth: _Auth = field(default_factory=_Auth)


class _Settings(Struct):
    security: _Security = field(default_factory=_Security)


def _options(launch: Launch) -> list[str]:
    if launch.effort:
        raise UsageError(
            "unsupported-effort", "gemini has no effort levels", "remove the effort setting"
        )
    return option("--model", launch.model)


class _Transcript(AcpTranscript):
    def _read_diagnostic(self, event: Event) -> str | None:
        """Count the retries that Gemini reports as thoughts. It would retry for minutes."""
        if event.kind != "thought" or not _RETRY.match(event.text):
            return super()._read_diagnostic(event)
        error = classify_error(event.text)
        if error.kind is FailureClass.RATE_LIMIT:  # better waited out with the slot free
            self._record_failed_request(error, _MAX_RATE_LIMITS)
        else:
            self._record_failed_request(error, _MAX_OTHER_ERRORS)
        return event.text
