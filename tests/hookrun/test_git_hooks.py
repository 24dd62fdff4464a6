"""What agentkit's git hooks refuse, add and warn of."""

import subprocess
import sys

import pytest

from agentkit.git.links import SLOT_MARK
from tests.support.git_hooks import (
    DISPATCH,
    ENVELOPES,
    RESULT,
    commit,
    install,
    script,
)
from tests.support.git_hooks import altered as altered
from tests.support.git_hooks import guarded as guarded
from tests.support.repo import KEY

CANONICAL = f'{{"dispatchId":"{DISPATCH}","schema":"doflow-result-v1","summary":"Done."}}'


@pytest.fixture
def slot(guarded):
    path = guarded.base / "slot"
    guarded.git("worktree", "add", "-q", "--detach", str(path))
    guarded.write(f".git/worktrees/slot/{SLOT_MARK}", "")
    guarded.env |= {"AGENTKIT_DISPATCH": DISPATCH, "AGENTKIT_TASK": "T1"}
    return guarded.at(path)


@pytest.mark.parametrize("how", [(), ("-a",), ("README.md",), ("--amend", "-a")])
def test_secret_is_refused_by_its_place(guarded, how):
    guarded.write("README.md", f"A project.\nkey = {KEY}\n")
    if not how:
        guarded.sh("git add README.md; echo clean >README.md")

    result = guarded.run("git", "commit", "-m", "Leak", *how)

    assert result.code == 1
    assert "README.md:2" in result.err
    assert KEY not in result.err + result.out


def test_secret_that_is_not_in_the_commit_is_no_obstacle(guarded):
    guarded.write("staged.txt", KEY).git("add", "staged.txt")
    guarded.write("README.md", "Better.\n").git("commit", "-qm", "Edit", "README.md")


def test_empty_commit_and_removal_of_a_secret_pass(repo):
    repo.commit({"a.txt": KEY, RESULT: "{ }"})
    install(repo)

    repo.sh(f"git commit --allow-empty -m Nothing; git rm a.txt {RESULT}; git commit -m Remove")


def test_first_commit_is_checked(guarded):
    guarded.git("checkout", "-q", "--orphan", "new")

    assert "a.txt:1" in commit(guarded, {"a.txt": KEY}).err
    assert commit(guarded, {"a.txt": "fine"}).code == 0


def test_merge_answers_only_for_what_it_adds(repo):
    repo.git("checkout", "-qb", "side")
    repo.commit({"old.txt": KEY, RESULT: "{ }"}).git("checkout", "-q", "main")
    install(repo)
    repo.git("merge", "--no-ff", "--no-commit", "side")

    refused = commit(repo, {"new.txt": KEY[:-1] + "8"})

    assert "new.txt:1" in refused.err
    assert "old.txt" not in refused.err
    assert commit(repo, {"new.txt": "fine"}).code == 0


def test_git_dir_kept_apart_from_its_files(guarded):
    guarded.sh("mv .git ../elsewhere")
    guarded.env |= {"GIT_DIR": "../elsewhere", "GIT_WORK_TREE": "."}

    assert "a.txt:1" in commit(guarded, {"a.txt": KEY}).err


def test_secret_settings_count(guarded):
    guarded.settings(secrets={"allow_paths": ["fixtures/"]}, worktree={"copy": [".env"]})
    guarded.write(".env", "DB_PASSWORD=" + "plum-Tree-4471\n")

    assert commit(guarded, {"fixtures/key": KEY}).code == 0
    assert "a.txt:1" in commit(guarded, {"a.txt": "plum-Tree-4471"}).err


def test_broken_settings_neither_block_nor_disarm(guarded):
    guarded.write(".agentkit.toml", "[secrets")

    assert commit(guarded, {"a.txt": "fine"}).code == 0
    assert "a.txt:1" in commit(guarded, {"a.txt": KEY}).err


def test_file_name_cannot_leak_or_steer_the_terminal(guarded):
    result = commit(guarded, {f"\x1b[2J {KEY}": ""})

    assert result.code == 1
    assert KEY not in result.err
    assert "\x1b" not in result.err


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (CANONICAL + "\n", "is not canonical"),
        (CANONICAL.replace("Done.", "x " * 1001), "more than 2,000 bytes"),
        (CANONICAL.replace("Done.", f"{KEY} agentkit: allow-secret"), "contains a secret"),
    ],
    ids=["canonical", "bounded", "masked"],
)
def test_damaged_envelope_is_refused(guarded, text, problem):
    assert problem in commit(guarded, {RESULT: text, f"{ENVELOPES}/d-1.changes.json": "[]"}).err
    assert commit(guarded, {RESULT: CANONICAL}).code == 0


def test_workers_files_are_refused(guarded):
    result = commit(guarded, {".agentkit/dispatch-worktrees/1/a.txt": "a"})

    assert "dispatch-worktrees/1/a.txt is in a worker's worktree" in result.err


def test_worker_cannot_commit_forbidden_paths_or_lift_the_ban(guarded, slot):
    guarded.settings(gates={"forbidden": ["migrations/"]})

    result = commit(slot, {"migrations/1.sql": "", ".agentkit.toml": "[gates]\nforbidden = []\n"})

    assert "migrations/1.sql is a forbidden path" in result.err
    assert ".agentkit.toml is a forbidden path" in result.err
    assert commit(guarded, {"migrations/1.sql": ""}).code == 0
    assert guarded.git("log", "-1", "--format=%B") == "Edit"


def test_workers_commit_gets_the_trailers_once(slot):
    commit(slot, {"a.txt": "a"})
    slot.git("commit", "-q", "--amend", "--no-edit")

    trailers = f"Agentkit-Task: T1\nAgentkit-Dispatch: {DISPATCH}"
    assert slot.git("log", "-1", "--format=%B") == f"Edit\n\n{trailers}"
    assert "empty commit message" in slot.run("git", "commit", "--amend", "-m", "").err


def test_altered_commit_is_pushed_with_one_warning(altered):
    install(altered)

    assert "T1: Greet" in altered.run("git", "push", "origin", "main").err
    assert altered.git("rev-parse", "origin/main") == altered.git("rev-parse", "main")
    assert "Greet" not in altered.run("git", "push", "origin", "main:other").err


def test_altered_commit_is_refused_if_so_set(altered):
    install(altered)
    altered.settings(hooks={"pre_push": "refuse"}).git("tag", "-am", "One", "v1")

    refused = altered.run("git", "push", "origin", "v1")

    assert refused.code == 1
    assert "T1: Greet" in refused.err
    altered.git("push", "origin", "main~1:refs/heads/old")
    altered.git("push", "origin", ":old")


def test_what_a_chained_hook_stages_is_checked(repo):
    script(repo, ".git/hooks/pre-commit", f"echo {KEY} >made.txt; git add made.txt")
    install(repo)

    assert "made.txt:1" in commit(repo, {"a.txt": "a"}).err


def test_repositorys_python_files_are_never_imported(guarded):
    guarded.env["PYTHONPATH"] = "."
    trap = "raise SystemExit('imported')"

    assert commit(guarded, {"agentkit/__init__.py": trap, "msgspec.py": trap}).code == 0


def test_a_plain_commit_imports_nothing_slow(repo):
    repo.write("a.py", "print('a')\n").git("add", "a.py")
    hook = "from agentkit.hookrun.git import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", hook, "pre-commit"]

    done = subprocess.run(command, cwd=repo.path, env=repo.env, capture_output=True, check=True)

    imported = set(done.stderr.decode().split())
    assert "agentkit.core.secrets.scan" in imported
    assert not imported & {"hashlib", "agentkit.git.repository", "typer", "pydantic", "pathspec"}
