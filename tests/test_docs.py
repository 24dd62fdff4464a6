"""The manual is true: its examples run, its commands and settings exist, and it leaves none out."""

import re
import shlex
import sys

import msgspec
import pytest
import typer

from agentkit import settings
from agentkit.cli.main import build_app
from agentkit.core.settings import Section, Settings
from tests.support.repo import PROJECT

PAGES = {
    str(page.relative_to(PROJECT)): page.read_text()
    for page in (PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md")))
}
ROOT = typer.main.get_command(build_app(None))
_BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
# It writes the first file that its task names, or a file of its own, and so always has a change.
_WORKER = """\
[ -z "$AGENTKIT_READ_ONLY" ] || exit 0
file=$(echo "$BRIEF" | sed -n 's/^Files: \\([^ ,]*[^ ,.]\\).*/\\1/p')
case $file in '') file=$T.txt ;; */) file=${file}index.md ;; esac
mkdir -p "$(dirname "$file")"; echo "$T" >>"$file"
"""
_JQ = 'jq() { sed "s/.*\\"run\\": \\"\\([^\\"]*\\)\\".*/\\1/"; }\n'


def blocks(page, *languages):
    return [text for language, text in _BLOCK.findall(PAGES[page]) if language in languages]


def commands(command=ROOT, path=()):
    for name, member in getattr(command, "commands", {}).items():
        yield from commands(member, (*path, name))
    if not hasattr(command, "commands"):
        yield " ".join(path), command


def keys(section=Settings, prefix=""):
    for field in msgspec.structs.fields(section):
        if isinstance(field.type, type) and issubclass(field.type, Section):
            yield from keys(field.type, f"{prefix}{field.encode_name}.")
        elif field.name != "providers":
            yield prefix + field.encode_name


@pytest.fixture
def newcomer(repo):
    """A repository with no settings, whose user has an agent and nothing else."""
    repo.worker(_WORKER)
    (repo.path / ".agentkit.toml").unlink()
    return repo.user_settings(**repo.config)


def follow(repo, page):
    for language, text in _BLOCK.findall(PAGES[page]):
        if language == "markdown" and text.startswith("- [ ]"):
            repo.plan(text)
        elif language == "sh":
            repo.sh(_JQ + text)


def test_getting_started_can_be_followed(newcomer):
    follow(newcomer, "docs/getting-started.md")

    assert len(newcomer.subjects()) == 4
    assert not newcomer.has(".git/hooks/pre-commit")


@pytest.mark.exhaustive
def test_modes_can_be_followed(newcomer):
    follow(newcomer.commit({"src/a.py": "", "src/b/c.py": ""}), "docs/modes.md")

    assert (len(newcomer.subjects()), len(newcomer.subjects("feature"))) == (2, 4)


def test_python_example_runs(newcomer):
    newcomer.commit({"test_it.py": "def test_it(): pass\n"}).plan("- [ ] T1 One")
    (example,) = blocks("docs/commands.md", "python")

    assert newcomer.run(sys.executable, "-c", example).out.startswith("T1 landed ")


@pytest.mark.parametrize("page", PAGES)
def test_settings_in_examples_are_valid(page, tmp_path):
    own = tmp_path / "agentkit/config.toml"
    own.parent.mkdir()
    for text in blocks(page, "toml"):
        own.write_text(text)
        assert settings.load(tmp_path, {"XDG_CONFIG_HOME": str(tmp_path)}).warnings == ()


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_options_in_the_text_exist(page):
    known = dict(commands())
    code = [
        *blocks(page, "sh", "console"),
        *re.findall(r"`([^`\n]+)`", _BLOCK.sub("", PAGES[page])),
    ]
    for line in re.findall(r"(?m)(?:^|\$ |\$\(|&& |\| )agentkit ([a-z].*)", "\n".join(code)):
        words = shlex.split(re.split(r" [|#>&]|\\$", line)[0])
        name = " ".join(words[:2]) if " ".join(words[:2]) in known else words[0]
        assert name in known or name in ROOT.commands, line
        params = known[name].params if name in known else ()
        options = {option for param in params for option in (*param.opts, *param.secondary_opts)}
        used = {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)}
        assert used <= {*options, "--help"}, line


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", PAGES[page]):
        file = (PROJECT / page).parent / path if path else PROJECT / page
        assert file.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_nothing_is_left_out():
    manual = PAGES["docs/commands.md"]
    options = [param.opts[0] for param in ROOT.commands["run"].params if param.opts[0][0] == "-"]

    assert [name for name in ROOT.commands if not re.search(rf"`{name}\b", manual)] == []
    assert [option for option in options if option not in manual] == []
    assert [key for key in keys() if f"`{key}`" not in PAGES["docs/settings.md"]] == []
    assert [page for page in PAGES if f"({page})" not in PAGES["README.md"]] == ["README.md"]
