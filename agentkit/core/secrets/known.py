"""Collect the user's real secrets, so that the masker can find them in any text."""

import re
from collections.abc import Iterator, Mapping

from agentkit.core.secrets.lookalikes import is_distinctive, is_location, is_public
from agentkit.core.secrets.names import Label, is_secret_variable, label_name_in_code, words_of
from agentkit.core.secrets.patterns import compiled
from agentkit.core.secrets.randomness import is_hex, is_object_id, is_random

_URL_PASSWORD = r"""://[^\s:/@"']*:([^\s/"']+)@"""
_SETTING = (
    rb"""([\w.-]+)["']?[ \t]*[=:][ \t]*"""
    rb"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`\n]*)`"""
    rb"""|([^\s"'{\[/][^\r\n]*|/[^/\s][^\r\n]*"""
    # A bracket before a quote or a space opens a list or a table, whose settings come next.
    rb"""|[{\[][^\s"']\S*(?m:[ \t]+[#;].*|[ \t\r]*$)))"""
)
_LONGEST_REREAD = 4096
_SHORTEST_UNNAMED = 20
_ADDRESS = r"[:@].*\.|\.[a-z]+$"


def secret_values_in_env(env: Mapping[str, str]) -> set[str]:
    """Return the values of secret variables, and the passwords of URLs in any variable."""
    values = {value.strip() for name, value in env.items() if is_secret_variable(name)}
    values.update(_url_passwords("\n".join(env.values())))
    return set(filter(is_distinctive, values))


def secret_values_in_file(data: bytes) -> set[str]:
    """Return the secret values in a settings file: dotenv, INI, TOML, JSON, YAML or npmrc."""
    data = data.replace(b"\0", b"")  # as in UTF-16, which PowerShell writes
    values = set(_url_passwords(data.decode("utf-8", "replace")))
    position = 0
    while match := compiled(_SETTING).search(data, position):
        name, double, single, backticked, bare = (
            (part or b"").decode("utf-8", "replace") for part in match.groups()
        )
        value = _unescaped(double) or single or backticked or re.split(r"\s[#;]", bare)[0].strip()
        position = match.end()
        if is_secret_variable(name) or _is_unnamed_key(name, value):
            values.add(value)
        elif position - match.start() <= _LONGEST_REREAD and re.search(r"\n| \w+=", value):
            # The value may hold further settings: `A=1 TOKEN=…`, or those after a stray quote.
            position = match.end(1)
    return set(filter(is_distinctive, values))


def _is_unnamed_key(name: str, value: str) -> bool:
    """Whether a variable such as `MAILGUN=…` holds a key, though its name does not say so."""
    if not name.isupper() or len(value) < _SHORTEST_UNNAMED or not is_random(value):
        return False
    if is_public(value) or is_location(value) or is_object_id(value) or re.search(_ADDRESS, value):
        return False
    label = label_name_in_code(name)
    if label is Label.HARMLESS or "public" in words_of(name):
        return False
    return label > Label.NONE or not is_hex(value)


def _unescaped(text: str) -> str:
    """Return a double-quoted value with its JSON escapes decoded, if they are valid."""
    if "\\" not in text:
        return text.strip()
    import json  # the commit hook seldom needs it

    try:
        return str(json.loads(f'"{text}"', strict=False)).strip()
    except ValueError:
        return text


def _url_passwords(text: str) -> Iterator[str]:
    """Yield the password of each URL in the text, both as written and percent-decoded."""
    for password in re.findall(_URL_PASSWORD, text):
        yield password
        if "%" in password:
            from urllib.parse import unquote  # the commit hook seldom needs it

            yield unquote(password)
