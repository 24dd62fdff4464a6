"""The manual's links, commands, options and settings exist, and its words are the glossary's."""

import re
import shlex
from fnmatch import fnmatchcase

import pytest
import typer

from agentkit import settings
from agentkit.cli.app import build_app
from agentkit.core.states import FailureClass
from docs import generate
from tests.manual.pages import PAGES, blocks_in, code_spans, without_blocks
from tests.support.repo import PROJECT

MAINTAINER_PAGES = ("docs/architecture.md", "docs/benchmarks.md", "docs/contributing.md")
USER_PAGES = [page for page in PAGES if page not in MAINTAINER_PAGES]
INTERNAL_WORD = re.compile(
    r"(?i)\b(?:slot|dispatch|supervisor|ledger|watcher|lifeline|bell|car|pool|old judge)"
    r"(?:s|es|ed)?\b"
)
OPTIONS_OF_OTHER_PROGRAMS = {"--no-verify", "--config", "--ignore-path", "--preload"}


def all_commands(command, path=()):
    yield " ".join(path), command
    for name, member in getattr(command, "commands", {}).items():
        yield from all_commands(member, (*path, name))


COMMANDS = dict(all_commands(typer.main.get_command(build_app(None))))
SETTINGS = [re.match(r"- `([\w.]+)", line)[1] for line in generate.settings()]


def options_of(command):
    return {"--help"} | {o for p in command.params for o in (*p.opts, *p.secondary_opts)}


def options_in(words):
    return {word.partition("=")[0].rstrip(",") for word in words if re.match(r"--?[a-z]", word)}


def command_lines(page):
    """Return the agentkit commands on a page, without that word. Prose often leaves it out."""
    shell = "\n".join(blocks_in(page, "sh", "yaml"))
    typed = re.findall(r"(?m)^\$ (.*)", "\n".join(blocks_in(page, "console")))
    code = "\n".join([shell, *typed, *code_spans(page)])
    named = re.findall(r"(?m)(?:^|\$\(|&& |\| |run: )agentkit ([a-z].*)", code)
    short = [span for span in code_spans(page) if span.partition(" -")[0] in COMMANDS]
    if page in MAINTAINER_PAGES:
        short = []  # benchmarks have the names of the commands that they measure
    return [re.split(r" [|#>&]|\\$", line)[0] for line in named + short]


def is_setting(name):
    """Whether `name` is a setting, or a table that has some."""
    patterns = [key.replace("NAME", "*") for key in SETTINGS]
    return any(fnmatchcase(name, p) or p.startswith(f"{name}.") for p in patterns)


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_their_options_exist(page):
    for line in command_lines(page):
        words = shlex.split(line)
        name = " ".join(words[:2]) if " ".join(words[:2]) in COMMANDS else words[0]

        assert name in COMMANDS, line
        assert options_in(words) <= options_of(COMMANDS[name]), line


@pytest.mark.parametrize("page", USER_PAGES)
def test_options_that_stand_alone_exist(page):
    known = set().union(*map(options_of, COMMANDS.values()))
    spans = [span for span in code_spans(page) if re.match(r"--[a-z]", span)]

    assert options_in(" ".join(spans).split()) - known - OPTIONS_OF_OTHER_PROGRAMS == set()


@pytest.mark.parametrize("page", USER_PAGES)
def test_settings_in_the_text_exist(page):
    tables = "|".join({key.partition(".")[0] for key in SETTINGS})
    names = re.findall(rf"(?:`|config set |--user )((?:{tables})\.[\w.]+)", PAGES[page])
    not_files = [name for name in names if not name.endswith((".md", ".json"))]

    assert [name for name in not_files if not is_setting(name)] == []


@pytest.mark.parametrize("page", PAGES)
def test_settings_in_examples_are_valid(page, tmp_path):
    user_file = tmp_path / "agentkit/config.toml"
    user_file.parent.mkdir()
    for text in blocks_in(page, "toml"):
        user_file.write_text(text)
        assert settings.load(tmp_path, {"XDG_CONFIG_HOME": str(tmp_path)}).warnings == ()


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    source = PROJECT / page
    for path, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", source.read_text()):
        file = source.parent / path if path else source
        assert file.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_readme_links_to_every_page():
    assert [page for page in PAGES if f"({page})" not in PAGES["README.md"]] == ["README.md"]


def test_troubleshooting_has_every_failure():
    explained = code_spans("docs/troubleshooting.md")

    assert [kind for kind in FailureClass if kind not in explained] == []


def test_troubleshooting_has_every_reason_for_holding_a_task():
    source = "\n".join(file.read_text() for file in (PROJECT / "agentkit").rglob("*.py"))
    raised = re.findall(r'\b(?:held|CheckoutBlocked)\(\s*"([\w-]+)"', source)
    constants = re.findall(r'= "([\w-]+)"\n"""Held ', source)
    section = PAGES["docs/troubleshooting.md"].partition("## Held tasks")[2].partition("\n## ")[0]

    assert {"dirty-checkout", "lost-races", "no-land"} <= {*raised, *constants}
    assert [reason for reason in raised + constants if f"| `{reason}` |" not in section] == []


@pytest.mark.parametrize("page", USER_PAGES)
def test_pages_need_no_internal_words(page):
    prose = re.sub(r"`[^`]+`|dispatch-\w+", "", without_blocks(page))
    output = "\n".join(
        text for text in blocks_in(page, "console") if "$ agentkit spawn" not in text
    )
    printed = re.sub(r"(?i)agentkit.dispatch\S*", "", output)

    assert INTERNAL_WORD.findall(prose + printed) == []


def test_help_needs_no_internal_words():
    texts = [part.help or "" for c in COMMANDS.values() for part in (c, *c.params)]
    prose = re.sub(r"--slots|dispatch-\w+", "", "\n".join(texts))

    assert INTERNAL_WORD.findall(prose) == []
