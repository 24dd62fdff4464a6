"""Give a real agent CLI both a made-up subscription login and an API key, for the scripted model.

Each function returns the key's variable. The logins of Copilot and Gemini work only with their
vendors' own services.
"""

import base64
import json

KEY = "made-up-key-for-an-app"
LOGIN = "e30.{}.made-up".format(base64.urlsafe_b64encode(b'{"exp": 4000000000}  ').decode())
"""It has the form of a JWT, which Codex needs."""
_FAR_OFF = "2096-01-01T00:00:00Z"
OAUTH = {"type": "oauth", "access": LOGIN, "refresh": "made-up", "expires": 4_000_000_000_000}
CLAUDE_LOGIN = {
    "claudeAiOauth": {
        "accessToken": LOGIN,
        "refreshToken": "made-up",
        "expiresAt": 4_000_000_000_000,
        "scopes": ["user:inference", "user:profile"],
    }
}


def save(file, content):
    """Write text or JSON to a file that only its owner can read."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    file.chmod(0o600)


def _with_key(repo, variable):
    repo.env[variable] = KEY
    return variable


def claude(repo, url):
    save(repo.home / ".claude/.credentials.json", CLAUDE_LOGIN)
    return _with_key(repo, "ANTHROPIC_API_KEY")


def codex(repo, url):
    config = repo.home / ".codex/config.toml"
    own_key = 'env_key = "SCRIPTED_MODEL_KEY"'
    save(config, config.read_text().replace(own_key, "requires_openai_auth = true"))
    tokens = {"id_token": LOGIN, "access_token": LOGIN, "refresh_token": "r", "account_id": "me"}
    save(repo.home / ".codex/auth.json", {"tokens": tokens, "last_refresh": _FAR_OFF})
    return _with_key(repo, "CODEX_API_KEY")


def grok(repo, url):
    repo.env |= {"GROK_OIDC_ISSUER": url, "GROK_OIDC_CLIENT_ID": "client"}
    repo.env["GROK_CLI_CHAT_PROXY_BASE_URL"] = f"{url}/v1"
    login = {"key": LOGIN, "refresh_token": "made-up", "auth_mode": "oidc", "user_id": "me"}
    login |= {"create_time": _FAR_OFF, "expires_at": _FAR_OFF}
    login |= {"oidc_issuer": url, "oidc_client_id": "client"}
    save(repo.home / ".grok/auth.json", {f"{url}::client": login})
    return _with_key(repo, "XAI_API_KEY")


def pi(repo, url):
    folder = repo.home / ".pi/agent"
    save(folder / "models.json", {"providers": {"anthropic": {"baseUrl": url}}})
    save(folder / "settings.json", {"defaultProvider": "anthropic"})
    save(folder / "auth.json", {"anthropic": OAUTH})
    return _with_key(repo, "ANTHROPIC_API_KEY")


def opencode(repo, url):
    """Its login for xAI is the one whose requests follow a base URL."""
    del repo.env["OPENCODE_DISABLE_DEFAULT_PLUGINS"]
    vendor = {"options": {"baseURL": f"{url}/v1"}, "models": {"scripted": {}}}
    settings = {"provider": {"xai": vendor}, "enabled_providers": ["xai"], "model": "xai/scripted"}
    save(repo.home / ".config/opencode/opencode.json", settings)
    save(repo.home / ".local/share/opencode/auth.json", {"xai": OAUTH})
    return _with_key(repo, "XAI_API_KEY")


LOG_IN = {each.__name__: each for each in (claude, codex, grok, pi, opencode)}
