"""agentkit's git hooks beside the real husky and lefthook, and other owners of the hooks."""

import json
import os
import tomllib

import pytest
import yaml

from tests.support.git_hooks import (
    COUNTING,
    commit,
    install,
    installed,
    picture,
    script,
    uninstall,
)
from tests.support.node import node_tools as node_tools
from tests.support.repo import KEY

ALL = ["pre-commit", "commit-msg", "pre-push"]
LEFTHOOK = f"pre-commit:\n  commands:\n    count:\n      run: {COUNTING}\n"
FILES = {"husky": {".husky/pre-commit": COUNTING}, "lefthook": {"lefthook.yml": LEFTHOOK}}
SETUP = {"husky": "husky", "lefthook": "lefthook install"}
managers = pytest.mark.parametrize("manager", SETUP)


def everything(repo):
    """The files that installing could touch. Lefthook rewrites its checksum by itself."""
    ignored = ("objects", "refs", "logs", "index", "COMMIT_EDITMSG", "agentkit", "ORIG_HEAD")
    return {
        path: about
        for path, about in picture(repo.path).items()
        if path.name not in ("lefthook.checksum", "a.txt")
        and not any(path.is_relative_to(repo.path / ".git" / name) for name in ignored)
    }


def assert_guarded(repo):
    refused = commit(repo, {"a.txt": KEY})
    assert refused.code
    assert (refused.out + refused.err).count("a.txt:1") == 1
    assert commit(repo, {"a.txt": os.urandom(4).hex()}).code == 0


@pytest.mark.sampled(3)
@managers
@pytest.mark.parametrize("first", ["manager", "agentkit"])
def test_gate_and_managers_hook_both_run_after_any_install(repo, node_tools, manager, first):
    repo.commit(FILES[manager])
    if first == "manager":
        repo.sh(SETUP[manager])
    install(repo)
    assert_guarded(repo)

    repo.sh(f"{SETUP[manager]}; {SETUP[manager]}; rm -f $NOTES/runs")

    assert_guarded(repo)
    assert repo.noted("runs") == "ran\n" * 2
    assert installed(repo) == ALL
    assert install(repo) == []
    assert repo.git("status", "--porcelain") == ""  # so nothing reaches a teammate
    uninstall(repo)
    assert commit(repo, {"a.txt": KEY}).code == 0
    assert not [path for path in repo.path.rglob("*") if "agentkit-" in path.name]
    assert not repo.has(".git/hooks/pre-commit.old")


@managers
def test_uninstall_restores_every_byte(repo, node_tools, manager):
    repo.commit(FILES[manager]).sh(SETUP[manager])
    before = everything(repo)

    install(repo)
    assert_guarded(repo)
    once = everything(repo)
    install(repo)
    assert everything(repo) == once
    uninstall(repo)

    assert everything(repo) == before
    assert installed(repo) == []


@managers
@pytest.mark.parametrize("is_set_up", [True, False])
@pytest.mark.sampled(9)
def test_setup_in_a_slot_leaves_the_users_hooks_alone(repo, node_tools, manager, is_set_up):
    repo.commit(FILES[manager]).plan("- [ ] T1 One").worker("echo 1 >one.txt")
    if is_set_up:
        repo.sh(SETUP[manager])
    install(repo)
    before = picture(repo.path / ".git/hooks"), repo.read(".git/config")
    repo.settings(worktree={"setup": SETUP[manager]})

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}

    assert repo.noted("runs") == ("ran\n" if is_set_up else None)
    assert (picture(repo.path / ".git/hooks"), repo.read(".git/config")) == before
    assert_guarded(repo)


@pytest.mark.exhaustive
def test_doctor_notices_a_manager_that_came_later(repo, node_tools):
    install(repo)
    repo.commit(FILES["husky"]).sh("husky")

    assert "git hooks: pre-commit" in repo.plain("doctor", exits=1).out
    install(repo)
    assert_guarded(repo)


def test_lefthook_is_not_made_to_displace_a_users_script(repo, node_tools):
    repo.commit(FILES["lefthook"])
    script(repo, ".git/hooks/commit-msg", 'echo "Change-Id: 1" >>"$1"')
    install(repo)
    repo.sh("lefthook install")

    assert_guarded(repo)
    assert "Change-Id" in repo.git("log", "-1")


LOCAL_FILES = [
    ("yml", "colors: false"),
    ("yml", "\ufeff# mine\r\n---\r\ncolors: false\r\n"),
    ("yml", "# nothing yet"),
    ("yaml", "extends: # mine\n\n  - more.yml\n"),
    ("yml", "extends: [more.yml]\n"),
    ("yml", "{colors: false}\n"),
    ("json", "{}"),
    ("json", '{\n  "colors": false\n}\n'),
    ("json", '{"colors": false, "extends": []}'),
    ("toml", "[pre-commit]\nparallel = true\n"),
    ("toml", 'extends = [\n  "more.yml",\n]\n'),
]


@pytest.mark.sampled(4)
@pytest.mark.parametrize(("suffix", "text"), LOCAL_FILES)
def test_users_local_lefthook_settings_are_extended_and_restored(repo, node_tools, suffix, text):
    repo.commit(FILES["lefthook"] | {"more.yml": "no_tty: true\n"}).sh("lefthook install")
    file = repo.path / f"lefthook-local.{suffix}"
    file.write_bytes(text.encode())
    parse = {"json": json.loads, "toml": tomllib.loads}.get(suffix, yaml.safe_load)
    before = parse(text) or {}

    install(repo)

    extends = [".git/agentkit-lefthook/jobs.toml", *before.get("extends", [])]
    assert parse(file.read_text()) == before | {"extends": extends}
    assert commit(repo, {"a.txt": KEY}).code == 1
    uninstall(repo)
    assert file.read_bytes() == text.encode()


def test_relay_passes_on_every_hook_with_its_arguments_input_and_exit_code(repo):
    repo.git("config", "core.hooksPath", "my hooks")
    install(repo)
    script(repo, "my hooks/post-rewrite", 'echo "$1 $(wc -l)" >"$NOTES/rewritten"')
    script(repo, "my hooks/pre-rebase", "exit 1")

    repo.git("commit", "--amend", "-qm", "Again")

    assert repo.noted("rewritten").split() == ["amend", "1"]
    assert "pre-rebase hook refused" in repo.run("git", "rebase", "-f", "--root").err
    script(repo, "my hooks/reference-transaction", ":")
    assert "git skips your reference-transaction" in repo.plain("doctor", exits=1).out
    install(repo)
    assert "git skips" not in repo.plain("doctor", exits=1).out


@pytest.mark.sampled(2)
@pytest.mark.parametrize("question", ["config core.hooksPath", "rev-parse --git-path hooks"])
def test_hook_that_asks_git_for_its_folder_is_told_its_own(repo, question):
    script(repo, ".githooks/pre-commit", f'. "$(git {question})/lib.sh"')
    repo.write(".githooks/lib.sh", COUNTING).git("config", "core.hooksPath", ".githooks")
    install(repo)

    assert_guarded(repo)
    repo.plan("- [ ] T1 One").worker("echo 1 >one.txt")
    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert repo.noted("runs") == "ran\n" * 4


def test_relay_works_in_linked_worktrees_and_after_a_move(repo):
    script(repo, ".githooks/pre-commit", COUNTING)
    repo.sh('git add .; git commit -qm Hooks; mkdir "../a [b]"; cp -R . "../a [b]/\\"c"')
    odd = repo.at(repo.base / 'a [b]/"c')
    install(odd)
    odd.sh("git config core.hooksPath .githooks; git worktree add -q ../../linked")
    assert_guarded(repo.at(repo.base / "linked"))

    odd.path.rename(repo.base / "moved")

    assert_guarded(repo.at(repo.base / "moved"))
    assert repo.noted("runs") == "ran\n" * 4


def test_manager_may_rewrite_the_default_folder(repo):
    repo.commit({"package.json": '{"simple-git-hooks": {}}'})
    install(repo)
    repo.sh("rm -r .git/hooks")
    script(repo, ".git/hooks/pre-commit", COUNTING)

    assert_guarded(repo)
    assert repo.noted("runs") == "ran\n" * 2


def test_hook_that_a_tool_wrote_into_the_relay_is_kept(repo):
    repo.commit({".husky/pre-commit": ""})
    install(repo)
    repo.sh('echo theirs >"$(git rev-parse --git-path hooks)/post-merge"')

    uninstall(repo)

    assert repo.read(".git/hooks/post-merge") == "theirs\n"
