"""The real CLIs renew an expired login inside the sandbox, and save the new token.

A refresh token works once, so a new one that is not saved would log the user out. Copilot is
missing here because it does not renew its login.
"""

import base64
import json

import pytest

from tests.providers.sandbox.login_server import NEW_TOKEN, OLD_TOKEN, LoginServer
from tests.support.real import model as model
from tests.support.real import on_system, reports, with_default_homes
from tests.support.sandbox import needs_landlock

pytestmark = [needs_landlock, pytest.mark.exhaustive]

LONG_AGO = "2020-01-01T00:00:00Z"
EXPIRED = {"type": "oauth", "access": "expired", "refresh": OLD_TOKEN, "expires": 1}


def save(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content))
    file.chmod(0o600)
    return file


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def claude(repo, server):
    del repo.env["ANTHROPIC_API_KEY"]
    login = {"accessToken": "expired", "refreshToken": OLD_TOKEN, "expiresAt": 1}
    login["scopes"] = ["user:inference", "user:profile"]
    return save(repo.home / ".claude/.credentials.json", {"claudeAiOauth": login})


def codex(repo, server):
    repo.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{server.url}/token"
    config = repo.home / ".codex/config.toml"
    edit(config, 'env_key = "SCRIPTED_MODEL_KEY"', "requires_openai_auth = true")
    expired = "e30.{}.made-up".format(base64.urlsafe_b64encode(b'{"exp":1}').decode())
    tokens = {"id_token": expired, "access_token": expired, "refresh_token": OLD_TOKEN}
    login = {"tokens": tokens | {"account_id": "made-up"}, "last_refresh": LONG_AGO}
    return save(repo.home / ".codex/auth.json", login)


def grok(repo, server):
    repo.env["GROK_OIDC_ISSUER"], repo.env["GROK_OIDC_CLIENT_ID"] = server.url, "client"
    repo.env["GROK_CLI_CHAT_PROXY_BASE_URL"] = repo.env["GROK_XAI_API_BASE_URL"]
    login = {"key": "expired", "refresh_token": OLD_TOKEN, "auth_mode": "oidc", "user_id": "me"}
    login |= {"create_time": LONG_AGO, "expires_at": LONG_AGO}
    login |= {"oidc_issuer": server.url, "oidc_client_id": "client"}
    return save(repo.home / ".grok/auth.json", {f"{server.url}::client": login})


def pi(repo, server):
    folder = repo.home / ".pi/agent"
    anthropic = {"baseUrl": repo.env["ANTHROPIC_BASE_URL"]}
    save(folder / "models.json", {"providers": {"anthropic": anthropic}})
    save(folder / "settings.json", {"defaultProvider": "anthropic"})
    return save(folder / "auth.json", {"anthropic": EXPIRED})


def gemini(repo, server):
    del repo.env["GEMINI_API_KEY"], repo.env["GOOGLE_GEMINI_BASE_URL"]
    edit(repo.home / ".gemini/settings.json", "gemini-api-key", "oauth-personal")
    login = {"access_token": "expired", "refresh_token": OLD_TOKEN, "expiry_date": 1}
    return save(repo.home / ".gemini/oauth_creds.json", login)


def opencode(repo, server):
    del repo.env["OPENCODE_DISABLE_DEFAULT_PLUGINS"]
    save(repo.home / ".config/opencode/opencode.json", {"enabled_providers": ["openai"]})
    return save(repo.home / ".local/share/opencode/auth.json", {"openai": EXPIRED})


def run_with_expired_login(repo, model, log_in, link_to=None):
    """Return the run, and the login as it is afterwards."""
    model.script("Greet", reports("Nothing to do.", "unchanged"))
    with_default_homes(repo).plan("- [ ] T1 Greet")
    with LoginServer(repo.base) as server:
        repo.env |= server.env
        login = log_in(repo, server)
        if link_to:
            link_to.mkdir()
            login.symlink_to(login.rename(link_to / "login.json"))
        # After the renewal, some CLIs need more of their vendor than this server offers.
        flags = ("--provider", log_in.__name__, "--attempts=1", "--timeout=90s")
        return repo.agentkit("run", "T1", *flags, exits=(0, 1)), login.read_text()


@pytest.mark.parametrize("system", ["plain user", "plain user without mounts"])
@pytest.mark.parametrize("log_in", [claude, codex, grok, pi, gemini, opencode])
def test_a_renewed_login_is_saved(repo, model, log_in, system):
    ran, login = run_with_expired_login(on_system(repo, system), model, log_in)

    assert NEW_TOKEN in login, ran
    assert ran.json["warnings"] == []


@pytest.mark.parametrize("log_in", [codex, opencode, grok])
def test_a_renewed_login_is_saved_through_a_link(repo, model, log_in):
    if log_in is grok:
        repo.user_settings(sandbox={"write": ["~/shared"]})

    ran, login = run_with_expired_login(repo, model, log_in, link_to=repo.home / "shared")

    assert NEW_TOKEN in login, ran


def test_a_cli_that_could_not_save_its_login_is_not_started(repo, model):
    ran, _ = run_with_expired_login(repo, model, grok, link_to=repo.home / "shared")

    assert f"sandbox.write {repo.home}/shared --add" in ran.task("T1").hint
    assert model.requests == []
