"""Secrets in everyday syntax are blocked and masked, and what only looks like one is left alone."""

import hashlib
import json
import string
from random import Random

import pytest

from agentkit.core.masking import Masker
from benchmarks import secret_samples
from benchmarks.false_alarms import blocks
from tests.test_masking import noise, streamed

masker = Masker()
VALUE = noise(32)
SHA = hashlib.sha1(b"").hexdigest()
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


def test_the_forms_that_the_rules_were_tuned_on():
    credentials, look_alikes = secret_samples.load("tuning", seed=1)
    caught = sum(is_caught(sample.text, sample.value, sample.file) for sample in credentials)

    assert caught >= 0.99 * len(credentials)
    assert [s.template for s in look_alikes if blocks(s.file, s.text.encode(), masker)] == []
