"""Recognise values that only look like secrets: placeholders, samples, paths and hashes."""

import binascii
import re

from agentkit.core.secrets.randomness import is_mixed, is_patterned, is_random

MARK = "[masked]"
"""The text that replaces a secret."""

# What begins or holds a template in code: $name, <key>, %s, ${name}, {name}, {{ name }}.
_TEMPLATE = (
    r"^(?:\$[{(A-Za-z_]\w*(?:$|\W)|\$\d$|[<{\[(]|%[(sr]|%\w+%$|[*.•…]+$)|\$\{|\{\w*\}|\{\{|\[masked"
)
# What no one would choose as a password, though a password may start in the same way.
_REFERENCE = (
    r"\$[A-Z]+(?:_[A-Z0-9]+)+|\$(?:PASSWORD|SECRET|TOKEN)|\$\([a-z]+ .*\)|%[A-Z_]+%|%\(\w+\)s"
    r"|[*.•…]+|<%.*%>|[<\[{(](?:[a-z _.-]+|[A-Z _.-]+)[>\]})]"
    r"|.*(?:\$\{[A-Za-z_][\w.]+(?::.*)?\}|\{\{[ .\w].*\}\}|\[masked\]).*"
)
_FILL_ME_IN = (
    r"(?i)change[-_ ]?(?:me|this|it)|replace[-_ ]?(?:me|this|with)|placeholder|redacted"
    r"|(?:^|[-_ ])your[-_ ]|^[<\[{(]your|[-_ ]here$|(?:^|[-_])x{4,}$"
    r"|^[\w-]*(?:\.\.\.|\*\*\*)[\w.*-]*$"
)
_SAMPLE = "(?i:example|sample|dummy|x{8})|[Ff]ake|FAKE|[Mm]ock|MOCK"
_TEST_SYSTEM = r"(?:^|[-_.:])(?i:test|dev|demo|foo|local)(?![a-z])"
_PUBLISHED = (
    # How some well-known examples begin: those of the RFCs on OAuth, WebSocket and UUIDs, the
    # signature of jwt.io's token, the key of Azure's storage emulator, Swagger's UUID, the usual
    # seed for one-time passwords, a walk along the keyboard, and the bytes 0, 1, 2 in base64.
    "2YotnFZF|tGzv3JOk|czZCaGRS|7Fjfp0ZB|gX1fBat3|mF_9.B5f|h480djs9|45ghiukl|dpf43f3p|kd94hf93"
    "|9djdj82h|kkk9d7dh|nnch734d|hh5s93j4|hdhd0244|pfkkdhi9|258EAFA5-|f81d4fae-|550e8400-"
    "|123e4567-|SflKxwRJ|Eby8vdM0|3fa85f64-|JBSWY3DP"
    "|1qaz2wsx|AAECAwQF"
)
_DIGITS_FOR_LETTERS = str.maketrans("013457@$", "oieastas")
_USUAL_PASSWORD = "passw|secret|secure|strong|welcome|admin|correct|complex"
_LONGEST_TYPED = 22
_PATH = r"(?:~|\.{0,2})(?:/[\w.@-]+)+/?|\w+://.*"
_SWITCH = "(?i)true|false|none|null|nil|undefined|required|optional|enabled|disabled|unset"
_PUBLIC_BEGINNING = (
    # password hashes
    r"\$(?:2[abxy]|[156y]|P|H|apr1|argon2\w*|scrypt|pbkdf2[\w-]*)\$|\{(?:S?SHA\d*|MD5|CRYPT|bcrypt)\}"
    r"|(?:pbkdf2|scrypt|bcrypt|argon2|SCRAM-SHA)[\w-]*[$:]|md5[0-9a-f]{32}|AQAAAA[A-Z]AA[A-Za-z]"
    r"|(?:md5|sha\d+|crypt)\$\w*\$|\$[a-z\d-]{1,12}\$[\w=,./+]+\$[\w./+]{16}|\*[0-9A-F]{40}"
    # GUIDs in braces, advisories, compiled names, versions, checksums and addresses
    r"|\{[0-9A-Fa-f-]{36}\}|GHSA-|_Z[NS]t?\w|_R[NI][NvMX]"
    r"|v?\d+\.\d+\.\d+[-+]|h1:[\w+/]{43}=|[\w/-]+#[0-9a-f]{40}"
    r"|(?i:sha-?(?:1|224|256|384|512))[-:=$]|arn:|0x[0-9a-fA-F]{40}(?![0-9a-fA-F])"
    # public keys and certificates
    r"|pk_(?:live|test)_|AAAA[BCE][23][NV][zj]|MII[\w+/]{3}(?:CCA|ANBgk)|M(?:Fkw|CowBQ|IGfMA0)|age1"
    # encrypted values
    r"|ENC[\[(]|encrypted:|vault:v\d|\{cipher\}|gAAAAA"
)


def is_placeholder(value: str) -> bool:
    """Whether a value in code only stands for a secret: `$TOKEN`, `<key>`, `%s`, `changeme`."""
    if _is_surely_placeholder(value):
        return True
    return bool(re.search(_TEMPLATE, value)) and not is_random(value)


def _is_surely_placeholder(value: str) -> bool:
    if re.fullmatch(_REFERENCE, value) or re.fullmatch(_SWITCH, value):
        return True
    return bool(re.search(_FILL_ME_IN, value))


def is_published(value: str) -> bool:
    """Whether the value is a well-known example."""
    return bool(re.search(_PUBLISHED, value))


def is_sample(value: str) -> bool:
    """Whether the value was made up: it says so, counts up, or is like `Str0ngP@ssw0rd!`."""
    if re.search(_SAMPLE, value) or is_published(value):
        return True
    if is_patterned(value) or _encodes_words(value):
        return True
    # The key of a test system is a real key, if it is long and random.
    if re.search(_TEST_SYSTEM, value):
        return not any(map(is_random, re.findall("[A-Za-z0-9+/]{20,}", value)))
    spelled = value.lower().translate(_DIGITS_FOR_LETTERS)
    return len(value) <= _LONGEST_TYPED and bool(re.search(_USUAL_PASSWORD, spelled))


def _encodes_words(value: str) -> bool:
    """Whether the value is the base64 of text that has nothing random in it."""
    padded = value + "=" * (-len(value) % 4)
    try:
        text = binascii.a2b_base64(padded, strict_mode=True).decode("ascii")
    except ValueError:
        return False
    values = (part.partition(":")[2] or part for part in re.split('[ "]', text))
    has_random_part = any(is_random(part) and not is_patterned(part) for part in values)
    return text.rstrip("\n").isprintable() and not has_random_part


def is_location(value: str) -> bool:
    """Whether the value is a path or a URL. Base64 can begin with a slash, too."""
    return bool(re.fullmatch(_PATH, value)) and not (value[0] == "/" and is_random(value))


def is_public(value: str, prefix: str = "") -> bool:
    """Whether the value's beginning shows a hash, a public key, an address or encrypted text.

    `prefix` is the text that is joined to its front, such as `sha256:`.
    """
    found = re.search(f"(?<![A-Za-z0-9])(?:{_PUBLIC_BEGINNING})", prefix + value)
    return found is not None and found.start() <= len(prefix)


def is_distinctive(value: str) -> bool:
    """Whether a known secret is unusual enough to search for in all text. `postgres` is not."""
    shortest = 6 if is_mixed(value) else 8
    if len(value) < shortest or _is_surely_placeholder(value):
        return False
    one_word = value.isalpha() and value[1:] in (value[1:].lower(), value[1:].upper())
    if (one_word or value.isdigit()) and len(value) < 12:
        return False
    return "://" in value or not is_location(value)
