"""Secrets in everyday syntax are blocked and masked, and what only looks like one is left alone."""

import hashlib
import json
import re
import string
from random import Random

import pytest

from agentkit.core.secrets import names
from agentkit.core.secrets.masker import Masker
from benchmarks import secret_samples
from benchmarks.false_alarms import blocks
from tests.support.fake_secrets import noise, streamed

masker = Masker()
VALUE = noise(32)
SHA = hashlib.sha1(b"").hexdigest()
UUID = "c9bf9e57-1685-4c89-bafb-ff5af830be8a"
FORMS = [
    'API_KEY = os.getenv("API_KEY", "<V>")',
    'const apiKey = process.env.API_KEY || "<V>";',
    'SECRET_KEY = b"<V>"',
    'var apiKey string = "<V>"',
    '#define API_KEY "<V>"',
    "define('DB_PASSWORD', '<V>');",
    "ENV API_KEY <V>",
    "<password><V></password>",
    "CREATE USER app WITH PASSWORD '<V>';",
    "curl -u admin:<V> https://example.invalid",
    'const apiSecret =\n  "<V>";',
    '- name: DB_PASSWORD\n  value: "<V>"',
    "<key>APIKey</key>\n<string><V></string>",
    'parser.add_argument("--api-key", type=str, default="<V>")',
    "api_keys:\n  stripe: <V>",
    "| user | password |\n| --- | --- |\n| admin | <V> |",
    "user,password,role\nadmin,<V>,owner",
    "INSERT INTO users (name, password) VALUES ('admin', '<V>');",
    'sql.Open("mysql", "app:<V>@tcp(db:3306)/shop")',
    "Server=db;User Id=sa;Password=<V>;",
    "db.internal:5432:shop:shop:<V>",
    "machine host login ci password <V>",
    "mysql -u root -p'<V>' shop",
    'const a = "<V>"; // API key',
    "I set the admin password to <V> and restarted it.",
    "The API key for the staging server is `<V>`.",
    "Use <V> as the password.",
    "VAULT_CLIENT_TOKEN=<V>",
    'AZURE_STORAGE_KEY = "<V>"',
    'ENCRYPTED_COOKIE_SECRET = "<V>"',
    'GITHUB_TOKEN_FOR_CI = "<V>"',
    'DriverManager.getConnection(url, "app", "<V>");',
    "A temporary password is generated for root@localhost: <V>",
]


def is_caught(text, value, name="a"):
    masked = masker.mask(text)
    is_shown = any(value[at : at + 6] in masked for at in range(len(value) - 5))
    return bool(blocks(name, text.encode(), masker)) and not is_shown


@pytest.mark.parametrize("form", FORMS)
def test_a_random_value_near_a_secrets_name_is_blocked_and_masked(form):
    for value in (VALUE, SHA):
        text = form.replace("<V>", value) + "\n"
        assert is_caught(text, value)
        assert is_caught(text.replace("\n", "\r\n"), value)
        assert masker.mask(text).count("[masked]") == 1
        assert value not in masker.mask(json.dumps(text))
        assert value not in streamed(text, 1)


@pytest.mark.parametrize("form", [form for form in FORMS if "\n" in form])
def test_a_diff_or_a_numbered_listing_hides_no_name(form):
    lines = form.replace("<V>", VALUE).splitlines()
    for prefix in ("+", " ", "{}\t"):
        text = "".join(f"{prefix.format(n)}{line}\n" for n, line in enumerate(lines))
        assert VALUE not in masker.mask(text)


@pytest.mark.parametrize(
    ("alphabet", "length"),
    [
        (string.ascii_letters + string.digits + "!@#$%^&*()-_=+[]{}<>?", 20),
        (string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)", 50),
    ],
    ids=["password", "django"],
)
def test_nearly_every_value_with_symbols_is_caught(alphabet, length):
    random = Random(1)
    values = ["".join(random.choices(alphabet, k=length)) for _ in range(300)]

    assert sum(is_caught(f"SECRET_KEY = '{value}'", value) for value in values) >= 294


@pytest.mark.parametrize(
    "text",
    [
        "private_key: ed25519.Ed25519PrivateKey",
        f"  firebase_auth: {SHA}",
        f'"src/auth/token.ts": "{SHA}"',
        f'password = "$2b$12${noise(53)}"',
        f'"password": "pbkdf2_sha256$600000${noise(22)}${noise(43)}="',
        f'"password": "md5$seasalt${SHA[:32]}"',
        f"client.credentials.retrieve('cred_{noise(24)}')",
        "KEY_128 = (ALGORITHMS.A128GCM, ALGORITHMS.A128KW)",
        f'password_hash = "{VALUE}"',
        f'tokenAddress = "0x{SHA}"',
        f'"nextPageToken": "{VALUE}"',
        f'login(password=password, request_id="{VALUE}")',
        f'password = read()\nbuild = "{VALUE}"',
        f'assert sign(secret, text) == "{SHA}"',
        f'client.delete_api_key("{SHA}")',
        f"INSERT INTO users (id, password) VALUES ('{SHA}', 'x');",
        f"{SHA} Add the password reset\n{SHA} Rotate the API key",
        f"I fixed the token refresh in {SHA}.",
        f"T1 Reset a password  landed  {SHA[:12]}",
        f"git cat-file -p {SHA}",
        f"<password>x</password><build>{VALUE}</build>",
        'dsn = fmt.Sprintf("%s:%s@tcp(%s)/%s", user, password, host, name)',
        f"github.com/aws/aws-sdk-go-v2/credentials v1.17.1 h1:{noise(43)}=",
        "github.com/sethvargo/go-password v0.0.0-20190312183415-4f3c9a7be2d1",
        f"await resetPassword('{UUID}', newPassword)",
        f'assert token["sub"] == "{UUID}"',
        f'assert hash_password("abc") == "{SHA}"',
        f's3_key = "{UUID}"',
        f'<li key="{VALUE}">',
        f"{SHA[:12]} Add an access token\n{SHA[12:24]} Use it",
        "credential = OnBehalfOfCredential",
        'key_algorithm("PBKDF2WithHmacSHA256", "ECDHE-RSA-AES128-GCM-SHA256")',
    ],
)
def test_what_only_looks_like_a_secret_is_left_alone(text):
    assert masker.mask(text) == text


@pytest.mark.parametrize(
    "value",
    [
        "Str0ngP@ssw0rd!",
        "abc123def456ghi789",
        "dGhpcyBpcyBub3QgcmVhbA==",
        "deadbeef01" * 4,
        "^(?=.*[a-z])(?=.*[A-Z])(?=.*\\d).{8,}$",
    ],
)
def test_a_made_up_value_is_masked_but_does_not_block(value):
    text = f'password = "{value}"'

    assert not blocks("a", text.encode(), masker)
    assert value not in masker.mask(text)


def test_a_long_list_is_masked_to_its_end():
    values = [noise(32, str(number)) for number in range(30)]
    listed = "API_KEYS = [\n" + "".join(f'    "{value}",\n' for value in values)
    rows = "user,password\n" + "".join(f"ann,{value}\n" for value in values)

    assert [masker.mask(text).count("[masked]") for text in (listed, rows)] == [30, 30]


def test_the_key_of_a_test_system_is_a_secret():
    assert is_caught(f"JWT_SECRET=dev-{VALUE}", VALUE)


def test_the_search_finds_every_word_that_can_name_a_secret():
    tables = [value for name, value in vars(names).items() if name.isupper()]
    words = {word for table in tables if isinstance(table, frozenset | tuple) for word in table}
    named = [word for word in words if names.label_name_in_code(word) > names.Label.NONE]

    assert len(named) > 30
    assert [word for word in named if not re.search(names.CUE, word.encode())] == []


def test_the_forms_that_the_rules_were_tuned_on():
    credentials, look_alikes = secret_samples.load("tuning", seed=1)
    caught = sum(is_caught(sample.text, sample.value, sample.file) for sample in credentials)

    assert caught >= 0.99 * len(credentials)
    assert [s.template for s in look_alikes if blocks(s.file, s.text.encode(), masker)] == []
