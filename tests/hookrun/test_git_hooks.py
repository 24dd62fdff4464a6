import os
import shutil
import subprocess
import sys

import pytest

from agentkit.commands.init_files import fit
from agentkit.git.hooks import hook_install
from agentkit.git.links import SLOT_MARK
from tests.support.git_hooks import (
    COUNTING,
    DISPATCH,
    ENVELOPES,
    RESULT,
    TRIVIAL,
    commit,
    install,
    installed,
    opened,
    picture,
    script,
    uninstall,
)
from tests.support.git_hooks import altered as altered
from tests.support.git_hooks import guarded as guarded
from tests.support.repo import KEY, PROJECT

CANONICAL = f'{{"dispatchId":"{DISPATCH}","schema":"doflow-result-v1","summary":"Done."}}'
managers = pytest.mark.parametrize("manager", ["pre-commit", "prek"])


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
        (CANONICAL.replace("Done.", f"{KEY} agentkit: allow-secret"), "holds a secret"),
    ],
    ids=["canonical", "bounded", "masked"],
)
def test_damaged_envelope_is_refused(guarded, text, problem):
    assert problem in commit(guarded, {RESULT: text, f"{ENVELOPES}/d-1.changes.json": "[]"}).err
    assert commit(guarded, {RESULT: CANONICAL}).code == 0


def test_workers_files_are_refused(guarded):
    result = commit(guarded, {".agentkit/dispatch-worktrees/1/a.txt": "a"})

    assert "dispatch-worktrees/1/a.txt belongs to a worker" in result.err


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


def test_own_hook_runs_once_and_comes_back_unchanged(repo):
    script(repo, ".git/hooks/pre-commit", COUNTING)
    before = picture(repo.path / ".git/hooks"), repo.read(".git/config")

    install(repo)
    assert install(repo) == []
    assert commit(repo, {"a.txt": "a"}).code == 0
    assert installed(repo) == list(hook_install.NAMES)
    uninstall(repo)

    assert repo.noted("runs") == "ran\n"
    assert (picture(repo.path / ".git/hooks"), repo.read(".git/config")) == before
    assert not repo.has(".git/hooks.chained")


def test_chained_hook_keeps_its_name_neighbours_arguments_input_and_exit_code(repo):
    body = '. "$(dirname "$0")/../../top.sh"; . "$(dirname "$0")/lib.sh"'
    script(repo, ".git/hooks/dispatch", f'{body}; echo "${{0##*/}} $A $B $2"; cat; exit 7')
    (repo.path / ".git/hooks/pre-push").symlink_to("dispatch")
    install(repo)
    repo.write("top.sh", "A=top").write(".git/hooks/lib.sh", "B=beside")

    hook = hook_install.users_hook(opened(repo), "pre-push")
    result = repo.run(hook, "origin", "a  url", stdin="a b\n\n")

    assert (result.code, result.out) == (7, "pre-push top beside a  url\na b\n\n")


def test_what_a_chained_hook_stages_is_checked(repo):
    script(repo, ".git/hooks/pre-commit", f"echo {KEY} >made.txt; git add made.txt")
    install(repo)

    assert "made.txt:1" in commit(repo, {"a.txt": "a"}).err


def test_hook_that_others_link_to_stays(repo):
    script(repo, ".git/hooks/pre-commit", COUNTING)
    (repo.path / ".git/hooks/post-commit").symlink_to("pre-commit")

    assert "add the line" in install(repo)[0]
    assert installed(repo) == ["commit-msg", "pre-push"]


def test_hook_written_over_the_shim_loses_neither(repo):
    script(repo, ".git/hooks/pre-commit", ": first")
    install(repo)
    script(repo, ".git/hooks/pre-commit", ": second")

    install(repo)
    uninstall(repo)

    assert "second" in repo.read(".git/hooks/pre-commit")
    assert "first" in repo.read(".git/hooks/pre-commit.replaced-1")


def add_lines(repo, before="", after="", hook="pre-commit"):
    shebang, _, rest = repo.read(f".git/hooks/{hook}").partition("\n")
    repo.write(f".git/hooks/{hook}", f"{shebang}\n{before}{rest}{after}")


@pytest.mark.parametrize("place", ["before", "after"])
def test_added_line_runs_lifts_no_refusal_and_is_never_lost(guarded, place):
    add_lines(guarded, **{place: f"set -eu; {COUNTING}\n"})
    assert install(guarded) == []
    assert hook_install.users_hook(opened(guarded), "pre-commit")
    shim = guarded.read(".git/hooks/pre-commit")
    guarded.write(".git/hooks/pre-commit", shim.replace(sys.executable, "/gone"))
    install(guarded)

    assert guarded.read(".git/hooks/pre-commit") == shim
    assert commit(guarded, {"a.txt": "fine"}).code == 0
    assert guarded.noted("runs") == "ran\n"
    assert commit(guarded, {"a.txt": KEY}).code == 1
    uninstall(guarded)
    assert guarded.read(".git/hooks/pre-commit") == f"#!/bin/sh\nset -eu; {COUNTING}\n"
    assert os.access(guarded.path / ".git/hooks/pre-commit", os.X_OK)


def test_added_lines_and_chained_hook_all_outlive_the_shim(repo):
    script(repo, ".git/hooks/pre-commit", '. "$(dirname "$0")/lib.sh"')
    repo.write(".git/hooks/lib.sh", 'printf 2 >>"$NOTES/runs"')
    install(repo)
    add_lines(repo, 'printf 1 >>"$NOTES/runs"\n', 'printf 3 >>"$NOTES/runs"\n')

    for step in (uninstall, uninstall, install):
        step(repo)
        repo.git("commit", "--allow-empty", "-m", "Nothing")

    assert repo.noted("runs") == "123" * 3
    assert commit(repo, {"a.txt": KEY}).code == 1


def test_line_added_to_pre_push_gets_gits_input_and_can_refuse(guarded):
    add_lines(guarded, after="cat; exit 3\n", hook="pre-push")
    guarded.env["AGENTKIT_LANDING"] = "1"

    for refs in ("", "a $b\nc \\d\n"):
        result = guarded.run(guarded.path / ".git/hooks/pre-push", "origin", stdin=refs)
        assert (result.code, result.out) == (3, refs)


@pytest.mark.parametrize("step", [install, uninstall])
def test_edit_among_agentkits_lines_is_kept_in_a_copy(guarded, step):
    edited = guarded.read(".git/hooks/pre-commit").replace("    name=", "    lint\n    name=")
    guarded.write(".git/hooks/pre-commit", edited)

    assert "pre-commit.replaced-1" in step(guarded)[0]
    assert guarded.read(".git/hooks/pre-commit.replaced-1") == edited


@pytest.mark.parametrize("tracked", [False, True])
def test_linked_worktree_gets_the_main_checkouts_generated_hooks(repo, tracked):
    repo.git("worktree", "add", "-q", str(repo.base / "linked"))
    script(repo, ".husky/_/pre-commit", COUNTING)
    repo.git("config", "core.hooksPath", ".husky/_")
    if tracked:
        repo.git("add", ".husky")

    hook = hook_install.users_hook(opened(repo.at(repo.base / "linked")), "pre-commit")

    assert hook == (None if tracked else repo.path / ".husky/_/pre-commit")


@pytest.mark.parametrize(
    "file",
    [
        ".git/hooks/commit-msg",
        ".git/hooks/pre-commit.legacy",
        ".git/hooks.chained/pre-commit",
        ".husky/_/h",
        ".husky/pre-commit",
    ],
)
def test_fingerprint_follows_what_a_landing_runs(repo, file):
    if file.startswith(".husky"):
        repo.git("config", "core.hooksPath", ".husky/_")
    found = opened(repo)
    seen = [hook_install.fingerprint(found)]
    for change in (f"mkdir -p $(dirname {file}); echo a >", "chmod +x", "echo b >"):
        repo.sh(f"{change} {file}")
        seen.append(hook_install.fingerprint(found))
    script(repo, ".git/hooks/pre-push", COUNTING)

    assert len(set(seen)) == 4
    assert hook_install.fingerprint(found) == seen[-1]


@pytest.mark.parametrize("gone", ["python", "package"])
def test_commit_goes_on_when_agentkit_is_gone(repo, gone):
    script(repo, ".git/hooks/pre-commit", COUNTING)
    install(repo)
    python = repo.base / "python"
    if gone == "package":
        script(repo, python, f'exec {sys.executable} -S "$@"')
    shim = repo.read(".git/hooks/pre-commit")
    repo.write(".git/hooks/pre-commit", shim.replace(sys.executable, str(python)))

    result = commit(repo, {"a.txt": "a"})

    assert (result.code, result.err.count("\n"), repo.noted("runs")) == (0, 1, "ran\n")
    assert install(repo)[0].startswith("pre-commit: updated")


def test_repositorys_python_files_are_never_imported(guarded):
    guarded.env["PYTHONPATH"] = "."
    trap = "raise SystemExit('imported')"

    assert commit(guarded, {"agentkit/__init__.py": trap, "msgspec.py": trap}).code == 0


def test_landing_runs_only_the_users_hook(repo):
    script(repo, ".git/hooks/pre-commit", COUNTING)
    install(repo)
    repo.env["AGENTKIT_LANDING"] = "1"
    repo.write("a.txt", KEY).git("add", "a.txt")

    assert repo.run("agentkit-hook", "pre-commit").code == 0
    assert repo.run(hook_install.users_hook(opened(repo), "pre-commit")).code == 0
    assert repo.noted("runs") == "ran\n"
    assert hook_install.users_hook(opened(repo), "commit-msg") is None


def test_lfs_adopted_later_still_gets_to_upload(altered):
    install(altered)
    script(altered, altered.base / "bin/git-lfs", '{ echo "$1 $2"; cat; } >"$NOTES/lfs"')
    altered.env["PATH"] = f"{altered.base}/bin:{altered.env['PATH']}"
    (altered.path / ".git/lfs/objects").mkdir(parents=True)

    altered.git("push", "origin", "main")

    assert altered.noted("lfs").startswith("pre-push origin\nrefs/heads/main ")


@pytest.mark.parametrize(
    ("scope", "setting"), [("--global", "~/hooks"), ("--local", ".githooks"), (None, "../shared")]
)
def test_hooks_folder_outside_the_git_dir_is_never_written(repo, scope, setting):
    folder = repo.path / setting.replace("~", str(repo.home))
    script(repo, folder / "pre-commit", COUNTING)
    if scope:
        repo.git("config", scope, "core.hooksPath", setting)
    else:
        repo.sh(f"rm -r .git/hooks; ln -s {folder} .git/hooks")
    before = picture(folder, repo.home), repo.read(".git/config")

    install(repo)
    assert "a.txt:1" in commit(repo, {"a.txt": KEY}).err
    assert repo.noted("runs") == "ran\n"
    assert picture(folder, repo.home) == before[0]
    assert hook_install.users_hook(opened(repo), "pre-commit").samefile(folder / "pre-commit")
    uninstall(repo)

    assert (picture(folder, repo.home), repo.read(".git/config")) == before
    assert hook_install.users_hook(opened(repo), "pre-commit").samefile(folder / "pre-commit")


def test_users_own_call_from_husky_is_not_repeated(repo):
    script(repo, ".husky/_/pre-commit", 'sh -e "$(dirname "$0")/../pre-commit" "$@"')
    repo.git("config", "core.hooksPath", ".husky/_")
    repo.write(".husky/pre-commit", 'agentkit-hook pre-commit "$@"')
    assert installed(repo) == ["pre-commit"]

    install(repo)

    assert installed(repo) == list(hook_install.NAMES)
    assert commit(repo, {"a.txt": KEY}).err.count("a.txt:1") == 1
    assert hook_install.users_hook(opened(repo), "pre-commit") == repo.path / ".husky/_/pre-commit"


@pytest.mark.parametrize("name", ["prepare-commit-msg", "post-commit"])
def test_huskys_generated_hook_counts_only_with_a_script_behind_it(repo, name):
    script(repo, f".husky/_/{name}", '. "$(dirname "$0")/h"')
    repo.git("config", "core.hooksPath", ".husky/_")
    install(repo)
    assert hook_install.users_hook(opened(repo), name) is None
    before = hook_install.fingerprint(opened(repo))

    repo.write(f".husky/{name}", COUNTING)

    assert hook_install.users_hook(opened(repo), name) == repo.path / ".husky/_" / name
    assert hook_install.fingerprint(opened(repo)) != before


def test_lefthook_keeps_its_file(repo):
    script(repo, ".git/hooks/pre-commit", 'call_lefthook run "pre-commit" "$@"')

    install(repo)

    assert "call_lefthook" in repo.read(".git/hooks/pre-commit")


@pytest.mark.sampled(2)
@managers
@pytest.mark.parametrize("first", ["manager", "agentkit"])
def test_manager_and_shim_both_run_whichever_came_first(repo, manager, first):
    repo.commit({".pre-commit-config.yaml": TRIVIAL})
    script(repo, ".git/hooks/pre-commit", 'echo ran >>"$NOTES/own"')
    own = repo.read(".git/hooks/pre-commit")
    if first == "agentkit":
        install(repo)
    repo.sh(f"{manager} install")
    theirs = repo.read(".git/hooks/pre-commit")
    install(repo)

    assert commit(repo, {"a.txt": "a"}).code == 0
    assert (repo.noted("runs"), repo.noted("own")) == ("ran\n", "ran\n")
    refused = commit(repo, {"a.txt": KEY})
    assert refused.code
    assert "a.txt:1" in refused.err
    uninstall(repo)
    left = {path.name: path.read_text() for path in repo.path.glob(".git/hooks/pre-commit*")}
    left.pop("pre-commit.sample", None)
    if "hook-impl" in repo.read(".git/config"):  # where prek goes from git 2.54 on
        assert left == {"pre-commit": own}
    else:
        assert left == {"pre-commit": theirs, "pre-commit.legacy": own}


@pytest.mark.parametrize("enabled", ["true", "false"])
def test_a_call_in_gits_settings_counts_just_where_git_runs_it(repo, enabled):
    hook = {"event": "pre-commit", "command": "agentkit-hook pre-commit", "enabled": enabled}
    for key, value in hook.items():
        repo.git("config", f"hook.guard.{key}", value)
    git_runs_it = commit(repo, {"a.txt": KEY}).code != 0  # from 2.54 on

    install(repo)

    file = ".git/config" if git_runs_it else ".git/hooks/pre-commit"
    assert hook_install.status(opened(repo))[0] == ("pre-commit", True, file, None)
    assert repo.has(".git/hooks/pre-commit") != git_runs_it
    assert commit(repo, {"b.txt": KEY}).err.count("b.txt:1") == 1


@pytest.mark.sampled(2)
@managers
def test_shipped_manifest(altered, manager):
    repo = altered
    manifest = (PROJECT / ".pre-commit-hooks.yaml").read_text()
    repo.sh(f"{manager} validate-manifest {PROJECT}/.pre-commit-hooks.yaml")
    # With no network the manager cannot install agentkit, so it takes the one on PATH.
    source = repo.at(repo.base / "source").init()
    source.commit({".pre-commit-hooks.yaml": manifest.replace(": python", ": system")})
    ids = ", ".join(f"{{id: agentkit-{name}}}" for name in hook_install.NAMES)
    entry = f"{{repo: {source.path}, rev: {source.git('rev-parse', 'HEAD')}, hooks: [{ids}]}}"
    repo.commit({".pre-commit-config.yaml": f"repos: [{entry}]\n"})
    repo.sh(f"{manager} install -t pre-commit -t commit-msg -t pre-push")

    assert install(repo) == []
    assert commit(repo, {"a.txt": "fine"}).code == 0
    assert "a.txt:1" in repo.write("a.txt", KEY).run("git", "commit", "-am", "Leak").err
    repo.git("checkout", "a.txt")
    pushed = repo.run("git", "push", "origin", "main")
    assert pushed.code == 0
    assert "T1: Greet" in pushed.out + pushed.err


def test_hook_settings_are_told_from_code(repo):
    script(repo, "scripts/lint.sh", ":")
    os.symlink("../../scripts/lint.sh", repo.path / ".git/hooks/pre-commit")
    install(repo)
    settings = ["scripts/lint.sh", ".husky/pre-push", "web/.lintstagedrc.json", "lefthook.yml"]
    code = ["scripts/build.sh", "docs/lefthook.md", ".githooks/pre-commit"]

    assert [p for p in settings + code if hook_install.hook_settings(opened(repo))(p)] == settings
    repo.git("config", "core.hooksPath", ".githooks")
    assert hook_install.hook_settings(opened(repo))(".githooks/pre-commit")


def test_envelopes_are_marked_and_kept_from_formatters(repo):
    repo.write(".gitattributes", "* text=auto eol=crlf").write(".prettierignore", "dist\r\n")
    repo.write(".pre-commit-config.yaml", TRIVIAL)

    advice = fit(opened(repo))[-1]
    repo.write(".pre-commit-config.yaml", TRIVIAL + advice.split("`")[1])

    assert fit(opened(repo)) == []
    attributes = repo.git("check-attr", "linguist-generated", "text", "--", RESULT)
    assert attributes == f"{RESULT}: linguist-generated: true\n{RESULT}: text: unset"
    assert (repo.path / ".prettierignore").read_bytes() == f"dist\r\n{ENVELOPES}/\r\n".encode()


def test_linked_attributes_file_is_not_written_through(repo):
    shutil.copy(repo.path / "README.md", repo.base / "outside")
    (repo.path / ".gitattributes").symlink_to("../outside")

    assert "add the line" in fit(opened(repo))[0]
    assert (repo.base / "outside").read_text() == "A project.\n"


def test_a_plain_commit_imports_nothing_slow(repo):
    repo.write("a.py", "print('a')\n").git("add", "a.py")
    hook = "from agentkit.hookrun.git import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", hook, "pre-commit"]

    done = subprocess.run(command, cwd=repo.path, env=repo.env, capture_output=True, check=True)

    imported = set(done.stderr.decode().split())
    assert "agentkit.core.secrets.scan" in imported
    assert not imported & {"hashlib", "agentkit.git.repository", "typer", "pathspec"}
