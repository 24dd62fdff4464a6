"""Masking secrets in text, whole and as a stream."""

import hashlib
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit.core.errors import UsageError
from agentkit.core.escapes import strip_controls
from agentkit.core.secrets.known import secret_values_in_env, secret_values_in_file
from agentkit.core.secrets.masker import Masker
from agentkit.core.secrets.names import is_secret_variable
from tests.support.fake_secrets import BEGIN, END, PRIVATE_KEY, TOKEN, noise, streamed

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)
mask = Masker().mask
TOKENS = [
    TOKEN,
    "github" + "_pat_" + noise(60),
    "sk-" + "ant-api03-" + noise(90),
    "sk-" + "proj-" + noise(60),
    "sk-" + noise(48),
    "glpat" + "-" + noise(20),
    "AK" + "IA" + noise(16).upper(),
    "AI" + "za" + noise(35),
    "xox" + "b-1234567890-" + noise(24),
    "sk_" + "live_" + noise(24),
    "npm" + "_" + noise(36),
    "pypi" + "-Ag" + noise(70),
    "hf" + "_" + noise(34),
    "gsk" + "_" + noise(52),
    "ey" + "J" + noise(20) + ".ey" + "J" + noise(40) + "." + noise(43),
]


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
def test_a_token_is_masked_whatever_surrounds_it(token):
    for around in ["use {} now", "{}", "\x1b[31m{}\x1b[0m", r"a\n{}\n", r"\u001b[1m{}", "a%20{}"]:
        assert mask(around.format(token)) == around.format("[masked]")


def test_a_colour_code_or_an_escape_inside_a_token_hides_nothing():
    assert mask(f"é {TOKEN[:3]}\x1b[1;31m{TOKEN[3:9]}\x1b[K{TOKEN[9:]}!") == "é [masked]!"
    assert mask(rf"\u0067{TOKEN[1:]}\u0041 x") == "[masked] x"
    assert TOKEN not in mask(f"\x1b]8;;https://host/{TOKEN}\x1b\\link")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("export DB_PASSWORD={} # mine", "hunter2"),
        ("PGPASSWORD={}", "swordfish"),
        ("DB_PASS={}", "p@ss&w0rd;x"),
        ("AWS_SECRET_ACCESS_KEY={}", "/" + noise(39)),
        ('password = "{}"', "correct horse battery"),
        ('api_key: str = "{}"', noise(32)),
        ('{{"clientSecret": "{}"}}', noise(32)),
        (r'"{{\"password\":\"{}\"}}"', "hunter22"),
        ("  password: {}\n", "hunter2"),
        ("GET /?max_tokens=5000&api_key={}&page=2", noise(24)),
        ("login --password {} -v", "tr0ub4dor"),
        ("postgres://app:{}@db:5432/app", "p@ssw0rd"),
        (r"redis:\/\/:{}@cache", "swordfish"),
        ("Authorization: Bearer {}", noise(30)),
        ("authorization: Basic {}", "dXNlcjpwYXNz"),
    ],
)
def test_a_value_is_masked_by_where_it_stands(text, value):
    assert mask(text.format(value)) == text.format("[masked]")


@pytest.mark.parametrize(
    "text",
    [
        f"commit {hashlib.sha1(b'').hexdigest()} 123e4567-e89b-12d3-a456-426614174000",
        f'"integrity": "sha512-{noise(86)}==", cache_key = "{noise(32)}"',
        "token = next_token(); password = self.password2; def f(password: str, token=token): ...",
        'SECRET_KEY=os.environ["SECRET_KEY"] connect(PASSWORD=password, API_KEY=settings.KEY)',
        'PASSWORD_FIELD = "password1"; token = "name"; "password": "Enter your password"',
        "API_TOKEN=$TOKEN API_KEY=<key> DB_PASSWORD=${PW} SECRET=changeme MAX_TOKENS=4096",
        "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }} tokens: 123456",
        "x86_cpu_PAT = x86_cpu_index_1_edx + 16",
        "ssh://git@host:22/x http://host:8080?mail=a@b https://user:{password}@host",
        "the bearer certificate; task-0123456789abcdef0123456789; sk-folding-cube-container-wide",
        f'if line == "{BEGIN}" or line == "{END}":',
        "\x00\x01\x1b[31m\r\n\ud800\udfff\\n\\",
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


def test_a_private_key_goes_whole():
    assert mask(f"a\n{PRIVATE_KEY}\nb") == "a\n[masked]\nb"
    assert mask(json.dumps({"pem": PRIVATE_KEY})) == '{"pem": "[masked]"}'
    assert mask(PRIVATE_KEY.replace("\n", "\n12:00:01 web | ")) == "[masked]"
    assert mask(PRIVATE_KEY[:200]) == "[masked]"


def test_a_known_value_is_masked_in_every_spelling():
    value = 'wö"rd \\n/&x'
    masker = Masker([value])
    for spelling in (value, json.dumps(value)[1:-1], quote(value), quote(value, safe="")):
        assert masker.mask(f"<{spelling}>") == "<[masked]>"


def test_allowed_values_stay_and_a_bad_pattern_is_a_usage_error():
    assert Masker(allow=["^ghp_"]).mask(f"TOKEN={TOKEN}") == f"TOKEN={TOKEN}"
    with pytest.raises(UsageError, match="not a regular expression"):
        Masker(allow=["("])


def test_json_is_masked_in_keys_and_by_keys():
    document = {TOKEN: [TOKEN, 1, None], "password": "hunter2", "token": "7cd5bb2e"}
    masked = {"[masked]": ["[masked]", 1, None], "password": "[masked]", "token": "7cd5bb2e"}
    assert Masker().mask_json(document) == masked


def test_names():
    secret = "GITHUB_TOKEN PGPASSWORD OPENAI_KEY AWS_ACCESS_KEY_ID SECRET_KEY_BASE MYSQL_PWD"
    other = (
        "PATH PWD OLDPWD SSH_AUTH_SOCK GIT_AUTHOR_NAME MAX_TOKENS TOKENIZERS_PARALLELISM"
        " GIT_CONFIG_KEY_0 GIT_ASKPASS TOKEN_FILE PUBLIC_KEY KEYBOARD"
    )
    assert list(filter(is_secret_variable, f"{secret} {other}".split())) == secret.split()


def test_only_distinctive_values_of_the_environment_are_hunted():
    env = {
        "API_TOKEN": "abc123def",
        "USE_TOKEN": "true",
        "DB_PASSWORD": "postgres",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/google/key.json",
        "DATABASE_URL": "postgres://app:" + "s3cr%40t9@db/app",
        "HOME": "long-and-harmless-1",
    }
    assert secret_values_in_env(env) == {"abc123def", "s3cr%40t9", "s3cr@t9"}


def test_values_in_files():
    data = b"""export A_TOKEN=value-one # note\r
B_SECRET='value two'
PORT=12345678
SECRET_KEY=changeme
[db]
password = value-three
db:
  api_key: value-four
{"auth": {"user": "nobody-at-all", "password": "value\\"five"}}
//registry/:_authToken=value-six
"""
    values = {"value-one", "value two", "value-three", "value-four", 'value"five', "value-six"}
    assert secret_values_in_file(data) == values


@pytest.mark.parametrize("first", "(<[{$")
@pytest.mark.parametrize(
    "rest", ["Summer2024", "ecretPassw0rd", "UPERSECRET99", "MySecretPass]", "k9#Lm2)vQ8>x]w}"]
)
def test_a_known_value_may_start_like_a_placeholder(first, rest):
    value = first + rest
    forms = ["A_TOKEN={}", "A_TOKEN='{}'", 'A_TOKEN="{}"', "A_TOKEN={} # mine\r\n"]

    assert secret_values_in_env({"A_TOKEN": value}) == {value}
    assert secret_values_in_env({"URL": f"db://app:{value}@host"}) == {value}
    for form in forms:
        assert secret_values_in_file(form.format(value).encode()) == {value}


@pytest.mark.parametrize(
    "value",
    [
        "${DB_PASSWORD}",
        "$DB_PASSWORD",
        "$(cat key)",
        "<your-api-key>",
        "{{ vault_pw }}",
        "[REDACTED]",
    ],
)
def test_a_placeholder_is_no_known_value(value):
    assert secret_values_in_env({"A_TOKEN": value}) == set()


@pytest.mark.parametrize(
    "data",
    [
        "A=1\r\nDB_PASSWORD=value-one\r\n".encode("utf-16"),
        b"export A=1 DB_PASSWORD=value-one",
        b"# note: 'tis\nDB_PASSWORD=value-one\nB='x'",
    ],
)
def test_a_value_is_found_however_the_file_was_saved(data):
    assert secret_values_in_file(data) == {"value-one"}


def test_a_random_value_of_a_dotenv_file_is_known_unless_its_name_is_harmless():
    names = ("MAILGUN", "GOOGLE_CLIENT_ID", "NEXT_PUBLIC_MAPS", "GIT_SHA")
    data = "".join(f"{name}={noise(32, name)}\n" for name in names)

    assert secret_values_in_file(data.encode()) == {noise(32, "MAILGUN")}


def test_plain_leaves_text_newlines_and_tabs():
    text = "\x1b[31mé\x1b[0m\x1b]0;title\x07\tb\r\n\x00\x9b2J\u202ec\x1b"
    assert strip_controls(text) == "é\tb\nc"


fragments = st.lists(
    st.sampled_from(
        [
            *TOKENS[:8],
            PRIVATE_KEY,
            BEGIN,
            *'\n\n "\\=é',
            "PASSWORD=",
            "hunter2",
            "\x1b[0m",
            "[masked]",
        ]
    )
    | st.text(max_size=4),
    max_size=10,
).map("".join)


@quick
@given(fragments)
def test_masking_twice_changes_nothing(text):
    once = mask(text)
    assert mask(once) == once
    assert TOKEN not in strip_controls(once)


@quick
@given(st.integers(1, 700))
def test_a_stream_masks_as_the_whole_would_be(size):
    masker = Masker(["first line\nsecond line"])
    text = f"a {TOKEN}\n{PRIVATE_KEY}\nfirst line\nsecond line\n{BEGIN}\nDB_PASSWORD=hunter2"
    assert streamed(text, size, masker) == masker.mask(text)


def test_a_stream_lets_a_line_go_at_once():
    assert Masker().stream().feed("one\ntw") == "one\n"


@pytest.mark.parametrize("size", [1000, 4099, 70_000])
def test_an_endless_line_is_masked_without_being_held(size):
    text = f"é {TOKEN} PASSWORD=hunter2 {'日' * 150} " * 900
    assert streamed(text, size) == mask(text)
    assert streamed(f"a {TOKEN}{'b' * 300_000} c", size) == "a [masked] c"
    stream = Masker().stream()
    assert sum(len(stream.feed("x " * 5000)) for _ in range(100)) > 900_000


@pytest.mark.parametrize(
    "unit",
    ["eyJ", "token=", "pwd=a,", "A_TOKEN=$", "\\", "\x1b]", "://a:", "_", BEGIN, "db_pwd=hunter2,"],
    ids=ascii,
)
def test_repetition_takes_linear_time_and_hides_no_later_secret(unit):
    def seconds_for(length):
        text = "API_TOKEN=" + unit * (length // len(unit))
        began = time.process_time()
        masked = mask(f"{text}\nuse {TOKEN} now")
        assert masked.endswith("\nuse [masked] now")
        return time.process_time() - began

    # For ten times the text, quadratic work would take a hundred times as long.
    assert seconds_for(300_000) < 40 * seconds_for(30_000) + 0.2


def test_threads_share_a_masker():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(Masker(["abc123def"]).mask, ["abc123def"] * 200)) == {"[masked]"}


def test_nothing_is_compiled_before_it_is_needed():
    code = "import sys, agentkit.core.secrets.masker as m; m.Masker(['abcd'])\n"
    code += "print('re2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
