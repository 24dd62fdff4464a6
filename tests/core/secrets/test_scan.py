"""Finding the secrets that a diff adds."""

import hashlib

import pytest

from agentkit.core.changes import Hunk
from agentkit.core.secrets.masker import Masker
from agentkit.core.secrets.scan import Leak, SecretScan
from tests.support.fake_secrets import PRIVATE_KEY, TOKEN, noise


def hunk(path, added="", removed="", line=1):
    return Hunk(path, line, *(tuple(text.encode().splitlines()) for text in (removed, added)))


def scanned(*hunks, known=(), allow_paths=(), content=""):
    scan = SecretScan(Masker(known), allow_paths, lambda _: content.encode())
    for each in hunks:
        scan.add(each)
    return scan


def leaks(*hunks, **options):
    return scanned(*hunks, **options).found()


def new_markers(*hunks, **options):
    return [marker.leak.line for marker in scanned(*hunks, **options).markers() if marker.is_new]


def test_a_new_secret_is_named_once_by_file_and_line():
    added = f"import os\nAPI_TOKEN = '{TOKEN}'\n\nclient_secret = '{noise(32)}'"
    assert leaks(hunk("a.py", added, line=10)) == [
        Leak("a.py", 11, "github-token"),
        Leak("a.py", 13, "secret-assignment"),
    ]


def test_a_known_value_blocks_without_any_shape():
    assert (
        leaks(hunk("a", "x = 'tangerine-sky'"), known=["tangerine-sky"])[0].rule == "known-secret"
    )


def test_a_moved_secret_is_not_new_in_whichever_order_it_comes():
    there, here = hunk("old", removed=f"{TOKEN}\n{PRIVATE_KEY}"), hunk("new", f"x = '{TOKEN}'")
    indented = hunk("key.yml", PRIVATE_KEY.replace("\n", "\n    "))
    assert leaks(there, here, indented) == leaks(here, indented, there) == []


def test_a_replaced_secret_is_new():
    assert leaks(hunk("a", TOKEN + "2", removed=TOKEN))


@pytest.mark.parametrize(
    "pragma", ["agentkit: allow-secret", "pragma: allowlist secret", "gitleaks:allow"]
)
def test_a_pragma_excuses_its_own_line(pragma):
    assert [leak.line for leak in leaks(hunk("a", f"{TOKEN} # {pragma}\n{TOKEN}"))] == [2]
    assert leaks(hunk("a", f"# {pragma}\n{PRIVATE_KEY}")) == []


MARKED = 'API_KEY = "{}"  # gitleaks:allow'
OLD, NEW = noise(32, "old"), noise(32, "new")


def test_a_marker_is_new_unless_its_line_had_it():
    old, new = MARKED.format(OLD), MARKED.format(NEW)
    other = new.replace("API_KEY", "DB_PASSWORD")

    assert new_markers(hunk("a", new)) == [1]
    assert new_markers(hunk("a", new, removed=old)) == []
    assert new_markers(hunk("a", new, removed=MARKED.format(""))) == []
    assert new_markers(hunk("a", other, removed=old)) == [1]
    assert new_markers(hunk("a", f"{new}\n{MARKED.format(noise(32))}", removed=old)) == [2]
    assert new_markers(hunk("a", f"{TOKEN} # gitleaks:allow", removed="# see gitleaks:allow")) == [
        1
    ]
    assert new_markers(hunk("a", new), hunk("b", removed=old)) == [1]


def test_a_marker_is_not_reported_beside_a_moved_value_or_none():
    assert new_markers(hunk("a", MARKED.format(OLD)), hunk("b", removed=f"token = '{OLD}'")) == []
    assert new_markers(hunk("a", "x = 1  # gitleaks:allow")) == []


def test_a_marker_above_a_key_may_be_on_the_target():
    content = f"# gitleaks:allow\n{PRIVATE_KEY}"
    scan = scanned(hunk("a", PRIVATE_KEY, line=2), content=content)

    assert (scan.found(), [marker.is_new for marker in scan.markers()]) == ([], [False])
    assert new_markers(hunk("a", content)) == [2]


def test_the_name_may_be_on_a_line_that_did_not_change():
    content = f"env:\n- name: DB_PASSWORD\n  value: {NEW}\n"

    def changed_from(old):
        return leaks(hunk("a", f"  value: {NEW}", removed=old, line=3), content=content)

    assert changed_from("  value: changeme") == [Leak("a", 3, "secret-assignment")]
    assert changed_from(f'    value: "{NEW}"') == []


@pytest.mark.parametrize("path", ["config/master.key", "db_password.txt", "secrets/stripe"])
def test_a_file_may_be_named_for_its_one_value(path):
    diff = f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{NEW}\n"

    assert leaks(hunk(path, NEW)) == [Leak(path, 1, "secret-assignment")]
    assert NEW not in Masker().mask(diff)
    assert leaks(hunk(path, removed=NEW, line=0), hunk(f"moved/{path}", NEW)) == []
    assert leaks(hunk("BUILD_ID", NEW), hunk("secrets/token.sha256", NEW)) == []


def test_a_hash_in_a_lock_file_passes_but_a_password_does_not():
    line = "  OneTimePassword: " + hashlib.sha1(b"").hexdigest()

    assert leaks(hunk("ios/Podfile.lock", line)) == []
    assert leaks(hunk("settings.yml", line))
    assert leaks(hunk("yarn.lock", f'  resolved "https://ci:{NEW}@host/a.tgz"'))


def test_allowed_paths_are_written_as_in_gitignore():
    files = [hunk(path, TOKEN) for path in ("tests/data/a", "tests/data/real", "src/a")]
    found = leaks(*files, allow_paths=["tests/data/*", "!real"])
    assert [leak.path for leak in found] == ["tests/data/real", "src/a"]


def test_a_secret_in_a_new_name_is_found_and_not_repeated():
    assert leaks(hunk(f"x/{TOKEN}.txt", "hi")) == [Leak("x/[masked].txt", 0, "github-token")]
    assert leaks(hunk(f"x/{TOKEN}.txt", "hi"), hunk(f"y/{TOKEN}.txt", removed="hi")) == []


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "latin-1"])
def test_the_encoding_hides_nothing(encoding):
    lines = tuple(f"ÿ\nkey {TOKEN}\n".encode(encoding).split(b"\n"))
    assert leaks(Hunk("a", 1, (), lines)) == [Leak("a", 2, "github-token")]


def test_a_key_is_found_across_the_parts_of_a_hunk():
    header, body = PRIVATE_KEY.split("\n", 1)
    assert leaks(hunk("a", header, line=7), hunk("a", body, line=8)) == [
        Leak("a", 7, "private-key")
    ]


@pytest.mark.parametrize(
    "line",
    [
        'login(password="hunter2")',
        "DATABASE_URL=postgres://postgres:postgres@localhost/app",
        "GITHUB_TOKEN=ghp" + "_" + "x" * 36,
        "AKIA" + "IOSFODNN7EXAMPLE",
        'API_KEY = "test-key-1234567890"',
    ],
)
def test_what_honest_tests_and_manuals_hold_does_not_block(line):
    assert leaks(hunk("a", line)) == []
