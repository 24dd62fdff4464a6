"""Install agentkit's git hooks in a test's repository, and make commits that meet them.

A test file gets a fixture with `from tests.support.git_hooks import guarded as guarded`.
"""

import pytest

from agentkit.git.hooks import hook_install
from agentkit.git.repository import Repository

ENVELOPES = ".agentkit/dispatch-envelopes"
DISPATCH = "d-0123456789ab"
RESULT = f"{ENVELOPES}/{DISPATCH}.result.json"
COUNTING = 'echo ran >>"$NOTES/runs"'
TRIVIAL = """\
repos:
  - repo: local
    hooks:
      - {id: count, name: count, entry: sh -c 'echo ran >>"$NOTES/runs"', language: system,
         always_run: true, pass_filenames: false, stages: [pre-commit]}
"""


def opened(repo):
    return Repository.find(repo.path, repo.env)


def install(repo):
    return hook_install.install(opened(repo))


def uninstall(repo):
    return hook_install.uninstall(opened(repo))


def installed(repo):
    """Return the names of the hooks that are installed."""
    return [hook.name for hook in hook_install.status(opened(repo)) if hook.installed]


def script(repo, name, body):
    """Write an executable shell script, with an unusual mode that agentkit must preserve."""
    repo.write(name, f"#!/bin/sh\n{body}\n")
    (repo.path / name).chmod(0o750)


def commit(repo, files, *options):
    """Try to commit these files, and return git's result."""
    for name, text in files.items():
        repo.write(name, text)
    repo.git("add", "-f", "--", *files)
    return repo.run("git", "commit", "-qm", "Edit", *options)


def picture(*folders):
    """Return the mode and the content of each file in these folders, by path."""
    return {
        path: (path.lstat().st_mode, path.readlink() if path.is_symlink() else path.read_bytes())
        for folder in folders
        for path in folder.rglob("*")
        if not path.is_dir()
    }


@pytest.fixture
def guarded(repo):
    """`repo`, with agentkit's hooks installed."""
    install(repo)
    return repo


@pytest.fixture
def altered(repo):
    """A commit with a dispatch's trailers and no envelopes, and a remote that lacks it."""
    repo.git("init", "-q", "--bare", str(repo.base / "remote"))
    repo.git("remote", "add", "origin", str(repo.base / "remote"))
    repo.git("push", "-q", "origin", "main")
    trailers = f"Agentkit-Task: T1\nAgentkit-Dispatch: {DISPATCH}"
    return repo.commit({"a.txt": "a\n"}, f"T1: Greet\n\n{trailers}")


def hook(repo, name, script, folder=".git/hooks"):
    """Give the repository a hook of its own."""
    repo.write(f"{folder}/{name}", f"#!/bin/sh\n{script}\n")
    (repo.path / folder / name).chmod(0o755)
    return repo
