"""Reading, merging and editing settings files."""

import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from agentkit.core.errors import UsageError
from agentkit.core.settings import Settings
from agentkit.settings import load, rows
from agentkit.settings.detect import starter_settings
from agentkit.settings.edit import set_value


class Place:
    def __init__(self, folder):
        self.root = folder / "repo"
        self.env = {"HOME": str(folder)}
        self.file = self.root / ".agentkit.toml"
        self.users = folder / ".config/agentkit/config.toml"
        self.root.mkdir()
        self.users.parent.mkdir(parents=True)

    def load(self, text=None):
        if text is not None:
            self.file.write_bytes(text.encode() if isinstance(text, str) else text)
        return load(self.root, self.env)

    def set(self, key, text, user=False):
        return set_value(self.root, self.env, key, text, user=user)


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path)


def test_no_file_means_defaults_and_no_toml_editor(place):
    assert place.load().settings == Settings()
    code = """if True:
        import pathlib, sys, agentkit.settings
        agentkit.settings.load(pathlib.Path(), {})
        assert "tomlkit" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], cwd=place.root, check=True)


def test_the_repository_wins_key_by_key(place):
    place.users.write_text('[run]\njobs = 2\nattempts = 5\n[providers.mine]\nmodel = "m"\n')
    loaded = place.load('[run]\njobs = 8\n[providers.mine]\ncommand = ["sh"]\n')

    shown = {row.key: (row.value, row.source) for row in rows(loaded)}
    assert shown["run.jobs"] == (8, ".agentkit.toml")
    assert shown["run.attempts"] == (5, str(place.users))
    assert shown["providers.mine.model"] == ("m", str(place.users))
    assert shown["providers.mine.command"] == (("sh",), ".agentkit.toml")
    assert shown["env.pass"] == ((), "default")


def test_xdg_config_home_counts_only_when_absolute(place, tmp_path):
    place.users.write_text("run.jobs = 2")
    assert load(place.root, {**place.env, "XDG_CONFIG_HOME": "."}).settings.run.jobs == 2
    assert load(place.root, {**place.env, "XDG_CONFIG_HOME": str(tmp_path)}).settings == Settings()


def test_a_repository_cannot_grant_itself_secrets_or_lift_the_sandbox(place):
    text = '[env]\npass = ["A"]\n[providers.codex]\nbypass_sandbox = true\naccounts.x = "/y"\n'
    place.users.write_text('env.pass = ["MINE"]')
    loaded = place.load(text)

    assert loaded.settings.env.passed == ("MINE",)
    assert not loaded.settings.providers["codex"].bypass_sandbox
    assert [warning.split(" is ignored")[0] for warning in loaded.warnings] == [
        ".agentkit.toml:2: env.pass",
        ".agentkit.toml:4: providers.codex.bypass_sandbox",
        ".agentkit.toml:5: providers.codex.accounts",
    ]


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("[run]\njbos = 2", 2, "did you mean run.jobs?"),
        ("\n[gate]\nscope = 'report'", 2, "did you mean gates?"),
        ("jobs = 2", 1, "did you mean run.jobs?"),
        ("attempts = 2", 1, "did you mean run.attempts?"),
        ("[gates]\nchecks = []", 2, "did you mean run.checks?"),
        ("[providers.a]\ncomand = []", 2, "did you mean providers.a.command?"),
        ("[worktree]\nsetup = '''\nzzz = 1\n[x]\n'''\nzzz = 1", 6, "the valid keys are"),
    ],
)
def test_an_unknown_key_gets_its_line_and_the_near_one(place, text, line, said):
    with pytest.raises(UsageError, match=f"^.agentkit.toml:{line}: ") as caught:
        place.load(text)
    assert caught.value.code == "unknown-setting"
    assert said in caught.value.hint


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("[run]\njobs = 0", 2, "run.jobs must be a whole number, at least 1, not 0"),
        ("\ufeff[run]\r\n\r\njobs = '4'\r\n", 3, "without quotes"),
        ("run = { jobs = true }", 1, "run.jobs"),
        ("[run]\nchecks = 'pytest -q'", 2, 'write checks = ["pytest -q"]'),
        ("[run]\nchecks = [\n  'a',\n  2,\n]", 2, "each item is a string"),
        ("[run]\ntimeout = 60", 2, '"90s"'),
        ("[run]\ntimeout = 'soon'", 2, "duration"),
        ("[run]\ntimeout = '0s'", 2, "above zero"),
        ("[gates]\nscope = 'enforced'", 2, "did you mean enforce?"),
        ("[[run]]\njobs = 1", 1, "must be a table"),
        ("[worktree]\ncopy = ['../x']", 2, "inside the repository"),
        ("[worktree]\nkeep = ['/tmp']", 2, "inside the repository"),
        ("[worktree]\nkeep = ['./']", 2, "inside the repository"),
        ("[worktree]\nsetup_inputs = ['a/.GIT/config']", 2, "outside .git"),
        ("[run]\nprovider = claude\n", 2, "not valid TOML"),
        ("[run]\njobs =\xa02\n", 2, "replace '\\xa0'"),
        ("[run]\n[run]\n", 2, "only once"),
        (b"[run]\n# caf\xe9", 2, "UTF-8"),
    ],
)
def test_a_bad_value_gets_its_line_and_a_remedy(place, text, line, said):
    with pytest.raises(UsageError, match=f"^.agentkit.toml:{line}: ") as caught:
        place.load(text)
    assert caught.value.code == "invalid-setting"
    assert said in f"{caught.value.message} {caught.value.hint}"


def test_set_keeps_comments_line_ends_mode_and_symlink(place, tmp_path):
    real = tmp_path / "real.toml"
    real.write_bytes("\ufeff# top\r\n[run]\r\njobs = 1 # few\r\n".encode())
    real.chmod(0o640)
    place.file.symlink_to(real)

    assert place.set("run.jobs", "3") == place.file
    assert real.read_bytes().decode() == "\ufeff# top\r\n[run]\r\njobs = 3 # few\r\n"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("run.model", "5", "5"),
        ("run.checks", "pytest -q", ("pytest -q",)),
        ("run.checks", "[ -f x ]", ("[ -f x ]",)),
        ("run.checks", "['a', \"b\"]", ("a", "b")),
        ("run.checks", "", ()),
        ("gates.scope", "enforce", "enforce"),
        ('providers."a.b".bypass_sandbox', "True", True),
    ],
)
def test_set_reads_text_by_the_type_of_its_key(place, key, text, value):
    assert place.set(key, text, user=True) == place.users
    assert {row.key: row.value for row in rows(place.load())}[key] == value


@pytest.mark.parametrize(
    "text", ["run.jobs = 1", "run = {jobs = 1}", "[run]\njobs = 1", "providers = {}\nrun.jobs = 1"]
)
def test_set_works_in_any_layout(place, text):
    place.load(text)
    place.set("run.attempts", "7")
    place.set("providers.mine.model", "m")
    place.set("version", "1")
    found = place.load().settings
    assert (found.run.jobs, found.run.attempts, found.providers["mine"].model) == (1, 7, "m")


@pytest.mark.parametrize(
    ("key", "text", "hint"),
    [
        ("run.job", "2", "run.jobs"),
        ("run.jobs", "many", "change the value"),
        ("run.jobs.x", "1", "not a table"),
        ("run", "1", "one key"),
        ("run.checks", "[a, b]", "each item in double quotes"),
        ("env.pass", "TOKEN", "--user"),
    ],
)
def test_a_refused_set_writes_nothing(place, key, text, hint):
    with pytest.raises(UsageError) as caught:
        place.set(key, text)
    assert hint in caught.value.hint
    assert list(place.root.iterdir()) == []


def test_set_repairs_a_bad_value(place):
    place.file.write_text("[run]\njobs = 0\n")
    place.set("run.jobs", "1")
    assert place.load().settings.run.jobs == 1


def test_concurrent_sets_all_count(place):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: place.set(f"providers.p{n}.model", "m"), range(8)))
    assert len(place.load().settings.providers) == 8


def test_any_text_survives_set_and_load(place):
    @examples(derandomize=True, database=None, deadline=None, max_examples=60)
    @given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
    def survives(text):
        place.set("worktree.setup", text)
        assert place.load().settings.worktree.setup == text

    survives()
    place.set("worktree.setup", "\x1b[1m\x7f")
    assert place.load().settings.worktree.setup == "\x1b[1m\x7f"


def test_the_starter_of_an_empty_repository_changes_nothing_but_the_provider(place):
    assert place.load(starter_settings(place.root, None)).settings == Settings()
    assert place.load(starter_settings(place.root, "codex")).settings.run.provider == "codex"
