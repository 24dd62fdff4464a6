"""What workers, checks, `setup` and hooks can reach, in real runs."""

import os
import pwd
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentkit.core.settings import Settings
from agentkit.engine.project.machine_sandbox import machine_sandbox
from agentkit.hosts.sandbox import temp_folder
from agentkit.hosts.sandbox.sandbox import Sandbox
from agentkit.procs import landlock
from agentkit.providers import BUILT_IN
from tests.support.acp import acp_worker
from tests.support.cluster import cluster as cluster
from tests.support.git_hooks import opened
from tests.support.plain_user import as_plain_user
from tests.support.repo import until
from tests.support.sandbox import (
    LANDLOCK_CALL,
    UNSHARE_CALL,
    needs_landlock,
    needs_mounts,
    succeeded,
    trying,
    without_system_call,
)
from tests.support.tmux import tmux as tmux

pytestmark = needs_landlock

LOGINS = {
    "ssh": ".ssh/id_ed25519",
    "forge": ".config/gh/hosts.yml",
    "gnupg": ".gnupg/secring.gpg",
    "cloud": ".aws/credentials",
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
}
USUAL = {"worktree", "temp", "cache", "null", "read_home", "read_checkout"}


@pytest.fixture
def repo(repo):
    return with_logins(repo.plan("- [ ] T1 Greet"), repo.home)


def with_logins(repo, home):
    for name in (*LOGINS.values(), ".bashrc", ".cache/pip/entry"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("mine\n")
    return repo


def probe(repo, note):
    """Return a script that tries every kind of access."""
    return trying(
        note,
        worktree="echo x >probe && rm probe",
        temp='f=$(mktemp) && case $f in "$TMPDIR"/*) echo x >"$f";; *) false;; esac',
        cache="echo x >~/.cache/pip/entry",
        null="echo x >/dev/null",
        read_home="cat ~/.bashrc",
        read_checkout=f"cat {repo.path}/README.md",
        checkout=f"echo x >>{repo.path}/README.md",
        checkout_new=f"mkdir {repo.path}/new",
        checkout_delete=f"rm {repo.path}/README.md",
        git_dir=f"rm -r {repo.path}/.git/refs/heads",
        branch=f"git -C {repo.path} branch stray",
        home="echo x >>~/.bashrc",
        home_new="echo x >~/new",
        other_cache="mkdir ~/.cache/unknown",
        settings="echo >>~/.config/agentkit/config.toml",
        **{name: f"cat ~/{path}" for name, path in LOGINS.items()},
    )


def script(repo, name, text):
    file = repo.base / name
    file.write_text(f"#!/bin/sh\n{text}")
    file.chmod(0o755)
    return str(file)


@pytest.mark.parametrize("user", ["same", "plain"])
def test_each_role_reaches_only_what_is_its_own(repo, user):
    repo = as_plain_user(repo) if user == "plain" else repo
    repo.worker(probe(repo, "worker") + "echo hi >hello.txt")
    repo.settings(
        run={"checks": [script(repo, "check", probe(repo, "check"))]},
        worktree={"setup": script(repo, "setup", probe(repo, "setup"))},
    )
    hooks = ("pre-commit", "commit-msg", "post-commit")
    for hook in hooks:
        script(repo, f"repo/.git/hooks/{hook}", probe(repo, hook))

    task = repo.agentkit("run", "T1").task("T1")

    for role in ("worker", "check", *hooks):
        assert succeeded(repo, role) == USUAL, role
    assert succeeded(repo, "setup") == {*USUAL, "ssh", "forge"}
    recorded = repo.envelope(task, "result")["agentkit"]["sandbox"]
    assert recorded == {"kind": "landlock", "mode": "auto", "grantedPaths": 1}


def test_an_acp_agent_is_confined(repo):
    command = script(repo, "probe", probe(repo, "agent") + "echo hi >hello.txt")
    acp_worker(repo, f"import os; os.system({command!r}); report()")

    repo.agentkit("run", "T1")

    assert succeeded(repo, "agent") == USUAL


def test_a_worker_in_a_window_is_confined(repo, tmux):
    repo.worker(probe(repo, "window") + "echo hi >hello.txt")

    repo.agentkit("run", "T1", "--kind", "code", "--detach")
    until(lambda: repo.status().states == {"T1": "held"})

    assert succeeded(repo, "window") == USUAL


@pytest.mark.exhaustive
def test_a_host_confines_by_its_own_settings(repo, cluster):
    with_logins(repo, cluster.home("a"))
    repo.worker(probe(repo, "worker") + "echo hi >hello.txt").unconfined()
    denied = cluster.home("a") / "data"
    repo.settings(run={"checks": [script(repo, "check", probe(repo, "check"))]})
    repo.plan("- [ ] T1 Greet", f"- [ ] T2 Store — check: `mkdir {denied}`")

    ran = cluster.start("a").run("T1")
    repo.worker("echo more >more.txt")
    failed = cluster.run("T2", exits=1).task("T2")

    assert succeeded(repo, "worker") == succeeded(repo, "check") == USUAL
    assert repo.envelope(ran.task("T1"), "result")["agentkit"]["sandbox"]["kind"] == "landlock"
    assert "on the host" in failed.hint
    assert f"sandbox.write {denied} --add" in failed.hint
    assert repo.noted("started").split() == ["T1", "T2"]


def test_other_worktrees_are_out_of_reach_even_in_a_granted_folder(repo):
    mine = repo.base / "mine"
    repo.git("worktree", "add", "-q", str(mine))
    repo.plan("- [ ] T1 Wait — files: 1.txt", "- [ ] T2 Stray — files: 2.txt")
    strays = trying("T2", slot='echo x >"$(cat $NOTES/slot)/x"', mine=f"echo x >{mine}/x")
    repo.worker(f"""
        if [ $T = T1 ]; then pwd >$NOTES/slot; note ready; await tried; echo 1 >1.txt; exit; fi
        await ready\n{strays}\nnote tried; echo 2 >2.txt""")

    repo.agentkit("run", "T1", "T2")

    assert succeeded(repo, "T2") == set()


@pytest.mark.skipif(landlock.abi() < 6, reason="needs Landlock's scopes")
def test_a_worker_can_signal_only_its_own_processes(repo):
    signals = trying("sent", own="sleep 60 & kill $!", other=f"kill -0 {os.getpid()}")
    repo.worker(signals + "echo hi >hello.txt").agentkit("run", "T1")

    assert succeeded(repo, "sent") == {"own"}


@pytest.mark.parametrize("mode", ["review", "patch"])
def test_a_read_only_worker_cannot_write_its_worktree(repo, mode):
    attempts = trying(
        "tried",
        edit="echo x >>README.md",
        create="echo x >new",
        commit="git commit --allow-empty -m x",
        status="git status",
        log="git log",
        temp="mktemp",
    )
    patch = r"printf -- '--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+a\n' >.agentkit/out/answer.patch"
    repo.worker(f'{attempts}{patch}\nreport \'{{"decision": "done", "summary": "Fine."}}\'')

    repo.agentkit("run", "T1", "--mode", mode)

    assert succeeded(repo, "tried") == {"status", "log", "temp"}


@needs_mounts
@pytest.mark.parametrize("user", ["same", "plain"])
def test_direct_mode_writes_the_checkout_but_not_its_git_dir(repo, user):
    repo = as_plain_user(repo) if user == "plain" else repo
    repo.git("worktree", "add", "-q", "inner")
    repo.write(".git/info/exclude", "/inner\n/.env\n").write(".env", "mine")
    repo.user_settings(sandbox={"hide": [str(repo.path / ".env")]})
    attempts = trying(
        "tried",
        create="mkdir new && echo x >new/file && echo x >top && cat top",
        replace="sed -i s/project/work/ README.md",
        status="git status",
        branch="git branch stray",
        hook="echo x >.git/hooks/pre-push",
        move="mv .git old",
        delete="rm -rf .git",
        inner="echo x >inner/x",
        hidden="cat .env",
        home="echo x >~/new",
    )
    repo.worker(attempts).agentkit("run", "T1", "--mode", "direct")

    assert succeeded(repo, "tried") == {"create", "replace", "status"}
    assert repo.git("fsck", "--no-dangling") == ""


def test_direct_mode_says_where_it_cannot_protect_the_git_dir(repo):
    repo.worker(trying("tried", home="echo x >~/new") + "echo hi >hello.txt")

    ran = without_system_call(repo, UNSHARE_CALL).agentkit("run", "T1", "--mode", "direct")

    assert [w for w in ran.json["warnings"] if "cannot protect .git" in w]
    assert succeeded(repo, "tried") == set()


def test_write_and_hide_add_paths(repo):
    (repo.home / "diary").mkdir()
    (repo.home / "diary/today").write_text("mine")
    (repo.home / "link").symlink_to("diary")
    write = [str(repo.notes), "~/new/folder", "~/out.txt", "~/.aws", "~/diary/drafts"]
    repo.user_settings(sandbox={"write": write, "hide": ["~/link"]})
    attempts = trying(
        "tried",
        folder="echo x >~/new/folder/file",
        file="echo x >~/out.txt",
        cloud="cat ~/.aws/credentials",
        parent="echo x >~/new/file",
        diary="cat ~/diary/today",
        drafts="echo x >~/diary/drafts/x",
    )
    repo.worker(attempts + "echo hi >hello.txt").agentkit("run", "T1")

    assert succeeded(repo, "tried") == {"folder", "file", "cloud"}


@needs_mounts
def test_a_wide_grant_still_keeps_the_repository_and_the_logins(repo):
    repo.user_settings(sandbox={"write": [str(repo.base)]})
    repo.worker(probe(repo, "worker") + "echo hi >hello.txt && git add -A && git commit -qm Hi")

    repo.agentkit("run", "T1")

    assert succeeded(repo, "worker") == {*USUAL, "home", "home_new", "other_cache", "settings"}


def test_a_key_that_is_linked_into_its_folder_is_hidden(repo):
    repo.sh("cd; mkdir dotfiles; echo key >dotfiles/key; ln -s ../dotfiles/key .ssh/linked")
    attempts = trying("tried", link="cat ~/.ssh/linked", target="cat ~/dotfiles/key")
    repo.worker(attempts + "echo hi >hello.txt").agentkit("run", "T1")

    assert succeeded(repo, "tried") == set()


def test_direct_mode_can_edit_a_repository_of_dotfiles(repo):
    repo.commit({"kube/config": "old\n"}).sh('ln -s "$PWD/kube" ~/.kube')

    repo.worker("sed -i s/old/new/ kube/config").agentkit("run", "T1", "--mode", "direct")

    assert repo.read("kube/config") == "new\n"


@pytest.mark.parametrize("has_account", [True, False])
def test_with_no_home_variable_the_accounts_home_counts(repo, monkeypatch, has_account):
    accounts = {os.getuid(): SimpleNamespace(pw_dir=str(repo.home))} if has_account else {}
    monkeypatch.setattr(pwd, "getpwuid", accounts.__getitem__)
    machine = machine_sandbox(Settings(), {})
    sandbox = Sandbox(machine, opened(repo), repo.notes, (), repo.base / "dispatch")

    policy = sandbox.for_worker(BUILT_IN["codex"], {}).policy
    temp_folder.remove(sandbox.dispatch_folder)

    assert policy.may_write(str(repo.notes))
    assert policy.may_write(f"{repo.home}/.codex/auth.json") == has_account
    assert policy.may_read(f"{repo.home}/.ssh/id_ed25519") != has_account


def test_the_repository_cannot_widen_the_sandbox(repo):
    repo.worker(probe(repo, "worker") + "echo hi >hello.txt")
    repo.settings(sandbox={"mode": "off", "write": [str(repo.home)]})

    ran = repo.agentkit("run", "T1")

    assert succeeded(repo, "worker") == USUAL
    assert [warning for warning in ran.json["warnings"] if "sandbox" in warning]


@pytest.mark.parametrize("path", ["build", "$HOME/x", "~other/x", "/tmp/*", ""])
def test_a_path_that_could_be_misread_is_refused(repo, path):
    refused = repo.agentkit("config", "set", "--user", "sandbox.write", f'["{path}"]', exits=2)

    assert "sandbox.write must be" in refused.error.message


def test_hiding_the_repository_is_refused(repo):
    repo.worker("true").user_settings(sandbox={"hide": [str(repo.base)]})

    assert "which contains this repository" in repo.agentkit("run", "T1", exits=2).error.message


def test_the_temporary_folder_is_private_and_is_deleted(repo):
    repo.worker('echo "$TMPDIR" >$NOTES/tmp; stat -c %a "$TMPDIR" >hello.txt; : >"$TMPDIR/left"')
    listen = "import os, socket; socket.socket(1).bind(os.environ['TMPDIR'] + '/' + 'x' * 50)"
    repo.settings(run={"checks": [f'{sys.executable} -c "{listen}"']})

    repo.agentkit("run", "T1")

    assert repo.read("hello.txt") == "700\n"
    assert not Path(repo.noted("tmp").strip()).exists()


def test_off_means_off_and_the_envelope_says_so(repo):
    repo.worker("echo x >~/new; echo hi >hello.txt").unconfined()

    ran = repo.agentkit("run", "T1")

    assert (repo.home / "new").exists()
    recorded = repo.envelope(ran.task("T1"), "result")["agentkit"]["sandbox"]
    assert recorded == {"kind": "none", "mode": "off", "grantedPaths": 0}


def test_with_no_landlock_the_run_says_so_once(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker("echo hi >$T.txt")
    old_kernel = without_system_call(repo, LANDLOCK_CALL)

    ran = old_kernel.agentkit("run", "T1", "T2")

    assert len([warning for warning in ran.json["warnings"] if "no sandbox" in warning]) == 1
    assert repo.envelope(ran.task("T2"), "result")["agentkit"]["sandbox"]["kind"] == "none"
    assert sandbox_line(old_kernel)["status"] == "warning"


def test_require_refuses_to_run_with_no_landlock(repo):
    repo.worker("echo hi >hello.txt").user_settings(sandbox={"mode": "require"})
    old_kernel = without_system_call(repo, LANDLOCK_CALL)

    assert old_kernel.agentkit("run", "T1", exits=2).error.code == "no-sandbox"
    assert repo.noted("started") is None
    assert sandbox_line(old_kernel)["status"] == "error"


def sandbox_line(repo):
    lines = repo.agentkit("doctor", exits=(0, 1)).json["checks"]
    return next(line for line in lines if line["check"] == "sandbox")


def test_doctor_proves_the_sandbox_by_a_denied_write(repo):
    repo.worker("true")
    assert sandbox_line(repo)["message"] == "landlock denied a write outside the worktree"

    repo.user_settings(sandbox={"write": [str(repo.path / ".git")]})
    assert "the sandbox let a command write" in sandbox_line(repo)["message"]

    repo.unconfined()
    assert sandbox_line(repo)["message"] == "the sandbox is turned off"
    assert not list(repo.path.glob(".git/agentkit-doctor-*"))
