"""The means of a CLI that serves many model vendors, and keeps one login or key for each."""

from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct

from agentkit.providers.config_files import read_config
from agentkit.providers.options import names_matching
from agentkit.providers.payment.payer import Auth, Means, set_in

_PREFIXES = (
    *("AI_GATEWAY", "ANT_LING", "ANTHROPIC", "AZURE_OPENAI", "BASETEN", "CEREBRAS", "DEEPSEEK"),
    *("FIREWORKS", "GEMINI", "GROQ", "KIMI", "META", "MINIMAX", "MISTRAL", "MOONSHOT", "NVIDIA"),
    *("OPENAI", "OPENCODE", "OPENROUTER", "QWEN_*", "TOGETHER", "XAI", "XIAOMI*", "ZAI*"),
)
KEY_PATTERNS = tuple(f"{prefix}_API_KEY" for prefix in _PREFIXES)

_IRREGULAR_KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "azure": ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY"),
    "google": ("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    "kimi-coding": ("KIMI_API_KEY",),
    "moonshotai": ("MOONSHOT_API_KEY",),
    "vercel-ai-gateway": ("AI_GATEWAY_API_KEY",),
}


class _Saved(Struct):
    type: str = ""


def key_variables(vendor: str) -> tuple[str, ...]:
    """Return the variables that may hold a vendor's API key."""
    return _IRREGULAR_KEYS.get(vendor, (f"{vendor.upper().replace('-', '_')}_API_KEY",))


def vendor_of(model: str) -> str | None:
    """Return the vendor of a model that is named as in `anthropic/claude-opus-4`."""
    vendor, slash, _ = model.partition("/")
    return vendor if slash else None


def saved_kinds(file: Path) -> dict[str, Auth]:
    """Return, for each vendor in an `auth.json`, whether it has a login or a key there."""
    saved = read_config(file, dict[str, _Saved]).items()
    return {vendor: "login" if each.type == "oauth" else "key" for vendor, each in saved}


def kind_of_login(file: Path) -> Auth | None:
    """Return "login" if any vendor has one in the file, and else "key" if any has a key."""
    kinds = saved_kinds(file).values()
    return "login" if "login" in kinds else next(iter(kinds), None)


def find_means(
    file: Path, vendor: str | None, env: Mapping[str, str], configured_keys: Collection[str]
) -> Means:
    """Return the means for a vendor's models. With no vendor, the CLI may pick any.

    `configured_keys` are named in the CLI's settings, so they must stay when a login pays.
    """
    saved = saved_kinds(file)
    if vendor:
        saved = {name: kind for name, kind in saved.items() if name == vendor}
        keys = set_in(env, key_variables(vendor))
    else:
        keys = set_in(env, sorted(names_matching(env, KEY_PATTERNS)))
    logins = [name for name, kind in saved.items() if kind == "login"]
    if not logins:
        saved_key = f"the key in {file}" if saved else None
        if vendor and saved_key:  # the CLI prefers it to a variable
            return Means(ignored_keys=keys, saved_key=saved_key)
        return Means(keys=keys, saved_key=saved_key)
    rivals = {name for login in logins for name in key_variables(login.removesuffix("-codex"))}
    return Means(
        login=f"the login in {file}",
        ignored_keys=tuple(key for key in keys if key in rivals and key not in configured_keys),
        other_keys=tuple(key for key in keys if key not in rivals),
    )
