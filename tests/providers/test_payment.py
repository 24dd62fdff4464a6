"""Which login or key pays. `test_conformance.py` shows what the real CLIs then send."""

import sys

import pytest

from agentkit.core.errors import UsageError
from agentkit.core.settings import AccountSettings, ProviderSettings, Settings
from agentkit.engine.project.accounts import Account
from agentkit.providers import BUILT_IN, provider_named
from agentkit.providers.environment import launch_environment, scrub_environment
from agentkit.providers.payment.payer import Purchase
from tests.support import subscriptions
from tests.support.model_server import say, shell
from tests.support.real import model as model
from tests.support.real import reports, with_default_homes
from tests.support.subscriptions import CLAUDE_LOGIN, KEY, LOGIN, OAUTH, save

CREDENTIALS = ".claude/.credentials.json"
SUBSCRIBED = {CREDENTIALS: CLAUDE_LOGIN}
GATEWAY = {"ANTHROPIC_BASE_URL": "https://gateway.example.com"}
PI_LOGIN = {".pi/agent/auth.json": {"openai-codex": OAUTH}}
GEMINI_LOGIN = {".gemini/oauth_creds.json": {"refresh_token": "made-up"}}
GROK_LOGIN = {".grok/auth.json": {"x": {"auth_mode": "oidc"}}}
CODEX_LOGIN = {".codex/auth.json": {"tokens": {"access_token": "made-up"}}}
KEYS = {
    "claude": "ANTHROPIC_API_KEY",
    "codex": "CODEX_API_KEY",
    "grok": "XAI_API_KEY",
    "pi": "OPENAI_API_KEY",
    "gemini": "GEMINI_API_KEY",
}


@pytest.fixture
def launch(tmp_path):
    """Returns what pays for a worker, and the environment of its CLI."""

    def launch(name, files, env, passed=(), **table):
        for path, content in files.items():
            save(tmp_path / path, content)
        provider = provider_named(name, Settings(providers={name: ProviderSettings(**table)}))
        given = scrub_environment({"HOME": str(tmp_path), **env}, provider, passed)
        purchase = Purchase(table.get("model"), (tmp_path / "repo",))
        payer = provider.payer(given, purchase)
        return payer and payer.kind, launch_environment(given, provider, purchase)

    return launch


@pytest.mark.parametrize(
    ("name", "files", "env"),
    [
        ("claude", SUBSCRIBED, {}),
        ("claude", SUBSCRIBED, {"ANTHROPIC_BASE_URL": "https://api.anthropic.com"}),
        ("claude", {}, {"CLAUDE_CODE_OAUTH_TOKEN": "made-up"}),
        ("claude", {".claude/settings.json": {"env": {"CLAUDE_CODE_OAUTH_TOKEN": "x"}}}, {}),
        ("codex", CODEX_LOGIN, {}),
        ("codex", {".codex/config.toml": 'cli_auth_credentials_store = "keyring"'}, {}),
        ("grok", GROK_LOGIN, {}),
        ("pi", PI_LOGIN, {}),
        ("gemini", GEMINI_LOGIN, {}),
    ],
)
def test_a_login_pays_and_the_key_is_withheld_even_if_passed(launch, name, files, env):
    kind, launched = launch(name, files, {KEYS[name]: KEY, **env}, passed=[KEYS[name]])

    assert (kind, KEYS[name] in launched) == ("login", False)


@pytest.mark.parametrize(
    ("name", "files", "env"),
    [
        ("claude", {}, {}),
        ("claude", {CREDENTIALS: {}}, {}),
        ("claude", {CREDENTIALS: "{"}, {}),
        ("claude", {CREDENTIALS: {"mcpOAuth": {"server": {"accessToken": "x"}}}}, {}),
        ("claude", {CREDENTIALS: {"claudeAiOauth": {"accessToken": "x", "scopes": []}}}, {}),
        ("claude", SUBSCRIBED, GATEWAY),
        ("claude", SUBSCRIBED, {"ANTHROPIC_BASE_URL": "https://anthropic.com.example.com"}),
        ("claude", SUBSCRIBED, {"ANTHROPIC_BASE_URL": "http://[::1]", "ANTHROPIC_AUTH_TOKEN": "x"}),
        ("claude", SUBSCRIBED | {".claude/settings.json": {"env": GATEWAY}}, {}),
        ("claude", SUBSCRIBED | {"repo/.claude/settings.json": {"env": GATEWAY}}, {}),
        ("claude", {"repo/.claude/settings.json": {"apiKeyHelper": "vault"}}, {}),
        ("codex", {".codex/auth.json": {"OPENAI_API_KEY": "x", "tokens": None}}, {}),
        ("codex", CODEX_LOGIN | {".codex/config.toml": 'openai_base_url = "https://x.test"'}, {}),
        ("pi", {".pi/agent/auth.json": {}}, {}),
        ("pi", PI_LOGIN | {".pi/agent/settings.json": {"defaultProvider": "openai"}}, {}),
    ],
)
def test_the_key_pays_without_a_login_or_at_a_gateway(launch, name, files, env):
    kind, launched = launch(name, files, {KEYS[name]: KEY, **env})

    assert (kind, launched[KEYS[name]]) == ("key", KEY)


def test_the_users_key_helper_pays_and_not_an_exported_key(launch):
    files = {".claude/settings.json": {"apiKeyHelper": "vault"}}

    kind, launched = launch("claude", files, {"ANTHROPIC_API_KEY": KEY})

    assert (kind, "ANTHROPIC_API_KEY" in launched) == ("key", False)


def test_grok_keeps_the_key_of_another_vendors_model(launch):
    config = 'model.x = {base_url = "https://x.test", env_key = "XAI_API_KEY"}'
    files = GROK_LOGIN | {".grok/config.toml": config}

    runs = [launch("grok", files, {"XAI_API_KEY": KEY}, model=name) for name in ("x", "grok-4")]

    assert [(kind, env["XAI_API_KEY"]) for kind, env in runs] == [("key", KEY), ("login", KEY)]


@pytest.mark.parametrize(("system", "pays"), [("darwin", "login"), ("linux", "key")])
def test_an_account_in_claude_json_is_a_login_only_with_a_keychain(
    launch, monkeypatch, system, pays
):
    monkeypatch.setattr(sys, "platform", system)
    files = {".claude.json": {"oauthAccount": {"accountUuid": "made-up"}}}

    assert launch("claude", files, {"ANTHROPIC_API_KEY": KEY})[0] == pays


def test_a_login_for_one_vendor_leaves_the_key_of_another(launch):
    env = {"GROQ_API_KEY": KEY}

    assert launch("pi", PI_LOGIN, env)[1]["GROQ_API_KEY"] == KEY
    assert launch("pi", PI_LOGIN, env, model="groq/llama")[0] == "key"


def test_a_provider_that_wraps_a_cli_pays_as_it_does(launch):
    env, command = {"ANTHROPIC_API_KEY": KEY}, ("npx", "claude-agent-acp")
    listed = {"credentials": ("ANTHROPIC_API_KEY",)}
    elsewhere = ("env", "ANTHROPIC_BASE_URL=https://x.test", "claude")

    assert "ANTHROPIC_API_KEY" not in launch("mine", SUBSCRIBED, env, acp=command, **listed)[1]
    assert launch("mine", SUBSCRIBED, env, acp=command, auth="key")[1]["ANTHROPIC_API_KEY"] == KEY
    assert launch("mine", SUBSCRIBED, env, command=elsewhere, **listed)[0] == "key"


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_chosen_key_that_is_missing_is_refused(launch, name):
    with pytest.raises(UsageError, match=f'providers.{name}.auth is "key", but'):
        launch(name, SUBSCRIBED | PI_LOGIN | CODEX_LOGIN, {}, auth="key")


def test_an_accounts_own_login_beats_a_login_in_a_variable(tmp_path):
    save(tmp_path / "work/.credentials.json", CLAUDE_LOGIN)
    env = {"HOME": str(tmp_path), "CLAUDE_CODE_OAUTH_TOKEN": "made-up"}

    selected = Account(BUILT_IN["claude"], "work", AccountSettings(home="~/work")).environment(env)

    assert selected == {"HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": str(tmp_path / "work")}


@pytest.mark.parametrize("home", ["~/.claude", "~/.claude/", "~/link"])
def test_the_default_home_is_selected_by_unsetting_the_variable(tmp_path, home):
    (tmp_path / "link").symlink_to(".claude")
    account = Account(BUILT_IN["claude"], "personal", AccountSettings(home=home))

    selected = account.environment({"HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": "/other"})

    assert selected == {"HOME": str(tmp_path)}


@pytest.mark.parametrize(
    ("name", "path", "content"),
    [
        ("claude", ".claude/settings.json", {"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}),
        ("codex", ".codex/config.toml", 'model_provider = "amazon-bedrock"'),
        ("pi", ".pi/agent/settings.json", {"defaultProvider": "amazon-bedrock"}),
        ("opencode", ".config/opencode/opencode.jsonc", '{"model": "amazon-bedrock/x", // a\n}'),
    ],
)
def test_a_cloud_in_the_clis_settings_gets_its_credentials(launch, tmp_path, name, path, content):
    env = {"AWS_SECRET_ACCESS_KEY": KEY}

    assert "AWS_SECRET_ACCESS_KEY" not in launch(name, {f"repo/{path}": content}, env)[1]
    _, launched = launch(name, {path: content}, env)
    assert launched["AWS_SECRET_ACCESS_KEY"] == KEY
    assert tmp_path / ".aws" in BUILT_IN[name].files(launched).private


def test_the_preview_doctor_and_accounts_say_what_pays(repo, model):
    subscriptions.claude(repo.plan("- [ ] T1 Greet"), model.url)
    save(repo.home / ".pi/agent/auth.json", {})  # Pi writes this at its first start
    said = f"the login in {repo.home / CREDENTIALS} pays, not ANTHROPIC_API_KEY"
    repo.settings(run={"provider": "claude"})

    accounts = {each["provider"]: each for each in repo.agentkit("accounts").json["accounts"]}

    assert (accounts["claude"]["payer"], accounts["pi"]["state"]) == (said, "unknown")
    assert repo.agentkit("run", "T1", "--dry-run").json["notes"] == [f"claude: {said}"]
    assert said in repo.plain("doctor").out


def test_doctor_ignores_a_broken_cli_that_nothing_names(repo):
    save(repo.base / "broken/gemini", "#!/bin/sh\nexit 1\n")
    (repo.base / "broken/gemini").chmod(0o700)
    repo.env["PATH"] = f"{repo.base / 'broken'}:{repo.env['PATH']}"

    assert "gemini" not in repo.worker("true").agentkit("doctor").out


@pytest.mark.exhaustive
def test_the_login_pays_for_compaction_and_review_too(repo, model):
    subscriptions.claude(with_default_homes(repo), model.url)
    asks = reports("Unsure.", "ask", questions=[{"question": "Which?"}])
    steps = shell("touch a"), asks, say("<summary>Greet</summary>"), reports("Done.")
    model.script("Greet", *steps)
    repo.plan("- [ ] T1 Greet").settings(
        providers={"claude": {"compact_after": "0.01s"}}, review={"provider": "claude"}
    )
    repo.agentkit("run", "T1", "--provider", "claude", exits=1)

    repo.agentkit("answer", "T1", "That one")
    repo.agentkit("wait", exits=(0, 1))

    assert len(model.requests_for("Greet")) > len(steps)
    assert model.credentials == {LOGIN}


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", ["codex", "gemini"])
def test_a_chosen_key_pays_where_the_cli_would_ignore_it(repo, model, agent):
    subscriptions.codex(repo, model.url)
    repo.env["OPENAI_API_KEY"] = repo.env["GEMINI_API_KEY"] = repo.env.pop("CODEX_API_KEY")
    settings = repo.home / ".gemini/settings.json"
    save(settings, settings.read_text().replace("gemini-api-key", "oauth-personal"))
    save(repo.home / ".gemini/oauth_creds.json", {"access_token": LOGIN})
    repo.plan("- [ ] T1 Greet").user_settings(providers={agent: {"auth": "key"}})
    model.script("Greet", shell("touch a"), reports("Done."))

    repo.agentkit("run", "T1", "--provider", agent)

    assert model.credentials == {KEY}
    assert "oauth-personal" in settings.read_text()


def test_settings_that_a_worker_could_write_do_not_release_the_key(launch):
    files = SUBSCRIBED | {"repo/.claude/settings.json": {"apiKeyHelper": "true"}}

    _, env = launch("claude", files, {"ANTHROPIC_API_KEY": KEY})

    assert "ANTHROPIC_API_KEY" not in env
