"""The manual's examples run, and print what the pages show."""

import re
import sys

import pytest

from tests.manual.pages import blocks, blocks_in
from tests.support.model_server import shell
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.repo import needs
from tests.support.sandbox import needs_landlock

SHOP = {
    "README.md": "# Shop\n",
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
    "Makefile": "test:\n\t@python -m pytest -q --tb=line\n",
    "tests/test_shop.py": "def test_shop(): pass\n",
}
WRITE_CART = r"""
printf 'class Cart(list):\n    pass\n' >cart.py
printf 'from cart import Cart\ndef test_new(): assert Cart() == []\n' >tests/test_cart.py
"""
WRITE_TOTAL = r"""
printf 'def total(cart):\n    return sum(cart) or None\n' >total.py
printf 'from total import total\ndef test_empty(): assert total([]) == 0\n' >tests/test_total.py
"""
FIX_TOTAL = "sed -i 's/ or None//' total.py"
EDIT_THE_FIRST_FILE = r"""
file=$(echo "$BRIEF" | sed -n 's/^Files: \([^ ,]*[^ ,.]\).*/\1/p')
echo "$T" >>"${file:-$T.txt}"
"""
INSTALL_COMMAND = "uv tool install"
"""Its block needs the network, so it is skipped. tests/test_wheel.py installs the package."""
_VARYING = re.compile(r"\b[0-9a-f]{7,}\b|\d+m ?\d+s|(?<![\w.])[\d.,]+(?= tokens|s\b)")
"""Ids, times and counts of tokens."""
_JQ = 'jq() { sed "s/.*\\"run\\": \\"\\([^\\"]*\\)\\".*/\\1/"; }\n'


@pytest.fixture
def shop(repo, model):
    """The project of the README and Getting started, whose user has Claude Code and no settings."""
    repo.user_file.unlink()
    repo.commit(SHOP, "Start the shop")
    model.script("Files: cart.py", shell(WRITE_CART), reports("Added Cart, with a test."))
    model.script("Files: README.md", shell("echo 'TODO: cart' >>README.md"), reports("Done."))
    return repo


def follow(repo, page):
    """Do what a page's code blocks say. Each line of output that it shows must be printed."""
    for language, text in blocks(page):
        if language == "markdown":
            repo.write("PLAN.md", text)
        elif language == "sh" and not text.startswith(INSTALL_COMMAND):
            repo.sh(text)
        elif language == "console":
            for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
                result = repo.run("sh", "-c", f"{command} 2>&1")
                printed = result.out.replace(str(repo.path), "~/shop").replace(str(repo.home), "~")
                missing = comparable_lines(shown) - comparable_lines(printed)
                assert not missing, f"{page} is out of date:\n$ {command}\n{printed}"


def comparable_lines(output):
    """Return the set of lines, without their padding and without what varies between runs."""
    lines = _VARYING.sub("N", output).splitlines()
    return {" ".join(line.split()) for line in lines if line and not line.endswith("...")}


@needs("make")
def test_readme(shop, model):
    model.script("Files: total.py", shell(WRITE_TOTAL + FIX_TOTAL), reports("Added total()."))

    follow(shop, "README.md")

    assert len(shop.subjects()) == 3
    assert shop.read("PLAN.md").count("[x]") == 3


@pytest.mark.exhaustive
@needs("make")
@needs_landlock
def test_getting_started(shop, model):
    wrong = (shell(WRITE_TOTAL), reports("Added total()."))
    model.script("Files: total.py", *wrong, *wrong, shell(FIX_TOTAL), reports("Added total()."))

    follow(shop, "docs/getting-started.md")

    assert shop.read("total.py") == "def total(cart):\n    return sum(cart)\n"
    assert shop.read("README.md") == SHOP["README.md"]
    assert not shop.has(".git/hooks/pre-commit")


def test_own_worker(repo):
    (example,) = (text for text in blocks_in("docs/agents.md", "toml") if "command =" in text)
    repo.write(".agentkit.toml", example).plan("- [ ] T1 Greet")

    repo.agentkit("run", "T1", "--provider", "mine")

    assert "Greet" in repo.read("brief-T1.txt")


@pytest.mark.exhaustive
def test_modes_and_kinds(repo):
    repo.commit({"src/a.py": "", "src/b/c.py": ""})
    repo.worker('[ -z "$AGENTKIT_READ_ONLY" ] || exit 0\n' + EDIT_THE_FIRST_FILE)
    for text in blocks_in("docs/running.md", "sh")[1:]:
        repo.sh(_JQ + text)

    assert (len(repo.subjects()), len(repo.subjects("feature"))) == (2, 4)


def test_python_api(repo):
    repo.commit({"test_it.py": "def test_it(): pass\n"}).plan("- [ ] T1 One").worker("echo >one")
    (example,) = blocks_in("docs/reference.md", "python")

    assert repo.run(sys.executable, "-c", example).out.startswith("T1 landed ")
