"""What a name says about its value: that it is a secret, that it is none, or nothing."""

import re
from enum import IntEnum
from functools import lru_cache

from agentkit.core.randomness import PIECE, is_random


class Label(IntEnum):
    HARMLESS = -1
    """`sha256`, `client_id`, `nextPageToken`, `token.ts`: random, but no secret."""
    NONE = 0
    WEAK = 1
    """`auth`, `login`, `key`: hashes and ids have such names too."""
    LIKELY = 2
    """`token`, `maps_key`."""
    SURE = 3
    """`password`, `client_secret`, `api_key`."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


CUE = (
    rb"(?i:pass(?:[^e]|e[^ds]|$)|pwd|pw\b|psk|secret|token|cred|key|auth|log ?in|bearer|identified"
    rb"|hmac|jwt|fernet|connect|cookie|sqlplus|_pat\b|\bpat\b|appid)|[ \"']-[apuwP]|--user"
)
"""Every name with a label above NONE has one of these in it."""

_SECRET_ENDINGS = (
    *("password", "passwd", "passphrase", "secret", "credential", "credentials"),
    *("apikey", "accesskey", "secretkey", "privatekey", "authkey"),
)
_SECRET_LAST_WORDS = _set("pass pwd pw pat auth dsn cookie secrets creds webhook authorization")
_SECRET_KEYS = _set(
    "access account admin api app auth client deploy encryption hmac jwt license master private"
    " secret service session shared signing ssh subscription"
)
_OTHER_KEYS = _set("cache config foreign idempotency partition primary pub public sort gpg")
_ABOUT_A_SECRET = _set(
    "age algorithm arn backend budget class cmd command count dir enabled endpoint env error"
    " expiration expires expiry field file format header helper host id ids index kind label len"
    " length lifetime limit message method mode name path pattern policy port prefix prompt"
    " provider re regex region required size sock socket source store suffix timeout ttl type"
    " uri url usage user username var version"
)

_OTHER_SECRETS = _set(
    "pwd userpwd psk bearer creds identified requirepass masterauth storepass keypass sshpass"
    " passin passout passcode privkey appkey"
)
_WEAK_WORDS = _set(
    "auth auths authorization authenticate login hmac jwt fernet connect connection cookie sqlplus"
    " pat pw appid"
)
_SECRET_TOKENS = _set("access api auth bearer bot refresh secret session")
_HARMLESS_WORDS = _set(
    "addr address alphabet blob cert certificate challenge charset chars checksum cid ciphertext"
    " commit contract crc cursor digest etag example fingerprint format guid hash id identifier"
    " integrity iv kid md mint nonce oid program pub pubkey public ref reference rev revision salt"
    " serial sha sig signature sum tag thumbprint txid uid uuid version"
)
_HARMLESS_FIRST_WORDS = _set("hashed encrypted sealed wrapped")
_HARMLESS_BEFORE_TOKEN = _set(
    "after cancellation change client continuation continue csrf cursor device idempotency lock"
    " next page pagination paging prev previous request resume skip sync xsrf"
)
_HARMLESS_BEFORE_KEY = _set(
    "cache dedup dedupe foreign gpg host idempotency index issue item next object page partition"
    " pgp primary project pub public publishable range recv registry routing row site sort start"
    " storage unique verification verify verifying"
)
CARRIERS = _set(
    "a an and array as b base be buffer by byte bytes cdata char const content currently data"
    " decode default else encode f fallback final for from get has hex is it its let literal my n"
    " new now of or plain q r raw return set some static str string text the this to u unwrap val"
    " value values var was with"
)
"""Words that stand between a name and its value, in code or in prose, and say nothing of it."""
_FILE_NAME = (
    r"\w\.(?:[ch]|[cm]?jsx?|tsx?|py[ci]?|go|rs|rb|java|kt|cs|cpp|hpp|php|swift|dart|vue|sh|sql|s?css"
    r"|html?|md|rst|txt|json|ya?ml|toml|xml|map|svg|png|jar|zip|t?gz|whl|pem|lock)$"
)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in PIECE.findall(name) if not word.isdigit()]


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a variable or setting of this name holds a secret, whatever its value looks like."""
    words = words_of(name)
    if words[-3:] == ["access", "key", "id"] or words[-2:] == ["webhook", "url"]:
        return True
    if not words or words[-1] in _ABOUT_A_SECRET or "max" in words:
        return False
    if any(word.endswith((*_SECRET_ENDINGS, "token")) for word in words):
        return True
    if len(words) == 1:
        return False
    if words[-1] == "key" and name.isupper():
        return words[-2] not in _OTHER_KEYS
    if any(
        word in ("key", "keys") and words[at] in _SECRET_KEYS for at, word in enumerate(words[1:])
    ):
        return True
    return words[-1] in _SECRET_LAST_WORDS


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label:
    """What the name says of a random value. Its last word that says anything decides."""
    if re.fullmatch("-[apuwP]|--user", name):
        return Label.WEAK
    if is_random(name):
        return Label.NONE
    if re.search(_FILE_NAME, name):
        return Label.HARMLESS
    words = words_of(name)
    own_words = words_of(re.split("[./]", name)[-1])
    unknown = 0
    for at in reversed(range(len(words))):
        label = _label_of_word(words[at], words[:at])
        if label is Label.HARMLESS or (label and _HARMLESS_FIRST_WORDS.intersection(own_words)):
            return Label.NONE if unknown else Label.HARMLESS
        if label:
            return Label(label - 1) if unknown else label
        if words[at] in _ABOUT_A_SECRET:
            break
        unknown += words[at] not in CARRIERS
        is_in_another_name = len(words) - at >= len(own_words) and at > 0
        if unknown > 2 or (unknown and is_in_another_name and words[at - 1] != "jwt"):
            break
    return Label.NONE


def is_secret_file(path: str) -> bool:
    """Whether a file that holds one value is named for a secret, as `db_password.txt` is."""
    folder, _, name = path.removesuffix(".txt").rpartition("/")
    label = label_of(name.replace(".", "_"))
    in_secrets = label_of(folder.rpartition("/")[2]) is Label.SURE
    return label > Label.WEAK or (in_secrets and label is not Label.HARMLESS)


def is_carrier(name: str) -> bool:
    """Whether the name, such as `value` or `default`, leaves it to another to say what it holds."""
    return CARRIERS.issuperset(words_of(name.rpartition(".")[2])) or is_random(name)


def _label_of_word(word: str, earlier: list[str]) -> Label:
    before = earlier[-1] if earlier else ""
    singular = word.removesuffix("s")
    if word in _HARMLESS_WORDS or singular in _HARMLESS_WORDS or word == "hashes":
        return Label.HARMLESS
    if singular.endswith("token"):
        return _label_of_token(singular.removesuffix("token") or before, earlier)
    if singular.endswith(_SECRET_ENDINGS) or word in _OTHER_SECRETS:
        return Label.SURE
    if singular == "key":
        return _label_of_key(before, earlier)
    if word == "pass" or (word in ("pat", "pw") and earlier):
        return Label.LIKELY
    return Label.WEAK if word in _WEAK_WORDS else Label.NONE


def _label_of_token(before: str, earlier: list[str]) -> Label:
    if before in _HARMLESS_BEFORE_TOKEN or earlier[-2:] == ["public", "key"]:
        return Label.HARMLESS
    return Label.SURE if before in _SECRET_TOKENS else Label.LIKELY


def _label_of_key(before: str, earlier: list[str]) -> Label:
    if before in _SECRET_KEYS or before == "priv":
        return Label.SURE
    if before in _HARMLESS_BEFORE_KEY or "public" in earlier[-2:]:
        return Label.HARMLESS
    return Label.LIKELY if before and before not in CARRIERS else Label.WEAK
