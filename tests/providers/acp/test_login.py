"""Which ways to authenticate are tried for an ACP agent."""

import pytest
from acp import schema

from agentkit.providers.acp.login import login_advice, unattended_methods

KEY = schema.AuthMethodAgent(id="api-key", name="Log in with an API key")
SAVED = schema.AuthMethodAgent(id="cached_token", name="Use the saved OAuth token")
PLAIN = schema.AuthMethodAgent(id="agent-login", name="Agent login")
BROWSER = schema.AuthMethodAgent(id="oauth-personal", name="Log in with Google")
DEVICE = schema.AuthMethodAgent(id="code", name="Code", description="Enter a device code")
TERMINAL = schema.TerminalAuthMethod(id="setup", name="Set up", type="terminal")


@pytest.mark.parametrize(
    ("offered", "prefers_key", "tried"),
    [
        ([KEY], False, [KEY]),
        ([KEY, PLAIN], False, [PLAIN, KEY]),
        ([PLAIN, KEY], True, [KEY, PLAIN]),
        ([BROWSER, KEY, SAVED], False, [SAVED]),
        ([TERMINAL, KEY], False, []),
        ([BROWSER, DEVICE, TERMINAL, KEY], True, [KEY]),
    ],
)
def test_no_method_needs_a_person_or_puts_a_key_before_a_login(offered, prefers_key, tried):
    chosen = unattended_methods("mine", offered, prefers_key=prefers_key)

    assert chosen == [method.id for method in tried]


def test_gemini_is_never_asked_since_it_would_delete_the_login():
    assert unattended_methods("gemini-cli", [BROWSER, KEY], prefers_key=True) == []


def test_the_advice_names_the_setting_only_where_it_would_help():
    assert 'auth = "key"' in login_advice("mine", [BROWSER, KEY], prefers_key=False)
    assert 'auth = "key"' not in login_advice("mine", [PLAIN, KEY], prefers_key=False)
