"""A new provider is one file and one line. These tests add one to a copy of the package."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROVIDER = """
from agentkit.providers.base import Provider
from agentkit.providers.mcp_options import McpClient
from agentkit.providers.output.claude import StreamTranscript
from agentkit.providers.hooks.own_file import OwnFileHook


class Tiny(Provider):
    name = program = "tiny"
    tested_version = "1.0"
    needs_report = False
    home_variable = "TINY_HOME"
    default_home = ".tiny"
    credential_patterns = ("TINY_API_KEY",)
    session_variables = ("TINY_THREAD",)
    mcp_client = McpClient(scope=("--global",))

    def argv(self, launch):
        return [self.program, "work"]

    def interface(self, launch, brief):
        return [self.program, brief]

    def transcript(self, spent, folder=""):
        return StreamTranscript(self.name, spent)

    @property
    def hook(self):
        return OwnFileHook(self, "hooks/agentkit.sh", '. "$AGENTKIT_DRAIN"')
"""
PROGRAM = """#!/bin/sh
echo "$@" >"$NOTES/$1"
[ "$1" = work ] || exit 0
env | grep ^TINY_ | cut -d= -f1 >"$NOTES/variables"
echo hi >hello.txt
echo '{"type": "result", "result": "Greeted."}'
"""


@pytest.fixture(autouse=True)
def add_tiny(repo):
    copy = repo.base / "copy"
    for folder in ("agentkit", "hooks", "templates"):
        shutil.copytree(ROOT / folder, copy / folder)
    (copy / "agentkit/providers/tiny.py").write_text(PROVIDER)
    listing = copy / "agentkit/providers/__init__.py"
    first = '    "claude.Claude",\n'
    listing.write_text(listing.read_text().replace(first, f'    "tiny.Tiny",\n{first}'))

    (copy / "tiny").write_text(PROGRAM)
    (copy / "tiny").chmod(0o755)
    repo.env |= {"PYTHONPATH": str(copy), "PATH": f"{copy}:{repo.env['PATH']}"}


def test_a_new_provider_lands_a_task_with_its_own_hook_and_environment(repo):
    repo.env |= {"TINY_API_KEY": "its-own-credential", "TINY_THREAD": "the-callers"}
    repo.plan("- [ ] T1 Greet")

    result = repo.agentkit("run", "T1", "--check", 'test -z "$TINY_API_KEY"')

    assert result.states == {"T1": "landed"}
    assert repo.read("hello.txt") == "hi\n"
    assert repo.noted("variables").split() == ["TINY_API_KEY"]
    assert Path(repo.env["HOME"], ".tiny/hooks/agentkit.sh").is_file()


def test_the_mcp_server_is_registered_with_a_new_provider(repo):
    repo.agentkit("mcp", "install", "--provider", "tiny")

    assert repo.noted("mcp").startswith("mcp add --global agentkit -- ")
