"""The pinned agent CLIs, set up to talk to a scripted model and to nothing else.

Each has its usual folder under the temporary home, and a default model.
"""

import json
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
PROVIDERS_BIN = TOOLS / "providers" / "bin"
MODEL = "scripted"

_CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "Scripted model"
wire_api = "responses"
base_url = "{url}/v1"
env_key = "SCRIPTED_MODEL_KEY"
"""
_GROK_CONFIG = """\
models.default = "{model}"
features.telemetry = false

[model.{model}]
model = "{model}"
base_url = "{url}/v1"
env_key = "XAI_API_KEY"
api_backend = "chat_completions"
supports_reasoning_effort = true
"""


def agent_env(home, url):
    """Write every CLI's settings under `home`, and return the environment to run them in."""
    folders = [TOOLS.parent / ".venv" / "bin", PROVIDERS_BIN, TOOLS / "basic"]
    env = {
        "HOME": str(home),
        "PATH": ":".join(map(str, folders)),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    for set_up in (_claude, _codex, _grok, _pi, _copilot, _gemini, _opencode):
        env |= set_up(home, url)
    return env


def _key(agent):
    return f"made-up-for-{agent}"


def _write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))


def _claude(home, url):
    (home / ".claude").mkdir(parents=True, exist_ok=True)
    return {
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": _key("claude"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }


def _codex(home, url):
    _write(home / ".codex/config.toml", _CODEX_CONFIG.format(url=url))
    return {"CODEX_HOME": str(home / ".codex"), "SCRIPTED_MODEL_KEY": _key("codex")}


def _grok(home, url):
    _write(home / ".grok/config.toml", _GROK_CONFIG.format(url=url, model=MODEL))
    return {
        "GROK_HOME": str(home / ".grok"),
        "XAI_API_KEY": _key("grok"),
        "GROK_XAI_API_BASE_URL": f"{url}/v1",
        "GROK_MODELS_BASE_URL": f"{url}/v1",
        "GROK_DISABLE_AUTOUPDATER": "1",
        "GROK_TELEMETRY_ENABLED": "false",
    }


def _pi(home, url):
    folder = home / ".pi/agent"
    provider = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": _key("pi"),
        "models": [{"id": MODEL, "reasoning": True}],
    }
    _write(folder / "models.json", {"providers": {"scripted": provider}})
    _write(folder / "settings.json", {"defaultProvider": "scripted", "defaultModel": MODEL})
    return {"PI_CODING_AGENT_DIR": str(folder), "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}


def _copilot(home, url):
    (home / ".copilot").mkdir(exist_ok=True)
    return {
        "COPILOT_HOME": str(home / ".copilot"),
        # It unpacks 235 MB on its first start, which the install has done for all tests.
        "COPILOT_PKG_CACHE_HOME": str(TOOLS / "providers" / "copilot-cache"),
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": _key("copilot"),
        "COPILOT_MODEL": MODEL,
    }


def _gemini(home, url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": MODEL},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    _write(home / ".gemini/settings.json", settings)
    return {
        "GEMINI_CLI_HOME": str(home),
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": _key("gemini"),
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }


def _opencode(home, url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": _key("opencode")},
        "models": {MODEL: {}},
    }
    settings = {
        "provider": {"scripted": provider},
        "enabled_providers": ["scripted"],
        "model": f"scripted/{MODEL}",
        "autoupdate": False,
        "share": "disabled",
    }
    _write(home / ".config/opencode/opencode.json", settings)
    switches = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    return {f"OPENCODE_DISABLE_{name}": "1" for name in switches}
