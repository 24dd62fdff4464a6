"""Classify a name by what it says about its value.

There are two classifiers, because a mistake costs something different in each place:

- `is_secret_variable` is for environment variables and settings. It answers yes or no without
  seeing the value, and errs towards yes: a miss would hand a secret to a worker.
- `label_name_in_code` is for names in code and prose, next to a value that looks random.
  It gives a grade, which callers weigh with other evidence: a false alarm would stop a task.
"""

import re
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise

from agentkit.core.secrets.randomness import PIECE, is_random


class Label(IntEnum):
    """How strongly a name in code suggests that the random value next to it is a secret."""

    HARMLESS = -1
    """`sha256`, `client_id`, `nextPageToken`, `token.ts`: random, but not a secret."""
    NONE = 0
    WEAK = 1
    """`auth`, `login`, `key`: hashes and ids have such names too."""
    LIKELY = 2
    """`token`, `maps_key`."""
    SURE = 3
    """`password`, `client_secret`, `api_key`."""


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


CUE = (
    rb"(?i:pass(?:[^e]|e[^ds]|$)|pwd|pw\b|psk|secret|token|cred|key|auth|log ?in|bearer|identified"
    rb"|hmac|jwt|fernet|connect|cookie|api.?hash|secure.?str|sqlplus|pdo|sequelize|mysql"
    rb"|_pat\b|\bpat\b|appid)|[ \"']-[apuwP]|--user"
)
"""Matches a part of every name whose label is above NONE. A test checks that."""

_SECRET_ENDINGS = (
    *("password", "passwd", "passphrase", "secret", "credential", "credentials"),
    *("apikey", "accesskey", "secretkey", "privatekey", "authkey"),
)
_SECRET_LAST_WORDS = _word_set(
    "pass pwd pw pat auth dsn cookie secrets creds webhook authorization"
)
_SECRET_KEYS = _word_set(
    "access account admin api app auth client deploy encryption hmac jwt license master private"
    " secret service session shared signing ssh subscription"
)
_OTHER_KEYS = _word_set("cache config foreign idempotency partition primary pub public sort gpg")
_ABOUT_A_SECRET = _word_set(
    "age algorithm arn audience backend budget class cmd command count dir enabled endpoint env"
    " error expiration expires expiry field file format hasher header helper host id ids index"
    " issuer kind label len length lifetime limit location message method mode name path pattern"
    " policy port prefix prompt provider re regex region required rounds scheme scope scopes size"
    " sock socket source store strategy suffix timeout ttl type uri url usage user username var"
    " version"
)

_OTHER_SECRETS = _word_set(
    "pwd userpwd psk bearer creds identified requirepass masterauth storepass keypass sshpass"
    " passin passout passcode privkey appkey"
)
_SECRET_PHRASES = ("api hash", "bearer auth", "secure string", "token auth", "vault secret id")
_WEAK_WORDS = _word_set(
    "auth auths authenticate login hmac jwt fernet connect connection cookie sqlplus pat pw appid"
)
SECRET_TOKENS = _word_set("access api auth bearer bot refresh secret session")
_HARMLESS_WORDS = _word_set(
    "addr address alphabet blob cert certificate challenge charset chars checksum cid ciphertext"
    " commit contract crc cursor digest etag example fingerprint format guid hash id identifier"
    " integrity iv kid md mint nonce oid program pub pubkey public ref reference rev revision"
    " serial sha sig signature sum tag thumbprint txid uid uuid version"
)
_HARMLESS_BEFORE_A_SECRET = _word_set("hashed encrypted sealed wrapped")
_HARMLESS_BEFORE_TOKEN = _word_set(
    "after cancellation continuation continue csrf cursor idempotency next page pagination paging"
    " prev previous resume skip xsrf"
)
_WEAK_BEFORE_TOKEN = _word_set("change client device lock request sync")
_HARMLESS_BEFORE_KEY = _word_set(
    "cache dedup dedupe foreign gpg host idempotency next page partition pgp pub public"
    " publishable recv site socket sort start verification verify verifying"
)
_WEAK_BEFORE_KEY = _word_set(
    "index issue item lock object primary project range registry routing row s storage unique"
)
FILLERS = _word_set(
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
    """Split a name such as `dbPassword2` or `DB_PASSWORD` into lower-case words."""
    return [word.lower() for word in PIECE.findall(name) if not word.isdigit()]


@lru_cache(maxsize=4096)
def is_secret_variable(name: str) -> bool:
    """Whether a variable or setting of this name holds a secret, whatever its value looks like.

    This errs towards yes, since it decides what workers do not inherit.
    """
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
    if any(word in ("key", "keys") and before in _SECRET_KEYS for before, word in pairwise(words)):
        return True
    return words[-1] in _SECRET_LAST_WORDS


@lru_cache(maxsize=4096)
def label_name_in_code(name: str) -> Label:
    """Grade how strongly a name in code suggests that a random value is a secret.

    The last of the name's words that says anything decides.
    """
    if re.fullmatch("-[apuwP]|--user", name):
        return Label.WEAK
    if is_random(name):
        return Label.NONE
    if re.search(_FILE_NAME, name) or re.match("ssh-(?:rsa|dss|ed25519)|ecdsa-sha2", name):
        return Label.HARMLESS
    label = _label_of_words(words_of(name), len(words_of(re.split("[./]", name)[-1])))
    # A variable of the environment, such as STORAGE_KEY, is seldom a hash or an id.
    if label is Label.WEAK and re.fullmatch("[A-Z0-9_]+", name) and is_secret_variable(f"A_{name}"):
        return Label.LIKELY
    return label


def _label_of_words(words: list[str], last_part_length: int) -> Label:
    """Return the label of a name's words. `last_part_length` counts those after its last . or /."""
    unknown = 0
    for index in reversed(range(len(words))):
        label = _label_of_word(words[index], words[:index])
        if label is Label.HARMLESS:
            return Label.NONE if unknown else label
        if label is not Label.NONE:
            return Label(label - 1) if unknown else label  # `token_service` is less sure
        if words[index] not in FILLERS:
            unknown += 1
        has_left_last_part = len(words) - index >= last_part_length
        if words[index] in _ABOUT_A_SECRET or unknown > 2 or (unknown and has_left_last_part):
            break
    return Label.NONE


def is_secret_file(path: str) -> bool:
    """Whether a file that holds one value is named for a secret, as `db_password.txt` is."""
    folder, _, name = path.removesuffix(".txt").rpartition("/")
    label = label_name_in_code(name.replace(".", "_"))
    in_secrets = label_name_in_code(folder.rpartition("/")[2]) is Label.SURE
    return label > Label.WEAK or (in_secrets and label is not Label.HARMLESS)


def is_filler(name: str) -> bool:
    """Whether a name, such as `value` or `default`, says nothing about what it holds."""
    words = words_of(name.rpartition(".")[2])
    return FILLERS.issuperset(words) or words[-1] == "default" or is_random(name)


def _label_of_word(word: str, earlier: list[str]) -> Label:
    singular = word.removesuffix("s")
    if " ".join([*earlier, word]).endswith(_SECRET_PHRASES):
        return Label.LIKELY
    if word in _HARMLESS_WORDS or singular in _HARMLESS_WORDS or word == "hashes":
        return Label.HARMLESS
    label = _label_of_noun(word, earlier)
    adjectives = [other for other in earlier if other not in _SECRET_KEYS | SECRET_TOKENS]
    if label is not Label.NONE and adjectives and adjectives[-1] in _HARMLESS_BEFORE_A_SECRET:
        return Label.HARMLESS
    return label


def _label_of_noun(word: str, earlier: list[str]) -> Label:
    before = earlier[-1] if earlier else ""
    singular = word.removesuffix("s")
    if singular.endswith("token"):
        return _label_of_token(singular.removesuffix("token") or before, earlier)
    if singular.endswith(_SECRET_ENDINGS) or word in _OTHER_SECRETS:
        return Label.SURE
    if singular == "key":
        return _label_of_key(before, earlier)
    if word in ("pass", "authorization") or (word in ("pat", "pw") and earlier):
        return Label.LIKELY
    if word in _WEAK_WORDS:
        return Label.WEAK
    return Label.NONE


def _label_of_token(before: str, earlier: list[str]) -> Label:
    if before in SECRET_TOKENS:
        return Label.SURE
    if before.startswith("csrf"):
        return Label.HARMLESS
    if before in _HARMLESS_BEFORE_TOKEN or earlier[-2:] in (["public", "key"], ["next", "sync"]):
        return Label.HARMLESS
    if before in _WEAK_BEFORE_TOKEN:
        return Label.WEAK
    return Label.LIKELY


def _label_of_key(before: str, earlier: list[str]) -> Label:
    if before in _SECRET_KEYS or before == "priv":
        return Label.SURE
    if before in _HARMLESS_BEFORE_KEY or "public" in earlier[-2:]:
        return Label.HARMLESS
    is_weak = not before or before in FILLERS or before in _WEAK_BEFORE_KEY
    return Label.WEAK if is_weak else Label.LIKELY
