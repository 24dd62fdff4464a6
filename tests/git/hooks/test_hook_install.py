"""Installing and removing agentkit's git hooks beside the hooks that a repository has."""

import os
import sys

import pytest

from agentkit.git.hooks import hook_install
from tests.support.git_hooks import (
    COUNTING,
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

managers = pytest.mark.parametrize("manager", ["pre-commit", "prek"])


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
