"""Choose which of an ACP agent's ways to authenticate can be tried with nobody present.

ACP does not say what a method does, so this goes by the method's id, name and description.
"""

import re
from collections.abc import Sequence

from acp import schema

Method = schema.TerminalAuthMethod | schema.AuthMethodAgent

_NEVER_AUTHENTICATE = ("gemini-cli",)
"""Gemini CLI saves the method in the user's settings, and deletes the login of any other method."""
_SAVED_LOGIN = re.compile(r"\b(?:cached|existing|saved|stored)\b")
_NEEDS_PERSON = re.compile(
    r"\b(?:browser|oauth2?|sso|device|terminal|interactive|chat ?gpt|(?:log|sign) ?in with)\b"
)
_KEY = re.compile(r"key\b|\b(?:token|env|environment|gateway)\b")


def unattended_methods(agent: str, offered: Sequence[Method], *, prefers_key: bool) -> list[str]:
    """Return the ids of the methods to try, in order.

    A login that needs a person is never tried, so there is no telling whether the user has one.
    If the agent offers such a login, an API key is tried only if the user prefers it.
    """
    if agent in _NEVER_AUTHENTICATE:
        return []
    logins, keys = [], []
    has_untried_login = False
    for method in offered:
        words = _words(method)
        if _is_terminal(method):
            has_untried_login = True
        elif _is_key(words):
            keys.append(method.id)
        elif _NEEDS_PERSON.search(words) and not _is_saved_login(words):
            has_untried_login = True
        else:
            logins.append(method.id)
    if prefers_key:
        return keys + logins
    if has_untried_login:
        return logins
    return logins + keys


def login_advice(agent: str, offered: Sequence[Method], *, prefers_key: bool) -> str:
    """Return what the user can do about an agent that is still not authenticated."""
    names = ", ".join(method.id for method in offered)
    advice = f"log in with the agent's own command first (it offers {names})"
    tried = unattended_methods(agent, offered, prefers_key=prefers_key)
    if set(tried) != set(unattended_methods(agent, offered, prefers_key=True)):
        advice += ', or set auth = "key" for this provider to pay with an API key'
    return advice


def _is_terminal(method: Method) -> bool:
    """Whether a method runs in a terminal. The library gives that class to untyped ones too."""
    return isinstance(method, schema.TerminalAuthMethod) and "type" in method.model_fields_set


def _words(method: Method) -> str:
    text = f"{method.id} {method.name} {method.description or ''}"
    return re.sub(r"[\W_]+", " ", text).lower()


def _is_key(words: str) -> bool:
    """Whether a method takes an API key. "Log in with an API key" does, and "OAuth token" not."""
    if re.search(r"\bapi ?key", words) and "browser" not in words:
        return True
    return (
        bool(_KEY.search(words)) and not _NEEDS_PERSON.search(words) and not _is_saved_login(words)
    )


def _is_saved_login(words: str) -> bool:
    return bool(_SAVED_LOGIN.search(words)) and "browser" not in words
